/*
 * Notes in the metadata that say which processes were traced, what they had loaded where, and where events
 * may be missing. They are comments, so other readers skip them. docs/trace-format.md gives their form.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "base/vec.h"

/* The addresses of symbols and objects are those in the file, before any load bias is added. */
struct ctf_symbol {
	uint64_t address;
	uint64_t size;
	const char *name; /* as the linker spells it */
};

typedef VEC(struct ctf_symbol) ctf_symbol_list;

struct ctf_object {
	uint64_t code_start;
	uint64_t code_end;
	uint64_t data_start; /* of all its segments, code among them; both are 0 in a trace of Sonde 0.1.0 */
	uint64_t data_end;
	const char *build_id; /* "" if it has none */
	const char *path;
	/* Sorted by address; empty if the names are to be read from the file. */
	ctf_symbol_list functions;
	ctf_symbol_list variables;
};

struct ctf_placement {
	size_t object; /* its number: objects count from 0, in the order of their notes */
	uint64_t bias;
};

/* Which ids the events of a process carry. */
enum ctf_ids {
	CTF_IDS_OWN,   /* its own, as in a trace of Sonde 0.1.0 */
	CTF_IDS_SAME,  /* the recorder's, which are its own too */
	CTF_IDS_OUTER, /* the recorder's, from another PID namespace */
};

/* What a process had loaded, from `time` until the next note for the same pid. */
struct ctf_process {
	uint64_t time; /* by the trace's clock */
	uint64_t pid;
	uint64_t pid_namespace;
	const char *name;
	const struct ctf_placement *placements; /* the program's is the first */
	size_t count;
	enum ctf_ids ids;
	/* To write this is to note that the process ended at `time`. A reader finds that time in `end`. */
	bool has_ended;
	uint64_t end;
};

/* Events may be missing that no count of losses includes. */
struct ctf_gap {
	uint64_t time; /* when the recorder learnt of it */
	const char *reason;
};

/* An instruction in a backtrace of the kernel's. The note holds until the next for the same address. */
struct ctf_kernel_place {
	uint64_t time;
	uint64_t address;
	uint64_t offset;      /* from the start of the function */
	const char *function; /* "" if it is not known */
	const char *module;   /* "" in the kernel itself */
};

/* A zeroed one is empty. */
struct ctf_loads {
	VEC(struct ctf_object) objects;
	VEC(struct ctf_process) processes;
	struct map latest; /* from a pid to the position of its last note, plus one */
	VEC(struct ctf_gap) gaps;
	VEC(struct ctf_kernel_place) kernel_places;
	bool has_outer_ids; /* some process has CTF_IDS_OUTER */
	uint64_t ahead; /* the most nanoseconds by which the trace's time has been ahead of the time of day */
	uint64_t skipped; /* events that --sample or --rate left out */
};

void ctf_object_deinit(struct ctf_object *object);
void ctf_note_object(struct buffer *out, const struct ctf_object *object);
void ctf_note_process(struct buffer *out, const struct ctf_process *process);
void ctf_note_kernel_place(struct buffer *out, const struct ctf_kernel_place *place);
void ctf_note_gap(struct buffer *out, const struct ctf_gap *gap);
/* That source has skipped `count` more events, since its last note. */
void ctf_note_skipped(struct buffer *out, uint64_t time, uint64_t count, const char *source);
/* At `time`, the time of day was found to have been set back by so much. */
void ctf_note_ahead(struct buffer *out, uint64_t time, uint64_t nanoseconds);

/* Adds the notes found in some metadata. A malformed note ends parsing, and drops all notes of processes. */
void ctf_loads_parse(struct ctf_loads *loads, struct arena *arena, const char *text, size_t size);
void ctf_loads_deinit(struct ctf_loads *loads);
