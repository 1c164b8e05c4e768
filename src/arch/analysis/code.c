/* Creates and destroys a `struct code`, and answers the simple questions about one address. */
#include "arch/code.h"

#include <inttypes.h>

#include "arch/analysis/partial_scan.h"
#include "arch/analysis/references.h"
#include "arch/analysis/regions.h"

#define SPAN_LIMIT (UINT64_C(1) << 32)
#define ADDRESS_LIMIT (UINT64_C(1) << 62) /* so that no sum of an address and a distance wraps */

void code_description_deinit(struct code_description *description)
{
	vec_deinit(&description->segments);
	vec_deinit(&description->texts);
	vec_deinit(&description->gaps);
	vec_deinit(&description->plt);
	vec_deinit(&description->pinned);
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

/* A kernel lies near the top, and leaves room above itself for its modules. */
static bool is_kernel_text(const struct code_range *text)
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
		if (text->start < text->end && (text->end < ADDRESS_LIMIT || is_kernel_text(text)) &&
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
	regions_prepare(code);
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
	partial_scan_destroy(code->partial);
	vec_deinit(&code->scanned);
	free(code->is_page_scanned);
	free(code->marks);
	vec_deinit(&code->scanned_syscalls);
	vec_deinit(&code->regions);
	vec_deinit(&code->edges);
	vec_deinit(&code->inner_edges);
	vec_deinit(&code->incoming);
	map_deinit(&code->table_jumps);
	arena_deinit(&code->arena);
	map_deinit(&code->functions);
	map_deinit(&code->refusals);
	references_destroy(code->references);
	vec_deinit(&code->syscalls);
	free(code);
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
	for (uint64_t start = address - 1; address - start < MACHINE_INSTRUCTION_LIMIT; start--) {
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

bool code_find_callers(struct code *code, uint64_t entry, code_caller_list *callers)
{
	const struct references *references = code_references(code);
	uint64_t target = entry - code->low;
	vec_for_each(call, &references->calls) {
		if (call->target == target)
			vec_push(callers, (struct code_caller){ code->low + call->end, false });
	}
	vec_for_each(jump, &references->jumps) {
		if (jump->target == target)
			vec_push(callers, (struct code_caller){ code->low + jump->end, true });
	}
	return !code_spans(code, entry) || !(references->stored[target / 64] >> target % 64 & 1);
}

bool code_branches_to(const struct code *code, uint64_t from, uint64_t to)
{
	struct instruction branch;
	return code_decode(code, from, &branch) && branch.flow == FLOW_BRANCH && branch.target == to &&
	       branch.end != to;
}
