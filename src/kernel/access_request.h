/* A request to tracefs, and the two ways to perform it: directly, or through root's daemon. */
#pragma once

#include "kernel/access.h"

/* These numbers cross the daemon's socket: add at the end. */
enum tracefs_request_kind {
	TRACEFS_READ,
	TRACEFS_CREATE_INSTANCE,
	TRACEFS_DESTROY_INSTANCE,
	TRACEFS_READ_INSTANCE,
	TRACEFS_WRITE,
	TRACEFS_APPEND,
	TRACEFS_OPEN,
	TRACEFS_OFFERS,
	TRACEFS_ADD_PROBE,
	TRACEFS_REMOVE_PROBE,
	TRACEFS_REQUEST_KINDS,
};

struct tracefs_request {
	enum tracefs_request_kind kind;
	uint32_t number;  /* of the instance; or an enum kernel_probe_kind */
	const char *path; /* or a probe's place, or the event to remove */
	const char *text; /* or a probe's fetches */
	int descriptor;	  /* a uprobe's file, or -1 */
};

/* A request as it was received, or the result of one. It owns its texts and its descriptor. */
struct access_message {
	uint32_t kind;
	uint32_t number; /* in a result, that of a new instance */
	char *path;
	char *text; /* in a result, what was read, or the name of a new event */
	int descriptor;
};

#define ACCESS_MESSAGE_EMPTY ((struct access_message){ .descriptor = -1 })
void access_message_deinit(struct access_message *message);

static inline bool is_uprobe_kind(uint32_t kind)
{
	return kind == KERNEL_UPROBE || kind == KERNEL_RETURN_UPROBE;
}

/* tracefs, with this process's own rights. */
struct direct;
struct error *direct_create(struct direct **direct);
void direct_destroy(struct direct *direct);
DEFINE_SCOPED(struct direct, direct_destroy)
/* The request may come from a member of the tracing group, so nothing in it is trusted. */
struct error *direct_perform(struct direct *direct, const struct tracefs_request *request,
			     struct access_message *result);

/* Removes its instances and probes, and returns whether all are gone. One that is in use is switched off. */
bool direct_clear(struct direct *direct);
/* Whether the event, as GROUP/NAME, is one of its probes. */
bool direct_owns(const struct direct *direct, const char *event);

/* tracefs, through root's daemon. With no daemon, the error is ERROR_NOT_FOUND, worded as a hint. */
struct remote;
struct error *remote_create(const char *group_or_null, struct remote **remote);
void remote_destroy(struct remote *remote);
DEFINE_SCOPED(struct remote, remote_destroy)
struct error *remote_perform(struct remote *remote, const struct tracefs_request *request,
			     struct access_message *result);
struct error *remote_check(const struct remote *remote);
const char *remote_group(const struct remote *remote);

/* Fails unless a request of that kind may name the file. */
struct error *tracefs_check_path(enum tracefs_request_kind kind, const char *path);
