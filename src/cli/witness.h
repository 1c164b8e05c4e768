/* A process that tells Sonde which signals it gets, and does nothing else. See forwarding.c for the use. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define WITNESS_OPTION "--signal-witness"

struct witness {
	pid_t pid; /* 0 where there is none, or it has gone */
	int socket;
	unsigned unanswered; /* calls of witness_ask() that it has yet to answer */
};

/* Starts a witness, in a process group of its own or in Sonde's. */
struct error *witness_start(struct witness *witness, char *const *command, bool has_own_group);
void witness_stop(struct witness *witness);
/* Makes witness_next() wait until every signal that the witness has received by now is reported. */
void witness_ask(struct witness *witness);
/* Gives the next signal that the witness has reported. Returns false if there is none. */
bool witness_next(struct witness *witness, int *number, pid_t *sender);

/* The witness's own main(). `option` is WITNESS_OPTION, where it stands in argv. */
int witness_main(char *option);
