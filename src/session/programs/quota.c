#include "session/programs/quota.h"

#include "process/procfs/procfs.h"

enum {
	EFFECTIVE_ID = 1,
	SAVED_ID,
};

struct quota *quota_of(struct map *quotas, uid_t user)
{
	if (user != geteuid() && !map_get(quotas, user))
		map_put(quotas, user, (uintptr_t)xalloc(1, sizeof(struct quota)));
	return (struct quota *)map_get(quotas, user);
}

void quotas_deinit(struct map *quotas)
{
	map_for_each(entry, quotas)
		free((struct quota *)entry->value);
	map_deinit(quotas);
}

void quota_complain(struct quota *quota_or_null, const char *message)
{
	if (!quota_or_null || !quota_or_null->has_complained)
		say("%s", message);
	if (quota_or_null)
		quota_or_null->has_complained = true;
}

bool user_owns_process(uid_t user, pid_t pid)
{
	return procfs_status_number(pid, "Uid", EFFECTIVE_ID) == user ||
	       procfs_status_number(pid, "Uid", SAVED_ID) == user;
}
