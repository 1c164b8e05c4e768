/* Relates a value's pieces to the stores of the function's code, through their symbolic addresses
 * (accesses.h). */
#include "resolve/value/holes.h"

#include <string.h>

#include "resolve/dwarf/reordering.h"
#include "resolve/dwarf/spots.h"
#include "resolve/dwarf/unassigned.h"
#include "resolve/value/describe.h"
#include "resolve/value/plausibility.h"

/* How deep a struct is searched for members. */
#define MEMBER_DEPTH_LIMIT 3

/* What is known of one site. It lies in the scratch arena. */
struct site_holes {
	struct hole_finder finder;
	struct site *site;
	bool is_rearranged;
	bool knows_reordering;
	struct reordering reordering;
};

typedef VEC(struct hole) hole_list;

/* Returns NULL if no instruction of the function begins at the site. */
static const struct accesses *accesses_at(const struct site *site, uint32_t *index)
{
	const struct accesses *accesses = function_accesses(instance_function(site->place.instance));
	*index = accesses ? flow_at(accesses->flow, site->place.address) : FLOW_NONE;
	return *index == FLOW_NONE ? NULL : accesses;
}

static void add_holes(struct piece *piece, hole_list *holes, struct arena *arena)
{
	if (!holes->count)
		return;
	for (size_t i = 0; i < piece->hole_count; i++)
		vec_push(holes, piece->holes[i]);
	piece->holes = arena_copy_vec(arena, holes);
	piece->hole_count = holes->count;
}

/* A piece of memory whose holes are being found. */
struct search {
	struct reordering *reordering;
	const struct accesses *accesses;
	uint64_t base;	 /* what the piece's program leaves */
	bool is_tracked; /* by a location list, which only a delayed store can make false */
	hole_list holes;
};

static void add_moved(struct search *search, const struct piece *memory, uint64_t size)
{
	int64_t end = offset_sum(memory->offset, size ? (int64_t)size : INT32_MAX);
	vec_for_each(store, &search->reordering->moved) {
		if (search->is_tracked && !store->is_delayed)
			continue;
		/* An early store has destroyed the value, and the compiler has kept no copy. */
		enum value_status status = store->is_delayed ? VALUE_NOT_STORED : VALUE_OPTIMIZED_OUT;
		struct extent stored = accesses_operand(search->accesses, store->index);
		int64_t from = (int64_t)(stored.address - search->base);
		int64_t array = (int64_t)(accesses_array(search->accesses, store->index) - search->base);
		bool is_own_array =
			array >= (memory->trust.to ? memory->offset : MIN(memory->offset, 0)) && array < end;
		if (addresses_are_related(stored.address, search->base))
			vec_push(&search->holes, (struct hole){ from, from + (int64_t)stored.size, status });
		else if (is_own_array)
			vec_push(&search->holes, (struct hole){ array, end, status });
	}
}

/* `name` is that of the variable or member at the offset, or NULL. */
static void add_dropped(struct search *search, const char *name, const struct source_type *type,
			int64_t offset, unsigned depth)
{
	struct extent memory = { search->base + (uint64_t)offset, type->size };
	bool is_aggregate = type->kind == SOURCE_STRUCT || type->kind == SOURCE_ARRAY;
	if (name && (reordering_has_dropped(search->reordering, search->accesses, name, depth > 0, memory) ||
		     (!is_aggregate && reordering_has_dropped_in_frame(search->reordering, search->accesses,
								       name, depth > 0, memory)))) {
		vec_push(&search->holes,
			 (struct hole){ offset, offset_sum(offset, (int64_t)type->size), VALUE_NOT_STORED });
		return;
	}
	size_t count = 0;
	const struct source_member *members = type->kind == SOURCE_STRUCT && depth < MEMBER_DEPTH_LIMIT
						      ? source_type_members(type, &count)
						      : NULL;
	for (size_t i = 0; i < count; i++) {
		if (!members[i].vtable_slot && !members[i].bit_size)
			add_dropped(search, members[i].name, members[i].type,
				    offset_sum(offset, (int64_t)(members[i].bit_offset / 8)), depth + 1);
	}
}

