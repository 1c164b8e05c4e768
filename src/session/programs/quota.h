/*
 * Root's recorder serves every user's programs, and each costs it memory and descriptors. So each user but
 * the recorder's own gets a fixed quota, and cannot use up what is meant for the others.
 */
#pragma once

#include <sys/types.h>

#include "base/map.h"

#define QUOTA_PROGRAMS 1024
#define QUOTA_DESCRIPTIONS ((size_t)32 << 20) /* bytes of entries, in all running programs */
#define QUOTA_DECLARATIONS ((size_t)16 << 20) /* bytes of declarations, which one channel keeps for good */
#define QUOTA_HANDSHAKES 64
#define QUOTA_LISTED 65536 /* events and fields */
#define QUOTA_SCANNED 8192 /* names in a folder */

struct quota {
	size_t programs;
	size_t descriptions;
	bool has_complained;
};

/* Returns the user's quota, which lasts as long as the map; NULL for Sonde's own user. */
struct quota *quota_of(struct map *quotas, uid_t user);
void quotas_deinit(struct map *quotas);
/* Prints the message, but only once for each other user, who must not be able to fill the log. */
void quota_complain(struct quota *quota_or_null, const char *message);
/* Whether the process acts as that user, or can. One that the user merely started, such as sudo, does not. */
bool user_owns_process(uid_t user, pid_t pid);
