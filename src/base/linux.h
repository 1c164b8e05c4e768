/*
 * The parts of Linux's interface that the headers of glibc 2.31, Linux 5.10 and their like do not have. A
 * kernel that is too old for one of them fails the call, and its caller copes.
 */
#pragma once

#include <elf.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* From 424 on, a system call has the same number on every architecture that Sonde could run on. */
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_process_madvise
#define SYS_process_madvise 440
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

#ifndef DT_RELR
#define DT_RELRSZ 35
#define DT_RELR 36
#define DT_RELRENT 37
#endif

#ifndef PTRACE_GET_RSEQ_CONFIGURATION
#define PTRACE_GET_RSEQ_CONFIGURATION 0x420f
#endif

/* What that ptrace request fills in. */
struct rseq_configuration {
	uint64_t area;
	uint32_t size;
	uint32_t signature;
	uint32_t flags;
	uint32_t padding;
};

/* The first version of struct pidfd_info, under other names than newer headers use. */
struct pidfd_information {
	uint64_t mask;
	uint64_t cgroup;
	uint32_t ids[11];
	int32_t exit_code; /* as from waitpid() */
};

#define PIDFD_GET_INFORMATION _IOWR(0xff, 11, struct pidfd_information)
#define PIDFD_WANTS_EXIT 8 /* since Linux 6.15 */
