/* Opens and closes the usual call, which is alone in its frame. runtime/calls.c has the protocol in C. */
#include "arch/x86_64/stub_state.h"
#include "runtime/data.h"

#define CALL_FIELD(field) AT(CALL_SLOT, offsetof(struct call, field))

/* Leaves this frame's own slot in CALL_SLOT, its state in eax and the frame in rdx: call_slot_of(). */
static void find_slot(struct stub *stub)
{
	struct assembler *as = &stub->as;
	stub_save(stub, CALL_SLOT);
	stub_load_original(stub, RDX, RSP);
	emit(as, WIDE | MOV, RAX, REG(RDX));
	emit_shift(as, DO_SHR, RAX, CALL_FRAME_SHIFT + CALL_SLOT_BITS);
	emit(as, IMUL_BY, RAX, REG(RAX));
	emit_number(as, (uint32_t)CALL_STACK_SPREAD << CALL_FRAME_SHIFT, 4);
	emit(as, ADD, RAX, REG(RDX));
	emit_with_constant(as, 0, DO_AND, REG(RAX), (CALL_SLOT_COUNT - 1) << CALL_FRAME_SHIFT);
	emit_constant(as, CALL_SLOT, RUNTIME_FIELD(stub, calls));
	emit(as, WIDE | LEA, CALL_SLOT, AT_SUM(CALL_SLOT, RAX, CALL_SLOT_SHIFT - CALL_FRAME_SHIFT, 0));
	emit_with_constant(as, 0, DO_CMP, CALL_FIELD(displaced), 0);
	emit_jump(as, IF_NOT_EQUAL, slow(stub));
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
	emit_jump(&stub->as, IF_EQUAL, done(stub));
	emit(&stub->as, WIDE | CMP, RDX, CALL_FIELD(frame));
	emit_jump(&stub->as, IF_NOT_EQUAL, done(stub));
}

/* With the slot's state in eax. */
static void claim_slot(struct stub *stub, enum call_phase phase, struct leftovers *left)
{
	emit(&stub->as, LEA, SPARE, AT(RAX, CALL_BUSY - (int)phase));
	emit(&stub->as, LOCKED | CMPXCHG, SPARE, CALL_FIELD(state));
	emit_jump(&stub->as, IF_NOT_EQUAL, slow(stub));
	left->has_claim = true;
	left->phase_before_claim = phase;
	left->section.give_up = label_new(&stub->as);
}

