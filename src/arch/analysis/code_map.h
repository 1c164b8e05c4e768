/*
 * The inside of `struct code`: a map of the text, which a scan (scan.c) fills in and the patch planner
 * decides from. It has a few marks for each byte, the regions into which the instructions fall, and the
 * control-flow edges between regions.
 */
#pragma once

#include "arch/code_description.h"
#include "arch/instruction.h"
#include "arch/ranges.h"
#include "base/map.h"

/* Each is one bit for each byte of text. */
enum mark {
	MARK_COVERED,	    /* it belongs to a region */
	MARK_START,	    /* an instruction of a region begins here */
	MARK_TARGET,	    /* control certainly arrives here other than by falling through */
	MARK_FROM_OUTSIDE,  /* it may arrive other than by a return, or a jump within the region */
	MARK_ADDRESS_TAKEN, /* the same, and not only by direct calls and jumps of known code */
	MARK_LABEL,  /* code takes the address, or a stored pointer has it; a jump table is not enough */
	MARK_ENTRY,  /* a function begins here: it is named or called */
	MARK_PINNED, /* the byte may neither change nor move */
	MARK_COUNT,
};

/* A run of instructions with no data among them: a function, or a part of one. */
struct region {
	uint64_t start;
	uint64_t end;
	bool is_discovered; /* by following other code; no symbol or unwinding entry has it */
	bool is_uncalled;   /* no call enters it: a cold part, or the program's start */
	bool is_damaged;    /* it could not be decoded to its end */
	bool is_opaque;	    /* any of its instructions may be a branch target */
	bool has_indirect_jump;
	bool has_table; /* a jump table of offsets */
	bool table_leads_to_start;
};

/* What may be a call or a jump. Both addresses count from `code->low`. */
struct far_branch {
	uint32_t end; /* of the instruction */
	uint32_t target;
};

/* What references.c finds. */
struct references {
	VEC(struct far_branch) calls;
	VEC(struct far_branch) jumps;
	uint64_t *stored;     /* a bit for each byte of text: code, data or a table may have its address */
	address_list tables;  /* what may be tables of offsets from their own start */
	address_list certain; /* the starts of the jump tables that are beyond doubt; sorted */
	bool lacks_tables;    /* the tables would take too long to read, so `stored` is incomplete */
};

struct code {
	struct code_description description; /* with `texts` and `slots` sorted */
	struct decoder *decoder;
	uint64_t low; /* the texts lie in [low, low + span) */
	uint64_t span;
	bool lacks_frames;    /* less than half of the text has unwinding entries */
	range_list described; /* what the extents cover; only in a large object */

	/* What the last scan covered, and what it found. Call code_examine() before relying on any of it. */
	bool is_whole;
	struct partial_scan *partial;  /* NULL if it is whole, and before the first scan */
	range_list scanned;	       /* sorted, and each within one text */
	bool *is_page_scanned;	       /* at least in part; spares most searches of `scanned` */
	uint64_t (*marks)[MARK_COUNT]; /* an item for each 64 bytes of text */
	VEC(struct region) regions;    /* sorted, and apart */
	edge_list edges;	       /* from one region to another, calls aside; sorted by `from` */
	edge_list incoming;	/* for a partial scan: the jumps from outside it that lead to no entry */
	struct map table_jumps; /* the indirect jumps that only lead through a jump table */
	bool knows_inner_edges;
	edge_list inner_edges; /* the edges that lead to no entry, reversed and sorted */
	VEC(struct code_syscall) scanned_syscalls;

	/* Answers, which outlast a scan. */
	struct arena arena;
	struct map functions;	       /* by entry */
	struct map refusals;	       /* from a static reason to the text that has it */
	struct references *references; /* NULL until they are needed */
	bool knows_syscalls;
	bool has_unlisted_syscall;
	VEC(struct code_syscall) syscalls;
};

static inline bool code_spans(const struct code *code, uint64_t address)
{
	return address - code->low < code->span;
}

static inline bool code_is_scanned(const struct code *code, uint64_t address)
{
	return code->is_whole || (code_spans(code, address) &&
				  code->is_page_scanned[(address - code->low) / MACHINE_MIN_PAGE] &&
				  ranges_at(&code->scanned, address));
}

static inline bool code_has(const struct code *code, enum mark mark, uint64_t address)
{
	uint64_t offset = address - code->low;
	return offset < code->span && (code->marks[offset / 64][mark] >> offset % 64 & 1);
}

static inline void code_mark(struct code *code, enum mark mark, uint64_t address)
{
	uint64_t offset = address - code->low;
	if (offset < code->span)
		code->marks[offset / 64][mark] |= UINT64_C(1) << offset % 64;
}

static inline void code_mark_address_taken(struct code *code, uint64_t address)
{
	code_mark(code, MARK_FROM_OUTSIDE, address);
	code_mark(code, MARK_ADDRESS_TAKEN, address);
}

static inline void code_mark_label(struct code *code, uint64_t address)
{
	code_mark_address_taken(code, address);
	code_mark(code, MARK_LABEL, address);
}

static inline void references_store(const struct code *code, struct references *references, uint64_t address)
{
	uint64_t offset = address - code->low;
	if (offset < code->span)
		references->stored[offset / 64] |= UINT64_C(1) << offset % 64;
}

/* Whether anything but falling through may lead there, opaque regions aside. */
static inline bool code_is_target(const struct code *code, uint64_t address)
{
	return code_has(code, MARK_TARGET, address) || code_has(code, MARK_FROM_OUTSIDE, address);
}

void code_mark_range(struct code *code, enum mark mark, uint64_t start, uint64_t end);
/* The first address in [start, end) that has the mark, else `end`. */
uint64_t code_next_marked(const struct code *code, enum mark mark, uint64_t start, uint64_t end);

bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction);
/* The instruction of a region that ends at `address`. */
bool code_decode_before(const struct code *code, uint64_t address, struct instruction *instruction);
/* Iterates: `for (struct instruction at = { .end = start }; code_next(code, end, &at);)`. */
bool code_next(const struct code *code, uint64_t end, struct instruction *instruction);
/* Finds the start of an instruction at or a little before `address`, without a scan. 0 if unsure. */
uint64_t code_boundary_before(const struct code *code, uint64_t address);

/* These give NULL where there is none. */
struct region *code_region_at(const struct code *code, uint64_t address);
const struct code_range *code_text_at(const struct code *code, uint64_t address);

bool code_is_plt(const struct code *code, uint64_t address);
bool code_is_slot(const struct code *code, uint64_t address);
/*
 * Whether a table of 32-bit offsets from `address`, if one were there, would begin by leading into the text.
 */
bool code_may_be_table(const struct code *code, uint64_t address);

/* Whether an edge leads from the region to an address in [start, end). */
bool code_leads_into(const struct code *code, const struct region *from, uint64_t start, uint64_t end);
