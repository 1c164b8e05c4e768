/* Finds a variable or a type by name, as the source at a site would. */
#include <dwarf.h>
#include <string.h>

#include "base/buffer.h"
#include "resolve/dwarf/die.h"
#include "resolve/value/describe.h"
#include "resolve/value/globals.h"
#include "resolve/value/locals.h"

/* How many ranges of lines a message lists. */
#define RANGE_LIMIT 12

static const struct variable *find(const variable_list *variables, const char *name)
{
	vec_for_each(variable, variables) {
		if (!strcmp(variable->name, name))
			return variable;
	}
	return NULL;
}

/* The object of a C++ method. */
static bool find_this(struct site *site, const variable_list *variables, struct value *object)
{
	const struct variable *this = find(variables, "this");
	if (!this || !this->is_artificial)
		return false;
	*object = variable_value(site, this);
	if (object->type->kind != SOURCE_POINTER)
		return false;
	value_follow(object, source_type_target(object->type), 0, site->arena);
	return true;
}

bool lookup_local(struct site *site, const char *name, struct value *value)
{
	scoped_vec variable_list variables = { 0 };
	site_variables(site, &variables);
	const struct variable *variable = find(&variables, name);
	if (variable)
		*value = variable_value(site, variable);
	return variable;
}

bool lookup_is_member(struct site *site, const char *name)
{
	scoped_vec variable_list variables = { 0 };
	struct value object;
	site_variables(site, &variables);
	return find_this(site, &variables, &object) && source_type_count_members(object.type, name);
}

static struct value global_value_of(struct site *site, Dwarf_Die *die)
{
	return (struct value){ site_type_of(site, die), .location = describe_variable(site, die).location };
}

static const char *linker_name(Dwarf_Die *die)
{
	return die_linkage_name(die) ?: dwarf_diename(die);
}

/* With link-time optimisation, the function's source is in another unit than its code. */
static Dwarf_Die source_unit(struct site *site)
{
	if (!site_function(site))
		return *vec_last(&site->scopes);
	Dwarf_Die origin = die_origin(site_function(site));
	Dwarf_Die unit = die_unit(&origin);
	return dwarf_tag(&unit) == DW_TAG_compile_unit ? unit : *vec_last(&site->scopes);
}

static bool is_in_sites_unit(struct site *site, Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(die);
	Dwarf_CU *source = source_unit(site).cu;
	return origin.cu == source || die->cu == source;
}

/* Higher for a variable that the name more likely means: in an enclosing namespace or class, and in the same
 * unit. */
static size_t closeness(struct site *site, Dwarf_Die *die, const char *name)
{
	size_t linkage = is_in_sites_unit(site, die) ? 2 : die_flag(die, DW_AT_external);
	scoped_free char *own = die_qualified_name(die);
	scoped_free char *function = site_function(site) && strncmp(name, "::", 2) != 0
					     ? die_qualified_name(site_function(site))
					     : xstrdup("");
	size_t spelled = strlen(name) - (strncmp(name, "::", 2) ? 0 : 2);
	size_t prefix = strlen(own) - MIN(strlen(own), spelled);
	return (strncmp(own, function, prefix) ? 0 : 4 * (prefix + 1)) + linkage;
}

static struct error *choose(struct site *site, const die_list *candidates, const char *name,
			    Dwarf_Die **chosen)
{
	size_t best = 0;
	Dwarf_Die *rival = NULL;
	*chosen = NULL;
	vec_for_each(candidate, candidates) {
		size_t rank = 1 + closeness(site, candidate, name);
		if (rank > best) {
			*chosen = candidate;
			best = rank;
			rival = NULL;
		} else if (rank == best && die_origin(candidate).addr != die_origin(*chosen).addr &&
			   (!die_flag(candidate, DW_AT_external) ||
			    strcmp(linker_name(candidate), linker_name(*chosen)) != 0)) {
			rival = candidate;
		}
	}
	if (!rival)
		return NULL;
	Dwarf_Die units[] = { die_unit(*chosen), die_unit(rival) };
	scoped_free char *one = die_qualified_name(*chosen);
	scoped_free char *other = die_qualified_name(rival);
	return error_new(ERROR_USAGE,
			 "'%s' is ambiguous at %s: there are %s in %s and %s in %s; qualify the name, or "
			 "probe a place in that file",
			 name, site->place.label, one, dwarf_diename(&units[0]) ?: "one file", other,
			 dwarf_diename(&units[1]) ?: "another");
}

