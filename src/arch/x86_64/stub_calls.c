/*
 * Generators that open and close the usual call: one that is alone in its frame, and lies in that frame's own
 * slot. runtime/calls.c explains the table, and has the same protocol in C.
 *
 * Each claims the slot, which keeps an eviction away, and then generates the list for that moment of the
 * call. The epilogues release the slot: in its new phase when the hit is done, and in its old one when the
 * stub gives up. So the list's commit, if it has one, is the commit of the whole hit.
 */
#include "arch/x86_64/stub_state.h"

#define CALL_FIELD(field) AT(CALL_SLOT, offsetof(struct call, field))

/* Leaves this frame's own slot in CALL_SLOT, its state in eax and the frame in rdx: call_slot_of(). */
static void find_slot(struct stub *stub)
{
	struct assembler *as = &stub->as;
	stub_save(stub, CALL_SLOT);
	stub_load_original(stub, RDX, RSP);
	/* The return address is read from the frame: see runtime/return_slot.h. */
	emit(as, UNARY, DO_TEST, REG(RDX));
	emit_number(as, MACHINE_MIN_PAGE - 1, 4);
	give_up_if(stub, IF_EQUAL);
	emit(as, WIDE | MOV, RAX, REG(RDX));
	emit_shift(as, DO_SHR, RAX, CALL_FRAME_SHIFT + CALL_SLOT_BITS);
	emit(as, IMUL_BY, RAX, REG(RAX));
	emit_number(as, (uint32_t)CALL_STACK_SPREAD << CALL_FRAME_SHIFT, 4);
	emit(as, ADD, RAX, REG(RDX));
	emit_with_constant(as, 0, DO_AND, REG(RAX), (CALL_SLOT_COUNT - 1) << CALL_FRAME_SHIFT);
	emit_constant(as, CALL_SLOT, RUNTIME_FIELD(stub, calls));
	emit(as, BYTE_UNARY, DO_TEST,
	     AT(CALL_SLOT, offsetof(struct runtime_data, settings.copies_stacks) -
				   offsetof(struct runtime_data, calls)));
	emit_number(as, true, 1);
	give_up_if(stub, IF_NOT_EQUAL);
	emit(as, WIDE | LEA, CALL_SLOT, AT_SUM(CALL_SLOT, RAX, CALL_SLOT_SHIFT - CALL_FRAME_SHIFT, 0));
	emit_with_constant(as, 0, DO_CMP, CALL_FIELD(displaced), 0);
	give_up_if(stub, IF_NOT_EQUAL);
	emit(as, MOV, RAX, CALL_FIELD(state));
}

static void test_phase(struct stub *stub, unsigned bits)
{
	emit(&stub->as, BYTE_UNARY, DO_TEST, REG(RAX));
	emit_number(&stub->as, bits, 1);
}

/* Goes on only if a call is open in this frame. */
static void find_open_call(struct stub *stub)
{
	find_slot(stub);
	test_phase(stub, CALL_OPEN);
	finish_if(stub, IF_EQUAL);
	emit(&stub->as, WIDE | CMP, RDX, CALL_FIELD(frame));
	finish_if(stub, IF_NOT_EQUAL);
}

static void release_in(struct stub *stub, struct epilogue *epilogue, enum call_phase phase)
{
	epilogue->phase = phase;
	epilogue->after_release = epilogue->at_height[stub->height];
	epilogue->at_height[stub->height] = label_new(&stub->as);
}

/* With the slot's state in eax. A stub claims at most one. */
static void claim_slot(struct stub *stub, enum call_phase before, enum call_phase after)
{
	emit(&stub->as, LEA, SPARE, AT(RAX, CALL_BUSY - (int)before));
	emit(&stub->as, LOCKED | CMPXCHG, SPARE, CALL_FIELD(state));
	give_up_if(stub, IF_NOT_EQUAL);
	stub->claim_height = stub->height;
	release_in(stub, &stub->done, after);
	release_in(stub, &stub->slow, before);
}

