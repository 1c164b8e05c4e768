/* A name that an option gives for a value of each event: a field, a context, or pid, tid, cpu or host. */
#pragma once

#include "ctf/reader.h"
#include "language/expression.h"

enum operand_source {
	OPERAND_FIELD,
	OPERAND_PID,
	OPERAND_TID,
	OPERAND_CPU,
	OPERAND_HOST,
};

struct operand {
	const char *option; /* such as "--by", for messages */
	const char *name;
	enum operand_source source;
	const struct expression *field;	  /* the name as a field, which is tried first */
	const struct expression *context; /* the name as a context, or NULL */
	struct arena *arena;
	struct map paths; /* for each class and struct of fields */
	uint64_t last_id;
	const struct field_path *last_path;
};

/* The operand keeps the arena, and `option`. */
struct error *operand_parse(struct operand *operand, const char *option, const char *name,
			    struct arena *arena);
void operand_deinit(struct operand *operand);
/* Refuses a name that no event of the traces has, or with `needs_number`, that none has as a number. */
struct error *operand_check(const struct operand *operand, const struct ctf_reader *reader, bool needs_number);
/* Whether the events of a class that is laid out have it. */
bool operand_is_in(struct operand *operand, const struct ctf_event_class *class);

/*
 * Returns the value, or NULL if the event has none. A text that was cut is given as its status, which comes
 * just before it. `spare` may get the value. `is_declared` is set if the event has it, even as missing.
 */
const struct ctf_value *operand_read(struct operand *operand, const struct ctf_event *event,
				     struct ctf_value *spare, bool *is_declared);
