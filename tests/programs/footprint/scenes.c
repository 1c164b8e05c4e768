/* scenes NAME [FILE]: each prints how often it called work(). */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "footprint.h"

#define ROUNDS 100
#define ENABLE_SHADOW_STACK 0x5001

static long calls;
static const char *file;

static void call(const char *text)
{
	for (int round = 0; round < ROUNDS; round++, calls++)
		work(text);
}

static void plain(void)
{
	pause_at("ready");
	call("a");
	pause_at("between");
	call("a");
}

/* A vfork child has no rseq area of its own. */
static void borrower(void)
{
	pause_at("ready");
	call("a");
	pid_t child = vfork(); /* NOLINT(*vfork) */
	if (!child) {
		call("b"); /* NOLINT(*fork) */
		_exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child);
	pause_at("between");
}

/* The first thread opens the way for generated code. The second one's first hit then finds it open. */
static void *without_counter(void *barrier)
{
	CHECK(!prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	call("b");
	return NULL;
}

static void counter_off_early(void)
{
	pthread_t thread;
	pthread_barrier_t barrier;
	pthread_barrier_init(&barrier, NULL, 2);
	CHECK(!pthread_create(&thread, NULL, without_counter, &barrier));
	pthread_barrier_wait(&barrier);
	pause_at("ready");
	call("a");
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
}

static void counter_off_late(void)
{
	pause_at("ready");
	call("a");
	CHECK(!prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
	call("b");
	pause_at("between");
	call("c");
}

/* It asks for no feature, which the kernel refuses, so the scene is the same on any machine. */
static void shadow_stack(void)
{
	const void *volatile function = (const void *)work;
	char code[8];
	memcpy(code, function, sizeof(code));
	pause_at("ready");
	call("a");
	CHECK(memcmp(code, function, sizeof(code)) != 0);
	CHECK(syscall(SYS_arch_prctl, ENABLE_SHADOW_STACK, 0) < 0);
	CHECK(!memcmp(code, function, sizeof(code)));
	pause_at("between");
	call("b");
}

__attribute__((noipa)) void pass(const char *text)
{
	__asm__ volatile("nop; nop; nop; nop; nop" : : "r"(text));
}

/* It ends without exit(), which would run the library's destructors. */
static void truncated(void)
{
	if (!getenv("LOADS_LATE"))
		CHECK(dlopen(file, RTLD_NOW));
	pause_at("ready");
	const char *text = dlsym(dlopen(file, RTLD_NOW), "text");
	for (int round = 0; round < 2 * ROUNDS; round++) {
		CHECK(round != ROUNDS || !truncate(file, 0));
		pass(text);
	}
	_exit(0);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = { { "plain", plain },
		       { "borrower", borrower },
		       { "counter_off_early", counter_off_early },
		       { "counter_off_late", counter_off_late },
		       { "shadow_stack", shadow_stack },
		       { "truncated", truncated } };
	CHECK(count > 1);
	file = arguments[2];
	for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(scenes[i].name, arguments[1]))
			scenes[i].play();
	}
	printf("calls %ld\n", calls);
}
