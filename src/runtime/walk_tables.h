/*
 * What a hit needs to walk its stack. Interpreting call frame information takes microseconds a frame, and
 * memory that dlclose() can take away. So Sonde converts it beforehand into *tables* of rows, each of which
 * gives a *rule* for a range of addresses, and copies those into the process. A *directory* says which table
 * serves which *region* of code. The same structures say which addresses lie in the functions that a filter
 * on the caller names.
 *
 * A table never changes, and stays until no thread can be reading it. The directory has two halves: Sonde
 * fills the one that is not in use and then raises `version`, and a reader tries again if that has changed.
 *
 * Lookups go by a *key*, which is a return address, or one more than the address of an instruction. Generated
 * code reads no table, but only the caches, which the runtime fills.
 *
 * A library can be unloaded, and another take its place, before Sonde hears of it. So the runtime counts the
 * loader's events, and Sonde copies that count to `followed` once the directory and the caches are right.
 * While the two differ nobody uses the caches, and a region counts only if its build ID is still in memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "machine/machine.h"
#include "model/backtrace.h"

/* Of the caller's registers, a rule recovers these three and the stack pointer. */
enum walk_register {
	WALK_RETURN_ADDRESS,
	WALK_FRAME_POINTER,
	WALK_SECOND_BASE, /* the loader's and Sonde's own code find their frames by it */
	WALK_REGISTERS,
};

enum saved_kind {
	SAVED_NOT, /* it still has the caller's value */
	SAVED_LOST,
	SAVED_IN_FRAME,	   /* at `offset` from the canonical frame address (CFA) */
	SAVED_AT_REGISTER, /* at `offset` from the register `base` */
	SAVED_IN_REGISTER,
};

struct saved_register {
	int32_t offset;
	uint16_t kind;
	uint16_t base;
};

enum walk_rule_kind {
	RULE_NONE,
	RULE_UNSUPPORTED,
	RULE_OUTERMOST,
	RULE_SIGNAL,	 /* the stack pointer is at the kernel's copy of all registers */
	RULE_OFFSET,	 /* the CFA is the register `base` plus `offset` */
	RULE_INDIRECT,	 /* it is the word at that address, plus `addend` */
	RULE_NOT_CALLED, /* in no table: the key is the bottom of a coroutine's stack, and is no frame */
};

/* Registers have their DWARF numbers. Equal rules are found by the hash of their bytes. */
struct walk_rule {
	uint16_t kind;
	uint16_t base;
	int32_t offset;
	int32_t addend;
	struct saved_register saved[WALK_REGISTERS];
};

/* Holds up to the next row's start. In a table with rules, `value` is a rule's number times ROW_ONE_RULE. */
struct walk_row {
	uint32_t start; /* from the region's */
	uint32_t value;
};

#define ROW_BEGINS_FUNCTION 1
#define ROW_ONE_RULE 2

/* The bits of a row's value in the table of a filter's pattern. */
#define NAMED_INNERMOST 1 /* the innermost function there has a name that matches */
#define NAMED_INLINED 2	  /* that function is inlined in another, */
#define NAMED_OUTER 4	  /* whose name matches */
#define NAMED_BITS 3

/* The rows follow, by address and from 0, and then the rules. The first rule is RULE_NONE. */
struct walk_table {
	uint64_t hash;
	uint32_t row_count;
	uint32_t rule_count;
};

static inline const struct walk_row *walk_table_rows(const struct walk_table *table)
{
	return (const struct walk_row *)(table + 1);
}

static inline const struct walk_rule *walk_table_rules(const struct walk_table *table)
{
	return (const struct walk_rule *)(walk_table_rows(table) + table->row_count);
}

