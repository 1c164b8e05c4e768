/*
 * Which processes a trace is of, what they had loaded where, and what was not followed. These notes are
 * comments in the metadata, so other readers pass over them. docs/trace-format.md gives their form.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vec.h"

/* Addresses are the file's own. */
struct ctf_function {
	uint64_t address;
	uint64_t size;
	const char *name; /* as the linker spells it */
};

struct ctf_object {
	uint64_t code_start;
	uint64_t code_end;
	const char *build_id; /* "" if it has none */
	const char *path;
	VEC(struct ctf_function) functions; /* by address; none where they are left to the file */
};

struct ctf_placement {
	size_t object; /* its number: objects count from 0, in the order of their notes */
	uint64_t bias;
};

/* It holds from `time` until the pid's next one. */
struct ctf_process {
	uint64_t time; /* by the trace's clock */
	uint64_t pid;
	uint64_t pid_namespace;
	const char *name;
	const struct ctf_placement *placements; /* the program's is the first */
	size_t count;
};

/* Events may be missing that no count of losses includes. */
struct ctf_gap {
	uint64_t time; /* when the recorder learnt of it */
	const char *reason;
};

/* A zeroed one is empty. */
struct ctf_loads {
	VEC(struct ctf_object) objects;
	VEC(struct ctf_process) processes;
	VEC(struct ctf_gap) gaps;
};

void ctf_note_object(struct buffer *out, const struct ctf_object *object);
void ctf_note_process(struct buffer *out, const struct ctf_process *process);
void ctf_note_gap(struct buffer *out, const struct ctf_gap *gap);

/* Adds the notes among some metadata. One that is unsound voids those of processes. */
void ctf_loads_parse(struct ctf_loads *loads, struct arena *arena, const char *text, size_t size);
void ctf_loads_deinit(struct ctf_loads *loads);
