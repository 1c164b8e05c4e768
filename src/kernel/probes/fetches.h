/*
 * The fetches of one line of tracefs.
 *
 * The kernel does not tell when a numeric fetch faults, and leaves stale bytes. It does tell for a string, so
 * a *guard* fetches the two ends of each stretch of memory as strings too. Nor is a fault on the way to a
 * string reliably told, so each guard counts only if that of its pointer holds.
 *
 * A fetch has a fixed size and a fixed offset. Where a count or an index is known only at the hit, the kernel
 * fetches a *window* of memory from the start of the array, and Sonde picks from that while draining. A
 * window may well run past the end of the memory, so each hit tells how much of it was read.
 */
#pragma once

#include "kernel/definition.h"
#include "kernel/probes/spelling.h"

#define NO_SLOT UINT32_MAX

struct guard {
	const struct guard *outer; /* the guard of the pointer that leads here, or NULL */
	const char *key; /* the memory at offset 0; NULL for a window's, which guards nothing else */
	int64_t first;
	int64_t last;
	const char *texts[2];
	uint32_t pointer;
	uint32_t slots[2]; /* the slots of its texts, once the fetches are finished */
};

#define WINDOW_SIZE_LIMIT 1024

struct window {
	const char *key; /* the memory at its start */
	size_t size;	 /* which takes as many fetches as it needs, one after the other */
	size_t wanted;	 /* more than `size` if the event had no room */
	bool is_trusted; /* whatever is read in it is known to be there */
	uint32_t start;	 /* the slot that gives its address, less `offset`; or NO_SLOT for 0 */
	int64_t offset;
	const struct guard *ends; /* NULL for a uprobe, or if it is trusted */
};

/* In the order of the line. */
enum slot_kind {
	SLOT_NUMBERS,
	SLOT_GUARD,
	SLOT_TEXT,
};

struct slot {
	enum slot_kind kind;
	const char *fetch; /* "+8(%di):u32" */
	int64_t addend;
	const struct guard *guard; /* or NULL */
	uint32_t pointer; /* for a string that may be in user space, the slot of its pointer; else NO_SLOT */
	const struct window *window; /* that begins with this slot, or NULL */
	size_t position;	     /* among the line's fetches; known once they are finished */
};

struct fetches {
	const struct dialect *dialect;
	struct arena *arena;
	VEC(struct slot) slots;
	VEC(struct guard *) guards;
	size_t size;	    /* of the numbers, in bytes */
	bool has_open_text; /* some text has no bound but its NUL */
};

/* A last fetch, which makes up for a flaw of the kernel's. */
enum sentinel {
	SENTINEL_NONE,
	/* A uprobe makes no room for a very long string, which takes the others'. This one is then empty. */
	SENTINEL_ROOM,
	/*
	 * Other probes, before Linux 6.16, give an empty string in user space the size of a fault, though
	 * they make room for its NUL. This one fails on the way to its string, and so has the size of the
	 * room that is left.
	 */
	SENTINEL_SLACK,
};

/* What draining needs to know of a line's fetches. */
struct fetch_table {
	const struct slot *slots;
	size_t slot_count;
	size_t count; /* of the line's fetches */
	enum sentinel sentinel;
};

void fetches_deinit(struct fetches *fetches);
/* Each gives the number of a slot. An error is a clause that says why tracefs cannot fetch it. */
struct error *fetches_add_word(struct fetches *fetches, struct spelling spelling, const char *type,
			       uint32_t *slot);
struct error *fetches_add_bytes(struct fetches *fetches, const struct term *address, int64_t offset,
				size_t size, uint8_t flags, uint32_t *slot);
struct error *fetches_add_text(struct fetches *fetches, const struct term *address, uint32_t *slot);
/* The window has `wanted` bytes if there is room. */
struct error *fetches_add_window(struct fetches *fetches, const struct term *address, int64_t offset,
				 size_t wanted, bool is_trusted, uint32_t *slot);
/* Gives the text of the line's fetches. Numbers and texts that are added later would be left out. */
struct error *fetches_finish(struct fetches *fetches, struct fetch_table *table, const char **text);

/* A slot's bytes in one hit; false after a fault. A text that was cut has no NUL, and a window has only the
 * bytes that were surely read. */
bool fetch_table_read(const struct fetch_table *table, uint32_t slot, const struct kernel_hit *hit,
		      struct kernel_value *value);
