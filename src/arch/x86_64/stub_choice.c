/*
 * Generators for `--within`, `--depth`, `--sample` and `--rate`. runtime/nests.c and model/sampler.h have the
 * same protocols in C. These do the usual case: a chain whose head is in its own place and whose innermost
 * call is in the small table, and a hit that the sampler skips, or whose turn it is.
 */
#include <linux/rseq.h>

#include "arch/x86_64/stub_state.h"

/* Both are free until an event is written. */
#define FIRST RING
#define SECOND OUTPUT
#define STRIPE R15

#define FROM_IDENTITY(field) \
	((int32_t)offsetof(struct runtime_data, field) - (int32_t)offsetof(struct runtime_data, identity))
/* This follows find_head(). */
#define HEAD_FIELD(field) AT_SUM(SPARE, RAX, 0, FROM_IDENTITY(nest_heads[0].field))
#define HEAD_AT(base, field) AT(base, offsetof(struct nest_head, field))
#define CALL_AT(base, field) AT(base, offsetof(struct call, field))
#define SLOT_FIELD(field) AT(SPARE, offsetof(struct thread_slot, field))
#define STRIPE_FIELD(field) AT(STRIPE, offsetof(struct sampler_stripe, field))

static void load_tid(struct stub *stub, enum gpr to)
{
	emit(&stub->as, IN_FS | MOV, to, AT(NO_GPR, MACHINE_GLIBC_TID_OFFSET));
}

/* Leaves the chain's NEST_OWNER() in edx, and its head's own place in HEAD_FIELD(). */
static void find_head(struct stub *stub, uint32_t nest)
{
	struct assembler *as = &stub->as;
	stub_pass_gate(stub, RDX);
	load_tid(stub, RAX);
	emit(as, LEA, RDX, AT(RAX, NEST_OWNER(nest, 0)));
	emit_with_constant(as, 0, DO_ADD, REG(RAX), (int32_t)nest_hash(nest, 0));
	emit_with_constant(as, 0, DO_AND, REG(RAX), NEST_HEADS - 1);
	emit_shift(as, DO_SHL, RAX, NEST_HEAD_SHIFT);
}

/* After find_head(): jumps if the chain is empty, and goes on if its head is in its own place. */
static void jump_if_empty(struct stub *stub, label empty)
{
	struct assembler *as = &stub->as;
	label is_own = label_new(as);
	emit(as, CMP, RDX, HEAD_FIELD(word));
	emit_jump(as, IF_EQUAL, is_own);
	emit_with_constant(as, WIDE, DO_CMP, HEAD_FIELD(displaced), 0);
	emit_jump(as, IF_EQUAL, empty);
	give_up_if(stub, ALWAYS);
	label_here(as, is_own);
}

/* Leaves the address of the thread's first choice of struct thread_slot in SPARE, and changes rax. */
static void find_thread_slot(struct stub *stub)
{
	struct assembler *as = &stub->as;
	load_tid(stub, RAX);
	emit_with_constant(as, 0, DO_AND, REG(RAX), THREAD_SLOTS - 1);
	emit_shift(as, DO_SHL, RAX, THREAD_SLOT_SHIFT);
	emit_constant(as, SPARE, RUNTIME_FIELD(stub, threads.slots));
	emit(as, WIDE | ADD, SPARE, REG(RAX));
}

/* With a head's word in FIRST and its owner in edx: leaves the innermost call in FIRST, if it is open. */
static void find_innermost(struct stub *stub, uint32_t nest)
{
	struct assembler *as = &stub->as;
	emit_shift(as, DO_SHR, FIRST, NEST_CALL_SHIFT);
	emit_with_constant(as, 0, DO_AND, REG(FIRST), NEST_CALL_MASK);
	emit_with_constant(as, 0, DO_CMP, REG(FIRST), CALL_SLOT_COUNT);
	give_up_if(stub, IF_NOT_BELOW);
	emit_shift(as, DO_SHL, FIRST, CALL_SLOT_SHIFT);
	emit(as, WIDE | LEA, FIRST, AT_SUM(SPARE, FIRST, 0, FROM_IDENTITY(calls)));
	emit(as, BYTE_UNARY, DO_TEST, CALL_AT(FIRST, state));
	emit_number(as, CALL_OPEN, 1);
	give_up_if(stub, IF_EQUAL);
	emit(as, WIDE | MOV, RAX, CALL_AT(FIRST, hook));
	emit(as, WIDE | TEST, RAX, REG(RAX));
	give_up_if(stub, IF_EQUAL);
	emit_with_constant(as, 0, DO_CMP, AT(RAX, offsetof(struct hook, nest.id)), (int32_t)nest);
	give_up_if(stub, IF_NOT_EQUAL);
	emit(as, XOR, RDX, CALL_AT(FIRST, writer));
	emit_with_constant(as, 0, DO_AND, REG(RDX), (int32_t)WRITER_TID(UINT32_MAX));
	give_up_if(stub, IF_NOT_EQUAL);
}

