/* One program's registry, held open: see model/registry.h. Nothing in it is believed. */
#pragma once

#include "base/guarded.h"
#include "base/vec.h"
#include "model/registry.h"
#include "session/programs/offering.h"
#include "session/programs/quota.h"

struct registered_event {
	struct offered_event offered;
	uint32_t offset;
	uint64_t hash;	      /* of its description */
	const uint8_t *bytes; /* a copy of the entry */
	size_t size;
};

struct registry_file {
	int descriptor;
	char *name;
	uid_t owner;
	struct quota *quota; /* the owner's, or NULL for Sonde's own user */
	pid_t pid;	     /* as Sonde sees it, once that is known */
	ino_t inode;
	struct registry_header first; /* as it was when the file was opened */
	struct guarded *front;	      /* the mapping of the header and the entries */
	uint32_t entries_end;	      /* of those that have been read */
	struct arena arena;
	VEC(struct registered_event) events;
	size_t unreadable;  /* how many entries made no sense */
	size_t charged;	    /* bytes counted against the quota */
	bool exceeds_quota; /* some entries have not been read for that reason */
};

/*
 * Opens a user's folder: -1 unless it is that user's own, and private. With `creates` it is first made, and
 * root moves aside what another user has put in its place.
 */
int registry_folder_open(uid_t user, bool creates);
/* ERROR_NOT_READY if the program has yet to fill it in. It must be deinitialised even after an error. */
struct error *registry_file_open(int folder, const char *name, uid_t owner, struct quota *quota_or_null,
				 struct registry_file *file);
/* Removes the file too, if nobody else holds it. */
void registry_file_deinit(struct registry_file *file);
/* Reads the entries that have been added. */
void registry_file_catch_up(struct registry_file *file);
/* Catches up, and gives a number that changes whenever the program has registered more. */
size_t registry_file_revision(struct registry_file *file);
bool registry_file_is_alive(const struct registry_file *file);
/* Locks or unlocks some bytes, without waiting. A `length` of 0 means up to the end. */
bool registry_file_lock(const struct registry_file *file, short type, off_t start, off_t length);

/* These are in shared memory. */
static inline struct registry_header *registry_file_header(const struct registry_file *file)
{
	return (struct registry_header *)file->front->memory;
}

static inline struct registry_entry *registry_file_entry(const struct registry_file *file,
							 const struct registered_event *event)
{
	return (struct registry_entry *)(file->front->memory + event->offset);
}
