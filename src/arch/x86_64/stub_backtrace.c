/*
 * Generates the usual backtrace: a loop that takes each frame's rule from the cache (runtime/walk_tables.h),
 * and writes the return addresses straight into the ring. Anything that is not in the cache, such as a signal
 * frame, makes the stub give up. runtime/walker.c is the reference.
 *
 * A frame costs two dependent loads: the return address, and its rule. Most code never needs its frame
 * pointer, so the loop only notes where that was last saved. It tests a page of the stack when it enters it.
 */
#include "arch/x86_64/stub_state.h"

#define WORD ((int32_t)sizeof(uint64_t))

/* An event spans several cache lines of the ring, and stub.c asks ahead for only one. */
#define FRAMES_PREFETCH_DISTANCE 1024

/* These six are the registers of a program's stack, which is empty at an OP_PUT_BACKTRACE. */
#define KEY RAX
#define CACHE RDX
#define SLOT R8		 /* the address of the frame's return address: a word below the stack pointer */
#define SAVED_POINTER R9 /* the address of the frame pointer's value */
#define PAGE_END R10	 /* of the page that has been tested, or 0 */
#define OUTPUT_END R11
#define ENTRY SECOND_SPARE

#define IN_DATA(base, field) AT(base, offsetof(struct runtime_data, field))

/* Goes on only if the caches may be used. Leaves the address of struct runtime_data in `to`. */
static void open_caches(struct stub *stub, enum gpr to, enum gpr spare)
{
	emit_constant(&stub->as, to, stub->request->runtime_data);
	emit(&stub->as, WIDE | MOV, spare, IN_DATA(to, settings.walks.followed));
	emit(&stub->as, WIDE | CMP, spare, IN_DATA(to, settings.walks.loader_events));
	give_up_if(stub, IF_NOT_EQUAL);
}

/* Loads ENTRY from one way of the cache, and leaves flags that say IF_EQUAL if it is KEY's. */
static void look_up(struct assembler *as, unsigned way)
{
	emit(as, MOV, SPARE, REG(KEY));
	emit_with_constant(as, 0, DO_AND, REG(SPARE), (1 << FRAME_CACHE_BITS) - 1);
	emit(as, WIDE | MOV, ENTRY,
	     AT_SUM(CACHE, SPARE, 3, offsetof(struct walk_root, cache) + (way * WORD << FRAME_CACHE_BITS)));
	emit(as, WIDE | MOV, SPARE, REG(ENTRY));
	emit_shift(as, DO_SHR, SPARE, CACHED_TAG_SHIFT - FRAME_CACHE_BITS);
	emit(as, WIDE | XOR, SPARE, REG(KEY));
	emit_shift(as, DO_SHR, SPARE, FRAME_CACHE_BITS);
}

static void test_bits(struct assembler *as, enum gpr reg, uint32_t bits)
{
	emit(as, UNARY, DO_TEST, REG(reg));
	emit_number(as, bits, 4);
}

/* Reads a return address with no guard, unless it may be absent: see runtime/return_slot.h. */
static void load_return_address(struct stub *stub, enum gpr to, enum gpr slot)
{
	test_bits(&stub->as, slot, MACHINE_MIN_PAGE - 1);
	give_up_if(stub, IF_EQUAL);
	emit(&stub->as, WIDE | MOV, to, AT(slot, 0));
}

static void put_key(struct assembler *as)
{
	emit(as, WIDE | MOV_TO, KEY, AT(OUTPUT, 0));
	emit(as, PREFETCH, FOR_WRITING, AT(OUTPUT, FRAMES_PREFETCH_DISTANCE));
	emit_with_constant(as, WIDE, DO_ADD, REG(OUTPUT), WORD);
}

/* Changes SPARE and ENTRY. Every address that the loop reads is aligned, so a word lies within one page. */
static void enter_page(struct stub *stub, enum gpr address)
{
	reads_guard(stub, address, 1);
	emit(&stub->as, WIDE | MOV, PAGE_END, REG(address));
	emit_with_constant(&stub->as, WIDE, DO_OR, REG(PAGE_END), MACHINE_MIN_PAGE - 1);
}

struct loop {
	label frame; /* KEY is to be looked up */
	label found;
	label has_cfa;
	label may_read;
	label full;
	label end; /* with the enum backtrace_end in SPARE */
	label second_way;
	label unusual;
	label new_page;
};

static void finish_with(struct assembler *as, const struct loop *loop, enum backtrace_end end)
{
	emit_constant(as, SPARE, end);
	emit_jump(as, ALWAYS, loop->end);
}

