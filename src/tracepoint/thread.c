/* The ids of the thread that fires. It learns them with no system call, which seccomp might punish. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tracepoint/library.h"

/* glibc has had these, and has registered every thread for rseq, since 2.35. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

struct process process;
bool has_rseq;
ptrdiff_t rseq_offset;
per_thread uint64_t known_writer;
per_thread uint64_t ring_writer;
per_thread unsigned hits_under_way;

static per_thread struct rseq no_rseq = { .cpu_id = (uint32_t)RSEQ_CPU_ID_UNINITIALIZED };
static bool is_wiped;

void process_init(void)
{
	is_wiped = !madvise(&process, sizeof(process), MADV_WIPEONFORK);
	process.pid = (uint32_t)getpid();
	has_rseq = &__rseq_size && __rseq_size;
	rseq_offset = has_rseq ? __rseq_offset : (char *)&no_rseq - own_thread_pointer();
}

/* The number of a thread's CPU clock is made from its id. */
static uint32_t own_tid(void)
{
	clockid_t clock;
	return pthread_getcpuclockid(pthread_self(), &clock) ? (uint32_t)syscall(SYS_gettid)
							     : (uint32_t) ~(clock >> 3);
}

void process_after_fork(void)
{
	uint32_t pid = own_tid();
	/* An emulator may accept the advice and not follow it. */
	if (!is_wiped || (process.pid && process.pid != pid))
		memset(&process, 0, sizeof(process));
	process.pid = pid;
	known_writer = ring_writer = 0;
}

/* A signal handler that finds `known_writer` set relies on both. */
static void keep_writer(uint64_t writer)
{
	store(&ring_writer, writer | WRITER_SERIAL(folder_count_thread()));
	store(&known_writer, writer);
}

uint64_t thread_writer(void)
{
	uint32_t pid = peek(&process.pid);
	if (!pid) {
		/* After a bare clone(), the C library has the parent's id too. */
		store(&process.pid, pid = (uint32_t)getpid());
		keep_writer(WRITER(pid, (uint32_t)syscall(SYS_gettid)));
	} else if (WRITER_PID(known_writer) != pid) {
		keep_writer(WRITER(pid, own_tid()));
	}
	return known_writer;
}

unsigned thread_stripe(unsigned count)
{
	return (unsigned)(((uintptr_t)&known_writer >> MACHINE_MIN_PAGE_SHIFT) * 0x9e3779b97f4a7c15 >> 40) %
	       count;
}
