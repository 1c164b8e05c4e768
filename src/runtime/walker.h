/* Walks a stack into any buffer. Its *host* supplies the memory and the rules, so that a test can be one. */
#pragma once

#include "model/op.h"
#include "runtime/walk_tables.h"

/* A host embeds this as the first member of its own state. */
struct walk {
	const uint64_t *registers; /* by DWARF number */
	uint64_t first;		   /* the address to give as the first frame */
	/* The registers are as at a function's entry, and the word at the stack pointer is safe to read. */
	bool is_at_entry;
	/* Unless 0, the backtrace begins at this return address, and the frames before it are left out. */
	uint64_t begins_at;
	/* Unless 0, it begins with the first frame that has another return address than this. */
	uint64_t begins_after;
	uint32_t depth; /* at least 1 */
	uint8_t inlined;
};

/* What is known of the code at a key. */
struct walk_code {
	struct walk_rule rule;
	bool is_function_start; /* the key is the first byte of a function */
	bool is_unfollowed;	/* there may be tables for it that the process lacks */
	bool is_sondes;		/* so it is no frame of the program's */
	/* For Sonde's code that stands for an instruction of the program: the key of that, and else 0. */
	uint64_t place;
	uint8_t lifetime; /* the host's own */
};

#pragma GCC visibility push(hidden)

/* Writes at most backtrace_size(walk->depth) bytes, and returns how many. */
size_t walk_stack(struct walk *walk, uint8_t *to);

/* Sets what a table says of the key that follows the byte at `offset`. */
void walk_table_describe(const struct walk_table *table, uint64_t offset, struct walk_code *code);
/* The entry of the cache of frames for a rule, or 0 if it is not of the usual kind. */
uint64_t walk_rule_pack(uint64_t key, const struct walk_rule *rule);

/* The host's functions. Any address may be wild. */
enum value_status walk_host_read(struct walk *walk, uint64_t address, uint64_t *word);
enum value_status walk_host_read_code(struct walk *walk, uint64_t address, uint8_t code[CODE_SAMPLE_SIZE]);
/* The entry of the cache of frames for the key, or 0. */
uint64_t walk_host_cached(struct walk *walk, uint64_t key);
/* Fills in a zeroed `code`. With `was_interrupted`, the key is that of an instruction that a signal met. */
void walk_host_find(struct walk *walk, uint64_t key, bool was_interrupted, struct walk_code *code);
/* Says that `code`, which the walker may have corrected, may be cached for the key. */
void walk_host_confirm(struct walk *walk, uint64_t key, const struct walk_code *code);

#pragma GCC visibility pop
