#include "arch/code_map.h"

#include <inttypes.h>
#include <string.h>

#include "arch/excerpts.h"
#include "arch/references.h"
#include "arch/scan.h"

#define SPAN_LIMIT (UINT64_C(1) << 32)
#define ADDRESS_LIMIT (UINT64_C(1) << 62) /* so that no sum of an address and a distance wraps */
/* Streams of instructions that begin at different bytes nearly always meet within the first distance. */
#define MEETING_DISTANCE 64
#define MEETING_DISTANCE_LIMIT 4096

void code_description_deinit(struct code_description *description)
{
	vec_deinit(&description->segments);
	vec_deinit(&description->texts);
	vec_deinit(&description->gaps);
	vec_deinit(&description->linkage);
	vec_deinit(&description->fixed);
	vec_deinit(&description->extents);
	vec_deinit(&description->landing_pads);
	vec_deinit(&description->pointers);
	vec_deinit(&description->slots);
	if (description->destroy_context)
		description->destroy_context(description->context);
	*description = (struct code_description){ 0 };
}

void description_merge_extents(const struct code_description *description, range_list *covered)
{
	vec_for_each(extent, &description->extents) {
		if (extent->start < extent->end)
			vec_push(covered, (struct code_range){ extent->start, extent->end });
	}
	ranges_merge(covered, false);
}

/* For anything that begins with an address. */
static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* A kernel lies near the top, and leaves room above itself for its modules. */
static bool is_kernels(const struct code_range *text)
{
	return text->start > -ADDRESS_LIMIT && text->end < UINT64_MAX - INT32_MAX / 2;
}

/* Sorts the texts, and drops those that overlap another or have no bytes. */
static void tidy_texts(struct code *code)
{
	range_list *texts = &code->description.texts;
	vec_sort(texts, compare_addresses);
	size_t kept = 0;
	vec_for_each(text, texts) {
		if (text->start < text->end && (text->end < ADDRESS_LIMIT || is_kernels(text)) &&
		    code_bytes(code, text->start, text->end - text->start) &&
		    (!kept || texts->items[kept - 1].end <= text->start))
			texts->items[kept++] = *text;
	}
	texts->count = kept;
	if (kept) {
		code->low = texts->items[0].start;
		code->span = vec_last(texts)->end - code->low;
	}
}

struct error *code_create(struct code_description *description, struct code **created)
{
	scoped(code_destroy_at) struct code *code = xalloc(1, sizeof(*code));
	code->description = *description;
	*description = (struct code_description){ 0 };
	tidy_texts(code);
	if (code->span > SPAN_LIMIT)
		return error_new(ERROR_UNSUPPORTED, "its code is spread over more than 4 GB");
	vec_sort(&code->description.slots, compare_addresses);
	code->decoder = decoder_create();
	scan_prepare(code);
	if (code->description.is_large)
		description_merge_extents(&code->description, &code->described);
	else
		code_examine_all(code);
	*created = take(code);
	return NULL;
}

void code_destroy(struct code *code)
{
	code_description_deinit(&code->description);
	decoder_destroy(code->decoder);
	vec_deinit(&code->described);
	excerpts_destroy(code->excerpts);
	vec_deinit(&code->scanned);
	free(code->is_page_scanned);
	free(code->marks);
	vec_deinit(&code->scanned_syscalls);
	vec_deinit(&code->regions);
	vec_deinit(&code->links);
	vec_deinit(&code->side_doors);
	map_deinit(&code->table_jumps);
	arena_deinit(&code->arena);
	map_deinit(&code->functions);
	map_deinit(&code->refusals);
	references_destroy(code->references);
	vec_deinit(&code->syscalls);
	free(code);
}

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

const uint8_t *code_bytes_from(const struct code *code, uint64_t address, size_t *size)
{
	vec_for_each(segment, &code->description.segments) {
		uint64_t offset = address - segment->address;
		if (offset < segment->size) {
			*size = segment->size - offset;
			return segment->bytes + offset;
		}
	}
	*size = 0;
	return NULL;
}

const uint8_t *code_bytes(const struct code *code, uint64_t address, size_t size)
{
	size_t available;
	const uint8_t *bytes = code_bytes_from(code, address, &available);
	return size <= available ? bytes : NULL;
}

bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction)
{
	size_t size;
	const uint8_t *bytes = code_bytes_from(code, address, &size);
	return bytes && decoder_decode(code->decoder, bytes, size, address, instruction);
}

bool code_decode_before(const struct code *code, uint64_t address, struct instruction *instruction)
{
	for (uint64_t length = 1; length <= INSTRUCTION_SIZE_LIMIT; length++) {
		if (code_has(code, MARK_START, address - length))
			return code_decode(code, address - length, instruction) &&
			       instruction->end == address;
	}
	return false;
}

bool code_step(const struct code *code, uint64_t end, struct instruction *instruction)
{
	return instruction->end < end && code_has(code, MARK_START, instruction->end) &&
	       code_decode(code, instruction->end, instruction);
}

/*
 * One of any INSTRUCTION_SIZE_LIMIT bytes in a row begins an instruction. So where the streams from all of
 * them have met, the true stream is among them. Returns that place, or 0 if it is past `limit`.
 */
static uint64_t where_streams_meet(const struct code *code, uint64_t at, uint64_t limit)
{
	struct instruction instruction;
	for (uint32_t heads = (1U << INSTRUCTION_SIZE_LIMIT) - 1; heads && at <= limit; heads >>= 1, at++) {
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
	for (uint64_t back = MEETING_DISTANCE; known && back <= MEETING_DISTANCE_LIMIT; back *= 4) {
		uint64_t boundary = address - known->start <= back
					    ? known->start
					    : where_streams_meet(code, address - back, address);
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

bool code_is_linkage(const struct code *code, uint64_t address)
{
	vec_for_each(range, &code->description.linkage) {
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
	int32_t first;
	const uint8_t *bytes = code_bytes(code, address, sizeof(first));
	if (!bytes)
		return false;
	memcpy(&first, bytes, sizeof(first));
	return first && code_spans(code, address + (uint64_t)first);
}

const struct code_link *links_from(const link_list *links, const struct region *region, size_t *count)
{
	size_t first = COUNT_BELOW(links, region->start);
	*count = COUNT_BELOW(links, region->end) - first;
	return *count ? links->items + first : NULL;
}

struct error *code_check_instruction(struct code *code, uint64_t address)
{
	code_examine_at(code, address);
	if (code_has(code, MARK_START, address))
		return NULL;
	if (!code_text_at(code, address))
		return error_new(ERROR_NOT_FOUND, "0x%" PRIx64 " is not in the object's code", address);
	if (!code_region_at(code, address))
		return error_new(ERROR_NOT_FOUND,
				 "0x%" PRIx64 " is in no known function: it may be padding or data", address);
	struct instruction holder;
	for (uint64_t start = address - 1; address - start < INSTRUCTION_SIZE_LIMIT; start--) {
		if (code_has(code, MARK_START, start) && code_decode(code, start, &holder) &&
		    holder.end > address)
			return error_new(ERROR_USAGE,
					 "0x%" PRIx64
					 " is inside an instruction; the nearest begin at 0x%" PRIx64
					 " and 0x%" PRIx64,
					 address, holder.address, holder.end);
	}
	return error_new(ERROR_UNSUPPORTED,
			 "0x%" PRIx64 " comes after bytes of its function that are no known instruction",
			 address);
}

bool code_is_jumped_to(struct code *code, uint64_t address)
{
	code_examine_at(code, address);
	return code_is_target(code, address);
}
