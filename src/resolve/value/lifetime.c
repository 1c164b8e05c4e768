/*
 * A container's bytes do not show whether it is alive. A destroyed vector keeps its pointers, and memory in
 * which one is about to be constructed may still hold an earlier one's. Sometimes the place shows it, though:
 * the members of `this` are not yet constructed at a constructor's entry, and are destroyed at a destructor's
 * exit. There, this file makes a hole of each member that is of a library type.
 */
#include <string.h>

#include "expr/library_type.h"
#include "resolve/value/dwarf_type.h"
#include "resolve/value/holes.h"

/* How many members of one object are looked at. */
#define VISIT_LIMIT 1024

struct lifetime {
	struct hole_finder finder;
	struct hole_finder *other; /* whose holes count too; or NULL */
	const struct source_type *class;
	enum value_status status;
	struct arena *arena;
};

typedef VEC(struct hole) hole_list;

static void add_holes(const struct lifetime *lifetime, const struct source_type *type, int64_t offset,
		      hole_list *holes, size_t *visited)
{
	if (source_type_library(source_type_innermost(type))) {
		vec_push(holes,
			 (struct hole){ offset, offset_sum(offset, (int64_t)type->size), lifetime->status });
		return;
	}
	size_t count;
	const struct source_member *members = source_type_members(source_type_innermost(type), &count);
	size_t before = holes->count;
	for (size_t i = 0; i < count && ++*visited < VISIT_LIMIT; i++) {
		if (!members[i].vtable_slot)
			add_holes(lifetime, members[i].type,
				  offset_sum(offset, (int64_t)(members[i].bit_offset / 8)), holes, visited);
	}
	if (type->kind == SOURCE_ARRAY && holes->count > before)
		vec_push(holes,
			 (struct hole){ offset, offset_sum(offset, (int64_t)type->size), lifetime->status });
}

static void find_holes(struct hole_finder *finder, struct piece *memory, const struct source_type *type)
{
	struct lifetime *lifetime = (struct lifetime *)finder;
	if (lifetime->other)
		lifetime->other->find(lifetime->other, memory, type);
	/* The finder is handed on to what the members point at, which may be another object of the class. */
	if (type != lifetime->class || memory->offset)
		return;
	for (size_t i = 0; i < memory->program.count; i++) {
		if (memory->program.ops[i].code == OP_LOAD && !(memory->program.ops[i].flags & OP_TRUSTED))
			return;
	}
	scoped_vec hole_list holes = { 0 };
	add_holes(lifetime, type, 0, &holes, &(size_t){ 0 });
	for (size_t i = 0; i < memory->hole_count; i++)
		vec_push(&holes, memory->holes[i]);
	memory->holes = arena_copy_vec(lifetime->arena, &holes);
	memory->hole_count = holes.count;
}

void holes_mark_this(struct site *site, struct value *this)
{
	const struct source_type *class =
		this->type->kind == SOURCE_POINTER ? source_type_target(this->type) : NULL;
	if (!site->place.is_entry || !class || !class->dwarf)
		return;
	const char *function = dwarf_diename(site_function(site)) ?: "";
	const char *name = dwarf_diename(&class->dwarf->die) ?: "";
	size_t length = strcspn(name, "<");
	bool destroys = *function == '~';
	if (!destroys && (strcspn(function, "<") != length || strncmp(function, name, length) != 0))
		return;
	struct lifetime lifetime = { { find_holes },
				     destroys ? NULL : this->hole_finder,
				     class,
				     destroys ? VALUE_DESTROYED : VALUE_NOT_ASSIGNED,
				     site->arena };
	*(destroys ? &this->exit_hole_finder : &this->hole_finder) =
		arena_copy(site->arena, &lifetime, 1, sizeof(lifetime));
}
