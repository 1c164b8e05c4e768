/* Small questions about the values of an event. */
#pragma once

#include <string.h>

#include "ctf/event.h"

static inline bool field_is_text(const struct ctf_field *field)
{
	return field->kind == CTF_STRING || field->kind == CTF_TEXT;
}

static inline bool value_is_text(const struct ctf_value *value)
{
	return field_is_text(value->field);
}

/* Whether it is a variant of a traced program, such as a Rust enum. Other tracers' have their tags apart. */
static inline bool field_is_tagged(const struct ctf_field *field)
{
	return field->kind == CTF_VARIANT && field->length;
}

/* Whether it is such a variant and holds a member with no data, like None, so that the name says all. */
static inline bool value_is_bare_variant(const struct ctf_value *value)
{
	return field_is_tagged(value->field) && value[1].field->kind == CTF_STRUCT && value[1].span == 1;
}

/* Returns the struct's member of that name, or NULL if it has none or the value is missing. */
static inline const struct ctf_value *value_named(const struct ctf_value *scope, const char *name)
{
	ctf_for_each_part(member, scope) {
		if (!strcmp(member->field->name, name))
			return member->field->kind != CTF_OPTIONAL ? member
			       : member->span > 1		   ? member + 1
								   : NULL;
	}
	return NULL;
}

/* Returns the name of the event's thread, or NULL if that context was not recorded. */
static inline const struct ctf_value *event_thread_name(const struct ctf_event *event)
{
	const struct ctf_value *name =
		value_named(event->context, "procname") ?: value_named(event->stream_context, "procname");
	return name && value_is_text(name) ? name : NULL;
}
