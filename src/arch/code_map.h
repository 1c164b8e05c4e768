/* The inside of `struct code`, shared by the files that fill it in and those that decide from it. */
#pragma once

#include "arch/code_description.h"
#include "arch/instruction.h"
#include "arch/ranges.h"
#include "base/map.h"

/* Each is one bit for each byte of text. */
enum mark {
	MARK_COVERED, /* it belongs to a region */
	MARK_START,   /* an instruction of a region begins here */
	MARK_TARGET,  /* control certainly arrives here other than by falling through */
	MARK_FOREIGN, /* it may arrive other than by a return or a direct jump of the same region */
	MARK_TAKEN,   /* foreign, and not only by the direct calls and jumps of known code */
	MARK_LABEL,   /* taken, by an instruction or a stored pointer and not by the unwinder or a table of
			 distances */
	MARK_ENTRY,   /* a function begins here: it is named or called */
	MARK_FIXED,   /* the byte must stay as and where it is */
	MARK_COUNT,
};

/* A run of instructions with no data among them: a function, or a part of one. */
struct region {
	uint64_t start;
	uint64_t end;
	bool is_discovered; /* by following code; nothing describes it */
	bool is_uncalled;
	bool is_damaged; /* it could not be decoded to its end */
	bool is_opaque;	 /* any of its instructions may be a branch target */
	bool has_indirect_jump;
	bool has_table;
	bool table_leads_to_start;
};

struct code {
	struct code_description description; /* with `texts` and `slots` sorted */
	struct decoder *decoder;
	uint64_t low; /* the texts lie in [low, low + span) */
	uint64_t span;
	bool lacks_frames;    /* less than half of the text has unwinding entries */
	range_list described; /* by the extents */

	/* What the last scan went through, and what it found. Call code_examine() before going by that. */
	bool is_whole;
	struct excerpts *excerpts;     /* NULL if it is whole, and before the first scan */
	range_list scanned;	       /* sorted, and each within one text */
	bool *is_page_scanned;	       /* in part; only for excerpts */
	uint64_t (*marks)[MARK_COUNT]; /* 64 bytes of text an item */
	VEC(struct region) regions;    /* sorted, and apart */
	link_list links;	       /* every way from one region to another but calls; sorted by `from` */
	struct map table_jumps;	       /* the indirect jumps that only lead through a jump table */
	bool knows_side_doors;
	link_list side_doors; /* the links that lead to no entry, reversed and sorted */
	VEC(struct code_syscall) scanned_syscalls;

	/* Answers, which outlast a scan. */
	struct arena arena;
	struct map functions;	       /* by entry */
	struct map refusals;	       /* from a static reason to the text that has it */
	struct references *references; /* NULL until they are needed */
	bool knows_syscalls;
	bool has_unlisted_entry;
	VEC(struct code_syscall) syscalls;
};

static inline bool code_spans(const struct code *code, uint64_t address)
{
	return address - code->low < code->span;
}

static inline bool code_is_scanned(const struct code *code, uint64_t address)
{
	return code->is_whole ||
	       (code_spans(code, address) && code->is_page_scanned[(address - code->low) / CODE_PAGE_SIZE] &&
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

static inline void code_mark_taken(struct code *code, uint64_t address)
{
	code_mark(code, MARK_FOREIGN, address);
	code_mark(code, MARK_TAKEN, address);
}

/* Whether anything but falling through may lead there, opaque regions aside. */
static inline bool code_is_target(const struct code *code, uint64_t address)
{
	return code_has(code, MARK_TARGET, address) || code_has(code, MARK_FOREIGN, address);
}

void code_mark_range(struct code *code, enum mark mark, uint64_t start, uint64_t end);
/* The first address in [start, end) that has the mark, else `end`. */
uint64_t code_next_marked(const struct code *code, enum mark mark, uint64_t start, uint64_t end);

/* The bytes from there to the end of their segment, or NULL. */
const uint8_t *code_bytes_from(const struct code *code, uint64_t address, size_t *size);
bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction);
/* The instruction of a region that ends at `address`. */
bool code_decode_before(const struct code *code, uint64_t address, struct instruction *instruction);
/* Steps through a region: `for (struct instruction at = { .end = start }; code_step(code, end, &at);)`. */
bool code_step(const struct code *code, uint64_t end, struct instruction *instruction);
/* With no scan: where an instruction begins at or a little before `address`, if code is there. 0 if unsure.
 */
uint64_t code_boundary_before(const struct code *code, uint64_t address);

/* These give NULL where there is none. */
struct region *code_region_at(const struct code *code, uint64_t address);
const struct code_range *code_text_at(const struct code *code, uint64_t address);

bool code_is_linkage(const struct code *code, uint64_t address);
bool code_is_slot(const struct code *code, uint64_t address);
/* Whether the first item would lead into the text, if a table of distances from `address` were there. */
bool code_may_be_table(const struct code *code, uint64_t address);

/* Those of the sorted links that come from the region. */
const struct code_link *links_from(const link_list *links, const struct region *region, size_t *count);
