#include "arch/analysis/code_map.h"

#include <string.h>

/* Decoding from different bytes nearly always falls onto the same instructions within the first distance. */
#define RESYNC_DISTANCE 64
#define RESYNC_DISTANCE_LIMIT 4096

void code_mark_range(struct code *code, enum mark mark, uint64_t start, uint64_t end)
{
	end = MIN(end, code->low + code->span);
	for (uint64_t at = MAX(start, code->low); at < end;) {
		uint64_t offset = at - code->low;
		uint64_t count = MIN(64 - offset % 64, end - at);
		code->marks[offset / 64][mark] |= UINT64_MAX >> (64 - count) << offset % 64;
		at += count;
	}
}

uint64_t code_next_marked(const struct code *code, enum mark mark, uint64_t start, uint64_t end)
{
	for (uint64_t at = MAX(start, code->low); at < end && code_spans(code, at);) {
		uint64_t offset = at - code->low;
		uint64_t bits = code->marks[offset / 64][mark] >> offset % 64;
		if (bits)
			return MIN(end, at + (uint64_t)__builtin_ctzll(bits));
		at += 64 - offset % 64;
	}
	return end;
}

const uint8_t *code_bytes(const struct code *code, uint64_t address, size_t size)
{
	struct cursor bytes = described_bytes(&code->description, address);
	return cursor_take(&bytes, size);
}

bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction)
{
	struct cursor bytes = described_bytes(&code->description, address);
	return bytes.at && decoder_decode(code->decoder, bytes.at, cursor_left(&bytes), address, instruction);
}

bool code_decode_before(const struct code *code, uint64_t address, struct instruction *instruction)
{
	for (uint64_t length = 1; length <= MACHINE_INSTRUCTION_LIMIT; length++) {
		if (code_has(code, MARK_START, address - length))
			return code_decode(code, address - length, instruction) &&
			       instruction->end == address;
	}
	return false;
}

bool code_next(const struct code *code, uint64_t end, struct instruction *instruction)
{
	return instruction->end < end && code_has(code, MARK_START, instruction->end) &&
	       code_decode(code, instruction->end, instruction);
}

/*
 * Where instructions differ in length, one of any MACHINE_INSTRUCTION_LIMIT bytes in a row begins one. So
 * this decodes from each of them, and an address that all the surviving streams pass is a true boundary.
 * Returns that address, or 0 if it is past `limit`. `heads` has a bit for each byte ahead at which a stream
 * goes on.
 */
static uint64_t resynchronise(const struct code *code, uint64_t at, uint64_t limit)
{
	struct instruction instruction;
	for (uint32_t heads = (1U << MACHINE_INSTRUCTION_LIMIT) - 1; heads && at <= limit;
	     heads >>= 1, at++) {
		if (heads == 1)
			return at;
		if ((heads & 1) && code_decode(code, at, &instruction))
			heads |= 1U << (instruction.end - at);
	}
	return 0;
}

uint64_t code_boundary_before(const struct code *code, uint64_t address)
{
	const struct code_range *known = ranges_at(&code->described, address) ?: code_text_at(code, address);
	for (uint64_t back = RESYNC_DISTANCE; known && back <= RESYNC_DISTANCE_LIMIT; back *= 4) {
		uint64_t boundary = address - known->start <= back
					    ? known->start
					    : resynchronise(code, address - back, address);
		if (boundary)
			return boundary;
	}
	return 0;
}

struct region *code_region_at(const struct code *code, uint64_t address)
{
	size_t below = COUNT_BELOW(&code->regions, address + 1);
	return below && address < code->regions.items[below - 1].end ? &code->regions.items[below - 1] : NULL;
}

const struct code_range *code_text_at(const struct code *code, uint64_t address)
{
	return ranges_at(&code->description.texts, address);
}

bool code_is_plt(const struct code *code, uint64_t address)
{
	vec_for_each(range, &code->description.plt) {
		if (range->start <= address && address < range->end)
			return true;
	}
	return false;
}

bool code_is_slot(const struct code *code, uint64_t address)
{
	const address_list *slots = &code->description.slots;
	size_t below = COUNT_BELOW(slots, address);
	return below < slots->count && slots->items[below] == address;
}

bool code_may_be_table(const struct code *code, uint64_t address)
{
	struct cursor bytes = described_bytes(&code->description, address);
	int64_t first = cursor_signed(&bytes, sizeof(int32_t));
	return first && code_spans(code, address + (uint64_t)first);
}

bool code_leads_into(const struct code *code, const struct region *from, uint64_t start, uint64_t end)
{
	struct edge_span edges = edges_from(&code->edges, from->start, from->end);
	vec_for_each(edge, &edges) {
		if (edge->to >= start && edge->to < end)
			return true;
	}
	return false;
}
