/*
 * A stub must not fault, and yet it follows pointers that may be wild. So it reads only pages that the
 * runtime has found readable, inside an rseq section that is aborted before any of them is taken away. This
 * file generates those tests, and the loops that copy and match text. runtime/readable.h has the protocol.
 */
#include "arch/x86_64/stub_state.h"
#include "runtime/machine.h"

#define EACH_BYTE 0x0101010101010101
#define SLOT_FIELD(field) AT(READING, offsetof(struct thread_slot, field))

void reads_begin(struct stub *stub)
{
	struct assembler *as = &stub->as;
	emit_constant(as, SPARE, RUNTIME_FIELD(stub, readable.state));
	emit(as, MOV, SPARE, AT(SPARE, 0));
	emit_with_constant(as, 0, DO_SUB, REG(SPARE), 1);
	emit_with_constant(as, 0, DO_CMP, REG(SPARE), UINT16_MAX);
	give_up_if(stub, IF_NOT_BELOW);

	emit(as, IN_FS | MOV, SPARE, AT(NO_GPR, MACHINE_GLIBC_TID_OFFSET));
	emit_with_constant(as, 0, DO_AND, REG(SPARE), THREAD_SLOTS - 1);
	emit_shift(as, DO_SHL, SPARE, THREAD_SLOT_SHIFT);
	emit_constant(as, READING, RUNTIME_FIELD(stub, threads.slots));
	emit(as, WIDE | ADD, READING, REG(SPARE));
	emit(as, IN_FS | WIDE | MOV, SPARE, AT(NO_GPR, 0));
	emit(as, WIDE | CMP, SPARE, SLOT_FIELD(owner));
	give_up_if(stub, IF_NOT_EQUAL);
	emit_address_of_label(as, SPARE, vec_last(&stub->sections)->descriptor);
	emit(as, WIDE | MOV_TO, SPARE, SLOT_FIELD(section));
}

void reads_end(struct stub *stub)
{
	emit(&stub->as, WIDE | MOV_CONSTANT, 0, SLOT_FIELD(address));
	emit_number(&stub->as, 0, 4);
}

static void jump_if_past_page(struct assembler *as, enum gpr address, size_t size, label target)
{
	emit(as, MOV, SPARE, REG(address));
	emit_with_constant(as, 0, DO_AND, REG(SPARE), MACHINE_MIN_PAGE - 1);
	emit_with_constant(as, 0, DO_CMP, REG(SPARE), (int32_t)(MACHINE_MIN_PAGE - size));
	emit_jump(as, IF_ABOVE, target);
}

void reads_guard(struct stub *stub, enum gpr address, size_t size)
{
	struct assembler *as = &stub->as;
	if (size > 1)
		jump_if_past_page(as, address, size, stub->slow.at_height[stub->height]);
	emit(as, WIDE | MOV, SPARE, REG(address));
	emit_shift(as, DO_SHR, SPARE, READABLE_REGION_SHIFT);
	emit_with_constant(as, 0, DO_AND, REG(SPARE), READABLE_ENTRIES - 1);
	emit_constant(as, SECOND_SPARE, RUNTIME_FIELD(stub, readable_table));
	emit(as, WIDE | MOV, SPARE, AT_SUM(SECOND_SPARE, SPARE, 3, 0));
	emit(as, WIDE | MOV, SECOND_SPARE, REG(address));
	emit_shift(as, DO_SHR, SECOND_SPARE, MACHINE_MIN_PAGE_SHIFT);
	emit(as, BT, SECOND_SPARE, REG(SPARE));
	give_up_if(stub, IF_NOT_BELOW);
	emit_shift(as, DO_SHR, SPARE, 32);
	emit_shift(as, DO_SHR, SECOND_SPARE, READABLE_REGION_SHIFT - MACHINE_MIN_PAGE_SHIFT);
	emit(as, WIDE | CMP, SPARE, REG(SECOND_SPARE));
	give_up_if(stub, IF_NOT_EQUAL);
	emit(as, WIDE | MOV_TO, address, SLOT_FIELD(address));
}

static void advance(struct assembler *as, struct text_read text, int32_t size)
{
	emit_with_constant(as, WIDE, DO_ADD, REG(text.address), size);
	emit_with_constant(as, WIDE, DO_ADD, REG(OUTPUT), size);
	emit_with_constant(as, WIDE, DO_SUB, REG(text.length), size);
}

/* Copies eight bytes. If any is a NUL it jumps, with the lowest set bit of SPARE in the first NUL. */
static void copy_word(struct assembler *as, struct text_read text, label has_end)
{
	emit(as, WIDE | MOV, SPARE, AT(text.address, 0));
	emit(as, WIDE | MOV_TO, SPARE, AT(OUTPUT, 0));
	emit_constant(as, SECOND_SPARE, -(uint64_t)EACH_BYTE);
	emit(as, WIDE | ADD, SECOND_SPARE, REG(SPARE));
	emit(as, WIDE | UNARY, DO_NOT, REG(SPARE));
	emit(as, WIDE | AND, SPARE, REG(SECOND_SPARE));
	emit_constant(as, SECOND_SPARE, (uint64_t)EACH_BYTE << 7);
	emit(as, WIDE | AND, SPARE, REG(SECOND_SPARE));
	emit_jump(as, IF_NOT_EQUAL, has_end);
	advance(as, text, 8);
}

