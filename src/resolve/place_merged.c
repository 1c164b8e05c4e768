/*
 * Several functions of the source can share one piece of code, and a probe there is hit for all of them. A
 * compiler or a linker merges functions whose code is equal, and the resolvers of two IFUNCs may choose the
 * same implementation. The hard part is to tell a merged function from an alias, which is one function under
 * two names and so has an exact count.
 */
#include "arch/semantics.h"
#include "resolve/dwarf/twins.h"
#include "resolve/elf/names.h"
#include "resolve/elf/sections.h"
#include "resolve/place_search.h"

/* GNU ld has no --icf. */
static bool linker_can_merge(const struct object *object)
{
	struct cursor comment = section_bytes(section_named(object_elf(object), ".comment"));
	for (const char *text; (text = cursor_string(&comment));) {
		if (strstr(text, "LLD") || strstr(text, "mold"))
			return true;
	}
	return section_named(object_elf(object), ".note.gnu.gold-version");
}

/* Aliases are usually weak, or spelt alike, as "open" and "__open64" are. */
static bool look_like_aliases(const struct symbol *a, const struct symbol *b)
{
	scoped_free char *first = name_for_people(a->name + strspn(a->name, "_"));
	scoped_free char *second = name_for_people(b->name + strspn(b->name, "_"));
	const char *longer = strlen(first) > strlen(second) ? first : second;
	const char *shorter = longer == first ? second : first;
	const char *found = strstr(longer, shorter);
	bool is_decorated = found && (found == longer || found[-1] == '_') &&
			    !found[strlen(shorter) + strspn(found + strlen(shorter), "64")];
	return a->is_weak != b->is_weak || is_decorated;
}

/* The instances of a template are one function, unless the place picks some of them. */
static bool are_one_mangled_function(const struct place *place, const char *a, const char *b)
{
	scoped_free char *first = name_demangle(a, true);
	scoped_free char *second = name_demangle(b, true);
	if (!first || !second || !strcmp(first, second))
		return first && second;
	scoped_free char *first_plain = name_for_people(a);
	scoped_free char *second_plain = name_for_people(b);
	scoped_free char *first_stem = name_without_arguments(first_plain);
	scoped_free char *second_stem = name_without_arguments(second_plain);
	if (strcmp(first_stem, second_stem) != 0)
		return false;
	/* Overloads have one name, but not the same lines. */
	return place->kind == PLACE_SYMBOL ? !strpbrk(place->symbol, "<(") && !name_is_mangled(place->symbol)
					   : strcmp(first_plain, second_plain) != 0;
}

static bool is_another_function(const struct place_search *search, const struct symbol *own,
				const struct symbol *other)
{
	size_t length = name_suffix_of(own->name).base_length;
	if (name_suffix_of(other->name).base_length == length && !strncmp(own->name, other->name, length))
		return false;
	if (name_is_mangled(own->name) && name_is_mangled(other->name))
		return !are_one_mangled_function(search->place, own->name, other->name);
	struct instance *function = place_instance_at(search, own->address);
	scoped_free char *own_name = name_for_people(own->name);
	scoped_free char *other_name = name_for_people(other->name);
	if (function &&
	    (unit_defines_another(function, own_name) || unit_defines_another(function, other_name)))
		return true;
	return !look_like_aliases(own, other) &&
	       ((!function && own->is_local && other->is_local) || linker_can_merge(search->object));
}

/* Of the symbols at an address, the one that the place names, or else the most natural. */
static const struct symbol *find_own_symbol(const struct place_search *search, uint64_t entry,
					    const char *name)
{
	const struct symbol *end = symbol_table_from(search->symbols, entry + 1);
	const struct symbol *first = symbol_table_from(search->symbols, entry);
	for (const struct symbol *symbol = first; name && end - first > 1 && symbol < end; symbol++) {
		scoped_free char *plain = name_for_people(symbol->name);
		if (!strcmp(symbol->name, name) || name_fit(name, plain) != FIT_NONE)
			return symbol;
	}
	return place_symbol_at(search, entry);
}

const char *place_doubt_if_merged(struct place_search *search, uint64_t entry, const char *name)
{
	const struct symbol *own = find_own_symbol(search, entry, name);
	const struct symbol *merged = NULL;
	const struct symbol *end = symbol_table_from(search->symbols, entry + 1);
	for (const struct symbol *other = symbol_table_from(search->symbols, entry);
	     own && !merged && other < end; other++) {
		if (other != own && other->kind == SYMBOL_FUNCTION && is_another_function(search, own, other))
			merged = other;
	}
	struct debug_info *debug = debug_info_if_any(search->object, search->scope->options);
	const struct symbol *twin = own && !merged && debug ? twin_of(debug, entry) : NULL;
	if (twin && !are_one_mangled_function(search->place, own->name, twin->name))
		merged = twin;
	if (!merged)
		return NULL;
	scoped_free char *own_name = name_demangle(own->name, true);
	scoped_free char *other_name = name_demangle(merged->name, true);
	return arena_format(
		&search->found->arena,
		"%s and %s have the same code and were merged, so a call of one may count for the other",
		own_name ?: own->name, other_name ?: merged->name);
}

static bool takes_address(const struct object *object, const struct symbol *function, uint64_t address)
{
	struct cursor code = object_bytes_from(object, function->address);
	const uint8_t *start = code.at;
	struct semantics instruction;
	while ((uint64_t)(code.at - start) < function->size &&
	       semantics_decode(&code, function->address + (uint64_t)(code.at - start), &instruction)) {
		if (instruction.constant == address)
			return true;
	}
	return false;
}

/* The other resolvers are read and not run, which could disturb the process. */
const char *place_doubt_if_shared(struct place_search *search, const struct symbol *ifunc, uint64_t entry)
{
	const struct symbol *sharer = NULL;
	vec_for_each(other, &search->symbols->symbols) {
		if (other->kind != SYMBOL_IFUNC || !strcmp(other->name, ifunc->name))
			continue;
		bool shares = other->address == ifunc->address
				      ? other->is_local == ifunc->is_local && !look_like_aliases(ifunc, other)
				      : takes_address(search->object, other, entry);
		if (shares && (!sharer || symbol_is_more_natural(other, sharer)))
			sharer = other;
	}
	return sharer ? arena_format(
				&search->found->arena,
				"the IFUNCs %s and %s share an implementation, so calls of both are counted",
				ifunc->name, sharer->name)
		      : NULL;
}
