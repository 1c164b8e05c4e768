/*
 * counted seed NUMBER: makes the same hits in every run, though in any order, on several threads, in signal
 * handlers, in a child that is killed, and after an exec. counted killed FILE: two threads make hits until
 * the process is killed, and keep their counts in the file. counted asked: for each line FIRST KEYS COUNT,
 * makes COUNT hits of each kind, with that many sizes in turn.
 */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sonde/tracepoint.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 3
#define ROUNDS 1500
#define SIGNALS 100

enum colour {
	RED = -1,
	GREEN = 7,
};

struct request {
	short id;
	bool is_urgent;
	enum colour colour;
	double share;
	char code[4];
};

SONDE_EVENT(counted, item, SONDE_LEVEL_INFO, SONDE_ARGS(int, kind, const char *, name, long, size),
	    SONDE_STRING(name, name), SONDE_INTEGER(int8_t, kind, kind), SONDE_INTEGER(long, size, size));

static char long_name[1500];
static const char *const names[] = { "tea", "", "a \"kettle\"\nand more than eight bytes", long_name };
static __thread sigjmp_buf escape;
static int signals_taken;

__attribute__((noipa)) void item(int kind, const char *name, const struct request *req, long size)
{
	__asm__ volatile("nop; nop; nop; nop; nop" : : "r"(kind), "r"(name), "r"(req), "r"(size) : "memory");
}

__attribute__((noipa)) long serve(int kind, const char *name, long size)
{
	if (size % 50 == 1)
		siglongjmp(escape, 1);
	return size % 7 - 3 + (kind && !name);
}

static uint64_t mixed(uint64_t number)
{
	number = (number ^ number >> 31) * 0x9e3779b97f4a7c15;
	return (number ^ number >> 29) * 0xbf58476d1ce4e5b9 >> 7;
}

__attribute__((noipa)) static void hit_all(uint64_t number)
{
	uint64_t bits = mixed(number);
	int kind = (int)(bits % 5) - 2;
	const char *name = names[bits / 5 % 4];
	long size = ((long)(bits >> 20) >> bits / 20 % 37) * (bits & 256 ? 1 : -1);
	struct request req = { (short)(bits >> 9 & 3), bits & 2048, bits & 4096 ? RED : GREEN,
			       (double)kind / 2, "ab" };
	item(kind, bits % 23 ? name : NULL, bits % 19 ? &req : NULL, size);
	if (kind > 0)
		item(0, name, &req, INT64_MAX - kind);
	DTRACE_PROBE2(counted, passed, kind, size);
	sonde_trace(counted, item, kind, name, size);
	sonde_mark(counted, note, "%d of %s", kind, names[bits & 1]);
}

static void on_alarm(int number)
{
	int ticket = __atomic_fetch_add(&signals_taken, 1, __ATOMIC_RELAXED);
	if (ticket < SIGNALS)
		hit_all((uint64_t)number + (uint64_t)ticket);
}

static void name_thread(uintptr_t seed)
{
	prctl(PR_SET_NAME, seed % 2 ? "odd" : "even");
}

static void *work(void *seed)
{
	name_thread((uintptr_t)seed);
	/* Threads make different numbers of hits, by which a test can tell them apart. */
	for (volatile uint64_t i = 0; i < ROUNDS + (uintptr_t)seed % 100; i++) {
		uint64_t number = (uintptr_t)seed << 32 | i;
		hit_all(number);
		if (!sigsetjmp(escape, 0))
			serve((int)(i % 3), names[mixed(number) % 3], (long)(mixed(number) % 1000));
	}
	serve(0, "last", 0);
	return NULL;
}

static void run_children(const char *program, uintptr_t seed)
{
	if (!fork()) {
		work((void *)(seed + 10));
		raise(SIGKILL);
	}
	if (!fork()) {
		work((void *)(seed + 20));
		execl(program, program, "alone", NULL);
		_exit(1);
	}
}

static void mask_alarm(int how)
{
	sigset_t alarm;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(how, &alarm, NULL);
}

/* One thread takes all signals, and makes up for those that did not come in time. */
static void *work_under_signals(void *seed)
{
	name_thread((uintptr_t)seed);
	mask_alarm(SIG_UNBLOCK);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	work(seed);
	mask_alarm(SIG_BLOCK);
	while (signals_taken < SIGNALS)
		on_alarm(SIGALRM);
	return NULL;
}

static void run_everything(const char *program, uintptr_t seed)
{
	pthread_t threads[THREADS];
	run_children(program, seed);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART }, NULL);
	mask_alarm(SIG_BLOCK);
	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, i ? work : work_under_signals, (void *)(seed + i));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	while (wait(NULL) > 0)
		;
}

static void *hit_for_ever(void *count)
{
	for (;;) {
		item(1, "tea", NULL, 1000);
		++*(volatile long *)count;
	}
	return NULL;
}

static void await_kill(const char *path)
{
	long *counts = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
	pthread_t thread;
	puts("ready");
	fflush(stdout);
	getchar();
	for (int i = 0; i < 2; i++)
		pthread_create(&thread, NULL, hit_for_ever, counts + 8 * i);
	/* Each line that it is sent is answered once both threads have gone on. */
	do {
		for (volatile long *count = counts; count <= counts + 8; count += 8) {
			for (long until = *count + 10000; *count < until;)
				usleep(100);
		}
		puts("running");
		fflush(stdout);
	} while (getchar() != EOF);
}

static void answer_lines(void)
{
	for (long first, keys, count; scanf("%ld %ld %ld", &first, &keys, &count) == 3;) {
		for (long i = 0; i < count; i++) {
			long size = 2 * (first + i % keys);
			item(0, "tea", NULL, size);
			serve(0, "tea", size);
			DTRACE_PROBE2(counted, passed, 0, size);
			sonde_trace(counted, item, 0, "tea", size);
		}
		puts("done");
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	memset(long_name, 'x', sizeof(long_name) - 1);
	if (!strcmp(argv[1], "seed")) {
		run_everything(argv[0], (uintptr_t)atol(argv[2]));
	} else if (!strcmp(argv[1], "alone")) {
		work((void *)31);
	} else if (!strcmp(argv[1], "killed")) {
		await_kill(argv[2]);
	} else {
		answer_lines();
	}
	return 0;
}
