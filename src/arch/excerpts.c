/*
 * Decoding a browser takes seconds, while a program waits, and a few probes need only a few functions. So a
 * large object is scanned in *excerpts*: ranges around the addresses that are asked about.
 *
 * The danger is a way into an excerpt from the code outside. Long branches, taken addresses and jump tables
 * come from references.c, which errs on the side of too many. Short branches come from nearby, so what lies
 * near an excerpt's edge is *cut*, and not believed. And a function's other parts, or the functions that jump
 * into its middle, can make it opaque or share its exits. Each of these is a *loose end* of a region. The
 * excerpts grow, and are scanned afresh, until the regions in question have none.
 *
 * Once that has cost half as much as a scan of everything would, everything is scanned.
 */
#include "arch/excerpts.h"

#include "arch/references.h"
#include "arch/scan.h"

/* A patch, its padding and its host lie this near to their site, and a short branch to its target. */
#define MARGIN 512
#define FIRST_RADIUS 4096
/* Going through the references takes as long as decoding this share of the text. */
#define COST_OF_REFERENCES 256
#define EXPECTED_JUMPS 8 /* how long a chain of tail calls code_expect() follows */

struct excerpts {
	range_list wanted;
	link_list entrances;  /* the jumps from outside that lead to no entry */
	link_list loose_ends; /* from a region to an address that it needs scanned; sorted */
	uint64_t cost;	      /* so far, in bytes decoded */
};

void excerpts_destroy(struct excerpts *excerpts)
{
	if (!excerpts)
		return;
	vec_deinit(&excerpts->wanted);
	vec_deinit(&excerpts->entrances);
	vec_deinit(&excerpts->loose_ends);
	free(excerpts);
}

/* Whether a scan of everything would find an instruction that ends there and leads to `target`. */
static bool is_true_branch(const struct code *code, uint64_t end, uint64_t target)
{
	struct instruction at = { 0 };
	if (!code->lacks_frames && !ranges_at(&code->described, end - 1))
		return false;
	for (at.end = code_boundary_before(code, end - 1); at.end && at.end < end;) {
		if (!code_decode(code, at.end, &at))
			return false;
	}
	return at.end == end && at.target == target &&
	       (at.flow == FLOW_CALL || instruction_is_direct_jump(&at));
}

static void mark_branches(struct scan *scan, const struct far_branch *branches, size_t count, bool are_calls)
{
	struct code *code = scan->code;
	for (size_t i = 0; i < count; i++) {
		uint64_t end = code->low + branches[i].end;
		uint64_t target = code->low + branches[i].target;
		if (!code_is_scanned(code, target) ||
		    (code_is_scanned(code, end - 1) && code_is_scanned(code, end - JUMP_SIZE - 1) &&
		     code_is_scanned(code, end)))
			continue;
		code_mark(code, MARK_FOREIGN, target);
		if (code_has(code, MARK_ENTRY, target) || !is_true_branch(code, end, target))
			continue;
		scan_add_target(scan, target);
		if (are_calls)
			code_mark(code, MARK_ENTRY, target);
		else
			vec_push(&code->excerpts->entrances, (struct code_link){ end - 1, target });
	}
}

void excerpts_mark_entrances(struct scan *scan)
{
	struct code *code = scan->code;
	const struct references *references = code->references;
	code->excerpts->entrances.count = 0;
	vec_for_each(range, &code->scanned) {
		for (uint64_t i = (range->start - code->low) / 64; i <= (range->end - code->low) / 64; i++) {
			code->marks[i][MARK_FOREIGN] |= references->stored[i];
			code->marks[i][MARK_TAKEN] |= references->stored[i];
		}
	}
	mark_branches(scan, references->calls.items, references->calls.count, true);
	mark_branches(scan, references->jumps.items, references->jumps.count, false);
	vec_for_each(pad, &code->description.landing_pads) {
		if (code_is_scanned(code, pad->to) && !code_is_scanned(code, pad->from))
			vec_push(&code->excerpts->entrances, *pad);
	}
}

