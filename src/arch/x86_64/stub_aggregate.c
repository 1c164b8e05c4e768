/*
 * The generator of ACTION_AGGREGATE. In one rseq section, and with no reading of the clock, it makes the
 * hit's own row in this CPU's table, and looks for an open row with the same key. Its last instruction adds
 * either to that row's count, or to the head. model/table.h has the protocol, and runtime/table.c the same
 * in C.
 *
 * A store whose address is not yet known holds up later loads, so a hit takes about as long as it takes to
 * find the commit's address. Therefore the hit's own row has a fixed place, and the hash is made in a
 * register while the table is being found. With that row at the log's head, a hit took twice as long.
 */
#include <linux/rseq.h>

#include "arch/x86_64/stub_state.h"

#define TABLE RING /* less the offset of the first table in the channel */
/* These are in use once the row's values are in place. */
#define PLACE RAX /* in the index */
#define FOUND RDX /* the offset in the log of the row that the index leads to */
#define CURSOR R8
#define OWN_SIZE R9 /* if the row has bytes */

#define WORD sizeof(uint64_t)
#define WORD_OFFSET(at) (offsetof(struct row, words) + (at)*WORD)

struct aggregator {
	struct stub *stub;
	struct assembler *as;
	const struct hook_aggregate *action;
	struct row_shape shape;
	unsigned shift;
	size_t first_table;
	bool has_bytes;
	enum gpr hash;
};

#define TABLE_FIELD(aggregator, field) AT(TABLE, (aggregator)->first_table + offsetof(struct table, field))
#define INDEX_PLACE(aggregator) \
	AT_SUM(TABLE, PLACE, 3, (aggregator)->first_table + offsetof(struct table, index))

/* In the hit's own row. `cursor` may be NO_GPR. */
static struct operand in_own(const struct aggregator *aggregator, enum gpr cursor, size_t offset)
{
	return AT_SUM(TABLE, cursor, 0, aggregator->first_table + offsetof(struct table, own) + offset);
}

static struct operand own_word(const struct aggregator *aggregator, unsigned at)
{
	return in_own(aggregator, NO_GPR, WORD_OFFSET(at));
}

/* In the row whose offset in the log is in the register. */
static struct operand in_log(const struct aggregator *aggregator, enum gpr row, size_t offset)
{
	return AT_SUM(TABLE, row, 0, aggregator->first_table + table_log_offset(aggregator->shift) + offset);
}

static struct stub_program number_program(const struct stub *stub, const struct hook_aggregate *action,
					  uint32_t number)
{
	const struct hook_array *numbers = hook_part(stub->hook, action->numbers.offset);
	return stub_program(stub, numbers[number], 1);
}

bool can_aggregate(const struct stub *stub, const void *operands)
{
	const struct hook_aggregate *action = operands;
	for (uint32_t i = 0; i < action->numbers.count; i++) {
		if (!number_program(stub, action, i).is_compilable)
			return false;
	}
	return stub_program(stub, action->bytes.ops, 0).is_compilable;
}

/* Returns whether any program reads wild memory. */
static bool save_registers(const struct aggregator *aggregator)
{
	struct stub *stub = aggregator->stub;
	struct stub_program program = stub_program(stub, aggregator->action->bytes.ops, 0);
	bool reads_wild_memory = program.facts.reads_wild_memory;
	stub_save(stub, TABLE);
	stub_save(stub, OUTPUT);
	stub_save_for(stub, &program);
	for (uint32_t i = 0; i < aggregator->action->numbers.count; i++) {
		program = number_program(stub, aggregator->action, i);
		stub_save_for(stub, &program);
		reads_wild_memory |= program.facts.reads_wild_memory;
	}
	stub_save(stub, aggregator->hash);
	if (aggregator->has_bytes)
		stub_save(stub, OWN_SIZE);
	if (aggregator->has_bytes || aggregator->shape.measure_count)
		stub_save(stub, CURSOR);
	return reads_wild_memory;
}

