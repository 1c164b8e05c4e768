/*
 * Recovers what a function was passed, after it has overwritten the register.
 *
 * The compiler records, for many calls, how each argument can be computed from the caller's frame. The ops
 * compare the return address with that of each call of this function, and take the matching record. That is
 * only sound if the call led straight here: so it must name this function, and no chain of tail calls from
 * this function may lead back to it.
 */
#include <dwarf.h>
#include <string.h>

#include "arch/abi.h"
#include "resolve/dwarf/unit.h"
#include "resolve/value/describe.h"

#define NESTING_LIMIT 64
#define TAIL_CHAIN_LIMIT 64
/* A value is followed through this many callers. Past this many ops, no more call sites are added. */
#define CALLER_LIMIT 3
#define OP_LIMIT 2048

struct call {
	Dwarf_Die die;
	Dwarf_Die target;
	uint64_t return_address;
	uint32_t next; /* with the same key, counted from 1 */
};

/* A function's key is its entry or, where a call gives only a declaration, its name. */
struct call_index {
	VEC(struct call) calls;
	struct map by_target;
	die_list functions;
	struct map function_numbers; /* counted from 1 */
};

static void destroy_index(void *part)
{
	struct call_index *index = part;
	vec_deinit(&index->calls);
	vec_deinit(&index->functions);
	map_deinit(&index->by_target);
	map_deinit(&index->function_numbers);
	free(index);
}

static bool follow(Dwarf_Die *die, unsigned attribute, unsigned older, Dwarf_Die *target)
{
	Dwarf_Attribute link;
	return (dwarf_attr(die, attribute, &link) || dwarf_attr(die, older, &link)) &&
	       dwarf_formref_die(&link, target);
}

static uint64_t entry_key(Dwarf_Die *function)
{
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
	return dwarf_ranges(function, 0, &base, &start, &end) > 0 ? start : 0;
}

static uint64_t name_key(Dwarf_Die *function)
{
	const char *name = die_linkage_name(function) ? die_linkage_name(function) : dwarf_diename(function);
	if (name && die_flag(function, DW_AT_external))
		return hash_text(0, name);
	return hash_number(0, (uintptr_t)die_origin(function).addr);
}

static uint64_t key_of(Dwarf_Die *function)
{
	return entry_key(function) ? entry_key(function) : name_key(function);
}

static bool is_call(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_call_site || dwarf_tag(die) == DW_TAG_GNU_call_site;
}

static bool is_tail_call(Dwarf_Die *call)
{
	return dwarf_hasattr(call, DW_AT_call_tail_call) || dwarf_hasattr(call, DW_AT_GNU_tail_call);
}

static void index_call(struct call_index *index, Dwarf_Die *die)
{
	struct call call = { .die = *die };
	Dwarf_Attribute address;
	if (is_tail_call(die) || !follow(die, DW_AT_call_origin, DW_AT_abstract_origin, &call.target) ||
	    (!dwarf_attr(die, DW_AT_call_return_pc, &address) && !dwarf_attr(die, DW_AT_low_pc, &address)) ||
	    dwarf_formaddr(&address, &call.return_address) || !dwarf_haschildren(die))
		return;
	uint64_t key = key_of(&call.target);
	call.next = (uint32_t)map_get(&index->by_target, key);
	vec_push(&index->calls, call);
	map_put(&index->by_target, key, index->calls.count);
}

static void index_scope(struct call_index *index, Dwarf_Die *scope, size_t depth)
{
	die_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_subprogram && !entry_key(&child))
			continue;
		if (tag == DW_TAG_subprogram) {
			vec_push(&index->functions, child);
			map_put(&index->function_numbers, entry_key(&child), index->functions.count);
			/* Where clones share a name, it is not known which is meant. */
			uint64_t name = name_key(&child);
			map_put(&index->function_numbers, name,
				map_get(&index->function_numbers, name) ? SIZE_MAX : index->functions.count);
		}
		if (is_call(&child))
			index_call(index, &child);
		else if (depth < NESTING_LIMIT &&
			 (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
			  tag == DW_TAG_lexical_block || tag == DW_TAG_namespace))
			index_scope(index, &child, depth + 1);
	}
}

static struct call_index *calls_of(struct object *object, struct debug_info *debug)
{
	struct call_index *index = object_part(object, OBJECT_PART_CALLS);
	if (index)
		return index;
	index = xalloc(1, sizeof(*index));
	object_set_part(object, OBJECT_PART_CALLS, index, destroy_index);
	vec_for_each(unit, &debug->units) {
		Dwarf_Die root;
		if (unit_root(unit, &root))
			index_scope(index, &root, 0);
	}
	return index;
}

/* Adds the targets of the tail calls in a scope; false if one is not known. */
static bool add_tail_targets(const struct call_index *index, Dwarf_Die *scope, size_t depth,
			     die_list *targets)
{
	die_for_each_child(child, scope) {
		Dwarf_Die target;
		if (!is_call(&child)) {
			if (depth == NESTING_LIMIT || !add_tail_targets(index, &child, depth + 1, targets))
				return false;
		} else if (is_tail_call(&child)) {
			if (!follow(&child, DW_AT_call_origin, DW_AT_abstract_origin, &target))
				return false;
			size_t number = map_get(&index->function_numbers, key_of(&target));
			if (!number || number > index->functions.count)
				return false;
			vec_push(targets, index->functions.items[number - 1]);
		}
	}
	return true;
}

