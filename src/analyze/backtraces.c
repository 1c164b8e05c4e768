#include "analyze/backtraces.h"

#include <inttypes.h>

#include "analyze/json.h"
#include "analyze/output.h"
#include "analyze/values.h"
#include "model/backtrace.h"

/* Another tracer's trace may have a struct with the same first name, so the rest is checked too. */
static bool has_shape(const struct ctf_field *field, const char *first)
{
	if (field->kind != CTF_STRUCT || field->count < 3 || strcmp(field->members[0].name, first) != 0)
		return false;
	const struct ctf_field *frames = &field->members[field->count - 1];
	return field->members[0].kind == CTF_ENUM && field->members[1].kind == CTF_INTEGER &&
	       frames->kind == CTF_ARRAY && frames->element->kind == CTF_INTEGER;
}

bool field_is_backtrace(const struct ctf_field *field)
{
	return has_shape(field, BACKTRACE_FIRST_MEMBER);
}

bool field_is_caller(const struct ctf_field *field)
{
	return has_shape(field, CALLER_FIRST_MEMBER);
}

static void add_entries(struct backtrace *backtrace, const struct ctf_value *addresses, uint64_t probed_depth,
			const struct address_space *space)
{
	static const struct frame signal = { .function = "<signal handler called>",
					     .text = "<signal handler called>",
					     .hash = 1 };
	static const struct frame interrupt = { .function = "<interrupt>", .text = "<interrupt>", .hash = 2 };
	bool is_kernel = space->trace && space->trace->metadata.loads.kernel_places.count;
	bool is_return = false;
	ctf_for_each_part(address, addresses) {
		struct frame_run run = address->number == BACKTRACE_SIGNAL
					       ? (struct frame_run){ is_kernel ? &interrupt : &signal, 1 }
					       : frames_at(space, address->number, is_return);
		/* The probed instruction may come from a function that is inlined in the probed one. */
		size_t inside =
			address == addresses + 1 ? run.count - 1 - MIN(probed_depth, run.count - 1) : 0;
		for (size_t i = inside; i < run.count; i++)
			vec_push(&backtrace->entries,
				 (struct stack_entry){ address->number, &run.frames[i] });
		is_return = address->number != BACKTRACE_SIGNAL;
	}
}

struct backtrace backtrace_read(const struct ctf_value *value, const struct address_space *space)
{
	struct backtrace backtrace = { .is_caller = field_is_caller(value->field) };
	const struct ctf_value *end = value + 1, *probed_depth = value + 2, *addresses = NULL;
	ctf_for_each_part(member, value)
		addresses = member;
	if (addresses)
		add_entries(&backtrace, addresses, probed_depth->number, space);
	if (end->number != BACKTRACE_COMPLETE)
		backtrace.early_end = ctf_field_label(end->field, end->number) ?: "unknown";
	if (!backtrace.is_caller)
		return backtrace;
	backtrace.entries.count = backtrace.entries.count > 1;
	if (backtrace.entries.count)
		backtrace.entries.items[0] = backtrace.entries.items[1];
	backtrace.early_end = backtrace.entries.count ? NULL : backtrace.early_end ?: "no_caller";
	return backtrace;
}

void backtrace_deinit(struct backtrace *backtrace)
{
	vec_deinit(&backtrace->entries);
}

uint64_t stack_entry_hash(const struct stack_entry *entry)
{
	return entry->frame->text ? entry->frame->hash : hash_number(0, entry->address);
}

uint64_t backtrace_hash(const struct backtrace *backtrace)
{
	uint64_t hash = hash_text(backtrace->is_caller, backtrace->early_end ?: "");
	vec_for_each(entry, &backtrace->entries)
		hash = hash_number(hash, stack_entry_hash(entry));
	return hash;
}

void stack_entry_print(struct buffer *out, const struct stack_entry *entry)
{
	if (entry->frame->text)
		output_text(out, entry->frame->text);
	else
		buffer_format(out, "%#" PRIx64, entry->address);
}

void stack_entry_print_function(struct buffer *out, const struct stack_entry *entry)
{
	if (entry->frame->function)
		output_word(out, entry->frame->function);
	else
		stack_entry_print(out, entry);
}

void backtrace_print_text(struct buffer *out, const struct backtrace *backtrace)
{
	const char *separator = "";
	output_text(out, "<");
	vec_for_each(entry, &backtrace->entries) {
		output_text(out, separator);
		stack_entry_print(out, entry);
		separator = " < ";
	}
	if (backtrace->early_end) {
		buffer_format(out, "%s%s", separator, backtrace->is_caller ? "" : "... ");
		output_word(out, backtrace->early_end);
	}
	output_text(out, ">");
}

static void print_json_entry(struct buffer *out, const struct stack_entry *entry)
{
	const struct frame *frame = entry->frame;
	buffer_format(out, "{\"address\":\"0x%" PRIx64 "\",\"object\":", entry->address);
	json_print_text(out, frame->object);
	output_text(out, ",\"function\":");
	json_print_text(out, frame->function);
	output_text(out, ",\"file\":");
	json_print_text(out, frame->file);
	output_text(out, frame->file ? ",\"line\":" : ",\"line\":null");
	if (frame->file)
		output_unsigned(out, frame->line);
	output_text(out, frame->is_inlined ? ",\"inlined\":true}" : ",\"inlined\":false}");
}

void backtrace_print_json(struct buffer *out, const struct backtrace *backtrace)
{
	output_text(out, !backtrace->is_caller ? "[" : backtrace->entries.count ? "" : "null");
	vec_for_each(entry, &backtrace->entries) {
		output_text(out, entry == backtrace->entries.items ? "" : ",");
		print_json_entry(out, entry);
	}
	output_text(out, backtrace->is_caller ? "" : "]");
}
