#include "eval/text.h"

#include "base/glob.h"
#include "eval/float.h"

/* Most strings are short, so the first read of one is too. */
#define FIRST_READ 128

static size_t within_page(uint64_t address, size_t size)
{
	size_t left = MACHINE_MIN_PAGE - address % MACHINE_MIN_PAGE;
	return size < left ? size : left;
}

enum value_status memory_read(struct eval_input *input, uint8_t flags, uint64_t address, void *to,
			      size_t size)
{
	uint8_t *bytes = to;
	if (flags & OP_TRUSTED) {
		__builtin_memcpy(to, (const void *)(uintptr_t)address, size);
		return VALUE_OK;
	}
	for (size_t done = 0, part; done < size; done += part) {
		part = within_page(address + done, size - done);
		enum value_status status = input->read(input, address + done, bytes + done, part);
		if (status != VALUE_OK)
			return status;
	}
	return VALUE_OK;
}

enum value_status elements_fetch(struct eval_input *input, const struct op *op, uint64_t address,
				 uint64_t count, uint8_t *to, size_t *written)
{
	size_t wanted = (count < (uint64_t)op->value ? count : (uint64_t)op->value) * op->size;
	uint8_t *elements = to + sizeof(uint32_t);
	size_t done = 0;
	while (done < wanted) {
		size_t part = within_page(address + done, wanted - done);
		enum value_status status =
			memory_read(input, op->flags, address + done, elements + done, part);
		if (status != VALUE_OK && done < op->size)
			return status;
		if (status != VALUE_OK)
			break;
		done += part;
	}
	uint32_t whole = (uint32_t)(done / op->size);
	__builtin_memcpy(to, &whole, sizeof(whole));
	*written = sizeof(whole) + (size_t)whole * op->size;
	return whole < count ? VALUE_TRUNCATED : VALUE_OK;
}

enum value_status text_fetch(struct eval_input *input, struct text text, uint8_t *to, size_t limit,
			     size_t *written)
{
	/* One byte past the limit tells text that just fits from text that is cut. */
	size_t wanted = text.length <= limit ? text.length : limit + 1;
	size_t length = 0;
	size_t fetched = 0;
	enum value_status status = VALUE_OK;
	while (length < wanted) {
		if (length == fetched) {
			size_t part = within_page(text.address + length, wanted - length);
			if (!length && part > FIRST_READ)
				part = FIRST_READ;
			status = memory_read(input, text.flags, text.address + length, to + length, part);
			if (status != VALUE_OK)
				break;
			fetched += part;
		}
		if (!to[length])
			break;
		length++;
	}
	if (status != VALUE_OK && !length)
		return status;
	bool cut =
		status != VALUE_OK || length > limit || ((text.flags & OP_COUNTED) && length < text.length);
	length -= length > limit;
	to[length] = 0;
	*written = length + 1;
	return cut ? VALUE_TRUNCATED : VALUE_OK;
}

/* A text that a filter is looking at. */
struct scan {
	struct eval_input *input;
	uint64_t address;
	uint64_t limit;		    /* how many bytes may be read */
	uint64_t trusted;	    /* how many of those directly */
	enum value_status at_limit; /* VALUE_OK if the text ends there; otherwise the rest is unknown */
	enum value_status status;
	uint8_t flags;
};

static inline struct scan scan_of(struct eval_input *input, struct text text)
{
	bool is_cut = (text.flags & (OP_COUNTED | OP_TRUSTED)) != OP_COUNTED && (text.length & TEXT_CUT);
	uint64_t length = is_cut ? text.length & ~TEXT_CUT : text.length;
	uint64_t limit = length < SCAN_LIMIT ? length : SCAN_LIMIT;
	return (struct scan){ input,
			      text.address,
			      limit,
			      text.flags & OP_TRUSTED ? limit : 0,
			      is_cut || length > SCAN_LIMIT ? VALUE_UNSUPPORTED : VALUE_OK,
			      VALUE_OK,
			      text.flags };
}

/* The byte at `index`, or -1 at the end of the text or on a failure. Only counted text can hold a NUL. */
static inline int byte_at(void *text, uint64_t index)
{
	struct scan *scan = text;
	uint8_t byte;
	if (__builtin_expect(index < scan->trusted, true)) {
		byte = *(const uint8_t *)(uintptr_t)(scan->address + index);
	} else {
		uint8_t copy = 0;
		bool is_within = index < scan->limit;
		scan->status = is_within ? scan->input->read(scan->input, scan->address + index, &copy, 1)
					 : scan->at_limit;
		if (!is_within || scan->status != VALUE_OK)
			return -1;
		byte = copy;
	}
	return byte || (scan->flags & OP_COUNTED) ? byte : -1;
}

enum value_status text_match(struct eval_input *input, struct text text, const uint8_t *pattern,
			     size_t length, uint64_t *matches)
{
	struct scan scan = scan_of(input, text);
	*matches = glob_run(pattern, pattern + length, glob_test_plain, byte_at, &scan);
	return scan.status;
}

enum value_status text_compare(struct eval_input *input, struct text a, struct text b, uint64_t *outcome)
{
	struct scan scans[] = { scan_of(input, a), scan_of(input, b) };
	for (uint64_t index = 0;; index++) {
		int left = byte_at(&scans[0], index);
		int right = byte_at(&scans[1], index);
		if (left != right || left < 0) {
			*outcome = OUTCOME(left, right);
			return scans[0].status ?: scans[1].status;
		}
	}
}

enum value_status text_length(struct eval_input *input, struct text text, uint64_t *length)
{
	struct scan scan = scan_of(input, text);
	for (*length = 0; byte_at(&scan, *length) >= 0;)
		++*length;
	return scan.status;
}
