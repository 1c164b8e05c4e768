/*
 * Brings an instance in line with its rules. The kernel is given all that the new rules need first; they are
 * then switched on together, at the end of a round of draining.
 */
#include <sys/eventfd.h>

#include "session/kernel/state.h"

/* A longer filter is not given to the kernel, and is applied only in draining. */
#define PREFILTER_LIMIT 2000
/* A service can fork between its listing and the writing of the pid filter, so that is repeated. */
#define LISTINGS 4

/* What is wanted of one source. */
struct need {
	bool is_wanted;
	const char *prefilter; /* NULL lets every record through */
	const char *problem;
};

struct change {
	struct recorder *recorder;
	struct arena arena;
	struct map needs;		  /* by source */
	struct kernel_settings *settings; /* by rule */
	pid_list processes;
	struct map listed; /* the same */
	bool takes_all;
	bool has_services;
	bool has_inner_ids;
	bool needs_copies;
	bool needs_stacks;
};

static struct need *need_of(struct change *change, const struct kernel_source *source)
{
	if (!map_get(&change->needs, (uintptr_t)source))
		map_put(&change->needs, (uintptr_t)source, (uintptr_t)arena_new(&change->arena, struct need));
	return (struct need *)map_get(&change->needs, (uintptr_t)source);
}

static void change_deinit(struct change *change)
{
	for (size_t i = 0; i < change->recorder->rules.count; i++)
		map_deinit(&change->settings[i].processes);
	map_deinit(&change->needs);
	map_deinit(&change->listed);
	vec_deinit(&change->processes);
	arena_deinit(&change->arena);
}

/* Returns a filter that accepts what the need's does so far, and what `added` does. */
static const char *widened(struct arena *arena, const struct need *need, const char *added)
{
	if (!added || (need->is_wanted && !need->prefilter))
		return NULL;
	const char *both =
		arena_format(arena, "%s%s(%s)", need->prefilter ?: "", need->prefilter ? " || " : "", added);
	return strlen(both) < PREFILTER_LIMIT ? both : NULL;
}

/* Lists the processes of each rule, and adds those that are new to the change's. */
static void gather_processes(struct change *change)
{
	const struct kernel_settings *previous = NULL;
	for (size_t i = 0; i < change->recorder->rules.count; i++) {
		struct engine_rule *rule = change->recorder->rules.items[i];
		struct kernel_settings *settings = &change->settings[i];
		if (!rule->kernel->is_wanted)
			continue;
		*settings = (struct kernel_settings){ rule->kernel->contexts,
						      rule->context_count,
						      selection_names_processes(&rule->rule.selection),
						      rule->rule.selection,
						      rule->settings_hash,
						      settings->processes };
		/* A listing reads all of /proc, and many rules in a row select alike. */
		if (previous && previous->hash == settings->hash) {
			map_for_each(entry, &previous->processes)
				map_put(&settings->processes, entry->key, entry->value);
			continue;
		}
		kernel_select(settings);
		previous = settings;
		map_for_each(entry, &settings->processes) {
			if (!map_get(&change->listed, entry->key))
				vec_push(&change->processes, (pid_t)entry->key);
			map_put(&change->listed, entry->key, true);
		}
	}
}

static void gather_rule(struct change *change, struct engine_rule *rule,
			const struct kernel_settings *settings)
{
	if (settings->is_limited && !settings->processes.count)
		return;
	change->takes_all |= !settings->is_limited;
	change->needs_stacks |= rule->kernel->has_backtraces;
	change->has_services |= !!settings->selection.services[0];
	change->has_inner_ids |= rule->kernel->subscriptions.has_inner_ids;
	for (size_t i = 0; i < settings->context_count; i++)
		change->has_inner_ids |= settings->contexts[i]->is_inner;
	vec_for_each(subscription, &rule->kernel->subscriptions.list) {
		struct need *need = need_of(change, subscription->source);
		need->prefilter = widened(&change->arena, need, subscription->prefilter);
		need->is_wanted = true;
		change->needs_copies |= subscription->source->conversion.needs_copies;
	}
}

