/* Lists every system call that Sonde makes in a traced process, so that seccomp filters can be checked. */
#pragma once

#include <asm/unistd.h>
#include <stdint.h>

#include "eval/seccomp.h"
#include "runtime/machine.h"

/* The kernel makes restart_syscall() for a thread that Sonde has stopped in a timed wait. */
/* clang-format off */
#define SYSTEM_CALLS(X) \
	X(mmap) X(munmap) X(madvise) X(rt_sigprocmask) X(socketpair) X(recvmsg) X(openat) X(close) X(futex) \
	X(mremap) X(munlock) X(mlock2) X(mlockall) X(munlockall) X(msync) X(prlimit64) X(sched_yield) \
	X(sigaltstack) \
	X(getpid) X(gettid) X(process_vm_readv) X(prctl) MACHINE_SYSTEM_CALLS(X) \
	X(getuid) X(geteuid) X(getgid) \
	X(getegid) X(getresuid) X(getresgid) X(readlinkat) X(restart_syscall) X(membarrier) X(brk) \
	X(pkey_mprotect) X(ppoll) X(sendto) X(sendmsg) X(setuid) X(setreuid) X(setresuid)
/* clang-format on */

enum system_call {
#define X(name) SYSTEM_##name,
	SYSTEM_CALLS(X)
#undef X
	SYSTEM_CALL_COUNT
};

_Static_assert(SYSTEM_CALL_COUNT <= 64, "a set of calls is one word");

#define SYSTEM_BIT(name) ((uint64_t)1 << SYSTEM_##name)
#define SYSTEM_ALL (UINT64_MAX >> (64 - SYSTEM_CALL_COUNT))
/* What direct reads need besides process_vm_readv(). */
#define READABLE_SYSTEM_CALLS (SYSTEM_BIT(membarrier) | SYSTEM_BIT(pkey_mprotect) | SYSTEM_BIT(futex))

static inline uint32_t system_call_number(enum system_call call)
{
#define X(name) __NR_##name,
	static const uint16_t numbers[] = { SYSTEM_CALLS(X) };
#undef X
	return numbers[call];
}

/* A bit for each call that the filter might punish. */
static inline uint64_t system_calls_punished(seccomp_fetch *fetch, const void *filter)
{
	uint64_t punished = 0;
	for (unsigned call = 0; call < SYSTEM_CALL_COUNT; call++)
		punished |= (uint64_t)!seccomp_spares(fetch, filter, MACHINE_AUDIT_ARCHITECTURE,
						      system_call_number(call))
			    << call;
	return punished;
}
