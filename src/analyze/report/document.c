#include "analyze/report/document.h"

#include "analyze/json.h"
#include "analyze/output.h"

void document_begin(struct buffer *out, const char *key, const char *bracket)
{
	if (key) {
		json_print_text(out, key);
		output_text(out, ":");
	}
	output_text(out, bracket);
}

void document_end(struct buffer *out, const char *bracket)
{
	out->size -= out->bytes[out->size - 1] == ',';
	buffer_format(out, "%s,", bracket);
}

void document_finish(struct buffer *out)
{
	document_end(out, "}");
	out->bytes[out->size - 1] = '\n';
}

void document_raw(struct buffer *out, const char *key, const char *json)
{
	document_begin(out, key, json);
	output_text(out, ",");
}

void document_bool(struct buffer *out, const char *key, bool value)
{
	document_raw(out, key, value ? "true" : "false");
}

void document_text(struct buffer *out, const char *key, const char *text)
{
	document_begin(out, key, "");
	json_print_text(out, text);
	output_text(out, ",");
}

void document_count(struct buffer *out, const char *key, uint64_t count)
{
	document_begin(out, key, "");
	output_unsigned(out, count);
	output_text(out, ",");
}

void document_time(struct buffer *out, const char *key, int64_t time)
{
	document_begin(out, key, "\"");
	clock_face_print(&(struct clock_face){ .is_iso = true }, out, time);
	output_text(out, "Z\",");
}

void document_count_note(struct buffer *out, const char *note)
{
	document_bool(out, "count_exact", !note);
	if (note)
		document_text(out, "count_note", note);
}

void document_flaws(struct buffer *out, const struct report_flaws *flaws)
{
	document_count(out, "lost", flaws->lost);
	document_count(out, "skipped", flaws->skipped);
	document_count(out, "damaged", flaws->damage_count);
	document_count(out, "gaps", flaws->gap_count);
	document_bool(out, "complete", !flaws->is_incomplete);
}

void document_gathered(struct buffer *out, const char *key, const struct buffer *members)
{
	if (!members->size)
		return;
	document_begin(out, key, "{");
	output_bytes(out, members->bytes, members->size);
	document_end(out, "}");
}

void document_key(struct buffer *out, const struct group *group, const struct grouping *grouping,
		  unsigned declared)
{
	scoped(buffer_deinit) struct buffer bytes = { 0 };
	scoped(buffer_deinit) struct buffer symbols = { 0 };
	scoped(buffer_deinit) struct buffer cut = { 0 };
	document_begin(out, "key", "{");
	for (size_t i = 0; i < grouping->key_count; i++) {
		const struct key *key = group->keys[i];
		const char *name = grouping->keys[i].name;
		if (declared & KEY_BIT(i))
			document_raw(out, name, key ? key->json : "null");
		if (key && key->bytes)
			document_text(&bytes, name, key->bytes);
		if (key && key->symbol)
			document_text(&symbols, name, key->symbol);
		if (key && key->is_cut)
			document_bool(&cut, name, true);
	}
	document_end(out, "}");
	document_gathered(out, "key_bytes", &bytes);
	document_gathered(out, "key_symbols", &symbols);
	document_gathered(out, "key_truncated", &cut);
}
