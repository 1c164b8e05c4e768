/* One request while it is being served: its members, its answer, and the handlers that take it. */
#pragma once

#include <sys/types.h>

#include "ctl/wire.h"
#include "daemon/state.h"

struct call {
	struct daemon *daemon;
	int socket;
	pid_t peer;
	struct json_object *request;	/* has passed wire_check_request() */
	struct daemon_session *session; /* the one that it names, unless it is a `list` */
	enum ctf_domain domain;
	struct json_object *result;
	struct json_object *warnings;
	bool is_answered;
};

/* Makes an error that is answered with this code. Any other error gets a code by its kind. */
struct error *refusal_new(enum sonde_ctl_code code, const char *format, ...) PRINTF_LIKE(2) MAKES_ERROR;
#define refuse(code, ...) refusal_new(SONDE_CTL_##code, __VA_ARGS__)

/* A member that was left out is NULL, 0, false or empty. */
bool call_has(const struct call *call, const char *member);
const char *call_text(const struct call *call, const char *member);
uint64_t call_number(const struct call *call, const char *member);
bool call_flag(const struct call *call, const char *member);
/* The caller owns the copies. */
void call_texts(const struct call *call, const char *member, string_list *texts);
struct error *call_pids(const struct call *call, struct id_list *pids);
struct error *call_path(const struct call *call, const char *member, const char **path);

/* With no call, as when a schedule acts, the text goes to the log. */
void call_warn(struct call *call_or_null, const char *format, ...) PRINTF_LIKE(2);
/* Sends the result, or else the error, which it destroys. Returns whether that could be sent. */
bool call_answer(struct call *call, struct error *error);
/* Checks the request, and runs its handler. */
struct error *call_dispatch(struct call *call);

#define AS_HANDLER(name, members) struct error *handle_##name(struct call *call);
PROTOCOL_REQUESTS(AS_HANDLER)
#undef AS_HANDLER