static void emit_usual_frame(struct stub *stub, const struct loop *loop, bool steps)
{
	struct assembler *as = &stub->as;
	label_here(as, loop->frame);
	look_up(as, 0);
	emit_jump(as, IF_NOT_EQUAL, loop->second_way);
	label_here(as, loop->found);
	test_bits(as, ENTRY, CACHED_FROM_STACK_POINTER);
	emit_jump(as, IF_EQUAL, loop->unusual);
	put_key(as);
	if (!steps) {
		finish_with(as, loop, BACKTRACE_DEPTH);
		return;
	}
	emit(as, WIDE | CMP, OUTPUT, REG(OUTPUT_END));
	emit_jump(as, IF_EQUAL, loop->full);
	emit(as, MOVZX_HALF, SPARE, REG(ENTRY));
	emit(as, WIDE | LEA, SLOT, AT_SUM(SLOT, SPARE, 3, 0));
	label_here(as, loop->has_cfa);
	emit_shift(as, DO_SHR, ENTRY, CACHED_SLOT_SHIFT);
	emit(as, BYTES | MOVZX_BYTE, SPARE, REG(ENTRY));
	emit(as, WIDE | UNARY, DO_NEG, REG(SPARE));
	emit(as, WIDE | LEA, SPARE, AT_SUM(SLOT, SPARE, 3, WORD));
	emit(as, WIDE | CMOVCC | IF_NOT_EQUAL, SAVED_POINTER, REG(SPARE));
	emit(as, WIDE | CMP, SLOT, REG(PAGE_END));
	emit_jump(as, IF_ABOVE, loop->new_page);
	label_here(as, loop->may_read);
	emit(as, WIDE | MOV, KEY, AT(SLOT, 0));
	emit_jump(as, ALWAYS, loop->frame);

	label_here(as, loop->new_page);
	enter_page(stub, SLOT);
	emit_jump(as, ALWAYS, loop->may_read);
}

/* The frame pointer may be anything, so the CFA that it gives must be aligned, and higher than the last. */
static void emit_step_by_frame_pointer(struct stub *stub, const struct loop *loop)
{
	struct assembler *as = &stub->as;
	label may_read = label_new(as);
	label elsewhere = label_new(as);
	emit(as, WIDE | MOV, SPARE, REG(SAVED_POINTER));
	emit_with_constant(as, WIDE, DO_OR, REG(SPARE), MACHINE_MIN_PAGE - 1);
	emit(as, WIDE | CMP, SPARE, REG(PAGE_END));
	emit_jump(as, IF_NOT_EQUAL, elsewhere);
	label_here(as, may_read);
	emit(as, WIDE | MOV, KEY, AT(SAVED_POINTER, 0));
	emit(as, MOVZX_HALF, SPARE, REG(ENTRY));
	emit(as, WIDE | LEA, KEY, AT_SUM(KEY, SPARE, 3, -WORD));
	test_bits(as, KEY, WORD - 1);
	give_up_if(stub, IF_NOT_EQUAL);
	emit(as, WIDE | CMP, KEY, REG(SLOT));
	give_up_if(stub, IF_NOT_ABOVE);
	emit(as, WIDE | MOV, SLOT, REG(KEY));
	emit_jump(as, ALWAYS, loop->has_cfa);

	/* Until a frame has saved it, it is among the registers that the stub has pushed. */
	label_here(as, elsewhere);
	emit(as, WIDE | LEA, SPARE, stub_original(stub, RBP));
	emit(as, WIDE | CMP, SPARE, REG(SAVED_POINTER));
	emit_jump(as, IF_EQUAL, may_read);
	emit(as, WIDE | CMP, SAVED_POINTER, REG(SLOT));
	give_up_if(stub, IF_ABOVE);
	emit(as, WIDE | MOV, KEY, REG(ENTRY));
	enter_page(stub, SAVED_POINTER);
	emit(as, WIDE | MOV, ENTRY, REG(KEY));
	emit_jump(as, ALWAYS, may_read);
}

static void emit_other_frames(struct stub *stub, const struct loop *loop, bool steps)
{
	struct assembler *as = &stub->as;
	label is_last = label_new(as);
	label is_no_frame = label_new(as);
	label_here(as, loop->unusual);
	test_bits(as, ENTRY, CACHED_FROM_FRAME_POINTER);
	emit_jump(as, IF_EQUAL, is_last);
	put_key(as);
	if (steps) {
		emit(as, WIDE | CMP, OUTPUT, REG(OUTPUT_END));
		emit_jump(as, IF_EQUAL, loop->full);
		emit_step_by_frame_pointer(stub, loop);
	}
	label_here(as, loop->full);
	finish_with(as, loop, BACKTRACE_DEPTH);

	label_here(as, loop->second_way);
	look_up(as, 1);
	emit_jump(as, IF_EQUAL, loop->found);
	give_up_if(stub, ALWAYS);

	label_here(as, is_last);
	test_bits(as, ENTRY, CACHED_OUTERMOST);
	emit_jump(as, IF_EQUAL, is_no_frame);
	put_key(as);
	finish_with(as, loop, BACKTRACE_COMPLETE);
	label_here(as, is_no_frame);
	test_bits(as, ENTRY, CACHED_NOT_CALLED);
	give_up_if(stub, IF_EQUAL);
	finish_with(as, loop, BACKTRACE_COROUTINE);
}

