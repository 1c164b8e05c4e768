/*
 * Chooses the patches. Sites that lie close together form a *stretch* with the few instructions around them,
 * and the cheapest way to cover a stretch's sites with windows is found by dynamic programming. Every stretch
 * is first tried without short jumps, so that the scarce padding goes to those that cannot do without,
 * and only then to those whose jump would hide a place where a debugger may put a breakpoint.
 * What is then left over goes to hosts.c.
 */
#include "arch/planner.h"

#include "arch/excerpts.h"
#include "arch/hosts.h"
#include "arch/idioms.h"
#include "arch/moving.h"
#include "arch/padding.h"

/* A window need not reach further from its site than this, even where a page boundary is in its way. */
#define REACH (2 * JUMP_SIZE)
#define LATENESS_LIMIT 8 /* instructions */
#define WINDOW_LIMIT 12	 /* instructions */

enum claim {
	CLAIM_RELEASED = 1,
	CLAIM_RUN_ON, /* by the window that ends just before the padding */
	CLAIM_JUMP,
};

/* The cheapest known way to deal with all the instructions before one. */
struct route {
	uint64_t cost;
	size_t from;	  /* the step where its last move began */
	bool from_served; /* which of that step's routes it continues */
	bool is_patch;	  /* the last move is a patch, not a skip */
	bool is_short;
	uint8_t lateness; /* in steps */
};

struct step {
	struct instruction instruction;
	struct patch_site *site;
	bool is_movable;
	bool is_joined; /* nothing leads here but the instruction before */
	bool has_no_padding;
	bool hides_place[2];	/* hides_breakpoint_place() of a jump here, and of a short one */
	struct route routes[2]; /* [1]: a patch that ends here serves this step's site */
};

struct planner {
	const struct code *code;
	struct patch_site *sites;
	VEC(struct step) steps; /* of one stretch, and one more for its end */
	struct map claims;	/* by byte of padding */
	patch_list *patches;
};

/* The instructions that a window for the site could hold. */
static struct code_range reach_of(const struct code *code, uint64_t site)
{
	struct instruction at;
	struct code_range reach = { site, site };
	while (site - reach.start < REACH && is_joined(code, reach.start, &at))
		reach.start = at.address;
	do {
		code_decode(code, reach.end, &at);
		reach.end = at.end;
	} while (reach.end - site < REACH && is_joined(code, reach.end, &at));
	return reach;
}

/* Makes the steps of the stretch that begins with the site `first`, and returns where its sites end. */
static size_t load_stretch(struct planner *planner, size_t first, size_t site_count)
{
	const struct code *code = planner->code;
	struct code_range range = reach_of(code, planner->sites[first].address);
	size_t end = first + 1;
	for (; end < site_count; end++) {
		if (planner->sites[end].refusal)
			continue;
		struct code_range next = reach_of(code, planner->sites[end].address);
		if (next.start >= range.end)
			break;
		range.end = MAX(range.end, next.end);
	}
	planner->steps.count = 0;
	size_t site = first;
	for (struct instruction at = { .end = range.start }; code_step(code, range.end, &at);) {
		struct step step = { .instruction = at,
				     .is_movable = is_movable(code, &at),
				     .is_joined = at.address != range.start,
				     .hides_place = {
					     hides_breakpoint_place(code, at.address, JUMP_SIZE),
					     hides_breakpoint_place(code, at.address, SHORT_JUMP_SIZE) } };
		while (site < end && planner->sites[site].refusal)
			site++;
		if (site < end && planner->sites[site].address == at.address)
			step.site = &planner->sites[site++];
		vec_push(&planner->steps, step);
	}
	vec_push(&planner->steps, (struct step){ 0 });
	return end;
}

static bool is_claimed(const struct planner *planner, uint64_t start, uint64_t end, enum claim at_least)
{
	for (uint64_t at = start; at < end; at++) {
		if (map_get(&planner->claims, at) >= at_least)
			return true;
	}
	return false;
}

static void claim(struct planner *planner, uint64_t start, uint64_t end, enum claim kind)
{
	for (uint64_t at = start; at < end; at++)
		map_put(&planner->claims, at, kind);
}

