/*
 * Wide text is turned into UTF-8 as it is read, so that a trace holds an ordinary string, and a pattern means
 * the same as for any other. A hit has no room for a converted copy of a long text. So a reader stands on one
 * character, and steps to whichever byte of the UTF-8 is asked for. A unit that is no character reads as
 * U+FFFD.
 */
#include "eval/wide.h"

#include "base/glob.h"
#include "eval/float.h"
#include "model/op_rules.h"

#define REPLACEMENT 0xfffd

struct reader {
	struct eval_input *input;
	struct text text;
	enum value_status status;
	/* The present character: where it begins in the units and in the UTF-8, and its sizes there. */
	uint32_t unit;
	uint32_t start;
	uint8_t unit_count;
	uint8_t size;
	uint8_t bytes[4];
};

/* False at the end of the text, and on a failure. */
static bool read_unit(struct reader *reader, uint64_t index, uint32_t *unit)
{
	struct text text = reader->text;
	unsigned size = text_unit_size(text.flags);
	*unit = 0;
	if (index >= text.length || reader->status != VALUE_OK)
		return false;
	reader->status = index < SCAN_LIMIT ? memory_read(reader->input, text.flags,
							  text.address + index * size, unit, size)
					    : VALUE_UNSUPPORTED;
	return reader->status == VALUE_OK && (*unit || (text.flags & OP_COUNTED));
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
	return unit - first < 0x400;
}

/* Reads the character at the reader's `unit`. Where there is none, its sizes are 0. */
static bool read_character(struct reader *reader)
{
	uint32_t code;
	uint32_t low;
	reader->size = reader->unit_count = 0;
	if (!read_unit(reader, reader->unit, &code))
		return false;
	reader->unit_count = 1;
	if ((reader->text.flags & OP_UTF16) && is_surrogate(code, 0xd800) &&
	    read_unit(reader, reader->unit + 1, &low) && is_surrogate(low, 0xdc00)) {
		code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
		reader->unit_count = 2;
	}
	if (code > 0x10ffff || is_surrogate(code, 0xd800) || is_surrogate(code, 0xdc00))
		code = REPLACEMENT;
	reader->size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
	for (unsigned i = reader->size - 1U; i > 0; i--, code >>= 6)
		reader->bytes[i] = 0x80 | (code & 0x3f);
	reader->bytes[0] = (uint8_t)(reader->size == 1 ? code : 0xff00U >> reader->size | code);
	return true;
}

static bool step_forward(struct reader *reader)
{
	reader->unit += reader->unit_count;
	reader->start += reader->size;
	return read_character(reader);
}

static bool step_back(struct reader *reader)
{
	uint32_t unit;
	if (!reader->unit)
		return false;
	reader->unit--;
	if ((reader->text.flags & OP_UTF16) && reader->unit && read_unit(reader, reader->unit, &unit) &&
	    is_surrogate(unit, 0xdc00) && read_unit(reader, reader->unit - 1, &unit) &&
	    is_surrogate(unit, 0xd800))
		reader->unit--;
	/* Another thread may have changed the text since it was passed. */
	if (!read_character(reader) || reader->size > reader->start)
		return false;
	reader->start -= reader->size;
	return true;
}

/* The byte at `index` of the UTF-8, or -1 at the end of the text or on a failure. */
static int byte_at(void *text, uint64_t index)
{
	struct reader *reader = text;
	while (index < reader->start) {
		if (!step_back(reader))
			return -1;
	}
	while (index >= reader->start + reader->size) {
		if (!step_forward(reader))
			return -1;
	}
	return reader->bytes[index - reader->start];
}

enum value_status wide_fetch(struct eval_input *input, struct text text, uint8_t *to, size_t limit,
			     size_t *written)
{
	struct reader reader = { input, .text = text };
	while (step_forward(&reader) && reader.bytes[0] && reader.start + reader.size <= limit) {
		for (size_t i = 0; i < reader.size; i++)
			to[reader.start + i] = reader.bytes[i];
	}
	if (reader.status != VALUE_OK && !reader.start)
		return reader.status;
	to[reader.start] = 0;
	*written = reader.start + 1;
	return reader.size || reader.status != VALUE_OK ? VALUE_TRUNCATED : VALUE_OK;
}

enum value_status wide_match(struct eval_input *input, struct text text, const uint8_t *pattern,
			     size_t length, uint64_t *matches)
{
	struct reader reader = { input, .text = text };
	*matches = glob_run(pattern, pattern + length, glob_test_plain, byte_at, &reader);
	return reader.status;
}

enum value_status wide_compare(struct eval_input *input, struct text a, struct text b, uint64_t *outcome)
{
	struct reader readers[] = { { input, .text = a }, { input, .text = b } };
	for (uint64_t index = 0;; index++) {
		int left = byte_at(&readers[0], index);
		int right = byte_at(&readers[1], index);
		if (left != right || left < 0) {
			*outcome = OUTCOME(left, right);
			return readers[0].status ?: readers[1].status;
		}
	}
}

enum value_status wide_length(struct eval_input *input, struct text text, uint64_t *length)
{
	struct reader reader = { input, .text = text };
	uint32_t unit;
	for (*length = 0; read_unit(&reader, *length, &unit);)
		++*length;
	return reader.status;
}
