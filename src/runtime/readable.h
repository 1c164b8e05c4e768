/*
 * What lets a hit follow a pointer with no system call: a table of the pages that are known to be readable.
 *
 * A *reader* checks `state`, announces its address in its slot, tests the page's bit and loads, all in one
 * rseq section. On a miss the runtime reads through the kernel, and then sets the bit, in a section of its
 * own and only if `state` has not changed since before that read.
 *
 * Every system call that can take memory away is made by the runtime, as a *change*. It raises the count in
 * `state`, so that no section gets past its check; has membarrier() abort those that are past it; clears the
 * bits; makes the call; and lowers the count. The kernel cannot abort a reader that is in a page fault, as on
 * a page that was swapped out, so the change also waits, for a bounded time, for those that name its pages.
 *
 * Anybody can truncate a file, so its pages never get a bit, except those of the executable, the C library
 * and the loader. Sonde lists the mappings that were there before the hooks, and the hooks list the rest.
 *
 * Sonde sets `enable_id` only while all those calls are hooked, and none that began before is still to be
 * made. It clears it before it changes any patch; stopping the threads for that aborts their sections.
 */
#pragma once

#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

#include "machine/machine.h"

/* Why a process's pointers are read through the kernel. */
enum fallback_reason {
	FALLBACK_SWITCHED_OFF,
	FALLBACK_NO_RSEQ,
	FALLBACK_NO_BARRIER,
	FALLBACK_SECCOMP,
	FALLBACK_UNHOOKED,
	FALLBACK_UNSCANNED_CODE,
	FALLBACK_UNSEEN_DESCRIPTORS,
	FALLBACK_IO_URING,
	FALLBACK_USERFAULTFD,
	FALLBACK_PROTECTION_KEYS,
	FALLBACK_OWN_STACK,
	FALLBACK_TOO_MANY_FILES,
	FALLBACK_ABANDONED_CALLS,
	/* The rest apply to one read, and not to the whole process. */
	FALLBACK_TOO_MANY_THREADS,
	FALLBACK_IN_FILE,
	FALLBACK_COUNT,
};

#define FALLBACK(name) (1U << FALLBACK_##name)

#define READABLE_REGION_SHIFT 17
#define READABLE_ENTRIES (1U << 16)
#define READABLE_ENTRIES_IN_PART 512
#define READABLE_PARTS (READABLE_ENTRIES / READABLE_ENTRIES_IN_PART)

#define STATE_ONE_CHANGE ((uint64_t)1 << 16)
#define STATE_ONE_EPOCH ((uint64_t)1 << 32)

union readable_state {
	uint64_t whole;
	struct {
		uint16_t enable_id; /* 0 while disabled; Sonde picks a new one each time */
		uint16_t changes;   /* that are under way */
		uint32_t epoch;	    /* goes up with each */
	};
};

static inline bool state_allows_reading(uint64_t state)
{
	return (uint32_t)state - 1 < UINT16_MAX;
}

#define FILE_RANGE_LIMIT 4096
#define FILE_RANGE_LENGTH_BITS 29

/* Mappings of files. Each is one word, so that it changes atomically: see file_range(). 0 is a free entry. */
struct file_ranges {
	uint64_t count;
	uint64_t ranges[FILE_RANGE_LIMIT];
};

/* The first page in the high bits and the length in the low ones, or 0 if they do not fit. */
static inline uint64_t file_range(uint64_t first_page, uint64_t pages)
{
	if (first_page >> (64 - FILE_RANGE_LENGTH_BITS) || pages >> FILE_RANGE_LENGTH_BITS)
		return 0;
	return first_page << FILE_RANGE_LENGTH_BITS | pages;
}

/* What a forked child inherits. */
struct readable {
	union readable_state state;
	uint32_t fallbacks;	   /* the reasons that the runtime found, which are permanent */
	uint32_t code_mapped;	   /* how often the loader has mapped code */
	uint32_t code_scanned;	   /* Sonde's: that count when it last looked for system calls */
	uint32_t file_changes;	   /* those of the changes under way that edit the lists below */
	uint32_t write_offs;	   /* how often a forked child has dropped its parent's unfinished changes */
	uint16_t latest_enable_id; /* Sonde's */
	struct file_ranges known;  /* Sonde writes it while direct reads are disabled */
	struct file_ranges added;
	struct file_ranges loaded; /* added by the loader, and so never of huge pages */
};

/* What a forked child finds zeroed, since it may lack some of its parent's pages. */
struct readable_pages {
	uint32_t preparation;
	uint32_t keyless_enable_id;	 /* the `enable_id` under which no protection key was found */
	uint32_t misses_in_change;	 /* since the last moment when none was under way */
	uint8_t is_used[READABLE_PARTS]; /* that part of the table may have bits */
};

/* An entry of the table is the number of a region, above a bit for each of its 32 pages. */
static inline uint32_t readable_index(uint64_t address)
{
	return (uint32_t)(address >> READABLE_REGION_SHIFT) % READABLE_ENTRIES;
}

/* Whether a call of this number can take memory away, or let something else do so. */
static inline bool call_concerns_memory(int64_t number)
{
	switch (number) {
	case __NR_brk:
	case __NR_io_destroy:
	case __NR_io_uring_setup:
	case __NR_ioctl:
	case __NR_madvise:
	case __NR_mmap:
	case __NR_mprotect:
	case __NR_mremap:
	case __NR_munmap:
	case __NR_pkey_mprotect:
	case __NR_process_madvise:
	case __NR_remap_file_pages:
	case __NR_shmat:
	case __NR_shmdt:
	case __NR_userfaultfd:
		return true;
	default:
		return false;
	}
}