/* The variable of that name directly in a unit or block: its definition if it has one there. */
static bool find_declared(Dwarf_Die *scope, const char *name, bool in_imports, Dwarf_Die *found)
{
	bool has_found = false;
	die_for_each_child(child, scope) {
		Dwarf_Attribute import;
		Dwarf_Die imported;
		if (in_imports && !has_found && dwarf_tag(&child) == DW_TAG_imported_unit &&
		    dwarf_formref_die(dwarf_attr(&child, DW_AT_import, &import), &imported))
			has_found = find_declared(&imported, name, false, found);
		if (dwarf_tag(&child) != DW_TAG_variable || !dwarf_diename(&child) ||
		    strcmp(dwarf_diename(&child), name) != 0)
			continue;
		*found = child;
		has_found = true;
		if (dwarf_hasattr(&child, DW_AT_location))
			break;
	}
	return has_found;
}

/* One that another object defines, and only that object's debug information describes. */
static bool lookup_elsewhere(struct site *site, const char *name, struct value *value)
{
	const struct resolve_scope *scope = site->resolution->scope;
	struct piece piece;
	const struct symbol *symbol;
	if (!global_by_name(site, name, &piece, &symbol) || symbol->kind < SYMBOL_DATA)
		return false;
	for (size_t i = 0; i < scope->object_count; i++) {
		struct object *object = scope->objects[i];
		const struct symbol *own =
			object == site->object ? NULL : object_find_symbol(object, name, NULL);
		bool is_same = own && (own == symbol || (own->is_exported && symbol->is_exported));
		struct debug_info *debug = is_same ? debug_info_if_any(object, scope->options) : NULL;
		scoped_vec die_list found = { 0 };
		if (debug)
			debug_info_find_variables(debug, name, &found);
		vec_for_each(die, &found) {
			if (found.count > 1 && !die_flag(die, DW_AT_external))
				continue;
			*value = (struct value){ source_type_of(&site->resolution->types, debug, die),
						 .location = location_of_piece(site->arena, piece) };
			return true;
		}
	}
	return false;
}

static struct value declared_value(struct site *site, Dwarf_Die *die)
{
	struct piece piece;
	const struct symbol *symbol;
	if (!die_flag(die, DW_AT_external) || !global_by_name(site, linker_name(die), &piece, &symbol))
		return global_value_of(site, die);
	return (struct value){ site_type_of(site, die), .location = location_of_piece(site->arena, piece) };
}

struct error *lookup_global(struct site *site, const char *name, struct value *value, bool *found)
{
	Dwarf_Die declared;
	bool is_declared = false;
	*found = true;
	if (site_scopes(site)->count) {
		/* In C, the site's own unit usually settles it, and no index is needed. */
		Dwarf_Die unit = source_unit(site);
		is_declared = find_declared(&unit, name, true, &declared);
		if (is_declared && die_is_in_c(&unit) && dwarf_hasattr(&declared, DW_AT_location)) {
			*value = global_value_of(site, &declared);
			return NULL;
		}
	}
	scoped_vec die_list candidates = { 0 };
	Dwarf_Die *chosen;
	if (site->debug)
		debug_info_find_variables(site->debug, strncmp(name, "::", 2) ? name : name + 2, &candidates);
	/* What the unit declares is not another unit's static variable; nor, if it is static itself, any
	 * other. */
	vec_remove_if(candidate, &candidates,
		      is_declared && !is_in_sites_unit(site, candidate) &&
			      !(die_flag(candidate, DW_AT_external) && die_flag(&declared, DW_AT_external)));
	TRY(choose(site, &candidates, name, &chosen));
	if (chosen)
		*value = global_value_of(site, chosen);
	else if (is_declared)
		*value = declared_value(site, &declared);
	else
		*found = lookup_elsewhere(site, name, value);
	return NULL;
}

/* C keeps the tags of structs, unions and enums apart from the names of typedefs. */
static bool is_type_of_kind(Dwarf_Die *die, int tag)
{
	int own = dwarf_tag(die);
	if (dwarf_hasattr(die, DW_AT_declaration))
		return false;
	if (tag)
		return own == tag || (tag == DW_TAG_structure_type && own == DW_TAG_class_type);
	return own == DW_TAG_typedef || own == DW_TAG_base_type ||
	       (!die_is_in_c(die) && (die_is_record(die) || own == DW_TAG_enumeration_type));
}

/* Without a keyword, a tag of C's serves where nothing else has the name. */
static const struct source_type *indexed_type(struct site *site, struct debug_info *debug, const char *name,
					      int tag)
{
	scoped_vec die_list found = { 0 };
	Dwarf_Die *chosen = NULL;
	size_t best = 0;
	if (debug)
		debug_info_find_types(debug, name, &found);
	vec_for_each(die, &found) {
		bool fits = is_type_of_kind(die, tag);
		size_t rank =
			fits ? 2 + (debug == site->debug && site->scopes.count ? closeness(site, die, name)
									       : 0)
			     : !tag;
		if (rank > best) {
			best = rank;
			chosen = die;
		}
	}
	return chosen ? source_type_at(&site->resolution->types, debug, *chosen) : NULL;
}

