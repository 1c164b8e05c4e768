#include "kernel/conversion.h"

#include "base/buffer.h"
#include "kernel/c_types.h"
#include "kernel/probes/machine.h"

/* LTTng counts priorities from the first that is not real-time. */
#define REAL_TIME_PRIORITIES 100
#define FAULT_MARK "(fault)"

struct builder {
	struct arena *arena;
	VEC(struct field) fields;
	VEC(struct field_converter) converters;
};

static void add(struct builder *builder, const char *name, const struct type *type, enum conversion_kind kind,
		const struct kernel_field *raw)
{
	size_t size = kind == CONVERT_SEQUENCE ? type->element->size : type_fixed_size(type);
	vec_push(&builder->fields, (struct field){ name, type });
	vec_push(&builder->converters, (struct field_converter){ kind, (uint32_t)size, raw });
}

static bool is_among(const char *name, const char *list)
{
	scoped_free char *word = xformat(" %s ", name);
	return strstr(list, word);
}

static void add_plain(struct builder *builder, const char *name, const struct kernel_field *raw)
{
	const struct type *type = kernel_field_type(raw, builder->arena);
	add(builder, name, type,
	    type->kind == TYPE_STRING	  ? CONVERT_TEXT
	    : type->kind == TYPE_SEQUENCE ? CONVERT_SEQUENCE
					  : CONVERT_COPY,
	    raw);
}

/* The scheduler's events call a thread's id "pid", where LTTng says "tid". */
static void add_of_scheduler(struct builder *builder, const struct kernel_field *raw)
{
	const struct type *id = type_integer(sizeof(int32_t), true);
	if (is_among(raw->name, " pid prev_pid next_pid old_pid parent_pid child_pid ")) {
		int length = (int)(strlen(raw->name) - strlen("pid"));
		add_plain(builder, arena_format(builder->arena, "%.*stid", length, raw->name), raw);
		if (is_among(raw->name, " parent_pid child_pid "))
			add(builder, raw->name, type_optional(builder->arena, id), CONVERT_TO_PROCESS, raw);
	} else if (is_among(raw->name, " prio prev_prio next_prio oldprio newprio ")) {
		add(builder, raw->name, id, CONVERT_PRIORITY, raw);
	} else if (!strcmp(raw->name, "prev_state")) {
		add(builder, raw->name, type_integer(sizeof(int64_t), true), CONVERT_STATE, raw);
	} else {
		add_plain(builder, raw->name, raw);
	}
}

static bool is_argument(const struct kernel_field *raw)
{
	return raw->storage == KERNEL_FIXED && strcmp(raw->name, "__syscall_nr") != 0;
}

/* Whether the argument points to text that ends with a NUL, and that the kernel reads. */
static bool is_text_argument(const struct kernel_event *event, const struct kernel_field *raw)
{
	if (!strcmp(raw->type, "const char *"))
		return !is_among(raw->name, " buf u_msg_ptr ");
	return !strcmp(raw->type, "char *") && (is_among(raw->name, " filename dev_name dir_name type ") ||
						!strcmp(event->own_name, "umount"));
}

static const struct kernel_field *copy_of(const struct kernel_format *format, const struct kernel_field *raw)
{
	scoped_free char *name = xformat("__%s_val", raw->name);
	return kernel_format_field(format, name);
}

char *conversion_fetches(const struct kernel_event *event, const struct kernel_format *format,
			 enum kernel_probe_kind kind)
{
	scoped(buffer_deinit) struct buffer fetches = { 0 };
	bool has_text = false;
	size_t count = 0;
	for (size_t i = 0; event->kind == KERNEL_SYSTEM_CALL_ENTRY && i < format->field_count; i++) {
		const struct kernel_field *raw = &format->fields[i];
		if (raw->storage != KERNEL_FIXED)
			return NULL;
		if (!is_argument(raw))
			continue;
		scoped_free char *field = xformat("$%s", raw->name);
		const char *argument = kind == KERNEL_PROBE ? system_call_argument(count) : field;
		if (!argument)
			return NULL;
		bool is_text = is_text_argument(event, raw);
		buffer_format(&fetches, is_text ? "%sv%zu=+0(%s):ustring" : "%sv%zu=%s:u64", count ? " " : "",
			      count, argument);
		has_text |= is_text;
		count++;
	}
	return has_text ? buffer_take_text(&fetches) : NULL;
}

static void add_argument(struct builder *builder, const struct kernel_event *event,
			 const struct kernel_format *format, const struct kernel_field *declared,
			 const struct kernel_field *fetched)
{
	const struct type *text = type_optional(builder->arena, type_string());
	bool is_text = is_text_argument(event, declared);
	if (is_text && fetched)
		add(builder, declared->name, text, CONVERT_FETCHED_TEXT, fetched);
	else if (is_text && copy_of(format, declared))
		add(builder, declared->name, text, CONVERT_COPIED_TEXT, copy_of(format, declared));
	else
		add(builder, declared->name, kernel_argument_type(declared->type), CONVERT_COPY,
		    fetched ? fetched : declared);
}