static bool lists_all_tail_calls(Dwarf_Die *function)
{
	return dwarf_hasattr(function, DW_AT_call_all_calls) ||
	       dwarf_hasattr(function, DW_AT_call_all_tail_calls) ||
	       dwarf_hasattr(function, DW_AT_GNU_all_call_sites) ||
	       dwarf_hasattr(function, DW_AT_GNU_all_tail_call_sites);
}

static bool may_reenter_by_tail_calls(const struct call_index *index, Dwarf_Die *function)
{
	scoped_vec die_list reached = { 0 };
	scoped(map_deinit) struct map seen = { 0 };
	vec_push(&reached, *function);
	for (size_t i = 0; i < reached.count; i++) {
		Dwarf_Die next = reached.items[i];
		if ((i && next.addr == function->addr) || seen.count == TAIL_CHAIN_LIMIT)
			return true;
		if (map_get(&seen, (uintptr_t)next.addr))
			continue;
		map_put(&seen, (uintptr_t)next.addr, 1);
		if (!lists_all_tail_calls(&next) || !add_tail_targets(index, &next, 0, &reached))
			return true;
	}
	return false;
}

struct recovery {
	struct site *site;
	uint32_t number;
	Dwarf_Die *removed;
	op_list ops;
	VEC(size_t) skips_to_end;
};

static bool is_wanted(const struct recovery *recovery, Dwarf_Die *parameter)
{
	Dwarf_Attribute location;
	Dwarf_Die origin;
	Dwarf_Op *ops;
	size_t count;
	uint32_t number;
	if (recovery->removed)
		return follow(parameter, DW_AT_call_parameter, DW_AT_abstract_origin, &origin) &&
		       origin.addr == recovery->removed->addr;
	return dwarf_attr(parameter, DW_AT_location, &location) &&
	       !dwarf_getlocation(&location, &ops, &count) && count == 1 &&
	       operation_register(ops, &number) && number == recovery->number;
}

/* return address -- ; or, where it is this call's, leaves the value and skips to the end. */
static void add_case(struct recovery *recovery, struct object *object, uint64_t return_address,
		     Dwarf_Die *parameter)
{
	struct place_site place = { return_address - 1, .view = -1, .label = recovery->site->place.label };
	scoped(site_deinit) struct site caller = site_at(recovery->site->resolution, object, place);
	caller.callee = recovery->site;
	struct description value;
	if (!description_at(&caller, parameter, DW_AT_call_value, &value) &&
	    !description_at(&caller, parameter, DW_AT_GNU_call_site_value, &value))
		return;
	struct computation computation = { &caller, .attribute = &value.attribute };
	compute(&computation, value.ops, value.count);
	op_list *ops = &recovery->ops;
	if (program_certain_failure(ops_view(&computation.ops)) == VALUE_OK) {
		ops_add(ops, OP_PICK);
		ops_append(ops, site_memory_at(&caller, object, return_address).program);
		ops_add(ops, OP_COMPARE, .index = OUTCOME_EQUAL);
		size_t next = ops_open(ops, OP_SKIP_IF_ZERO);
		ops_add(ops, OP_DROP);
		ops_append(ops, ops_view(&computation.ops));
		vec_push(&recovery->skips_to_end, ops_open(ops, OP_SKIP));
		ops_close(ops, next);
	}
	vec_deinit(&computation.ops);
}

static void add_cases(struct recovery *recovery, struct object *object, const struct call_index *index,
		      uint64_t key, size_t op_limit)
{
	for (size_t number = map_get(&index->by_target, key); number && recovery->ops.count < op_limit;) {
		struct call call = index->calls.items[number - 1];
		number = call.next;
		die_for_each_child(parameter, &call.die) {
			if (is_wanted(recovery, &parameter))
				add_case(recovery, object, call.return_address, &parameter);
		}
	}
}

static void add_all_cases(struct recovery *recovery, Dwarf_Die *function, size_t op_limit)
{
	struct site *site = recovery->site;
	const struct resolve_scope *scope = site->resolution->scope;
	const struct call_index *index = calls_of(site->object, site->debug);
	if (may_reenter_by_tail_calls(index, function))
		return;
	add_cases(recovery, site->object, index, entry_key(function), op_limit);
	if (map_get(&index->function_numbers, name_key(function)) == SIZE_MAX)
		return;
	add_cases(recovery, site->object, index, name_key(function), op_limit);
	struct object *executable = scope->objects[0];
	struct debug_info *debug =
		executable == site->object ? NULL : debug_info_if_any(executable, scope->options);
	if (debug)
		add_cases(recovery, executable, calls_of(executable, debug), name_key(function), op_limit);
}

void push_entry_value(struct site *site, uint32_t number, Dwarf_Die *removed, op_list *ops)
{
	if (site_is_first_instruction(site) && !removed)
		return site_push_register(site, number, ops);
	size_t callers = 0;
	for (const struct site *inner = site->callee; inner; inner = inner->callee)
		callers++;
	struct recovery recovery = { site, number, .removed = removed };
	struct location return_address =
		location_of_piece(site->arena, site_frame_memory(site, native_abi.return_address));
	location_push_bits(return_address, 0, 64, 0, &recovery.ops);
	if (callers < CALLER_LIMIT && site_outer_function(site))
		add_all_cases(&recovery, site_outer_function(site), OP_LIMIT >> 2 * callers);
	if (!recovery.skips_to_end.count)
		recovery.ops.count = 0;
	ops_add(&recovery.ops, OP_FAIL, .index = VALUE_OPTIMIZED_OUT);
	vec_for_each(skip, &recovery.skips_to_end)
		ops_close(&recovery.ops, *skip);
	ops_append(ops, ops_view(&recovery.ops));
	vec_deinit(&recovery.ops);
	vec_deinit(&recovery.skips_to_end);
}
