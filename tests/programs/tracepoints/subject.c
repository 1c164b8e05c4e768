/* Fires events in the way that its first argument names, and checks or prints its own counts. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracepoints/ticks.h"

#define THREADS 4
#define check(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

SONDE_EVENT(app, text, SONDE_LEVEL_INFO, SONDE_ARGS(const char *, text), SONDE_STRING(text, text));
SONDE_EVENT(app, items, SONDE_LEVEL_INFO, SONDE_ARGS(const int *, items, int, count),
	    SONDE_SEQUENCE(int, items, items, count));

static const char *argument;
static atomic_int signals;
static atomic_bool is_over;

static void tick(int who, int count)
{
	for (int i = 0; i < count; i++) {
		errno = i;
		sonde_trace(app, tick, who, i);
		check(errno == i);
	}
}

static void in_threads(void *(*work)(void *), void (*meanwhile)(void))
{
	pthread_t threads[THREADS];
	for (long i = 0; i < THREADS; i++)
		check(!pthread_create(&threads[i], NULL, work, (void *)i));
	meanwhile();
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void on_alarm(int number)
{
	(void)number;
	int count = signals++;
	sonde_trace(app, tick, THREADS, count);
}

static void *tick_many(void *who)
{
	tick((int)(long)who, atoi(argument));
	return NULL;
}

static void start_alarms(void)
{
	sigset_t alarm;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART }, NULL);
	raise(SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
}

static void threads(void)
{
	in_threads(tick_many, start_alarms);
	printf("%d\n", signals);
}

static void await(pid_t child)
{
	int status;
	check(waitpid(child, &status, 0) == child && !status);
}

static void tick_in_child(pid_t child)
{
	if (child) {
		await(child);
		return;
	}
	tick((int)syscall(SYS_getpid), 100);
	_exit(0);
}

static void forks(void)
{
	tick(getpid(), 50);
	tick_in_child(fork());
	tick_in_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
	tick(getpid(), 50);
}

/* From here on, these calls kill. */
static void forbid(int first, int second, int third)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, third, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	check(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	check(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ sizeof(steps) / sizeof(*steps), steps }));
}

static void sandbox(void)
{
	forbid(SYS_openat, SYS_socket, SYS_gettid);
	tick(getpid(), 100);
	tick_in_child(fork());
}

/* Starts again under a harmless filter, as in a container. */
static void contained(void)
{
	forbid(SYS_acct, SYS_acct, SYS_acct);
	execl("/proc/self/exe", "subject", "sandbox", NULL);
	check(0);
}

/* Starts again under a filter that forbids what no loader has tried. */
static void offline(void)
{
	forbid(SYS_socket, SYS_connect, SYS_sendto);
	execl("/proc/self/exe", "subject", "forks", NULL);
	check(0);
}

static void jail(void)
{
	check(!chroot(argument));
	tick(getpid(), 100);
	tick_in_child(fork());
}

static void count_tick(void *count, int who, int number)
{
	(void)who, (void)number;
	++*(int *)count;
}

static void plugin(void)
{
	int seen = 0;
	struct sonde_probe *probe = sonde_attach(app, tick, count_tick, &seen);
	for (int i = 0; i < 3; i++) {
		void *library = dlopen(argument, RTLD_NOW);
		check(library);
		((void (*)(int))dlsym(library, "plugin_fire"))(i);
		check(!dlclose(library) && !dlopen(argument, RTLD_NOW | RTLD_NOLOAD));
		sonde_trace(app, tick, 0, i);
	}
	sonde_trace(app, text, "host");
	check(seen == 6 && !sonde_detach(probe));
}

static long mapped_kb(void)
{
	long pages = 0;
	FILE *sizes = fopen("/proc/self/statm", "r");
	check(sizes && fscanf(sizes, "%ld", &pages) == 1 && !fclose(sizes));
	return pages * 4;
}

static long heap_in_use(void)
{
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 33
	return (long)mallinfo2().uordblks;
#else
	return 0;
#endif
}

static void reloads(void)
{
	long early = 0;
	for (int i = 0; i < 200; i++) {
		void *library = dlopen(argument, RTLD_NOW);
		check(library && !dlclose(library));
		early = i == 10 ? mapped_kb() + heap_in_use() : early;
	}
	check(mapped_kb() + heap_in_use() <= early + 1000);
}

static void limits(void)
{
	check(!setrlimit(RLIMIT_AS, &(struct rlimit){ 400 << 20, 400 << 20 }));
	void *volatile memory = malloc(200 << 20);
	check(memory);
	forks();
}

static void attach_once(void)
{
	static int seen;
	struct sonde_probe *probe = sonde_attach(app, tick, count_tick, &seen);
	check(probe ? !sonde_detach(probe) : errno == EDEADLK);
}

/* These come before the library's own handlers. */
__attribute__((section(".preinit_array"), used)) static void (*const watch_forks)(int, char **);

static void before_the_library(int count, char **arguments)
{
	if (count > 1 && !strcmp(arguments[1], "handlers"))
		pthread_atfork(attach_once, attach_once, attach_once);
}