void calls_release_slot(struct stub *stub, enum call_phase phase)
{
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

/* From edx and eax, into rax. */
static void join_time(struct stub *stub)
{
	emit_shift(&stub->as, DO_SHL, RDX, 32);
	emit(&stub->as, WIDE | OR, RAX, REG(RDX));
}

/*
 * The counter may be read only by a thread that the runtime has vetted, as it has the last to use this slot.
 * An event needs no such check, since it follows only one of the same thread's.
 */
static void check_writer(struct stub *stub, label give_up)
{
	emit(&stub->as, WIDE | CMP, RDX, CALL_FIELD(writer));
	emit_jump(&stub->as, IF_NOT_EQUAL, give_up);
}

static void generate_open(struct stub *stub, const struct hook *hook, struct leftovers *left)
{
	struct assembler *as = &stub->as;
	struct steps record = steps_of(hook, hook->event.record, 0);
	bool has_event = hook->event.key;
	if (hook->arrives && hook->filter.count) {
		find_slot(stub);
		test_phase(stub, CALL_OPEN);
		emit_jump(as, IF_NOT_EQUAL, slow(stub));
	}
	stub_filter_first(stub, hook);
	if (hook->is_inside || hook_carries(hook) || !stub_can_record(stub, &hook->event, &record)) {
		emit_jump(as, ALWAYS, slow(stub));
		return;
	}
	if (has_event)
		stub_save_for_event(stub, &record);
	find_slot(stub);
	test_phase(stub, CALL_PHASE_MASK);
	emit_jump(as, IF_NOT_EQUAL, slow(stub));
	claim_slot(stub, CALL_FREE, left);

	emit_address(as, RAX, stub->request->own.address);
	emit(as, WIDE | MOV_TO, RAX, CALL_FIELD(hook));
	emit(as, WIDE | MOV_TO, RDX, CALL_FIELD(frame));
	emit(as, WIDE | MOV, RAX, AT(RDX, 0));
	emit(as, WIDE | MOV_TO, RAX, CALL_FIELD(return_address));
	store_zero(stub, CALL_FIELD(jump_target));
	store_zero(stub, CALL_FIELD(carried));
	stub_identify(stub, left->section.give_up);
	if (has_event) {
		emit(as, WIDE | MOV_TO, RDX, CALL_FIELD(writer));
		stub_begin_event(stub, hook, &hook->event, &left->section);
	} else {
		check_writer(stub, left->section.give_up);
		stub_check_key(stub, SPARE, hook, &hook->exit_event, left->section.give_up);
		emit_bytes(as, RDTSC);
	}
	join_time(stub);
	emit(as, WIDE | MOV_TO, RAX, CALL_FIELD(start));
	if (has_event)
		stub_end_event(stub, &record, &left->section);
	calls_release_slot(stub, CALL_OPEN);
}

/* From the time in edx and eax. */
static void measure_duration(struct stub *stub, label give_up)
{
	struct assembler *as = &stub->as;
	join_time(stub);
	emit(as, WIDE | SUB, RAX, CALL_FIELD(start));
	emit_jump(as, IF_BELOW, give_up);
	emit_constant(as, SPARE, RUNTIME_FIELD(stub, settings.clock_scale));
	emit(as, WIDE | UNARY, DO_MUL, AT(SPARE, 0));
	emit(as, WIDE | SHRD_BY, RDX, REG(RAX));
	emit_number(as, 32, 1);
	emit(as, WIDE | MOV, DURATION, REG(RAX));
}

/* With the frame in rdx: goes on only if the call still has the return address that it came with. */
static void check_caller(struct stub *stub)
{
	emit(&stub->as, WIDE | MOV, SPARE, AT(RDX, 0));
	emit(&stub->as, WIDE | CMP, SPARE, CALL_FIELD(return_address));
	emit_jump(&stub->as, IF_NOT_EQUAL, slow(stub));
}

static void check_jump_target(struct stub *stub, uint64_t expected)
{
	emit_constant(&stub->as, SPARE, expected);
	emit(&stub->as, WIDE | CMP, SPARE, CALL_FIELD(jump_target));
	emit_jump(&stub->as, IF_NOT_EQUAL, slow(stub));
}

static void generate_close(struct stub *stub, enum call_end end, struct leftovers *left)
{
	struct assembler *as = &stub->as;
	const struct hook *opener = stub->request->opener.hook;
	find_open_call(stub);
	if (!opener || hook_carries(opener)) {
		emit_jump(as, ALWAYS, slow(stub));
		return;
	}
	const struct hook_event *event = end == CALL_RETURNED ? &opener->exit_event : &opener->early_event;
	struct steps record = steps_of(opener, event->record, 0);
	stub->end = end;
	if (!stub_can_record(stub, event, &record)) {
		emit_jump(as, ALWAYS, slow(stub));
		return;
	}
	struct steps filter = steps_of(opener, opener->exit_filter, 1);
	emit_address(as, SPARE, stub->request->opener.address);
	emit(as, WIDE | CMP, SPARE, CALL_FIELD(hook));
	emit_jump(as, IF_NOT_EQUAL, slow(stub));
	check_caller(stub);
	check_jump_target(stub, 0);
	stub_save(stub, DURATION);
	steps_save_registers(stub, &filter);
	stub_save_for_event(stub, &record);
	claim_slot(stub, CALL_OPEN, left);

	label give_up = left->section.give_up;
	label closed = label_new(as);
	if (filter.program.count) {
		stub_identify(stub, give_up);
		check_writer(stub, give_up);
		emit_bytes(as, RDTSC);
		measure_duration(stub, give_up);
		stub_run_filter(stub, &filter, give_up, closed);
	}
	stub_identify(stub, give_up);
	stub_begin_event(stub, opener, event, &left->section);
	if (!filter.program.count)
		measure_duration(stub, give_up);
	stub_end_event(stub, &record, &left->section);
	label_here(as, closed);
	calls_release_slot(stub, CALL_FREE);
}

/* The two ends of a direct tail call: the open call's `jump_target` goes from one value to another. */
static void generate_relay(struct stub *stub, uint64_t expected, uint64_t next, bool is_possible)
{
	struct leftovers unused;
	find_open_call(stub);
	if (!is_possible) {
		emit_jump(&stub->as, ALWAYS, slow(stub));
		return;
	}
	check_caller(stub);
	check_jump_target(stub, expected);
	claim_slot(stub, CALL_OPEN, &unused);
	emit_constant(&stub->as, SPARE, next);
	emit(&stub->as, WIDE | MOV_TO, SPARE, CALL_FIELD(jump_target));
	calls_release_slot(stub, CALL_OPEN);
}

/* A jump whose destination has no hooks ends the call, unless it stays in the function. */
static void generate_departure(struct stub *stub, const struct hook *hook, struct leftovers *left)
{
	struct assembler *as = &stub->as;
	struct steps destination = steps_of(hook, hook->destination, 1);
	const struct hook_range *parts = hook_array(hook, hook->own_parts);
	int32_t written = 0;
	if (hook->own_parts.count) {
		steps_save_registers(stub, &destination);
		steps_compile(stub, &destination, slow(stub), &written);
	}
	for (uint32_t i = 0; i < hook->own_parts.count; i++) {
		emit_constant(as, SPARE, -parts[i].start);
		emit(as, WIDE | ADD, SPARE, REG(RAX));
		emit_constant(as, RDX, parts[i].end - parts[i].start);
		emit(as, WIDE | CMP, SPARE, REG(RDX));
		emit_jump(as, IF_BELOW, done(stub));
	}
	generate_close(stub, CALL_TAIL_CALLED, left);
}

void calls_generate(struct stub *stub, const struct hook *hook, struct leftovers *left)
{
	if (hook->kind == HOOK_OPEN)
		generate_open(stub, hook, left);
	else if (hook->kind == HOOK_RETURN)
		generate_close(stub, CALL_RETURNED, left);
	else if (hook->kind == HOOK_JUMP && !hook->followed)
		generate_departure(stub, hook, left);
	else if (hook->kind == HOOK_ARRIVE)
		generate_relay(stub, hook->site, 0, true);
	else
		generate_relay(stub, 0, hook->followed, !hook->destination.count);
}