/* Goes on only if the call in FIRST has not gone. `doubt` compares the stack pointer with its frame. */
static void check_frame(struct stub *stub, enum condition doubt)
{
	struct assembler *as = &stub->as;
	label on_other_stack = label_new(as);
	emit(as, WIDE | MOV, RDX, CALL_AT(FIRST, frame));
	stub_load_original(stub, SECOND, RSP);
	emit(as, WIDE | CMP, SECOND, REG(RDX));
	give_up_if(stub, doubt);
	find_thread_slot(stub);
	emit(as, IN_FS | WIDE | MOV, RAX, AT(NO_GPR, 0));
	emit(as, WIDE | CMP, RAX, SLOT_FIELD(owner));
	give_up_if(stub, IF_NOT_EQUAL);
	emit(as, WIDE | CMP, SECOND, SLOT_FIELD(stack_low));
	emit_jump(as, IF_BELOW, on_other_stack);
	emit(as, WIDE | CMP, RDX, SLOT_FIELD(stack_high));
	emit_jump(as, IF_NOT_BELOW, on_other_stack);
	emit(as, MOV, RAX, AT(RDX, 0));
	emit(as, CMP, RAX, CALL_AT(FIRST, caller.return_address));
	give_up_if(stub, IF_NOT_EQUAL);
	label_here(as, on_other_stack);
}

static void save_both(struct stub *stub)
{
	stub_save(stub, FIRST);
	stub_save(stub, SECOND);
}

void generate_within(struct stub *stub, const void *operands)
{
	uint32_t nest = (uint32_t) * (const uint64_t *)operands;
	find_head(stub, nest);
	jump_if_empty(stub, stub->done.at_height[stub->height]);
	save_both(stub);
	emit(&stub->as, WIDE | MOV, FIRST, HEAD_FIELD(word));
	find_innermost(stub, nest);
	check_frame(stub, IF_ABOVE);
}

/* Inside a function, the stack pointer does not show whether the innermost call is this very one. */
bool can_check_depth(const struct stub *stub, const void *operands)
{
	(void)operands;
	return !hook_call(stub->hook)->is_inside;
}

void generate_depth(struct stub *stub, const void *operands)
{
	(void)operands;
	struct assembler *as = &stub->as;
	struct hook_nest nest = stub->hook->nest;
	label has_room = label_new(as);
	save_both(stub);
	stub_save(stub, SECOND_SPARE);
	find_head(stub, nest.id);
	jump_if_empty(stub, has_room);
	emit(as, WIDE | MOV, FIRST, HEAD_FIELD(word));
	emit(as, WIDE | MOV, SECOND_SPARE, REG(FIRST));
	find_innermost(stub, nest.id);
	check_frame(stub, IF_NOT_BELOW);
	emit_shift(as, DO_SHR, SECOND_SPARE, NEST_LENGTH_SHIFT);
	emit_with_constant(as, 0, DO_CMP, REG(SECOND_SPARE), (int32_t)nest.depth);
	finish_if(stub, IF_NOT_BELOW);
	label_here(as, has_room);
}

/* Leaves the number of the slot in CALL_SLOT in `to`. SPARE has the address of struct identity. */
static void number_call(struct stub *stub, enum gpr to)
{
	emit(&stub->as, WIDE | LEA, to, AT(CALL_SLOT, -FROM_IDENTITY(calls)));
	emit(&stub->as, WIDE | SUB, to, REG(SPARE));
	emit_shift(&stub->as, DO_SHR, to, CALL_SLOT_SHIFT);
}

/* Changes the head at FIRST from the word in rax to that in rdx. */
static void swap_head(struct stub *stub)
{
	emit(&stub->as, LOCKED | WIDE | CMPXCHG, RDX, HEAD_AT(FIRST, word));
	give_up_if(stub, IF_NOT_EQUAL);
}

