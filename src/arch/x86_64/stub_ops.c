/*
 * Compiles a program's ops to machine code. The depth of the stack is known at every op, so each of its words
 * lives in a fixed register. No failure is handled here: at one, and at any op that is not compiled, the stub
 * gives the hit to the interpreter.
 */
#include <linux/rseq.h>

#include "arch/x86_64/stub_state.h"
#include "model/lttng_abi.h"
#include "runtime/machine.h"

#define LARGEST_UNROLLED_COPY 256
#define VECTOR_COUNT 16
/* A stub needs room for all that it may write, so longer OP_WHOLE values are left to the interpreter. */
#define LARGEST_WHOLE_VALUE 512

static const enum gpr stack_registers[] = { RAX, RDX, R8, R9, R10, R11 };

/* Where skips land. */
struct landing {
	bool is_used;
	label at;
	size_t depth;
};

struct compiler {
	struct stub *stub;
	struct assembler *as;
	const struct op *ops;
	size_t depth;
	int32_t written; /* past OUTPUT */
	bool is_reached;
	/* The last byte written is the status of an OP_TRY that ends before this op; or 0. */
	size_t status_until;
	struct landing *landings; /* one for each op */
};

static enum gpr below_top(const struct compiler *compiler, size_t places)
{
	return stack_registers[compiler->depth - 1 - places];
}

static bool is_power_of_two(unsigned size)
{
	return !(size & (size - 1));
}

static bool is_compiled(const struct op *op)
{
	switch (op->code) {
	case OP_TEXT_LENGTH:
		return !(op->flags & (OP_WIDE | OP_COUNTED));
	case OP_VECTOR:
		return op->index - MACHINE_FIRST_VECTOR < VECTOR_COUNT && !op->value;
	case OP_CONTEXT:
		return op->index <= CONTEXT_SITE;
	case OP_LOAD:
		return is_power_of_two(op->size) && op->value == (int32_t)op->value;
	case OP_PUT_MEMORY:
		return op->value <= LARGEST_UNROLLED_COPY && !(op->flags & OP_SWAPPED);
	case OP_PUT_ELEMENTS:
		return !(op->flags & OP_SWAPPED);
	case OP_MATCH:
		return !(op->flags & OP_WIDE) && reads_can_match(op);
	case OP_PUT_BACKTRACE:
	case OP_CALLER_MATCHES:
		return op->size != OP_IN_RECEIVER && backtrace_is_compiled(op);
	case OP_ADDRESS:
	case OP_FLOAT_COMPARE ... OP_FLOAT_FROM_EXTENDED:
	case OP_TEXT_COMPARE:
		return false;
	default:
		return true;
	}
}

/* The op with the limit that generated code keeps to. Past any limit, that gives the hit up. */
static struct op within_reach(const struct op *op)
{
	struct op limited = *op;
	if ((op->code == OP_PUT_TEXT || op->code == OP_PUT_ELEMENTS) && (op->flags & OP_WHOLE))
		limited.value = MIN(op->value, LARGEST_WHOLE_VALUE / MAX(op->size, 1));
	return limited;
}

static bool is_skip(const struct op *op)
{
	return op->code >= OP_SKIP && op->code <= OP_SKIP_IF_NONZERO;
}

struct stub_program stub_program(const struct stub *stub, struct hook_array ops, size_t results)
{
	struct stub_program found = { { hook_part(stub->hook, ops.offset), ops.count },
				      .has_fixed_size = true };
	bool is_sound = !error_drop(program_check(found.program, ops.count ? results : 0, &found.facts));
	found.is_compilable = is_sound && found.facts.depth <= COUNT_OF(stack_registers);
	if (!found.is_compilable)
		found.facts.depth = SIZE_MAX;
	for (size_t at = 0; at < ops.count; at += op_length(&found.program.ops[at])) {
		const struct op *op = &found.program.ops[at];
		struct op limited = within_reach(op);
		found.is_compilable &= is_compiled(op);
		found.unwritten += op_output_size(op) - op_output_size(&limited);
		bool varies = op->code == OP_PUT_TEXT || op->code == OP_PUT_ELEMENTS ||
			      op->code == OP_PUT_BACKTRACE;
		if (op->code == OP_PUT_BACKTRACE)
			found.facts.depth = MAX(found.facts.depth, COUNT_OF(stack_registers));
		found.uses_second_spare |= varies || op->code == OP_CALLER_MATCHES ||
					   op->code == OP_TEXT_LENGTH || op->code == OP_DIVIDE ||
					   op->code == OP_REMAINDER;
		found.has_fixed_size &=
			!is_skip(op) && !varies && op->code != OP_PUT_CARRIED && op->code != OP_FAIL;
	}
	return found;
}