/* Room for a jump that a short jump at `start` reaches, or 0. The lowest leaves the most to later sites. */
static uint64_t find_padding(const struct planner *planner, uint64_t start)
{
	const struct code *code = planner->code;
	uint64_t from = start + SHORT_JUMP_SIZE;
	uint64_t lowest = from - MIN(from, SHORT_JUMP_BACK);
	uint64_t highest = from + SHORT_JUMP_FORWARD;
	struct instruction before;
	for (uint64_t at = lowest - MIN(lowest, SHORT_JUMP_BACK);
	     (at = code_next_marked(code, MARK_START, at, highest)) < highest &&
	     code_decode(code, at, &before);
	     at = before.end) {
		uint64_t end = padding_end(code, &before);
		for (uint64_t room = MAX(before.end, lowest); room <= highest && room + JUMP_SIZE <= end;
		     room++) {
			if (!crosses_page(room, JUMP_SIZE) &&
			    !is_claimed(planner, room, room + JUMP_SIZE, CLAIM_RUN_ON))
				return room;
		}
	}
	return 0;
}

/* Whether a jump of `size` bytes fits over the instructions from `start` to `last`, and the padding after. */
static bool fits(const struct planner *planner, uint64_t start, const struct instruction *last, uint64_t size)
{
	if (crosses_page(start, size))
		return false;
	return start + size <= last->end || (start + size <= padding_end(planner->code, last) &&
					     !is_claimed(planner, last->end, start + size, CLAIM_JUMP));
}

static void offer(struct route *best, struct route route)
{
	if (route.cost < best->cost)
		*best = route;
}

static void offer_jump(struct route *best, struct route route, bool hides_place)
{
	route.cost += hides_place ? COST_BREAKPOINT : 0;
	offer(best, route);
}

static bool has_padding(const struct planner *planner, struct step *step)
{
	uint64_t start = step->instruction.address;
	step->has_no_padding = step->has_no_padding || !find_padding(planner, start);
	return !step->has_no_padding;
}

/* Offers every patch that begins `lateness` steps after the step `from`. */
static void offer_patches(struct planner *planner, size_t from, uint8_t lateness, bool allows_short)
{
	struct step *steps = planner->steps.items;
	size_t first = from + lateness;
	uint64_t start = steps[first].instruction.address;
	bool served = steps[from].routes[1].cost < steps[from].routes[0].cost;
	struct route route = { .cost = steps[from].routes[served].cost + COST_PATCH +
				       (lateness ? COST_LATE : 0),
			       .from = from,
			       .from_served = served,
			       .is_patch = true,
			       .lateness = lateness };
	for (size_t last = first; last - first < WINDOW_LIMIT && steps[last].is_movable; last++) {
		const struct instruction *instruction = &steps[last].instruction;
		struct step *next = &steps[last + 1];
		route.cost += cost_of_moving(instruction) + (last == first + 1 ? COST_SEVERAL : 0);
		struct route whole = route;
		bool serves_next = next->is_joined && next->site && !next->site->must_move;
		/* Where all else is equal, a patch begins at its site. */
		whole.cost += serves_next ? COST_MOVE : 0;
		whole.cost += steps[from].site ? 0 : 1;
		bool has_room = fits(planner, start, instruction, JUMP_SIZE);
		if (has_room)
			offer_jump(&next->routes[serves_next], whole, steps[first].hides_place[false]);
		whole.is_short = true;
		whole.cost += COST_SHORT_JUMP;
		if (allows_short && (!has_room || steps[first].hides_place[false]) &&
		    fits(planner, start, instruction, SHORT_JUMP_SIZE) && has_padding(planner, &steps[first]))
			offer_jump(&next->routes[serves_next], whole, steps[first].hides_place[true]);
	}
}

/* A jump over a function's first push would often hide the end of its prologue, where debuggers stop. */
static void offer_late_patches(struct planner *planner, size_t from, bool allows_short)
{
	struct step *steps = planner->steps.items + from;
	const struct patch_site *site = steps->site;
	bool has_frame = false;
	if (!site || site->must_move || site->is_loop_target || !steps->hides_place[false])
		return;
	for (uint8_t count = 1; count <= LATENESS_LIMIT && steps[count].is_joined; count++) {
		const struct step *last = &steps[count - 1];
		bool sets_frame = count > 1 && !has_frame &&
				  idiom_sets_frame_pointer(planner->code, &last->instruction);
		if ((count > 1 && last->site) ||
		    !(sets_frame || idiom_is_push(planner->code, &last->instruction)))
			return;
		has_frame |= sets_frame;
		offer_patches(planner, from, count, allows_short);
	}
}