static struct code_range widen(struct code_range range, uint64_t by)
{
	return (struct code_range){ range.start - MIN(range.start, by),
				    range.end + MIN(UINT64_MAX - range.end, by) };
}

/* The first byte of text in the range that is not scanned, or 0. */
static uint64_t first_unscanned(const struct code *code, struct code_range range)
{
	vec_for_each(text, &code->description.texts) {
		uint64_t start = MAX(range.start, text->start);
		uint64_t end = MIN(range.end, text->end);
		const struct code_range *scanned = start < end ? ranges_at(&code->scanned, start) : NULL;
		if (start < end && (!scanned || scanned->end < end))
			return scanned ? scanned->end : start;
	}
	return 0;
}

/* The region at `from` needs all of the one at `to`, which may not be known yet. */
static void need_region(struct code *code, uint64_t from, uint64_t to)
{
	const struct region *region = code_region_at(code, to);
	struct code_range range = { region ? region->start : to, region ? region->end : to + 1 };
	uint64_t missing = first_unscanned(code, widen(range, MARGIN));
	if (missing)
		vec_push(&code->excerpts->loose_ends, (struct code_link){ from, missing });
}

static void find_loose_ends(struct code *code)
{
	struct excerpts *excerpts = code->excerpts;
	excerpts->loose_ends.count = 0;
	vec_for_each(region, &code->regions)
		need_region(code, region->start, region->start);
	vec_for_each(link, &code->links) {
		if (code_is_linkage(code, link->to) || code_is_linkage(code, link->from))
			continue;
		/* Of a tail call's target, it is enough to know that it is an entry. */
		if (code_has(code, MARK_ENTRY, link->to) && code_has(code, MARK_START, link->to))
			continue;
		need_region(code, link->from, link->to);
		need_region(code, link->to, link->from);
	}
	vec_for_each(entrance, &excerpts->entrances) {
		if (!code_has(code, MARK_ENTRY, entrance->to) && !code_is_linkage(code, entrance->to))
			need_region(code, entrance->to, entrance->from);
	}
	links_sort(&excerpts->loose_ends);
}

static void want(struct code *code, struct code_range range, uint64_t radius)
{
	vec_push(&code->excerpts->wanted, widen(range, radius));
}

static void want_missing(struct code *code, struct code_range range, uint64_t radius)
{
	range = widen(range, MARGIN);
	if (first_unscanned(code, range)) {
		want(code, range, radius);
		return;
	}
	const struct region *first = code_region_at(code, range.start);
	const struct region *last = code_region_at(code, range.end - 1);
	struct region all = { .start = first ? first->start : range.start,
			      .end = last ? last->end : range.end };
	size_t count;
	const struct code_link *ends = links_from(&code->excerpts->loose_ends, &all, &count);
	for (size_t i = 0; i < count; i++)
		want(code, (struct code_range){ ends[i].to, ends[i].to + 1 }, radius);
}

/* An excerpt holds a described function whole, and begins at an instruction. Returns their size. */
static uint64_t fit_excerpts(struct code *code, range_list *fitted)
{
	range_list *wanted = &code->excerpts->wanted;
	uint64_t size = 0;
	ranges_merge(wanted, true);
	vec_for_each(text, &code->description.texts) {
		scoped_vec range_list own = { 0 };
		vec_for_each(range, wanted) {
			uint64_t start = MAX(range->start, text->start);
			uint64_t end = MIN(range->end, text->end);
			if (start >= end)
				continue;
			start = code_boundary_before(code, start) ?: start;
			const struct code_range *first = ranges_at(&code->described, start);
			const struct code_range *last = ranges_at(&code->described, end - 1);
			vec_push(&own, (struct code_range){ first ? MAX(first->start, text->start) : start,
							    last ? MIN(last->end, text->end) : end });
		}
		ranges_merge(&own, true);
		vec_for_each(range, &own) {
			vec_push(fitted, *range);
			size += range->end - range->start;
		}
	}
	return size;
}