/* Stores the next word of the key, and takes it into the hash. */
static void add_to_key(const struct aggregator *aggregator, unsigned at, enum gpr word)
{
	emit(aggregator->as, WIDE | XOR, aggregator->hash, REG(word));
	emit_constant(aggregator->as, SPARE, TABLE_HASH_FACTOR);
	emit(aggregator->as, WIDE | IMUL, aggregator->hash, REG(SPARE));
	emit(aggregator->as, WIDE | MOV_TO, word, own_word(aggregator, at));
}

/* Opens the section, finds the table, and begins the key. */
static void begin_row(const struct aggregator *aggregator)
{
	struct stub *stub = aggregator->stub;
	struct assembler *as = aggregator->as;
	stub_pass_gate(stub, RDX);
	if (aggregator->shape.writer == ROW_OF_THREAD) {
		stub_load_outer_tid(stub, RAX);
		emit(as, WIDE | OR, RDX, REG(RAX));
	}
	stub_open_section(stub);
	emit(as, IN_FS | MOV, TABLE, AT(SPARE, offsetof(struct rseq, cpu_id)));
	emit_with_constant(as, 0, DO_CMP, REG(TABLE), (int32_t)stub->hook->geometry.cpu_count);
	give_up_if(stub, IF_NOT_BELOW);
	stub_check_switch(stub, aggregator->action->event);
	emit(as, IMUL_BY, TABLE, REG(TABLE));
	emit_number(as, table_size(aggregator->shift), 4);
	emit(as, WIDE | ADD, TABLE, REG(SPARE));
	bool has_words = row_key_at(aggregator->shape) < row_bytes_at(aggregator->shape);
	emit_constant(as, aggregator->hash,
		      aggregator->action->event.id * (has_words ? 1 : TABLE_HASH_FACTOR));
	if (aggregator->shape.writer != ROW_OF_ANYBODY)
		add_to_key(aggregator, row_key_at(aggregator->shape), RDX);
}

/* row_bucket() of rax, into rax. */
static void find_bucket(struct assembler *as, bool is_signed)
{
	if (is_signed) {
		emit_bytes(as, 0x48, 0x99); /* cqo */
		emit(as, WIDE | XOR, RAX, REG(RDX));
		emit(as, WIDE | SUB, RAX, REG(RDX));
	}
	emit(as, WIDE | MOV, RCX, REG(RAX));
	emit_with_constant(as, WIDE, DO_OR, REG(RCX), 1 << ROW_BUCKET_BITS);
	emit(as, WIDE | BSR, RCX, REG(RCX));
	emit_with_constant(as, 0, DO_SUB, REG(RCX), ROW_BUCKET_BITS);
	emit(as, WIDE | SHIFT_BY_CL, DO_SHR, REG(RAX));
	emit(as, WIDE | SHIFT_BY_CL, DO_SHL, REG(RAX));
	if (is_signed)
		emit(as, WIDE | XOR, RAX, REG(RDX));
}

/* Where the hit's own row has the sum of a measure. */
static unsigned own_measure_at(struct row_shape shape, unsigned measure)
{
	return row_measures_at(shape, 1) + row_measure_at(shape, measure);
}

static void store_numbers(const struct aggregator *aggregator)
{
	struct assembler *as = aggregator->as;
	struct row_shape shape = aggregator->shape;
	for (unsigned i = 0; i < aggregator->action->numbers.count; i++) {
		struct stub_program program = number_program(aggregator->stub, aggregator->action, i);
		stub_compile(aggregator->stub, &program, 0);
		if (i < shape.word_count) {
			add_to_key(aggregator, row_word_at(shape, i), RAX);
			continue;
		}
		unsigned measure = i - shape.word_count;
		emit(as, WIDE | MOV_TO, RAX, own_word(aggregator, own_measure_at(shape, measure)));
		if (row_has_histogram(shape, measure)) {
			find_bucket(as, shape.signs >> measure & 1);
			add_to_key(aggregator, row_bucket_at(shape, measure), RAX);
		}
	}
}