void calls_release_slot(struct stub *stub, enum call_phase phase)
{
	if (stub->carries && phase == CALL_FREE)
		carried_release_block(stub);
	emit(&stub->as, MOV, RAX, CALL_FIELD(state));
	emit_with_constant(&stub->as, 0, DO_OR, REG(RAX), CALL_PHASE_MASK);
	emit_with_constant(&stub->as, 0, DO_ADD, REG(RAX), 1 + (int)phase);
	emit(&stub->as, MOV_TO, RAX, CALL_FIELD(state));
}

static void store_zero(struct stub *stub, struct operand at)
{
	emit(&stub->as, WIDE | MOV_CONSTANT, 0, at);
	emit_number(&stub->as, 0, 4);
}

/* The program's own value of the register, which is loaded into `spare` if a filter may have changed it. */
static enum gpr original(struct stub *stub, enum gpr reg, enum gpr spare)
{
	if (!stub_original(stub, reg).is_memory)
		return reg;
	stub_load_original(stub, spare, reg);
	return spare;
}

/* caller_registers(), into SPARE. It changes rax only if a filter has run. */
static void sum_registers(struct stub *stub)
{
	enum gpr sum = original(stub, RBP, SPARE);
	for (enum gpr reg = R12; reg <= R15; reg++, sum = SPARE)
		emit(&stub->as, LEA, SPARE, AT_SUM(original(stub, reg, RAX), sum, 1, 0));
	emit(&stub->as, ADD, SPARE, stub_original(stub, RBX));
}

/* From edx and eax, into rax. */
static void join_time(struct stub *stub)
{
	emit_shift(&stub->as, DO_SHL, RDX, 32);
	emit(&stub->as, WIDE | OR, RAX, REG(RDX));
}

static bool begins_with_record(const struct stub *stub, struct hook_array actions)
{
	const struct hook_action *first = hook_part(stub->hook, actions.offset);
	return actions.count && first->kind == ACTION_RECORD;
}

/* After stub_identify(): goes on only if this thread was the last to use the slot. */
static void check_last_user(struct stub *stub)
{
	emit(&stub->as, WIDE | CMP, RDX, CALL_FIELD(writer));
	give_up_if(stub, IF_NOT_EQUAL);
}

/*
 * After stub_identify(): generates the list, and calls `use_time` with the time in edx:eax.
 *
 * The counter may be read only by a thread that the runtime has checked, and the last thread to use this slot
 * was one. An event needs no such test, because a stub writes one only after another of the same thread's.
 */
static void generate_timed(struct stub *stub, struct hook_array actions, void (*use_time)(struct stub *stub))
{
	if (begins_with_record(stub, actions)) {
		stub->use_time = use_time;
	} else {
		check_last_user(stub);
		emit_bytes(&stub->as, RDTSC);
		use_time(stub);
	}
	stub_generate_actions(stub, actions);
}

static void store_start(struct stub *stub)
{
	join_time(stub);
	emit(&stub->as, WIDE | MOV_TO, RAX, CALL_FIELD(start));
}

bool can_open_call(const struct stub *stub, const void *operands)
{
	const struct hook_call *call = operands;
	return stub->request->clock_is_counter && !call->is_inside && can_fetch_entry_values(stub, call) &&
	       stub_can_generate(stub, call->at_entry);
}

