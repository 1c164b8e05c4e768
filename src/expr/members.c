/*
 * Finds a member by its name, as C++ does. A class's own members hide those of its bases. Where several bases
 * have the name, it is ambiguous unless they all mean one member of a shared virtual base, or one of them
 * hides that member. A qualifier, as in `m->A::x`, chooses the base in which the search begins.
 */
#include <string.h>

#include "base/buffer.h"
#include "base/nearest.h"
#include "expr/value.h"

/* How deep and how many bases and anonymous members are searched for one name; damaged types may have cycles.
 */
#define DEPTH_LIMIT 32
#define VISIT_LIMIT 1024

/* The members that lead from a struct to one of its parts. */
struct route {
	const struct source_member *steps[DEPTH_LIMIT];
	size_t count;
};

struct search {
	const struct source_type *top;
	struct nearest *nearest; /* or NULL */
	struct route route;	 /* to the part that is being searched */
	VEC(struct route) found;
	size_t visited;
};

static void search_deinit(struct search *search)
{
	vec_deinit(&search->found);
}

/* The type that the first `count` steps lead to. */
static const struct source_type *type_after(const struct search *search, const struct route *route,
					    size_t count)
{
	return count ? route->steps[count - 1]->type : search->top;
}

/* Where the last "::" outside template arguments ends, or the name itself if it has none. */
static const char *unqualified(const char *name)
{
	const char *last = name;
	int nesting = 0;
	for (const char *at = name; *at; at++) {
		nesting += (*at == '<') - (*at == '>');
		if (!nesting && at[0] == ':' && at[1] == ':')
			last = at + 2;
	}
	return last;
}

const char *source_base_name(const struct source_member *base)
{
	return unqualified(source_type_name(base->type));
}

/*
 * If `text` begins with the class's name and "::", returns what follows; else NULL. Outer namespaces,
 * template arguments and spaces may be left out.
 */
static const char *after_class(const char *text, const char *class)
{
	for (const char *start = class, *last = unqualified(class); start && start <= last;) {
		const char *at = text;
		const char *name = start;
		for (; *name && (*name == ' ' || *name == *at); name++)
			at += *name == *at;
		if ((!*name || (*name == '<' && name > last)) && !strncmp(at, "::", 2))
			return at + 2;
		start = strstr(start, "::");
		start = start ? start + 2 : NULL;
	}
	return NULL;
}

static bool enter(struct search *search, const struct source_member *member)
{
	if (search->route.count == DEPTH_LIMIT || ++search->visited > VISIT_LIMIT)
		return false;
	search->route.steps[search->route.count++] = member;
	return true;
}

static void search_part(struct search *search, const char *name)
{
	const struct source_type *type = type_after(search, &search->route, search->route.count);
	const char *rest = strchr(name, ':') ? after_class(name, source_type_name(type)) : NULL;
	if (rest) {
		search_part(search, rest);
		return;
	}
	size_t count;
	const struct source_member *members = source_type_members(type, &count);
	size_t before = search->found.count;
	for (int in_bases = 0; in_bases < 2 && search->found.count == before; in_bases++) {
		for (const struct source_member *member = members; member < members + count; member++) {
			if (member->is_base != in_bases)
				continue;
			if (member->name && search->nearest && !member->is_artificial)
				nearest_offer(search->nearest, member->name);
			if ((member->name && strcmp(member->name, name) != 0) || !enter(search, member))
				continue;
			if (member->name)
				vec_push(&search->found, search->route);
			else
				search_part(search, name);
			search->route.count--;
			if (!in_bases && search->found.count > before)
				return;
		}
	}
}

/* How many steps lead into the route's last virtual base; 0 if it has none. */
static size_t virtual_steps(const struct route *route)
{
	size_t count = route->count;
	while (count && !route->steps[count - 1]->vtable_slot)
		count--;
	return count;
}

static uint64_t offset_from(const struct route *route, size_t first)
{
	uint64_t offset = 0;
	for (size_t i = first; i < route->count; i++)
		offset += route->steps[i]->bit_offset;
	return offset;
}

