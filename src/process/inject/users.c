#include "process/inject/users.h"

#include "base/quantity.h"

/* Some processes can never be reached again, and go on losing hits. */
#define TIME_BETWEEN_SEARCHES SECOND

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
	return ledger_is_ours(target) &&
	       target_read(target, TARGET_DATA(target, identity.memory_owner), &owner, sizeof(owner)) &&
	       owner && owner != procfs_status_number(target->tid, "NStgid", -1);
}

static void read_changes(struct update *update)
{
	const struct target *target = &update->target;
	update->user_changes = (struct user_changes){ 0 };
	if (ledger_is_ours(target))
		target_read(target, TARGET_DATA(target, settings.users), &update->user_changes,
			    sizeof(update->user_changes));
}

/* Each thread has a user of its own, and they change one by one. The buffers change with the last. */
struct error *users_choose(struct update *update)
{
	const struct target *target = &update->target;
	read_changes(update);
	long user = user_of_thread(target->tid);
	if (user < 0)
		return error_new(ERROR_GONE, "process %d has exited", target->pid);
	/* Root can become anybody anyway, so its word is taken. In another namespace the number means
	 * another. */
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

/* Numbers are used in turn, since a process that Sonde cannot reach goes on counting under its old one. */
void users_add_rule(struct probing *probing, struct probe_rule *rule)
{
	bool is_used[LOSS_COUNTERS] = { [NO_LOSS_COUNTER] = true };
	for (size_t i = probing->rules.count; i-- > 0;) {
		const struct probe_rule *other = probing->rules.items[i].given;
		is_used[other->loss_counter] = true;
		if (other->channel == rule->channel) {
			rule->loss_counter = other->loss_counter;
			return;
		}
	}
	rule->loss_counter = NO_LOSS_COUNTER;
	for (size_t i = 0; i < LOSS_COUNTERS && rule->loss_counter == NO_LOSS_COUNTER; i++) {
		probing->last_loss_counter = (probing->last_loss_counter + 1) % LOSS_COUNTERS;
		rule->loss_counter =
			is_used[probing->last_loss_counter] ? NO_LOSS_COUNTER : probing->last_loss_counter;
	}
}

static void pass_on(struct probing *probing, uint32_t loss_counter, uint64_t count)
{
	vec_for_each(rule, &probing->rules) {
		struct probe_rule *given = rule->given;
		if (given->loss_counter != loss_counter || !given->is_active)
			continue;
		if (loss_counter != NO_LOSS_COUNTER)
			return given->lose(given, count);
		given->note_gap(given, "a process had no buffers after it changed its user");
	}
}

static struct error *update_if_unbuffered(struct update *update, void *unused)
{
	(void)unused;
	read_changes(update);
	return users_lack_buffers(update) ? update_process(update) : NULL;
}

static void update_all_unbuffered(struct probing *probing)
{
	struct update initial = { .probing = probing, .cause = ON_ATTACH };
	scoped_vec pid_list pids = { 0 };
	scoped(maps_deinit) struct maps maps = { 0 };
	procfs_processes(&pids);
	vec_for_each(pid, &pids) {
		if (*pid != getpid() && !error_drop(maps_read(procfs_living_thread(*pid), &maps)) &&
		    maps_control_page(probing, &maps))
			error_drop(update_with_retries(&initial, *pid, update_if_unbuffered, NULL));
	}
}

void users_collect_losses(struct probing *probing)
{
	bool has_losses = false;
	for (uint32_t loss_counter = 0; loss_counter < LOSS_COUNTERS; loss_counter++) {
		uint64_t count = follow_take_count(
			probing, &probing->control_page.control->mailbox.unbuffered[loss_counter]);
		has_losses |= count;
		if (count)
			pass_on(probing, loss_counter, count);
	}
	if (!has_losses || !probing->request_timeout_ms || monotonic_now() < probing->next_search)
		return;
	update_all_unbuffered(probing);
	probing->next_search = monotonic_now() + TIME_BETWEEN_SEARCHES;
}
