/*
 * Call frame information is a program that builds a table with a column for each register, and whose cells
 * may be DWARF expressions. A backtrace needs only a few columns, and a hit cannot afford expressions. So
 * they are run here on symbols, and kept if the result has one of the few shapes of struct walk_rule.
 */
#include "resolve/code/frame_rules.h"

#include <dwarf.h>

#define STATE_DEPTH 8
#define TERM_DEPTH 8
/* Real entries are far smaller. With these limits, the time grows in step with the section's size. */
#define EXPRESSION_SIZE_LIMIT 64
#define COMMON_SIZE_LIMIT 256
/* The bits of the three instructions that hold an operand in their first byte. */
#define SHORT_OPERAND 0x3f

#define NO_BASE UINT16_MAX

/* The value of an expression: `base` + `offset`, or else the word at that address plus `addend`. */
struct term {
	uint16_t base;
	bool is_loaded;
	uint64_t offset;
	uint64_t addend;
};

struct evaluation {
	uint64_t address;
	bool uses_address;
	struct term stack[TERM_DEPTH];
	size_t depth;
};

struct state {
	struct walk_rule rule;
	struct cursor expression; /* of the CFA, unless it is empty */
	bool lacks_cfa;
	bool moves_stack_pointer; /* the caller's is not the CFA, as in longjmp() */
};

struct interpreter {
	const struct frame_entry *function;
	frame_rule_visitor *visit;
	void *context;
	uint64_t address;
	struct state state;
	struct state initial;
	struct state remembered[STATE_DEPTH];
	size_t depth;
};

static bool fits(uint64_t number)
{
	return (int64_t)number == (int32_t)number;
}

static bool is_constant(const struct term *term)
{
	return term->base == NO_BASE;
}

static bool push(struct evaluation *evaluation, uint16_t base, uint64_t offset)
{
	if (evaluation->depth == TERM_DEPTH || (base != NO_BASE && base > MACHINE_PROGRAM_COUNTER))
		return false;
	if (base == MACHINE_PROGRAM_COUNTER) {
		evaluation->uses_address = true;
		offset += evaluation->address;
		base = NO_BASE;
	}
	evaluation->stack[evaluation->depth++] = (struct term){ base, .offset = offset };
	return true;
}

static bool combine(struct evaluation *evaluation, uint8_t code)
{
	if (evaluation->depth < 2)
		return false;
	const struct term *b = &evaluation->stack[--evaluation->depth];
	struct term *a = &evaluation->stack[evaluation->depth - 1];
	if (!is_constant(b) || (!is_constant(a) && code != DW_OP_plus))
		return false;
	if (code == DW_OP_plus)
		*(a->is_loaded ? &a->addend : &a->offset) += b->offset;
	else if (code == DW_OP_and)
		a->offset &= b->offset;
	else if (code == DW_OP_ge)
		a->offset = (int64_t)a->offset >= (int64_t)b->offset;
	else
		a->offset = b->offset < 64 ? a->offset << b->offset : 0;
	return true;
}

static bool run_op(struct evaluation *evaluation, struct cursor *ops)
{
	uint8_t code = (uint8_t)cursor_unsigned(ops, 1);
	struct term *top = evaluation->depth ? &evaluation->stack[evaluation->depth - 1] : NULL;
	switch (code) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(evaluation, NO_BASE, code - DW_OP_lit0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push(evaluation, code - DW_OP_breg0, cursor_leb128(ops, true));
	case DW_OP_plus_uconst:
		return push(evaluation, NO_BASE, cursor_leb128(ops, false)) &&
		       combine(evaluation, DW_OP_plus);
	case DW_OP_plus:
	case DW_OP_and:
	case DW_OP_ge:
	case DW_OP_shl:
		return combine(evaluation, code);
	case DW_OP_deref:
		if (!top || is_constant(top) || top->is_loaded)
			return false;
		return top->is_loaded = true;
	default:
		return false;
	}
}

/* Returns the result, or NULL unless that is based on a register. */
static const struct term *evaluate(struct evaluation *evaluation, struct cursor ops)
{
	bool is_sound = cursor_left(&ops) && cursor_left(&ops) <= EXPRESSION_SIZE_LIMIT;
	while (is_sound && cursor_left(&ops))
		is_sound = run_op(evaluation, &ops) && !ops.failed;
	const struct term *top = is_sound ? &evaluation->stack[evaluation->depth - 1] : NULL;
	return top && !is_constant(top) && fits(top->offset) && fits(top->addend) ? top : NULL;
}

