/*
 * Decides which bytes of the text are instructions, since to patch data would corrupt it. The unwinding
 * tables are believed first, then the sizes of symbols. The *gaps* between those may be data, as in
 * libcrypto, so they are decoded only from where known code leads into them.
 *
 * There are two exceptions. In an object that was built without unwinding tables, as musl is, every gap is
 * tried. In any other, a gap is tried if it seems to hold a system call: a function that is only called
 * through a pointer may be there, and Sonde has to hook its call.
 */
#include "arch/analysis/regions.h"

#include "arch/analysis/idioms.h"
#include "base/sort.h"

/* So many bytes of data hardly ever decode as plausible instructions. */
#define CONVINCING_SIZE 256

static int longest_first(const void *a, const void *b)
{
	return COMPARE(((const struct code_extent *)b)->end, ((const struct code_extent *)a)->end);
}

/* How far a region that begins at `start` can reach; `start` itself if none can begin there. */
static uint64_t room_from(const struct code *code, uint64_t start, uint64_t end)
{
	const struct code_range *range = ranges_at(&code->scanned, start);
	return range && end > start ? code_next_marked(code, MARK_COVERED, start, MIN(end, range->end))
				    : start;
}

static bool add_region(struct code *code, uint64_t start, uint64_t end)
{
	end = room_from(code, start, end);
	if (end == start)
		return false;
	vec_push(&code->regions, (struct region){ .start = start, .end = end });
	code_mark_range(code, MARK_COVERED, start, end);
	return true;
}

static bool is_frame(const struct code_extent *extent)
{
	return extent->kind == EXTENT_FRAME || extent->kind == EXTENT_SIGNAL_FRAME;
}

void regions_prepare(struct code *code)
{
	uint64_t framed = 0;
	uint64_t reached = 0;
	uint64_t total = 0;
	vec_sort_by(&code->description.extents, start, longest_first);
	vec_for_each(extent, &code->description.extents) {
		const struct code_range *text = is_frame(extent) ? code_text_at(code, extent->start) : NULL;
		if (text && extent->start >= reached && extent->end > extent->start) {
			reached = MIN(extent->end, text->end);
			framed += reached - extent->start;
		}
	}
	vec_for_each(text, &code->description.texts)
		total += text->end - text->start;
	code->lacks_frames = framed < total / 2;
}

static void add_frames(struct code *code)
{
	vec_for_each(extent, &code->description.extents) {
		uint64_t start = extent->start;
		if (!is_frame(extent) || !code_is_scanned(code, start))
			continue;
		if (extent->kind == EXTENT_SIGNAL_FRAME) {
			code_mark_range(code, MARK_PINNED, start, extent->end);
			/*
			 * The entry begins a byte early, for unwinders that look up the byte before a return
			 * address.
			 */
			if (idiom_signal_return(code, start + 1))
				start++;
		}
		add_region(code, start, extent->end);
		code_mark(code, MARK_FROM_OUTSIDE, start);
	}
}

static void add_symbols(struct scan *scan)
{
	vec_for_each(extent, &scan->code->description.extents) {
		if (is_frame(extent) || !code_is_scanned(scan->code, extent->start))
			continue;
		add_region(scan->code, extent->start, extent->end);
		sweep_add_target(scan, extent->start);
		code_mark(scan->code, MARK_FROM_OUTSIDE, extent->start);
		if (extent->kind == EXTENT_FUNCTION)
			code_mark(scan->code, MARK_ENTRY, extent->start);
	}
}

static bool is_plausible(const struct code *code, const struct instruction *instruction)
{
	if (instruction->traits & TRAIT_IMPLAUSIBLE)
		return false;
	/* A call to a weak function that is absent leads to address 0. */
	return !instruction_is_direct(instruction) || !instruction->target ||
	       code_text_at(code, instruction->target);
}

/*
 * Where the undescribed code that begins at `start` ends: at the first instruction that does not go on.
 * What follows a call may be anything, as the call may never return.
 */
