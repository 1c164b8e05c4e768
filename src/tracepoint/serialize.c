/*
 * Puts an event's fields together, from values or from a marker's arguments.
 *
 * The first attempt is on the stack. If the event does not fit there, that attempt has measured it, and a
 * second one has the room.
 */
#include <errno.h>
#include <string.h>
#include <wchar.h>

#include "tracepoint/library.h"

#define ON_STACK 256
/* An event that is too large for every slot is still put together up to this size, for filters to judge. */
#define JUDGED_SIZE ((size_t)1 << 20)
#define IMPOSSIBLE ((size_t)1 << 40)
#define NULL_TEXT "(null)"

struct sink {
	uint8_t *bytes;
	size_t room;
	size_t size;   /* goes on past `room` */
	size_t hidden; /* of that, the filter-only fields */
};

typedef void serializer(struct sink *sink, const struct sonde_event *event, const void *source);

/* NULL if there is no room. */
static inline uint8_t *claim(struct sink *sink, size_t size)
{
	sink->size += size;
	return sink->size <= sink->room ? sink->bytes + sink->size - size : NULL;
}

static inline void put(struct sink *sink, const void *from, size_t size)
{
	uint8_t *to = claim(sink, size);
	if (!to)
		return;
	if (size == 4)
		memcpy(to, from, 4);
	else if (size == 8)
		memcpy(to, from, 8);
	else if (size)
		memcpy(to, from, size);
}

/* Another thread may shorten the text meanwhile, and a NUL inside it would shift the fields that follow. */
static void put_string(struct sink *sink, const char *text, size_t limit)
{
	text = text ? text : NULL_TEXT;
	size_t length = limit == SIZE_MAX ? strlen(text) : strnlen(text, limit);
	char *to = (char *)claim(sink, length + 1);
	if (!to)
		return;
	memcpy(to, text, length);
	to[length] = 0;
	sink->size -= length - strlen(to);
}

/* As UTF-8, whatever the locale. */
static void put_wide_string(struct sink *sink, const wchar_t *text, size_t limit)
{
	text = text ? text : L"" NULL_TEXT;
	for (uint32_t point; limit && (point = (uint32_t)*text); text++) {
		point = point > 0x10ffff || point >> 11 == 0xd800 >> 11 ? 0xfffd : point;
		size_t size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
		if (size > limit)
			break;
		uint8_t bytes[4];
		for (size_t i = size - 1; i; i--, point >>= 6)
			bytes[i] = 0x80 | (point & 0x3f);
		bytes[0] = (uint8_t)(size == 1 ? point : 0xff00 >> size | point);
		put(sink, bytes, size);
		limit -= size;
	}
	put(sink, "", 1);
}

static void put_elements(struct sink *sink, const struct sonde_field *field, const uint8_t *from,
			 uint64_t count)
{
	size_t size = count * field->element_size;
	if (count > UINT32_MAX || (count && !from && !(field->flags & SONDE_FIELD_TEXT))) {
		sink->size = IMPOSSIBLE;
	} else if (!from || (field->flags & SONDE_FIELD_TEXT)) {
		/* What follows a NUL may not be the program's to read. */
		char *to = (char *)claim(sink, size);
		if (to)
			strncpy(to, from ? (const char *)from : NULL_TEXT, size);
	} else if (field->flags & SONDE_FIELD_BIG_ENDIAN) {
		uint8_t *to = claim(sink, size);
		for (size_t i = 0; to && i < size; i++)
			to[i] = from[i ^ (field->element_size - 1U)];
	} else {
		put(sink, from, size);
	}
}

static void put_value(struct sink *sink, const struct sonde_field *field, struct sonde_value value)
{
	if (field->shape == SONDE_SHAPE_STRING) {
		put_string(sink, value.data, SIZE_MAX);
	} else if (field->shape == SONDE_SHAPE_SEQUENCE) {
		if (!value.data && value.count && (field->flags & SONDE_FIELD_TEXT))
			value.count = strlen(NULL_TEXT);
		put(sink, &(uint32_t){ (uint32_t)value.count }, sizeof(uint32_t));
		put_elements(sink, field, value.data, value.count);
	} else {
		put_elements(sink, field, value.data, field->shape == SONDE_SHAPE_ARRAY ? field->count : 1);
	}
}

static void from_values(struct sink *sink, const struct sonde_event *event, const void *source)
{
	const struct sonde_value *values = source;
	unsigned flags = 0;
	for (uint32_t i = 0; i < event->field_count; i++) {
		flags |= event->fields[i].flags;
		if (!(event->fields[i].flags & SONDE_FIELD_FILTER_ONLY))
			put_value(sink, &event->fields[i], values[i]);
	}
	size_t recorded = sink->size;
	for (uint32_t i = 0; (flags & SONDE_FIELD_FILTER_ONLY) && i < event->field_count; i++) {
		if (event->fields[i].flags & SONDE_FIELD_FILTER_ONLY)
			put_value(sink, &event->fields[i], values[i]);
	}
	sink->hidden = sink->size - recorded;
}

