/*
 * A short jump needs an island within its reach, and there may be no padding there. But once a window of
 * instructions has moved to its trampoline, its bytes after the jump never run, and can hold the island. Such
 * a window is a *host*, and the short jump is its *guest*. A window that a probe needs anyway is used if one
 * is in reach. Otherwise some instructions are moved for this purpose alone.
 */
#include "arch/patch/hosts.h"

#include "arch/analysis/padding.h"
#include "arch/patch/movable.h"

/* What a byte is used for. A spare one has the index of its host added. */
enum use {
	USE_NONE,
	USE_TAKEN,
	USE_SPARE,
};

struct hosting {
	const struct code *code;
	patch_list *patches;
	struct map uses; /* by byte */
};

static void set_use(struct hosting *hosting, uint64_t start, uint64_t end, uint64_t use)
{
	for (uint64_t at = start; at < end; at++)
		map_put(&hosting->uses, at, use);
}

static bool has_use(const struct hosting *hosting, uint64_t start, uint64_t end, uint64_t use)
{
	while (start < end && map_get(&hosting->uses, start) == use)
		start++;
	return start >= end;
}

static void note_patch(struct hosting *hosting, size_t index)
{
	const struct patch *patch = &hosting->patches->items[index];
	set_use(hosting, patch->start - patch->prologue_size, patch->end, USE_TAKEN);
	if (patch->way == PATCH_SHORT_JUMP)
		set_use(hosting, patch->island, patch->island + MACHINE_JUMP_SIZE, USE_TAKEN);
	else
		set_use(hosting, patch->start + MACHINE_JUMP_SIZE, patch->end, USE_SPARE + index);
}

static void add_patch(struct hosting *hosting, struct patch patch)
{
	vec_push(hosting->patches, patch);
	note_patch(hosting, hosting->patches->count - 1);
}

static bool is_free(const struct hosting *hosting, const struct instruction *instruction)
{
	return is_movable(hosting->code, instruction) &&
	       has_use(hosting, instruction->address, instruction->end, USE_NONE);
}

static bool can_begin_at(const struct hosting *hosting, uint64_t address, struct instruction *first)
{
	return code_has(hosting->code, MARK_START, address) && code_decode(hosting->code, address, first) &&
	       is_free(hosting, first) && !padding_holds(hosting->code, address);
}

/* Advances to the next instruction, if one window can hold both. */
static bool extend(const struct hosting *hosting, struct instruction *last)
{
	struct instruction next;
	if (!is_mid_block(hosting->code, last->end, &next) || !code_decode(hosting->code, last->end, &next) ||
	    !is_free(hosting, &next))
		return false;
	*last = next;
	return true;
}

/* Chooses what a short jump at the site replaces: the whole of a small block, which may hold more sites. */
static bool fit_short_jump(const struct hosting *hosting, uint64_t site, struct patch *patch)
{
	struct instruction at;
	struct instruction last;
	if (!can_begin_at(hosting, site, &last))
		return false;
	*patch = (struct patch){ .way = PATCH_SHORT_JUMP, .start = site };
	while (site - patch->start < MACHINE_JUMP_SIZE && is_mid_block(hosting->code, patch->start, &at) &&
	       is_free(hosting, &at))
		patch->start = at.address;
	for (bool grows = true; grows && last.end - site < MACHINE_JUMP_SIZE;)
		grows = extend(hosting, &last);
	patch->end = MAX(last.end, patch->start + MACHINE_SHORT_JUMP_SIZE);
	return !crosses_page(patch->start, MACHINE_SHORT_JUMP_SIZE) &&
	       patch->end <= padding_end(hosting->code, &last) &&
	       has_use(hosting, last.end, patch->end, USE_NONE);
}

/* `reach` holds the addresses that the short jump can lead to. */
static bool find_spare_bytes(const struct hosting *hosting, struct code_range reach, struct patch *guest)
{
	for (uint64_t at = reach.start; at < reach.end; at++) {
		uint64_t use = map_get(&hosting->uses, at);
		if (use < USE_SPARE || !has_use(hosting, at, at + MACHINE_JUMP_SIZE, use) ||
		    crosses_page(at, MACHINE_JUMP_SIZE))
			continue;
		const struct patch *host = &hosting->patches->items[use - USE_SPARE];
		guest->island = at;
		guest->host = (struct code_range){ host->start, host->end };
		return true;
	}
	return false;
}