static void store_constant(struct assembler *as, struct operand at, uint32_t value)
{
	emit(as, WIDE | MOV_CONSTANT, 0, at);
	emit_number(as, value, 4);
}

/* A loop in which CURSOR is the offset of each word of the row's bytes. There may be none. */
struct loop {
	label body;
	label test;
};

static struct loop begin_loop(const struct aggregator *aggregator)
{
	struct assembler *as = aggregator->as;
	struct loop loop = { label_new(as), label_new(as) };
	emit_constant(as, CURSOR, row_size(aggregator->shape, 0));
	emit_jump(as, ALWAYS, loop.test);
	label_here(as, loop.body);
	return loop;
}

static void end_loop(struct assembler *as, struct loop loop)
{
	emit_with_constant(as, 0, DO_ADD, REG(CURSOR), WORD);
	label_here(as, loop.test);
	emit(as, CMP, CURSOR, REG(OWN_SIZE));
	emit_jump(as, IF_BELOW, loop.body);
}

/* Stores the bytes, their padding and the tag, and takes the bytes into the hash. */
static void store_bytes(const struct aggregator *aggregator)
{
	struct assembler *as = aggregator->as;
	struct stub_program program = stub_program(aggregator->stub, aggregator->action->bytes.ops, 0);
	size_t start = row_size(aggregator->shape, 0);
	emit(as, WIDE | LEA, OUTPUT, in_own(aggregator, NO_GPR, start));
	int32_t written = stub_compile(aggregator->stub, &program, 0);
	store_constant(as, AT(OUTPUT, written), 0);
	emit(as, LEA, RAX, AT(OUTPUT, written - in_own(aggregator, NO_GPR, start).offset));
	emit(as, SUB, RAX, REG(TABLE));
	emit(as, LEA, OWN_SIZE, AT(RAX, start + WORD - 1));
	emit_with_constant(as, 0, DO_AND, REG(OWN_SIZE), -(int32_t)WORD);
	emit_shift(as, DO_SHL, RAX, ROW_BYTES_SHIFT);
	emit_with_constant(as, 0, DO_OR, REG(RAX), (int32_t)aggregator->action->event.id);
	emit(as, WIDE | MOV_TO, RAX, in_own(aggregator, NO_GPR, offsetof(struct row, tag)));

	emit_constant(as, SPARE, TABLE_HASH_FACTOR);
	struct loop loop = begin_loop(aggregator);
	emit(as, WIDE | XOR, aggregator->hash, in_own(aggregator, CURSOR, 0));
	emit(as, WIDE | IMUL, aggregator->hash, REG(SPARE));
	end_loop(as, loop);
}

static void jump_if_differs(struct assembler *as, struct operand own, struct operand found, label differs)
{
	emit(as, WIDE | MOV, SPARE, own);
	emit(as, WIDE | CMP, SPARE, found);
	emit_jump(as, IF_NOT_EQUAL, differs);
}

/* Jumps to `is_same` if FOUND has the hit's key. */
static void compare_keys(const struct aggregator *aggregator, label is_same)
{
	struct assembler *as = aggregator->as;
	struct operand tag = in_log(aggregator, FOUND, offsetof(struct row, tag));
	label differs = label_new(as);
	for (unsigned at = row_key_at(aggregator->shape); at < row_bytes_at(aggregator->shape); at++)
		jump_if_differs(as, own_word(aggregator, at), in_log(aggregator, FOUND, WORD_OFFSET(at)),
				differs);
	if (aggregator->has_bytes) {
		jump_if_differs(as, in_own(aggregator, NO_GPR, offsetof(struct row, tag)), tag, differs);
		emit(as, WIDE | LEA, OUTPUT, in_log(aggregator, FOUND, 0));
		struct loop loop = begin_loop(aggregator);
		jump_if_differs(as, in_own(aggregator, CURSOR, 0), AT_SUM(OUTPUT, CURSOR, 0, 0), differs);
		end_loop(as, loop);
		emit_jump(as, ALWAYS, is_same);
	} else {
		emit_with_constant(as, WIDE, DO_CMP, tag, (int32_t)aggregator->action->event.id);
		emit_jump(as, IF_EQUAL, is_same);
	}
	label_here(as, differs);
}