/* The rule that the state makes at an address. The CFA of a procedure linkage table differs by address. */
static struct walk_rule rule_at(const struct interpreter *interpreter, uint64_t address, bool *uses_address)
{
	static const struct walk_rule unsupported = { .kind = RULE_UNSUPPORTED };
	const struct state *state = &interpreter->state;
	struct walk_rule rule = state->rule;
	uint16_t return_address = rule.saved[WALK_RETURN_ADDRESS].kind;
	if (rule.kind == RULE_OUTERMOST)
		return (struct walk_rule){ .kind = RULE_OUTERMOST };
	rule.kind = RULE_OFFSET;
	if (cursor_left(&state->expression)) {
		struct evaluation evaluation = { .address = address };
		const struct term *cfa = evaluate(&evaluation, state->expression);
		if (!cfa)
			return unsupported;
		*uses_address = evaluation.uses_address;
		rule.kind = cfa->is_loaded ? RULE_INDIRECT : RULE_OFFSET;
		rule.base = cfa->base;
		rule.offset = (int32_t)cfa->offset;
		rule.addend = (int32_t)cfa->addend;
	} else if (state->lacks_cfa) {
		return unsupported;
	}
	if (interpreter->function->common->is_signal_frame && rule.kind == RULE_INDIRECT &&
	    rule.base == MACHINE_STACK_POINTER &&
	    (uint32_t)rule.offset == machine_signal_offset(MACHINE_STACK_POINTER))
		return (struct walk_rule){ .kind = RULE_SIGNAL };
	return state->moves_stack_pointer || return_address == SAVED_NOT || return_address == SAVED_LOST
		       ? unsupported
		       : rule;
}

static bool advance(struct interpreter *interpreter, uint64_t distance)
{
	uint64_t end =
		interpreter->address + MIN(distance, interpreter->function->end - interpreter->address);
	while (interpreter->address < end) {
		bool uses_address = false;
		struct walk_rule rule = rule_at(interpreter, interpreter->address, &uses_address);
		interpreter->visit(interpreter->context, interpreter->address, &rule);
		interpreter->address = uses_address ? interpreter->address + 1 : end;
	}
	return true;
}

/* Which of the rule's registers a column is, or WALK_REGISTERS. */
static enum walk_register register_of(const struct interpreter *interpreter, uint64_t column)
{
	if (column == interpreter->function->common->return_column)
		return WALK_RETURN_ADDRESS;
	enum walk_register which = WALK_FRAME_POINTER;
	while (which < WALK_REGISTERS && walk_register_number(which) != column)
		which++;
	return which;
}

static bool save(struct interpreter *interpreter, uint64_t column, enum saved_kind kind, uint64_t base,
		 uint64_t offset)
{
	struct state *state = &interpreter->state;
	enum walk_register which = register_of(interpreter, column);
	if (column == MACHINE_STACK_POINTER)
		state->moves_stack_pointer = kind != SAVED_NOT;
	if (which == WALK_RETURN_ADDRESS)
		state->rule.kind = RULE_NONE;
	if (which < WALK_REGISTERS)
		state->rule.saved[which] =
			base < MACHINE_PROGRAM_COUNTER && fits(offset)
				? (struct saved_register){ (int32_t)offset, kind, (uint16_t)base }
				: (struct saved_register){ .kind = SAVED_LOST };
	return true;
}

static bool save_in_frame(struct interpreter *interpreter, uint64_t column, uint64_t factored)
{
	return save(interpreter, column, SAVED_IN_FRAME, 0,
		    factored * interpreter->function->common->data_factor);
}

static bool save_by_expression(struct interpreter *interpreter, uint64_t column, struct cursor ops)
{
	struct evaluation evaluation = { 0 };
	const struct term *address = evaluate(&evaluation, ops);
	if (!address || address->is_loaded || evaluation.uses_address)
		return save(interpreter, column, SAVED_LOST, 0, 0);
	return save(interpreter, column, SAVED_AT_REGISTER, address->base, address->offset);
}

static bool restore(struct interpreter *interpreter, uint64_t column)
{
	enum walk_register which = register_of(interpreter, column);
	struct saved_register saved = which < WALK_REGISTERS ? interpreter->initial.rule.saved[which]
							     : (struct saved_register){ 0 };
	return save(interpreter, column, saved.kind, saved.base, (uint64_t)saved.offset);
}

static bool define_cfa(struct state *state, uint64_t base, uint64_t offset)
{
	state->expression = cursor_over(NULL, 0);
	state->lacks_cfa = base >= MACHINE_PROGRAM_COUNTER || !fits(offset);
	state->rule.base = (uint16_t)MIN(base, NO_BASE);
	state->rule.offset = (int32_t)offset;
	return true;
}

