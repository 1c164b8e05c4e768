#include "arch/patch/movable.h"

#include "arch/analysis/idioms.h"
#include "arch/analysis/padding.h"
#include "arch/patch.h"

bool crosses_page(uint64_t address, uint64_t size)
{
	return address / MACHINE_MIN_PAGE != (address + size - 1) / MACHINE_MIN_PAGE;
}

bool is_pinned(const struct code *code, const struct instruction *instruction)
{
	return code_next_marked(code, MARK_PINNED, instruction->address, instruction->end) !=
	       instruction->end;
}

/*
 * Such a handler compares the faulting address with a label, or goes on at one. Compilers take the address of
 * a label only for an indirect jump of the same function, so one in a function that has no such jump is a
 * sign.
 */
bool is_known_to_handler(const struct code *code, const struct instruction *instruction)
{
	const struct region *region =
		instruction->traits & TRAIT_MAY_FAULT ? code_region_at(code, instruction->address) : NULL;
	if (!region || region->has_indirect_jump || region->is_discovered || region->is_uncalled ||
	    !(code_has(code, MARK_ENTRY, region->start) || code_has(code, MARK_LABEL, region->start)))
		return false;
	for (uint64_t at = MAX(instruction->address, region->start + 1);
	     (at = code_next_marked(code, MARK_LABEL, at, region->end)) < region->end; at++) {
		if (code_has(code, MARK_START, at) && !code_has(code, MARK_ENTRY, at))
			return true;
	}
	return false;
}

bool is_movable(const struct code *code, const struct instruction *instruction)
{
	return !(instruction->traits & TRAIT_IMMOVABLE) && !is_pinned(code, instruction) &&
	       !is_known_to_handler(code, instruction);
}

bool is_mid_block(const struct code *code, uint64_t address, struct instruction *before)
{
	return code_has(code, MARK_START, address) && !code_is_target(code, address) &&
	       !code_region_at(code, address)->is_opaque && code_decode_before(code, address, before) &&
	       instruction_goes_on(before) && !padding_holds(code, before->address);
}

uint64_t cost_of_moving(const struct instruction *instruction)
{
	return COST_MOVE + (instruction->traits & TRAIT_MAY_FAULT ? COST_FAULT : 0) +
	       (instruction_is_call(instruction) ? COST_CALL : 0);
}

/* With no lines to go by, a debugger takes the prologue to end once the frame pointer is set. */
bool hides_breakpoint_place(const struct code *code, uint64_t jump, uint64_t size)
{
	const struct code_description *description = &code->description;
	struct instruction before;
	for (uint64_t at = jump + 1; description->may_begin_line && at < jump + size; at++) {
		if (!code_has(code, MARK_START, at) || !code_decode_before(code, at, &before) ||
		    !instruction_goes_on(&before))
			continue;
		if (description->may_begin_line(description->context, at) ||
		    (idiom_sets_frame_pointer(code, &before) &&
		     !description->may_begin_line(description->context, code_region_at(code, at)->start)))
			return true;
	}
	return false;
}

bool patch_hides_line(const struct code *code, const struct patch *patch)
{
	if (patch->host.end && (hides_breakpoint_place(code, patch->host.start, MACHINE_JUMP_SIZE) ||
				hides_breakpoint_place(code, patch->island, MACHINE_JUMP_SIZE)))
		return true;
	return patch->way != PATCH_DETOUR &&
	       hides_breakpoint_place(code, patch->start,
				      patch->way == PATCH_SHORT_JUMP ? MACHINE_SHORT_JUMP_SIZE
								     : MACHINE_JUMP_SIZE);
}
