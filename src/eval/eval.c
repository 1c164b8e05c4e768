#include "eval/eval.h"

#include "eval/float.h"
#include "eval/linear.h"
#include "eval/text.h"
#include "eval/wide.h"
#include "model/op_rules.h"

/* An OP_TRY that has begun and not yet ended. */
struct attempt {
	uint32_t end;	 /* the op after the OP_TRY's own */
	uint16_t status; /* the offset of its status byte */
	uint16_t depth;
};

struct machine {
	const struct op *ops;
	struct eval_input *input;
	struct eval_output *output;
	uint32_t next;
	uint16_t depth;
	uint16_t attempt_count;
	struct attempt attempts[OP_TRY_DEPTH];
	uint64_t stack[OP_STACK_DEPTH];
};

static void push(struct machine *machine, uint64_t value)
{
	machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
	return machine->stack[--machine->depth];
}

static struct text pop_text(struct machine *machine, const struct op *op)
{
	uint64_t length = pop(machine);
	return (struct text){ .address = pop(machine), .length = length, .flags = op->flags };
}

static enum value_status source(struct eval_input *input, const struct op *op, uint64_t *value)
{
	switch (op->code) {
	case OP_CONSTANT:
		*value = (uint64_t)op->value;
		return VALUE_OK;
	case OP_REGISTER:
		if (!input->registers)
			return input->ask(input, op, value);
		*value = input->registers[op->index];
		return status_of_end(input->end);
	case OP_VECTOR:
		return input->end == CALL_RETURNED ? input->ask(input, op, value) : status_of_end(input->end);
	case OP_CONTEXT:
		return input->ask(input, op, value);
	case OP_DURATION:
		*value = input->duration;
		return status_of_end(input->end);
	case OP_END:
		*value = input->end;
		return VALUE_OK;
	case OP_KEPT:
		if (!input->kept)
			return VALUE_UNSUPPORTED;
		*value = input->kept->values[op->index];
		return input->kept->statuses[op->index];
	default:
		return VALUE_UNSUPPORTED;
	}
}

static uint64_t unary(const struct op *op, uint64_t a)
{
	bool is_signed = op->flags & OP_SIGNED;
	unsigned spare = 64U - op->size;
	switch (op->code) {
	case OP_EXTEND:
		return is_signed ? (uint64_t)((int64_t)(a << spare) >> spare) : a << spare >> spare;
	case OP_NEGATE:
		return -a;
	case OP_INVERT:
		return ~a;
	case OP_IS_ZERO:
		return !a;
	case OP_FLOAT_FROM_INTEGER:
		return float_from_integer(a, is_signed);
	default:
		return float_from_single((uint32_t)a);
	}
}

