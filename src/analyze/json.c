#include "analyze/json.h"

#include <math.h>

#include "analyze/backtraces.h"
#include "analyze/output.h"
#include "analyze/values.h"
#include "model/type.h"

/* What is the same in all events of a class. */
struct json_class {
	const char *text;
	size_t size;
};

enum remark {
	REMARK_MISSING,
	REMARK_TRUNCATED,
	REMARK_SYMBOL,
	REMARK_EARLY_END,
};

/* Gathers the paths of the values that call for one kind of remark. */
struct remarks {
	const struct address_space *space;
	struct buffer *out;
	enum remark kind;
	size_t count;
	struct buffer path;
	struct buffer last_path;
};

void json_printer_deinit(struct json_printer *printer)
{
	class_table_deinit(&printer->classes);
	symbols_deinit(&printer->symbols);
}

static void print_string(struct buffer *out, const char *text, size_t size)
{
	output_text(out, "\"");
	output_escaped(out, text, size, ESCAPE_JSON);
	output_text(out, "\"");
}

void json_print_text(struct buffer *out, const char *text)
{
	if (text)
		print_string(out, text, strlen(text));
	else
		output_text(out, "null");
}

static inline void print_integer(struct buffer *out, const struct ctf_value *value)
{
	bool is_quoted = value_is_shown_in_hex(value);
	if (is_quoted)
		output_text(out, "\"");
	output_integer(out, value);
	if (is_quoted)
		output_text(out, "\"");
}

static void print_enum(struct buffer *out, const struct ctf_value *value)
{
	const char *label = ctf_field_label(value->field, value->number);
	if (label)
		json_print_text(out, label);
	else
		print_integer(out, value);
}

static void print_float(struct buffer *out, const struct ctf_value *value)
{
	const char *quote = isfinite(value->real) ? "" : "\"";
	output_text(out, quote);
	output_float(out, value->real, value->field->bits);
	output_text(out, quote);
}

static void print_value(struct json_printer *printer, struct buffer *out, const struct ctf_value *value);

static void print_stack(struct json_printer *printer, struct buffer *out, const struct ctf_value *value)
{
	scoped(backtrace_deinit) struct backtrace backtrace = backtrace_read(value, &printer->space);
	printer->is_incomplete |= backtrace.early_end != NULL;
	backtrace_print_json(out, &backtrace);
}

/* Prints each member with a comma after it. close_list() removes the last comma. */
static inline void print_members(struct json_printer *printer, struct buffer *out,
				 const struct ctf_value *value)
{
	ctf_for_each_part(member, value) {
		output_text(out, "\"");
		output_name(out, member->field, ESCAPE_JSON);
		output_text(out, "\":");
		print_value(printer, out, member);
		output_text(out, ",");
	}
}

static inline void close_list(struct buffer *out, const char *bracket)
{
	out->size -= out->bytes[out->size - 1] == ',';
	output_text(out, bracket);
}

static void print_value(struct json_printer *printer, struct buffer *out, const struct ctf_value *value)
{
	switch (value->field->kind) {
	case CTF_INTEGER:
		printer->has_symbols |= symbols_name(&printer->space, value) != NULL;
		return print_integer(out, value);
	case CTF_ENUM:
	case CTF_STATUS:
		return print_enum(out, value);
	case CTF_BOOL:
		return output_text(out, value->number ? "true" : "false");
	case CTF_FLOAT:
		return print_float(out, value);
	case CTF_STRING:
	case CTF_TEXT:
		if (value->field->byte_role != BYTE_OF_DATA)
			return print_string(out, value->text, value->size);
		output_text(out, "\"");
		output_hex_bytes(out, value->text, value->size);
		return output_text(out, "\"");
	case CTF_ARRAY:
		output_text(out, "[");
		ctf_for_each_part(element, value) {
			print_value(printer, out, element);
			output_text(out, ",");
		}
		return close_list(out, "]");
	case CTF_STRUCT:
	case CTF_VARIANT:
		if (field_is_stack(value->field))
			return print_stack(printer, out, value);
		if (value_is_bare_variant(value))
			return json_print_text(out, value[1].field->name);
		output_text(out, "{");
		print_members(printer, out, value);
		return close_list(out, "}");
	case CTF_OPTIONAL:
		printer->is_incomplete |= value->number != VALUE_OK;
		return value->span > 1 ? print_value(printer, out, value + 1) : output_text(out, "null");
	}
}

void json_print_value(struct buffer *out, const struct ctf_value *value, const struct address_space *space)
{
	print_value(&(struct json_printer){ .space = *space }, out, value);
}

/* A caller that is not known is missing. A backtrace that ends early is truncated, and says why. */
static const char *remark_on_stack(const struct remarks *remarks, const struct ctf_value *value)
{
	scoped(backtrace_deinit) struct backtrace backtrace = backtrace_read(value, remarks->space);
	bool applies = backtrace.is_caller
			       ? remarks->kind == REMARK_MISSING
			       : remarks->kind == REMARK_TRUNCATED || remarks->kind == REMARK_EARLY_END;
	return applies ? backtrace.early_end : NULL;
}

/* Returns what to say about the value: NULL for nothing, and "" if listing its path is enough. */
static const char *remark_on(const struct remarks *remarks, const struct ctf_value *value)
{
	if (remarks->kind == REMARK_SYMBOL)
		return symbols_name(remarks->space, value);
	if (remarks->kind == REMARK_EARLY_END || value->field->kind != CTF_OPTIONAL ||
	    value->number == VALUE_OK || value->number == VALUE_EMPTY)
		return NULL;
	if (remarks->kind == REMARK_TRUNCATED)
		return value->span > 1 ? "" : NULL;
	return value->span == 1 ? ctf_field_choice(value->field, value->number)->label.name : NULL;
}