/* `type` is NULL for a piece that is only a part of a value. */
static void mark_piece(struct site_holes *known, struct piece *memory, const char *name,
		       const struct source_type *type, bool is_tracked)
{
	uint32_t index;
	struct search search = { &known->reordering, accesses_at(known->site, &index),
				 .is_tracked = is_tracked };
	if (!search.accesses || !accesses_evaluate(search.accesses, index, memory->program, &search.base))
		return;
	const struct place_site *place = &known->site->place;
	struct source_point point = { place->instance, place->is_entry ? 0 : place->line, index,
				      place->view };
	if (!known->knows_reordering)
		reordering_find(search.accesses, &point, &known->reordering);
	known->knows_reordering = true;
	add_moved(&search, memory, type ? type->size : sizeof(uint64_t));
	if (type && !is_tracked &&
	    (known->reordering.doubtful.count || accesses_is_in_frame(search.accesses, index, search.base)))
		add_dropped(&search, name, type, memory->offset, 0);
	add_holes(memory, &search.holes, known->site->arena);
	vec_deinit(&search.holes);
}

static void find_holes(struct hole_finder *finder, struct piece *memory, const struct source_type *type)
{
	mark_piece((struct site_holes *)finder, memory, NULL, type, false);
}

void holes_release(struct site *site)
{
	if (site->holes)
		reordering_deinit(&site->holes->reordering);
	site->holes = NULL;
}

/* Returns NULL where the site stands for no point in the source, or its function has only just been called.
 */
static struct site_holes *holes_of(struct site *site)
{
	const struct place_site *place = &site->place;
	if (!place->instance || site->callee || (place->is_entry ? !place->is_inlined : !place->line))
		return NULL;
	if (!site->holes) {
		site->holes = arena_alloc(site->arena, 1, sizeof(*site->holes));
		*site->holes = (struct site_holes){ { find_holes },
						    site,
						    .is_rearranged = function_is_rearranged(
							    instance_function(place->instance)) };
	}
	return site->holes;
}

static struct location mark_location(struct site_holes *known, struct location location, const char *name,
				     const struct source_type *type, bool is_tracked)
{
	struct arena *arena = known->site->arena;
	struct piece *pieces = arena_copy(arena, location.pieces, location.count, sizeof(*pieces));
	for (struct piece *piece = pieces; piece < pieces + location.count; piece++) {
		if (piece->kind == PIECE_MEMORY)
			mark_piece(known, piece, name, location.count == 1 ? type : NULL, is_tracked);
		if (piece->kind != PIECE_POINTER)
			continue;
		struct location target = mark_location(known, *piece->target, NULL, NULL, false);
		piece->target = arena_copy(arena, &target, 1, sizeof(target));
	}
	return (struct location){ pieces, location.count };
}

static void mark_value(struct site *site, const char *name, bool is_tracked, struct value *value)
{
	struct site_holes *known = holes_of(site);
	if (!known || !known->is_rearranged)
		return;
	value->location = mark_location(known, value->location, name, value->type, is_tracked);
	value->hole_finder = &known->finder;
}

void holes_mark_global(struct site *site, const char *name, struct value *value)
{
	mark_value(site, name, false, value);
}

static bool has_array(const struct source_type *type, unsigned depth)
{
	size_t count = 0;
	const struct source_member *members =
		type->kind == SOURCE_STRUCT ? source_type_members(type, &count) : NULL;
	for (size_t i = 0; i < count; i++) {
		if (depth == MEMBER_DEPTH_LIMIT || has_array(members[i].type, depth + 1))
			return true;
	}
	return type->kind == SOURCE_ARRAY;
}

static bool find_extent(const struct accesses *accesses, uint32_t index, struct location location,
			uint64_t size, struct extent *extent)
{
	const struct piece *piece = location.pieces;
	uint64_t base;
	if (location.count != 1 || piece->kind != PIECE_MEMORY || piece->program.count != 1 || !size ||
	    !accesses_evaluate(accesses, index, piece->program, &base))
		return false;
	*extent = (struct extent){ base + (uint64_t)piece->offset, MIN(size, piece->bit_size / 8) };
	return accesses_is_in_frame(accesses, index, extent->address);
}

/* A variable may be a part of another, perhaps unnamed: a structured binding is, and one that a nested
 * function uses. */
static struct extent find_object(struct site *site, const struct accesses *accesses, uint32_t index,
				 struct extent object)
{
	for (Dwarf_Die *scope = site->scopes.items; scope <= site_outer_function(site); scope++) {
		die_for_each_child(child, scope) {
			struct extent other;
			if (dwarf_tag(&child) == DW_TAG_variable &&
			    find_extent(accesses, index, describe_variable(site, &child).location,
					site_type_of(site, &child)->size, &other) &&
			    other.size > object.size && extents_overlap(other, object))
				object = other;
		}
	}
	return object;
}

/* In Rust, a variable may take over the slot of what was computed on earlier lines. */
static uint32_t first_line_of_life(const struct variable *variable)
{
	Dwarf_Die die = variable->die;
	Dwarf_Die unit = die_unit(&die);
	return variable->is_parameter || dwarf_srclang(&unit) == DW_LANG_Rust
		       ? 0
		       : (uint32_t)die_number(&die, DW_AT_decl_line);
}

