// Signal handlers that leave a probed function by unwinding: with an exception, and by cancellation.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include <atomic>

static std::atomic<int> destroyed;
static volatile long rounds;

struct guard {
	~guard()
	{
		destroyed++;
	}
};

extern "C" __attribute__((noipa)) int load(int *pointer)
{
	return pointer[0] + pointer[1];
}

// The fault's own function has the landing pad.
extern "C" __attribute__((noipa)) int load_or(int *pointer, int otherwise)
{
	try {
		guard held;
		return pointer[0] + pointer[1];
	} catch (int) {
		return otherwise;
	}
}

extern "C" __attribute__((noipa)) void work()
{
	rounds = rounds + 1;
}

static __attribute__((noipa)) void spin()
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
	for (;;)
		work();
}

static void *run(void *)
{
	guard held;
	spin();
	return nullptr;
}

int main()
{
	struct sigaction action = {};
	action.sa_handler = [](int) { throw 1; };
	action.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	try {
		load(nullptr);
	} catch (int) {
		printf("caught %d\n", load_or(nullptr, 5));
	}
	for (int i = 0; i < 10; i++) {
		pthread_t thread;
		pthread_create(&thread, nullptr, run, nullptr);
		for (long before = rounds; rounds < before + 100;)
			sched_yield();
		pthread_cancel(thread);
		pthread_join(thread, nullptr);
	}
	printf("%d destroyed\n", destroyed.load());
}
