/*
 * Session files, in the form of LTTng's session.xsd. What only Sonde has goes in an element <sonde>, inside
 * the session, channel or event that it belongs to. LTTng can load a file that has none.
 */
#pragma once

#include "cli/sessions/xml/tree.h"
#include "ctl/wire.h"

#define SESSION_FILE_SUFFIX ".lttng"

/*
 * The contents of <sonde>: members that have one name in a listing and in the request that makes the thing.
 * The type is a letter of ctl/protocol.h; an array has an <item> for each value. A table ends with `{ 0 }`.
 */
struct own_setting {
	const char *member;
	char type;
};

extern const struct own_setting own_channel_settings[], own_rule_settings[];

struct error *session_file_write(const struct sonde_ctl_session *session, struct buffer *document);

/* One step in making a session. It names no session yet. */
struct saved_request {
	enum protocol_request which;
	struct json_object *members;
	unsigned line;
};

/* The first request is `create`. */
struct saved_session {
	char *name;
	VEC(struct saved_request) requests;
};

typedef VEC(struct saved_session) saved_sessions;

void saved_sessions_deinit(saved_sessions *sessions);

struct session_file_options {
	const char *only;   /* the name of the one session that is wanted, or NULL */
	const char *output; /* an absolute path or a relay's URL, in place of each session's own; or NULL */
};

/* Translates a file to requests, and asks the daemon nothing. An error begins with "line N: ". */
struct error *session_file_read(const void *bytes, size_t size, const struct session_file_options *options,
				saved_sessions *sessions);