void stub_save_for(struct stub *stub, const struct stub_program *program)
{
	for (size_t i = 0; i < MIN(program->facts.depth, COUNT_OF(stack_registers)); i++)
		stub_save(stub, stack_registers[i]);
	if (program->uses_second_spare || program->facts.reads_wild_memory)
		stub_save(stub, SECOND_SPARE);
	if (program->facts.reads_wild_memory)
		stub_save(stub, READING);
}

static void compile_context(struct compiler *compiler, const struct op *op, enum gpr to)
{
	struct assembler *as = compiler->as;
	enum context_kind kind = op->index;
	if (kind == CONTEXT_SITE && op->size == OP_IN_RECEIVER) {
		stub_load_original(compiler->stub, to, RDX);
		emit(as, WIDE | MOV, to, AT(to, offsetof(struct lttng_hit, site)));
		return;
	}
	if (kind == CONTEXT_SITE) {
		emit_constant(as, to, compiler->stub->hook->site);
		return;
	}
	stub_pass_gate(compiler->stub, to);
	if (kind == CONTEXT_PID && op->value == CONTEXT_OUTER) {
		emit_shift(as, DO_SHR, to, WRITER_PID_SHIFT);
	} else if (kind == CONTEXT_PID) {
		emit(as, MOV, to, AT(SPARE, offsetof(struct identity, pid)));
	} else if (kind == CONTEXT_TID && op->value == CONTEXT_OUTER) {
		stub_load_outer_tid(compiler->stub, to);
	} else if (kind == CONTEXT_TID) {
		emit(as, IN_FS | MOV, to, AT(NO_GPR, MACHINE_GLIBC_TID_OFFSET));
	} else if (kind == CONTEXT_THREAD_POINTER) {
		emit(as, IN_FS | WIDE | MOV, to, AT(NO_GPR, 0));
	} else {
		stub_load_rseq_offset(compiler->stub, to);
		emit(as, IN_FS | MOV, to, AT(to, offsetof(struct rseq, cpu_id)));
		emit(as, TEST, to, REG(to));
		give_up_if(compiler->stub, IF_NEGATIVE);
	}
}

static void compile_source(struct compiler *compiler, const struct op *op, enum gpr to)
{
	static const enum gpr by_dwarf_number[] = { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP };
	struct assembler *as = compiler->as;
	if (op->code == OP_CONSTANT)
		emit_constant(as, to, (uint64_t)op->value);
	else if (op->code == OP_END)
		emit_constant(as, to, CALL_RETURNED); /* any other end is the interpreter's */
	else if (op->code == OP_DURATION)
		emit(as, WIDE | MOV, to, REG(DURATION));
	else if (op->code == OP_CONTEXT)
		compile_context(compiler, op, to);
	else if (op->code == OP_VECTOR)
		emit(as, HALF | WIDE | MOVQ_FROM_VECTOR, op->index - MACHINE_FIRST_VECTOR, REG(to));
	else if (op->index == MACHINE_PROGRAM_COUNTER)
		emit_constant(as, to, compiler->stub->request->own.hook->site);
	else
		stub_load_original(compiler->stub, to,
				   op->index < R8 ? by_dwarf_number[op->index] : op->index);
}

static void load(struct assembler *as, enum gpr to, struct operand from, size_t size)
{
	emit(as,
	     size == 1	 ? BYTES | MOVZX_BYTE
	     : size == 2 ? MOVZX_HALF
	     : size == 4 ? MOV
			 : WIDE | MOV,
	     to, from);
}

/* A size that is no power of two stores a few bytes too many; OVERHANG in stub.c leaves room for them. */
static void put(struct compiler *compiler, enum gpr value, size_t size)
{
	uint32_t opcode = size == 1   ? BYTES | MOV_BYTE_TO
			  : size == 2 ? HALF | MOV_TO
			  : size <= 4 ? MOV_TO
				      : WIDE | MOV_TO;
	emit(compiler->as, opcode, value, AT(OUTPUT, compiler->written));
	compiler->written += (int32_t)size;
}

