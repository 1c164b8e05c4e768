/*
 * Sonde never rewrites a return address, so to see a call end it patches each instruction by which the
 * function can leave: its returns and tail calls, in its own range and in every other region that it jumps
 * into. This file finds them. It takes whole regions, not the paths through them: an exit that the function
 * never reaches does no harm, as exits are matched to entries by the stack pointer.
 *
 * Whatever leads to another function's entry is an exit, within one region too. Otherwise a probe on that
 * entry would take the open call for one that was unwound.
 */
#include <inttypes.h>

#include "arch/analysis/idioms.h"
#include "arch/analysis/padding.h"
#include "arch/analysis/partial_scan.h"

#define PART_LIMIT 1024
#define PLT_ENTRY_LIMIT 3 /* instructions, up to the jump through the slot */

struct walk {
	struct code *code;
	uint64_t entry;
	const struct region *home;
	VEC(struct code_range) parts;
	VEC(struct code_exit) exits;
	address_list sharers;
};

static void walk_deinit(struct walk *walk)
{
	vec_deinit(&walk->parts);
	vec_deinit(&walk->exits);
	vec_deinit(&walk->sharers);
}

static bool find_rule(const struct code *code, uint64_t address, struct frame_rule *rule)
{
	const struct code_description *description = &code->description;
	return description->find_frame_rule &&
	       description->find_frame_rule(description->context, address, rule);
}

/* As at a function's first instruction. */
static bool is_empty_frame(const struct frame_rule *rule)
{
	return rule->is_simple && rule->base == MACHINE_STACK_POINTER && rule->offset == MACHINE_CALL_PUSHES;
}

static bool has_live_frame(const struct code *code, uint64_t address)
{
	struct frame_rule rule;
	return find_rule(code, address, &rule) && !is_empty_frame(&rule);
}

static const char *entry_refusal(struct code *code, uint64_t entry)
{
	const struct region *region = code_region_at(code, entry);
	struct frame_rule rule;
	struct instruction first;
	if (!code_has(code, MARK_START, entry))
		return "no known instruction begins there";
	if (code_is_plt(code, entry))
		return "it is a stub of the linker; probe the function that it leads to";
	if (code_decode(code, entry, &first) && idiom_is_retpoline(code, &first))
		return "it is the compiler's stand-in for an indirect jump; probe the function that it leads "
		       "to";
	if (idiom_signal_return(code, entry))
		return "it is the return path of signal handlers, which is never called";
	if (region->start == entry ? region->is_uncalled : !code_has(code, MARK_ENTRY, entry))
		return "it is not entered by a call";
	if (find_rule(code, entry, &rule) && (rule.is_outermost || !is_empty_frame(&rule)))
		return "it is not entered by a call";
	return NULL;
}

const char *code_entry_refusal(struct code *code, uint64_t entry)
{
	code_examine_at(code, entry);
	return entry_refusal(code, entry);
}

uint64_t code_next_pointed_to(struct code *code, uint64_t address)
{
	uint64_t end = code->low + code->span;
	for (uint64_t at = MAX(address, code->low);
	     code->is_whole && (at = code_next_marked(code, MARK_LABEL, at, end)) < end; at++) {
		if (!entry_refusal(code, at))
			return at;
	}
	return 0;
}

static bool is_entry(struct code *code, uint64_t address)
{
	return code_has(code, MARK_ENTRY, address) && !entry_refusal(code, address);
}

/* The last entry of the region that is not after `address`, or 0. */
static uint64_t owner_of(struct code *code, const struct region *region, uint64_t address)
{
	uint64_t owner = 0;
	for (uint64_t at = region->start;
	     (at = code_next_marked(code, MARK_ENTRY, at, address + 1)) <= address; at++)
		owner = is_entry(code, at) ? at : owner;
	return owner;
}

static bool is_part(const struct walk *walk, const struct region *region)
{
	vec_for_each(part, &walk->parts) {
		if (part->start == region->start)
			return true;
	}
	return false;
}

