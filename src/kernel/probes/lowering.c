/*
 * In a lowered program, OP_REGISTER gives the number in the slot `index` or, with SLOT_ADDRESS, a made-up
 * address at which the slot's bytes can be read. What only the kernel has to know becomes 0.
 */
#include "kernel/probes/lowering.h"

#include <string.h>

#include "expr/location.h"
#include "model/op_rules.h"

#define SLOT_ADDRESS 1
/* Each slot has 4 GB of addresses. Its bytes end at this page boundary, so that a cut text then faults. */
#define SLOT_END (1U << 16)

struct lowering {
	struct fetches *fetches;
	op_list ops;
};

/* The words that lower_window() needs above its address. */
#define WINDOW_DEPTH 2

static struct error *check_depth(size_t depth)
{
	return depth > OP_STACK_DEPTH ? error_new(ERROR_UNSUPPORTED, "it is nested too deeply") : NULL;
}

/* Pushes a register, an address or a load. */
static struct error *push_leaf(struct lowering *lowering, const struct term *term)
{
	struct fetches *fetches = lowering->fetches;
	struct spelling spelling = { 0 };
	uint32_t slot = 0;
	if (term->is_needed && term->kind == TERM_LOAD) {
		TRY(fetches_add_bytes(fetches, term->left, term->number, term->size, term->flags, &slot));
	} else {
		if (term->is_needed)
			TRY(spell_leaf(fetches->dialect, term, fetches->arena, &spelling));
		if (!spelling.text) {
			ops_add(&lowering->ops, OP_CONSTANT, .value = spelling.addend);
			return NULL;
		}
		TRY(fetches_add_word(fetches, spelling, "u64", &slot));
	}
	ops_add(&lowering->ops, OP_REGISTER, .index = slot);
	return NULL;
}

/*
 * address -- the made-up address of the same byte in a window. An indexed address is computed in full, and
 * what lies outside the window is missing. `wanted` is how much is read at any other address.
 */
static struct error *lower_window(struct lowering *lowering, const struct term *address, uint8_t flags,
				  size_t wanted)
{
	op_list *ops = &lowering->ops;
	uint32_t slot;
	if (!term_is_indexed(address)) {
		TRY(fetches_add_window(lowering->fetches, address, 0, wanted, false, &slot));
		ops_add(ops, OP_DROP);
		ops_add(ops, OP_REGISTER, .flags = SLOT_ADDRESS, .index = slot);
		return NULL;
	}
	int64_t offset = 0;
	const struct term *base = term_base(term_origin(address), &offset);
	/* No word must reach past the end of a segment, since nothing would tell of its fault. */
	if (base->kind == TERM_ADDRESS)
		offset = offset_sum(offset, -(offset_sum(base->number, offset) & 7));
	TRY(fetches_add_window(lowering->fetches, base, offset, WINDOW_SIZE_LIMIT, flags & OP_TRUSTED,
			       &slot));
	TRY(push_leaf(lowering, base));
	ops_add(ops, OP_SUBTRACT);
	ops_apply_constant(ops, OP_SUBTRACT, offset);
	ops_require(ops, 0, OUTCOME_LESS, WINDOW_SIZE_LIMIT, VALUE_UNSUPPORTED);
	ops_add(ops, OP_REGISTER, .flags = SLOT_ADDRESS, .index = slot);
	ops_add(ops, OP_ADD);
	return NULL;
}

/* How many bytes that many elements take, as far as it matters to a window. */
static size_t size_of_elements(const struct term *count, size_t element_size)
{
	bool is_small = count->kind == TERM_CONSTANT && (uint64_t)count->number < WINDOW_SIZE_LIMIT;
	return is_small ? (size_t)count->number * element_size : WINDOW_SIZE_LIMIT;
}

/* For an op that has its address on top: runs it on a window. */
static struct error *lower_windowed(struct lowering *lowering, const struct op *op,
				    const struct op_terms *state)
{
	struct op lowered = *op;
	bool has_count = op->code == OP_PUT_ELEMENTS;
	size_t wanted =
		has_count ? MIN(size_of_elements(state->operands[0], op->size), (size_t)op->value * op->size)
			  : 0;
	TRY(check_depth(state->depth + WINDOW_DEPTH));
	if (op->code == OP_LOAD) {
		ops_apply_constant(&lowering->ops, OP_ADD, op->value);
		lowered.value = 0;
	}
	TRY(lower_window(lowering, state->operands[has_count], op->flags, wanted));
	lowered.flags &= ~OP_TRUSTED;
	vec_push(&lowering->ops, lowered);
	return NULL;
}

