#include "analyze/export/annotations.h"

#include "analyze/backtraces.h"
#include "analyze/export/perfetto_fields.h"
#include "analyze/export/protobuf.h"
#include "analyze/output.h"
#include "model/op.h"

struct annotator {
	struct buffer *out;
	struct symbols *symbols;
	const struct ctf_event *event;
};

static void put_remark(struct buffer *out, const struct ctf_value *number, const char *remark)
{
	size_t text = protobuf_open(out, ANNOTATION_TEXT);
	if (number)
		output_integer(out, number);
	output_text(out, "<");
	output_word(out, remark);
	output_text(out, ">");
	protobuf_close(out, text);
}

static void put_integer(const struct annotator *annotator, const struct ctf_value *value)
{
	const struct ctf_field *field = value->field;
	struct address_space space = address_space_of(annotator->symbols, annotator->event);
	const char *symbol = symbols_name(&space, value);
	if (symbol)
		put_remark(annotator->out, value, symbol);
	else if (value_is_shown_in_hex(value))
		protobuf_number(annotator->out, ANNOTATION_POINTER,
				value->number & UINT64_MAX >> (64 - field->bits));
	else
		protobuf_number(annotator->out, field->is_signed ? ANNOTATION_SIGNED : ANNOTATION_UNSIGNED,
				value->number);
}

static void put_text(struct buffer *out, const struct ctf_value *value, const char *ending)
{
	size_t text = protobuf_open(out, ANNOTATION_TEXT);
	output_readable(out, value, ESCAPE_BARE);
	output_text(out, ending);
	protobuf_close(out, text);
}

static void put_value(const struct annotator *annotator, const struct ctf_value *value);

/* Writes members, with `prefix` before each name, or an array's elements if `prefix` is NULL. */
static void put_parts(const struct annotator *annotator, uint32_t field, const struct ctf_value *value,
		      const char *prefix)
{
	struct buffer *out = annotator->out;
	ctf_for_each_part(part, value) {
		size_t annotation = protobuf_open(out, field);
		if (prefix) {
			size_t name = protobuf_open(out, ANNOTATION_NAME);
			output_text(out, part->field->name_size ? prefix : "?");
			output_name(out, part->field, ESCAPE_BARE);
			protobuf_close(out, name);
		}
		put_value(annotator, part);
		protobuf_close(out, annotation);
	}
}

static void put_frame(struct buffer *out, const struct stack_entry *entry)
{
	size_t text = protobuf_open(out, ANNOTATION_TEXT);
	stack_entry_print(out, entry);
	protobuf_close(out, text);
}

/* A caller is a text, and a backtrace an array of them. */
static void put_stack(const struct annotator *annotator, const struct ctf_value *value)
{
	struct buffer *out = annotator->out;
	struct address_space space = address_space_of(annotator->symbols, annotator->event);
	scoped(backtrace_deinit) struct backtrace backtrace = backtrace_read(value, &space);
	for (size_t i = 0; i < backtrace.entries.count + !!backtrace.early_end; i++) {
		size_t element = backtrace.is_caller ? 0 : protobuf_open(out, ANNOTATION_ELEMENT);
		if (i < backtrace.entries.count)
			put_frame(out, &backtrace.entries.items[i]);
		else
			put_remark(out, NULL, backtrace.early_end);
		if (!backtrace.is_caller)
			protobuf_close(out, element);
	}
}

static void put_cut_array(const struct annotator *annotator, const struct ctf_value *array)
{
	put_parts(annotator, ANNOTATION_ELEMENT, array, NULL);
	size_t last = protobuf_open(annotator->out, ANNOTATION_ELEMENT);
	protobuf_string(annotator->out, ANNOTATION_TEXT, "...");
	protobuf_close(annotator->out, last);
}

static void put_value(const struct annotator *annotator, const struct ctf_value *value)
{
	struct buffer *out = annotator->out;
	const char *label;
	switch (value->field->kind) {
	case CTF_INTEGER:
		return put_integer(annotator, value);
	case CTF_ENUM:
	case CTF_STATUS:
		label = ctf_field_label(value->field, value->number);
		return label ? protobuf_string(out, ANNOTATION_TEXT, label) : put_integer(annotator, value);
	case CTF_BOOL:
		return protobuf_number(out, ANNOTATION_BOOL, value->number != 0);
	case CTF_FLOAT:
		return protobuf_double(out, ANNOTATION_DOUBLE, value->real);
	case CTF_STRING:
	case CTF_TEXT:
		return put_text(out, value, "");
	case CTF_ARRAY:
		return value->span > 1 ? put_parts(annotator, ANNOTATION_ELEMENT, value, NULL)
				       : protobuf_string(out, ANNOTATION_TEXT, "[]");
	case CTF_STRUCT:
	case CTF_VARIANT:
		if (field_is_stack(value->field))
			return put_stack(annotator, value);
		return value->span > 1 ? put_parts(annotator, ANNOTATION_MEMBER, value, "")
				       : protobuf_string(out, ANNOTATION_TEXT, "{}");
	case CTF_OPTIONAL:
		if (value->span == 1)
			return put_remark(out, NULL,
					  ctf_field_choice(value->field, value->number)->label.name);
		if (value->number != VALUE_OK && value[1].field->kind == CTF_ARRAY)
			return put_cut_array(annotator, value + 1);
		return value->number != VALUE_OK && value_is_text(value + 1)
			       ? put_text(out, value + 1, "...")
			       : put_value(annotator, value + 1);
	}
}

void annotate_fields(struct buffer *out, struct symbols *symbols, const struct ctf_event *event)
{
	put_parts(&(struct annotator){ out, symbols, event }, EVENT_ANNOTATION, event->fields, "");
}

void annotate_context(struct buffer *out, struct symbols *symbols, const struct ctf_event *event)
{
	struct annotator annotator = { out, symbols, event };
	put_parts(&annotator, EVENT_ANNOTATION, event->stream_context, "$ctx.");
	put_parts(&annotator, EVENT_ANNOTATION, event->context, "$ctx.");
}

void annotate_number(struct buffer *out, const char *name, uint64_t number)
{
	size_t annotation = protobuf_open(out, EVENT_ANNOTATION);
	protobuf_string(out, ANNOTATION_NAME, name);
	protobuf_number(out, ANNOTATION_UNSIGNED, number);
	protobuf_close(out, annotation);
}

void annotate_text(struct buffer *out, const char *name, const char *text)
{
	size_t annotation = protobuf_open(out, EVENT_ANNOTATION);
	protobuf_string(out, ANNOTATION_NAME, name);
	put_text(out, &(struct ctf_value){ .text = text, .size = strlen(text) }, "");
	protobuf_close(out, annotation);
}