static void copy_byte(struct assembler *as, struct text_read text, label is_end)
{
	emit(as, BYTES | MOVZX_BYTE, SPARE, AT(text.address, 0));
	emit(as, TEST, SPARE, REG(SPARE));
	emit_jump(as, IF_EQUAL, is_end);
	emit(as, MOV_BYTE_TO, SPARE, AT(OUTPUT, 0));
	advance(as, text, 1);
}

void reads_copy_text(struct stub *stub, struct text_read text)
{
	struct assembler *as = &stub->as;
	label new_page = label_new(as);
	label same_page = label_new(as);
	label by_byte = label_new(as);
	label went_on = label_new(as);
	label word_has_end = label_new(as);
	label ran_out = label_new(as);
	label end = label_new(as);
	label give_up = stub->slow.at_height[stub->height];
	bool is_counted = text.op->flags & OP_COUNTED;

	/* A limit that is less than the text's length takes its place, with the top bit set to say so. */
	emit_constant(as, SPARE, (uint64_t)text.op->value | (uint64_t)1 << 63);
	emit_with_constant(as, WIDE, DO_CMP, REG(text.length), (int32_t)text.op->value);
	emit(as, WIDE | CMOVCC | IF_ABOVE, text.length, REG(SPARE));
	emit(as, TEST, text.length, REG(text.length));
	emit_jump(as, IF_EQUAL, ran_out);
	label_here(as, new_page);
	if (!(text.op->flags & OP_TRUSTED))
		reads_guard(stub, text.address, 1);
	label_here(as, same_page);
	emit_with_constant(as, 0, DO_CMP, REG(text.length), 8);
	emit_jump(as, IF_BELOW, by_byte);
	jump_if_past_page(as, text.address, 8, by_byte);
	copy_word(as, text, is_counted ? give_up : word_has_end);
	emit_jump(as, ALWAYS, went_on);
	label_here(as, by_byte);
	copy_byte(as, text, is_counted ? give_up : end);
	label_here(as, went_on);
	emit(as, TEST, text.length, REG(text.length));
	emit_jump(as, IF_EQUAL, ran_out);
	emit(as, UNARY, DO_TEST, REG(text.address));
	emit_number(as, MACHINE_MIN_PAGE - 1, 4);
	emit_jump(as, IF_NOT_EQUAL, same_page);
	emit_jump(as, ALWAYS, new_page);

	label_here(as, ran_out);
	emit(as, WIDE | TEST, text.length, REG(text.length));
	give_up_if(stub, IF_NEGATIVE);
	emit_jump(as, ALWAYS, end);
	label_here(as, word_has_end);
	emit(as, WIDE | BSF, SPARE, REG(SPARE));
	emit_shift(as, DO_SHR, SPARE, 3);
	emit(as, WIDE | ADD, OUTPUT, REG(SPARE));
	label_here(as, end);
}

/* Leaves the next byte in SPARE, or jumps where the text has ended. The pattern has no NUL. */
static void take_byte(struct stub *stub, struct text_read text, bool is_first, label ended)
{
	struct assembler *as = &stub->as;
	emit_with_constant(as, WIDE, DO_SUB, REG(text.length), 1);
	emit_jump(as, IF_BELOW, ended);
	if (!(text.op->flags & OP_TRUSTED) && is_first) {
		reads_guard(stub, text.address, 1);
	} else if (!(text.op->flags & OP_TRUSTED)) {
		emit(as, UNARY, DO_TEST, REG(text.address));
		emit_number(as, MACHINE_MIN_PAGE - 1, 4);
		give_up_if(stub, IF_EQUAL);
	}
	emit(as, BYTES | MOVZX_BYTE, SPARE, AT(text.address, 0));
	emit_with_constant(as, WIDE, DO_ADD, REG(text.address), 1);
}

bool reads_can_match(const struct op *match)
{
	const uint8_t *pattern = (const uint8_t *)(match + 1);
	for (int64_t i = 0; i < match->value; i++) {
		if (!pattern[i] || pattern[i] == '\\' || (pattern[i] == '*' && i + 1 < match->value))
			return false;
	}
	return match->value <= LONGEST_COMPILED_PATTERN;
}

void reads_match(struct stub *stub, struct text_read text)
{
	struct assembler *as = &stub->as;
	const uint8_t *pattern = (const uint8_t *)(text.op + 1);
	bool is_prefix = text.op->value && pattern[text.op->value - 1] == '*';
	size_t length = (size_t)text.op->value - is_prefix;
	label differs = label_new(as);
	label matches = label_new(as);
	label end = label_new(as);
	for (size_t i = 0; i < length; i++) {
		take_byte(stub, text, !i, differs);
		emit_with_constant(as, 0, DO_CMP, REG(SPARE), pattern[i]);
		emit_jump(as, IF_NOT_EQUAL, differs);
	}
	/* Even "*" reads a byte, so that it does not match behind a bad pointer. */
	if (!is_prefix || !length)
		take_byte(stub, text, !length, matches);
	if (!is_prefix) {
		emit(as, TEST, SPARE, REG(SPARE));
		emit_jump(as, text.op->flags & OP_COUNTED ? ALWAYS : IF_NOT_EQUAL, differs);
	}
	label_here(as, matches);
	emit_constant(as, text.address, 1);
	emit_jump(as, ALWAYS, end);
	label_here(as, differs);
	emit_constant(as, text.address, 0);
	label_here(as, end);
}
