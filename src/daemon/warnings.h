/* What the user should hear about a recording. Hold the session's `change_lock`. The call may be NULL. */
#pragma once

#include "daemon/call.h"

/* Active rules that could not be placed somewhere. */
void warn_of_problem(const struct daemon_rule *rule, struct call *call);
void warn_of_problems(const struct daemon_session *session, struct call *call);
/* Rules that matched nothing, and processes that were reached late. */
void warn_of_reach(const struct daemon_session *session, struct call *call);
void warn_of_losses(const struct daemon_session *session, struct call *call);
/* Kernel channels that have failed, as a member's do when root's daemon ends. */
void warn_of_kernel(const struct daemon_session *session, struct call *call);