static struct error *add_part(struct walk *walk, uint64_t address)
{
	const struct region *region = code_region_at(walk->code, address);
	if (!region || region->is_damaged)
		return error_new(ERROR_UNSUPPORTED,
				 "not all its exits can be found: the code at 0x%" PRIx64
				 " cannot be decoded",
				 address);
	if (is_part(walk, region))
		return NULL;
	if (walk->parts.count == PART_LIMIT)
		return error_new(ERROR_UNSUPPORTED, "it jumps into more than %d other functions", PART_LIMIT);
	vec_push(&walk->parts, (struct code_range){ region->start, region->end });
	return NULL;
}

uint64_t code_plt_slot(const struct code *code, uint64_t address)
{
	struct instruction at = { .end = address };
	if (!code_is_plt(code, address))
		return 0;
	for (int i = 0; i < PLT_ENTRY_LIMIT && code_decode(code, at.end, &at); i++) {
		if (at.flow != FLOW_NEXT)
			return at.flow == FLOW_INDIRECT_JUMP && (at.traits & TRAIT_RELATIVE) ? at.target : 0;
	}
	return 0;
}

/* Whether the code there is the function's alone, so that its jump to the entry is no call by another. */
static bool is_own(const struct walk *walk, const struct region *region, uint64_t address)
{
	uint64_t owner = owner_of(walk->code, region, address);
	if (owner)
		return owner == walk->entry;
	if (region == walk->home)
		return address >= walk->entry;
	/* A cold part jumps back into the middle of its function. */
	return region->is_uncalled ||
	       code_leads_into(walk->code, region, walk->home->start + 1, walk->home->end);
}

/*
 * In a stripped file, a function that nothing calls directly is known only by its unwinding entry. A cold
 * part with no frame that never comes back looks the same, and can be followed in the same way.
 */
static bool leads_to_function(struct code *code, const struct region *from, uint64_t target)
{
	const struct region *region = code_region_at(code, target);
	if (code_has(code, MARK_ENTRY, target))
		return is_entry(code, target);
	return region && region->start == target && !region->is_discovered &&
	       !code_leads_into(code, region, from->start + 1, from->end) && !entry_refusal(code, target);
}

static bool is_tail_call(const struct walk *walk, const struct region *region, const struct instruction *jump)
{
	struct code *code = walk->code;
	if (jump->target == walk->entry)
		return true;
	return leads_to_function(code, region, jump->target) && !has_live_frame(code, jump->address);
}

static bool stays_inside(struct code *code, const struct region *region, const struct instruction *jump)
{
	return jump->target >= region->start && jump->target < region->end &&
	       (!is_entry(code, jump->target) || owner_of(code, region, jump->address) == jump->target);
}

/* Adds a jump to the address `exit.target`, or through the slot there. */
static void add_tail_call(struct walk *walk, struct code_exit exit)
{
	scoped_vec op_list ops = { 0 };
	ops_add(&ops, OP_ADDRESS, .value = (int64_t)exit.target);
	if (exit.kind == EXIT_SLOT)
		ops_add(&ops, OP_LOAD, .flags = OP_TRUSTED, .size = sizeof(uint64_t));
	exit.destination = ops_finish(&ops, &walk->code->arena);
	vec_push(&walk->exits, exit);
}

