/* Follows processes through exec, dlopen and changes of user, and retries updates that come at a bad time. */
#pragma once

#include "process/state/state.h"

/* Serves the requests in the mailbox. With `execs_only`, it leaves the other kinds waiting. */
void follow_requests(struct probing *probing, bool execs_only);
/* Serves the requests for ids, which that leaves alone. It needs no lock, and stops no thread. */
void follow_id_requests(struct control_page *page);
/* Takes one of the mailbox's checked counts. If a program wrote over it, gives 0 and notes a gap. */
uint64_t follow_take_count(struct probing *probing, uint64_t *word);
/* Runs a held thread to the end of its exec, and updates the new program there. With `gives_up`, the thread
 * is released if its exec fails or does not come soon. */
struct error *follow_exec(struct update *update, struct tracee *thread, bool gives_up);

typedef struct error *update_work(struct update *update);
/* Runs `work` in a ptrace session, on a copy of `initial` that is opened on the thread's process. While that
 * gives ERROR_NOT_READY it tries again with a fresh copy, for ten seconds at most. */
struct error *update_with_retries(const struct update *initial, pid_t tid, update_work *work);
