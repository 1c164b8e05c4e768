/* The events and traces that the reader hands out. */
#pragma once

#include "ctf/decode.h"

enum ctf_completeness {
	CTF_COMPLETE, /* or not known to be otherwise: other tracers and Sonde 0.1.0 do not mark a close */
	CTF_BEING_WRITTEN,
	CTF_NOT_CLOSED,
};

struct ctf_trace {
	struct ctf_metadata metadata;
	const char *folder; /* NULL for one that is fed from memory */
	enum ctf_completeness completeness;
	size_t number;		   /* from 0, in its reader */
	uint64_t setback_count;	   /* how often an event was earlier than the one before it in its stream */
	const char *first_setback; /* where, and by how much */
};

#define CTF_UNKNOWN (-1)
#define CTF_LOSS_NAME "sonde:lost"
#define CTF_DEATH_NAME "sonde:killed"

struct ctf_event {
	const struct ctf_trace *trace;
	const struct ctf_event_class *class; /* NULL for a loss */
	uint64_t lost;
	int64_t time; /* in nanoseconds since 1970 */
	int64_t cpu;  /* each of these three may be CTF_UNKNOWN */
	int64_t pid;
	int64_t tid;
	/* Each is a struct, perhaps empty; a loss has none. A marker's last field is its formatted
	 * message. */
	const struct ctf_value *stream_context;
	const struct ctf_value *context;
	const struct ctf_value *fields;
};
