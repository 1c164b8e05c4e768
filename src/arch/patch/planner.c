/*
 * Chooses which instructions each patch replaces. Neighbouring sites compete for the same bytes, and the
 * choices differ in cost (movable.h), so they cannot be made one by one. Sites that lie close together form a
 * *cluster* with the few instructions around them. Each instruction is a node, each possible patch is a move
 * from its first instruction to the one after its last, and the cheapest path through the cluster is found by
 * dynamic programming.
 *
 * Every cluster is first tried without short jumps, whose islands use up scarce padding. The padding then
 * goes to the clusters that cannot do without, and after them to those whose jump would hide a place where a
 * debugger may put a breakpoint. Sites that are still unserved go to hosts.c.
 */
#include "arch/patch/planner.h"

#include "arch/analysis/idioms.h"
#include "arch/analysis/padding.h"
#include "arch/analysis/partial_scan.h"
#include "arch/patch/hosts.h"
#include "arch/patch/movable.h"

/* A window need not reach further from its site than this, even where a page boundary is in its way. */
#define REACH (2 * MACHINE_JUMP_SIZE)
#define PROLOGUE_LIMIT 8 /* instructions */
#define WINDOW_LIMIT 12	 /* instructions */

/* What a byte of padding is used for. */
enum claim {
	CLAIM_RELEASED = 1,
	CLAIM_OVERHANG, /* the jump of the patch just before the padding extends into it */
	CLAIM_ISLAND,
};

/* The cheapest known way to deal with all the instructions before one. */
struct path {
	uint64_t cost;
	size_t from;	  /* the node where its last move began */
	bool from_served; /* which of that node's paths it continues */
	bool is_patch;	  /* the last move is a patch, not a skip */
	bool is_short;
	uint8_t skipped; /* instructions of a prologue, between `from` and the patch */
};

struct node {
	struct instruction instruction;
	struct patch_site *site;
	bool is_movable;
	bool is_mid_block; /* nothing leads here but the instruction before */
	bool has_no_island;
	bool hides_place[2];  /* hides_breakpoint_place() of a jump here, and of a short one */
	struct path paths[2]; /* [1]: a patch that ends here serves this node's site */
};

struct planner {
	const struct code *code;
	struct patch_site *sites;
	VEC(struct node) nodes; /* of one cluster, and one more for its end */
	struct map claims;	/* by byte of padding */
	patch_list *patches;
};

/* The instructions that a window for the site could hold. */
static struct code_range reach_of(const struct code *code, uint64_t site)
{
	struct instruction at;
	struct code_range reach = { site, site };
	while (site - reach.start < REACH && is_mid_block(code, reach.start, &at))
		reach.start = at.address;
	do {
		code_decode(code, reach.end, &at);
		reach.end = at.end;
	} while (reach.end - site < REACH && is_mid_block(code, reach.end, &at));
	return reach;
}

/* Makes the nodes of the cluster that begins with the site `first`, and returns where its sites end. */
static size_t load_cluster(struct planner *planner, size_t first, size_t site_count)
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
	planner->nodes.count = 0;
	size_t site = first;
	for (struct instruction at = { .end = range.start }; code_next(code, range.end, &at);) {
		struct node node = {
			.instruction = at,
			.is_movable = is_movable(code, &at),
			.is_mid_block = at.address != range.start,
			.hides_place = { hides_breakpoint_place(code, at.address, MACHINE_JUMP_SIZE),
					 hides_breakpoint_place(code, at.address, MACHINE_SHORT_JUMP_SIZE) }
		};
		while (site < end && planner->sites[site].refusal)
			site++;
		if (site < end && planner->sites[site].address == at.address)
			node.site = &planner->sites[site++];
		vec_push(&planner->nodes, node);
	}
	vec_push(&planner->nodes, (struct node){ 0 });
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

