/*
 * A session's traces on disk. A chunk is what one rotation archives. The current one begins when the session
 * starts, and is OUTPUT/ust and OUTPUT/kernel, with a trace for each channel. Hold the session's
 * `change_lock`. The call takes the warnings, and may be NULL.
 */
#pragma once

#include "daemon/call.h"
#include "session/archive.h"

/* FOLDER/DOMAIN/CHANNEL. The caller frees it. */
char *path_of_channel(const char *folder, const struct daemon_channel *channel);

/* Does nothing if there is a chunk already, or the session has no output. */
struct error *chunk_open(struct daemon_session *session, struct call *call);
/* Gives a new channel its place in the chunk, if there is one. */
struct error *chunk_join(struct daemon_session *session, struct daemon_channel *channel, struct call *call);
/* These flush the traces and mark them as closed when the session stops, and undo that at a start. */
void chunk_pause(const struct daemon_session *session, struct call *call);
void chunk_resume(const struct daemon_session *session);
void chunk_close(struct daemon_session *session, struct call *call);
uint64_t chunk_size(const struct daemon_session *session);
/* Completes the chunk and moves it to OUTPUT/archives. An active session goes on in a new one. */
struct error *chunk_archive(struct daemon_session *session, struct call *call, char **archive);