static void find_routes(struct planner *planner, bool allows_short)
{
	struct step *steps = planner->steps.items;
	vec_for_each(step, &planner->steps)
		step->routes[0] = step->routes[1] = (struct route){ .cost = UINT64_MAX / 2 };
	steps[0].routes[0].cost = 0;
	for (size_t i = 0; i + 1 < planner->steps.count; i++) {
		uint64_t loss = code_has(planner->code, MARK_ENTRY, steps[i].instruction.address)
					? COST_UNSERVED_ENTRY
					: COST_UNSERVED;
		for (int served = 0; served < 2; served++) {
			uint64_t cost = steps[i].routes[served].cost + (steps[i].site && !served ? loss : 0);
			offer(&steps[i + 1].routes[0],
			      (struct route){ .cost = cost, .from = i, .from_served = served });
		}
		offer_patches(planner, i, 0, allows_short);
		offer_late_patches(planner, i, allows_short);
	}
}

static struct patch patch_of(const struct planner *planner, const struct route *route, size_t end)
{
	const struct step *steps = planner->steps.items;
	size_t first = route->from + route->lateness;
	struct patch patch = { .start = steps[first].instruction.address };
	patch.lateness = (uint8_t)(patch.start - steps[route->from].instruction.address);
	patch.way = route->is_short ? PATCH_SHORT_JUMP : end - first > 1 ? PATCH_WINDOW : PATCH_INSTRUCTION;
	patch.end = MAX(steps[end - 1].instruction.end,
			patch.start + (route->is_short ? SHORT_JUMP_SIZE : JUMP_SIZE));
	return patch;
}

/* Adds the patches of the cheapest route. Returns the step whose short jump found no padding left, if any. */
static struct step *follow_route(struct planner *planner)
{
	struct step *steps = planner->steps.items;
	bool served = false;
	for (size_t at = planner->steps.count - 1; at;) {
		const struct route *route = &steps[at].routes[served];
		if (route->is_patch) {
			struct patch patch = patch_of(planner, route, at);
			claim(planner, steps[at - 1].instruction.end, patch.end, CLAIM_RUN_ON);
			if (route->is_short) {
				patch.padding = find_padding(planner, patch.start);
				if (!patch.padding)
					return &steps[route->from + route->lateness];
				claim(planner, patch.padding, patch.padding + JUMP_SIZE, CLAIM_JUMP);
			}
			vec_push(planner->patches, patch);
		}
		served = route->from_served;
		at = route->from;
	}
	return NULL;
}

static void plan_with_short_jumps(struct planner *planner)
{
	size_t kept = planner->patches->count;
	for (;;) {
		find_routes(planner, true);
		struct step *starved = follow_route(planner);
		if (!starved)
			return;
		starved->has_no_padding = true;
		while (planner->patches->count > kept) {
			const struct patch *patch = &planner->patches->items[--planner->patches->count];
			if (patch->way == PATCH_SHORT_JUMP)
				claim(planner, patch->padding, patch->padding + JUMP_SIZE, CLAIM_RELEASED);
		}
	}
}

static const char *refusal_at_sight(const struct code *code, uint64_t address)
{
	if (!code_has(code, MARK_START, address))
		return "no instruction of a known function begins there";
	return padding_holds(code, address) ? "it is padding that never runs" : NULL;
}

static const char *refusal_of_unserved(const struct code *code, uint64_t address)
{
	struct instruction instruction;
	code_decode(code, address, &instruction);
	if (is_fixed(code, &instruction))
		return "it must stay in place: it is in a restartable sequence, a cancellation point or the "
		       "return from signal handlers, or its bytes are shared or relocated";
	if (is_known_to_handler(code, &instruction))
		return "it must stay in place: it can fault, and the program keeps the address of a label in "
		       "its "
		       "function, as for a signal handler; probe an instruction after it";
	if (instruction.traits & TRAIT_IMMOVABLE)
		return instruction.flow == FLOW_SYSCALL ? "a system call cannot be moved, and there is no "
							  "room for a jump just before it"
							: "this kind of instruction cannot be moved, and "
							  "there is no room for a jump just "
							  "before it";
	if (code_region_at(code, address)->is_opaque)
		return "it is too short for a jump, and its function has a jump whose targets are unknown";
	return "there is no room for a jump between the branch targets around it, and no free padding nearby";
}