/* Adds the events that Sonde itself needs, to keep its table of threads. */
static struct error *gather_own_needs(struct change *change)
{
	static const struct {
		enum source_role role;
		struct kernel_event event;
	} helpers[] = {
		{ ROLE_NEW_THREAD, { KERNEL_TRACEPOINT, "task_newtask", "task", "", "task/task_newtask" } },
		{ ROLE_RENAME, { KERNEL_TRACEPOINT, "task_rename", "task", "", "task/task_rename" } },
		{ ROLE_EXEC,
		  { KERNEL_TRACEPOINT, "sched_process_exec", "sched", "", "sched/sched_process_exec" } },
		{ ROLE_NAMESPACE,
		  { KERNEL_SYSTEM_CALL_ENTRY, "syscall_entry_unshare", "syscalls", "unshare",
		    "syscalls/sys_enter_unshare" } },
		{ ROLE_NAMESPACE,
		  { KERNEL_SYSTEM_CALL_ENTRY, "syscall_entry_setns", "syscalls", "setns",
		    "syscalls/sys_enter_setns" } },
	};
	struct recorder *recorder = change->recorder;
	for (size_t i = 0; i < COUNT_OF(helpers); i++) {
		struct kernel_source *source;
		if (helpers[i].role == ROLE_NAMESPACE && !change->has_inner_ids)
			continue;
		TRY(kernel_sources_get(&recorder->kernel->sources, &helpers[i].event, &source));
		*need_of(change, source) = (struct need){ .is_wanted = true };
		scoped_lock(&recorder->lock);
		source->role = helpers[i].role;
	}
	return NULL;
}

/* Every record is filtered again in draining, so a filter that the kernel refuses can be left out. */
static struct error *set_prefilter(struct kernel_instance *instance, struct kernel_source *source,
				   const char *text)
{
	if (texts_are_equal(text, source->prefilter))
		return NULL;
	free(take(source->prefilter));
	if (!text || error_drop(kernel_instance_set(instance, source->path, "filter", text)))
		return kernel_instance_set(instance, source->path, "filter", "0");
	source->prefilter = xstrdup(text);
	return NULL;
}

static struct error *switch_source(struct kernel_instance *instance, struct kernel_source *source,
				   struct need *need)
{
	if (need->is_wanted)
		TRY(set_prefilter(instance, source, need->prefilter));
	if (need->is_wanted != source->is_enabled)
		TRY(kernel_instance_set(instance, source->path, "enable", need->is_wanted ? "1" : "0"));
	source->is_enabled = need->is_wanted;
	return NULL;
}

static void switch_sources(struct change *change)
{
	struct kernel_recorder *kernel = change->recorder->kernel;
	vec_for_each(source, &kernel->sources.all) {
		struct need *need = need_of(change, *source);
		scoped_error struct error *error = (*source)->event.kind == KERNEL_DUMP
							   ? NULL
							   : switch_source(kernel->instance, *source, need);
		need->problem = error ? arena_strdup(&change->arena, error->message) : NULL;
	}
}

static void index_sources(struct change *change)
{
	struct kernel_recorder *kernel = change->recorder->kernel;
	scoped_lock(&change->recorder->lock);
	/* While tracing was off, threads came and went unseen. */
	kernel->threads.losses += !kernel->is_tracing;
	vec_for_each(source, &kernel->sources.all) {
		if ((*source)->event.kind == KERNEL_DUMP || !need_of(change, *source)->is_wanted)
			continue;
		while (kernel->by_id.count <= (*source)->format.id)
			vec_push(&kernel->by_id, NULL);
		kernel->by_id.items[(*source)->format.id] = *source;
	}
}

static struct error *set_tracing(struct kernel_recorder *kernel, bool is_on)
{
	if (kernel->is_tracing != is_on)
		TRY(kernel_instance_write(kernel->instance, "tracing_on", is_on ? "1" : "0"));
	kernel->is_tracing = is_on;
	return NULL;
}

/* Recent kernels copy system calls' buffers by default, as for every write(), unless this is set to 0. */
static struct error *set_copies(struct kernel_recorder *kernel, bool copies)
{
	scoped_free char *size = xformat("%d", copies ? KERNEL_COPY_LIMIT : 0);
	scoped_error struct error *error =
		kernel_instance_write(kernel->instance, "syscall_user_buf_size", size);
	return copies ? take(error) : NULL;
}

static struct error *set_stacks(struct kernel_recorder *kernel, bool is_on)
{
	if (kernel->writes_stacks != is_on)
		TRY(kernel_instance_write(kernel->instance, "options/stacktrace", is_on ? "1" : "0"));
	kernel->writes_stacks = is_on;
	return NULL;
}

static void follow(struct recorder *recorder, pid_t pid, pid_t tid)
{
	(void)pid;
	scoped_lock(&recorder->lock);
	kernel_threads_follow(&recorder->kernel->threads, (uint32_t)tid);
}

