/*
 * A stub must not fault, and yet it follows pointers that may be wild. So it reads only pages that the
 * runtime has found readable, inside an rseq section that is aborted before any of them is taken away. This
 * file generates those tests, and the loops that copy and match text. runtime/readable.h has the protocol.
 */
#include <linux/rseq.h>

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

void reads_open_section(struct stub *stub)
{
	stub_pass_gate(stub, RDX);
	stub_open_section(stub);
	emit_with_constant(&stub->as, IN_FS, DO_CMP, AT(SPARE, offsetof(struct rseq, cpu_id)), 0);
	give_up_if(stub, IF_LESS);
	reads_begin(stub);
}

void reads_close_section(struct stub *stub)
{
	stub_close_section(stub);
	reads_end(stub);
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

/* Leaves flags that say IF_EQUAL at the first byte of a page. */
static void test_page_start(struct assembler *as, enum gpr address)
{
	emit(as, UNARY, DO_TEST, REG(address));
	emit_number(as, MACHINE_MIN_PAGE - 1, 4);
}

/* A limit that is less than the text's length takes its place, with the top bit set to say so. */
static void limit_length(struct assembler *as, struct text_read text, label ran_out)
{
	emit_constant(as, SPARE, (uint64_t)text.op->value | (uint64_t)1 << 63);
	emit_with_constant(as, WIDE, DO_CMP, REG(text.length), (int32_t)text.op->value);
	emit(as, WIDE | CMOVCC | IF_ABOVE, text.length, REG(SPARE));
	emit(as, TEST, text.length, REG(text.length));
	emit_jump(as, IF_EQUAL, ran_out);
}

static void go_on(struct assembler *as, struct text_read text, label ran_out, label same_page, label new_page)
{
	emit(as, TEST, text.length, REG(text.length));
	emit_jump(as, IF_EQUAL, ran_out);
	test_page_start(as, text.address);
	emit_jump(as, IF_NOT_EQUAL, same_page);
	emit_jump(as, ALWAYS, new_page);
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

	limit_length(as, text, ran_out);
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
	go_on(as, text, ran_out, same_page, new_page);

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

void reads_copy_wide_text(struct stub *stub, struct text_read text)
{
	struct assembler *as = &stub->as;
	int32_t size = (int32_t)text_unit_size(text.op->flags);
	label new_page = label_new(as);
	label same_page = label_new(as);
	label end = label_new(as);
	label give_up = stub->slow.at_height[stub->height];
	label ran_out = label_new(as);
	limit_length(as, text, ran_out);
	/* An aligned unit never crosses a page. */
	emit(as, UNARY, DO_TEST, REG(text.address));
	emit_number(as, (uint64_t)size - 1, 4);
	emit_jump(as, IF_NOT_EQUAL, give_up);
	label_here(as, new_page);
	if (!(text.op->flags & OP_TRUSTED))
		reads_guard(stub, text.address, 1);
	label_here(as, same_page);
	emit(as, size == 2 ? MOVZX_HALF : MOV, SPARE, AT(text.address, 0));
	emit_with_constant(as, 0, DO_CMP, REG(SPARE), 0x7f);
	emit_jump(as, IF_ABOVE, give_up);
	emit(as, TEST, SPARE, REG(SPARE));
	emit_jump(as, IF_EQUAL, text.op->flags & OP_COUNTED ? give_up : end);
	emit(as, MOV_BYTE_TO, SPARE, AT(OUTPUT, 0));
	advance(as, text, 1);
	emit_with_constant(as, WIDE, DO_ADD, REG(text.address), size - 1);
	go_on(as, text, ran_out, same_page, new_page);
	label_here(as, ran_out);
	emit(as, WIDE | TEST, text.length, REG(text.length));
	give_up_if(stub, IF_NEGATIVE);
	label_here(as, end);
}

/*
 * It copies whole words, the last of which may go past the end but not past the page. OVERHANG in stub.c
 * leaves room for that. Only the last few bytes of a page are copied one by one.
 */
void reads_copy_bytes(struct stub *stub, struct text_read bytes)
{
	struct assembler *as = &stub->as;
	label new_page = label_new(as);
	label same_page = label_new(as);
	label by_byte = label_new(as);
	label went_on = label_new(as);
	label end = label_new(as);
	emit(as, TEST, bytes.length, REG(bytes.length));
	emit_jump(as, IF_EQUAL, end);
	label_here(as, new_page);
	if (!(bytes.op->flags & OP_TRUSTED))
		reads_guard(stub, bytes.address, 1);
	label_here(as, same_page);
	jump_if_past_page(as, bytes.address, 8, by_byte);
	emit(as, WIDE | MOV, SPARE, AT(bytes.address, 0));
	emit(as, WIDE | MOV_TO, SPARE, AT(OUTPUT, 0));
	advance(as, bytes, 8);
	emit_jump(as, IF_NOT_GREATER, end);
	label_here(as, went_on);
	test_page_start(as, bytes.address);
	emit_jump(as, IF_NOT_EQUAL, same_page);
	emit_jump(as, ALWAYS, new_page);
	label_here(as, by_byte);
	emit(as, BYTES | MOVZX_BYTE, SPARE, AT(bytes.address, 0));
	emit(as, MOV_BYTE_TO, SPARE, AT(OUTPUT, 0));
	advance(as, bytes, 1);
	emit_jump(as, IF_GREATER, went_on);
	label_here(as, end);
	/* What is left of the length is 0, or minus the bytes that were too many. */
	emit(as, WIDE | ADD, OUTPUT, REG(bytes.length));
}

void reads_measure(struct stub *stub, struct text_read text)
{
	struct assembler *as = &stub->as;
	label next = label_new(as);
	label end = label_new(as);
	if (!(text.op->flags & OP_TRUSTED))
		reads_guard(stub, text.address, 1);
	emit_constant(as, SECOND_SPARE, 0);
	label_here(as, next);
	emit(as, WIDE | CMP, SECOND_SPARE, REG(text.length));
	emit_jump(as, IF_NOT_BELOW, end);
	emit(as, BYTES | MOVZX_BYTE, SPARE, AT(text.address, 0));
	emit(as, TEST, SPARE, REG(SPARE));
	emit_jump(as, IF_EQUAL, end);
	emit_with_constant(as, WIDE, DO_ADD, REG(SECOND_SPARE), 1);
	emit_with_constant(as, WIDE, DO_ADD, REG(text.address), 1);
	test_page_start(as, text.address);
	emit_jump(as, IF_NOT_EQUAL, next);
	give_up_if(stub, ALWAYS);
	label_here(as, end);
	emit(as, WIDE | MOV, text.address, REG(SECOND_SPARE));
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
		test_page_start(as, text.address);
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
