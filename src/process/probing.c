/* Keeps the list of rules, attaches to running processes, and restores all traced processes at the end. */
#include "process/probing.h"

#include <sys/eventfd.h>

#include "base/quantity.h"
#include "process/following/follow.h"
#include "process/following/unbuffered.h"
#include "process/hooks/rules.h"
#include "process/hooks/update.h"
#include "process/inject/direct_reads.h"
#include "process/state/process_set.h"

/* Children inherit patches, so leaving searches for processes until it finds no new one, or this often. */
#define LEAVING_ROUNDS 100

static struct error *set_tail_wait(struct control *control)
{
	const char *setting = getenv("SONDE_TAIL_WAIT");
	uint64_t longest = TAIL_WAIT_MS * MILLISECOND;
	if (setting && *setting)
		TRY(error_prefix(parse_duration(setting, &longest), "SONDE_TAIL_WAIT"));
	control->tail_wait_ms = (uint32_t)MIN(longest / MILLISECOND, REQUEST_TIMEOUT_MS);
	return NULL;
}

struct error *probing_create(const struct probing_options *options, struct probing **created)
{
	struct probing *probing = xalloc(1, sizeof(*probing));
	probing->options = *options;
	struct error *error =
		control_page_init(&probing->control_page, options->identity, follow_id_requests);
	if (!error)
		error = set_tail_wait(probing->control_page.control);
	if (error) {
		probing_destroy(probing);
		return error;
	}
	probing_set_request_timeout(probing, REQUEST_TIMEOUT_MS);
	*created = probing;
	return NULL;
}

void probing_destroy(struct probing *probing)
{
	control_page_deinit(&probing->control_page);
	vec_for_each(rule, &probing->rules)
		rule_deinit(rule);
	vec_deinit(&probing->rules);
	vec_deinit(&probing->attached);
	object_cache_deinit(&probing->objects);
	map_deinit(&probing->said);
	map_deinit(&probing->programs);
	map_deinit(&probing->failed);
	map_deinit(&probing->announcing);
	free(probing);
}

void probing_set_clock(struct probing *probing, struct trace_clock clock)
{
	probing->options.clock = clock;
}

void probing_add_rule(struct probing *probing, struct probe_rule *rule)
{
	unbuffered_assign_counter(probing, rule);
	vec_push(&probing->rules, (struct rule){ .given = rule });
}

void probing_remove_rule(struct probing *probing, const struct probe_rule *rule)
{
	vec_for_each(known, &probing->rules) {
		if (known->given == rule)
			rule_deinit(known);
	}
	vec_remove_if(known, &probing->rules, known->given == rule);
	if (probing->rules.count)
		return;
	object_cache_deinit(&probing->objects);
	map_deinit(&probing->said);
}

int probing_descriptor(const struct probing *probing)
{
	return probing->control_page.wakeup;
}

void probing_serve(struct probing *probing)
{
	eventfd_t wakeups;
	eventfd_read(probing->control_page.wakeup, &wakeups);
	follow_requests(probing, false);
	unbuffered_collect_losses(probing);
	probing_trim_objects(probing);
}

/* Among several processes, one that has exited meanwhile is only worth a notice. */
static struct error *update_each(struct probing *probing, const pid_list *pids, update_work *work)
{
	struct update initial = { .probing = probing, .cause = ON_ATTACH, .is_strict = true };
	size_t gone = 0;
	vec_for_each(pid, pids) {
		scoped_error struct error *error = update_with_retries(&initial, *pid, work);
		if (!error)
			continue;
		if (error->kind != ERROR_GONE)
			return take(error);
		if (++gone == pids->count)
			return error_new(ERROR_GONE,
					 "process %d exited before Sonde could attach; to trace a "
					 "short-lived program, start it with 'sonde record -- COMMAND'",
					 *pid);
		probing_notice(probing, "process %d has exited", *pid);
	}
	return NULL;
}

static bool has_wrong_rule(const struct probing *probing)
{
	vec_for_each(rule, &probing->rules) {
		if (!rule->is_found && rule->verdict)
			return true;
	}
	return false;
}

/* Resolving can take long, so it goes on only while some probe has yet to prove right. */
static void check_in_members(struct probing *probing, struct process_set *service, bool has_tried)
{
	struct update initial = { .probing = probing, .cause = ON_ATTACH, .is_strict = true };
	scoped_vec pid_list members = { 0 };
	if (!has_tried || has_wrong_rule(probing))
		process_set_list(service, &members);
	vec_for_each(pid, &members) {
		if (!has_tried || has_wrong_rule(probing))
			has_tried |= !error_drop(update_with_retries(&initial, *pid, update_resolve));
	}
}

/* A probe has to be right in one of the processes. */
static struct error *check_rules(struct probing *probing, const pid_list *pids, struct process_set *service)
{
	struct error *error = update_each(probing, pids, update_resolve);
	if (!error && service)
		check_in_members(probing, service, pids->count);
	vec_for_each(rule, &probing->rules) {
		if (!error && !rule->is_found)
			error = take(rule->verdict);
		error_destroy(take(rule->verdict));
		rule->is_found = false;
	}
	return error;
}

struct error *probing_attach(struct probing *probing, const pid_list *pids, struct process_set *service)
{
	vec_for_each(pid, pids)
		vec_push(&probing->attached, *pid);
	TRY(check_rules(probing, pids, service));
	return update_each(probing, pids, update_attach);
}

static struct error *restore_if_ours(struct update *update)
{
	return ledger_is_ours(&update->target) ? update_restore(update) : NULL;
}

/* A forked child does not tell Sonde of itself, but it maps the control page and is younger than Sonde. */
static bool is_traced(const struct probing *probing, pid_t pid)
{
	struct procfs_stat stat;
	vec_for_each(attached, &probing->attached) {
		if (*attached == pid)
			return true;
	}
	if (pid == getpid() || !procfs_stat(pid, &stat) || stat.is_kernel_worker ||
	    (stat.start_time < ledger_self().start_time && !probing->options.identity))
		return false;
	scoped(target_deinit) struct target target = TARGET_INIT;
	error_drop(target_open(pid, false, &target));
	return control_page_is_mapped(&probing->control_page, &target.maps);
}

void probing_leave(struct probing *probing)
{
	struct update initial = { .probing = probing };
	scoped(map_deinit) struct map left = { 0 };
	scoped_vec pid_list pids = { 0 };
	probing_set_request_timeout(probing, 0);
	probing_serve(probing);
	size_t known = SIZE_MAX;
	for (int round = 0; probing->has_injected_any && round < LEAVING_ROUNDS && known != left.count;
	     round++) {
		known = left.count;
		procfs_processes(&pids);
		vec_for_each(pid, &pids) {
			if (map_get(&left, (uint64_t)*pid) || !is_traced(probing, *pid))
				continue;
			map_put(&left, (uint64_t)*pid, true);
			scoped_error struct error *error =
				update_with_retries(&initial, *pid, restore_if_ours);
			if (error && error->kind != ERROR_GONE)
				say("the probes in process %d are switched off, but could not be taken out: "
				    "%s",
				    *pid, error->message);
		}
	}
}

char *probing_describe_reads(const struct probing *probing)
{
	const struct mailbox *mailbox = &probing->control_page.control->mailbox;
	scoped_free char *reasons = direct_reads_explain(mailbox->fallbacks);
	if (!*reasons)
		return mailbox->has_read_directly ? xstrdup("values behind pointers were read directly")
						  : NULL;
	return xformat("%svalues behind pointers were read by system call, which is slower: %s",
		       mailbox->has_read_directly ? "some " : "", reasons);
}
