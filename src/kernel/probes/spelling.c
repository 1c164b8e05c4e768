#include "kernel/probes/spelling.h"

#include <inttypes.h>
#include <string.h>

#include "expr/location.h"
#include "kernel/probes/machine.h"

#define FETCH_LENGTH_LIMIT 63
/* The kernel has 16 instructions for a fetch, and needs up to five for other things than following. */
#define FETCH_DEPTH_LIMIT 11

static struct error *refuse_address(const struct term *base)
{
	if (base->kind == TERM_CONTEXT)
		return error_new(ERROR_UNSUPPORTED,
				 "it is thread-local, and tracefs cannot read the thread pointer");
	if (base->kind == TERM_KEPT)
		return error_new(
			ERROR_UNSUPPORTED,
			"it would be read at the return, through a pointer from the entry; probe the "
			"entry, or a line near the end");
	if (base->kind == TERM_INDEXED)
		return error_new(
			ERROR_UNSUPPORTED,
			"it lies behind a pointer at a computed index, and tracefs only adds constants "
			"to pointers; use a constant index");
	return error_new(ERROR_UNSUPPORTED,
			 "its address has to be computed, and tracefs only adds constants to pointers");
}

struct error *spell_memory(const struct dialect *dialect, const struct term *address, int64_t offset,
			   struct arena *arena, const char **text)
{
	const struct term *base = term_base(address, &offset);
	if (base->kind == TERM_ADDRESS)
		return dialect->spell_global(dialect, base->index, (uint64_t)offset_sum(base->number, offset),
					     arena, text);
	struct spelling pointer = { .addend = base->number };
	if (base->kind == TERM_REGISTER || (base->kind == TERM_LOAD && base->size == sizeof(uint64_t)))
		TRY(spell_leaf(dialect, base, arena, &pointer));
	else if (base->kind != TERM_CONSTANT)
		return refuse_address(base);
	offset = offset_sum(offset, pointer.addend);
	if (pointer.text && offset != (int32_t)offset)
		return error_new(ERROR_UNSUPPORTED, "its offset from a pointer takes more than 32 bits");
	*text = pointer.text ? arena_format(arena, "%+" PRId64 "(%s)", offset, pointer.text)
			     : arena_format(arena, "@0x%" PRIx64, (uint64_t)offset);
	return NULL;
}

struct error *spell_leaf(const struct dialect *dialect, const struct term *term, struct arena *arena,
			 struct spelling *spelling)
{
	*spelling = (struct spelling){ 0 };
	return term->kind == TERM_LOAD
		       ? spell_memory(dialect, term->left, term->number, arena, &spelling->text)
		       : dialect->spell_value(dialect, term, arena, spelling);
}

struct error *spell_register(const struct dialect *dialect, uint32_t number, struct spelling *spelling)
{
	spelling->text = tracefs_register(number, dialect->kind, &spelling->addend);
	return spelling->text ? NULL
			      : error_new(ERROR_UNSUPPORTED, "tracefs reads only the general registers");
}

struct error *spell_fetch(const char *text, const char *type, struct arena *arena, const char **fetch)
{
	size_t depth = 0;
	for (const char *at = text; *at; at++)
		depth += *at == '(';
	if (depth > FETCH_DEPTH_LIMIT)
		return error_new(ERROR_UNSUPPORTED, "it lies behind %zu pointers, and tracefs follows %d",
				 depth, FETCH_DEPTH_LIMIT);
	*fetch = arena_format(arena, "%s:%s", text, type);
	if (strlen(*fetch) > FETCH_LENGTH_LIMIT)
		return error_new(ERROR_UNSUPPORTED, "its fetch, %s, has %zu characters, and tracefs takes %d",
				 *fetch, strlen(*fetch), FETCH_LENGTH_LIMIT);
	return NULL;
}

const char *spell_bytes_type(size_t size, struct arena *arena)
{
	if (size == 1 || size == 2 || size == 4 || size == 8)
		return arena_format(arena, "u%zu", 8 * size);
	return size % 8 ? arena_format(arena, "u8[%zu]", size) : arena_format(arena, "u64[%zu]", size / 8);
}