/*
 * If the stub gives up later, it frees the slot, and the runtime then takes that out of the chain as a closed
 * call. A scope's inner calls are left to the runtime. For a depth, generate_depth() has checked the chain.
 */
void choice_link_call(struct stub *stub)
{
	struct assembler *as = &stub->as;
	struct hook_nest nest = stub->hook->nest;
	label is_first = label_new(as);
	label is_ready = label_new(as);
	save_both(stub);
	find_head(stub, nest.id);
	emit(as, BYTE_UNARY, DO_TEST, AT(SPARE, FROM_IDENTITY(nests_used) + (int32_t)nest.id));
	emit_number(as, true, 1);
	give_up_if(stub, IF_EQUAL);
	emit(as, WIDE | LEA, FIRST, HEAD_FIELD(word));
	number_call(stub, SECOND);
	jump_if_empty(stub, is_first);
	if (!nest.depth)
		give_up_if(stub, ALWAYS);
	emit(as, WIDE | MOV, RAX, HEAD_AT(FIRST, word));
	emit(as, CMP, RDX, REG(RAX));
	give_up_if(stub, IF_NOT_EQUAL);
	emit(as, WIDE | MOV, RDX, REG(RAX));
	emit_shift(as, DO_SHR, RDX, NEST_CALL_SHIFT);
	emit_with_constant(as, 0, DO_AND, REG(RDX), NEST_CALL_MASK);
	emit(as, MOV_TO, RDX, AT_SUM(SPARE, SECOND, 2, FROM_IDENTITY(outer_calls)));
	/* The difference of the two numbers turns the old word into the new. */
	emit(as, WIDE | SUB, SECOND, REG(RDX));
	emit(as, WIDE | MOV, RDX, REG(RAX));
	emit_jump(as, ALWAYS, is_ready);
	label_here(as, is_first);
	emit_constant(as, RAX, 0);
	label_here(as, is_ready);
	emit_with_constant(as, WIDE, DO_ADD, REG(SECOND), NEST_CALL_MASK + 1);
	emit_shift(as, DO_SHL, SECOND, NEST_CALL_SHIFT);
	emit(as, WIDE | ADD, RDX, REG(SECOND));
	swap_head(stub);
}

/* If the stub gives up later, the runtime closes the call, and finds it out of its chain already. */
void choice_unlink_call(struct stub *stub)
{
	struct assembler *as = &stub->as;
	label is_ready = label_new(as);
	save_both(stub);
	find_head(stub, stub->hook->nest.id);
	emit(as, WIDE | LEA, FIRST, HEAD_FIELD(word));
	emit(as, WIDE | MOV, RAX, HEAD_AT(FIRST, word));
	emit(as, CMP, RDX, REG(RAX));
	give_up_if(stub, IF_NOT_EQUAL);
	number_call(stub, SECOND);
	emit(as, WIDE | MOV, RDX, REG(RAX));
	emit_shift(as, DO_SHR, RDX, NEST_CALL_SHIFT);
	emit(as, XOR, RDX, REG(SECOND));
	emit(as, UNARY, DO_TEST, REG(RDX));
	emit_number(as, NEST_CALL_MASK, 4);
	give_up_if(stub, IF_NOT_EQUAL);
	/* Only the length is left in edx. With this call it goes down by one, and at 0 the head is free. */
	emit_with_constant(as, 0, DO_SUB, REG(RDX), NEST_CALL_MASK + 1);
	emit_jump(as, IF_EQUAL, is_ready);
	emit(as, OR, RDX, AT_SUM(SPARE, SECOND, 2, FROM_IDENTITY(outer_calls)));
	emit_shift(as, DO_SHL, RDX, NEST_CALL_SHIFT);
	emit(as, MOV, SECOND, REG(RAX));
	emit(as, WIDE | OR, RDX, REG(SECOND));
	label_here(as, is_ready);
	swap_head(stub);
}

bool can_sample(const struct stub *stub, const void *operands)
{
	const struct sampling *sampling = operands;
	return sampling->every || stub->request->clock_is_counter;
}

/* The counter may be read only by a thread that the runtime has checked in this recording. */
static void check_thread(struct stub *stub)
{
	struct assembler *as = &stub->as;
	stub_pass_gate(stub, RDX);
	load_tid(stub, RDX);
	emit(as, WIDE | OR, RDX, AT(SPARE, FROM_IDENTITY(settings.recording)));
	find_thread_slot(stub);
	emit(as, WIDE | CMP, RDX, SLOT_FIELD(checked));
	give_up_if(stub, IF_NOT_EQUAL);
}

