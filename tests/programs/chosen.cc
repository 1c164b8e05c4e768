/*
 * chosen SCENE...: runs scenes for --within, --depth and --sample. In each scene, mark() gets a number that
 * is above 0 just while the thread is inside request(1), and the program prints how many such marks it made.
 */
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <string>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#ifdef LINKED
#include <sonde/tracepoint.h>
#endif

#define KEPT extern "C" __attribute__((noipa))

static std::atomic<long> *marks_inside;
static volatile long sink;
static sigjmp_buf escape;

KEPT void mark(long inside)
{
	if (inside > 0)
		++*marks_inside;
	DTRACE_PROBE1(chosen, usdt, inside);
#ifdef LINKED
	sonde_mark(chosen, marker, "%ld", inside);
#endif
}

KEPT void request(long id, void (*body)(long inside))
{
	body(id == 1);
	sink = sink + 1;
}

/* It leaves through a tail call. */
KEPT void jumping_request(long id, void (*body)(long inside))
{
	request(id, body);
}

/* These two put a request's frame where later calls go deeper without writing over its return address. */
KEPT void request_lower(long id, void (*body)(long inside))
{
	char room[2048];
	__asm__ volatile("" : : "r"(room) : "memory");
	request(id, body);
	sink = sink + 1;
}

KEPT void mark_lowest(long inside)
{
	char room[32768];
	__asm__ volatile("" : : "r"(room) : "memory");
	mark(inside);
	sink = sink + 1;
}

KEPT long descend(long left)
{
	if (left > 1)
		sink = descend(left - 1) + descend(1);
	return left;
}

/* Its destructor runs while an exception, or the thread's end, unwinds the stack. */
struct marking {
	long inside;
	~marking()
	{
		mark_lowest(inside);
	}
};

static void plain()
{
	for (long id = 0; id < 3; id++) {
		mark(0);
		request(id, mark);
		jumping_request(id, mark);
	}
}

static void recursion()
{
	request(1, [](long) {
		request(1, mark);
		request(2, [](long) { mark(1); });
		mark(1);
	});
	request(2, [](long) {
		request(1, mark);
		mark(0);
	});
}

static void exception()
{
	try {
		marking outer{ 0 };
		request_lower(1, [](long inside) {
			marking inner{ inside };
			throw 1;
		});
	} catch (int) {
		mark_lowest(0);
	}
	request(1, [](long inside) {
		try {
			request_lower(1, [](long) { throw 1; });
		} catch (int) {
			mark(inside);
		}
	});
}

static void jump()
{
	if (!sigsetjmp(escape, 1))
		request_lower(1, [](long inside) {
			mark(inside);
			siglongjmp(escape, 1);
		});
	mark_lowest(0);
}

/* No hook sees this way of unwinding. */
static void builtin_jump()
{
	static void *buffer[5];
	if (!__builtin_setjmp(buffer))
		request(1, [](long inside) {
			mark(inside);
			__builtin_longjmp(buffer, 1);
		});
	mark_lowest(0);
	mark(0);
}

static void handle(int number, void (*handler)(int))
{
	struct sigaction action = {};
	action.sa_handler = handler;
	action.sa_flags = SA_ONSTACK;
	sigaction(number, &action, nullptr);
}

static void signals_on(char *stack, size_t size)
{
	stack_t alternate = { stack, stack ? 0 : SS_DISABLE, size };
	sigaltstack(&alternate, nullptr);
	handle(SIGUSR1, [](int) { mark(1); });
	handle(SIGUSR2, [](int) { request(1, [](long) { siglongjmp(escape, 1); }); });
	request(1, [](long inside) {
		raise(SIGUSR1);
		mark(inside);
	});
	for (long id = 0; id < 2; id++) {
		if (!sigsetjmp(escape, 1))
			request_lower(id, [](long) { raise(SIGUSR2); });
		mark_lowest(0);
	}
}

/* The handlers run on a stack above the thread's, on one below it, and on its own. */
static void signals()
{
	static char below[1 << 17];
	char above[sizeof(below)];
	std::thread(signals_on, +above, sizeof(above)).join();
	signals_on(below, sizeof(below));
	signals_on(nullptr, 0);
}

