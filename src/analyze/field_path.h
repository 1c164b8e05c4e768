/*
 * Finds what a path such as `item.sizes[1]` or `$ctx.vtid` names in recorded events. Names are looked up once
 * for each class of events, so that each event takes only a few jumps over its decoded values.
 */
#pragma once

#include "base/nearest.h"
#include "ctf/reader.h"
#include "language/expression.h"
#include "model/program.h"

struct field_path {
	const struct field_path *outer;	  /* NULL for a scope, and for an id that every event has */
	const struct ctf_field *declared; /* which may be optional */
	const struct ctf_field *field;	  /* which is not */
	uint64_t index;		 /* of the member or element; or an enum ctf_scope; or an enum ctf_role */
	struct program computed; /* what gives `index` for each event, in a filter; else empty */
};

/* NULL if the class lacks it. `class` may be NULL, for one with no fields. `nearest` may be NULL too. */
const struct field_path *field_path_find(const struct expression *path, const struct ctf_event_class *class,
					 struct nearest *nearest, struct arena *arena);
/* Applies a member or an index. A computed index is left for the caller to fill in. */
struct field_path *field_path_enter(const struct field_path *outer, const struct expression *accessor,
				    struct nearest *nearest, struct arena *arena);
/* NULL if the value is missing from the event. `spare` gets one that the event has outside its scopes. */
const struct ctf_value *field_path_read(const struct field_path *path, const struct ctf_event *event,
					struct ctf_value *spare);
/* Whether a value that field_path_read() gave is only the beginning of a text or an array. */
static inline bool field_path_is_cut(const struct field_path *path, const struct ctf_value *value)
{
	return path->declared != path->field && value[-1].number == VALUE_TRUNCATED;
}

/* Refuses a path that no class has, with the nearest names. With `needs_scalar`, an array or a struct too. */
struct error *field_path_check(const struct expression *path, const struct ctf_reader *reader,
			       bool needs_scalar);

typedef VEC(const struct ctf_event_class *) event_class_list;

/* Lists NULL, and then every class of the traces whose description is sound. */
void event_classes_list(const struct ctf_reader *reader, event_class_list *classes);