static struct error *lower_load(struct lowering *lowering, const struct op *op, const struct op_terms *state)
{
	if (state->result->is_needed && term_is_indexed(state->operands[0]))
		return lower_windowed(lowering, op, state);
	ops_add(&lowering->ops, OP_DROP);
	return push_leaf(lowering, state->result);
}

static struct error *lower_copy(struct lowering *lowering, const struct op *op, const struct term *address)
{
	ops_add(&lowering->ops, OP_DROP);
	for (int64_t done = 0, part; done < op->value; done += part) {
		int64_t left = op->value - done;
		part = left <= FETCH_ARRAY_LIMIT ? left : MIN(ALIGN_DOWN(left, 8), 8 * FETCH_ARRAY_LIMIT);
		uint32_t slot;
		TRY(fetches_add_bytes(lowering->fetches, address, done, (size_t)part, op->flags, &slot));
		ops_add(&lowering->ops, OP_REGISTER, .flags = SLOT_ADDRESS, .index = slot);
		ops_add(&lowering->ops, OP_PUT_MEMORY, .value = part);
	}
	return NULL;
}

static bool is_own_memory(const struct term *address)
{
	int64_t offset = 0;
	const struct term *base = term_base(address, &offset);
	return base->kind == TERM_CONTEXT && base->index == CONTEXT_NAME;
}

static struct error *push_string(struct lowering *lowering, const struct term *address,
				 const struct term *length)
{
	uint32_t slot;
	TRY(fetches_add_text(lowering->fetches, address, &slot));
	lowering->fetches->has_open_text |=
		length->kind != TERM_CONSTANT || length->number >= MACHINE_MIN_PAGE;
	ops_add(&lowering->ops, OP_REGISTER, .flags = SLOT_ADDRESS, .index = slot);
	return NULL;
}

/* The kernel's strings end at the first NUL. A filter sees past that in counted text, and a wide one has
 * many. */
static bool is_string(const struct op *op, const struct term *address)
{
	return !(op->flags & OP_WIDE) && !term_is_indexed(address) &&
	       (op->code == OP_PUT_TEXT || !(op->flags & OP_COUNTED));
}

/* Pushes each text again with its slot's address, runs the op on those, and drops the originals. */
static struct error *lower_text(struct lowering *lowering, const struct op *op, const struct op_terms *state)
{
	op_list *ops = &lowering->ops;
	uint32_t words = op->code == OP_TEXT_COMPARE ? 4 : 2;
	TRY(check_depth(state->depth + words));
	for (uint32_t i = 0; i < words; i += 2) {
		const struct term *address = state->operands[i];
		const struct term *length = state->operands[i + 1];
		if (is_own_memory(address))
			return error_new(ERROR_UNSUPPORTED, "a context can only be compared with a literal");
		if (is_string(op, address)) {
			TRY(push_string(lowering, address, length));
		} else {
			TRY(check_depth(state->depth + i + 1 + WINDOW_DEPTH));
			ops_add(ops, OP_PICK, .index = words - 1);
			TRY(lower_window(lowering, address, op->flags,
					 size_of_elements(length, text_unit_size(op->flags))));
		}
		ops_add(ops, OP_PICK, .index = words - 1);
	}
	size_t start = ops->count;
	ops_append(ops, (struct program){ op, op_length(op) });
	ops->items[start].flags &= ~OP_TRUSTED;
	for (uint32_t i = 0; i < words; i++) {
		if (op->code != OP_PUT_TEXT)
			ops_add(ops, OP_SWAP);
		ops_add(ops, OP_DROP);
	}
	return NULL;
}

static struct error *lower_op(struct lowering *lowering, const struct op *op, const struct op_terms *state)
{
	if (op->code == OP_VECTOR)
		return error_new(ERROR_UNSUPPORTED,
				 "it is in a floating-point register, which tracefs cannot read");
	/* Only a sequence that is written element by element has this op. */
	if (op->code == OP_MARK_CUT)
		return error_new(ERROR_UNSUPPORTED,
				 "its count is computed, and its elements are more than plain bytes to copy; "
				 "fetch single elements, or use :bytes[SIZE]");
	if (op->code == OP_TEXT_COMPARE)
		return lower_text(lowering, op, state);
	if (op->code == OP_REGISTER || op->code == OP_ADDRESS)
		return push_leaf(lowering, state->result);
	if (op->code == OP_PUT_ELEMENTS && !is_own_memory(state->operands[1]))
		return lower_windowed(lowering, op, state);
	if (!op_reads_memory(op) || op->code == OP_PUT_ELEMENTS || is_own_memory(state->operands[0])) {
		ops_append(&lowering->ops, (struct program){ op, op_length(op) });
		return NULL;
	}
	if (op->code == OP_LOAD)
		return lower_load(lowering, op, state);
	if (op->code != OP_PUT_MEMORY)
		return lower_text(lowering, op, state);
	return term_is_indexed(state->operands[0]) ? lower_windowed(lowering, op, state)
						   : lower_copy(lowering, op, state->operands[0]);
}