static void put_byte(struct compiler *compiler, uint8_t byte)
{
	emit(compiler->as, MOV_BYTE_CONSTANT, 0, AT(OUTPUT, compiler->written++));
	emit_number(compiler->as, byte, 1);
}

/* Advances OUTPUT, for code that needs it to be exact or is reached in several ways. */
static void settle_output(struct compiler *compiler)
{
	if (compiler->written)
		emit(compiler->as, WIDE | LEA, OUTPUT, AT(OUTPUT, compiler->written));
	compiler->written = 0;
}

static void compile_load(struct compiler *compiler, const struct op *op, enum gpr address)
{
	struct operand from = AT(address, op->value);
	if (!(op->flags & OP_TRUSTED)) {
		if (op->value)
			emit(compiler->as, WIDE | LEA, address, from);
		reads_guard(compiler->stub, address, op->size);
		from = AT(address, 0);
	}
	load(compiler->as, address, from, op->size);
}

static void put_memory(struct compiler *compiler, const struct op *op, enum gpr address)
{
	size_t total = (size_t)op->value;
	if (total && !(op->flags & OP_TRUSTED))
		reads_guard(compiler->stub, address, total);
	for (size_t done = 0, size = 8; done < total; done += size) {
		while (size > total - done)
			size /= 2;
		load(compiler->as, SPARE, AT(address, done), size);
		put(compiler, SPARE, size);
	}
}

static void compile_extend(struct assembler *as, const struct op *op, enum gpr value)
{
	bool is_signed = op->flags & OP_SIGNED;
	if (op->size == 32) {
		emit(as, is_signed ? WIDE | MOVSXD : MOV, value, REG(value));
	} else if (op->size < 64) {
		emit_shift(as, DO_SHL, value, 64U - op->size);
		emit_shift(as, is_signed ? DO_SAR : DO_SHR, value, 64U - op->size);
	}
}

static void set_if(struct assembler *as, enum condition condition, enum gpr to)
{
	emit(as, BYTES | SETCC | condition, 0, REG(to));
	load(as, to, REG(to), 1);
}

static void compile_compare(struct assembler *as, const struct op *op, enum gpr a, enum gpr b)
{
	static const enum condition conditions[2][7] = {
		{ 0, IF_BELOW, IF_EQUAL, IF_NOT_ABOVE, IF_ABOVE, IF_NOT_EQUAL, IF_NOT_BELOW },
		{ 0, IF_LESS, IF_EQUAL, IF_NOT_GREATER, IF_GREATER, IF_NOT_EQUAL, IF_NOT_LESS },
	};
	unsigned outcomes = op->index & (OUTCOME_LESS | OUTCOME_EQUAL | OUTCOME_GREATER);
	if (outcomes == 0 || outcomes == 7) {
		emit_constant(as, a, outcomes != 0);
		return;
	}
	emit(as, WIDE | CMP, a, REG(b));
	set_if(as, conditions[!!(op->flags & OP_SIGNED)][outcomes], a);
}

/* The instruction needs rax and rdx, which may hold any words of the stack. It traps on 0, and on -1 too. */
static void compile_divide(struct compiler *compiler, const struct op *op, enum gpr a, enum gpr b)
{
	struct assembler *as = compiler->as;
	bool is_signed = op->flags & OP_SIGNED;
	emit(as, WIDE | LEA, SPARE, AT(b, is_signed));
	emit_with_constant(as, WIDE, DO_CMP, REG(SPARE), is_signed);
	give_up_if(compiler->stub, IF_NOT_ABOVE);
	emit(as, WIDE | MOV, SECOND_SPARE, REG(b));
	emit(as, WIDE | MOV, SPARE, REG(RDX));
	if (a != RAX) {
		emit(as, WIDE | MOV, b, REG(RAX));
		emit(as, WIDE | MOV, RAX, REG(a));
	}
	if (is_signed)
		emit_bytes(as, 0x48, 0x99); /* cqto */
	else
		emit_constant(as, RDX, 0);
	emit(as, WIDE | UNARY, is_signed ? DO_IDIV : DO_DIV, REG(SECOND_SPARE));
	emit(as, WIDE | MOV, a, REG(op->code == OP_DIVIDE ? RAX : RDX));
	if (a != RAX)
		emit(as, WIDE | MOV, RAX, REG(b));
	if (a != RDX)
		emit(as, WIDE | MOV, RDX, REG(SPARE));
}