/* Jumps to `found` with the row in FOUND, or goes on with a free place in PLACE. */
static void find_row(const struct aggregator *aggregator, label found)
{
	struct assembler *as = aggregator->as;
	label look = label_new(as);
	label is_free = label_new(as);
	emit_shift(as, DO_SHR, aggregator->hash, table_hash_shift(aggregator->shift));
	emit(as, MOV, PLACE, REG(aggregator->hash));
	label_here(as, look);
	emit(as, WIDE | MOV, FOUND, INDEX_PLACE(aggregator));
	emit(as, WIDE | CMP, FOUND, TABLE_FIELD(aggregator, open_from));
	emit_jump(as, IF_NOT_ABOVE, is_free);
	emit(as, WIDE | CMP, FOUND, TABLE_FIELD(aggregator, head));
	emit_jump(as, IF_ABOVE, is_free);
	emit_with_constant(as, 0, DO_AND, REG(FOUND), (int32_t)table_mask(aggregator->shift));
	compare_keys(aggregator, found);
	emit_with_constant(as, 0, DO_ADD, REG(PLACE), 1);
	emit(as, LEA, SPARE, AT(aggregator->hash, TABLE_WAYS));
	emit(as, CMP, PLACE, REG(SPARE));
	emit_jump(as, IF_BELOW, look);
	give_up_if(aggregator->stub, ALWAYS);
	label_here(as, is_free);
}

static void copy_word(struct assembler *as, struct operand from, struct operand to)
{
	emit(as, WIDE | MOV, SPARE, from);
	emit(as, WIDE | MOV_TO, SPARE, to);
}

/* Copies the hit's own row to the offset in FOUND. Leaves its size in SPARE. */
static void copy_row(const struct aggregator *aggregator)
{
	struct assembler *as = aggregator->as;
	struct row_shape shape = aggregator->shape;
	struct operand tag = in_log(aggregator, FOUND, offsetof(struct row, tag));
	store_constant(as, in_log(aggregator, FOUND, offsetof(struct row, count)), 1);
	for (unsigned measure = 0; measure < shape.measure_count; measure++) {
		unsigned first = own_measure_at(shape, measure);
		for (unsigned at = first; at < own_measure_at(shape, measure + 1); at++)
			copy_word(as, own_word(aggregator, first),
				  in_log(aggregator, FOUND, WORD_OFFSET(at)));
	}
	for (unsigned at = row_key_at(shape); at < row_bytes_at(shape); at++)
		copy_word(as, own_word(aggregator, at), in_log(aggregator, FOUND, WORD_OFFSET(at)));
	if (!aggregator->has_bytes) {
		store_constant(as, tag, aggregator->action->event.id);
		emit_constant(as, SPARE, row_size(shape, 0));
		return;
	}
	copy_word(as, in_own(aggregator, NO_GPR, offsetof(struct row, tag)), tag);
	emit(as, WIDE | LEA, OUTPUT, in_log(aggregator, FOUND, 0));
	struct loop loop = begin_loop(aggregator);
	copy_word(as, in_own(aggregator, CURSOR, 0), AT_SUM(OUTPUT, CURSOR, 0, 0));
	end_loop(as, loop);
	emit(as, MOV, SPARE, REG(OWN_SIZE));
}

/* Puts the hit's own row at the table's head, and aims the commit there. */
static void prepare_append(const struct aggregator *aggregator)
{
	struct assembler *as = aggregator->as;
	copy_word(as, TABLE_FIELD(aggregator, open_from), TABLE_FIELD(aggregator, seen));
	emit(as, WIDE | MOV, SPARE, TABLE_FIELD(aggregator, head));
	emit(as, WIDE | LEA, FOUND, AT(SPARE, 1));
	emit(as, WIDE | SUB, SPARE, TABLE_FIELD(aggregator, tail));
	emit_with_constant(as, WIDE, DO_CMP, REG(SPARE), (int32_t)table_room(aggregator->shift, false));
	give_up_if(aggregator->stub, IF_NOT_BELOW);
	emit(as, WIDE | MOV_TO, FOUND, INDEX_PLACE(aggregator));
	emit_with_constant(as, 0, DO_AND, REG(FOUND), (int32_t)table_mask(aggregator->shift));
	copy_row(aggregator);
	emit_constant(as, FOUND,
		      offsetof(struct table, head) - table_log_offset(aggregator->shift) -
			      offsetof(struct row, count));
}

