/*
 * A signal can interrupt a trampoline or a stub, and its handler's backtrace must lead on through it. That
 * code grows with every update, and already has call frame information in the process (frame_tables.h). Sonde
 * wrote that itself, with very few kinds of instruction, so the rule is read straight from there.
 */
#include <dwarf.h>

#include "runtime/runtime.h"
#include "runtime/walker.h"

/* The bits of the instructions that hold an operand in their first byte. */
#define SHORT_OPERAND 0x3f

struct __attribute__((packed)) description {
	uint32_t length; /* of the rest */
	uint32_t common;
	int32_t start; /* from this member */
	uint32_t size;
	uint8_t augmentation_size;
	uint8_t instructions[];
};

static const struct description *description_before(const struct frame_index *index, uint64_t address)
{
	const struct frame_index_entry *entry = (const void *)(index + 1);
	int64_t distance = (int64_t)(address - (uintptr_t)index);
	if (!index->count || entry->code > distance)
		return NULL;
	for (uint32_t count = index->count; count > 1; count -= count / 2)
		entry += entry[count / 2].code <= distance ? count / 2 : 0;
	return (const void *)((const uint8_t *)index + entry->description);
}

static uint64_t take_number(const uint8_t **at, size_t size)
{
	uint64_t number = 0;
	for (size_t i = 0; i < size; i++)
		number |= (uint64_t) * (*at)++ << 8 * i;
	return number;
}

static int32_t take_leb128(const uint8_t **at)
{
	int32_t number = 0;
	for (unsigned shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
		byte = *(*at)++;
		number |= (int32_t)(byte & 0x7f) << shift;
	}
	return number;
}

static void set_saved(struct walk_rule *rule, uint32_t number, int32_t words_below)
{
	for (enum walk_register which = WALK_FRAME_POINTER; which < WALK_REGISTERS; which++) {
		if (walk_register_number(which) == number)
			rule->saved[which] =
				(struct saved_register){ -words_below * (int32_t)sizeof(uint64_t),
							 words_below ? SAVED_IN_FRAME : SAVED_NOT, 0 };
	}
}

/* Returns how far the instruction moves on in the code. */
static uint64_t run_instruction(const uint8_t **at, struct walk_code *code)
{
	uint8_t opcode = *(*at)++;
	switch (opcode) {
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + SHORT_OPERAND:
		return opcode & SHORT_OPERAND;
	case DW_CFA_advance_loc4:
		return take_number(at, sizeof(uint32_t));
	case DW_CFA_def_cfa_offset:
		code->rule.offset = take_leb128(at);
		return 0;
	case DW_CFA_val_expression:
		*at += 3; /* the register, the size and DW_OP_const8u */
		code->place = take_number(at, sizeof(uint64_t));
		return 0;
	case DW_CFA_offset ... DW_CFA_offset + SHORT_OPERAND:
		set_saved(&code->rule, opcode & SHORT_OPERAND, take_leb128(at));
		return 0;
	case DW_CFA_restore ... DW_CFA_restore + SHORT_OPERAND:
		set_saved(&code->rule, opcode & SHORT_OPERAND, 0);
		return 0;
	default:
		return 0;
	}
}

bool own_frames_find(const struct frame_index *index, uint64_t address, struct walk_code *code)
{
	const struct description *description = index ? description_before(index, address) : NULL;
	if (!description)
		return false;
	uint64_t reached =
		(uintptr_t)description + offsetof(struct description, start) + (uint64_t)description->start;
	if (address - reached >= description->size)
		return false;
	const uint8_t *end = (const uint8_t *)description + sizeof(uint32_t) + description->length;
	code->is_sondes = true;
	code->rule = walk_rule_plain(MACHINE_STACK_POINTER, MACHINE_CALL_PUSHES);
	for (const uint8_t *at = description->instructions; at < end && reached <= address;)
		reached += run_instruction(&at, code);
	return true;
}
