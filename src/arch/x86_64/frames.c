#include "arch/frames.h"

#include <dwarf.h>
#include <string.h>

#define WORD 8
#define COMMON_ENTRY_SIZE 24

static void append_word(struct buffer *out, uint64_t value)
{
	buffer_append(out, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

static void append_leb128(struct buffer *out, uint32_t value)
{
	for (; value > 0x7f; value >>= 7)
		APPEND_BYTES(out, 0x80 | (value & 0x7f));
	APPEND_BYTES(out, (uint8_t)value);
}

/* Pads the entry that begins at `start`, and fills in its length. */
static void end_entry(struct buffer *out, size_t start)
{
	buffer_align(out, WORD);
	uint32_t length = (uint32_t)(out->size - start - sizeof(length));
	memcpy(out->bytes + start, &length, sizeof(length));
}

static void append_common_entry(struct buffer *out, const char *augmentation)
{
	size_t start = out->size;
	append_word(out, 0);
	append_word(out, 0);
	APPEND_BYTES(out, 1); /* the version */
	buffer_append(out, augmentation, strlen(augmentation) + 1);
	APPEND_BYTES(out, 1, -WORD & 0x7f, MACHINE_PROGRAM_COUNTER, 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4);
	APPEND_BYTES(out, DW_CFA_def_cfa, MACHINE_STACK_POINTER, WORD,
		     DW_CFA_offset | MACHINE_PROGRAM_COUNTER, 1);
	end_entry(out, start);
}

void frames_begin(struct frame_writer *writer)
{
	append_common_entry(&writer->bytes, "zR");
	append_common_entry(&writer->bytes, writer->reader == FRAMES_FOR_DEBUGGER ? "zRS" : "zR");
}

static void append_advance(struct buffer *out, uint32_t distance)
{
	if (distance > 0x3f) {
		APPEND_BYTES(out, DW_CFA_advance_loc4);
		append_word(out, distance);
	} else if (distance) {
		APPEND_BYTES(out, DW_CFA_advance_loc | (uint8_t)distance);
	}
}

static void append_changes(struct frame_writer *writer, const struct frame_row *old,
			   const struct frame_row *row)
{
	struct buffer *out = &writer->bytes;
	append_advance(out, row->offset - old->offset);
	if (row->depth != old->depth) {
		APPEND_BYTES(out, DW_CFA_def_cfa_offset);
		append_leb128(out, row->depth);
	}
	if (row->place != old->place) {
		uint64_t caller = row->place + (writer->reader == FRAMES_FOR_PROGRAM);
		APPEND_BYTES(out, DW_CFA_val_expression, MACHINE_PROGRAM_COUNTER, 1 + sizeof(caller),
			     DW_OP_const8u);
		buffer_append(out, &caller, sizeof(caller));
	}
	for (size_t reg = 0; reg < COUNT_OF(row->saved); reg++) {
		if (row->saved[reg] == old->saved[reg])
			continue;
		if (row->saved[reg])
			APPEND_BYTES(out, DW_CFA_offset | (uint8_t)reg, row->saved[reg]);
		else
			APPEND_BYTES(out, DW_CFA_restore | (uint8_t)reg);
	}
}

void frames_describe(struct frame_writer *writer, uint64_t start, uint32_t size, const struct frame_row *rows,
		     size_t count)
{
	struct buffer *out = &writer->bytes;
	size_t entry = out->size;
	append_word(out, 0);
	append_word(out,
		    writer->address + out->size - (writer->section + (rows->place ? COMMON_ENTRY_SIZE : 0)));
	append_word(out, start - (writer->address + out->size));
	append_word(out, size);
	APPEND_BYTES(out, 0); /* the size of the augmentation */
	for (size_t i = 0; i < count; i++)
		append_changes(writer, i ? &rows[i - 1] : &(struct frame_row){ .depth = WORD }, &rows[i]);
	end_entry(out, entry);
}