/* `jump` does the work of the instruction `site`. They differ where that jumps to a retpoline thunk. */
static struct error *add_indirect_jump(struct walk *walk, const struct instruction *site,
				       const struct instruction *jump)
{
	struct code *code = walk->code;
	struct code_exit exit = { .kind = EXIT_INDIRECT,
				  .address = site->address,
				  .is_conditional = site->flow == FLOW_BRANCH };
	if (jump->flow == FLOW_INDIRECT_JUMP && (jump->traits & TRAIT_RELATIVE))
		exit.target = jump->target;
	if (exit.target && code_is_slot(code, exit.target)) {
		exit.kind = EXIT_SLOT;
		add_tail_call(walk, exit);
		return NULL;
	}
	if (map_get(&code->table_jumps, site->address) || has_live_frame(code, site->address))
		return NULL;
	scoped_vec op_list ops = { 0 };
	if (!idiom_destination(code, jump, &ops))
		return error_new(ERROR_UNSUPPORTED, "where its jump at 0x%" PRIx64 " leads cannot be read",
				 site->address);
	exit.destination = ops_finish(&ops, &code->arena);
	vec_push(&walk->exits, exit);
	return NULL;
}

static struct error *add_direct_jump(struct walk *walk, const struct region *region,
				     const struct instruction *jump)
{
	struct code_exit exit = { .address = jump->address,
				  .target = jump->target,
				  .is_conditional = jump->flow == FLOW_BRANCH };
	uint64_t slot;
	struct instruction thunk;
	if (jump->target == walk->entry && is_own(walk, region, jump->address)) {
		exit.kind = EXIT_LOOP;
		vec_push(&walk->exits, exit);
		return NULL;
	}
	if (!jump->target || stays_inside(walk->code, region, jump)) {
		/* Address 0 is a weak function that is absent, and is tested for first. */
		return NULL;
	}
	/* A hook in the thunk would also run for each indirect call, and take it for a tail call. */
	if (code_decode(walk->code, jump->target, &thunk) && idiom_is_retpoline(walk->code, &thunk))
		return add_indirect_jump(walk, jump, &thunk);
	if ((slot = code_plt_slot(walk->code, jump->target))) {
		exit.kind = EXIT_SLOT;
		exit.target = slot;
	} else if (is_tail_call(walk, region, jump)) {
		exit.kind = EXIT_JUMP;
	} else {
		return add_part(walk, jump->target);
	}
	add_tail_call(walk, exit);
	return NULL;
}

/* Adds an exit if control falls through from the instruction into a function. Returns whether it does. */
static bool add_fall_through(struct walk *walk, const struct region *region, const struct instruction *last)
{
	if ((last->flow != FLOW_NEXT && last->flow != FLOW_BRANCH) ||
	    !leads_to_function(walk->code, region, last->end) || padding_holds(walk->code, last->address))
		return false;
	add_tail_call(walk, (struct code_exit){ EXIT_JUMP, last->address, last->end, .falls_through = true });
	return true;
}

/* Follows the edges that are no direct jumps: through tables, to landing pads, and off the region's end. */
static struct error *add_connected_parts(struct walk *walk, const struct region *region)
{
	struct edge_span edges = edges_from(&walk->code->edges, region->start, region->end);
	vec_for_each(edge, &edges) {
		struct instruction from;
		if (code_has(walk->code, MARK_START, edge->from) &&
		    code_decode(walk->code, edge->from, &from) && instruction_is_direct_jump(&from) &&
		    from.target == edge->to)
			continue;
		if (edge->from == region->end - 1 && edge->to == region->end &&
		    code_decode_before(walk->code, region->end, &from) &&
		    add_fall_through(walk, region, &from))
			continue;
		TRY(add_part(walk, edge->to));
	}
	return NULL;
}

static struct error *walk_region(struct walk *walk, const struct region *region)
{
	for (struct instruction at = { .end = region->start }; code_next(walk->code, region->end, &at);) {
		if (at.flow == FLOW_RETURN)
			vec_push(&walk->exits,
				 (struct code_exit){ .kind = EXIT_RETURN, .address = at.address });
		else if (instruction_is_direct_jump(&at))
			TRY(add_direct_jump(walk, region, &at));
		else if (at.flow == FLOW_INDIRECT_JUMP || idiom_is_retpoline(walk->code, &at))
			TRY(add_indirect_jump(walk, &at, &at));
		if (at.end < region->end && code_has(walk->code, MARK_ENTRY, at.end))
			add_fall_through(walk, region, &at);
	}
	return add_connected_parts(walk, region);
}

