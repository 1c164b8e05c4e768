/* Scenes in which a process spoils or searches the memory that it shares with Sonde, or slips past the C
 * library. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "follow/scene.h"

__attribute__((always_inline)) static inline long inline_call(long number, long first, long second,
							      long third)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
}

/* Visits each mapping that has the name, and those rights. Returns their number. */
static int each_mapping(const char *name, const char *rights, void (*visit)(char *start, size_t size))
{
	char line[512];
	char has[8];
	int count = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	CHECK(maps);
	for (char *start, *end; fgets(line, sizeof(line), maps);) {
		if (sscanf(line, "%p-%p %4s", (void **)&start, (void **)&end, has) != 3 ||
		    strcmp(has, rights) != 0 || !strstr(line, name))
			continue;
		visit(start, (size_t)(end - start));
		count++;
	}
	fclose(maps);
	return count;
}

static void zero(char *start, size_t size)
{
	memset(start, 0, size);
}

static void try_to_write(char *start, size_t size)
{
	char path[64];
	CHECK(mprotect(start, size, PROT_READ | PROT_WRITE) && madvise(start, size, MADV_REMOVE));
	snprintf(path, sizeof(path), "/proc/self/map_files/%lx-%lx", (long)start, (long)(start + size));
	int file = open(path, O_RDWR);
	CHECK(file < 0 ||
	      (write(file, "", 1) < 0 && mmap(NULL, size, PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED));
}

static void zero_in_child(const char *name)
{
	pid_t child = fork();
	if (!child) {
		CHECK(each_mapping(name, "r--s", try_to_write) && each_mapping(name, "rw-s", zero));
		_exit(0);
	}
	await_child(child);
}

static void zeroed_control(void)
{
	hit(100);
	zero_in_child("sonde-control");
	hit(100);
	exec_self();
}

static void zeroed_buffers(void)
{
	hit(100);
	zero_in_child("sonde-buffers");
}

static void keep_zeroing(char *start, size_t size)
{
	for (;; usleep(20))
		zero(start, size);
}

static void execs_under_fire(void)
{
	pid_t vandal = fork();
	if (!vandal)
		_exit(each_mapping("sonde-control", "rw-s", keep_zeroing));
	for (int i = 0; i < 10; i++) {
		pid_t child = fork();
		if (!child)
			exec_self();
		await_child(child);
	}
	kill(vandal, SIGKILL);
	CHECK(wait(NULL) == vandal);
}

/* The parent's hits, from the fork on, carry this in place of a thread id. */
#define SECRET 0x5ec2e75ec2e7
#define NOBODY 65534

static void look_for_secret(char *start, size_t size)
{
	const long secret = SECRET;
	CHECK(!memmem(start, size, &secret, sizeof(secret)));
}

__attribute__((noipa)) long drop_rights(const char *how)
{
	if (!strcmp(how, "inline"))
		return inline_call(SYS_setresuid, NOBODY, NOBODY, NOBODY);
	if (!strcmp(how, "syscall"))
		return syscall(SYS_setreuid, NOBODY, NOBODY);
	return setuid(NOBODY);
}

static pthread_barrier_t rounds;

static void *hit_across_the_change(void *unused)
{
	pthread_barrier_wait(&rounds);
	hit(20000);
	pthread_barrier_wait(&rounds);
	hit(10);
	return unused;
}

static void drop_and_look(void)
{
	bool has_thread = !strcmp(arguments[0], "threads");
	pthread_barrier_init(&rounds, NULL, 2);
	pthread_t thread = has_thread ? start_thread(hit_across_the_change, 0) : 0;
	hit(3);
	if (has_thread)
		pthread_barrier_wait(&rounds);
	CHECK(!drop_rights(arguments[0]) && getuid() == NOBODY);
	CHECK(setuid(0) == -1 && errno == EPERM);
	if (has_thread) {
		pthread_barrier_wait(&rounds);
		join(thread);
	}
	hit(5);
	each_mapping("sonde-buffers", "rw-s", look_for_secret);
}

static void secrets(void)
{
	tick(0, SECRET);
	pause_at("between\n");
	pid_t child = fork();
	if (!child) {
		drop_and_look();
		pause_at("dropped\n");
		hit(11);
		_exit(0);
	}
	await_child(child);
	hit(7);
}

static bool has_dropped;

static void *hit_until_dropped(void *unused)
{
	long pid = getpid();
	long tid = syscall(SYS_gettid);
	long count = 0;
	pthread_barrier_wait(&rounds);
	for (; !__atomic_load_n(&has_dropped, __ATOMIC_RELAXED); count++)
		tick(pid, tid);
	dprintf(1, "hits %ld %ld %ld\n", pid, tid, count);
	return unused;
}

/* The C library interrupts the other threads with a signal, most likely in the middle of a hit. */
static void drops_amid_hits(void)
{
	for (int round = 0; round < 12; round++) {
		pid_t child = fork();
		if (!child) {
			pthread_barrier_init(&rounds, NULL, 3);
			pthread_t threads[] = { start_thread(hit_until_dropped, 0),
						start_thread(hit_until_dropped, 0) };
			pthread_barrier_wait(&rounds);
			usleep(500);
			CHECK(!setuid(NOBODY));
			__atomic_store_n(&has_dropped, true, __ATOMIC_RELAXED);
			join(threads[0]);
			join(threads[1]);
			_exit(0);
		}
		await_child(child);
	}
}

static void many_users(void)
{
	for (int user = 1; user <= atoi(arguments[0]); user++) {
		pid_t child = fork();
		if (!child) {
			CHECK(!setuid(user));
			hit(1);
			_exit(0);
		}
		await_child(child);
	}
	pause_at("between\n");
}

static ino_t buffers_inode;

static void note_inode(char *start, size_t size)
{
	char path[64];
	struct stat file;
	snprintf(path, sizeof(path), "/proc/self/map_files/%lx-%lx", (long)start, (long)(start + size));
	CHECK(!stat(path, &file) && (!buffers_inode || buffers_inode == file.st_ino));
	buffers_inode = file.st_ino;
}

static void *drop_alone_and_fork(void *unused)
{
	CHECK(!drop_rights("inline"));
	pid_t child = fork();
	if (!child) {
		hit(5);
		_exit(!each_mapping("sonde-buffers", "rw-s", look_for_secret));
	}
	await_child(child);
	return unused;
}

/* None of these takes root's rights from the process. */
static void keeps_rights(void)
{
	tick(0, SECRET);
	CHECK(each_mapping("sonde-buffers", "r--s", note_inode));
	CHECK(!seteuid(NOBODY));
	hit(3);
	CHECK(!seteuid(0));
	pid_t child = vfork();
	if (!child)
		_exit((int)inline_call(SYS_setuid, NOBODY, 0, 0));
	await_child(child);
	join(start_thread(drop_alone_and_fork, 0));
	hit(4);
	CHECK(each_mapping("sonde-buffers", "r--s", note_inode));
}

static void *page_of_tick(void)
{
	return (void *)((uintptr_t)tick & -4096UL);
}

static void drops_text(void)
{
	static char data[3 * 4096] __attribute__((aligned(4096)));
	extern char __executable_start[], etext[];
	hit(1000);
	CHECK(!madvise(page_of_tick(), 4096, MADV_DONTNEED));
	hit(1000);
	CHECK(!inline_call(SYS_madvise, (long)__executable_start, etext - __executable_start, MADV_DONTNEED));
	hit(1000);
	CHECK(madvise((char *)page_of_tick() + 1, 4096, MADV_DONTNEED) && errno == EINVAL);
	data[4096] = 1;
	CHECK(!madvise(data + 4096, 4096, MADV_DONTNEED) && !*(volatile char *)&data[4096]);
}

static void maps_text_anew(void)
{
	extern char __executable_start[];
	int file = open(self, O_RDONLY);
	hit(10);
	CHECK(mmap(page_of_tick(), 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file,
		   (char *)page_of_tick() - __executable_start) != MAP_FAILED);
	CHECK(dlopen("libm.so.6", RTLD_NOW));
	hit(20);
}

static void inline_exec(void)
{
	char *words[] = { self, "leaf", NULL };
	hit(3);
	inline_call(SYS_execve, (long)self, (long)words, (long)environ);
}

static void exec_by_variable_number(void)
{
	char *words[] = { self, "leaf", NULL };
	volatile long number = SYS_execve;
	hit(3);
	inline_call(number, (long)self, (long)words, (long)environ);
}

static void hit_and_exit(void)
{
	hit(20000);
	inline_call(SYS_exit, 0, 0, 0);
}

static void inline_clone(void)
{
	static char stack[65536] __attribute__((aligned(16)));
	long child;
	hit(3);
	__asm__ volatile("syscall\n test %%eax, %%eax\n jnz 1f\n call *%%rbx\n 1:"
			 : "=a"(child)
			 : "a"(SYS_clone), "D"(CLONE_VM | SIGCHLD), "S"(stack + sizeof(stack)),
			   "b"(hit_and_exit)
			 : "rcx", "r11", "memory");
	hit(20000);
	await_child((pid_t)child);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "zeroed_control", zeroed_control, NULL },
		{ "zeroed_buffers", zeroed_buffers, NULL },
		{ "execs_under_fire", execs_under_fire, NULL },
		{ "secrets", secrets, NULL },
		{ "drops_amid_hits", drops_amid_hits, NULL },
		{ "many_users", many_users, NULL },
		{ "keeps_rights", keeps_rights, NULL },
		{ "drops_text", drops_text, NULL },
		{ "maps_text_anew", maps_text_anew, NULL },
		{ "inline_exec", inline_exec, NULL },
		{ "exec_by_variable_number", exec_by_variable_number, NULL },
		{ "inline_clone", inline_clone, NULL },
	};
	return argc > 1 ? play(scenes, argv) : 2;
}
