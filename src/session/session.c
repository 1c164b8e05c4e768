#include "session/session.h"

#include <sys/epoll.h>

#include "process/discovery/members.h"
#include "session/deaths.h"

struct session {
	struct engine *engine;
	struct recorder *recorders[CTF_DOMAIN_COUNT]; /* NULL for one that is not needed */
	struct unattended *unattended;
	const struct session_options *options;
	const struct session_source *sources;
	struct engine_rule **rules;
	size_t count;
	struct engine_rule **scopes;
	uint64_t start_time; /* Sonde's own, as /proc gives it; the forks of earlier times have no probes */
	int ended;	     /* watches the recorders' descriptors */
	bool has_events;
	bool has_probes;
	bool has_begun;
	bool has_stopped;
};

/* The kernel's recorder comes first, as it may drain the other. */
#define for_each_recorder(recorder, session)                                             \
	for (struct recorder *const *recorder = (session)->recorders + CTF_DOMAIN_COUNT; \
	     (recorder) > (session)->recorders;)                                         \
		if (*--(recorder))

static struct rule_settings usual_settings(const struct session *session, bool is_active)
{
	return (struct rule_settings){ .is_active = is_active,
				       .contexts = session->options->contexts,
				       .context_count = session->options->context_count,
				       .selection.services = { session->options->targets } };
}

static bool has_domain(const struct session *session, enum ctf_domain domain)
{
	for (size_t i = 0; i < session->count; i++) {
		if (session_source_domain(&session->sources[i]) == domain)
			return true;
	}
	return false;
}

/* Whether anything is to be put into the processes, if only for a trigger. */
static bool reaches_user_space(const struct session *session)
{
	return session->has_probes || session->has_events;
}

static struct error *end_when_readable(const struct session *session, int descriptor)
{
	if (epoll_ctl(session->ended, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){ .events = EPOLLIN }))
		return error_system("cannot watch a descriptor");
	return NULL;
}

static struct error *add_recorder(struct session *session, enum ctf_domain domain,
				  struct ctf_sink *const *sinks)
{
	struct recorder_options options = session->options->recorder;
	options.is_kernel = domain == CTF_DOMAIN_KERNEL;
	options.follows_children = session->options->probing.follows_children &&
				   !process_set_cgroups(session->options->targets)->count;
	if (options.max_events && options.is_kernel)
		options.companion = session->recorders[CTF_DOMAIN_USER];
	else if (options.max_events && sinks[CTF_DOMAIN_KERNEL])
		options.flush_period = 0;
	struct ctf_sink *sink = sinks[domain];
	size_t count = (size_t)has_domain(session, CTF_DOMAIN_USER) + has_domain(session, CTF_DOMAIN_KERNEL);
	TRY(unattended_prepare(session->unattended, count, &options, &sink));
	TRY(recorder_create(session->engine, &options, sink, &session->recorders[domain]));
	return end_when_readable(session, recorder_descriptor(session->recorders[domain]));
}

static struct rule_choice choice_of(const struct session_source *source, struct rule_choice shared)
{
	shared.sample = source->sample;
	shared.rate = source->rate;
	return shared;
}

static struct error *check_choices(const struct session_options *options,
				   const struct session_source *sources, size_t count)
{
	struct rule_choice shared = { .within = options->scope_count > 0, .depth = options->depth };
	bool has_calls = false;
	for (size_t i = 0; i < count; i++) {
		struct rule_choice choice = choice_of(&sources[i], shared);
		TRY(probe_blame(sources[i].probe,
				engine_check_choice(sources[i].probe, sources[i].use, &choice)));
		has_calls |= sources[i].use == PROBE_ON_CALLS;
	}
	if (options->depth && !has_calls)
		return error_new(
			ERROR_USAGE,
			"--depth counts the calls of --function sources, and there is none; give one");
	return NULL;
}

/* Gives the part of the choice that all sources share. */
static struct error *add_nests(struct session *session, struct rule_choice *shared)
{
	const struct session_options *options = session->options;
	struct recorder *recorder = session->recorders[CTF_DOMAIN_USER];
	struct rule_settings settings = { .is_active = true, .selection.services = { options->targets } };
	*shared = (struct rule_choice){ .depth = options->depth };
	TRY(options->depth ? engine_add_nest(recorder, &shared->depth_nest) : NULL);
	TRY(options->scope_count ? engine_add_nest(recorder, &shared->within) : NULL);
	for (size_t i = 0; i < options->scope_count; i++) {
		session->scopes[i] = engine_add_scope(recorder, options->scopes[i], shared->within);
		session->has_probes = true;
		TRY(engine_configure(session->scopes[i], &settings));
	}
	return NULL;
}

static struct error *add_triggers(struct session *session, bool at_exits)
{
	struct rule_settings settings = usual_settings(session, true);
	return unattended_add_triggers(session->unattended, session->engine, &settings.selection, at_exits);
}