/* Fills in the copy of the found row's measures that will hold once its count has been raised. */
static void combine_measures(const struct aggregator *aggregator)
{
	struct assembler *as = aggregator->as;
	struct row_shape shape = aggregator->shape;
	const enum gpr old = RAX;
	const enum gpr next = CURSOR;
	emit(as, WIDE | MOV, old, REG(FOUND));
	emit(as, WIDE | LEA, next, AT(FOUND, row_measures_at(shape, 1) * WORD));
	emit(as, BYTE_UNARY, DO_TEST, in_log(aggregator, FOUND, offsetof(struct row, count)));
	emit_number(as, 1, 1);
	emit(as, WIDE | CMOVCC | IF_NOT_EQUAL, old, REG(next));
	emit(as, WIDE | CMOVCC | IF_NOT_EQUAL, next, REG(FOUND));
	for (unsigned measure = 0; measure < shape.measure_count; measure++) {
		struct operand own = own_word(aggregator, own_measure_at(shape, measure));
		unsigned at = row_measure_at(shape, measure);
		emit(as, WIDE | MOV, SPARE, own);
		emit(as, WIDE | ADD, SPARE, in_log(aggregator, old, WORD_OFFSET(at)));
		give_up_if(aggregator->stub, shape.signs >> measure & 1 ? IF_OVERFLOW : IF_BELOW);
		emit(as, WIDE | MOV_TO, SPARE, in_log(aggregator, next, WORD_OFFSET(at)));
		for (unsigned bound = 1; row_has_histogram(shape, measure) && bound <= 2; bound++) {
			emit(as, WIDE | MOV, SPARE, in_log(aggregator, old, WORD_OFFSET(at + bound)));
			emit(as, WIDE | CMP, SPARE, own);
			emit(as, WIDE | CMOVCC | (bound == 1 ? IF_ABOVE : IF_BELOW), SPARE, own);
			emit(as, WIDE | MOV_TO, SPARE, in_log(aggregator, next, WORD_OFFSET(at + bound)));
		}
	}
}

void generate_aggregate(struct stub *stub, const void *operands)
{
	struct assembler *as = &stub->as;
	const struct hook_aggregate *action = operands;
	struct channel_geometry geometry = stub->hook->geometry;
	const struct aggregator aggregator = { .stub = stub,
					       .as = as,
					       .action = action,
					       .shape = action->shape,
					       .shift = geometry.table_shift,
					       .first_table = channel_table_offset(geometry, 0),
					       .has_bytes = action->bytes.ops.count,
					       .hash = action->bytes.ops.count ? EVENT_START : OUTPUT };
	label found = label_new(as);
	label commit = label_new(as);
	bool reads_wild_memory = save_registers(&aggregator);
	begin_row(&aggregator);
	if (reads_wild_memory)
		reads_begin(stub);
	store_numbers(&aggregator);
	if (aggregator.has_bytes)
		store_bytes(&aggregator);
	find_row(&aggregator, found);
	prepare_append(&aggregator);
	emit_jump(as, ALWAYS, commit);
	label_here(as, found);
	if (action->shape.measure_count)
		combine_measures(&aggregator);
	emit_constant(as, SPARE, 1);
	label_here(as, commit);
	emit(as, WIDE | ADD_TO, SPARE, in_log(&aggregator, FOUND, offsetof(struct row, count)));
	stub_close_section(stub);
	if (reads_wild_memory)
		reads_end(stub);
}
