#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "session/unattended/state.h"

#define DEATHS_PERIOD (20 * MILLISECOND)
#define LONGEST_SLEEP (60 * SECOND)

#define for_each_trigger(trigger, options)                                \
	for (const struct session_trigger *trigger = (options)->triggers; \
	     (trigger) && (trigger) < (options)->triggers + (options)->trigger_count; (trigger)++)

/* Returns the first such trigger that has a probe, or the first that has none; else NULL. */
static const struct session_trigger *find_trigger(const struct unattended_options *options,
						  enum trigger_action action, bool has_probe)
{
	for_each_trigger(trigger, options)
	{
		if (trigger->action == action && !!trigger->probe == has_probe)
			return trigger;
	}
	return NULL;
}

bool unattended_takes_snapshots(const struct unattended_options *options)
{
	return find_trigger(options, TRIGGER_SNAPSHOT, true) ||
	       find_trigger(options, TRIGGER_SNAPSHOT, false);
}

static bool has_chunks(const struct unattended_options *options)
{
	return !unattended_takes_snapshots(options) &&
	       (options->max_size || options->rotation_size || options->rotation_period);
}

bool unattended_makes_traces(const struct unattended_options *options)
{
	return unattended_takes_snapshots(options) || has_chunks(options);
}

struct error *unattended_create(const struct unattended_options *options, struct unattended **unattended)
{
	*unattended = xalloc(1, sizeof(**unattended));
	**unattended =
		(struct unattended){ .options = options,
				     .rotation_due = UINT64_MAX,
				     .rules = xalloc(options->trigger_count, sizeof(struct engine_rule *)),
				     .must_look = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .ended = eventfd(0, EFD_CLOEXEC) };
	if ((*unattended)->must_look < 0 || (*unattended)->ended < 0)
		return error_system("cannot create an event descriptor");
	return NULL;
}

struct error *unattended_prepare(struct unattended *unattended, size_t recorder_count,
				 struct recorder_options *options, struct ctf_sink **sink)
{
	unattended->recorder_count = recorder_count;
	if (unattended_takes_snapshots(unattended->options))
		return snapshots_prepare(unattended, options);
	return has_chunks(unattended->options) ? chunks_prepare(unattended, options, sink) : NULL;
}

static struct error *snapshot_if_allowed(struct unattended *unattended, struct pace *pace,
					 const struct hit *cause)
{
	if (pace_allows(pace, PACE_BURST, SECOND))
		return snapshots_take(unattended, cause);
	unattended->totals.passed_over++;
	return NULL;
}

/* Events that come after the hit are left out, unless they are in the trace already. */
static void stop(struct unattended *unattended, const struct session_trigger *trigger,
		 const struct hit *cause)
{
	struct hit unwritten = *cause;
	unattended->totals.stopped_by = trigger;
	for (enum ctf_domain domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		if (!unattended->recorders[domain])
			continue;
		recorder_end_at(unattended->recorders[domain], &unwritten);
		unwritten.event = NULL;
	}
	if (unattended->recorders[CTF_DOMAIN_USER])
		engine_silence(unattended->recorders[CTF_DOMAIN_USER]);
}

