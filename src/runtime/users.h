/* Which user's buffers a process gets. Both the runtime and Sonde follow these definitions. */
#pragma once

#include <asm/unistd.h>
#include <stdbool.h>
#include <stdint.h>

static inline bool call_changes_user(int64_t number)
{
	return number == __NR_setuid || number == __NR_setreuid || number == __NR_setresuid;
}

/* A process that can take its rights back has not dropped them, and may yet handle that user's secrets. */
static inline uint32_t user_of_ids(uint32_t real, uint32_t effective, uint32_t saved)
{
	return real && effective ? saved : 0;
}

/* Tracks changes of user, in the process's settings. Sonde writes the members from `served` on. */
struct user_changes {
	uint32_t made;
	uint32_t covers_begun; /* how often the runtime began to cover the buffers with empty memory */
	uint32_t covers_ended;
	uint32_t intended;	  /* unless 0, the user that root is about to become */
	uint32_t served;	  /* `made`, as it was when Sonde last checked the buffers */
	uint32_t covers_replaced; /* the same for `covers_ended` */
	uint32_t are_mixed; /* some threads have changed their user, and the process waits for the rest */
	uint32_t granted;   /* `intended`, once the process has that user's buffers */
};