static uint64_t divide(const struct op *op, uint64_t a, uint64_t b)
{
	bool quotient = op->code == OP_DIVIDE;
	if (!(op->flags & OP_SIGNED))
		return quotient ? a / b : a % b;
	if ((int64_t)b == -1) /* the processor traps on the smallest number over -1 */
		return quotient ? -a : 0;
	return (uint64_t)(quotient ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
}

static uint64_t binary(const struct op *op, uint64_t a, uint64_t b)
{
	bool is_signed = op->flags & OP_SIGNED;
	switch (op->code) {
	case OP_ADD:
	case OP_SUBTRACT:
	case OP_MULTIPLY:
	case OP_SHIFT_LEFT:
		return op_linear_result(op->code, a, b);
	case OP_DIVIDE:
	case OP_REMAINDER:
		return divide(op, a, b);
	case OP_AND:
		return a & b;
	case OP_OR:
		return a | b;
	case OP_XOR:
		return a ^ b;
	case OP_SHIFT_RIGHT:
		if (is_signed)
			return (uint64_t)((int64_t)a >> (b < 64 ? b : 63));
		return b < 64 ? a >> b : 0;
	case OP_COMPARE:
		return !!(op->index & (is_signed ? OUTCOME((int64_t)a, (int64_t)b) : OUTCOME(a, b)));
	case OP_FLOAT_COMPARE:
		return !!(op->index & float_compare(a, b));
	default:
		return float_from_extended(a, (uint16_t)b);
	}
}

static void rearrange(struct machine *machine, const struct op *op)
{
	uint64_t *top = &machine->stack[machine->depth - 1];
	if (op->code == OP_PICK) {
		push(machine, *(top - op->index));
	} else if (op->code == OP_DROP) {
		machine->depth--;
	} else {
		uint64_t sinking = *top;
		for (int places = op->code == OP_SWAP ? 1 : 2; places > 0; places--, top--)
			*top = top[-1];
		*top = sinking;
	}
}

static void swap_elements(const struct op *op, uint8_t *bytes, size_t size)
{
	for (; (op->flags & OP_SWAPPED) && op->size && size >= op->size;
	     size -= op->size, bytes += op->size) {
		for (size_t low = 0, high = op->size - 1U; low < high; low++, high--) {
			uint8_t byte = bytes[low];
			bytes[low] = bytes[high];
			bytes[high] = byte;
		}
	}
}

static enum value_status put_padded(struct eval_input *input, struct text text, uint8_t *to, size_t limit,
				    size_t *size)
{
	if (text.length > limit)
		return VALUE_BAD_LENGTH;
	enum value_status status = text_fetch(input, text, to, limit, size);
	if (status == VALUE_OK && *size < text.length)
		__builtin_memset(to + *size, 0, text.length - *size);
	*size = text.length;
	return status;
}

static enum value_status put(struct machine *machine, const struct op *op)
{
	struct eval_input *input = machine->input;
	struct eval_output *output = machine->output;
	uint8_t *to = output->bytes + output->size;
	size_t size = 0;
	enum value_status status = VALUE_OK;
	switch (op->code) {
	case OP_PUT:
		for (uint64_t value = pop(machine); size < op->size; value >>= 8)
			to[size++] = (uint8_t)value;
		break;
	case OP_PUT_MEMORY:
		size = (size_t)op->value;
		status = memory_read(input, op->flags, pop(machine), to, size);
		swap_elements(op, to, size);
		break;
	case OP_PUT_TEXT:
		status = (op->flags & OP_WIDE ? wide_fetch
			  : op->flags & OP_PADDED
				  ? put_padded
				  : text_fetch)(input, pop_text(machine, op), to, (size_t)op->value, &size);
		break;
	case OP_PUT_ELEMENTS: {
		uint64_t address = pop(machine);
		status = elements_fetch(input, op, address, pop(machine), to, &size);
		swap_elements(op, to + sizeof(uint32_t), size ? size - sizeof(uint32_t) : 0);
		break;
	}
	case OP_PUT_BACKTRACE: {
		uint64_t value = (uintptr_t)to;
		status = input->ask(input, op, &value);
		size = status == VALUE_OK ? value : 0;
		break;
	}
	case OP_MARK_CUT:
		status = VALUE_TRUNCATED;
		break;
	case OP_PUT_CARRIED:
		size = input->carried_size;
		status = memory_read(input, OP_TRUSTED, (uintptr_t)input->carried, to, size);
		break;
	default:
		machine->attempts[machine->attempt_count++] =
			(struct attempt){ machine->next + (uint32_t)op->value, (uint16_t)output->size,
					  machine->depth };
		to[size++] = VALUE_OK;
	}
	output->size += size;
	if (status != VALUE_TRUNCATED)
		return status;
	if (op->flags & OP_WHOLE)
		return VALUE_BAD_LENGTH;
	if (machine->attempt_count)
		output->bytes[machine->attempts[machine->attempt_count - 1].status] = VALUE_TRUNCATED;
	return VALUE_OK;
}

static enum value_status execute(struct machine *machine, const struct op *op)
{
	struct eval_input *input = machine->input;
	enum value_status status = VALUE_OK;
	uint64_t value = 0;
	switch (op->code) {
	case OP_CONSTANT ... OP_KEPT:
		status = source(input, op, &value);
		break;
	case OP_CALLER_MATCHES:
		status = input->ask(input, op, &value);
		break;
	case OP_LOAD:
		status = memory_read(input, op->flags, pop(machine) + (uint64_t)op->value, &value, op->size);
		break;
	case OP_FAIL:
		return op->index;
	case OP_PICK ... OP_ROTATE:
		rearrange(machine, op);
		return VALUE_OK;
	case OP_EXTEND ... OP_IS_ZERO:
	case OP_FLOAT_FROM_INTEGER:
	case OP_FLOAT_FROM_SINGLE:
		value = unary(op, pop(machine));
		break;
	case OP_ADD ... OP_FLOAT_COMPARE:
	case OP_FLOAT_FROM_EXTENDED:
		value = pop(machine);
		if (!value && (op->code == OP_DIVIDE || op->code == OP_REMAINDER))
			return VALUE_UNSUPPORTED;
		value = binary(op, pop(machine), value);
		break;
	case OP_SKIP ... OP_SKIP_IF_NONZERO:
		if (op->code == OP_SKIP || !pop(machine) == (op->code == OP_SKIP_IF_ZERO))
			machine->next += (uint32_t)op->value;
		return VALUE_OK;
	case OP_MATCH:
		status = (op->flags & OP_WIDE ? wide_match : text_match)(
			input, pop_text(machine, op), (const uint8_t *)&machine->ops[machine->next],
			(size_t)op->value, &value);
		machine->next += OP_DATA_LENGTH(op->value);
		break;
	case OP_TEXT_LENGTH:
		status = (op->flags & OP_WIDE ? wide_length : text_length)(input, pop_text(machine, op),
									   &value);
		break;
	case OP_TEXT_COMPARE: {
		struct text right = pop_text(machine, op);
		struct text left = pop_text(machine, op);
		left.flags |= op->size & COUNTED_LEFT ? OP_COUNTED : 0;
		right.flags |= op->size & COUNTED_RIGHT ? OP_COUNTED : 0;
		status = (op->flags & OP_WIDE ? wide_compare : text_compare)(input, left, right, &value);
		value = !!(value & op->index);
		break;
	}
	default:
		return put(machine, op);
	}
	push(machine, value);
	return status;
}

/* A shortcut for the commonest pair of ops: one that pushes a word and cannot fail, and then an OP_PUT. */
static inline bool put_at_once(struct machine *machine, const struct op *op)
{
	const struct eval_input *input = machine->input;
	uint8_t *to = machine->output->bytes + machine->output->size;
	uint64_t value;
	if (op->code == OP_REGISTER && input->registers && input->end == CALL_RETURNED)
		value = input->registers[op->index];
	else if (op->code == OP_DURATION && input->end == CALL_RETURNED)
		value = input->duration;
	else if (op->code == OP_END)
		value = input->end;
	else
		return false;
	if (op[1].size == sizeof(uint64_t))
		__builtin_memcpy(to, &value, sizeof(uint64_t));
	else if (op[1].size == sizeof(uint32_t))
		__builtin_memcpy(to, &value, sizeof(uint32_t));
	else if (op[1].size == 1)
		*to = (uint8_t)value;
	else
		return false;
	machine->output->size += op[1].size;
	machine->next++;
	return true;
}

/* Whether the op can run now, whatever came before it. */
static bool is_harmless(const struct machine *machine, const struct op *op, size_t count, size_t room)
{
	if (!op_operands_fit(op) || op->code == OP_PUT_CARRIED)
		return false;
	size_t popped;
	size_t pushed;
	op_stack_effect(op, &popped, &pushed);
	return popped <= machine->depth && machine->depth - popped + pushed <= OP_STACK_DEPTH &&
	       op_output_size(op) <= room - machine->output->size &&
	       (op->code != OP_PICK || op->index < machine->depth) &&
	       (op->code != OP_TRY || machine->attempt_count < OP_TRY_DEPTH) &&
	       (op->code != OP_MATCH || OP_DATA_LENGTH(op->value) <= count - machine->next);
}

/* `room` is NULL for ops that were checked beforehand. */
static inline enum value_status run(const struct op *ops, size_t count, struct eval_input *input,
				    struct eval_output *output, const size_t *room)
{
	struct machine machine;
	machine.ops = ops;
	machine.input = input;
	machine.output = output;
	machine.next = machine.depth = machine.attempt_count = 0;
	while (machine.next < count) {
		while (machine.attempt_count &&
		       machine.attempts[machine.attempt_count - 1].end <= machine.next)
			machine.attempt_count--;
		const struct op *op = &ops[machine.next++];
		struct op copy;
		if (room) {
			copy = *(const volatile struct op *)op;
			copy.flags &= ~OP_TRUSTED;
			op = &copy;
			if (!is_harmless(&machine, op, count, *room))
				return EVAL_BAD_OP;
		}
		if (!room && machine.next < count && op[1].code == OP_PUT && put_at_once(&machine, op))
			continue;
		enum value_status status = execute(&machine, op);
		if (status == VALUE_OK)
			continue;
		if (!machine.attempt_count)
			return status;
		struct attempt failed = machine.attempts[--machine.attempt_count];
		output->bytes[failed.status] = status;
		output->size = failed.status + 1U;
		machine.depth = failed.depth;
		machine.next = failed.end;
	}
	output->result = machine.depth ? machine.stack[machine.depth - 1] : 0;
	return VALUE_OK;
}

enum value_status eval_run(const struct op *ops, size_t count, struct eval_input *input,
			   struct eval_output *output)
{
	return run(ops, count, input, output, NULL);
}

enum value_status eval_run_warily(const struct op *ops, size_t count, struct eval_input *input,
				  struct eval_output *output, size_t room)
{
	return run(ops, count, input, output, &room);
}

enum value_status eval_read_own(struct eval_input *input, uint64_t address, void *to, size_t size)
{
	return memory_read(input, OP_TRUSTED, address, to, size);
}

bool eval_filter(const struct op *ops, size_t count, struct eval_input *input)
{
	uint8_t unused;
	struct eval_output output = { .bytes = &unused };
	return !count || (eval_run(ops, count, input, &output) == VALUE_OK && output.result);
}
