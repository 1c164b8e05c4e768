#include "kernel/format.h"

#include <event-parse.h>

#include "base/lock.h"
#include "base/text.h"

/* Of common_flags: a hardware interrupt, a software one, and one that cannot be masked. */
#define INTERRUPT_FLAGS (0x08 | 0x10 | 0x40)

/* libtraceevent keeps its place in the text in global variables. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

static struct kernel_field copy_field(const struct tep_format_field *parsed, struct arena *arena)
{
	const char *type = parsed->type;
	struct kernel_field field = { .name = arena_strdup(arena, parsed->name),
				      .offset = (uint32_t)parsed->offset,
				      .size = (uint32_t)parsed->size,
				      .is_signed = parsed->flags & TEP_FIELD_IS_SIGNED };
	field.storage = skip_prefix(&type, "__data_loc ")  ? KERNEL_DYNAMIC
			: skip_prefix(&type, "__rel_loc ") ? KERNEL_RELATIVE
			: field.size			   ? KERNEL_FIXED
							   : KERNEL_TRAILING;
	size_t length = strcspn(type, "[");
	field.is_array = type[length] || field.storage != KERNEL_FIXED;
	if (type[length] && field.storage == KERNEL_FIXED) {
		char *end;
		unsigned long count = strtoul(type + length + 1, &end, 0);
		field.count = strcmp(end, "]") ? 0 : (uint32_t)count;
	}
	while (length && type[length - 1] == ' ')
		length--;
	field.type = arena_strndup(arena, type, length);
	return field;
}

static bool copy_format(struct tep_event *event, struct arena *arena, struct kernel_format *format)
{
	const struct tep_format_field *tid = tep_find_common_field(event, "common_pid");
	const struct tep_format_field *flags = tep_find_common_field(event, "common_flags");
	scoped_vec VEC(struct kernel_field) fields = { 0 };
	if (!tid || tid->size != sizeof(uint32_t) || !flags || flags->offset > tid->offset)
		return false;
	*format = (struct kernel_format){ .id = (uint16_t)event->id,
					  .tid_offset = (uint32_t)tid->offset,
					  .flags_offset = (uint32_t)flags->offset,
					  .least_size = (uint32_t)(tid->offset + tid->size) };
	for (const struct tep_format_field *field = event->format.fields; field; field = field->next) {
		vec_push(&fields, copy_field(field, arena));
		format->least_size = MAX(format->least_size, (uint32_t)(field->offset + field->size));
	}
	format->fields = arena_copy_vec(arena, &fields);
	format->field_count = fields.count;
	return true;
}

bool kernel_format_parse(const char *text, struct arena *arena, struct kernel_format *format)
{
	/* The print format is of no use here, and the library fails on some. */
	const char *end = strstr(text, "\nprint fmt:");
	scoped_free char *fields = xformat("%.*s\nprint fmt: \"\"\n", end ? (int)(end - text) : 0, text);
	scoped_lock(&parser_lock);
	struct tep_handle *parser = tep_alloc();
	struct tep_event *parsed = NULL;
	tep_set_loglevel(TEP_LOG_NONE);
	bool is_read = parser && !tep_parse_format(parser, &parsed, fields, strlen(fields), "sonde") &&
		       copy_format(parsed, arena, format);
	tep_free(parser);
	return is_read;
}

struct error *kernel_format_read(struct kernel_access *access, const char *event, struct arena *arena,
				 struct kernel_format *format)
{
	scoped_free char *path = xformat("events/%s/format", event);
	scoped_free char *text = NULL;
	TRY(kernel_read(access, path, &text));
	if (!kernel_format_parse(text, arena, format))
		return error_new(ERROR_DAMAGED, "cannot make sense of the kernel's %s", path);
	return NULL;
}

const struct kernel_field *kernel_format_field(const struct kernel_format *format, const char *name)
{
	for (size_t i = 0; i < format->field_count; i++) {
		if (!strcmp(format->fields[i].name, name))
			return &format->fields[i];
	}
	return NULL;
}

struct kernel_value kernel_field_value(const struct kernel_field *field, struct kernel_record record)
{
	if (field->storage == KERNEL_FIXED)
		return (struct kernel_value){ record.bytes + field->offset, field->size };
	if (field->storage == KERNEL_TRAILING)
		return (struct kernel_value){ record.bytes + field->offset, record.size - field->offset };
	uint32_t place = (uint32_t)kernel_field_number(field, record);
	size_t offset =
		(place & 0xffff) + (field->storage == KERNEL_RELATIVE ? field->offset + field->size : 0);
	size_t size = place >> 16;
	return offset + size <= record.size ? (struct kernel_value){ record.bytes + offset, size }
					    : (struct kernel_value){ record.bytes, 0 };
}

bool kernel_record_interrupts(const struct kernel_format *format, struct kernel_record record)
{
	return record.bytes[format->flags_offset] & INTERRUPT_FLAGS;
}

/* The count is the byte after the flags. The other flags, such as the need to reschedule, come and go. */
bool kernel_records_share_context(const struct kernel_format *format, struct kernel_record one,
				  struct kernel_record other)
{
	uint32_t flags = format->flags_offset, tid = format->tid_offset;
	return MIN(one.size, other.size) >= tid + sizeof(uint32_t) &&
	       !((one.bytes[flags] ^ other.bytes[flags]) & INTERRUPT_FLAGS) &&
	       one.bytes[flags + 1] == other.bytes[flags + 1] &&
	       !memcmp(one.bytes + tid, other.bytes + tid, sizeof(uint32_t));
}