static struct error *start_unattended(struct session *session)
{
	const struct unattended_options *options = &session->options->unattended;
	for (size_t i = 0; i < options->trigger_count; i++) {
		const struct session_trigger *trigger = &options->triggers[i];
		session->has_events |= trigger->probe && trigger->use == PROBE_ON_EVENTS;
		session->has_probes |= trigger->use != PROBE_ON_EVENTS;
	}
	TRY(add_triggers(session, false));
	TRY(unattended_start(session->unattended, session->recorders));
	return end_when_readable(session, unattended_descriptor(session->unattended));
}

struct error *session_create(const struct session_options *options, const struct session_source *sources,
			     size_t source_count, struct ctf_sink *const sinks[CTF_DOMAIN_COUNT],
			     struct session **session)
{
	TRY(check_choices(options, sources, source_count));
	scoped(session_destroy_at) struct session *made = xalloc(1, sizeof(*made));
	*made = (struct session){ .options = options,
				  .sources = sources,
				  .count = source_count,
				  .rules = xalloc(source_count, sizeof(struct engine_rule *)),
				  .scopes = xalloc(options->scope_count, sizeof(struct engine_rule *)),
				  .ended = epoll_create1(EPOLL_CLOEXEC) };
	TRY(unattended_create(&options->unattended, &made->unattended));
	TRY(engine_create(&options->probing, &made->engine));
	for (enum ctf_domain domain = 0; domain < CTF_DOMAIN_COUNT; domain++)
		TRY(has_domain(made, domain) ? add_recorder(made, domain, sinks) : NULL);
	struct procfs_stat own;
	made->start_time = procfs_stat(getpid(), &own) ? own.start_time : UINT64_MAX;
	struct rule_choice shared;
	TRY(add_triggers(made, true));
	TRY(add_nests(made, &shared));
	for (size_t i = 0; i < source_count; i++) {
		struct rule_choice choice = choice_of(&sources[i], shared);
		enum ctf_domain domain = session_source_domain(&sources[i]);
		/* The kernel's rules wait until it is known whose events they are for. */
		struct rule_settings settings = usual_settings(made, domain == CTF_DOMAIN_USER);
		made->rules[i] = engine_add_rule(made->recorders[domain], sources[i].probe, sources[i].use);
		TRY(probe_blame(sources[i].probe, engine_add_sampler(made->recorders[domain], &choice)));
		engine_choose_hits(made->rules[i], &choice);
		made->has_events |= sources[i].use == PROBE_ON_EVENTS;
		made->has_probes |= sources[i].use != PROBE_ON_EVENTS && domain == CTF_DOMAIN_USER;
		TRY(probe_blame(sources[i].probe, engine_configure(made->rules[i], &settings)));
	}
	TRY(start_unattended(made));
	*session = take(made);
	return NULL;
}

static struct error *start_kernel(struct session *session, pid_t awaited_exec)
{
	struct rule_settings settings = usual_settings(session, true);
	if (!session->recorders[CTF_DOMAIN_KERNEL])
		return NULL;
	if (session->options->all_processes)
		settings.selection = (struct selection){ 0 };
	else
		settings.awaited_exec = awaited_exec;
	for (size_t i = 0; i < session->count; i++) {
		if (probe_use_is_kernel(session->sources[i].use))
			TRY(probe_blame(session->sources[i].probe,
					engine_configure(session->rules[i], &settings)));
	}
	engine_apply(session->engine);
	for (size_t i = 0; i < session->count; i++) {
		scoped(rule_status_deinit) struct rule_status status = { 0 };
		if (!probe_use_is_kernel(session->sources[i].use))
			continue;
		session_source_status(session, i, &status);
		if (!status.was_placed)
			return error_new(ERROR_UNSUPPORTED, "cannot record '%s': %s",
					 session->sources[i].probe->text,
					 status.problem ? status.problem : "all that it matches is excluded");
	}
	return NULL;
}

/* The engine watches the processes that have probes. A target counts even if it has none. */
static void watch_target(struct session *session, pid_t pid)
{
	struct procfs_stat stat;
	if (procfs_stat(pid, &stat))
		death_watch_add(engine_deaths(session->engine),
				session->recorders[CTF_DOMAIN_USER] ?: session->recorders[CTF_DOMAIN_KERNEL],
				pid, &stat, false);
}

static struct error *on_fork(struct launch *launch)
{
	struct session *session = launch->owner;
	process_set_admit(session->options->targets, launch->pid);
	watch_target(session, launch->pid);
	return start_kernel(session, launch->pid);
}

struct probing *session_probing(const struct session *session)
{
	return engine_probing(session->engine);
}

static struct error *reach_programs(struct session *session)
{
	return session->has_events
		       ? programs_start(engine_programs(session->engine), session->options->targets)
		       : NULL;
}

struct error *session_launch(struct session *session, struct launch *launch)
{
	process_set_admit_own_children(session->options->targets);
	TRY(reach_programs(session));
	launch->may_go_unprobed = !session->has_probes;
	launch->needs_no_probes = !reaches_user_space(session);
	launch->forked = on_fork;
	launch->owner = session;
	struct error *error = probing_launch(session_probing(session), launch);
	session->has_begun = !error;
	if (!error) {
		watch_target(session, launch->pid); /* again, for its new name */
		return NULL;
	}
	/* Sonde has killed the command itself, which is no news. */
	for_each_recorder(recorder, session)
		death_watch_forget(engine_deaths(session->engine), *recorder);
	return error;
}

