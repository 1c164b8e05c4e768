/*
 * `view` prints millions of events a second, so all that the events of a class have in common (the name, the
 * keys and their colours) is formatted once. An event then needs one check for room, and copies those pieces
 * between its numbers.
 */
#include "analyze/text.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyze/backtraces.h"
#include "analyze/output.h"
#include "analyze/values.h"
#include "ctf/message.h"
#include "model/op.h"

#define GAP 2 /* between columns, and for each level of calls */
#define FRAME_INDENT 8
#define INDENT_LIMIT 32
#define NAME_WIDTH_LIMIT 48

/* Text that is ready for output_short(). */
struct piece {
	const char *text;
	size_t size;
};

struct text_field {
	struct piece key;
	enum {
		SHOW_NUMBER,
		SHOW_DURATION,
		SHOW_OTHER,
		SHOW_NOTHING
	} way;
	uint64_t most; /* the largest number that is shown plainly */
};

struct text_class {
	struct piece name;
	size_t width;
	const struct text_field *fields;
	size_t room; /* the most bytes that a line needs, apart from values that are not plain numbers */
};

void text_printer_deinit(struct text_printer *printer)
{
	class_table_deinit(&printer->classes);
	symbols_deinit(&printer->symbols);
	buffer_deinit(&printer->thread);
	buffer_deinit(&printer->below);
}

static inline void colour(const struct text_printer *printer, struct buffer *out, const char *code)
{
	if (printer->has_colour)
		output_text(out, code);
}

static void print_remark(const struct text_printer *printer, struct buffer *out, const char *code,
			 const char *remark)
{
	colour(printer, out, code);
	output_text(out, "<");
	output_word(out, remark);
	output_text(out, ">");
	colour(printer, out, PLAIN);
}

static void print_value(struct text_printer *printer, struct buffer *out, const struct ctf_value *value);

static void print_address(struct text_printer *printer, struct buffer *out, const struct ctf_value *value)
{
	const char *name = symbols_name(&printer->space, value);
	output_integer(out, value);
	if (name)
		print_remark(printer, out, SYMBOL_COLOUR, name);
	if (value_is_in_doubt(value)) {
		char other[32];
		snprintf(other, sizeof(other), "%" PRId64 " as %s",
			 (int64_t)width_narrowed(value->field->guess, value->number),
			 value->field->guess == WIDTH_LIKELY_BYTE ? "u8" : "s32");
		print_remark(printer, out, WARNING_COLOUR, other);
	}
}

static void print_key(const struct text_printer *printer, struct buffer *out, const char *name)
{
	colour(printer, out, DIM);
	output_word(out, name);
	output_text(out, "=");
	colour(printer, out, PLAIN);
}

static void print_member(struct text_printer *printer, struct buffer *out, const struct ctf_value *member)
{
	colour(printer, out, DIM);
	output_name(out, member->field, ESCAPE_BARE);
	output_text(out, "=");
	colour(printer, out, PLAIN);
	print_value(printer, out, member);
}

static void print_parts(struct text_printer *printer, struct buffer *out, const struct ctf_value *value)
{
	bool is_array = value->field->kind == CTF_ARRAY;
	output_text(out, is_array ? "[" : "{");
	ctf_for_each_part(part, value) {
		if (part > value + 1)
			output_text(out, ", ");
		if (is_array)
			print_value(printer, out, part);
		else
			print_member(printer, out, part);
	}
	output_text(out, is_array ? "]" : "}");
}

static void print_frames(const struct text_printer *printer, struct buffer *out,
			 const struct backtrace *backtrace)
{
	vec_for_each(entry, &backtrace->entries) {
		output_spaces(out, FRAME_INDENT);
		stack_entry_print(out, entry);
		output_text(out, entry->frame->is_inlined ? " (inlined)\n" : "\n");
	}
	if (!backtrace->early_end)
		return;
	output_spaces(out, FRAME_INDENT);
	output_text(out, "... ");
	print_remark(printer, out, WARNING_COLOUR, backtrace->early_end);
	output_text(out, "\n");
}

