/* Perfetto's packets: the tracks of machines, processes and threads, and the events on them. */
#pragma once

#include "analyze/export/perfetto_fields.h"
#include "ctf/reader.h"

#define TASK_NAME_SIZE 32

struct track {
	uint64_t id;
	uint32_t machine; /* 0 for the first host */
	int64_t pid;	  /* these two may be CTF_UNKNOWN */
	int64_t tid;
	char name[TASK_NAME_SIZE];
	bool is_self_named; /* an event has named it, which overrides the name in the trace's notes */
	struct thread_calls *calls;
};

/* A zeroed one is empty. */
struct tracks {
	struct buffer out;
	struct arena arena;
	VEC(uint32_t) machines; /* of each trace */
	struct map by_key;
	uint64_t last_id;
};

void tracks_begin(struct tracks *tracks, const struct ctf_reader *reader);
void tracks_deinit(struct tracks *tracks);

/* These find a track, and write its description the first time. */
struct track *tracks_of_thread(struct tracks *tracks, const struct ctf_trace *trace, int64_t pid,
			       int64_t tid);
struct track *tracks_named(struct tracks *tracks, const struct ctf_trace *trace, const char *name);
/* A new one beside a thread's. Perfetto shows those of one name together. */
struct track tracks_add_beside(struct tracks *tracks, const struct track *thread, const char *name);
/* These write a new description if the name has changed. A process has the name of its first thread. */
void tracks_name_thread(struct tracks *tracks, struct track *thread, const char *name, size_t size);
void tracks_name_process(struct tracks *tracks, const struct track *thread, const char *name);

/* Close it with protobuf_close(). */
size_t tracks_open_packet(struct tracks *tracks, uint32_t machine);
/* `name` and `annotations` may be NULL. */
void tracks_put_event(struct tracks *tracks, const struct track *track, enum track_event_type type,
		      int64_t time, const char *name, const struct buffer *annotations);