void generate_open_call(struct stub *stub, const void *operands)
{
	struct assembler *as = &stub->as;
	const struct hook_call *call = operands;
	find_slot(stub);
	test_phase(stub, CALL_PHASE_MASK);
	give_up_if(stub, IF_NOT_EQUAL);
	claim_slot(stub, CALL_FREE, CALL_OPEN);

	emit_address(as, RAX, stub->request->own.address);
	emit(as, WIDE | MOV_TO, RAX, CALL_FIELD(hook));
	emit(as, WIDE | MOV_TO, RDX, CALL_FIELD(frame));
	emit(as, MOV, RAX, AT(RDX, 0));
	emit(as, MOV_TO, RAX, CALL_FIELD(caller.return_address));
	sum_registers(stub);
	emit(as, MOV_TO, SPARE, CALL_FIELD(caller.registers));
	store_zero(stub, CALL_FIELD(jump_target));
	store_zero(stub, CALL_FIELD(carried));
	if (stub->hook->nest.id)
		choice_link_call(stub);
	if (hook_call_carries(call))
		generate_entry_values(stub, call);
	stub_identify(stub);
	/* An event tests its own switch and thread. With none, the slot must name this thread already. */
	if (begins_with_record(stub, call->at_entry))
		emit(as, WIDE | MOV_TO, RDX, CALL_FIELD(writer));
	else
		stub_check_switch(stub, stub->hook->event);
	if (!call->is_untimed)
		return generate_timed(stub, call->at_entry, store_start);
	/* This call reads no clock, but a later one in the slot would take its thread for checked. */
	check_last_user(stub);
	emit_constant(as, RAX, RUNTIME_FIELD(stub, recent_time));
	emit(as, WIDE | MOV, RAX, AT(RAX, 0));
	emit(as, WIDE | MOV_TO, RAX, CALL_FIELD(start));
	stub_generate_actions(stub, call->at_entry);
}

static void measure_duration(struct stub *stub)
{
	struct assembler *as = &stub->as;
	join_time(stub);
	emit(as, WIDE | SUB, RAX, CALL_FIELD(start));
	give_up_if(stub, IF_BELOW);
	emit_constant(as, SPARE, RUNTIME_FIELD(stub, settings.clock_scale));
	emit(as, WIDE | UNARY, DO_MUL, AT(SPARE, 0));
	emit(as, WIDE | SHRD_BY, RDX, REG(RAX));
	emit_number(as, 32, 1);
	emit(as, WIDE | MOV, DURATION, REG(RAX));
}

/* With the frame in rdx: goes on only if the call still has its return address, and this target. */
static void check_call(struct stub *stub, uint64_t jump_target)
{
	emit(&stub->as, MOV, SPARE, AT(RDX, 0));
	emit(&stub->as, CMP, SPARE, CALL_FIELD(caller.return_address));
	give_up_if(stub, IF_NOT_EQUAL);
	if (jump_target) {
		emit_constant(&stub->as, SPARE, jump_target);
		emit(&stub->as, WIDE | CMP, SPARE, CALL_FIELD(jump_target));
	} else {
		emit_with_constant(&stub->as, WIDE, DO_CMP, CALL_FIELD(jump_target), 0);
	}
	give_up_if(stub, IF_NOT_EQUAL);
}

void generate_return(struct stub *stub, const void *operands)
{
	const uint64_t *residence = operands;
	struct placed_hook opener = stub->request->opener;
	const struct hook_call *call = opener.hook ? hook_call(opener.hook) : NULL;
	find_open_call(stub);
	stub->hook = opener.hook;
	if (!call || !stub->request->clock_is_counter ||
	    !stub_can_generate(stub, call->at_end[CALL_RETURNED])) {
		give_up_if(stub, ALWAYS);
		return;
	}
	emit_address(&stub->as, SPARE, opener.address);
	emit(&stub->as, WIDE | CMP, SPARE, CALL_FIELD(hook));
	give_up_if(stub, IF_NOT_EQUAL);
	check_call(stub, *residence);
	if (!call->is_inside) {
		sum_registers(stub);
		emit(&stub->as, CMP, SPARE, CALL_FIELD(caller.registers));
		give_up_if(stub, IF_NOT_EQUAL);
	}
	if (hook_call_carries(call))
		carried_find_block(stub);
	if (!call->is_untimed)
		stub_save(stub, DURATION);
	claim_slot(stub, CALL_OPEN, CALL_FREE);
	if (stub->hook->nest.id)
		choice_unlink_call(stub);
	if (call->is_untimed)
		return stub_generate_actions(stub, call->at_end[CALL_RETURNED]);
	stub_identify(stub);
	generate_timed(stub, call->at_end[CALL_RETURNED], measure_duration);
}