static uint64_t measure_code(const struct code *code, uint64_t start, uint64_t *stopped)
{
	const struct code_range *range = ranges_at(&code->scanned, start);
	uint64_t certain = start;
	struct instruction instruction = { .end = start };
	for (*stopped = start; range; *stopped = instruction.end) {
		uint64_t at = instruction.end;
		if (at == range->end || code_has(code, MARK_COVERED, at) ||
		    (at > start && code_has(code, MARK_ENTRY, at)))
			return at;
		if (!code_decode(code, at, &instruction) || !is_plausible(code, &instruction))
			break;
		/* An excerpt can end in the middle of an instruction. */
		if (instruction.end > range->end && range->end != code_text_at(code, at)->end)
			return at;
		if (instruction.end > range->end ||
		    code_next_marked(code, MARK_COVERED, at, instruction.end) != instruction.end)
			break;
		if (!instruction_goes_on(&instruction) || instruction.flow == FLOW_TRAP)
			return instruction.end;
		if (instruction_is_call(&instruction))
			certain = instruction.end;
	}
	return certain;
}

/* Makes a region of the code at `start`, if there is any. Returns how far the bytes were looked at. */
static uint64_t discover(struct scan *scan, uint64_t start)
{
	uint64_t stopped;
	if (add_region(scan->code, start, measure_code(scan->code, start, &stopped))) {
		struct region *region = vec_last(&scan->code->regions);
		region->is_discovered = true;
		sweep_region(scan, region);
		return region->end;
	}
	return stopped;
}

static void follow_seeds(struct scan *scan)
{
	while (scan->seeds.count)
		discover(scan, scan->seeds.items[--scan->seeds.count]);
}

static uint64_t skip_filler(const struct code *code, uint64_t at, uint64_t end)
{
	struct instruction instruction;
	while (at < end && code_decode(code, at, &instruction) && (instruction.traits & TRAIT_FILLER) &&
	       instruction.end <= end)
		at = instruction.end;
	return at;
}

/* Makes regions of the bytes from `start` on, for as long as they look like code. */
static void try_gap(struct scan *scan, uint64_t start)
{
	for (uint64_t at = start;;) {
		at = skip_filler(scan->code, at, room_from(scan->code, at, at + MACHINE_MIN_PAGE));
		if (code_has(scan->code, MARK_COVERED, at))
			return;
		uint64_t end = discover(scan, at);
		if (!code_has(scan->code, MARK_COVERED, at))
			return;
		at = end;
	}
}

static void try_all_gaps(struct scan *scan)
{
	vec_for_each(range, &scan->code->scanned)
		try_gap(scan, range->start);
	for (size_t i = 0; i < scan->code->regions.count; i++) {
		try_gap(scan, scan->code->regions.items[i].end);
		follow_seeds(scan);
	}
}

/* Where the bytes before `address` that are in no region begin, but not below `lowest`. */
static uint64_t gap_start(const struct code *code, uint64_t address, uint64_t lowest)
{
	while (address > lowest && !code_has(code, MARK_COVERED, address - 1))
		address--;
	return address;
}

static enum likeness judge_stream(const struct code *code, uint64_t start, uint64_t address)
{
	bool branches = false;
	struct instruction at = { .end = start };
	while (at.end < address) {
		if (!code_decode(code, at.end, &at) || !is_plausible(code, &at))
			return LIKE_DATA;
		branches |= at.flow == FLOW_RETURN || instruction_is_direct(&at);
	}
	return at.end != address ? LIKE_DATA : branches ? LIKE_CODE : LIKE_EITHER;
}

enum likeness regions_judge_gap(const struct code *code, uint64_t address)
{
	uint64_t room = address - code_text_at(code, address)->start;
	uint64_t start = gap_start(code, address, address - MIN(room, CONVINCING_SIZE));
	if (address - start < CONVINCING_SIZE)
		return judge_stream(code, start, address) == LIKE_DATA ? LIKE_DATA : LIKE_EITHER;
	/* If it is code, an instruction begins at one of these bytes. */
	enum likeness best = LIKE_DATA;
	for (uint64_t at = start; at < start + MACHINE_INSTRUCTION_LIMIT && best != LIKE_CODE; at++) {
		enum likeness likeness = judge_stream(code, at, address);
		best = MAX(best, likeness);
	}
	return best;
}

