#include "arch/analysis/padding.h"

/* Nothing reaches further into a run of padding than this. */
#define PADDING_LIMIT 256
#define ALIGNMENT_LIMIT 64

static bool is_untouched(const struct code *code, const struct instruction *filler)
{
	static const enum mark marks[] = { MARK_TARGET, MARK_FROM_OUTSIDE, MARK_PINNED };
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		if (code_next_marked(code, marks[i], filler->address, filler->end) != filler->end)
			return false;
	}
	const struct region *region = code_region_at(code, filler->address);
	return !region || !region->is_opaque;
}

/* A section's last function has no padding of its own, but the linker may have left some before the next. */
static uint64_t gap_end(const struct code *code, uint64_t start)
{
	vec_for_each(gap, &code->description.gaps) {
		if (gap->start != start || gap->end < start)
			continue;
		struct instruction all = { start, .end = MIN(gap->end, start + PADDING_LIMIT) };
		if (code_bytes(code, start, all.end - start) && is_untouched(code, &all))
			return all.end;
	}
	return start;
}

/* mold aligns each file's code with zeroes, which are fewer than the alignment that they reach. */
static uint64_t zeroes_end(const struct code *code, uint64_t start)
{
	struct instruction all = { start, .end = code_next_marked(code, MARK_COVERED, start,
								  start + ALIGNMENT_LIMIT) };
	uint64_t size = all.end - start;
	const uint8_t *bytes = size ? code_bytes(code, start, size) : NULL;
	if (!bytes || size >= (all.end & -all.end) || !code_has(code, MARK_COVERED, all.end) ||
	    code_text_at(code, start) != code_text_at(code, all.end))
		return start;
	for (size_t i = 0; i < size; i++) {
		if (bytes[i])
			return start;
	}
	return is_untouched(code, &all) ? all.end : start;
}

uint64_t padding_end(const struct code *code, const struct instruction *before)
{
	uint64_t end = before->end;
	if (instruction_goes_on(before))
		return end;
	const struct code_range *text = code_text_at(code, before->address);
	struct instruction filler;
	while (end - before->end < PADDING_LIMIT && code_decode(code, end, &filler) &&
	       (filler.traits & TRAIT_FILLER) && filler.end <= text->end && is_untouched(code, &filler))
		end = filler.end;
	return end == text->end ? gap_end(code, end) : zeroes_end(code, end);
}

bool padding_holds(const struct code *code, uint64_t address)
{
	struct instruction at;
	if (!code_decode(code, address, &at))
		return false;
	while (at.traits & TRAIT_FILLER) {
		if (address - at.address > PADDING_LIMIT || !code_decode_before(code, at.address, &at))
			return false;
	}
	return at.address < address && padding_end(code, &at) > address;
}
