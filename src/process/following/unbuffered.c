#include "process/following/unbuffered.h"

#include "base/quantity.h"
#include "process/following/follow.h"
#include "process/hooks/update.h"
#include "process/inject/users.h"

/* The search is rationed, since a process that Sonde can never attach to again goes on losing hits. */
#define TIME_BETWEEN_SEARCHES SECOND

/* Counters are used in turn, since a process that Sonde cannot update goes on using its old one. */
void unbuffered_assign_counter(struct probing *probing, struct probe_rule *rule)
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

static struct error *update_if_unbuffered(struct update *update)
{
	users_read_changes(update);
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
		    control_page_is_mapped(&probing->control_page, &maps))
			error_drop(update_with_retries(&initial, *pid, update_if_unbuffered));
	}
}

void unbuffered_collect_losses(struct probing *probing)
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
