#include "process/inject/users.h"

/* -1 if the thread has gone. */
static long user_of_thread(pid_t tid)
{
	scoped_free char *line = procfs_status(tid, "Uid");
	uint32_t ids[3];
	char *at = line;
	for (size_t i = 0; line && i < COUNT_OF(ids); i++)
		ids[i] = (uint32_t)strtoul(at, &at, 10);
	return line ? (long)user_of_ids(ids[0], ids[1], ids[2]) : -1;
}

/* A first thread that has ended, and the kernel's workers, keep the ids that they had. */
static bool has_thread_of(pid_t pid, uid_t user)
{
	scoped_vec pid_list threads = { 0 };
	procfs_threads(pid, &threads);
	vec_for_each(tid, &threads) {
		struct procfs_stat stat;
		if (user_of_thread(*tid) == user && procfs_stat(*tid, &stat) && !procfs_is_dead(&stat) &&
		    !stat.is_kernel_worker)
			return true;
	}
	return false;
}

static bool runs_in_parents_memory(const struct target *target)
{
	uint32_t owner = 0;
	return ledger_is_ours(target) && TARGET_GET(target, identity.memory_owner, &owner) && owner &&
	       owner != procfs_status_number(target->tid, "NStgid", -1);
}

void users_read_changes(struct update *update)
{
	const struct target *target = &update->target;
	update->user_changes = (struct user_changes){ 0 };
	if (ledger_is_ours(target))
		TARGET_GET(target, settings.users, &update->user_changes);
}

/* Each thread has a user of its own, and they change one by one. The buffers change with the last. */
struct error *users_choose(struct update *update)
{
	const struct target *target = &update->target;
	users_read_changes(update);
	long user = user_of_thread(target->tid);
	if (user < 0)
		return procfs_gone(target->pid);
	/* Root can become anybody, so the user that it says it is about to become is believed. In another
	 * user namespace, that number would mean somebody else. */
	bool is_ahead = !user && update->user_changes.intended &&
			procfs_namespace(target->tid, "user") == procfs_namespace(getpid(), "user");
	update->user_changes.granted = is_ahead ? update->user_changes.intended : 0;
	if (is_ahead) {
		update->user = update->user_changes.granted;
		return NULL;
	}
	uid_t former = ledger_is_ours(target) ? target->ledger.user : 0;
	bool stays = user != former &&
		     (runs_in_parents_memory(target) || (user && has_thread_of(target->pid, former)));
	update->user_changes.are_mixed = stays || (user == former && update->user_changes.are_mixed);
	update->user = stays ? former : (uid_t)user;
	return NULL;
}

bool users_lack_buffers(const struct update *update)
{
	return update->user_changes.covers_ended != update->user_changes.covers_replaced;
}

struct error *users_confirm(struct update *update)
{
	struct user_changes *changes = &update->user_changes;
	changes->served = changes->made;
	changes->covers_replaced = changes->covers_ended;
	return target_write(&update->target, TARGET_DATA(&update->target, settings.users.served),
			    &changes->served, sizeof(*changes) - offsetof(struct user_changes, served));
}