/* Corrects the skips. `starts` has the new position of each old op, and of the end. */
static void mend_skips(struct program program, const struct terms *terms, const size_t *starts, op_list *ops)
{
	for (size_t i = 0; i < program.count; i += op_length(&program.ops[i])) {
		const struct op *op = &program.ops[i];
		bool skips = op->code == OP_TRY || (op->code >= OP_SKIP && op->code <= OP_SKIP_IF_NONZERO);
		if (skips && terms->ops[i].is_reached)
			ops->items[starts[i]].value =
				(int64_t)(starts[i + 1 + (size_t)op->value] - starts[i] - 1);
	}
}

struct error *lower_program(struct fetches *fetches, struct program program, struct program *lowered,
			    const char **omission)
{
	scoped(arena_deinit) struct arena scratch = { 0 };
	struct terms terms = terms_of(program, &scratch);
	size_t *starts = arena_alloc(&scratch, program.count + 1, sizeof(*starts));
	struct lowering lowering = { .fetches = fetches };
	struct error *error = NULL;
	for (size_t i = 0; i < program.count && !error; i += op_length(&program.ops[i])) {
		starts[i] = lowering.ops.count;
		if (terms.ops[i].is_reached)
			error = lower_op(&lowering, &program.ops[i], &terms.ops[i]);
		if (error && terms.ops[i].is_in_try) {
			*omission = arena_strdup(fetches->arena, error->message);
			error_destroy(take(error));
			ops_add(&lowering.ops, OP_FAIL, .index = VALUE_UNSUPPORTED);
		}
	}
	starts[program.count] = lowering.ops.count;
	if (!error) {
		mend_skips(program, &terms, starts, &lowering.ops);
		*lowered = ops_finish(&lowering.ops, fetches->arena);
	}
	vec_deinit(&lowering.ops);
	return error;
}

static enum value_status ask(struct eval_input *input, const struct op *op, uint64_t *value)
{
	struct lowered_input *lowered = (struct lowered_input *)input;
	struct kernel_value fetched;
	if (op->code != OP_PUT_BACKTRACE)
		*value = 0;
	if (op->code != OP_REGISTER)
		return lowered->contexts ? lowered->contexts->ask(lowered->contexts, op, value)
					 : VALUE_UNSUPPORTED;
	if (input->end != CALL_RETURNED)
		return VALUE_TAIL_CALL;
	bool is_read = fetch_table_read(lowered->table, op->index, lowered->hit, &fetched);
	/* A fault shows only when a byte is read, so that no bytes at a null pointer are an empty value. */
	if (op->flags & SLOT_ADDRESS) {
		*value = ((uint64_t)op->index << 32) + SLOT_END - (is_read ? MIN(fetched.size, SLOT_END) : 0);
		return VALUE_OK;
	}
	if (!is_read)
		return VALUE_BAD_ADDRESS;
	memcpy(value, fetched.bytes, MIN(fetched.size, sizeof(*value)));
	*value += (uint64_t)lowered->table->slots[op->index].addend;
	return VALUE_OK;
}

static enum value_status read_slot(struct eval_input *input, uint64_t address, void *to, size_t size)
{
	struct lowered_input *lowered = (struct lowered_input *)input;
	struct kernel_value fetched;
	uint32_t slot = (uint32_t)(address >> 32);
	if (!fetch_table_read(lowered->table, slot, lowered->hit, &fetched))
		return VALUE_BAD_ADDRESS;
	/* Past a window that was read whole there may well be memory. */
	const struct window *window = lowered->table->slots[slot].window;
	if ((uint32_t)address + size > SLOT_END)
		return window && fetched.size == window->size ? VALUE_UNSUPPORTED : VALUE_BAD_ADDRESS;
	memcpy(to, fetched.bytes + fetched.size - (SLOT_END - (uint32_t)address), size);
	return VALUE_OK;
}

void lowered_input_init(struct lowered_input *input, const struct fetch_table *table,
			const struct kernel_hit *hit, struct eval_input *contexts)
{
	*input = (struct lowered_input){ { .read = read_slot, .ask = ask }, table, hit, contexts };
}