/* The frames of an event's backtrace get lines of their own, below it. */
static void print_stack(struct text_printer *printer, struct buffer *out, const struct ctf_value *value)
{
	scoped(backtrace_deinit) struct backtrace backtrace = backtrace_read(value, &printer->space);
	colour(printer, out, SYMBOL_COLOUR);
	if (backtrace.is_caller || printer->is_of_one_line) {
		backtrace_print_text(out, &backtrace);
	} else {
		buffer_format(out, "<%zu frame%s>", backtrace.entries.count,
			      backtrace.entries.count == 1 ? "" : "s");
		print_frames(printer, &printer->below, &backtrace);
	}
	colour(printer, out, PLAIN);
}

/* None, Some(1) or Move{x=1, y=2}. A variant whose members only have numbers is shown like a struct. */
static void print_variant(struct text_printer *printer, struct buffer *out, const struct ctf_value *value)
{
	const struct ctf_value *held = value + 1;
	if (!field_is_tagged(value->field) || (*held->field->name >= '0' && *held->field->name <= '9'))
		return print_parts(printer, out, value);
	output_name(out, held->field, ESCAPE_BARE);
	if (value_is_bare_variant(value))
		return;
	output_text(out, held->field->kind == CTF_STRUCT ? "" : "(");
	print_value(printer, out, held);
	output_text(out, held->field->kind == CTF_STRUCT ? "" : ")");
}

static void print_value(struct text_printer *printer, struct buffer *out, const struct ctf_value *value)
{
	const char *label;
	switch (value->field->kind) {
	case CTF_INTEGER:
		return print_address(printer, out, value);
	case CTF_ENUM:
	case CTF_STATUS:
		label = ctf_field_label(value->field, value->number);
		return label ? output_word(out, label) : output_integer(out, value);
	case CTF_BOOL:
		return output_text(out, value->number ? "true" : "false");
	case CTF_FLOAT:
		return output_float(out, value->real, value->field->bits);
	case CTF_STRING:
	case CTF_TEXT:
		colour(printer, out, STRING_COLOUR);
		output_text(out, "\"");
		output_readable(out, value, ESCAPE_QUOTED);
		output_text(out, "\"");
		return colour(printer, out, PLAIN);
	case CTF_VARIANT:
		return print_variant(printer, out, value);
	case CTF_ARRAY:
	case CTF_STRUCT:
		return field_is_stack(value->field) ? print_stack(printer, out, value)
						    : print_parts(printer, out, value);
	case CTF_OPTIONAL:
		if (value->span == 1)
			return print_remark(printer, out, WARNING_COLOUR,
					    ctf_field_choice(value->field, value->number)->label.name);
		print_value(printer, out, value + 1);
		return output_text(out, value->number == VALUE_OK ? "" : "...");
	}
}

void text_print_value(struct buffer *out, const struct ctf_value *value, const struct address_space *space)
{
	print_value(&(struct text_printer){ .space = *space, .is_of_one_line = true }, out, value);
}

static void print_duration(struct text_printer *printer, struct buffer *out, const struct ctf_value *field)
{
	const struct ctf_value *value =
		field->field->kind == CTF_OPTIONAL && field->span > 1 ? field + 1 : field;
	if (value->field->kind != CTF_INTEGER || (int64_t)value->number < 0)
		return print_value(printer, out, field);
	colour(printer, out, DURATION_COLOUR);
	output_duration(out, value->number);
	colour(printer, out, PLAIN);
}

static inline void print_context(struct text_printer *printer, struct buffer *out,
				 const struct ctf_value *context)
{
	ctf_for_each_part(member, context) {
		output_text(out, " $ctx.");
		print_member(printer, out, member);
	}
}

static const char *host_of(const struct ctf_trace *trace)
{
	return trace->metadata.hostname ? trace->metadata.hostname : "?";
}

