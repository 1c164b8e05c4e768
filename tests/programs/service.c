/*
 * A service of several processes, which does what the lines of its input say, and answers each with a line.
 * Every piece of work shows in three ways: a call of work(), a marker and an lseek() on descriptor -7.
 *
 *   child       forks a worker
 *   orphan      makes a worker that has a session of its own, and whose parent has ended
 *   breed N     answers at once, and then forks N workers, each of which forks another
 *   exec        has every worker run this program again
 *   work N      has every process work, and answers how many did
 *   brief N     has a new thread, a new child and a vfork child work, N times; each ends at once.
 *               The vfork child has no marker.
 *   crowd N     has N threads work twice, with numbers of their own, while they all live
 *   await       answers once work() has been patched, and Sonde has finished with the process
 *   rewind N    makes N the next id that its PID namespace gives out
 *   heir N      has a new thread with the id N work twice
 *   leave N     exits with that status; the workers then work once more, with the number -1, and end too
 *   pids        answers with the pid of every process
 */
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <sonde/tracepoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKER_LIMIT 400
#define ORDERS 100 /* a worker's descriptors */
#define ANSWERS 101
#define RUN_AGAIN (-2)

static int orders[WORKER_LIMIT];
static pid_t pids[WORKER_LIMIT];
static int worker_count;
static int answers;
static char unpatched[16];

__attribute__((noipa)) void work(int number, int own_pid, int own_tid)
{
	(void)own_pid, (void)own_tid;
	syscall(SYS_lseek, -7, (long)number, 0);
}

/* Sonde leaves alone the code that it can see being read. */
static void *volatile work_code = (void *)work;

static void *work_here(void *number)
{
	int pid = (int)syscall(SYS_getpid);
	int tid = (int)syscall(SYS_gettid);
	work((int)(long)number, pid, tid);
	sonde_mark(service, work, "number %d own_pid %d own_tid %d", (int)(long)number, pid, tid);
	return NULL;
}

static _Noreturn void serve(void)
{
	pid_t pid = getpid();
	for (int number;
	     write(ANSWERS, &pid, sizeof(pid)) > 0 && read(ORDERS, &number, sizeof(number)) > 0;) {
		if (number == RUN_AGAIN)
			execl("/proc/self/exe", "service", "worker", NULL);
		work_here((void *)(long)number);
	}
	work_here((void *)-1L);
	_exit(0);
}

static pid_t await_answer(void)
{
	pid_t pid;
	assert(read(answers, &pid, sizeof(pid)) == sizeof(pid));
	return pid;
}

static int new_line(void)
{
	int ends[2];
	assert(worker_count < WORKER_LIMIT && !pipe(ends));
	orders[worker_count++] = fcntl(ends[1], F_DUPFD, ANSWERS + 1);
	close(ends[1]);
	return ends[0];
}

static _Noreturn void become_worker(int line)
{
	dup2(line, ORDERS);
	for (int i = 0; i < worker_count; i++)
		close(orders[i]);
	close(1);
	close(2);
	serve();
}

static void add_worker(int is_orphan)
{
	int line = new_line();
	pid_t child = fork();
	if (!child && is_orphan && (setsid() < 0 || fork()))
		_exit(0);
	if (!child)
		become_worker(line);
	if (is_orphan)
		waitpid(child, NULL, 0);
	close(line);
	pids[worker_count - 1] = await_answer();
}

static void add_pair(void)
{
	int first = new_line();
	int second = new_line();
	if (!fork()) {
		usleep(2000);
		become_worker(fork() ? first : second);
	}
	close(first);
	close(second);
	pids[worker_count - 2] = await_answer();
	pids[worker_count - 1] = await_answer();
}

static void order_all(int number)
{
	for (int i = 0; i < worker_count; i++) {
		assert(write(orders[i], &number, sizeof(number)) > 0);
		await_answer();
	}
}

static void work_briefly(long number)
{
	pthread_t thread;
	assert(!pthread_create(&thread, NULL, work_here, (void *)number) && !pthread_join(thread, NULL));
	pid_t child = fork();
	if (!child)
		_exit(work_here((void *)(number + 1)) != NULL);
	waitpid(child, NULL, 0);
	child = vfork();
	if (!child) {
		work((int)number + 2, (int)syscall(SYS_getpid), (int)syscall(SYS_gettid));
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

static pthread_barrier_t gathering;

static __attribute__((noipa)) void *work_in_crowd(void *number)
{
	for (int round = 0; round < 2; round++) {
		pthread_barrier_wait(&gathering);
		work_here(number);
	}
	return NULL;
}

static void gather_crowd(int size)
{
	pthread_t *threads = calloc((size_t)size, sizeof(*threads));
	pthread_barrier_init(&gathering, NULL, (unsigned)size);
	for (long i = 0; i < size; i++)
		assert(!pthread_create(&threads[i], NULL, work_in_crowd, (void *)i));
	for (int i = 0; i < size; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

static void rewind_ids(int next)
{
	FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
	assert(last && fprintf(last, "%d", next - 1) > 0 && !fclose(last));
}

static void *work_if_id_is(void *id)
{
	if (syscall(SYS_gettid) != (long)id)
		return NULL;
	work_here(id);
	work_here(id);
	return id;
}

/* A thread that has been joined keeps its id a little longer. */
static void work_with_id(long id)
{
	for (void *worked = NULL; !worked; sched_yield()) {
		pthread_t thread;
		rewind_ids((int)id);
		assert(!pthread_create(&thread, NULL, work_if_id_is, (void *)id) &&
		       !pthread_join(thread, &worked));
	}
}

/* Sonde answers the request before an exec only when it has nothing else to do. */
static void await_sonde(void)
{
	while (!memcmp(work_code, unpatched, sizeof(unpatched)))
		usleep(10000);
	execl("/nonexistent", "nothing", NULL);
}

static void obey(const char *word, int number)
{
	if (!strcmp(word, "child") || !strcmp(word, "orphan")) {
		add_worker(*word == 'o');
		printf("%d", pids[worker_count - 1]);
	} else if (!strcmp(word, "exec")) {
		order_all(RUN_AGAIN);
	} else if (!strcmp(word, "work")) {
		work_here((void *)(long)number);
		order_all(number);
		printf("%d", worker_count + 1);
	} else if (!strcmp(word, "pids")) {
		printf("%d", getpid());
		for (int i = 0; i < worker_count; i++)
			printf(" %d", pids[i]);
	} else if (!strcmp(word, "crowd")) {
		gather_crowd(number);
	} else if (!strcmp(word, "await")) {
		await_sonde();
	} else if (!strcmp(word, "rewind")) {
		rewind_ids(number);
	} else if (!strcmp(word, "heir")) {
		work_with_id(number);
	} else if (!strcmp(word, "leave")) {
		exit(number);
	}
	for (int i = 0; !strcmp(word, "brief") && i < number; i++)
		work_briefly(1000L + 3L * i);
	printf("\n");
	fflush(stdout);
	for (int i = 0; !strcmp(word, "breed") && i < number; i++)
		add_pair();
}

int main(int argc, char **argv)
{
	int ends[2];
	if (argc > 1 && !strcmp(argv[1], "worker"))
		serve();
	memcpy(unpatched, work_code, sizeof(unpatched));
	assert(!pipe(ends));
	answers = ends[0];
	dup2(ends[1], ANSWERS);
	for (char line[64], word[64]; fgets(line, sizeof(line), stdin);) {
		int number = 0;
		if (sscanf(line, "%63s %d", word, &number) >= 1)
			obey(word, number);
	}
	return 0;
}