struct conversion conversion_make(const struct kernel_event *event, const struct kernel_format *format,
				  const struct kernel_format *probed, struct arena *arena)
{
	struct builder builder = { .arena = arena };
	for (const struct kernel_field *raw = format->fields; raw < format->fields + format->field_count;
	     raw++) {
		if (event->kind == KERNEL_SYSTEM_CALL_ENTRY || event->kind == KERNEL_SYSTEM_CALL_EXIT) {
			const char *name = arena_format(arena, "v%zu", builder.fields.count);
			if (is_argument(raw))
				add_argument(&builder, event, format, raw,
					     probed == format ? raw
					     : probed	      ? kernel_format_field(probed, name)
							      : NULL);
		} else if (!strcmp(event->group, "sched")) {
			add_of_scheduler(&builder, raw);
		} else {
			add_plain(&builder, raw->name, raw);
		}
	}
	struct conversion made = { arena_copy_vec(arena, &builder.fields),
				   arena_copy_vec(arena, &builder.converters), builder.converters.count,
				   false };
	vec_for_each(converter, &builder.converters)
		made.needs_copies |= converter->kind == CONVERT_COPIED_TEXT;
	vec_deinit(&builder.fields);
	vec_deinit(&builder.converters);
	return made;
}

/* From the bits that sched_switch has had since Linux 4.14 to the earlier ones, which Trace Compass reads. */
static uint64_t traditional_state(uint64_t reported)
{
	enum {
		DEAD = 0x10,
		ZOMBIE = 0x20,
		PARKED = 0x40,
		IDLE = 0x80,
		PREEMPTED = 0x100
	};
	switch (reported) {
	case DEAD:
	case ZOMBIE:
		return 64;
	case PARKED:
		return 512;
	case IDLE:
		return 1024 | 2;
	case PREEMPTED:
		return 0;
	default:
		return reported;
	}
}

static uint8_t *put_text(uint8_t *to, const uint8_t *text, size_t length)
{
	to = mempcpy(to, text, length);
	*to = 0;
	return to + 1;
}

/* The kernel puts a dot for each byte that is not printable in Latin-1, which breaks a character of UTF-8. */
static size_t length_before_damage(const uint8_t *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		size_t following = text[i] >= 0xf0 ? 3 : text[i] >= 0xe0 ? 2 : text[i] >= 0xc0;
		if (memchr(text + i + 1, '.', MIN(following, length - i - 1)))
			return i;
	}
	return length;
}

static uint8_t *put_argument(uint8_t *to, enum conversion_kind kind, struct kernel_value value)
{
	size_t length = strnlen((const char *)value.bytes, value.size);
	size_t kept = length;
	/* Some kernels leave this mark in place of text that they could not fetch. */
	if (!value.size || (kind == CONVERT_FETCHED_TEXT && length == strlen(FAULT_MARK) &&
			    !memcmp(value.bytes, FAULT_MARK, length))) {
		*to = VALUE_BAD_ADDRESS;
		return to + 1;
	}
	if (kind == CONVERT_COPIED_TEXT)
		kept = length_before_damage(value.bytes, MIN(length, KERNEL_COPY_LIMIT));
	*to = kept < length ? VALUE_TRUNCATED : VALUE_OK;
	return put_text(to + 1, value.bytes, kept);
}

static uint8_t *put_other(uint8_t *to, const struct field_converter *converter, struct kernel_record record,
			  const struct conversion_output *output)
{
	struct kernel_value value = kernel_field_value(converter->raw, record);
	uint64_t number = kernel_field_number(converter->raw, record);
	uint32_t word;
	switch (converter->kind) {
	case CONVERT_TEXT:
		return put_text(to, value.bytes, strnlen((const char *)value.bytes, value.size));
	case CONVERT_SEQUENCE:
		word = (uint32_t)value.size / converter->size;
		return mempcpy(mempcpy(to, &word, sizeof(word)), value.bytes, (size_t)word * converter->size);
	case CONVERT_PRIORITY:
		word = (uint32_t)number - REAL_TIME_PRIORITIES;
		return mempcpy(to, &word, sizeof(word));
	case CONVERT_STATE:
		number = traditional_state(number);
		return mempcpy(to, &number, sizeof(number));
	case CONVERT_TO_PROCESS:
		*to = output->find_process(output->context, (uint32_t)number, &word) ? VALUE_OK
										     : VALUE_UNSUPPORTED;
		return *to == VALUE_OK ? mempcpy(to + 1, &word, sizeof(word)) : to + 1;
	default:
		return put_argument(to, converter->kind, value);
	}
}

bool conversion_run(const struct conversion *conversion, struct kernel_record record,
		    struct conversion_output *output)
{
	uint8_t *to = output->bytes;
	for (size_t i = 0; i < conversion->count; i++) {
		const struct field_converter *converter = &conversion->converters[i];
		if ((size_t)(to - output->bytes) + record.size + sizeof(uint64_t) > EVENT_SIZE_LIMIT)
			return false;
		output->starts[i] = to;
		to = converter->kind == CONVERT_COPY
			     ? mempcpy(to, record.bytes + converter->raw->offset, converter->size)
			     : put_other(to, converter, record, output);
	}
	output->size = (size_t)(to - output->bytes);
	return true;
}
