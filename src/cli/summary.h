/* What a recording says on stderr, when it has begun and when it has ended. */
#pragma once

#include "cli/request.h"

void summary_announce(const struct request *request, const struct session *session);
/* `folder` is where the trace is, or NULL. */
void summary_print(const struct request *request, const struct session *session, const char *folder);
/* Replaces summary_print() when the trace could not be written to its end. */
void summary_print_failure(const struct session *session, const struct error *error, const char *folder);
/* Gives the first few as "PID (NAME), ...". The caller frees it. */
char *summary_name_processes(const pid_list *pids);