static void from_bytes(struct sink *sink, const struct sonde_event *event, const void *source)
{
	const struct sonde_value *value = source;
	(void)event;
	put(sink, value->data, value->count);
}

struct call {
	va_list arguments;
	int error;
};

static void from_call(struct sink *sink, const struct sonde_event *event, const void *source)
{
	struct call *call = (struct call *)source;
	const struct kind *kind = event->library[EVENT_KIND];
	va_list list;
	va_copy(list, call->arguments);
	union {
		int64_t integer;
		double real;
	} value = { 0 };
	for (uint32_t i = 0; i < kind->own->field_count; i++) {
		struct argument argument = kind->arguments[i];
		int64_t precision =
			argument.precision == PRECISION_GIVEN ? value.integer : argument.precision;
		size_t limit = precision < 0 ? SIZE_MAX : (size_t)precision;
		switch (argument.type) {
		case ARGUMENT_STRING:
			put_string(sink, va_arg(list, const char *), limit);
			continue;
		case ARGUMENT_WIDE_STRING:
			put_wide_string(sink, va_arg(list, const wchar_t *), limit);
			continue;
		case ARGUMENT_INT:
			value.integer = va_arg(list, int);
			break;
		case ARGUMENT_LONG:
			value.integer = va_arg(list, long long);
			break;
		case ARGUMENT_POINTER:
			value.integer = (intptr_t)va_arg(list, void *);
			break;
		case ARGUMENT_DOUBLE:
			value.real = va_arg(list, double);
			break;
		case ARGUMENT_LONG_DOUBLE:
			value.real = quietly_narrowed(va_arg(list, long double));
			break;
		default:
			value.integer = call->error;
		}
		put(sink, &value, argument.size);
	}
	va_end(list);
}

static void deliver(const struct sink *sink, const struct sonde_event *event, const void *site,
		    uint32_t slots)
{
	struct hit hit = { event->library[EVENT_KIND], site, sink->size <= sink->room ? sink->bytes : NULL,
			   sink->size - sink->hidden, .whole_size = sink->size };
	hit_deliver(&hit, slots);
}

static void serialize_large(const struct sink *measured, serializer *fill, const struct sonde_event *event,
			    const void *source, const void *site, uint32_t slots)
{
	int saved_errno = errno;
	size_t size = HIT_HEADROOM + measured->size + ON_STACK; /* a string may grow meanwhile */
	bool is_wanted =
		measured->size <= JUDGED_SIZE ||
		(measured->size < IMPOSSIBLE && measured->size - measured->hidden <= slots_size_limit(slots));
	struct scratch scratch;
	uint8_t *memory = is_wanted ? scratch_get(&scratch, size) : NULL;
	struct sink sink = *measured;
	if (memory) {
		sink = (struct sink){ .bytes = memory + HIT_HEADROOM, .room = size - HIT_HEADROOM };
		fill(&sink, event, source);
	}
	deliver(&sink, event, site, slots);
	if (is_wanted)
		scratch_put(&scratch);
	errno = saved_errno;
}

__attribute__((always_inline)) static inline void serialize(serializer *fill, const struct sonde_event *event,
							    const void *source, const void *site,
							    uint32_t slots)
{
	if (!slots)
		return;
	uint8_t memory[HIT_HEADROOM + ON_STACK];
	struct sink sink = { .bytes = memory + HIT_HEADROOM, .room = ON_STACK };
	fill(&sink, event, source);
	if (sink.size <= sink.room)
		deliver(&sink, event, site, slots);
	else
		serialize_large(&sink, fill, event, source, site, slots);
}

static uint32_t slots_of(const struct sonde_event *event)
{
	return load(load(&event->switches)) % (1U << REGISTRY_SLOTS);
}

void serialize_bytes(const struct sonde_event *event, const void *bytes, size_t size, const void *site)
{
	serialize(from_bytes, event, &(struct sonde_value){ bytes, size }, site, slots_of(event));
}

void sonde_write_values(const struct sonde_event *event, const struct sonde_value *values, const void *site)
{
	serialize(from_values, event, values, site, slots_of(event));
}

void sonde_fire_marker(const struct sonde_event *event, const char *format, ...)
{
	struct call call;
	call.error = errno;
	va_start(call.arguments, format);
	if (sonde_event_has_probes(event))
		probes_call_marker(event, format, call.arguments);
	serialize(from_call, event, &call, __builtin_return_address(0), slots_of(event));
	va_end(call.arguments);
}