/* The place of the status byte is known only while nothing has been written after it. */
static void mark_cut(struct compiler *compiler, size_t at)
{
	if (at >= compiler->status_until) {
		give_up_if(compiler->stub, ALWAYS);
		return;
	}
	emit(compiler->as, MOV_BYTE_CONSTANT, 0, AT(OUTPUT, compiler->written - 1));
	emit_number(compiler->as, VALUE_TRUNCATED, 1);
}

/* Padded text is copied only if it needs no padding, which is how counted text is. */
static void put_text(struct compiler *compiler, const struct op *op, enum gpr address, enum gpr length)
{
	struct op limited = within_reach(op);
	limited.flags |= op->flags & OP_PADDED ? OP_COUNTED : 0;
	settle_output(compiler);
	(op->flags & OP_WIDE ? reads_copy_wide_text : reads_copy_text)(
		compiler->stub, (struct text_read){ &limited, address, length });
	if (!(op->flags & OP_PADDED))
		put_byte(compiler, 0);
}

static void put_elements(struct compiler *compiler, size_t at, enum gpr count, enum gpr address)
{
	struct assembler *as = compiler->as;
	const struct op limited = within_reach(&compiler->ops[at]);
	const struct op *op = &limited;
	label all_fit = label_new(as);
	emit_with_constant(as, WIDE, DO_CMP, REG(count), (int32_t)op->value);
	emit_jump(as, IF_NOT_ABOVE, all_fit);
	mark_cut(compiler, at);
	emit_constant(as, count, (uint64_t)op->value);
	label_here(as, all_fit);
	put(compiler, count, sizeof(uint32_t));
	settle_output(compiler);
	if (op->size > 1) {
		emit(as, IMUL_BY, count, REG(count));
		emit_number(as, op->size, 4);
	}
	reads_copy_bytes(compiler->stub, (struct text_read){ op, address, count });
}

static void compile_binary(struct compiler *compiler, const struct op *op, enum gpr a, enum gpr b)
{
	static const uint32_t opcodes[] = { [OP_ADD] = ADD, [OP_SUBTRACT] = SUB, [OP_MULTIPLY] = IMUL,
					    [OP_AND] = AND, [OP_OR] = OR,	 [OP_XOR] = XOR };
	struct assembler *as = compiler->as;
	if (op->code == OP_COMPARE) {
		compile_compare(as, op, a, b);
	} else if (op->code == OP_DIVIDE || op->code == OP_REMAINDER) {
		compile_divide(compiler, op, a, b);
	} else if (op->code == OP_SHIFT_LEFT || op->code == OP_SHIFT_RIGHT) {
		emit_with_constant(as, WIDE, DO_CMP, REG(b), 64);
		give_up_if(compiler->stub, IF_NOT_BELOW);
		emit(as, MOV, RCX, REG(b));
		emit(as, WIDE | SHIFT_BY_CL,
		     op->code == OP_SHIFT_LEFT ? DO_SHL
		     : op->flags & OP_SIGNED   ? DO_SAR
					       : DO_SHR,
		     REG(a));
	} else {
		emit(as, WIDE | opcodes[op->code], a, REG(b));
	}
}

static void compile_skip(struct compiler *compiler, const struct op *op, struct landing *landing)
{
	struct assembler *as = compiler->as;
	settle_output(compiler);
	if (!landing->is_used)
		*landing = (struct landing){ true, label_new(as), compiler->depth - (op->code != OP_SKIP) };
	if (op->code == OP_SKIP) {
		emit_jump(as, ALWAYS, landing->at);
		compiler->is_reached = false;
		return;
	}
	emit(as, WIDE | TEST, below_top(compiler, 0), REG(below_top(compiler, 0)));
	emit_jump(as, op->code == OP_SKIP_IF_ZERO ? IF_EQUAL : IF_NOT_EQUAL, landing->at);
}