static inline size_t walk_table_size(const struct walk_table *table)
{
	size_t size =
		table->row_count * sizeof(struct walk_row) + table->rule_count * sizeof(struct walk_rule);
	return sizeof(*table) + (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

static inline const struct walk_row *walk_table_row_at(const struct walk_table *table, uint64_t offset)
{
	const struct walk_row *row = walk_table_rows(table);
	for (uint32_t count = table->row_count; count > 1; count -= count / 2)
		row += row[count / 2].start <= offset ? count / 2 : 0;
	return row;
}

#define FINGERPRINT_SIZE 16

struct walk_region {
	uint64_t pattern; /* the hash of a filter's pattern, or 0 for the rules of frames */
	uint64_t start;
	uint64_t end;
	uint64_t table;		      /* 0 if there was no room for it */
	uint64_t fingerprint_address; /* 0 if the object has no build ID */
	uint8_t fingerprint[FINGERPRINT_SIZE];
	uint32_t may_unload;
	uint32_t is_sondes;
};

#define WALK_REGION_LIMIT 4095

struct walk_directory {
	uint64_t count;
	struct walk_region regions[WALK_REGION_LIMIT]; /* by pattern, and then by address */
};

/* Part of struct settings. */
struct walk_state {
	uint64_t loader_events; /* from 1 */
	uint64_t followed;
	uint64_t version;     /* 0 while there is no directory; the half in use is this modulo 2 */
	uint64_t hash;	      /* Sonde's, of what the directory describes */
	uint64_t sees_loader; /* it is hooked, without which nothing that can be unloaded is cached */
};

/*
 * An entry of the cache of frames is one word: the key without the bits that choose its set, above a rule of
 * the usual kind, in which the return address is stored just below the CFA.
 */
#define FRAME_CACHE_BITS 14
#define FRAME_CACHE_WAYS 2
#define CACHED_TAG_SHIFT 29
#define CACHED_WORDS_MASK 0xffff /* the CFA's distance from its base */
#define CACHED_SLOT_SHIFT 16	 /* a byte: how many words below the CFA the frame pointer is saved, or 0 */
#define CACHED_FROM_STACK_POINTER (1U << 24)
#define CACHED_FROM_FRAME_POINTER (1U << 25)
#define CACHED_OUTERMOST (1U << 26)
#define CACHED_NOT_CALLED (1U << 27)

/* An entry of the cache of names is the address XOR the pattern's hash, above the NAMED_ bits. */
#define NAME_CACHE_BITS 11

/* It is small, and lies among the runtime's variables, so that a filter can read it with no rseq section. */
struct name_cache {
	uint64_t entries[1 << NAME_CACHE_BITS];
};

struct frame_cache_ways {
	uint64_t entries[FRAME_CACHE_WAYS][1 << FRAME_CACHE_BITS];
	uint64_t evictions;
};

/*
 * The first of Sonde's mappings for backtraces; each further one holds tables. Generated code reads the cache
 * only inside an rseq section, after it has seen `followed` there. Sonde clears that before it unmaps this.
 */
struct walk_root {
	struct frame_cache_ways cache;
	struct walk_directory halves[2];
};

#define WALK_MAPPINGS 10

/* Whether the bytes end with a call, and whether they begin with the code that returns from a signal. */
#define CODE_SAMPLE_SIZE 9
static inline bool machine_ends_with_call(const uint8_t code[CODE_SAMPLE_SIZE]);
static inline bool machine_returns_from_signal(const uint8_t code[CODE_SAMPLE_SIZE]);
/* Where a signal frame holds a register, from the stack pointer once the handler has returned. */
static inline uint32_t machine_signal_offset(uint32_t number);

#if defined(__x86_64__)
#include "runtime/x86_64/walk_tables.h"
#endif

static inline uint32_t walk_register_number(enum walk_register which)
{
	return which == WALK_RETURN_ADDRESS  ? MACHINE_PROGRAM_COUNTER
	       : which == WALK_FRAME_POINTER ? MACHINE_FRAME_POINTER
					     : MACHINE_SECOND_BASE;
}

/* A frame whose CFA is at that distance from a register, and which has stored only its return address. */
static inline struct walk_rule walk_rule_plain(uint32_t base, int32_t offset)
{
	return (struct walk_rule){ RULE_OFFSET, (uint16_t)base, offset,
				   .saved[WALK_RETURN_ADDRESS] = { -MACHINE_CALL_PUSHES, SAVED_IN_FRAME,
								   0 } };
}

/* One that has pushed the frame pointer next, and of which no more is known. */
static inline struct walk_rule walk_rule_linked(uint32_t base)
{
	const int32_t size = MACHINE_CALL_PUSHES + sizeof(uint64_t);
	struct walk_rule rule = walk_rule_plain(base, size);
	rule.saved[WALK_FRAME_POINTER] = (struct saved_register){ -size, SAVED_IN_FRAME, 0 };
	rule.saved[WALK_SECOND_BASE].kind = SAVED_LOST;
	return rule;
}
