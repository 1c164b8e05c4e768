/* Sonde's side of the control page: a thread that shows Sonde to be alive, and turns requests into a
 * descriptor. */
#pragma once

#include <pthread.h>

#include "process/shared_file.h"
#include "runtime/control.h"

#define CONTROL_FILE_NAME "sonde-control"

struct doorbell {
	struct shared_file file;
	char name[48];
	struct control *control;
	int rung; /* an eventfd, readable when the mailbox may hold a request */
	uint64_t answers;
	bool is_running;
	pthread_t thread;
};

/* The file's name tells a daemon's identity, if there is one. */
struct error *doorbell_init(struct doorbell *doorbell, const char *identity);
void doorbell_deinit(struct doorbell *doorbell);
/* Copies out a posted request. Any traced program can have written it. */
bool doorbell_peek(const struct doorbell *doorbell, size_t slot, struct meeting *request);
/* Lets the thread that posted it go on. */
void doorbell_answer(struct doorbell *doorbell, size_t slot, const struct meeting *request);
/* Reads a checked count of the mailbox, and resets it. False if a program has written over it. */
bool doorbell_take_count(uint64_t *word, uint64_t *count);
