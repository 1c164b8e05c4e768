#include "resolve/value/noted.h"

#include <inttypes.h>
#include <string.h>

#include "arch/abi.h"
#include "arch/operand.h"
#include "base/text.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/elf/sections.h"
#include "resolve/elf/usdt.h"

const struct probe *noted_probe(const struct probe *probe, const struct place_match *match,
				struct arena *arena)
{
	if (probe->fetch_count)
		return probe;
	struct probe *noted = arena_copy(arena, probe, 1, sizeof(*probe));
	for (size_t i = 0; i < match->site_count; i++)
		noted->fetch_count = MAX(noted->fetch_count, match->sites[i].note->argument_count);
	struct fetch *fetches = arena_alloc(arena, noted->fetch_count, sizeof(*fetches));
	for (size_t i = 0; i < noted->fetch_count; i++) {
		const char *name = arena_format(arena, "arg%zu", i + 1);
		struct expression value = { EXPRESSION_ARGUMENT, .number = (int64_t)i + 1, .spelling = name,
					    .spelling_length = (int)strlen(name) };
		fetches[i] = (struct fetch){ name, true, arena_copy(arena, &value, 1, sizeof(value)) };
	}
	noted->fetches = fetches;
	return noted;
}

int64_t noted_number(const struct site *site, const struct expression *value)
{
	if (!site->place.note || value->kind != EXPRESSION_NAME || !starts_with(value->text, "arg"))
		return 0;
	const char *digits = value->text + strlen("arg");
	return digits[strspn(digits, "0123456789")] ? 0 : strtoll(digits, NULL, 10);
}

/* Only an executable's own thread-locals have an offset that the linker knows. */
static bool push_thread_offset(const struct object *object, const struct symbol *symbol, op_list *ops)
{
	GElf_Phdr block;
	if (!program_header_find(object_elf(object), PT_TLS, &block))
		return false;
	int64_t start = native_abi.executable_thread_block(block.p_vaddr, block.p_memsz, block.p_align);
	ops_add(ops, OP_CONSTANT, .value = offset_sum(start, (int64_t)symbol->address));
	return true;
}

/* Several files can each have a static of that name, and the note does not say which is meant. */
static bool push_symbol(void *context, const char *name, bool is_thread_local, op_list *ops)
{
	const struct site *site = context;
	struct symbol_table *table = object_symbol_table(site->object);
	if (!symbol_table_next_named(table, name, NULL) && strncmp(name, ".L", 2) != 0)
		table = debug_file_symbols(site->object, site->resolution->scope->options);
	const struct symbol *found = symbol_table_next_named(table, name, NULL);
	for (const struct symbol *other = found; other; other = symbol_table_next_named(table, name, other)) {
		if (other->address != found->address)
			return false;
	}
	if (!found || is_thread_local != (found->kind == SYMBOL_THREAD_LOCAL))
		return false;
	if (is_thread_local)
		return push_thread_offset(site->object, found, ops);
	ops_add(ops, OP_ADDRESS, .value = (int64_t)found->address);
	return true;
}

/* "-4@", "8f@" or nothing. Returns what follows, or NULL. */
static const char *parse_type(const char *text, struct source_type *type)
{
	char *end;
	long size = strtol(text, &end, 10);
	bool is_float = *end == 'f';
	if (end == text || end[is_float] != '@') {
		*type = (struct source_type){ SOURCE_WORD, sizeof(uint64_t), .name = "u64" };
		return text;
	}
	*type = (struct source_type){ is_float ? SOURCE_FLOAT : SOURCE_INTEGER,
				      size < 0 ? -(uint64_t)size : (uint64_t)size, .is_signed = size < 0 };
	if (!is_float && type->size == sizeof(uint64_t))
		type->kind = SOURCE_WORD; /* which a filter may take for an address */
	bool is_known =
		type->size == 8 || type->size == 4 || (!is_float && (type->size == 2 || type->size == 1));
	return is_known ? end + is_float + 1 : NULL;
}

static struct location locate(struct site *site, const char *operand)
{
	scoped_vec op_list ops = { 0 };
	struct operand_place place;
	if (!operand || !operand_parse(operand, site->place.note->syntax, push_symbol, site, &ops, &place))
		return location_missing(site->arena, VALUE_UNSUPPORTED);
	if (place.kind == OPERAND_VECTOR)
		return location_of_piece(site->arena, piece_in_register(site->arena, place.number));
	struct piece piece = { place.kind == OPERAND_MEMORY ? PIECE_MEMORY : PIECE_WORD,
			       .program = ops_finish(&ops, site->arena) };
	piece.text = arena_format(site->arena, "as %s", operand);
	/* The compiler has put it there. Any other operand may be a null pointer's member that is never read.
	 */
	piece.trust.to = place.is_on_stack ? sizeof(uint64_t) : 0;
	return location_of_piece(site->arena, piece);
}

struct error *noted_argument(struct site *site, int64_t number, struct value *value)
{
	const struct usdt_note *note = site->place.note;
	if (number < 1 || (size_t)number > note->argument_count)
		return error_new(ERROR_NOT_FOUND, "%s has %zu argument%s, and so no arg%" PRId64, note->name,
				 note->argument_count, note->argument_count == 1 ? "" : "s", number);
	struct source_type type;
	const char *operand = parse_type(note->arguments[number - 1], &type);
	type.name = arena_format(site->arena, "%c%u",
				 type.kind == SOURCE_FLOAT ? 'f'
				 : type.is_signed	   ? 's'
							   : 'u',
				 (unsigned)type.size * 8);
	if (!operand)
		type = (struct source_type){ SOURCE_WORD, sizeof(uint64_t), .name = type.name };
	*value = (struct value){ source_type_new(site->arena, type), .location = locate(site, operand) };
	return NULL;
}