void text_printer_tell_hosts(struct text_printer *printer, const struct ctf_reader *reader)
{
	scoped(buffer_deinit) struct buffer host = { 0 };
	size_t width = 0;
	bool differ = false;
	ctf_for_each_trace(trace, reader) {
		differ |= strcmp(host_of(trace), host_of(ctf_reader_trace(reader, 0))) != 0;
		host.size = 0;
		output_word(&host, host_of(trace));
		width = MAX(width, output_width(host.bytes, host.size));
	}
	printer->host_width = differ ? width : 0;
}

static void describe_host(const struct text_printer *printer, struct buffer *text,
			  const struct ctf_trace *trace)
{
	output_spaces(text, GAP);
	output_word(text, host_of(trace));
	output_spaces(text, GAP + printer->host_width - output_width(text->bytes, text->size));
}

/* "PID", "PID/TID" for another thread than the first, or "cpuN" where the thread is unknown. */
static void describe_thread(struct text_printer *printer, const struct ctf_event *event)
{
	struct buffer *text = &printer->thread;
	printer->trace = event->trace;
	printer->pid = event->pid;
	printer->tid = event->tid;
	text->size = 0;
	if (printer->host_width)
		describe_host(printer, text, event->trace);
	output_spaces(text, GAP);
	size_t start = text->size;
	if (event->pid != CTF_UNKNOWN)
		output_signed(text, event->pid);
	if (event->tid != CTF_UNKNOWN && event->tid != event->pid) {
		output_text(text, "/");
		output_signed(text, event->tid);
	}
	if (text->size == start && event->cpu != CTF_UNKNOWN) {
		output_text(text, "cpu");
		output_signed(text, event->cpu);
	}
	printer->thread_width = MAX(printer->thread_width, text->size - start);
	output_spaces(text, printer->thread_width - (text->size - start) + GAP);
	colour(printer, text, PLAIN);
}

/* Moves the buffer's text into the printer's arena, with the padding that output_short() needs. */
static struct piece keep_piece(struct text_printer *printer, struct buffer *text)
{
	size_t size = text->size;
	output_spaces(text, OUTPUT_BLOCK);
	text->size = 0;
	return (struct piece){ arena_copy(&printer->classes.arena, text->bytes, size + OUTPUT_BLOCK, 1),
			       size };
}

/* A call's duration_ns is shown with a unit, and a marker has only its message. */
static struct text_field describe_field(struct text_printer *printer, const struct ctf_event *event,
					const struct ctf_field *field, size_t index)
{
	scoped(buffer_deinit) struct buffer key = { 0 };
	if (event->class->format && field != &ctf_message_field)
		return (struct text_field){ keep_piece(printer, &key), .way = SHOW_NOTHING };
	bool is_duration = !strcmp(field->name, "duration_ns");
	bool is_number = field->kind == CTF_INTEGER && !field->is_hex;
	output_text(&key, " ");
	if (event->class->entry_field_count && (!index || index == event->class->entry_field_count)) {
		colour(printer, &key, DIM);
		output_text(&key, index ? "[exit] " : "[entry] ");
	}
	print_key(printer, &key, is_duration ? "duration" : field->name);
	return (struct text_field){ keep_piece(printer, &key),
				    is_duration ? SHOW_DURATION
				    : is_number ? SHOW_NUMBER
						: SHOW_OTHER,
				    !field->guess			? INT64_MAX
				    : field->guess == WIDTH_LIKELY_BYTE ? UINT8_MAX
									: INT32_MAX };
}

static const struct text_class *describe_class(struct text_printer *printer, const struct ctf_event *event)
{
	scoped(buffer_deinit) struct buffer name = { 0 };
	scoped_vec VEC(struct text_field) fields = { 0 };
	struct text_class *class = class_table_add(&printer->classes, event, sizeof(*class));
	colour(printer, &name, NAME_COLOUR);
	size_t start = name.size;
	output_word(&name, event->class->name);
	class->width = name.size > start ? output_width(name.bytes + start, name.size - start) : 0;
	colour(printer, &name, PLAIN);
	class->name = keep_piece(printer, &name);
	ctf_for_each_part(field, event->fields) {
		struct text_field shown = describe_field(printer, event, field->field, fields.count);
		vec_push(&fields, shown);
	}
	class->room = GAP * INDENT_LIMIT + class->name.size + NAME_WIDTH_LIMIT + GAP + PUT_SLACK;
	vec_for_each(field, &fields)
		class->room += field->key.size + NUMBER_ROOM;
	class->fields = arena_copy_vec(&printer->classes.arena, &fields);
	return class;
}