#ifdef COROUTINES /* which make Sonde doubt the bounds of every stack */
/* A coroutine that is switched by siglongjmp(), as QEMU's are. Each side yields from inside a request. */
static void switches_to(char *stack, size_t size)
{
	static sigjmp_buf coroutine;
	static ucontext_t start;
	static auto yield = [](sigjmp_buf own, sigjmp_buf other) {
		if (!sigsetjmp(own, 0))
			siglongjmp(other, 1);
	};
	getcontext(&start);
	start.uc_stack = { stack, 0, size };
	makecontext(
		&start,
		[] {
			request(1, [](long inside) {
				yield(coroutine, escape);
				mark(inside);
			});
			for (;;)
				yield(coroutine, escape);
		},
		0);
	if (!sigsetjmp(escape, 0))
		setcontext(&start);
	yield(escape, coroutine);
	mark(0);
	request(1, [](long inside) {
		yield(escape, coroutine);
		mark(inside);
	});
	mark(0);
}

static void coroutines()
{
	static char below[1 << 17];
	char above[sizeof(below)];
	std::thread(switches_to, +above, sizeof(above)).join();
	switches_to(below, sizeof(below));
}
#endif

static void forks()
{
	static pid_t child;
	request_lower(1, [](long inside) {
		if (!vfork()) {
			mark(inside);
			_exit(0);
		}
		wait(nullptr);
		child = fork();
		mark(inside);
	});
	mark_lowest(0);
	if (!child)
		_exit(0);
	wait(nullptr);
}

static void thread_end()
{
	pthread_t thread;
	static pthread_key_t key;
	pthread_key_create(&key, [](void *) { mark_lowest(0); });
	auto run = [](void *) -> void * {
		pthread_setspecific(key, &key);
		request_lower(1, [](long inside) {
			mark(inside);
			pthread_exit(nullptr);
		});
		return nullptr;
	};
	pthread_create(&thread, nullptr, run, nullptr);
	pthread_join(thread, nullptr);
}

/* Other threads are outside meanwhile, and a timer interrupts Sonde's own code with further requests. */
static void storm()
{
	std::vector<std::thread> threads;
	handle(SIGALRM, [](int) { request(1, mark); });
	ualarm(200, 200);
	for (int i = 0; i < 4; i++)
		threads.emplace_back([] {
			for (int round = 0; round < 2000; round++)
				plain();
		});
	sigset_t alarm_only;
	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm_only, nullptr);
	for (auto &thread : threads)
		thread.join();
	ualarm(0, 0);
}

/* So many threads are inside at once that the runtime's small tables overflow. */
static void throng()
{
	static pthread_barrier_t all_inside;
	std::vector<pthread_t> threads(1500);
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	pthread_barrier_init(&all_inside, nullptr, threads.size() + 1);
	auto run = [](void *) -> void * {
		request(1, [](long inside) {
			pthread_barrier_wait(&all_inside);
			mark(inside);
		});
		mark(0);
		return nullptr;
	};
	for (pthread_t &thread : threads)
		pthread_create(&thread, &small, run, nullptr);
	pthread_barrier_wait(&all_inside);
	mark(0);
	for (pthread_t thread : threads)
		pthread_join(thread, nullptr);
}

static void tree()
{
	descend(3);
	request(1, [](long) { descend(40); });
}

static void count_up()
{
	for (long number = 1; number <= 1000; number++)
		mark(number);
}

/* Three threads, and a child that is killed. */
static void crowd()
{
	if (!fork()) {
		count_up();
		raise(SIGKILL);
	}
	wait(nullptr);
	std::thread first(count_up), second(count_up);
	count_up();
	first.join();
	second.join();
}

static void steady()
{
	for (int i = 0; i < 150; i++) {
		count_up();
		usleep(10000);
	}
}

static void run_scene(const std::string &name)
{
#define SCENE(scene)        \
	if (name == #scene) \
	return scene()
	SCENE(plain);
	SCENE(recursion);
	SCENE(exception);
	SCENE(jump);
	SCENE(builtin_jump);
	SCENE(signals);
#ifdef COROUTINES
	SCENE(coroutines);
#endif
	SCENE(forks);
	SCENE(thread_end);
	SCENE(storm);
	SCENE(throng);
	SCENE(tree);
	SCENE(count_up);
	SCENE(crowd);
	SCENE(steady);
	raise(std::stoi(name));
}

/* With no arguments, it takes a scene from each line of its input. A number is a signal to die of. */
int main(int argc, char **argv)
{
	void *shared = mmap(nullptr, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	marks_inside = static_cast<std::atomic<long> *>(shared);
	setvbuf(stdout, nullptr, _IOLBF, 0);
	char name[32];
	for (int i = 1; argc > 1 ? i < argc : scanf("%31s", name) == 1; i++) {
		run_scene(argc > 1 ? argv[i] : name);
		printf("%ld\n", marks_inside->load());
	}
}
