/* What an event's `format` file says of its raw records. */
#pragma once

#include <string.h>

#include "base/arena.h"
#include "kernel/definition.h"

enum kernel_storage {
	KERNEL_FIXED,	 /* `size` bytes at `offset` */
	KERNEL_DYNAMIC,	 /* `offset` has 16 bits of the data's offset, and 16 of its size */
	KERNEL_RELATIVE, /* the same, with the offset from the end of those */
	KERNEL_TRAILING, /* from `offset` to the end of the record */
};

struct kernel_field {
	const char *name;
	const char *type; /* as C spells it; of an element, in an array */
	enum kernel_storage storage;
	uint32_t offset;
	uint32_t size;
	uint32_t count; /* of a fixed array, where the file gives a number; else 0 */
	bool is_array;
	bool is_signed;
};

struct kernel_format {
	uint16_t id;
	const struct kernel_field *fields; /* without the common ones */
	size_t field_count;
	uint32_t least_size; /* of a record */
	uint32_t tid_offset;
	uint32_t flags_offset;
};

struct kernel_record {
	const uint8_t *bytes; /* they begin with the 16 bits of the format's id */
	size_t size;
};

/* `event` is "GROUP/NAME". The result needs only the arena. */
struct error *kernel_format_read(struct kernel_access *access, const char *event, struct arena *arena,
				 struct kernel_format *format);
/* The same from the file's text. */
bool kernel_format_parse(const char *text, struct arena *arena, struct kernel_format *format);
/* NULL if there is none. */
const struct kernel_field *kernel_format_field(const struct kernel_format *format, const char *name);

/* These take a record of the format's `least_size` or more. Data that lies outside it has the size 0. */
struct kernel_value kernel_field_value(const struct kernel_field *field, struct kernel_record record);
/* Whether it was written in a hardware or software interrupt, and not by the thread that it names. */
bool kernel_record_interrupts(const struct kernel_format *format, struct kernel_record record);
/* Whether two records, of any size, have the same thread, interrupt level and preemption count. */
bool kernel_records_share_context(const struct kernel_format *format, struct kernel_record one,
				  struct kernel_record other);
/* Of an integer, zero-extended. */
static inline uint64_t kernel_field_number(const struct kernel_field *field, struct kernel_record record)
{
	uint64_t number = 0;
	memcpy(&number, record.bytes + field->offset, MIN(field->size, sizeof(number)));
	return number;
}

/* The integer field of that name, or `otherwise` if the format has none. */
static inline uint64_t kernel_record_number(const struct kernel_format *format, struct kernel_record record,
					    const char *name, uint64_t otherwise)
{
	const struct kernel_field *field = kernel_format_field(format, name);
	return field ? kernel_field_number(field, record) : otherwise;
}