/* Opens a section. Leaves the thread's stripe in STRIPE, and the channel's address in SPARE. */
static void find_stripe(struct stub *stub, const struct sampling *sampling)
{
	struct assembler *as = &stub->as;
	stub_pass_gate(stub, RDX);
	stub_open_section(stub);
	emit_with_constant(as, IN_FS, DO_CMP, AT(SPARE, offsetof(struct rseq, cpu_id)), 0);
	give_up_if(stub, IF_LESS);
	stub_check_switch(stub, stub->hook->event);
	load_tid(stub, RAX);
	emit_with_constant(as, 0, DO_AND, REG(RAX), SAMPLER_STRIPES - 1);
	emit_shift(as, DO_SHL, RAX, SAMPLER_STRIPE_SHIFT);
	emit(as, WIDE | LEA, STRIPE, AT_SUM(SPARE, RAX, 0, sampler_offset(sampling->sampler)));
}

/* Leaves flags that say IF_BELOW if the hit is to be skipped. */
static void test_sampler(struct stub *stub, const struct sampling *sampling)
{
	struct assembler *as = &stub->as;
	if (sampling->every) {
		emit(as, WIDE | MOV, RDX, STRIPE_FIELD(next));
		emit(as, WIDE | MOV, RAX, STRIPE_FIELD(skipped));
		emit_with_constant(as, WIDE, DO_ADD, REG(RAX), 1);
		emit(as, WIDE | CMP, RAX, REG(RDX));
		return;
	}
	emit_bytes(as, RDTSC);
	emit_shift(as, DO_SHL, RDX, 32);
	emit(as, WIDE | OR, RAX, REG(RDX));
	emit(as, WIDE | CMP, RAX,
	     AT(SPARE, sampler_offset(sampling->sampler) + offsetof(struct sampler, closed_until)));
}

/*
 * A hit that has its turn only looks, since the stub may still give up, and the turn ends in the epilogue. A
 * rate must never be exceeded, so the runtime takes all hits that are under one.
 */
void generate_sample(struct stub *stub, const void *operands)
{
	struct assembler *as = &stub->as;
	const struct sampling *sampling = operands;
	label is_taken = label_new(as);
	bool has_own_height = stub_height_of(stub, STRIPE) == stub->height;
	stub_save(stub, STRIPE);
	if (!sampling->every)
		check_thread(stub);
	find_stripe(stub, sampling);
	test_sampler(stub, sampling);
	emit_jump(as, IF_NOT_BELOW, is_taken);
	emit_with_constant(as, LOCKED | WIDE, DO_ADD,
			   sampling->every ? STRIPE_FIELD(skipped) : STRIPE_FIELD(over_rate),
			   (int32_t)sampling->weight);
	label_here(as, vec_last(&stub->sections)->end);
	finish_if(stub, ALWAYS);
	label_here(as, is_taken);
	if (sampling->rate || !has_own_height) {
		give_up_if(stub, ALWAYS);
		return;
	}
	emit(as, WIDE | TEST, RDX, REG(RDX));
	give_up_if(stub, IF_EQUAL);
	stub->turn.height = stub->height;
	stub->turn.sampling = sampling;
	stub->turn.after = stub->done.at_height[stub->height];
	stub->done.at_height[stub->height] = label_new(as);
}

/*
 * The hit has been committed, and must not reach the runtime. So if this section is aborted, the next hit is
 * taken too. That changes no count.
 */
void choice_end_turn(struct stub *stub)
{
	const struct sampling *sampling = stub->turn.sampling;
	size_t height = stub->height;
	label slow = stub->slow.at_height[stub->turn.height];
	stub->height = stub->turn.height;
	stub->slow.at_height[stub->height] = stub->turn.after;
	find_stripe(stub, sampling);
	emit_constant(&stub->as, RAX, (uint64_t)(sampling->every - 1) * sampling->weight);
	emit(&stub->as, LOCKED | WIDE | ADD_TO, RAX, STRIPE_FIELD(next));
	label_here(&stub->as, vec_last(&stub->sections)->end);
	label_here(&stub->as, stub->turn.after);
	stub->slow.at_height[stub->height] = slow;
	stub->height = height;
}
