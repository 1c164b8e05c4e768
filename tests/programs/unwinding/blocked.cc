// A thread blocks halfway through a write, and is cancelled at the first line of input.
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int ends[2];

struct guard {
	~guard()
	{
		puts("destroyed");
	}
};

extern "C" __attribute__((noipa)) void *write_much(void *)
{
	static char bytes[1 << 20];
	guard held;
	printf("wrote %zd\n", write(ends[1], bytes, sizeof(bytes)));
	return nullptr;
}

int main()
{
	pthread_t thread;
	if (pipe(ends) || pthread_create(&thread, nullptr, write_much, nullptr))
		return 1;
	for (int waiting = 0; !waiting; usleep(1000))
		ioctl(ends[0], FIONREAD, &waiting);
	puts("blocked");
	fflush(stdout);
	getchar();
	pthread_cancel(thread);
	return pthread_join(thread, nullptr);
}