static void (*const watch_forks)(int, char **) = before_the_library;

static void *attach_until_over(void *unused)
{
	while (!is_over)
		attach_once();
	return unused;
}

static void fork_often(void)
{
	for (int i = 0; i < 20; i++)
		tick_in_child(fork());
	is_over = 1;
}

static void handlers(void)
{
	in_threads(attach_until_over, fork_often);
}

/* Every other child calls exit(), which unregisters its events. */
static void fork_on_alarm(int number)
{
	(void)number;
	pid_t child = fork();
	if (!child)
		(signals % 2 ? exit : _exit)(0);
	await(child);
	if (++signals < 40)
		ualarm(200, 0);
}

static void interrupted(void)
{
	static struct sonde_event event =
		SONDE_EVENT_INITIALIZER(event, 0, "app", "brief", "", NULL, NULL, 0);
	struct sonde_event *list = &event;
	sonde_register_events(&list, 1);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = fork_on_alarm, .sa_flags = SA_RESTART }, NULL);
	for (raise(SIGALRM); signals < 40;)
		sonde_unregister_events(&list, 1);
}

/* The same with no right to add a filter, so that each child makes a file of its own, and announces it by
 * file. Needs root.
 */
static void announce_by_file(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	check(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }));
	check(!prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN));
	execl("/proc/self/exe", "subject", "obey", NULL);
}

static jmp_buf escape;

static void leave_rudely(void *data, int who, int number)
{
	(void)data, (void)number;
	errno = EIO;
	if (who == 1)
		pthread_exit(NULL);
	if (who == 2)
		longjmp(escape, 1);
	if (who == 3 && !pthread_cancel(pthread_self()))
		pause();
}

static void *tick_once(void *who)
{
	if (!setjmp(escape))
		tick((int)(long)who, 1);
	return NULL;
}

static void nothing(void)
{
}

static void rude(void)
{
	struct sonde_probe *probe = sonde_attach(app, tick, leave_rudely, NULL);
	in_threads(tick_once, nothing);
	tick_once((void *)2);
	check(!sonde_detach(probe));
}

static sigjmp_buf way_out;

static void jump_out(int number)
{
	siglongjmp(way_out, number);
}

static void jumpy(void)
{
	static int seen;
	struct sonde_probe *probe = sonde_attach(app, tick, count_tick, &seen);
	signal(SIGALRM, jump_out);
	sigsetjmp(way_out, 1);
	if (++signals < 3000) {
		for (ualarm(20, 0);;)
			sonde_trace(app, tick, 0, 0);
	}
	check(!sonde_detach(probe));
}

static void jumpy_text(void)
{
	static char text[5000];
	memset(text, 'x', sizeof(text) - 1);
	signal(SIGALRM, jump_out);
	sonde_trace(app, text, text);
	forbid(SYS_mmap, SYS_mmap, SYS_mmap);
	sigsetjmp(way_out, 1);
	if (++signals < 300) {
		for (ualarm(20, 0);;)
			sonde_trace(app, text, text);
	}
}

static void raise_alarm(void *data, int who, int number)
{
	(void)data, (void)who, (void)number;
	raise(SIGALRM);
}

__attribute__((noinline)) static void spoil_stack(void)
{
	volatile char bytes[8192];
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = 'A';
}

/* glibc runs no clean-up for a jump from such a stack. */
static void jump_from_own_stack(void)
{
	char stack[65536];
	sigaltstack(&(stack_t){ stack, 0, sizeof(stack) }, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = jump_out, .sa_flags = SA_ONSTACK }, NULL);
	sonde_attach(app, tick, raise_alarm, NULL);
	if (!sigsetjmp(way_out, 1))
		tick_once(NULL);
	spoil_stack();
	pid_t child = fork();
	if (!child)
		_exit(0);
	await(child);
}

static void quiet_floats(void)
{
	unsigned short flags;
	__asm__ volatile("fnclex");
	sonde_mark(app, huge, "%Lg", 1e4000L);
	__asm__ volatile("fnstsw %0" : "=a"(flags));
	check(!(flags & 0x3f));
}

static pthread_barrier_t together;

static void *write_long_texts(void *unused)
{
	char text[700] = "";
	memset(text, 'x', sizeof(text) - 1);
	pthread_barrier_wait(&together);
	forbid(SYS_mmap, SYS_mmap, SYS_mmap);
	for (int i = 0; i < 200; i++)
		sonde_trace(app, text, text);
	return unused;
}

/* On a full blocking channel, all of them are in the middle of an event at once. */
static void crowd(void)
{
	pthread_t threads[40];
	pthread_barrier_init(&together, NULL, 40);
	for (int i = 0; i < 40; i++)
		check(!pthread_create(&threads[i], NULL, write_long_texts, NULL));
	for (int i = 0; i < 40; i++)
		pthread_join(threads[i], NULL);
}

static void newer(void)
{
	static struct sonde_event event =
		SONDE_EVENT_INITIALIZER(event, 0, "app", "newer", "", NULL, NULL, 0);
	event.abi++;
	sonde_register_events((struct sonde_event *[]){ &event, &event }, 2);
	check(!sonde_event_is_on(&event));
}

