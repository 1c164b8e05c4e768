/* scenes NAME [FILE]: each prints how often it called work(). */
#include <alloca.h>
#include <asm/prctl.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "footprint.h"

#define ROUNDS 100
#define ENABLE_SHADOW_STACK 0x5001
#define THREAD_STACK 32768
#define HOLE (256 << 10)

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

static sigjmp_buf recovery;

static void recover(int signal)
{
	siglongjmp(recovery, signal);
}

__attribute__((noipa)) static void call_lower(size_t distance)
{
	__asm__ volatile("" : : "r"(alloca(distance)));
	work("a");
	calls++;
}

/* In the smallest steps, so that the fault comes at the deepest word that a hit uses. */
static void *descend(void *unused)
{
	static char stack[65536];
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
	if (sigsetjmp(recovery, 1))
		return unused;
	for (size_t distance = 16;; distance += 16)
		call_lower(distance);
}

static void overflow(void)
{
	pthread_t thread;
	pthread_attr_t attributes;
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = recover, .sa_flags = SA_ONSTACK }, NULL);
	pause_at("ready");
	CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, THREAD_STACK));
	CHECK(!pthread_create(&thread, &attributes, descend, NULL) && !pthread_join(thread, NULL));
}

/* With one thread, a program may count on a range that it has just unmapped to be free. */
static void hole(void)
{
	pause_at("ready");
	void *range = mmap(NULL, HOLE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(!munmap(range, HOLE));
	call("a");
	CHECK(mmap(range, HOLE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) ==
	      range);
}

static atomic_long bare_calls;
static atomic_bool is_over;

static void *without_thread_pointer(void *unused)
{
	unsigned long pointer;
	CHECK(!syscall(SYS_arch_prctl, ARCH_GET_FS, &pointer) && !syscall(SYS_arch_prctl, ARCH_SET_FS, 0));
	for (; !is_over; bare_calls++)
		work("b");
	syscall(SYS_arch_prctl, ARCH_SET_FS, pointer);
	return unused;
}

static void bare_thread(void)
{
	pthread_t thread;
	pause_at("ready");
	call("a");
	CHECK(!pthread_create(&thread, NULL, without_thread_pointer, NULL));
	while (!bare_calls)
		usleep(1000);
	pause_at("between");
	is_over = true;
	pthread_join(thread, NULL);
	call("a");
}

static void refuse(int signal, siginfo_t *info, void *context)
{
	CHECK(signal == SIGSYS && info->si_syscall == SYS_setuid);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = -EACCES;
}

/* The runtime makes this call for the program, and a thread's first hit is on a spare stack. */
static void trapped_call(void)
{
	struct sock_filter filter[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
					BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_setuid, 0, 1),
					BPF_STMT(BPF_RET, SECCOMP_RET_TRAP),
					BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };
	sigaction(SIGSYS, &(struct sigaction){ .sa_sigaction = refuse, .sa_flags = SA_SIGINFO }, NULL);
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	      !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
	pause_at("ready");
	CHECK(setuid(getuid()) && errno == EACCES);
	call("a");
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
		       { "overflow", overflow },
		       { "hole", hole },
		       { "bare_thread", bare_thread },
		       { "trapped_call", trapped_call },
		       { "truncated", truncated } };
	CHECK(count > 1);
	file = arguments[2];
	for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(scenes[i].name, arguments[1]))
			scenes[i].play();
	}
	printf("calls %ld\n", calls);
}