static struct cursor take_block(struct cursor *code)
{
	return cursor_take_part(code, cursor_leb128(code, false));
}

/* The instructions whose first operand is a register. */
static bool run_on_column(struct interpreter *interpreter, uint8_t opcode, struct cursor *code)
{
	struct state *state = &interpreter->state;
	uint64_t column = cursor_leb128(code, false);
	switch (opcode) {
	case DW_CFA_def_cfa:
		return define_cfa(state, column, cursor_leb128(code, false));
	case DW_CFA_def_cfa_sf:
		return define_cfa(state, column,
				  cursor_leb128(code, true) * interpreter->function->common->data_factor);
	case DW_CFA_def_cfa_register:
		return define_cfa(state, column, (uint64_t)state->rule.offset);
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return save_in_frame(interpreter, column,
				     cursor_leb128(code, opcode == DW_CFA_offset_extended_sf));
	case DW_CFA_restore_extended:
		return restore(interpreter, column);
	case DW_CFA_same_value:
		return save(interpreter, column, SAVED_NOT, 0, 0);
	case DW_CFA_register:
		return save(interpreter, column, SAVED_IN_REGISTER, cursor_leb128(code, false), 0);
	case DW_CFA_expression:
		return save_by_expression(interpreter, column, take_block(code));
	case DW_CFA_undefined:
		save(interpreter, column, SAVED_LOST, 0, 0);
		if (register_of(interpreter, column) == WALK_RETURN_ADDRESS)
			state->rule.kind = RULE_OUTERMOST;
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		cursor_leb128(code, false);
		return save(interpreter, column, SAVED_LOST, 0, 0);
	case DW_CFA_val_expression:
		take_block(code);
		return save(interpreter, column, SAVED_LOST, 0, 0);
	default:
		return false;
	}
}

static bool run_instruction(struct interpreter *interpreter, struct cursor *code)
{
	const struct frame_common *common = interpreter->function->common;
	struct state *state = &interpreter->state;
	uint8_t opcode = (uint8_t)cursor_unsigned(code, 1);
	switch (opcode) {
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + SHORT_OPERAND:
		return advance(interpreter, (opcode & SHORT_OPERAND) * common->code_factor);
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		return advance(interpreter, cursor_unsigned(code, 1U << (opcode - DW_CFA_advance_loc1)) *
						    common->code_factor);
	case DW_CFA_offset ... DW_CFA_offset + SHORT_OPERAND:
		return save_in_frame(interpreter, opcode & SHORT_OPERAND, cursor_leb128(code, false));
	case DW_CFA_restore ... DW_CFA_restore + SHORT_OPERAND:
		return restore(interpreter, opcode & SHORT_OPERAND);
	case DW_CFA_def_cfa_offset:
		return !cursor_left(&state->expression) &&
		       define_cfa(state, state->rule.base, cursor_leb128(code, false));
	case DW_CFA_def_cfa_offset_sf:
		return !cursor_left(&state->expression) &&
		       define_cfa(state, state->rule.base, cursor_leb128(code, true) * common->data_factor);
	case DW_CFA_def_cfa_expression:
		state->expression = take_block(code);
		return cursor_left(&state->expression);
	case DW_CFA_remember_state:
		if (interpreter->depth == STATE_DEPTH)
			return false;
		interpreter->remembered[interpreter->depth++] = *state;
		return true;
	case DW_CFA_restore_state:
		if (!interpreter->depth)
			return false;
		*state = interpreter->remembered[--interpreter->depth];
		return true;
	case DW_CFA_GNU_args_size:
		cursor_leb128(code, false);
		return true;
	case DW_CFA_nop:
		return true;
	default:
		return run_on_column(interpreter, opcode, code);
	}
}

static bool run(struct interpreter *interpreter, struct cursor code)
{
	bool is_sound = true;
	while (is_sound && cursor_left(&code))
		is_sound = run_instruction(interpreter, &code) && !code.failed;
	return is_sound;
}

void frame_rules_visit(const struct frame_entry *function, frame_rule_visitor *visit, void *context)
{
	struct interpreter interpreter = { function, visit, context, function->start,
					   .state = { .rule.base = NO_BASE, .lacks_cfa = true } };
	struct cursor common = function->common->instructions;
	bool is_sound = cursor_left(&common) <= COMMON_SIZE_LIMIT && run(&interpreter, common);
	interpreter.initial = interpreter.state;
	if (!is_sound || !run(&interpreter, function->instructions))
		interpreter.state = (struct state){ .lacks_cfa = true };
	advance(&interpreter, UINT64_MAX);
}
