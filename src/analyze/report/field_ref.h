/* A name that an option gives for a value of each event: a field, a context, or pid, tid, cpu or host. */
#pragma once

#include "ctf/reader.h"
#include "language/expression.h"

enum field_ref_source {
	FIELD_REF_FIELD,
	FIELD_REF_PID,
	FIELD_REF_TID,
	FIELD_REF_CPU,
	FIELD_REF_HOST,
};

struct field_ref {
	const char *option; /* such as "--by", for messages */
	const char *name;
	enum field_ref_source source;
	const struct expression *field;	  /* the name as a field, which is tried first */
	const struct expression *context; /* the name as a context, or NULL */
	struct arena *arena;
	struct map paths; /* for each class and struct of fields */
	uint64_t last_id;
	const struct field_path *last_path;
};

/* It keeps the arena, and `option`. */
struct error *field_ref_parse(struct field_ref *ref, const char *option, const char *name,
			      struct arena *arena);
void field_ref_deinit(struct field_ref *ref);
/* Refuses a name that no event of the traces has, or with `needs_number`, that none has as a number. */
struct error *field_ref_check(const struct field_ref *ref, const struct ctf_reader *reader,
			      bool needs_number);
/* Whether some class of the traces has it as a field or a context of that kind. */
bool field_ref_is_ever(const struct field_ref *ref, const struct ctf_reader *reader,
		       bool (*has_kind)(const struct ctf_field *field));
/* Whether the events of a class that is laid out have it. */
bool field_ref_is_in(struct field_ref *ref, const struct ctf_event_class *class);

/*
 * Returns the value, or NULL if the event has none. A text that was cut is given as its status, which comes
 * just before it. `spare` may get the value. `is_declared` is set if the event has it, even as missing.
 */
const struct ctf_value *field_ref_read(struct field_ref *ref, const struct ctf_event *event,
				       struct ctf_value *spare, bool *is_declared);
