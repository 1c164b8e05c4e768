/* The descriptors that Sonde was started with, which are meant for its command. */
#pragma once

#include "base/vec.h"

typedef VEC(int) descriptor_list;

/* Lists them. Call it before opening anything: it also opens /dev/null on a closed stdin, stdout or stderr,
 * so that none of Sonde's files gets such a number. Returns false if /proc cannot list them. */
bool descriptors_note(descriptor_list *inherited);
/* Closes Sonde's copies of all but stderr, so that a pipe ends when the command closes it. */
void descriptors_let_go(const descriptor_list *inherited);
/* Sonde keeps many objects open. Call this after forking the command, which must keep the old limit. */
void descriptors_raise_limit(void);
/* How many things of one kind may each keep a descriptor: an eighth of the limit, and no more than `most`. */
size_t descriptors_share(size_t most);