/* The cost of the shortest host that begins at `start`, or COST_UNSERVED. */
static uint64_t measure_host(const struct hosting *hosting, uint64_t start, struct patch *host)
{
	struct instruction last;
	if (crosses_page(start, 2 * MACHINE_JUMP_SIZE) || !can_begin_at(hosting, start, &last))
		return COST_UNSERVED;
	uint64_t cost = cost_of_moving(&last);
	while (last.end - start < 2 * MACHINE_JUMP_SIZE) {
		if (!extend(hosting, &last))
			return COST_UNSERVED;
		cost += cost_of_moving(&last);
	}
	*host = (struct patch){ .way = last.address == start ? PATCH_INSTRUCTION : PATCH_WINDOW,
				.start = start,
				.end = last.end };
	for (uint64_t jump = start; jump < start + 2 * MACHINE_JUMP_SIZE; jump += MACHINE_JUMP_SIZE)
		cost += hides_breakpoint_place(hosting->code, jump, MACHINE_JUMP_SIZE) ? COST_BREAKPOINT : 0;
	return cost;
}

static bool add_host(struct hosting *hosting, struct code_range reach, uint64_t cost_limit)
{
	struct patch best = { 0 };
	uint64_t lowest = cost_limit;
	for (uint64_t room = MAX(reach.start, MACHINE_JUMP_SIZE); room < reach.end; room++) {
		struct patch host;
		uint64_t cost = measure_host(hosting, room - MACHINE_JUMP_SIZE, &host);
		if (cost < lowest) {
			lowest = cost;
			best = host;
		}
	}
	if (lowest < cost_limit)
		add_patch(hosting, best);
	return lowest < cost_limit;
}

static struct code_range reach_of(const struct patch *guest)
{
	uint64_t from = guest->start + MACHINE_SHORT_JUMP_SIZE;
	return (struct code_range){ from - MIN(from, MACHINE_SHORT_JUMP_BACK),
				    from + MACHINE_SHORT_JUMP_FORWARD + 1 };
}

static void serve(struct hosting *hosting, uint64_t site)
{
	struct patch guest;
	if (!fit_short_jump(hosting, site, &guest))
		return;
	struct code_range reach = reach_of(&guest);
	set_use(hosting, guest.start, guest.end, USE_TAKEN);
	if (find_spare_bytes(hosting, reach, &guest) ||
	    (add_host(hosting, reach, COST_UNSERVED) && find_spare_bytes(hosting, reach, &guest)))
		add_patch(hosting, guest);
}

/* Turns a jump that hides a line into a short one, with a new host that hides none. */
static void shorten(struct hosting *hosting, size_t index)
{
	struct patch guest = hosting->patches->items[index];
	if (guest.way != PATCH_WINDOW || !patch_hides_line(hosting->code, &guest) ||
	    hides_breakpoint_place(hosting->code, guest.start, MACHINE_SHORT_JUMP_SIZE) ||
	    guest.end - guest.start >= 2 * MACHINE_JUMP_SIZE ||
	    !add_host(hosting, reach_of(&guest), COST_BREAKPOINT))
		return;
	const struct patch *host = vec_last(hosting->patches);
	guest.way = PATCH_SHORT_JUMP;
	guest.host = (struct code_range){ host->start, host->end };
	guest.island = host->start + MACHINE_JUMP_SIZE;
	hosting->patches->items[index] = guest;
	note_patch(hosting, index);
}

void hosts_serve(const struct code *code, const struct patch_site *sites, size_t site_count,
		 patch_list *patches)
{
	struct hosting hosting = { .code = code, .patches = patches };
	size_t planned = patches->count;
	for (size_t i = 0; i < planned; i++)
		note_patch(&hosting, i);
	for (size_t i = 0; i < site_count; i++) {
		if (sites[i].refusal)
			serve(&hosting, sites[i].address);
	}
	for (size_t i = 0; i < planned; i++)
		shorten(&hosting, i);
	map_deinit(&hosting.uses);
}
