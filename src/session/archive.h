/* Sets traces aside on disk: the chunks of a rotation, and snapshots. `record` and the daemon share this. */
#pragma once

#include <time.h>

#include "session/recorder.h"

#define ARCHIVES_FOLDER "archives"
/* No rotation by time comes sooner after the last than this many nanoseconds. */
#define SHORTEST_ROTATION 10000000

/* "ust" and "kernel". */
extern const char *const domain_folders[CTF_DOMAIN_COUNT];

/* NAME-YYYYMMDD-HHMMSS. The caller frees it. */
char *name_with_time(const char *name, time_t time);

struct open_trace {
	const char *folder;
	enum ctf_domain domain;
	const char *name; /* of its folder in the archive's DOMAIN, or NULL if it is to be DOMAIN itself */
};

struct chunk {
	const char *output;
	const struct open_trace *traces;
	size_t trace_count;
	time_t begin;
	uint64_t *next_id;
	/* Completes the traces, and may begin others where they were. On an error nothing has changed. */
	struct error *(*end)(void *context);
	void *context;
};

/* Moves the chunk to OUTPUT/archives/BEGIN-END-ID, and gives that path. If `end` fails, nothing has changed.
 */
struct error *archive_chunk(const struct chunk *chunk, char **archive);
/* Makes a trace in that folder, by recorder_snapshot(). */
struct error *archive_snapshot(struct recorder *recorder, const char *folder, enum ctf_version version,
			       uint64_t max_size, const struct hit *cause);
