/* Sonde's side of the control page (runtime/control.h). A thread keeps up the heartbeat, and makes a
 * descriptor readable when a traced thread posts a request. */
#pragma once

#include <pthread.h>

#include "process/procfs/maps.h"
#include "process/state/shared_file.h"
#include "runtime/control.h"

struct control_page {
	struct shared_file file;
	char name[48];
	struct control *control;
	int wakeup; /* an eventfd, readable when the mailbox may hold a request */
	_Atomic uint64_t answers;
	void (*serve_at_once)(struct control_page *page);
	bool is_running;
	pthread_t thread;
};

/*
 * The file's name has a hash of `identity`, so that a later daemon can find what a killed one left. The
 * thread calls `serve_at_once` for the requests that must not wait while Sonde is busy.
 */
struct error *control_page_init(struct control_page *page, const char *identity,
				void (*serve_at_once)(struct control_page *page));
void control_page_deinit(struct control_page *page);
bool control_page_is_mapped(const struct control_page *page, const struct maps *maps);
/* Copies out a posted request. Any traced program can have written it. */
bool control_page_peek(const struct control_page *page, size_t slot, struct mailbox_request *request);
/* Lets the thread that posted it go on. */
void control_page_answer(struct control_page *page, size_t slot, const struct mailbox_request *request);
/* Reads a checked count of the mailbox, and resets it. False if a program has written over it. */
bool control_page_take_count(uint64_t *word, uint64_t *count);