static void mark_unassigned(struct site *site, const struct variable *variable, struct value *value)
{
	struct site_holes *known = holes_of(site);
	uint32_t index;
	const struct accesses *accesses = known ? accesses_at(site, &index) : NULL;
	struct frame_variable slot = { .scope = &site->scopes.items[variable->depth] };
	if (!accesses || !find_extent(accesses, index, value->location, value->type->size, &slot.extent))
		return;
	/* What lies above the return address was written by the caller. */
	uint64_t top = accesses->nodes[accesses->flow->entry].before.values[MACHINE_STACK_POINTER];
	if (slot.extent.address - top < UINT32_MAX)
		return;
	slot.object = slot.extent;
	slot.declaration = (struct position){ site->place.instance, .line = first_line_of_life(variable) };
	slot.has_array = has_array(value->type, 0);
	scoped_vec extent_list unassigned = { 0 };
	find_unassigned(accesses, index, &slot, &unassigned);
	slot.object = unassigned.count ? find_object(site, accesses, index, slot.extent) : slot.extent;
	if (slot.object.size > slot.extent.size) {
		unassigned.count = 0;
		slot.declaration.line = 0;
		find_unassigned(accesses, index, &slot, &unassigned);
	}
	struct piece piece = value->location.pieces[0];
	scoped_vec hole_list holes = { 0 };
	vec_for_each(gap, &unassigned) {
		int64_t from = offset_sum(piece.offset, (int64_t)(gap->address - slot.extent.address));
		vec_push(&holes,
			 (struct hole){ from, offset_sum(from, (int64_t)gap->size),
					variable->is_parameter ? VALUE_NOT_STORED : VALUE_NOT_ASSIGNED });
	}
	add_holes(&piece, &holes, site->arena);
	value->location.pieces = arena_copy(site->arena, &piece, 1, sizeof(piece));
}

static void find_all_unassigned(struct hole_finder *finder, struct piece *memory,
				const struct source_type *type)
{
	static const struct hole all = { INT64_MIN / 2, INT64_MAX / 2, VALUE_NOT_ASSIGNED };
	(void)finder;
	(void)type;
	memory->holes = &all;
	memory->hole_count = 1;
}

/* Whether the site is at a constructor's first line, or at the colon that begins its initialisers. */
static bool precedes_construction(struct site *site, const struct variable *variable)
{
	Dwarf_Die type = variable->die;
	if (!site->place.line || !site->place.instance || !variable->is_artificial || !variable->name ||
	    strcmp(variable->name, "this") != 0)
		return false;
	for (int step = 0; step < 2; step++) { /* to the pointer, and then to the class */
		Dwarf_Attribute link;
		if (!dwarf_formref_die(dwarf_attr_integrate(&type, DW_AT_type, &link), &type) ||
		    dwarf_peel_type(&type, &type))
			return false;
	}
	const char *class = dwarf_diename(&type) ?: "";
	const char *name = dwarf_diename(site_function(site)) ?: "";
	size_t length = strcspn(name, "<");
	if (!length || length != strcspn(class, "<") || strncmp(name, class, length) != 0)
		return false;
	struct source_token token;
	const char *path = die_file_path(site->debug, site_function(site), DW_AT_decl_file);
	return site->place.line == instance_declared_line(site->place.instance) ||
	       (path &&
		source_first_token(&site->debug->sources, site->object, path, site->place.line, &token) &&
		token_is(&token, ":") &&
		site->place.line == instance_declared_line(site->place.instance) + 1);
}

void holes_mark_variable(struct site *site, const struct variable *variable,
			 const struct described *described, struct value *value)
{
	/* A list follows a number from register to register, and to the frame only once it is there. */
	bool is_aggregate = value->type->kind == SOURCE_STRUCT || value->type->kind == SOURCE_ARRAY;
	bool is_tracked = described->is_listed && !(is_aggregate && value->location.count == 1) &&
			  value->location.pieces[0].kind != PIECE_POINTER;
	if (described->uses_frame && !is_tracked)
		mark_unassigned(site, variable, value);
	mark_value(site, variable->name, is_tracked, value);
	static struct hole_finder unconstructed = { find_all_unassigned };
	if (precedes_construction(site, variable))
		value->hole_finder = &unconstructed;
	struct site_holes *known = holes_of(site);
	uint32_t index;
	const struct accesses *accesses = known && known->is_rearranged ? accesses_at(site, &index) : NULL;
	if (accesses)
		plausibility_check(site, accesses, index, variable, described, value);
}
