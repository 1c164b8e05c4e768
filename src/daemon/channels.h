/* A session's channels. Each is one recorder. */
#pragma once

#include "daemon/call.h"

/* The channel that the request names, or its domain's default one. If `creates`, a missing one is made. */
struct error *channels_choose(struct call *call, bool creates, struct daemon_channel **channel);
size_t channels_in_domain(const struct daemon_session *session, enum ctf_domain domain);
/* Destroys its rules too. Its sink must have been closed. */
void channels_destroy(struct daemon_channel *channel);