/* A rule that is still off hears of forks from now on, so that it knows every child when it comes on. */
static void expect_forks(struct change *change)
{
	scoped_lock(&change->recorder->lock);
	for (size_t i = 0; i < change->recorder->rules.count; i++) {
		struct engine_rule *rule = change->recorder->rules.items[i];
		if (!rule->kernel->is_wanted || rule->kernel->is_on)
			continue;
		map_deinit(&rule->kernel->settings.processes);
		kernel_adopt_settings(rule, &change->settings[i]);
	}
}

static struct error *catch_up_with_forks(struct change *change)
{
	for (int listing = 0; change->has_services && listing < LISTINGS; listing++) {
		size_t known = change->processes.count;
		gather_processes(change);
		if (change->processes.count == known)
			break;
		TRY(kernel_set_pid_filter(change->recorder, change->takes_all ? NULL : &change->processes));
	}
	return NULL;
}

static struct error *start_kernel(struct change *change)
{
	struct recorder *recorder = change->recorder;
	struct kernel_recorder *kernel = recorder->kernel;
	TRY(gather_own_needs(change));
	expect_forks(change);
	TRY(kernel_set_pid_filter(recorder, change->takes_all ? NULL : &change->processes));
	TRY(set_copies(kernel, change->needs_copies));
	TRY(set_stacks(kernel, change->needs_stacks));
	index_sources(change);
	switch_sources(change);
	TRY(set_tracing(kernel, true));
	eventfd_write(kernel->must_wake, 1);
	TRY(catch_up_with_forks(change));
	kernel_each_traced_thread(recorder, follow);
	return NULL;
}

static struct error *stop_kernel(struct change *change)
{
	TRY(set_tracing(change->recorder->kernel, false));
	switch_sources(change);
	return NULL;
}

static void connect_subscription(struct change *change, struct kernel_subscription *subscription)
{
	struct engine_rule *rule = subscription->rule;
	struct event_binding binding = { 0 };
	scoped_error struct error *error =
		subscription->event ? rule->rule.declare(&rule->rule, subscription->event, &binding) : NULL;
	const char *problem = error ? error->message : need_of(change, subscription->source)->problem;
	rule_report_events(rule, !problem, subscription->source->subscriptions.count, problem);
	subscription->id = binding.id;
	if (!problem)
		vec_push(&subscription->source->subscriptions, subscription);
}

static void switch_rules(struct change *change)
{
	struct recorder *recorder = change->recorder;
	struct kernel_recorder *kernel = recorder->kernel;
	bool dumps = false;
	scoped_lock(&recorder->lock);
	recorder_drain(recorder, false);
	kernel->is_recording = kernel->is_tracing;
	kernel->follows_all = !kernel->has_pid_filter;
	vec_for_each(source, &kernel->sources.all)
		(*source)->subscriptions.count = 0;
	for (size_t i = 0; i < recorder->rules.count; i++) {
		struct kernel_rule *rule = recorder->rules.items[i]->kernel;
		if (!rule->is_wanted)
			continue;
		kernel_adopt_settings(recorder->rules.items[i], &change->settings[i]);
		if (!rule->is_on)
			kernel_restart_calls(&rule->subscriptions.definitions);
		vec_for_each(subscription, &rule->subscriptions.list) {
			connect_subscription(change, subscription);
			dumps |= !rule->is_on && subscription->source->event.kind == KERNEL_DUMP;
		}
		rule->is_on = true;
	}
	catalog_catch_up(&recorder->catalog);
	if (dumps && kernel->is_tracing)
		kernel_dump(recorder);
}

void kernel_rules_apply(struct recorder *recorder)
{
	if (!recorder->kernel->is_changed)
		return;
	scoped(change_deinit) struct change change = { .recorder = recorder };
	change.settings = arena_alloc(&change.arena, recorder->rules.count, sizeof(*change.settings));
	gather_processes(&change);
	for (size_t i = 0; i < recorder->rules.count; i++) {
		if (recorder->rules.items[i]->kernel->is_wanted)
			gather_rule(&change, recorder->rules.items[i], &change.settings[i]);
	}
	scoped_error struct error *error =
		change.takes_all || change.processes.count ? start_kernel(&change) : stop_kernel(&change);
	recorder->kernel->is_changed = error;
	if (!error)
		return switch_rules(&change);
	vec_for_each(rule, &recorder->rules) {
		if ((*rule)->kernel->is_wanted)
			rule_report_events(*rule, false, false, error->message);
	}
}

void kernel_disable_probes(struct kernel_recorder *kernel)
{
	vec_for_each(source, &kernel->sources.all) {
		if ((*source)->is_probe)
			error_drop(switch_source(kernel->instance, *source, &(struct need){ 0 }));
	}
}