static void add_remark(struct remarks *remarks, const char *remark)
{
	static const char *const openings[] = { ",\"missing\":{", ",\"truncated\":[", ",\"symbols\":{",
						",\"ends_early\":{" };
	if (!remark ||
	    (remarks->count && !strcmp(buffer_text(&remarks->path), buffer_text(&remarks->last_path))))
		return;
	remarks->last_path.size = 0;
	buffer_append(&remarks->last_path, remarks->path.bytes, remarks->path.size);
	output_text(remarks->out, remarks->count++ ? "," : openings[remarks->kind]);
	json_print_text(remarks->out, buffer_text(&remarks->path));
	if (remarks->kind != REMARK_TRUNCATED) {
		output_text(remarks->out, ":");
		json_print_text(remarks->out, remark);
	}
}

/* `separator` goes before a member's name. */
static void find_remarks(struct remarks *remarks, const struct ctf_value *value, const char *separator)
{
	enum ctf_kind kind = value->field ? value->field->kind : CTF_STRUCT;
	if (value->field && field_is_stack(value->field))
		return add_remark(remarks, remark_on_stack(remarks, value));
	if (kind != CTF_STRUCT)
		add_remark(remarks, remark_on(remarks, value));
	size_t size = remarks->path.size;
	size_t index = 0;
	ctf_for_each_part(part, value) {
		if (kind == CTF_ARRAY) {
			output_text(&remarks->path, "[");
			output_unsigned(&remarks->path, index++);
			output_text(&remarks->path, "]");
		} else if (kind != CTF_OPTIONAL) {
			output_text(&remarks->path, separator);
			output_text(&remarks->path, part->field->name);
		}
		find_remarks(remarks, part, ".");
		remarks->path.size = size;
	}
}

static void print_remarks(struct json_printer *printer, struct buffer *out, enum remark kind)
{
	struct remarks remarks = { .space = &printer->space, .out = out, .kind = kind };
	find_remarks(&remarks, printer->event->context, "$ctx.");
	find_remarks(&remarks, printer->event->fields, "");
	if (remarks.count)
		output_text(out, kind == REMARK_TRUNCATED ? "]" : "}");
	buffer_deinit(&remarks.path);
	buffer_deinit(&remarks.last_path);
}

void json_print_symbols(struct buffer *out, const struct ctf_value *member, const struct address_space *space)
{
	/* The count is as if the list were open already. */
	struct remarks remarks = { .space = space, .out = out, .kind = REMARK_SYMBOL, .count = 1 };
	output_text(&remarks.path, member->field->name);
	find_remarks(&remarks, member, ".");
	buffer_deinit(&remarks.path);
	buffer_deinit(&remarks.last_path);
}

static void print_source(struct buffer *out, const char *name, const struct ctf_metadata *metadata)
{
	output_text(out, ",\"name\":");
	json_print_text(out, name);
	output_text(out, ",\"domain\":");
	json_print_text(out, output_domain_name(metadata));
	output_text(out, ",\"host\":");
	json_print_text(out, metadata->hostname);
}

static void print_class(struct json_printer *printer, struct buffer *out, const struct ctf_event *event)
{
	struct json_class *class = class_table_get(&printer->classes, event);
	if (class)
		return output_bytes(out, class->text, class->size);
	size_t start = out->size;
	print_source(out, event->class->name, &event->trace->metadata);
	class = class_table_add(&printer->classes, event, sizeof(*class));
	class->size = out->size - start;
	class->text = arena_copy(&printer->classes.arena, out->bytes + start, class->size, 1);
}

static inline void print_id(struct buffer *out, const char *key, int64_t id)
{
	output_text(out, key);
	if (id == CTF_UNKNOWN)
		output_text(out, "null");
	else
		output_signed(out, id);
}

static void print_content(struct json_printer *printer, struct buffer *out, const struct ctf_event *event)
{
	printer->event = event;
	printer->space = address_space_of(&printer->symbols, event);
	printer->is_incomplete = printer->has_symbols = false;
	output_text(out, ",\"context\":{");
	print_members(printer, out, event->stream_context);
	print_members(printer, out, event->context);
	close_list(out, "},\"fields\":{");
	print_members(printer, out, event->fields);
	close_list(out, "}");
	if (printer->is_incomplete) {
		print_remarks(printer, out, REMARK_MISSING);
		print_remarks(printer, out, REMARK_TRUNCATED);
		print_remarks(printer, out, REMARK_EARLY_END);
	}
	if (printer->has_symbols)
		print_remarks(printer, out, REMARK_SYMBOL);
}

void json_print(struct json_printer *printer, struct buffer *out, const struct ctf_event *event,
		int64_t start)
{
	output_text(out, "{\"time\":\"");
	clock_face_print(&printer->clock, out, event->time);
	output_text(out, "Z\",\"elapsed_ns\":");
	output_signed(out, (int64_t)((uint64_t)event->time - start));
	if (event->class)
		print_class(printer, out, event);
	else
		print_source(out, CTF_LOSS_NAME, &event->trace->metadata);
	print_id(out, ",\"cpu\":", event->cpu);
	print_id(out, ",\"pid\":", event->pid);
	print_id(out, ",\"tid\":", event->tid);
	if (event->class) {
		print_content(printer, out, event);
	} else {
		output_text(out, ",\"context\":{},\"fields\":{\"count\":");
		output_unsigned(out, event->lost);
		output_text(out, "}");
	}
	output_text(out, "}\n");
}