const struct source_type *lookup_type(struct site *site, const char *name)
{
	static const struct {
		const char *keyword;
		int tag;
	} kinds[] = { { "struct ", DW_TAG_structure_type },
		      { "class ", DW_TAG_structure_type },
		      { "union ", DW_TAG_union_type },
		      { "enum ", DW_TAG_enumeration_type },
		      { "", 0 } };
	size_t kind = 0;
	while (strncmp(name, kinds[kind].keyword, strlen(kinds[kind].keyword)) != 0)
		kind++;
	name += strlen(kinds[kind].keyword);
	int tag = kinds[kind].tag;
	vec_for_each(scope, site_scopes(site)) {
		Dwarf_Die origin = die_origin(scope);
		/* In C++, a type of an enclosing namespace comes before the unit's, and the index finds both.
		 */
		if (scope == vec_last(&site->scopes) && !die_is_in_c(scope))
			break;
		die_for_each_child(child, &origin) {
			if (is_type_of_kind(&child, tag) && !strcmp(dwarf_diename(&child) ?: "", name))
				return source_type_at(&site->resolution->types, site->debug, child);
		}
	}
	const struct resolve_scope *scope = site->resolution->scope;
	const struct source_type *type = indexed_type(site, site->debug, name, tag);
	for (size_t i = 0; !type && i < scope->object_count; i++) {
		if (scope->objects[i] != site->object)
			type = indexed_type(site, debug_info_if_any(scope->objects[i], scope->options), name,
					    tag);
	}
	return type;
}

void lookup_offer_names(struct site *site, struct nearest *nearest)
{
	scoped_vec variable_list variables = { 0 };
	struct value object;
	site_variables(site, &variables);
	vec_for_each(variable, &variables)
		nearest_offer(nearest, variable->name);
	size_t count = 0;
	const struct source_member *members =
		find_this(site, &variables, &object) ? source_type_members(object.type, &count) : NULL;
	for (size_t i = 0; i < count; i++) {
		if (members[i].name && !members[i].is_artificial)
			nearest_offer(nearest, members[i].name);
	}
	if (!site->scopes.count)
		return;
	Dwarf_Die unit = source_unit(site);
	die_for_each_child(child, &unit) {
		if (dwarf_tag(&child) == DW_TAG_variable && dwarf_diename(&child))
			nearest_offer(nearest, dwarf_diename(&child));
	}
}

struct line_verdict {
	int line;
	bool is_readable;
};

static int compare_verdicts(const void *a, const void *b)
{
	return COMPARE(((const struct line_verdict *)a)->line, ((const struct line_verdict *)b)->line);
}

/* False if the statement is not one of the site's own copy of its function. */
static bool judge_line(struct site *site, const struct debug_line *line, const char *name,
		       struct line_verdict *verdict)
{
	struct place_site place = { line->address,	  line->view,
				    site->place.function, .is_clone = site->place.is_clone,
				    .label = "",	  .line = (uint32_t)line->line };
	scoped(site_deinit) struct site there = site_at(site->resolution, site->object, place);
	struct value value;
	there.line = line->line;
	if (!site_function(&there) || site_function(&there)->addr != site_function(site)->addr)
		return false;
	there.place.instance = site->place.instance;
	*verdict = (struct line_verdict){ line->line, lookup_local(&there, name, &value) &&
							      value_status(&value) == VALUE_OK };
	return true;
}

const char *lookup_readable_lines(struct site *site, const char *name)
{
	scoped_vec debug_line_list lines = { 0 };
	scoped_vec VEC(struct line_verdict) verdicts = { 0 };
	scoped(map_deinit) struct map judged = { 0 };
	if (site_function(site) && !site->from_glob)
		debug_info_lines_in(site->debug, site_outer_function(site), &lines);
	vec_for_each(line, &lines) {
		struct line_verdict verdict;
		if (!map_get(&judged, (uint64_t)line->line) && judge_line(site, line, name, &verdict)) {
			map_put(&judged, (uint64_t)line->line, 1);
			vec_push(&verdicts, verdict);
		}
	}
	vec_sort(&verdicts, compare_verdicts);
	scoped(buffer_deinit) struct buffer text = { 0 };
	size_t ranges = 0;
	size_t readable = 0;
	for (size_t first = 0, end; first < verdicts.count && ranges < RANGE_LIMIT; first = end + 1) {
		for (end = first; end < verdicts.count && verdicts.items[end].is_readable;)
			end++;
		if (end > first)
			buffer_format(&text, "%s%d", ranges++ ? ", " : "", verdicts.items[first].line);
		if (end > first + 1)
			buffer_format(&text, "-%d", verdicts.items[end - 1].line);
		readable += end - first;
	}
	return readable ? arena_format(site->arena, "%s %s", readable > 1 ? "lines" : "line",
				       buffer_text(&text))
			: NULL;
}
