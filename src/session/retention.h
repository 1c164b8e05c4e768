/* Bounds the disk that a row of finished traces takes, by removing the oldest. The newest always stays. */
#pragma once

#include "base/vec.h"

/* Unless the user sets a size, the snapshots of one trigger keep within these. */
#define SNAPSHOTS_SIZE ((uint64_t)256 << 20)
#define SNAPSHOTS_KEPT 100

struct retained_trace {
	char *path;
	uint64_t size;
	uint64_t events;
};

/* Set the first three, and zero the rest. */
struct retention {
	uint64_t size_limit; /* 0 for none, like the next */
	size_t count_limit;
	bool keeps_first;
	VEC(struct retained_trace) traces;
	uint64_t size;
	uint64_t removed;
	uint64_t removed_events;
};

void retention_deinit(struct retention *retention);
/* Adds a folder that Sonde has made, and returns what it takes on disk. */
uint64_t retention_add(struct retention *retention, const char *path, uint64_t events);
/* Removes traces until `room` more bytes fit. Returns whether they do. */
bool retention_make_room(struct retention *retention, uint64_t room);
/* Removes a folder that Sonde has made, with all that is in it. It follows no link. */
void remove_trace_folder(const char *path);
