/*
 * Decodes a stream's plain events ahead of their turn, a run at a time, which is much quicker than one by
 * one. A run ends before anything unusual, and leaves that to stream.c. For reader.c.
 */
#pragma once

#include "ctf/event.h"

#define CTF_RUN_EVENTS 32
#define CTF_RUN_VALUES 160

struct ctf_stream;

struct ctf_run {
	const struct ctf_event *next;
	const struct ctf_event *end;
	struct ctf_event events[CTF_RUN_EVENTS];
	struct ctf_value values[CTF_RUN_VALUES];
};

/* Decodes the plain events that follow `taken`, and moves the stream past them. Returns false if none
 * does. */
bool ctf_run_fill(struct ctf_run *run, struct ctf_stream *stream, const struct ctf_event *taken);

static inline bool ctf_run_has_next(const struct ctf_run *run)
{
	return run && run->next < run->end;
}