/* Other signals, such as SIGTERM and SIGKILL, are how processes are asked or made to end. */
static bool is_crash(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

static struct error *act_on_deaths(struct unattended *unattended)
{
	const struct unattended_options *options = unattended->options;
	const struct session_trigger *stopping = find_trigger(options, TRIGGER_STOP, false);
	scoped_vec death_list deaths = { 0 };
	for (enum ctf_domain domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		if (unattended->recorders[domain])
			recorder_new_deaths(unattended->recorders[domain], &unattended->latest_deaths[domain],
					    &deaths);
	}
	vec_for_each(death, &deaths) {
		struct hit cause = { .tick = death->time };
		if (find_trigger(options, TRIGGER_SNAPSHOT, false) ||
		    (unattended_takes_snapshots(options) && is_crash(death->signal)))
			TRY(snapshot_if_allowed(unattended, &unattended->pace_of_deaths, &cause));
		if (stopping && !unattended->totals.stopped_by)
			stop(unattended, stopping, &cause);
	}
	return NULL;
}

static const struct session_trigger *stopping_trigger_that_fired(const struct unattended *unattended)
{
	for_each_trigger(trigger, unattended->options)
	{
		scoped(rule_status_deinit) struct rule_status status = { 0 };
		if (trigger->probe && trigger->action == TRIGGER_STOP)
			unattended_trigger_status(unattended,
						  (size_t)(trigger - unattended->options->triggers), &status);
		if (status.recorded)
			return trigger;
	}
	return find_trigger(unattended->options, TRIGGER_STOP, true);
}

static struct error *act_on_hits(struct unattended *unattended, bool is_last)
{
	scoped(hit_list_deinit) hit_list stops = { 0 };
	scoped(hit_list_deinit) hit_list hits = { 0 };
	if (unattended->watchers[TRIGGER_STOP])
		watcher_collect(unattended->watchers[TRIGGER_STOP], is_last, &stops);
	if (stops.count)
		stop(unattended, stopping_trigger_that_fired(unattended), stops.items[0]);
	if (unattended->watchers[TRIGGER_SNAPSHOT])
		unattended->totals.passed_over += watcher_collect(unattended->watchers[TRIGGER_SNAPSHOT],
								  is_last || stops.count, &hits);
	vec_for_each(hit, &hits) {
		if (!stops.count || (*hit)->tick <= stops.items[0]->tick)
			TRY(snapshot_if_allowed(unattended, &unattended->pace_of_hits, *hit));
	}
	return NULL;
}

static struct error *act_on_triggers(struct unattended *unattended, bool is_last)
{
	if (!unattended->options->trigger_count || unattended->totals.stopped_by)
		return NULL;
	TRY(act_on_hits(unattended, is_last));
	return act_on_deaths(unattended);
}

static void *run(void *argument)
{
	struct unattended *unattended = argument;
	bool has_watcher = unattended->watchers[TRIGGER_SNAPSHOT] || unattended->watchers[TRIGGER_STOP];
	uint64_t period = has_watcher			       ? WATCHER_PERIOD
			  : unattended->options->trigger_count ? DEATHS_PERIOD
							       : LONGEST_SLEEP;
	struct error *error = NULL;
	while (!unattended->must_end && !error && !unattended->totals.stopped_by) {
		uint64_t due = unattended->rotation_due;
		struct timespec left = timespec_from_ns(MIN(period, due - MIN(due, monotonic_now())));
		if (ppoll(&(struct pollfd){ unattended->must_look, POLLIN, 0 }, 1, &left, NULL) > 0)
			eventfd_read(unattended->must_look, &(eventfd_t){ 0 });
		error = act_on_triggers(unattended, false) ?: chunks_rotate(unattended);
	}
	unattended->failure = error;
	eventfd_write(unattended->ended, 1);
	return NULL;
}

/* Snapshots fire first, so that a hit which also stops the recording still gets one. */
struct error *unattended_add_triggers(struct unattended *unattended, struct engine *engine,
				      const struct selection *selection, bool at_exits)
{
	for (enum trigger_action turn = 0; turn < TRIGGER_ACTION_COUNT; turn++) {
		enum trigger_action action = at_exits ? TRIGGER_ACTION_COUNT - 1 - turn : turn;
		for_each_trigger(trigger, unattended->options)
		{
			struct engine_rule **rule =
				&unattended->rules[trigger - unattended->options->triggers];
			if (!trigger->probe || trigger->action != action ||
			    at_exits != (trigger->use == PROBE_ON_CALLS || trigger->probe->place.at_return))
				continue;
			if (!unattended->watchers[action])
				TRY(watcher_create(engine, false, &unattended->watchers[action]));
			*rule = engine_add_rule(watcher_recorder(unattended->watchers[action]),
						trigger->probe, trigger->use);
			TRY(engine_configure(*rule, &(struct rule_settings){ .is_active = true,
									     .selection = *selection }));
		}
	}
	return NULL;
}

struct error *unattended_start(struct unattended *unattended,
			       struct recorder *const recorders[CTF_DOMAIN_COUNT])
{
	const struct unattended_options *options = unattended->options;
	memcpy(unattended->recorders, recorders, sizeof(unattended->recorders));
	for_each_trigger(trigger, options)
	{
		if (trigger->probe && trigger->probe->fetch_count && recorders[CTF_DOMAIN_USER])
			recorder_expect_addresses(recorders[CTF_DOMAIN_USER]);
	}
	if (!options->trigger_count && !has_chunks(options))
		return NULL;
	errno = pthread_create(&unattended->thread, NULL, run, unattended);
	unattended->has_thread = !errno;
	return errno ? error_system("cannot start a thread") : NULL;
}

int unattended_descriptor(const struct unattended *unattended)
{
	return unattended->ended;
}

void unattended_silence(struct unattended *unattended)
{
	for (enum trigger_action action = 0; action < TRIGGER_ACTION_COUNT; action++) {
		if (unattended->watchers[action])
			engine_silence(watcher_recorder(unattended->watchers[action]));
	}
}

struct error *unattended_finish(struct unattended *unattended, bool has_begun)
{
	if (!unattended->has_thread)
		return NULL;
	unattended->must_end = true;
	eventfd_write(unattended->must_look, 1);
	pthread_join(unattended->thread, NULL);
	unattended->has_thread = false;
	if (!has_begun)
		return NULL;
	scoped_error struct error *first = take(unattended->failure) ?: act_on_triggers(unattended, true);
	scoped_error struct error *last = has_chunks(unattended->options) ? chunks_finish(unattended) : NULL;
	return take(first) ?: take(last);
}

void unattended_destroy(struct unattended *unattended)
{
	for (enum trigger_action action = 0; action < TRIGGER_ACTION_COUNT; action++) {
		if (unattended->watchers[action])
			watcher_destroy(unattended->watchers[action]);
	}
	/* Go backwards, since the first sink may have created the folder that holds both. */
	for (int domain = CTF_DOMAIN_COUNT; domain-- > 0;) {
		if (unattended->sinks[domain])
			ctf_folder_discard(unattended->sinks[domain]);
	}
	error_destroy(unattended->failure);
	retention_deinit(&unattended->retention);
	scoped_close_at(&unattended->must_look);
	scoped_close_at(&unattended->ended);
	free(unattended->rules);
	free(unattended);
}

struct unattended_totals unattended_totals(const struct unattended *unattended)
{
	struct unattended_totals totals = unattended->totals;
	totals.removed = unattended->retention.removed;
	totals.removed_events = unattended->retention.removed_events;
	return totals;
}

void unattended_trigger_status(const struct unattended *unattended, size_t trigger,
			       struct rule_status *status)
{
	engine_rule_status(unattended->rules[trigger], status);
}