enum outcome {
	UNCHANGED,
	GROWN,
	TOO_COSTLY,
};

static enum outcome grow(struct code *code, const struct code_range *ranges, size_t count)
{
	if (code->is_whole || !count)
		return UNCHANGED;
	if (code_references(code)->lacks_tables)
		return TOO_COSTLY;
	if (!code->excerpts)
		code->excerpts = xalloc(1, sizeof(*code->excerpts));
	struct excerpts *excerpts = code->excerpts;
	for (uint64_t radius = FIRST_RADIUS;; radius *= 2) {
		size_t known = excerpts->wanted.count;
		for (size_t i = 0; i < count; i++)
			want_missing(code, ranges[i], radius);
		if (excerpts->wanted.count == known)
			return radius == FIRST_RADIUS ? UNCHANGED : GROWN;
		scoped_vec range_list fitted = { 0 };
		excerpts->cost += fit_excerpts(code, &fitted) + code->span / COST_OF_REFERENCES;
		if (excerpts->cost > code->span / 2)
			return TOO_COSTLY;
		code_scan(code, &fitted);
		find_loose_ends(code);
	}
}

void code_examine_all(struct code *code)
{
	if (code->is_whole)
		return;
	excerpts_destroy(take(code->excerpts));
	code->is_whole = true;
	code_scan(code, &code->description.texts);
}

bool code_examine(struct code *code, const struct code_range *ranges, size_t count)
{
	enum outcome outcome = grow(code, ranges, count);
	if (outcome == TOO_COSTLY)
		code_examine_all(code);
	return outcome != UNCHANGED;
}

bool code_examine_at(struct code *code, uint64_t address)
{
	return code_examine(code, &(struct code_range){ address, address + 1 }, code_spans(code, address));
}

bool code_try_to_examine(struct code *code, const struct code_range *ranges, size_t count)
{
	if (grow(code, ranges, count) != TOO_COSTLY)
		return true;
	/* What was given up on must not make the next question scan everything. */
	if (code->excerpts) {
		code->excerpts->cost = code->excerpts->wanted.count = 0;
		vec_for_each(range, &code->scanned)
			vec_push(&code->excerpts->wanted, *range);
	}
	return false;
}

static void add_once(struct map *seen, range_list *ranges, struct code_range range)
{
	if (!map_get(seen, range.start))
		vec_push(ranges, range);
	map_put(seen, range.start, 1);
}

void code_expect(struct code *code, const uint64_t *addresses, size_t count, bool with_exits)
{
	scoped(map_deinit) struct map seen = { 0 };
	scoped_vec range_list ranges = { 0 };
	for (size_t i = 0; i < count && !code->is_whole; i++) {
		if (code_spans(code, addresses[i]))
			add_once(&seen, &ranges, (struct code_range){ addresses[i], addresses[i] + 1 });
	}
	for (size_t jumps = 0, done = 0; done < ranges.count; jumps++) {
		size_t end = ranges.count;
		code_examine(code, ranges.items + done, end - done);
		if (!with_exits || code->is_whole || jumps == EXPECTED_JUMPS)
			return;
		for (; done < end; done++) {
			const struct region *region = code_region_at(code, ranges.items[done].start);
			if (!region)
				continue;
			add_once(&seen, &ranges, (struct code_range){ region->end - 1, region->end });
			size_t link_count;
			const struct code_link *links = links_from(&code->links, region, &link_count);
			for (size_t i = 0; i < link_count; i++) {
				if (code_spans(code, links[i].to) && !code_is_linkage(code, links[i].to))
					add_once(&seen, &ranges,
						 (struct code_range){ links[i].to, links[i].to + 1 });
			}
		}
	}
}
