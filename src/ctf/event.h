/* What the reader gives. */
#pragma once

#include "ctf/decode.h"

enum ctf_completeness {
	CTF_COMPLETE, /* as far as can be told: only Sonde marks a close, and 0.1.0 did not */
	CTF_BEING_WRITTEN,
	CTF_NOT_CLOSED,
};

struct ctf_trace {
	struct ctf_metadata metadata;
	const char *folder; /* NULL for one that is fed from memory */
	enum ctf_completeness completeness;
	size_t number; /* from 0, in its reader */
};

#define CTF_UNKNOWN (-1)
#define CTF_LOSS_NAME "sonde:lost"

struct ctf_event {
	const struct ctf_trace *trace;
	const struct ctf_event_class *class; /* NULL for a loss */
	uint64_t lost;
	int64_t time; /* in nanoseconds since 1970 */
	int64_t cpu;  /* each of these three may be CTF_UNKNOWN */
	int64_t pid;
	int64_t tid;
	/* Structs, maybe empty. A loss has none. A marker's last field is its message. */
	const struct ctf_value *stream_context;
	const struct ctf_value *context;
	const struct ctf_value *fields;
};