/* Returns how many ops it has dealt with. */
static size_t compile_op(struct compiler *compiler, size_t at)
{
	struct assembler *as = compiler->as;
	const struct op *op = &compiler->ops[at];
	enum gpr fresh =
		compiler->depth < COUNT_OF(stack_registers) ? stack_registers[compiler->depth] : NO_GPR;
	enum gpr top = compiler->depth > 0 ? below_top(compiler, 0) : NO_GPR;
	enum gpr second = compiler->depth > 1 ? below_top(compiler, 1) : NO_GPR;
	switch (is_compiled(op) ? op->code : OP_FAIL) {
	case OP_CONSTANT ... OP_END:
		compile_source(compiler, op, fresh);
		break;
	case OP_KEPT:
		carried_load_kept(compiler->stub, fresh, op->index);
		break;
	case OP_LOAD:
		compile_load(compiler, op, top);
		break;
	case OP_PICK:
		emit(as, WIDE | MOV, fresh, REG(below_top(compiler, op->index)));
		break;
	case OP_SWAP:
	case OP_ROTATE:
		emit(as, WIDE | XCHG, top, REG(second));
		if (op->code == OP_ROTATE)
			emit(as, WIDE | XCHG, second, REG(below_top(compiler, 2)));
		break;
	case OP_EXTEND:
		compile_extend(as, op, top);
		break;
	case OP_NEGATE:
	case OP_INVERT:
		emit(as, WIDE | UNARY, op->code == OP_NEGATE ? DO_NEG : DO_NOT, REG(top));
		break;
	case OP_IS_ZERO:
		emit(as, WIDE | TEST, top, REG(top));
		set_if(as, IF_EQUAL, top);
		break;
	case OP_ADD ... OP_COMPARE:
		compile_binary(compiler, op, second, top);
		break;
	case OP_SKIP ... OP_SKIP_IF_NONZERO:
		compile_skip(compiler, op, &compiler->landings[at + 1 + (size_t)op->value]);
		break;
	case OP_PUT:
		put(compiler, top, op->size);
		break;
	case OP_PUT_MEMORY:
		put_memory(compiler, op, top);
		break;
	case OP_PUT_TEXT:
		put_text(compiler, op, second, top);
		break;
	case OP_PUT_ELEMENTS:
		put_elements(compiler, at, second, top);
		break;
	case OP_PUT_BACKTRACE:
		settle_output(compiler);
		if (compiler->depth || !stub_original(compiler->stub, RBP).is_memory)
			give_up_if(compiler->stub, ALWAYS);
		else
			backtrace_put(compiler->stub, op);
		break;
	case OP_CALLER_MATCHES:
		backtrace_match_caller(compiler->stub, op, fresh);
		break;
	case OP_MARK_CUT:
		mark_cut(compiler, at);
		break;
	case OP_TEXT_LENGTH:
		reads_measure(compiler->stub, (struct text_read){ op, second, top });
		break;
	case OP_MATCH:
		reads_match(compiler->stub, (struct text_read){ op, second, top });
		break;
	case OP_TRY:
		if (op->value && op[1].code == OP_FAIL) {
			put_byte(compiler, (uint8_t)op[1].index);
			compiler->status_until = 0;
			return 1 + (size_t)op->value;
		}
		put_byte(compiler, VALUE_OK);
		break;
	case OP_DROP:
		break;
	case OP_PUT_CARRIED:
		settle_output(compiler);
		if (compiler->depth)
			give_up_if(compiler->stub, ALWAYS);
		carried_put(compiler->stub);
		break;
	default:
		give_up_if(compiler->stub, ALWAYS);
		compiler->is_reached = false;
	}
	if (op_output_size(op))
		compiler->status_until = op->code == OP_TRY ? at + 1 + (size_t)op->value : 0;
	size_t popped;
	size_t pushed;
	op_stack_effect(op, &popped, &pushed);
	compiler->depth += pushed - popped;
	return op_length(op);
}

int32_t stub_compile(struct stub *stub, const struct stub_program *program, int32_t written)
{
	const struct op *ops = program->program.ops;
	if (program->facts.depth > COUNT_OF(stack_registers)) {
		give_up_if(stub, ALWAYS);
		return written;
	}
	scoped_free struct landing *landings = xalloc(program->program.count + 1, sizeof(*landings));
	struct compiler compiler = { stub, &stub->as, ops, 0, written, true, .landings = landings };
	for (size_t at = 0;;) {
		if (landings[at].is_used) {
			settle_output(&compiler);
			label_here(&stub->as, landings[at].at);
			compiler.depth = landings[at].depth;
			compiler.is_reached = true;
		}
		if (at == program->program.count)
			return compiler.written;
		at += compiler.is_reached ? compile_op(&compiler, at) : op_length(&ops[at]);
	}
}
