/*
 * A thread repeats a call that never blocks, yet looks like one that a stop has cut short: the one that the
 * second argument names. Meanwhile the first thread loads and unloads the library that the first argument
 * names, so that Sonde stops it often.
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <ucontext.h>

#include "ends.h"

#define LOADS 60
#define FILE_SIZE 100000
#define EMULATED 77
#define PATIENCE_S 20

static atomic_int loads;
static char bytes[FILE_SIZE];

/* Its time is up after the first message. */
static void receive_messages(void)
{
	struct ends ends = open_local(SOCK_DGRAM);
	struct mmsghdr messages[2] = { 0 };
	while (loads < LOADS) {
		CHECK(write(ends.far, bytes, 1) == 1);
		CHECK(recvmmsg(ends.near, messages, 2, 0, &(struct timespec){ 0 }) == 1);
	}
}

/* The socket has room for the file, but not so much that it then counts as writable. */
static void send_file(void)
{
	struct ends ends = open_local(SOCK_STREAM);
	int file = memfd_create("file", 0);
	set_number(ends.near, SO_SNDBUF, FILE_SIZE);
	CHECK(write(file, bytes, FILE_SIZE) == FILE_SIZE);
	while (loads < LOADS) {
		CHECK(sendfile(ends.near, file, &(off_t){ 0 }, 2 * FILE_SIZE) == FILE_SIZE);
		CHECK(recv(ends.far, bytes, FILE_SIZE, MSG_WAITALL) == FILE_SIZE);
	}
}

static void emulate(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	CHECK(registers[REG_RAX] == SYS_write && registers[REG_RIP] == (greg_t)info->si_call_addr);
	registers[REG_RAX] = EMULATED;
}

/* A call that seccomp traps has its own number for a result until the handler has run. */
static void write_trapped(void)
{
	struct ends ends = open_pipe();
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	sigaction(SIGSYS, &(struct sigaction){ .sa_sigaction = emulate, .sa_flags = SA_SIGINFO }, NULL);
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, steps }));
	while (loads < LOADS)
		CHECK(write(ends.near, bytes, 100) == EMULATED);
}

static void *run(void *name)
{
	if (!strcmp(name, "recvmmsg"))
		receive_messages();
	else if (!strcmp(name, "sendfile"))
		send_file();
	else
		write_trapped();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	CHECK(!pthread_create(&thread, NULL, run, argv[2]));
	for (; loads < LOADS; loads++) {
		void *library = dlopen(argv[1], RTLD_NOW);
		CHECK(library && !dlclose(library) && !poll(NULL, 0, 1));
	}
	CHECK(!pthread_timedjoin_np(thread, NULL, &(struct timespec){ time(NULL) + PATIENCE_S }));
	printf("%d loads\n", loads);
	return 0;
}
