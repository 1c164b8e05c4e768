/*
 * An exported variable may not be where its object defines it: an earlier object can define it too, and an
 * executable takes its own copy of what it uses. The object's slot for it, where it has one, holds the
 * answer.
 */
#include "resolve/value/globals.h"

#include <string.h>

#include "base/nearest.h"
#include "resolve/elf/relocations.h"
#include "resolve/value/prototype.h"

static bool through_slot(struct site *site, const char *name, struct piece *piece)
{
	vec_for_each(bound, &object_relocations(site->object)->slots) {
		if (!bound->name || strcmp(bound->name, name) != 0)
			continue;
		scoped_vec op_list ops = { 0 };
		struct location slot =
			location_of_piece(site->arena, site_memory_at(site, site->object, bound->address));
		location_push_bits(slot, 0, 64, 0, &ops);
		*piece = (struct piece){ PIECE_MEMORY, .program = ops_finish(&ops, site->arena),
					 .text = "where the loader bound it" };
		return true;
	}
	return false;
}

static bool in_executables_copy(struct site *site, const char *name, struct piece *piece)
{
	struct object *executable = site->resolution->scope->objects[0];
	const struct symbol *copy = object_find_symbol(executable, name, NULL);
	if (!copy || !copy->is_exported)
		return false;
	vec_for_each(relocation, &object_relocations(executable)->of_variables) {
		if (relocation->kind == ABI_RELOCATION_COPY && relocation->address == copy->address) {
			*piece = site_memory_at(site, executable, copy->address);
			return true;
		}
	}
	return false;
}

static struct piece place_symbol(struct site *site, struct object *object, const struct symbol *symbol)
{
	struct piece piece;
	if (symbol->kind == SYMBOL_THREAD_LOCAL)
		return thread_local_at(site, object, symbol->is_exported ? symbol->name : NULL,
				       symbol->address);
	bool is_final = object == site->resolution->scope->objects[0] && object == site->object;
	if (symbol->is_exported && symbol->kind == SYMBOL_DATA && !is_final &&
	    (through_slot(site, symbol->name, &piece) || in_executables_copy(site, symbol->name, &piece)))
		return piece;
	return site_memory_at(site, object, symbol->address);
}

struct piece global_at(struct site *site, const char *name, uint64_t address)
{
	const struct symbol *symbol = name ? object_find_symbol(site->object, name, NULL) : NULL;
	if (symbol && symbol->address == address)
		return place_symbol(site, site->object, symbol);
	return site_memory_at(site, site->object, address);
}

bool global_by_name(struct site *site, const char *name, struct piece *piece, const struct symbol **symbol)
{
	const struct resolve_scope *scope = site->resolution->scope;
	struct object *object = site->object;
	*symbol = object ? object_find_symbol(object, name, NULL) : NULL;
	for (int takes_hidden = 0; takes_hidden < 2; takes_hidden++) {
		for (size_t i = 0; i < scope->object_count && !*symbol; i++) {
			object = scope->objects[i];
			*symbol = object_find_symbol(object, name, NULL);
			if (*symbol && !(*symbol)->is_exported && !takes_hidden)
				*symbol = NULL;
		}
	}
	if (*symbol)
		*piece = place_symbol(site, object, *symbol);
	return *symbol;
}

static struct error *no_such_symbol(const struct site *site, const char *name)
{
	const struct resolve_scope *scope = site->resolution->scope;
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	for (size_t i = 0; i < scope->object_count && !site->from_glob; i++) {
		size_t count;
		const struct symbol *symbols = object_symbols(scope->objects[i], &count);
		for (size_t j = 0; j < count; j++) {
			if (symbols[j].kind == SYMBOL_DATA || symbols[j].kind == SYMBOL_THREAD_LOCAL)
				nearest_offer(&nearest, symbols[j].name);
		}
	}
	return nearest_hint(&nearest,
			    error_new(ERROR_USAGE, "no symbol '%s' in the program or its libraries", name));
}

static struct error *check_unique(const struct site *site, const struct symbol *symbol)
{
	size_t count = 0;
	const struct symbol *symbols = symbol->is_local ? object_symbols(site->object, &count) : NULL;
	for (size_t i = 0; i < count; i++) {
		if (symbols[i].address != symbol->address && !strcmp(symbols[i].name, symbol->name))
			return error_new(ERROR_USAGE,
					 "%s has several static variables named '%s'; build with -g, and "
					 "leave out the '@'",
					 object_path(site->object), symbol->name);
	}
	return NULL;
}

struct error *global_value(struct site *site, const struct expression *root, struct value *value)
{
	struct piece piece;
	const struct symbol *symbol;
	if (site->place.prototype)
		return prototype_symbol(site, root, value);
	if (!global_by_name(site, root->text, &piece, &symbol))
		return no_such_symbol(site, root->text);
	TRY(check_unique(site, symbol));
	bool is_small = !root->number && (symbol->size == 1 || symbol->size == 2 || symbol->size == 4);
	struct source_type type = { SOURCE_BYTES, .size = is_small ? symbol->size : 8, .is_signed = true,
				    .name = "untyped memory" };
	piece.offset = offset_sum(piece.offset, root->number);
	if (root->number)
		piece.trust = (struct trust){ 0 };
	*value = (struct value){ source_type_new(site->arena, type),
				 .location = location_of_piece(site->arena, piece) };
	return NULL;
}
