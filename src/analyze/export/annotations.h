/* An event's fields and context, as the typed annotations of a Perfetto track event. */
#pragma once

#include "analyze/symbols.h"
#include "analyze/values.h"

void annotate_fields(struct buffer *out, struct symbols *symbols, const struct ctf_event *event);
void annotate_context(struct buffer *out, struct symbols *symbols, const struct ctf_event *event);
void annotate_number(struct buffer *out, const char *name, uint64_t number);
void annotate_text(struct buffer *out, const char *name, const char *text);

static inline bool value_is_number(const struct ctf_value *value)
{
	return value && ctf_kind_is_integer(value->field->kind);
}