/* Either end of a tail call that is followed: changes the open call's `jump_target`. */
static void retarget_call(struct stub *stub, uint64_t from, uint64_t to)
{
	check_call(stub, from);
	claim_slot(stub, CALL_OPEN, CALL_OPEN);
	emit_constant(&stub->as, SPARE, to);
	emit(&stub->as, WIDE | MOV_TO, SPARE, CALL_FIELD(jump_target));
}

/*
 * Other actions may still give up, so before them it only makes sure that no call is open in the slot. An
 * ACTION_OPEN_CALL does that by itself.
 */
void generate_arrive(struct stub *stub, const void *operands)
{
	const uint64_t *residence = operands;
	if (!stub->next) {
		find_open_call(stub);
		retarget_call(stub, stub->hook->site, *residence);
	} else if (stub->next->kind != ACTION_OPEN_CALL) {
		find_slot(stub);
		test_phase(stub, CALL_OPEN);
		give_up_if(stub, IF_NOT_EQUAL);
	}
}

/* An indirect jump may only be a `switch`. Leaves the destination in rax. */
static void finish_if_inside(struct stub *stub, const struct hook_jump *jump)
{
	struct assembler *as = &stub->as;
	struct stub_program destination = stub_program(stub, jump->destination, 1);
	const struct hook_range *parts = hook_part(stub->hook, jump->own_parts.offset);
	stub_save_for(stub, &destination);
	stub_compile(stub, &destination, 0);
	for (uint32_t i = 0; i < jump->own_parts.count; i++) {
		emit_constant(as, SPARE, -parts[i].start);
		emit(as, WIDE | ADD, SPARE, REG(RAX));
		emit_constant(as, RDX, parts[i].end - parts[i].start);
		emit(as, WIDE | CMP, SPARE, REG(RDX));
		finish_if(stub, IF_BELOW);
	}
}

/* Goes on only if DESTINATION is the expected function, or a recent one: see runtime/tail_targets.h. */
static void check_destination(struct stub *stub, uint64_t expected)
{
	struct assembler *as = &stub->as;
	if (expected) {
		emit_constant(as, SPARE, expected);
		emit(as, WIDE | CMP, DESTINATION, REG(SPARE));
	} else {
		emit(as, MOV, SECOND_SPARE, REG(DESTINATION));
		emit_shift(as, DO_SHR, SECOND_SPARE, TAIL_RECENT_SHIFT);
		emit_with_constant(as, 0, DO_AND, REG(SECOND_SPARE), TAIL_RECENT_COUNT - 1);
		emit_constant(as, SPARE, RUNTIME_FIELD(stub, tail_recent));
		emit(as, WIDE | CMP, DESTINATION, AT_SUM(SPARE, SECOND_SPARE, 3, 0));
	}
	give_up_if(stub, IF_NOT_EQUAL);
}

void generate_jump(struct stub *stub, const void *operands)
{
	const struct hook_jump *jump = operands;
	if (!jump->destination.count) {
		find_open_call(stub);
		retarget_call(stub, jump->residence, jump->followed);
		return;
	}
	finish_if_inside(stub, jump);
	stub_save(stub, DESTINATION);
	emit(&stub->as, WIDE | MOV, DESTINATION, REG(RAX));
	stub_save(stub, SECOND_SPARE);
	find_open_call(stub);
	check_destination(stub, jump->followed);
	check_call(stub, jump->residence);
	claim_slot(stub, CALL_OPEN, CALL_OPEN);
	emit(&stub->as, WIDE | MOV_TO, DESTINATION, CALL_FIELD(jump_target));
}
