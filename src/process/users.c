#include "process/users.h"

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

static bool borrows_memory(const struct target *target)
{
	uint32_t owner = 0;
	return ledger_is_ours(target) &&
	       target_read(target, TARGET_HOME(target, identity.memory_owner), &owner, sizeof(owner)) &&
	       owner && owner != procfs_status_number(target->tid, "NStgid", -1);
}

static void read_changes(struct visit *visit)
{
	const struct target *target = &visit->target;
	visit->user_changes = (struct user_changes){ 0 };
	if (ledger_is_ours(target))
		target_read(target, TARGET_HOME(target, settings.users), &visit->user_changes,
			    sizeof(visit->user_changes));
}

/* Each thread has a user of its own, and they change one by one. The buffers change with the last. */
struct error *users_choose(struct visit *visit)
{
	const struct target *target = &visit->target;
	read_changes(visit);
	long user = user_of_thread(target->tid);
	if (user < 0)
		return error_new(ERROR_GONE, "process %d has exited", target->pid);
	/* Root can become anybody anyway, so its word is taken. In another namespace the number means
	 * another. */
	bool is_ahead = !user && visit->user_changes.intended &&
			procfs_namespace(target->tid, "user") == procfs_namespace(getpid(), "user");
	visit->user_changes.granted = is_ahead ? visit->user_changes.intended : 0;
	if (is_ahead) {
		visit->user = visit->user_changes.granted;
		return NULL;
	}
	uid_t former = ledger_is_ours(target) ? target->ledger.user : 0;
	bool stays =
		user != former && (borrows_memory(target) || (user && has_thread_of(target->pid, former)));
	visit->user_changes.are_mixed = stays || (user == former && visit->user_changes.are_mixed);
	visit->user = stays ? former : (uid_t)user;
	return NULL;
}

bool users_lack_buffers(const struct visit *visit)
{
	return visit->user_changes.covers_ended != visit->user_changes.covers_mended;
}

struct error *users_confirm(struct visit *visit)
{
	struct user_changes *changes = &visit->user_changes;
	changes->served = changes->made;
	changes->covers_mended = changes->covers_ended;
	return target_write(&visit->target, TARGET_HOME(&visit->target, settings.users.served),
			    &changes->served, sizeof(*changes) - offsetof(struct user_changes, served));
}

/* Numbers are used in turn, since a process that Sonde cannot reach goes on counting under its old one. */
void users_add_rule(struct probing *probing, struct probe_rule *rule)
{
	bool is_used[TALLY_COUNT] = { [NO_TALLY] = true };
	for (size_t i = probing->rules.count; i-- > 0;) {
		const struct probe_rule *other = probing->rules.items[i].given;
		is_used[other->tally] = true;
		if (other->channel == rule->channel) {
			rule->tally = other->tally;
			return;
		}
	}
	rule->tally = NO_TALLY;
	for (size_t i = 0; i < TALLY_COUNT && rule->tally == NO_TALLY; i++) {
		probing->last_tally = (probing->last_tally + 1) % TALLY_COUNT;
		rule->tally = is_used[probing->last_tally] ? NO_TALLY : probing->last_tally;
	}
}

static void pass_on(struct probing *probing, uint32_t tally, uint64_t count)
{
	vec_for_each(rule, &probing->rules) {
		struct probe_rule *given = rule->given;
		if (given->tally != tally || !given->is_active)
			continue;
		if (tally != NO_TALLY)
			return given->lose(given, count);
		given->note_gap(given, "a process had no buffers after it changed its user");
	}
}

static struct error *mend_step(struct visit *visit, void *unused)
{
	(void)unused;
	read_changes(visit);
	return users_lack_buffers(visit) ? visit_sync(visit) : NULL;
}

static void mend_all(struct probing *probing)
{
	struct visit model = { .probing = probing, .occasion = ON_ATTACH };
	scoped_vec pid_list pids = { 0 };
	scoped(maps_deinit) struct maps maps = { 0 };
	procfs_processes(&pids);
	vec_for_each(pid, &pids) {
		if (*pid != getpid() && !error_drop(maps_read(procfs_living_thread(*pid), &maps)) &&
		    holds_control_page(probing, &maps))
			error_drop(visit_patiently(&model, *pid, mend_step, NULL));
	}
}

void users_collect_losses(struct probing *probing)
{
	bool has_losses = false;
	for (uint32_t tally = 0; tally < TALLY_COUNT; tally++) {
		uint64_t count =
			follow_take_count(probing, &probing->doorbell.control->mailbox.unbuffered[tally]);
		has_losses |= count;
		if (count)
			pass_on(probing, tally, count);
	}
	if (!has_losses || !probing->patience_ms || monotonic_now() < probing->next_search)
		return;
	mend_all(probing);
	probing->next_search = monotonic_now() + TIME_BETWEEN_SEARCHES;
}
