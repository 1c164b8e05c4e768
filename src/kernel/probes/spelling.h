/* Terms in the language of tracefs: "%di", "+8(%di)", "@jiffies". */
#pragma once

#include "kernel/access.h"
#include "kernel/probes/terms.h"
#include "model/plan.h"

/* `text` plus `addend`; without a text, the addend alone. */
struct spelling {
	const char *text;
	int64_t addend;
};

/* How one kind of probe names things at one site. An error is a clause that says why tracefs cannot. */
struct dialect {
	/* The value of a TERM_REGISTER or a TERM_ADDRESS. */
	struct error *(*spell_value)(const struct dialect *dialect, const struct term *term,
				     struct arena *arena, struct spelling *spelling);
	/* The memory at an address of an object. */
	struct error *(*spell_global)(const struct dialect *dialect, uint32_t object, uint64_t address,
				      struct arena *arena, const char **text);
	const void *context;
	enum kernel_probe_kind kind;
	struct object *const *objects; /* the plan's */
	uint64_t site;
	const struct prototype *prototype; /* of an event; else NULL */
};

/* The memory at `address` + `offset`. */
struct error *spell_memory(const struct dialect *dialect, const struct term *address, int64_t offset,
			   struct arena *arena, const char **text);
/* A register, an address or a load. */
struct error *spell_leaf(const struct dialect *dialect, const struct term *term, struct arena *arena,
			 struct spelling *spelling);
/* One of the machine's general registers. */
struct error *spell_register(const struct dialect *dialect, uint32_t number, struct spelling *spelling);
/* "TEXT:TYPE", if the kernel takes one so long and so deep. */
struct error *spell_fetch(const char *text, const char *type, struct arena *arena, const char **fetch);
/* The type for so many bytes: "u32", or "u8[3]". Up to FETCH_ARRAY_LIMIT bytes, or as many words. */
const char *spell_bytes_type(size_t size, struct arena *arena);

#define FETCH_ARRAY_LIMIT 64