/* Tries the gap from its start, and from the end of each region that turns up in it. */
static void try_whole_gap(struct scan *scan, struct code_range gap)
{
	size_t next = scan->code->regions.count;
	try_gap(scan, gap.start);
	for (follow_seeds(scan); next < scan->code->regions.count; follow_seeds(scan)) {
		uint64_t end = scan->code->regions.items[next++].end;
		if (end > gap.start && end < gap.end)
			try_gap(scan, end);
	}
}

static void try_gaps_with_system_calls(struct scan *scan, const struct code_range *range)
{
	const struct code *code = scan->code;
	size_t size = range->end - range->start;
	const uint8_t *bytes = code_bytes(code, range->start, size);
	for (size_t at = 0; (at = idiom_find_syscall(bytes, at, size)) < size; at++) {
		uint64_t address = range->start + at;
		if (code_has(code, MARK_COVERED, address) || regions_judge_gap(code, address) != LIKE_CODE)
			continue;
		struct code_range gap = { gap_start(code, address, range->start),
					  code_next_marked(code, MARK_COVERED, address, range->end) };
		try_whole_gap(scan, gap);
		at = gap.end - 1 - range->start;
	}
}

/* glibc's clone ends its unwinding entry before its system call, and so runs on into undescribed code. */
static bool continues(const struct code *code, const struct region *last, const struct region *region)
{
	struct instruction before;
	if (!region->is_discovered || code_has(code, MARK_ENTRY, region->start) ||
	    ranges_at(&code->scanned, last->start) != ranges_at(&code->scanned, region->start))
		return false;
	if (last->is_discovered)
		return skip_filler(code, last->end, region->start) == region->start;
	return last->end == region->start && code_decode_before(code, last->end, &before) &&
	       before.flow == FLOW_NEXT && !(before.traits & TRAIT_FILLER);
}

/* Discovery finds a function block by block; this puts the blocks, and the filler between them, together. */
static void merge_discovered(struct code *code)
{
	size_t kept = 0;
	vec_for_each(region, &code->regions) {
		struct region *last = kept ? &code->regions.items[kept - 1] : NULL;
		if (!last || !continues(code, last, region)) {
			code->regions.items[kept++] = *region;
			continue;
		}
		struct instruction filler;
		for (uint64_t at = last->end; at < region->start && code_decode(code, at, &filler);
		     at = filler.end)
			code_mark(code, MARK_START, at);
		code_mark_range(code, MARK_COVERED, last->end, region->start);
		last->end = region->end;
	}
	code->regions.count = kept;
}

/* Keeps the edges that still lead out of their region, now that regions are merged. */
static void keep_outgoing_edges(struct code *code)
{
	size_t kept = 0;
	vec_for_each(edge, &code->edges) {
		const struct region *region = code_region_at(code, edge->from);
		if (edge->to >= region->start && edge->to < region->end)
			continue;
		code_mark(code, MARK_FROM_OUTSIDE, edge->to);
		code->edges.items[kept++] = *edge;
	}
	code->edges.count = kept;
}

void regions_find(struct scan *scan)
{
	struct code *code = scan->code;
	add_frames(code);
	add_symbols(scan);
	vec_for_each(region, &code->regions)
		sweep_region(scan, region);
	follow_seeds(scan);
	if (code->lacks_frames) {
		try_all_gaps(scan);
	} else {
		vec_for_each(range, &code->scanned)
			try_gaps_with_system_calls(scan, range);
	}

	vec_sort_by(&code->regions, start, compare_addresses);
	merge_discovered(code);
	keep_outgoing_edges(code);
	vec_for_each(region, &code->regions) {
		code_mark(code, MARK_FROM_OUTSIDE, region->start);
		/* Until the loader has bound it, a slot leads into the middle of its PLT entry. */
		region->is_opaque |= code_is_plt(code, region->start);
	}
	vec_for_each(extent, &code->description.extents) {
		struct region *region =
			extent->kind == EXTENT_UNCALLED ? code_region_at(code, extent->start) : NULL;
		if (region && region->start == extent->start)
			region->is_uncalled = true;
	}
}
