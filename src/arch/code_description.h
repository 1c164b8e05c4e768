/* All that the patcher is told about an object, as plain data. Addresses are those of the file. */
#pragma once

#include "arch/code.h"
#include "base/cursor.h"
#include "base/vec.h"

struct code_segment {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes; /* they must outlive the code */
};

enum extent_kind {
	EXTENT_FRAME,	     /* covered by one entry of the unwinding tables */
	EXTENT_SIGNAL_FRAME, /* the same, for a signal trampoline */
	EXTENT_FUNCTION,     /* named by a symbol */
	EXTENT_UNCALLED,     /* named, but not entered by a call: a cold part, or the program's start */
};

/* Bytes that are known to be code. `end` equals `start` where the size is unknown. */
struct code_extent {
	enum extent_kind kind;
	uint64_t start;
	uint64_t end;
};

/* Control can pass from the function that holds `from` to `to`. */
struct code_edge {
	uint64_t from;
	uint64_t to;
};

/* The canonical frame address at one instruction. */
struct frame_rule {
	bool is_outermost; /* there is no return address */
	bool is_simple;	   /* it is `base` + `offset` */
	unsigned base;	   /* a DWARF register number */
	int64_t offset;
};

typedef VEC(struct code_range) range_list;
typedef VEC(struct code_edge) edge_list;
typedef VEC(uint64_t) address_list;

/* It comes from an untrusted file, so the lists may be in any order, and may hold nonsense. */
struct code_description {
	VEC(struct code_segment) segments;
	range_list texts;  /* where instructions may be */
	range_list gaps;   /* mapped as code, but in no section; each begins where a text ends */
	range_list plt;	   /* the procedure linkage tables */
	range_list pinned; /* what may not move, nor the instruction before it: rseq sections */
	VEC(struct code_extent) extents;
	edge_list landing_pads;
	address_list pointers;	/* addresses that relocations store, and other places where control arrives */
	address_list slots;	/* the global offset table's slots that the loader binds */
	bool has_fixed_address; /* so any word of data, and any immediate, may be a code address */
	bool is_large;		/* so it is scanned only around the addresses that are asked about */
	/* False where the unwinding tables do not say. May be NULL. */
	bool (*find_frame_rule)(void *context, uint64_t address, struct frame_rule *rule);
	/* Whether a debugger may put the breakpoint for a source line there. May be NULL. */
	bool (*may_begin_line)(void *context, uint64_t address);
	void (*destroy_context)(void *context); /* may be NULL */
	void *context;
};

/* Returns the bytes from `address` to the end of its segment, or none if no segment holds it. */
static inline struct cursor described_bytes(const struct code_description *description, uint64_t address)
{
	vec_for_each(segment, &description->segments) {
		uint64_t offset = address - segment->address;
		if (offset < segment->size)
			return cursor_over(segment->bytes + offset, segment->size - offset);
	}
	return cursor_over(NULL, 0);
}

void code_description_deinit(struct code_description *description);
/* What the extents cover, sorted. Only those that overlap become one range. */
void description_merge_extents(const struct code_description *description, range_list *covered);
/* False only if it certainly makes no system call. Needs only the segments, the texts and the extents. */
bool description_may_enter_kernel(const struct code_description *description);

/* Takes over what the description owns, on failure too, and leaves it empty. */
struct error *code_create(struct code_description *description, struct code **created);
void code_destroy(struct code *code);
DEFINE_SCOPED(struct code, code_destroy)
