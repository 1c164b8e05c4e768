#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/quantity.h"
#include "process/discovery/discovery.h"
#include "session/state.h"

/* A new process is to be found within a second. */
#define DISCOVERY_PERIOD_MS 750

/* Patches one program that waits at its start: only one, so that the thread's other work goes on. */
static void patch_held_program(struct engine *engine)
{
	const bool *gave_up;
	pid_t held = programs_next_held(engine->programs, &gave_up);
	if (!held)
		return;
	probing_attach_starting(engine->probing, held, gave_up);
	programs_release_held(engine->programs, held);
}

static void *serve(void *argument)
{
	struct engine *engine = argument;
	struct pollfd watched[] = { { engine->must_end, POLLIN, 0 },
				    { probing_descriptor(engine->probing), POLLIN, 0 },
				    { programs_descriptor(engine->programs), POLLIN, 0 },
				    { engine->deaths.ended, POLLIN, 0 } };
	for (uint64_t next_discovery = 0;;) {
		uint64_t next_survey = engine_survey(engine);
		uint64_t due = MIN(next_survey, next_discovery);
		uint64_t now = monotonic_now();
		poll(watched, COUNT_OF(watched), due > now ? (int)((due - now) / MILLISECOND) + 1 : 0);
		if (watched[0].revents)
			return NULL;
		death_watch_collect(&engine->deaths);
		scoped_lock(&engine->lock);
		probing_serve(engine->probing);
		patch_held_program(engine);
		if (monotonic_now() >= next_discovery) {
			next_discovery = monotonic_now() + DISCOVERY_PERIOD_MS * MILLISECOND;
			probing_discover(engine->probing, false);
		}
	}
}

static struct error *start_serving(struct engine *engine)
{
	probing_clean_up(engine->probing);
	clock_measure(engine->first_sample, &engine->clock);
	probing_set_clock(engine->probing, engine->clock);
	TRY(programs_start(engine->programs, NULL));
	engine->must_end = eventfd(0, EFD_CLOEXEC);
	if (engine->must_end >= 0)
		errno = pthread_create(&engine->thread, NULL, serve, engine);
	if (!errno)
		return NULL;
	struct error *error = error_system("cannot start a thread");
	scoped_close_at(&engine->must_end);
	engine->must_end = -1;
	return error;
}

struct error *engine_create(const struct probing_options *options, struct engine **engine)
{
	struct engine *made = xalloc(1, sizeof(*made));
	*made = (struct engine){ .lock = PTHREAD_MUTEX_INITIALIZER,
				 .status_lock = PTHREAD_MUTEX_INITIALIZER,
				 .programs = programs_create(),
				 .resolve = options->resolve,
				 .first_sample = clock_sample(clock_uses_counter()),
				 .clock.is_counter = clock_uses_counter(),
				 .must_end = -1 };
	death_watch_init(&made->deaths);
	struct error *error = probing_create(options, &made->probing);
	if (!error && options->identity)
		error = start_serving(made);
	if (error)
		engine_destroy(made);
	else
		*engine = made;
	return error;
}

void engine_destroy(struct engine *engine)
{
	if (engine->must_end >= 0) {
		eventfd_write(engine->must_end, 1);
		pthread_join(engine->thread, NULL);
		close(engine->must_end);
		probing_leave(engine->probing);
	}
	if (engine->probing)
		probing_destroy(engine->probing);
	programs_destroy(engine->programs);
	death_watch_deinit(&engine->deaths);
	vec_deinit(&engine->recorders);
	free(engine);
}

struct probing *engine_probing(struct engine *engine)
{
	return engine->probing;
}

struct death_watch *engine_deaths(struct engine *engine)
{
	return &engine->deaths;
}

struct programs *engine_programs(struct engine *engine)
{
	return engine->programs;
}

void engine_count_probe(struct engine_rule *rule)
{
	struct engine *engine = rule->recorder->engine;
	/* Some processes may now be left unwatched. Those that are not will report their objects again. */
	if (!rule->rule.is_active)
		load_log_stop_watching(&rule->recorder->catalog.loads, clock_read(rule->recorder->clock));
	bool is_counted =
		rule->rule.is_active && (rule->rule.use != PROBE_ON_EVENTS || rule_walks_stacks(&rule->rule));
	if (is_counted == rule->is_counted)
		return;
	rule->is_counted = is_counted;
	engine->active_probes += is_counted ? 1 : -1;
	engine->patches_first |= is_counted && rule->rule.use == PROBE_ON_EVENTS;
	programs_hold_at_start(engine->programs, engine->active_probes);
}

struct error *engine_add_recorder(struct recorder *recorder)
{
	struct engine *engine = recorder->engine;
	scoped_lock(&engine->status_lock);
	/* Recorders that run together must agree on the time, so the clock is measured only for the first. */
	if (!engine->recorder_count) {
		clock_measure(engine->first_sample, &engine->clock);
		engine->anchor = clock_sample(engine->clock.is_counter);
		timebase_init(&engine->timebase, engine->clock, engine->anchor);
		struct error *error = timebase_follow(&engine->timebase);
		if (error) {
			timebase_deinit(&engine->timebase);
			return error;
		}
	}
	engine->recorder_count++;
	if (engine->must_end < 0)
		probing_set_clock(engine->probing, engine->clock);
	recorder->clock = engine->clock;
	return NULL;
}

static void apply(struct engine *engine)
{
	if (engine->rules_changed && engine->must_end >= 0)
		probing_discover(engine->probing, true);
	engine->rules_changed = false;
}

void engine_remove_recorder(struct recorder *recorder)
{
	struct engine *engine = recorder->engine;
	catalog_close(&recorder->catalog);
	programs_forget(engine->programs, recorder);
	scoped_lock(&engine->lock);
	vec_for_each(rule, &recorder->rules) {
		if (!(*rule)->rule.is_active)
			continue;
		engine->rules_changed = true;
		(*rule)->rule.is_active = false;
		engine_count_probe(*rule);
	}
	apply(engine);
	vec_for_each(rule, &recorder->rules) {
		recorder->kind->remove_rule(*rule);
		rule_destroy(*rule);
	}
	vec_deinit(&recorder->rules);
	death_watch_forget(&engine->deaths, recorder);
	for (size_t nest = 0; nest < NEST_LIMIT; nest++) {
		if (engine->nest_owners[nest] == recorder)
			engine->nest_owners[nest] = NULL;
	}
	vec_remove_if(each, &engine->recorders, *each == recorder);
	scoped_lock(&engine->status_lock);
	if (!--engine->recorder_count)
		timebase_deinit(&engine->timebase);
}

void engine_silence(struct recorder *recorder)
{
	death_watch_collect(&recorder->engine->deaths);
	recorder->kind->silence(recorder);
}

void engine_apply(struct engine *engine)
{
	if (atomic_exchange(&engine->patches_first, false)) {
		scoped_lock(&engine->lock);
		apply(engine);
	}
	programs_apply(engine->programs);
	scoped_lock(&engine->lock);
	vec_for_each(recorder, &engine->recorders) {
		if ((*recorder)->kind->apply)
			(*recorder)->kind->apply(*recorder);
	}
	apply(engine);
	if (engine->must_end < 0)
		return;
	engine_settle_locked(engine);
	/* The thread may have cgroups to survey now. */
	eventfd_write(probing_descriptor(engine->probing), 1);
}

struct error *engine_adopt(struct engine *engine, pid_t pid, void (*release)(void *context), void *context)
{
	scoped_lock(&engine->lock);
	return probing_adopt(engine->probing, pid, release, context);
}
