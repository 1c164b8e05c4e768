/* Tells the engine what a rule, its channel and its session ask for together. Hold `change_lock`. */
#pragma once

#include "daemon/state.h"

/* The processes that all three allow. The selection points into `pids`, which the caller frees. */
void settings_select(const struct daemon_session *session, const struct daemon_channel *channel,
		     const struct daemon_rule *rule, struct selection *selection, struct id_list *pids);

/* These two leave engine_apply() to the caller. */
struct error *settings_send(const struct daemon_session *session, const struct daemon_channel *channel,
			    struct daemon_rule *rule);
struct error *settings_send_all(const struct daemon_session *session);
/* After any change: when this returns, it is in force. */
struct error *settings_apply(const struct daemon_session *session);