/* A process that links libsonde is worth recording even if its USDT probes cannot be reached. */
static struct error *attach_if_allowed(struct session *session, pid_t pid)
{
	scoped_error struct error *error =
		probing_attach(session_probing(session), &(pid_list){ &pid, 1, 1 }, NULL);
	if (!error || error->kind == ERROR_USAGE || error->kind == ERROR_NOT_FOUND)
		return take(error);
	if (error->kind != ERROR_GONE)
		say("only the tracepoints of process %d are recorded, and no USDT probes: %s", pid,
		    error->message);
	return NULL;
}

static bool links_libsonde(struct session *session)
{
	scoped_vec pid_list pids = { 0 };
	process_set_list(session->options->targets, &pids);
	vec_for_each(pid, &pids) {
		if (programs_include(engine_programs(session->engine), *pid))
			return true;
	}
	return false;
}

static struct error *attach_user(struct session *session, const pid_list *pids)
{
	scoped_vec pid_list needed = { 0 };
	TRY(reach_programs(session));
	vec_for_each(pid, pids) {
		if (!session->has_probes && programs_include(engine_programs(session->engine), *pid))
			TRY(attach_if_allowed(session, *pid));
		else
			vec_push(&needed, *pid);
	}
	struct process_set *targets = session->options->targets;
	if (needed.count || !pids->count)
		TRY(probing_attach(session_probing(session), &needed, targets));
	scoped_error struct error *refusal = probing_attach_members(session_probing(session), targets);
	if (pids->count || (!session->has_probes && links_libsonde(session)))
		return NULL;
	return error_prefix(take(refusal), "no process of %s can be traced",
			    process_set_cgroups(targets)->items->path);
}

struct error *session_attach(struct session *session, const pid_list *pids)
{
	vec_for_each(pid, pids)
		watch_target(session, *pid);
	if (reaches_user_space(session))
		TRY(attach_user(session, pids));
	TRY(start_kernel(session, 0));
	engine_settle(session->engine);
	session->has_begun = true;
	return NULL;
}

uint64_t session_survey(struct session *session)
{
	return engine_survey(session->engine);
}

void session_list_targets(struct session *session, pid_list *pids)
{
	/* The kernel's events may be all that tells of an orphan. */
	if (session->recorders[CTF_DOMAIN_KERNEL])
		recorder_catch_up(session->recorders[CTF_DOMAIN_KERNEL]);
	process_set_list(session->options->targets, pids);
}

int session_descriptor(const struct session *session)
{
	return session->ended;
}

int session_death_descriptor(const struct session *session)
{
	return engine_deaths(session->engine)->ended;
}

void session_note_deaths(struct session *session)
{
	death_watch_collect(engine_deaths(session->engine));
	if (session->options->probing.follows_children)
		death_watch_add_forks(engine_deaths(session->engine), session->start_time);
}

void session_note_status(struct session *session, pid_t command, int status)
{
	death_watch_note(engine_deaths(session->engine), command, status);
}

struct error *session_stop(struct session *session)
{
	if (session->has_stopped || !session->engine)
		return NULL;
	session->has_stopped = true;
	/* One instant ends the recording in every process, however long it takes to leave them. */
	unattended_silence(session->unattended);
	for_each_recorder(recorder, session)
		engine_silence(*recorder);
	probing_leave(session_probing(session));
	struct error *first = unattended_finish(session->unattended, session->has_begun);
	for_each_recorder(recorder, session) {
		scoped_error struct error *error = recorder_switch(*recorder, false, NULL);
		first = first ? first : take(error);
	}
	return first;
}

void session_destroy(struct session *session)
{
	error_drop(session_stop(session));
	for_each_recorder(recorder, session)
		recorder_destroy(*recorder);
	if (session->unattended)
		unattended_destroy(session->unattended);
	scoped_close_at(&session->ended);
	if (session->engine)
		engine_destroy(session->engine);
	free(session->rules);
	free(session->scopes);
	free(session);
}

const struct unattended *session_unattended(const struct session *session)
{
	return session->unattended;
}

struct recorder_totals session_totals(const struct session *session)
{
	struct recorder_totals sum = { 0 };
	for_each_recorder(recorder, session) {
		struct recorder_totals totals = recorder_totals(*recorder);
		sum.recorded += totals.recorded;
		sum.buffered += totals.buffered;
		sum.lost += totals.lost;
		sum.skipped += totals.skipped;
	}
	return sum;
}

void session_list_gaps(const struct session *session, string_list *reasons)
{
	for_each_recorder(recorder, session)
		recorder_list_gaps(*recorder, reasons);
}

void session_list_deaths(const struct session *session, death_list *deaths)
{
	for_each_recorder(recorder, session)
		recorder_list_deaths(*recorder, deaths);
}

void session_scope_status(const struct session *session, size_t scope, struct rule_status *status)
{
	engine_rule_status(session->scopes[scope], status);
}

void session_source_status(const struct session *session, size_t source, struct rule_status *status)
{
	engine_rule_status(session->rules[source], status);
}