static void sizes(void)
{
	static const size_t lengths[] = { 0, 255, 256, 20000, 300000, 5000000 };
	static char text[5000001];
	for (size_t i = 0; i < sizeof(lengths) / sizeof(*lengths); i++) {
		memset(text, 'x', lengths[i]);
		sonde_trace(app, text, text);
	}
	sonde_trace(app, items, NULL, 3);
	sonde_trace(app, items, (const int *)text, -1);
	sonde_trace(app, items, NULL, 0);
}

struct watch {
	atomic_int calls;
	atomic_bool is_attached;
	struct sonde_probe *probe;
};

static void watch_tick(void *data, int who, int number)
{
	struct watch *watch = data;
	watch->calls++;
	sched_yield();
	check(watch->is_attached && number == who + 1);
}

static void watch_marker(void *data, const char *format, va_list arguments)
{
	int who = va_arg(arguments, int);
	check(!strcmp(format, "%d %d"));
	watch_tick(data, who, va_arg(arguments, int));
}

static void *fire_until_over(void *data)
{
	for (int who = (int)(long)data; !is_over; sched_yield()) {
		sonde_trace(app, tick, who, who + 1);
		sonde_mark(app, mark, "%d %d", who, who + 1);
	}
	return NULL;
}

static void attach_and_detach(void)
{
	static struct watch watches[60];
	for (struct watch *pair = watches; pair < watches + 60; pair += 2) {
		pair[0].is_attached = pair[1].is_attached = 1;
		pair[0].probe = sonde_attach(app, tick, watch_tick, &pair[0]);
		pair[1].probe = sonde_attach_marker("app:mark", watch_marker, &pair[1]);
		for (int i = 0; i < 2; i++) {
			while (!pair[i].calls)
				sched_yield();
			/* The threads that are in the callback are not in the child. */
			pid_t child = pair == watches ? fork() : -1;
			check(!sonde_detach(pair[i].probe));
			if (!child)
				_exit(0);
			pair[i].is_attached = 0;
			if (child > 0)
				await(child);
		}
	}
	is_over = 1;
}

static void detach_self(void *data, int who, int number)
{
	(void)who, (void)number;
	struct watch *watch = data;
	watch->calls = sonde_detach(watch->probe);
}

static void probes(void)
{
	in_threads(fire_until_over, attach_and_detach);
	check(!sonde_enabled(app, tick));
	struct watch watch = { .probe = sonde_attach(app, tick, detach_self, &watch) };
	sonde_trace(app, tick, 0, 0);
	check(watch.calls == EDEADLK && !sonde_detach(watch.probe));
	check(!sonde_attach_marker("app:tick", watch_marker, NULL) && errno == EPROTOTYPE);
	check(!sonde_attach_callback("app:tick", "long, who", abort, NULL) && errno == EPROTOTYPE);
	check(!sonde_attach_marker("tick", watch_marker, NULL) && errno == EINVAL);
}

/* Fires as many as each line says, or does what it names, and answers whether the event is on. */
static void obey(void)
{
	char line[32];
	while (fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "fork\n"))
			tick_in_child(fork());
		if (!strcmp(line, "sandbox\n"))
			forbid(SYS_mremap, SYS_prctl, SYS_openat);
		if (!strcmp(line, "jail\n"))
			check(!chroot(argument));
		tick(0, atoi(line));
		printf("%d\n", sonde_enabled(app, tick));
		fflush(stdout);
	}
}

static void *obey_in_thread(void *unused)
{
	obey();
	return unused;
}

static void thread_obeys(void)
{
	pthread_t thread;
	check(!pthread_create(&thread, NULL, obey_in_thread, NULL) && !pthread_join(thread, NULL));
}

static void child_obeys(void)
{
	pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (child)
		await(child);
	else
		obey();
}

__attribute__((noinline)) void stepped(void)
{
	tick(0, 1);
}

static void step(void)
{
	tick(1, 1);
	stepped();
	tick(2, 1);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { { "threads", threads },
		     { "forks", forks },
		     { "sandbox", sandbox },
		     { "jail", jail },
		     { "plugin", plugin },
		     { "sizes", sizes },
		     { "probes", probes },
		     { "obey", obey },
		     { "step", step },
		     { "contained", contained },
		     { "reloads", reloads },
		     { "limits", limits },
		     { "handlers", handlers },
		     { "interrupted", interrupted },
		     { "rude", rude },
		     { "newer", newer },
		     { "offline", offline },
		     { "jumpy", jumpy },
		     { "jumpy-text", jumpy_text },
		     { "own-stack", jump_from_own_stack },
		     { "announce_by_file", announce_by_file },
		     { "floats", quiet_floats },
		     { "crowd", crowd },
		     { "thread-obeys", thread_obeys },
		     { "child-obeys", child_obeys } };
	argument = arguments[count - 1];
	for (size_t i = 0; count > 1 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (!strcmp(arguments[1], ways[i].name)) {
			ways[i].run();
			return 0;
		}
	}
	return 2;
}