/* Fills in the head and the first frame, for which the loop may have written the key. */
static void emit_head(struct stub *stub, const struct op *op)
{
	struct assembler *as = &stub->as;
	const int32_t first = -(int32_t)op->value * WORD;
	const int32_t head = first - (int32_t)sizeof(struct backtrace_head);
	emit(as, WIDE | LEA, KEY, AT(OUTPUT, -first));
	emit(as, WIDE | SUB, KEY, REG(OUTPUT_END));
	give_up_if(stub, IF_EQUAL);
	emit_shift(as, DO_SHR, KEY, 3);
	emit(as, MOV_TO, KEY, AT(OUTPUT_END, head + (int32_t)offsetof(struct backtrace_head, count)));
	emit_with_constant(as, 0, DO_OR, REG(SPARE), (int32_t)op->index << 8);
	emit(as, HALF | MOV_TO, SPARE, AT(OUTPUT_END, head));
	emit_constant(as, KEY, stub->hook->site);
	emit(as, WIDE | MOV_TO, KEY, AT(OUTPUT_END, first));
}

bool backtrace_is_compiled(const struct op *op)
{
	return op->code == OP_PUT_BACKTRACE ? op->value > 1 : op->size != OP_FRAME_UNKNOWN;
}

void backtrace_put(struct stub *stub, const struct op *op)
{
	struct assembler *as = &stub->as;
	struct loop loop = { label_new(as), label_new(as), label_new(as), label_new(as), label_new(as),
			     label_new(as), label_new(as), label_new(as), label_new(as) };
	bool is_at_entry = op->size == OP_AT_ENTRY;
	bool steps = op_walks_wild_memory(op);
	open_caches(stub, CACHE, KEY);
	emit(as, WIDE | MOV, CACHE, IN_DATA(CACHE, lazy_mappings[LAZY_WALKS].address));
	emit_with_constant(as, WIDE, DO_ADD, REG(OUTPUT), sizeof(struct backtrace_head));
	emit(as, WIDE | LEA, OUTPUT_END, AT(OUTPUT, op->value * WORD));
	stub_load_original(stub, SLOT, RSP);
	if (steps) {
		test_bits(as, SLOT, WORD - 1);
		give_up_if(stub, IF_NOT_EQUAL);
		emit(as, WIDE | LEA, SAVED_POINTER, stub_original(stub, RBP));
		emit_constant(as, PAGE_END, 0);
	}
	if (is_at_entry) {
		emit_with_constant(as, WIDE, DO_ADD, REG(OUTPUT), WORD);
		load_return_address(stub, KEY, SLOT);
	} else {
		emit_with_constant(as, WIDE, DO_SUB, REG(SLOT), WORD);
		emit_constant(as, KEY, stub->hook->site + 1);
	}
	emit_usual_frame(stub, &loop, steps);
	emit_other_frames(stub, &loop, steps);
	label_here(as, loop.end);
	emit_head(stub, op);
}

/* Leaves the address of the return address in ENTRY. */
static void find_return_address(struct stub *stub, const struct op *op)
{
	struct assembler *as = &stub->as;
	stub_load_original(stub, ENTRY, op->size == OP_FROM_FRAME_POINTER ? RBP : RSP);
	if (op->size != OP_AT_ENTRY)
		emit_with_constant(as, WIDE, DO_ADD, REG(ENTRY), (int32_t)op->index - WORD);
	if (op->size != OP_FROM_FRAME_POINTER)
		return;
	/* A damaged frame pointer could lead anywhere, but the page of the stack pointer is surely there. */
	stub_load_original(stub, SPARE, RSP);
	emit(as, WIDE | XOR, SPARE, REG(ENTRY));
	emit_with_constant(as, WIDE, DO_AND, REG(SPARE), -MACHINE_MIN_PAGE | (WORD - 1));
	give_up_if(stub, IF_NOT_EQUAL);
}

void backtrace_match_caller(struct stub *stub, const struct op *op, enum gpr to)
{
	struct assembler *as = &stub->as;
	open_caches(stub, to, SPARE);
	find_return_address(stub, op);
	load_return_address(stub, ENTRY, ENTRY);
	emit_with_constant(as, WIDE, DO_SUB, REG(ENTRY), 1);
	emit_constant(as, SPARE, (uint64_t)op->value);
	emit(as, WIDE | XOR, ENTRY, REG(SPARE));
	emit(as, MOV, SPARE, REG(ENTRY));
	emit_with_constant(as, 0, DO_AND, REG(SPARE), (1 << NAME_CACHE_BITS) - 1);
	emit(as, WIDE | MOV, to, AT_SUM(to, SPARE, 3, offsetof(struct runtime_data, name_cache)));
	emit_shift(as, DO_SHL, ENTRY, NAMED_BITS);
	emit(as, WIDE | XOR, to, REG(ENTRY));
	emit_with_constant(as, WIDE, DO_CMP, REG(to), 1 << NAMED_BITS);
	give_up_if(stub, IF_NOT_BELOW);
	emit_with_constant(as, 0, DO_AND, REG(to), NAMED_INNERMOST);
}
