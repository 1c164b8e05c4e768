/*
 * Decoding all of a browser takes seconds, while the program waits, and a few probes need only a few
 * functions. So of a large object only *excerpts* are scanned: ranges around the addresses that are asked
 * about.
 *
 * The danger is to miss a jump into an excerpt from the code outside. Long branches, taken addresses and jump
 * tables come from references.c, which finds too many but never too few. Short branches come from nearby, so
 * nothing within MARGIN of an excerpt's end is relied on. A function's other parts, and the functions that
 * jump into its middle, can make it opaque or share its exits, so they must be scanned too. Each unscanned
 * address that a region depends on in these ways is a *need*. The excerpts grow, and are scanned afresh,
 * until the regions in question have no needs.
 *
 * Once that has cost half as much as a scan of everything would, everything is scanned.
 */
#include "arch/analysis/partial_scan.h"

#include "arch/analysis/references.h"
#include "arch/analysis/scan.h"

/* A patch, its island and its host lie this near to their site, and a short branch to its target. */
#define MARGIN 512
#define FIRST_RADIUS 4096
/* Each round goes through the references, which takes as long as decoding 1/256 of the text. */
#define COST_OF_REFERENCES 256
#define EXPECTED_JUMPS 8 /* how long a chain of tail calls code_expect() follows */

struct partial_scan {
	range_list wanted;
	edge_list needs; /* from a region to an address that it needs scanned; sorted */
	uint64_t cost;	 /* so far, in bytes decoded */
};

void partial_scan_destroy(struct partial_scan *partial)
{
	if (!partial)
		return;
	vec_deinit(&partial->wanted);
	vec_deinit(&partial->needs);
	free(partial);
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
		vec_push(&code->partial->needs, (struct code_edge){ from, missing });
}

static void find_needs(struct code *code)
{
	struct partial_scan *partial = code->partial;
	partial->needs.count = 0;
	vec_for_each(region, &code->regions)
		need_region(code, region->start, region->start);
	vec_for_each(edge, &code->edges) {
		if (code_is_plt(code, edge->to) || code_is_plt(code, edge->from))
			continue;
		/* Of a tail call's target, it is enough to know that it is an entry. */
		if (code_has(code, MARK_ENTRY, edge->to) && code_has(code, MARK_START, edge->to))
			continue;
		need_region(code, edge->from, edge->to);
		need_region(code, edge->to, edge->from);
	}
	vec_for_each(edge, &code->incoming) {
		if (!code_has(code, MARK_ENTRY, edge->to) && !code_is_plt(code, edge->to))
			need_region(code, edge->to, edge->from);
	}
	edges_sort(&partial->needs);
}

static void want(struct code *code, struct code_range range, uint64_t radius)
{
	vec_push(&code->partial->wanted, widen(range, radius));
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
	struct edge_span needs = edges_from(&code->partial->needs, first ? first->start : range.start,
					    last ? last->end : range.end);
	vec_for_each(need, &needs)
		want(code, (struct code_range){ need->to, need->to + 1 }, radius);
}

/*
 * Widens the wanted ranges to hold described functions whole, and to begin at instructions. Returns their
 * size.
 */
static uint64_t fit_excerpts(struct code *code, range_list *fitted)
{
	range_list *wanted = &code->partial->wanted;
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
	if (!code->partial)
		code->partial = xalloc(1, sizeof(*code->partial));
	struct partial_scan *partial = code->partial;
	for (uint64_t radius = FIRST_RADIUS;; radius *= 2) {
		size_t known = partial->wanted.count;
		for (size_t i = 0; i < count; i++)
			want_missing(code, ranges[i], radius);
		if (partial->wanted.count == known)
			return radius == FIRST_RADIUS ? UNCHANGED : GROWN;
		scoped_vec range_list fitted = { 0 };
		partial->cost += fit_excerpts(code, &fitted) + code->span / COST_OF_REFERENCES;
		if (partial->cost > code->span / 2)
			return TOO_COSTLY;
		code_scan(code, &fitted);
		find_needs(code);
	}
}

void code_examine_all(struct code *code)
{
	if (code->is_whole)
		return;
	partial_scan_destroy(take(code->partial));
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
	/*
	 * Forgets the ranges that were too costly, or the next question would scan everything for their sake.
	 */
	if (code->partial) {
		code->partial->cost = code->partial->wanted.count = 0;
		vec_for_each(range, &code->scanned)
			vec_push(&code->partial->wanted, *range);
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
			struct edge_span edges = edges_from(&code->edges, region->start, region->end);
			vec_for_each(edge, &edges) {
				if (code_spans(code, edge->to) && !code_is_plt(code, edge->to))
					add_once(&seen, &ranges,
						 (struct code_range){ edge->to, edge->to + 1 });
			}
		}
	}
}