static bool is_same_class(const struct source_type *one, const struct source_type *other)
{
	return one == other || !strcmp(source_type_name(one), source_type_name(other));
}

static bool has_virtual_base(const struct source_type *type, const struct source_type *base, size_t *visited)
{
	size_t count;
	const struct source_member *members = source_type_members(type, &count);
	for (size_t i = 0; i < count; i++) {
		if (members[i].is_base && ++*visited < VISIT_LIMIT &&
		    ((members[i].vtable_slot && is_same_class(members[i].type, base)) ||
		     has_virtual_base(members[i].type, base, visited)))
			return true;
	}
	return false;
}

/* Whether the route leads into a virtual base, to a member that `other` hides or also leads to. */
static bool yields_to(const struct search *search, const struct route *route, const struct route *other)
{
	size_t steps = virtual_steps(route);
	size_t others = virtual_steps(other);
	if (!steps)
		return false;
	const struct source_type *shared = type_after(search, route, steps);
	if (others && is_same_class(shared, type_after(search, other, others)))
		return other < route && offset_from(route, steps) == offset_from(other, others);
	size_t declarer = other->count - 1;
	while (declarer && !other->steps[declarer - 1]->is_base)
		declarer--;
	return has_virtual_base(type_after(search, other, declarer), shared, &(size_t){ 0 });
}

static void search_for(struct search *search, const char *name)
{
	search_part(search, name);
	scoped_free bool *yields = xalloc(search->found.count + 1, sizeof(*yields));
	vec_for_each(route, &search->found) {
		bool *verdict = &yields[route - search->found.items];
		for (size_t i = 0; i < search->found.count && !*verdict; i++)
			*verdict = search->found.items + i != route &&
				   yields_to(search, route, search->found.items + i);
	}
	size_t kept = 0;
	for (size_t i = 0; i < search->found.count; i++) {
		if (!yields[i])
			search->found.items[kept++] = search->found.items[i];
	}
	search->found.count = kept;
}

static bool is_static(const struct route *route)
{
	return route->steps[route->count - 1]->is_static;
}

size_t source_type_count_members(const struct source_type *type, const char *name)
{
	scoped(search_deinit) struct search search = { .top = type };
	search_for(&search, name);
	return search.found.count == 1 && is_static(search.found.items) ? 0 : search.found.count;
}

static struct error *ambiguous(const struct search *search, const char *name)
{
	scoped(buffer_deinit) struct buffer choices = { 0 };
	vec_for_each(route, &search->found) {
		buffer_append_text(&choices, choices.size ? " or " : "");
		for (size_t i = 0; i < route->count; i++) {
			if (route->steps[i]->is_base)
				buffer_format(&choices, "%s::", source_base_name(route->steps[i]));
		}
		buffer_append_text(&choices, unqualified(name));
	}
	return error_new(ERROR_USAGE,
			 "the member '%s' of '%s' is ambiguous, as several bases have it; write %s", name,
			 source_type_name(search->top), buffer_text(&choices));
}

struct error *value_find_member(struct value *value, const char *name, struct arena *arena)
{
	scoped(search_deinit) struct search search = { .top = value->type };
	search_for(&search, name);
	if (search.found.count > 1)
		return ambiguous(&search, name);
	if (!search.found.count) {
		scoped(nearest_deinit) struct nearest nearest = { .wanted = unqualified(name) };
		search.nearest = &nearest;
		search.visited = 0;
		search_part(&search, name);
		return nearest_hint(&nearest, error_new(ERROR_USAGE, "'%s' has no member '%s'",
							source_type_name(value->type), name));
	}
	const struct route *route = search.found.items;
	if (is_static(route))
		return error_new(ERROR_USAGE, "the member '%s' is static; write %s::%s", name,
				 source_type_name(type_after(&search, route, route->count - 1)),
				 unqualified(name));
	for (size_t i = 0; i < route->count; i++)
		value_enter_member(value, route->steps[i], arena);
	return NULL;
}
