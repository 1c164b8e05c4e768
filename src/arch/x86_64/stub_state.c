#include "arch/x86_64/stub_state.h"

#include <linux/rseq.h>

#include "arch/patch.h"

size_t stub_height_of(const struct stub *stub, enum gpr reg)
{
	size_t at = 0;
	while (at < stub->height && stub->pushed[at] != reg)
		at++;
	return at;
}

void stub_describe_frame(struct stub *stub, size_t height)
{
	static const uint8_t dwarf_numbers[GPR_COUNT] = {
		0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15
	};
	struct frame_row row = { .depth = 8 * (uint32_t)(height + 1) };
	for (size_t at = 0; at < height; at++) {
		if (stub->pushed[at] != SAVED_FLAGS)
			row.saved[dwarf_numbers[stub->pushed[at]]] = (uint8_t)(at + 2);
	}
	fragment_add_row(stub->as.fragment, row);
}

void stub_save(struct stub *stub, enum gpr reg)
{
	if (stub_height_of(stub, reg) < stub->height)
		return;
	if (reg == SAVED_FLAGS) {
		/* lahf; seto %al: a fraction of the cost of pushf */
		emit_bytes(&stub->as, 0x9f, 0x0f, 0x90, 0xc0);
		emit_push(&stub->as, RAX);
	} else {
		emit_push(&stub->as, reg);
	}
	stub->pushed[stub->height++] = reg;
	stub_describe_frame(stub, stub->height);
}

static struct operand program_stack(const struct stub *stub)
{
	return AT(RSP, 8 * stub->height + TRAMPOLINE_STACK_SHIFT);
}

struct operand stub_original(const struct stub *stub, enum gpr reg)
{
	size_t at = stub_height_of(stub, reg);
	return at < stub->height ? AT(RSP, 8 * (stub->height - 1 - at)) : REG(reg);
}

void stub_load_original(struct stub *stub, enum gpr to, enum gpr source)
{
	if (source == RSP)
		emit(&stub->as, WIDE | LEA, to, program_stack(stub));
	else
		emit(&stub->as, WIDE | MOV, to, stub_original(stub, source));
}

/*
 * A count's first store depends on this, and later loads wait for that, so a constant saves time. An event
 * would gain nothing, and its stub stays the same when the offset becomes known.
 */
void stub_load_rseq_offset(struct stub *stub, enum gpr to)
{
	if (stub->request->rseq_offset && stub->request->own.hook->geometry.table_shift)
		return emit_constant(&stub->as, to, (uint64_t)stub->request->rseq_offset);
	emit(&stub->as, WIDE | MOV, to,
	     AT(SPARE, offsetof(struct runtime_data, settings.rseq_offset) -
			       offsetof(struct runtime_data, identity)));
}

void stub_test_gate(struct stub *stub, enum gpr to)
{
	emit_constant(&stub->as, SPARE, RUNTIME_FIELD(stub, identity));
	emit(&stub->as, WIDE | MOV, to, AT(SPARE, offsetof(struct identity, gate)));
	emit(&stub->as, WIDE | TEST, to, REG(to));
}

void stub_pass_gate(struct stub *stub, enum gpr to)
{
	stub_test_gate(stub, to);
	give_up_if(stub, IF_NOT_GREATER);
}

void stub_load_outer_tid(struct stub *stub, enum gpr to)
{
	struct assembler *as = &stub->as;
	size_t table = offsetof(struct runtime_data, outer_ids) - offsetof(struct runtime_data, identity);
	label done = label_new(as);
	emit(as, IN_FS | MOV, to, AT(NO_GPR, MACHINE_GLIBC_TID_OFFSET));
	emit_with_constant(as, 0, DO_CMP, AT(SPARE, offsetof(struct identity, nesting.is_nested)), 0);
	emit_jump(as, IF_EQUAL, done);
	emit_with_constant(as, 0, DO_AND, REG(to), OUTER_ID_COUNT - 1);
	emit(as, WIDE | MOV, to, AT_SUM(SPARE, to, 3, table));
	emit(as, IN_FS | CMP, to, AT(NO_GPR, MACHINE_GLIBC_TID_OFFSET));
	give_up_if(stub, IF_NOT_EQUAL);
	emit_shift(as, DO_SHR, to, 32);
	label_here(as, done);
}

void stub_identify(struct stub *stub)
{
	stub_pass_gate(stub, RDX);
	emit(&stub->as, IN_FS | MOV, RAX, AT(NO_GPR, MACHINE_GLIBC_TID_OFFSET));
	emit(&stub->as, WIDE | OR, RDX, REG(RAX));
}

void stub_open_section(struct stub *stub)
{
	struct assembler *as = &stub->as;
	struct section section = { label_new(as), label_new(as), label_new(as),
				   stub->slow.at_height[stub->height], stub->height };
	vec_push(&stub->sections, section);
	stub_load_rseq_offset(stub, SPARE);
	emit_address_of_label(as, RAX, section.descriptor);
	emit(as, IN_FS | WIDE | MOV_TO, RAX, AT(SPARE, offsetof(struct rseq, rseq_cs)));
	label_here(as, section.start);
}

void stub_check_switch(struct stub *stub, struct event_binding event)
{
	emit_constant(&stub->as, SPARE, stub->hook->channel);
	emit_with_constant(&stub->as, 0, DO_CMP, AT(SPARE, event.id * sizeof(uint32_t)), (int32_t)event.key);
	give_up_if(stub, IF_NOT_EQUAL);
}

void stub_close_section(struct stub *stub)
{
	label_here(&stub->as, vec_last(&stub->sections)->end);
}

/* How many of the actions can be generated, from the first on. */
static uint32_t count_possible(const struct stub *stub, struct hook_array actions)
{
	const struct hook_action *list = hook_part(stub->hook, actions.offset);
	for (uint32_t i = 0; i < actions.count; i++) {
		const struct generator *generator = &stub->generators[list[i].kind];
		if (!generator->generate || (generator->commits && i + 1 < actions.count) ||
		    (generator->is_possible &&
		     !generator->is_possible(stub, hook_part(stub->hook, list[i].operands))))
			return i;
	}
	return actions.count;
}

bool stub_can_generate(const struct stub *stub, struct hook_array actions)
{
	return count_possible(stub, actions) == actions.count;
}

void stub_generate_actions(struct stub *stub, struct hook_array actions)
{
	const struct hook_action *list = hook_part(stub->hook, actions.offset);
	uint32_t possible = count_possible(stub, actions);
	for (uint32_t i = 0; i < possible; i++) {
		stub->next = i + 1 < actions.count ? &list[i + 1] : NULL;
		stub->generators[list[i].kind].generate(stub, hook_part(stub->hook, list[i].operands));
	}
	if (possible < actions.count)
		give_up_if(stub, ALWAYS);
}