static void find_inner_edges(struct code *code)
{
	vec_for_each(edge, &code->edges) {
		if (!code_has(code, MARK_ENTRY, edge->to))
			vec_push(&code->inner_edges, (struct code_edge){ edge->to, edge->from });
	}
	edges_sort(&code->inner_edges);
	code->knows_inner_edges = true;
}

static void add_sharer(struct walk *walk, uint64_t entry)
{
	vec_for_each(sharer, &walk->sharers) {
		if (*sharer == entry)
			return;
	}
	if (entry != walk->entry && is_entry(walk->code, entry))
		vec_push(&walk->sharers, entry);
}

/*
 * Adds the other functions that may use the region's exits: those that begin in it, or jump into its middle.
 */
static void add_sharers(struct walk *walk, const struct region *region)
{
	struct code *code = walk->code;
	for (uint64_t at = region->start;
	     (at = code_next_marked(code, MARK_ENTRY, at, region->end)) < region->end; at++)
		add_sharer(walk, at);
	if (!code->knows_inner_edges)
		find_inner_edges(code);
	struct edge_span edges = edges_from(&code->inner_edges, region->start, region->end);
	vec_for_each(edge, &edges) {
		const struct region *source = code_region_at(code, edge->to);
		struct instruction jump;
		if (source && code_decode(code, edge->to, &jump) && instruction_is_direct_jump(&jump))
			add_sharer(walk, owner_of(code, source, jump.address));
	}
}

static int compare_exits(const void *a, const void *b)
{
	return COMPARE(((const struct code_exit *)a)->address, ((const struct code_exit *)b)->address);
}

static struct error *walk_function(struct walk *walk)
{
	const char *refusal = entry_refusal(walk->code, walk->entry);
	if (refusal)
		return error_new(ERROR_UNSUPPORTED, "%s", refusal);
	if (idiom_pops_return_address(walk->code, walk->entry))
		return error_new(ERROR_UNSUPPORTED,
				 "it takes its return address off the stack, and may return twice");
	if (walk->home->table_leads_to_start && walk->home->start == walk->entry)
		return error_new(ERROR_UNSUPPORTED,
				 "a jump table leads back to its first instruction, so its "
				 "calls cannot be told from its loops");
	TRY(add_part(walk, walk->entry));
	for (size_t i = 0; i < walk->parts.count; i++)
		TRY(walk_region(walk, code_region_at(walk->code, walk->parts.items[i].start)));
	vec_sort(&walk->exits, compare_exits);
	vec_for_each(part, &walk->parts)
		add_sharers(walk, code_region_at(walk->code, part->start));
	return NULL;
}

struct error *code_function_at(struct code *code, uint64_t entry, const struct code_function **function)
{
	*function = (const struct code_function *)map_get(&code->functions, entry);
	if (*function)
		return NULL;
	TRY(code_check_instruction(code, entry));
	scoped(walk_deinit) struct walk walk = { 0 };
	struct error *error = NULL;
	/* Only the walk tells which parts have to be scanned for it. */
	do {
		error_destroy(error);
		walk_deinit(&walk);
		walk = (struct walk){ code, entry, .home = code_region_at(code, entry) };
		error = walk_function(&walk);
	} while (code_examine(code, walk.parts.items, walk.parts.count));
	TRY(error);
	struct code_function *found = arena_new(&code->arena, struct code_function);
	*found = (struct code_function){ entry,
					 arena_copy_vec(&code->arena, &walk.parts),
					 walk.parts.count,
					 arena_copy_vec(&code->arena, &walk.exits),
					 walk.exits.count,
					 arena_copy_vec(&code->arena, &walk.sharers),
					 walk.sharers.count };
	map_put(&code->functions, entry, (uintptr_t)found);
	*function = found;
	return NULL;
}