/* Padding for the island of a short jump at `start`, or 0. The lowest leaves the most to later sites. */
static uint64_t find_island(const struct planner *planner, uint64_t start)
{
	const struct code *code = planner->code;
	uint64_t from = start + MACHINE_SHORT_JUMP_SIZE;
	uint64_t lowest = from - MIN(from, MACHINE_SHORT_JUMP_BACK);
	uint64_t highest = from + MACHINE_SHORT_JUMP_FORWARD;
	struct instruction before;
	for (uint64_t at = lowest - MIN(lowest, MACHINE_SHORT_JUMP_BACK);
	     (at = code_next_marked(code, MARK_START, at, highest)) < highest &&
	     code_decode(code, at, &before);
	     at = before.end) {
		uint64_t end = padding_end(code, &before);
		for (uint64_t room = MAX(before.end, lowest);
		     room <= highest && room + MACHINE_JUMP_SIZE <= end; room++) {
			if (!crosses_page(room, MACHINE_JUMP_SIZE) &&
			    !is_claimed(planner, room, room + MACHINE_JUMP_SIZE, CLAIM_OVERHANG))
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
					     !is_claimed(planner, last->end, start + size, CLAIM_ISLAND));
}

static void offer(struct path *best, struct path path)
{
	if (path.cost < best->cost)
		*best = path;
}

static void offer_jump(struct path *best, struct path path, bool hides_place)
{
	path.cost += hides_place ? COST_BREAKPOINT : 0;
	offer(best, path);
}

static bool has_island(const struct planner *planner, struct node *node)
{
	uint64_t start = node->instruction.address;
	node->has_no_island = node->has_no_island || !find_island(planner, start);
	return !node->has_no_island;
}

/* Offers every patch that begins `skipped` nodes after the node `from`. */
static void offer_patches(struct planner *planner, size_t from, uint8_t skipped, bool allows_short)
{
	struct node *nodes = planner->nodes.items;
	size_t first = from + skipped;
	uint64_t start = nodes[first].instruction.address;
	bool served = nodes[from].paths[1].cost < nodes[from].paths[0].cost;
	struct path path = { .cost = nodes[from].paths[served].cost + COST_PATCH +
				     (skipped ? COST_AFTER_PROLOGUE : 0),
			     .from = from,
			     .from_served = served,
			     .is_patch = true,
			     .skipped = skipped };
	for (size_t last = first; last - first < WINDOW_LIMIT && nodes[last].is_movable; last++) {
		const struct instruction *instruction = &nodes[last].instruction;
		struct node *next = &nodes[last + 1];
		path.cost += cost_of_moving(instruction) + (last == first + 1 ? COST_SEVERAL : 0);
		struct path whole = path;
		bool serves_next = next->is_mid_block && next->site && !next->site->must_move;
		/* Where all else is equal, a patch begins at its site. */
		whole.cost += serves_next ? COST_MOVE : 0;
		whole.cost += nodes[from].site ? 0 : 1;
		bool has_room = fits(planner, start, instruction, MACHINE_JUMP_SIZE);
		if (has_room)
			offer_jump(&next->paths[serves_next], whole, nodes[first].hides_place[false]);
		whole.is_short = true;
		whole.cost += COST_SHORT_JUMP;
		if (allows_short && (!has_room || nodes[first].hides_place[false]) &&
		    fits(planner, start, instruction, MACHINE_SHORT_JUMP_SIZE) &&
		    has_island(planner, &nodes[first]))
			offer_jump(&next->paths[serves_next], whole, nodes[first].hides_place[true]);
	}
}

/* A jump over a function's first push would often hide the end of its prologue, where debuggers stop. */
static void offer_patches_after_prologue(struct planner *planner, size_t from, bool allows_short)
{
	struct node *nodes = planner->nodes.items + from;
	const struct patch_site *site = nodes->site;
	bool has_frame = false;
	if (!site || site->must_move || site->is_loop_target || !nodes->hides_place[false])
		return;
	for (uint8_t count = 1; count <= PROLOGUE_LIMIT && nodes[count].is_mid_block; count++) {
		const struct node *last = &nodes[count - 1];
		bool sets_frame = count > 1 && !has_frame &&
				  idiom_sets_frame_pointer(planner->code, &last->instruction);
		if ((count > 1 && last->site) ||
		    !(sets_frame || idiom_is_push(planner->code, &last->instruction)))
			return;
		has_frame |= sets_frame;
		offer_patches(planner, from, count, allows_short);
	}
}

static void find_paths(struct planner *planner, bool allows_short)
{
	struct node *nodes = planner->nodes.items;
	vec_for_each(node, &planner->nodes)
		node->paths[0] = node->paths[1] = (struct path){ .cost = UINT64_MAX / 2 };
	nodes[0].paths[0].cost = 0;
	for (size_t i = 0; i + 1 < planner->nodes.count; i++) {
		uint64_t loss = code_has(planner->code, MARK_ENTRY, nodes[i].instruction.address)
					? COST_UNSERVED_ENTRY
					: COST_UNSERVED;
		for (int served = 0; served < 2; served++) {
			uint64_t cost = nodes[i].paths[served].cost + (nodes[i].site && !served ? loss : 0);
			offer(&nodes[i + 1].paths[0],
			      (struct path){ .cost = cost, .from = i, .from_served = served });
		}
		offer_patches(planner, i, 0, allows_short);
		offer_patches_after_prologue(planner, i, allows_short);
	}
}

static struct patch patch_of(const struct planner *planner, const struct path *path, size_t end)
{
	const struct node *nodes = planner->nodes.items;
	size_t first = path->from + path->skipped;
	struct patch patch = { .start = nodes[first].instruction.address };
	patch.prologue_size = (uint8_t)(patch.start - nodes[path->from].instruction.address);
	patch.way = path->is_short ? PATCH_SHORT_JUMP : end - first > 1 ? PATCH_WINDOW : PATCH_INSTRUCTION;
	patch.end = MAX(nodes[end - 1].instruction.end,
			patch.start + (path->is_short ? MACHINE_SHORT_JUMP_SIZE : MACHINE_JUMP_SIZE));
	return patch;
}

/* Adds the patches of the cheapest path. Returns the node whose short jump found no padding left, if any. */
static struct node *follow_path(struct planner *planner)
{
	struct node *nodes = planner->nodes.items;
	bool served = false;
	for (size_t at = planner->nodes.count - 1; at;) {
		const struct path *path = &nodes[at].paths[served];
		if (path->is_patch) {
			struct patch patch = patch_of(planner, path, at);
			claim(planner, nodes[at - 1].instruction.end, patch.end, CLAIM_OVERHANG);
			if (path->is_short) {
				patch.island = find_island(planner, patch.start);
				if (!patch.island)
					return &nodes[path->from + path->skipped];
				claim(planner, patch.island, patch.island + MACHINE_JUMP_SIZE, CLAIM_ISLAND);
			}
			vec_push(planner->patches, patch);
		}
		served = path->from_served;
		at = path->from;
	}
	return NULL;
}

static void plan_with_short_jumps(struct planner *planner)
{
	size_t kept = planner->patches->count;
	for (;;) {
		find_paths(planner, true);
		struct node *starved = follow_path(planner);
		if (!starved)
			return;
		starved->has_no_island = true;
		while (planner->patches->count > kept) {
			const struct patch *patch = &planner->patches->items[--planner->patches->count];
			if (patch->way == PATCH_SHORT_JUMP)
				claim(planner, patch->island, patch->island + MACHINE_JUMP_SIZE,
				      CLAIM_RELEASED);
		}
	}
}

static const char *obvious_refusal(const struct code *code, uint64_t address)
{
	if (!code_has(code, MARK_START, address))
		return "no instruction of a known function begins there";
	return padding_holds(code, address) ? "it is padding that never runs" : NULL;
}

static const char *refusal_of_unserved(const struct code *code, uint64_t address)
{
	struct instruction instruction;
	code_decode(code, address, &instruction);
	if (is_pinned(code, &instruction))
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
		       patches->items[next].start - patches->items[next].prologue_size <= site->address)
			next++;
		site->refusal = obvious_refusal(planner->code, site->address);
		if (site->refusal)
			continue;
		struct instruction before;
		uint64_t end = next ? patches->items[next - 1].end : 0;
		if (site->address < end || (next && site->address == end && !site->must_move &&
					    is_mid_block(planner->code, site->address, &before)))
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
		sites[i].refusal = obvious_refusal(code, sites[i].address);
		sites[i].patch = 0;
	}
	for (size_t first = 0, end; first < site_count; first = end) {
		end = first + 1;
		if (sites[first].refusal)
			continue;
		end = load_cluster(&planner, first, site_count);
		size_t kept = patches->count;
		find_paths(&planner, false);
		/* Even a cluster that is planned again keeps the padding that its jumps extend into. */
		follow_path(&planner);
		if (vec_last(&planner.nodes)->paths[0].cost >= COST_UNSERVED) {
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
		load_cluster(&planner, *first, site_count);
		plan_with_short_jumps(&planner);
	}
	if (!assign_patches(&planner, site_count) || any_hides_place(&planner, 0)) {
		hosts_serve(code, sites, site_count, patches);
		assign_patches(&planner, site_count);
	}
	vec_deinit(&planner.nodes);
	map_deinit(&planner.claims);
}