static inline char *put_fields(struct text_printer *printer, struct buffer *out, char *to,
			       const struct text_class *class, const struct ctf_value *fields)
{
	const struct text_field *shown = class->fields;
	for (const struct ctf_value *field = fields + 1, *end = fields + fields->span; field < end; shown++) {
		to = put_short(to, shown->key.text, shown->key.size);
		if (shown->way == SHOW_NUMBER && field->number <= shown->most) {
			to = put_unsigned(to, field++->number);
			continue;
		}
		output_up_to(out, to);
		if (shown->way == SHOW_DURATION)
			print_duration(printer, out, field);
		else if (shown->way != SHOW_NOTHING)
			print_value(printer, out, field);
		to = output_room(out, class->room);
		field += field->span;
	}
	return to;
}

/* Also reserves `more` bytes after what it writes. */
static inline char *put_time_and_thread(struct text_printer *printer, struct buffer *out, int64_t time,
					size_t more)
{
	colour(printer, out, DIM);
	char *to = output_room(out, CLOCK_FACE_ROOM + printer->thread.size + PUT_SLACK + more);
	return put_short(clock_face_put(&printer->clock, to, time), printer->thread.bytes,
			 printer->thread.size);
}

static inline void print_event(struct text_printer *printer, struct buffer *out,
			       const struct ctf_event *event, size_t depth)
{
	const struct text_class *class = class_table_get(&printer->classes, event);
	if (!class)
		class = describe_class(printer, event);
	size_t indent = GAP * MIN(depth, INDENT_LIMIT);
	size_t width = indent + class->width;
	if (width > printer->name_width && width <= NAME_WIDTH_LIMIT)
		printer->name_width = width;
	size_t padding = MAX(printer->name_width, width) - width + GAP - 1;
	bool has_context = event->context->span + event->stream_context->span > 2;
	char *to = put_spaces(put_time_and_thread(printer, out, event->time, class->room), indent);
	to = put_short(to, class->name.text, class->name.size);
	if (has_context || event->fields->span > 1)
		to = put_fields(printer, out, put_spaces(to, padding), class, event->fields);
	if (has_context) {
		output_up_to(out, to);
		print_context(printer, out, event->stream_context);
		print_context(printer, out, event->context);
		to = output_room(out, 1);
	}
	*to = '\n';
	output_up_to(out, to + 1);
	if (printer->below.size) {
		output_bytes(out, printer->below.bytes, printer->below.size);
		printer->below.size = 0;
	}
}

static void print_loss(struct text_printer *printer, struct buffer *out, const struct ctf_event *loss)
{
	output_up_to(out, put_time_and_thread(printer, out, loss->time, 0));
	colour(printer, out, WARNING_COLOUR);
	output_text(out, CTF_LOSS_NAME);
	output_spaces(out, MAX(printer->name_width, strlen(CTF_LOSS_NAME)) - strlen(CTF_LOSS_NAME) + GAP);
	output_text(out, "count=");
	output_unsigned(out, loss->lost);
	colour(printer, out, PLAIN);
	output_text(out, "\n");
}

void text_print(struct text_printer *printer, struct buffer *out, const struct ctf_event *event, size_t depth)
{
	printer->space = address_space_of(&printer->symbols, event);
	if (event->trace != printer->trace || event->pid != printer->pid || event->tid != printer->tid ||
	    event->tid == CTF_UNKNOWN)
		describe_thread(printer, event);
	if (event->class)
		print_event(printer, out, event, depth);
	else
		print_loss(printer, out, event);
}
