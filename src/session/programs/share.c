#include "session/programs/share.h"

#include "process/procfs/procfs.h"

enum {
	EFFECTIVE_ID = 1,
	SAVED_ID,
};

struct share *share_of(struct map *shares, uid_t user)
{
	if (user != geteuid() && !map_get(shares, user))
		map_put(shares, user, (uintptr_t)xalloc(1, sizeof(struct share)));
	return (struct share *)map_get(shares, user);
}

void shares_deinit(struct map *shares)
{
	map_for_each(entry, shares)
		free((struct share *)entry->value);
	map_deinit(shares);
}

void share_complain(struct share *share_or_null, const char *message)
{
	if (!share_or_null || !share_or_null->has_complained)
		say("%s", message);
	if (share_or_null)
		share_or_null->has_complained = true;
}

bool user_owns_process(uid_t user, pid_t pid)
{
	return procfs_status_number(pid, "Uid", EFFECTIVE_ID) == user ||
	       procfs_status_number(pid, "Uid", SAVED_ID) == user;
}
