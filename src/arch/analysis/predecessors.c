#include "arch/analysis/predecessors.h"

#include "arch/analysis/padding.h"
#include "arch/analysis/partial_scan.h"
#include "arch/analysis/references.h"

#define UNKNOWN_CODE "bytes that are in no known function may lead there"

static void add_sources(const struct code *code, const struct far_branch *branches, size_t count,
			uint64_t address, range_list *sources)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t end = code->low + branches[i].end;
		if (code->low + branches[i].target == address)
			vec_push(sources, (struct code_range){ end - 1, end });
	}
}

static bool leads_to(const struct instruction *instruction, uint64_t address)
{
	return instruction_is_direct(instruction) && instruction->target == address;
}

static void add_short_branches(const struct code *code, uint64_t address, address_list *predecessors)
{
	uint64_t end = address + MACHINE_SHORT_JUMP_BACK;
	struct instruction at;
	for (uint64_t start = address - MIN(address, MACHINE_SHORT_JUMP_FORWARD + MACHINE_INSTRUCTION_LIMIT);
	     (start = code_next_marked(code, MARK_START, start, end)) < end; start++) {
		if (code_decode(code, start, &at) && leads_to(&at, address))
			vec_push(predecessors, start);
	}
}

static const char *add_instruction_before(const struct code *code, uint64_t address,
					  address_list *predecessors)
{
	const struct region *region = code_region_at(code, address);
	struct instruction before;
	/* Bytes outside every region do not run, unless they are damaged code. */
	if (!code_decode_before(code, address, &before))
		return code_has(code, MARK_COVERED, address - 1) ? UNKNOWN_CODE : NULL;
	if (!instruction_goes_on(&before) || padding_holds(code, before.address))
		return NULL;
	if (!instruction_is_call(&before) && before.flow != FLOW_TRAP) {
		vec_push(predecessors, before.address);
		return NULL;
	}
	/* A call or a trap that ends a described function does not come back. */
	bool ends_function = region->start == address && !code_region_at(code, before.address)->is_discovered;
	return ends_function ? NULL : "a call returns there";
}

const char *predecessors_find(struct code *code, uint64_t address, address_list *predecessors)
{
	if (code_has(code, MARK_ADDRESS_TAKEN, address))
		return "it is exported or has its address taken, so that not every way there is known";
	scoped_vec range_list sources = { 0 };
	const struct references *references = code_references(code);
	add_sources(code, references->calls.items, references->calls.count, address, &sources);
	add_sources(code, references->jumps.items, references->jumps.count, address, &sources);
	code_examine(code, sources.items, sources.count);
	if (!code_has(code, MARK_START, address) || code_has(code, MARK_ADDRESS_TAKEN, address))
		return UNKNOWN_CODE;
	vec_for_each(source, &sources) {
		struct instruction branch;
		const struct region *region = code_region_at(code, source->start);
		if (!region || region->is_damaged)
			return UNKNOWN_CODE;
		if (code_decode_before(code, source->end, &branch) && leads_to(&branch, address))
			vec_push(predecessors, branch.address);
	}
	add_short_branches(code, address, predecessors);
	const char *reason = add_instruction_before(code, address, predecessors);
	addresses_sort(predecessors);
	return reason || predecessors->count ? reason : "nothing is seen to lead there";
}