static int compare_patches(const void *a, const void *b)
{
	return COMPARE(((const struct patch *)a)->start, ((const struct patch *)b)->start);
}

/* Gives each site the patch that holds it, else the one that ends at it. Returns whether all have one. */
static bool assign_patches(const struct planner *planner, size_t site_count)
{
	patch_list *patches = planner->patches;
	bool serves_all = true;
	vec_sort(patches, compare_patches);
	size_t next = 0;
	for (struct patch_site *site = planner->sites; site < planner->sites + site_count; site++) {
		while (next < patches->count &&
		       patches->items[next].start - patches->items[next].lateness <= site->address)
			next++;
		site->refusal = refusal_at_sight(planner->code, site->address);
		if (site->refusal)
			continue;
		struct instruction before;
		uint64_t end = next ? patches->items[next - 1].end : 0;
		if (site->address < end || (next && site->address == end && !site->must_move &&
					    is_joined(planner->code, site->address, &before)))
			site->patch = next - 1;
		else
			site->refusal = refusal_of_unserved(planner->code, site->address);
		serves_all &= !site->refusal;
	}
	return serves_all;
}

static void examine_sites(struct code *code, const struct patch_site *sites, size_t site_count)
{
	scoped_vec range_list ranges = { 0 };
	for (size_t i = 0; !code->is_whole && i < site_count; i++) {
		if (code_spans(code, sites[i].address))
			vec_push(&ranges, (struct code_range){ sites[i].address, sites[i].address + 1 });
	}
	code_examine(code, ranges.items, ranges.count);
}

bool patch_hides_line(const struct code *code, const struct patch *patch)
{
	if (patch->host.end && (hides_breakpoint_place(code, patch->host.start, JUMP_SIZE) ||
				hides_breakpoint_place(code, patch->padding, JUMP_SIZE)))
		return true;
	return patch->way != PATCH_DETOUR &&
	       hides_breakpoint_place(code, patch->start,
				      patch->way == PATCH_SHORT_JUMP ? SHORT_JUMP_SIZE : JUMP_SIZE);
}

static bool any_hides_place(const struct planner *planner, size_t first)
{
	for (size_t i = first; i < planner->patches->count; i++) {
		if (patch_hides_line(planner->code, &planner->patches->items[i]))
			return true;
	}
	return false;
}

void planner_run(struct code *code, struct patch_site *sites, size_t site_count, patch_list *patches)
{
	struct planner planner = { .code = code, .sites = sites, .patches = patches };
	scoped_vec VEC(size_t) deferred = { 0 };
	scoped_vec VEC(size_t) improvable = { 0 };
	patches->count = 0;
	examine_sites(code, sites, site_count);
	for (size_t i = 0; i < site_count; i++) {
		sites[i].refusal = refusal_at_sight(code, sites[i].address);
		sites[i].patch = 0;
	}
	for (size_t first = 0, end; first < site_count; first = end) {
		end = first + 1;
		if (sites[first].refusal)
			continue;
		end = load_stretch(&planner, first, site_count);
		size_t kept = patches->count;
		find_routes(&planner, false);
		/* Even a stretch that is planned again keeps the padding that it runs on into. */
		follow_route(&planner);
		if (vec_last(&planner.steps)->routes[0].cost >= COST_UNSERVED) {
			patches->count = kept;
			vec_push(&deferred, first);
		} else if (any_hides_place(&planner, kept)) {
			patches->count = kept;
			vec_push(&improvable, first);
		}
	}
	vec_for_each(first, &improvable)
		vec_push(&deferred, *first);
	vec_for_each(first, &deferred) {
		load_stretch(&planner, *first, site_count);
		plan_with_short_jumps(&planner);
	}
	if (!assign_patches(&planner, site_count) || any_hides_place(&planner, 0)) {
		hosts_serve(code, sites, site_count, patches);
		assign_patches(&planner, site_count);
	}
	vec_deinit(&planner.steps);
	map_deinit(&planner.claims);
}
