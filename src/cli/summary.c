#include "cli/summary.h"

#include <inttypes.h>

#include "base/signal_name.h"

#define DEATHS_LISTED 10
#define PROCESSES_LISTED 10

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static char *describe_targets(const struct request *request)
{
	const cgroup_list *cgroups = process_set_cgroups(request->session.targets);
	scoped_vec pid_list pids = { 0 };
	process_set_list(request->session.targets, &pids);
	if (cgroups->count)
		return xformat("%zu process%s of %s%s", pids.count, pids.count == 1 ? "" : "es",
			       cgroups->items->path, cgroups->count > 1 ? " and other cgroups" : "");
	size_t count = request->pids.count;
	vec_for_each(named, &request->pids)
		vec_remove_if(pid, &pids, *pid == *named);
	scoped_free char *others =
		pids.count ? xformat(" and %zu descendant%s", pids.count, plural(pids.count)) : xstrdup("");
	return !count	    ? xstrdup("every process")
	       : count == 1 ? xformat("process %d%s", request->pids.items[0], others)
			    : xformat("%zu processes%s", count, others);
}

char *summary_name_processes(const pid_list *pids)
{
	scoped(buffer_deinit) struct buffer names = { 0 };
	for (size_t i = 0; i < MIN(pids->count, PROCESSES_LISTED); i++) {
		struct procfs_stat stat = { .name = "ended" };
		procfs_stat(pids->items[i], &stat);
		buffer_format(&names, "%s%d (%s)", i ? ", " : "", pids->items[i], stat.name);
	}
	if (pids->count > PROCESSES_LISTED)
		buffer_format(&names, " and %zu more", pids->count - PROCESSES_LISTED);
	return buffer_take_text(&names);
}

void summary_announce(const struct request *request, const struct session *session)
{
	size_t sites = 0;
	/* The command is running by now, and its stderr should not be cluttered. */
	if (request->command)
		return;
	for (size_t i = 0; i < request->sources.count; i++) {
		const struct probe *probe = request->sources.items[i].probe;
		scoped(rule_status_deinit) struct rule_status status = { 0 };
		size_t placed = 0;
		session_source_status(session, i, &status);
		vec_for_each(process, &status.processes)
			placed = MAX(placed, process->sites);
		if (!placed && probe->object && !probe_use_is_kernel(request->sources.items[i].use))
			say("'%s' waits for %s to be loaded", probe->text, probe->object);
		else if (!status.was_placed && !status.problem &&
			 request->sources.items[i].use == PROBE_ON_EVENTS)
			say("'%s' waits for such an event to be loaded; 'sonde probe -p PID --events' lists "
			    "those that are",
			    probe->place.symbol);
		sites += placed;
	}
	for (size_t i = 0; i < request->scopes.count; i++) {
		scoped(rule_status_deinit) struct rule_status status = { 0 };
		const struct probe *scope = request->scopes.items[i];
		session_scope_status(session, i, &status);
		if (!status.was_placed && scope->object)
			say("--within '%s' waits for %s to be loaded", scope->text, scope->object);
	}
	scoped_free char *where = describe_targets(request);
	scoped_free char *user =
		request->has_domain[CTF_DOMAIN_USER] ? xformat(" at %zu site%s", sites, plural(sites)) : NULL;
	const char *kernel = !request->has_domain[CTF_DOMAIN_KERNEL] ? ""
			     : user				     ? " and in the kernel"
								     : " in the kernel";
	say("tracing %s%s%s%s", where, user ? user : "", kernel, request->duration ? "" : "; Ctrl-C ends it");
}

static char *why_none(const struct request *request, const struct session_source *source,
		      const struct rule_status *outcome, bool any_lost)
{
	const struct probe *probe = source->probe;
	if (!outcome->was_placed && outcome->problem)
		return xstrdup(outcome->problem);
	if (!outcome->was_placed && source->use == PROBE_ON_EVENTS)
		return xstrdup("no event has such a name; 'sonde probe --events' lists them");
	if (!outcome->was_placed)
		return probe->object ? xformat("%s was never loaded; check its name", probe->object)
				     : xstrdup("the program ended before it was loaded");
	if (outcome->is_shared)
		return xstrdup("events that another source matches too are recorded once, and counted there");
	return xformat("it was in place but never reached%s%s%s%s%s",
		       request->scopes.count ? " within the scope" : "",
		       probe_use_is_kernel(source->use) && !request->session.all_processes
			       ? " by the traced processes (-a takes all)"
			       : "",
		       probe->filter ? ", or its filter rejected every hit" : "",
		       probe->place.at_return ? ", or no call returned" : "",
		       any_lost ? ", or its events were lost" : "");
}

/* Prints each gap, and returns the words about losses for the summary's last line. */
static char *sum_up_losses(const struct session *session, struct recorder_totals total, bool is_sampled)
{
	scoped(string_list_deinit) string_list gaps = { 0 };
	session_list_gaps(session, &gaps);
	vec_for_each(reason, &gaps)
		say("gap: %s", *reason);
	scoped_free char *lost = gaps.count && !total.lost
					 ? xstrdup("an unknown number")
					 : xformat("%s%" PRIu64, gaps.count ? "at least " : "", total.lost);
	return total.skipped || is_sampled ? xformat("%s lost, %" PRIu64 " skipped", lost, total.skipped)
					   : xformat("%s lost", lost);
}

static void tell_of_scopes(const struct request *request, const struct session *session)
{
	for (size_t i = 0; i < request->scopes.count; i++) {
		const struct session_source scope = { request->scopes.items[i], .use = PROBE_ON_CALLS };
		scoped(rule_status_deinit) struct rule_status outcome = { 0 };
		session_scope_status(session, i, &outcome);
		scoped_free char *why =
			outcome.was_placed ? NULL : why_none(request, &scope, &outcome, false);
		if (why)
			say("--within '%s' was never in place: %s", scope.probe->text, why);
	}
}

static void tell_of_deaths(const struct session *session)
{
	scoped_vec death_list deaths = { 0 };
	char name[SIGNAL_NAME_SIZE];
	session_list_deaths(session, &deaths);
	size_t first = deaths.count - MIN(deaths.count, DEATHS_LISTED);
	if (first)
		say("the events 'sonde:killed' tell of more processes than these");
	for (size_t i = first; i < deaths.count; i++) {
		const struct death *death = &deaths.items[i];
		say("process %d (%s) was killed by %s", death->pid, death->name,
		    signal_name(death->signal, name));
	}
}

static void tell_of_triggers(const struct request *request, const struct session *session)
{
	const struct session_trigger *stopped_by = unattended_totals(session_unattended(session)).stopped_by;
	for (size_t i = 0; i < request->triggers.count; i++) {
		const struct session_trigger *trigger = &request->triggers.items[i];
		const char *option = trigger->action == TRIGGER_STOP ? "--stop-on" : "--snapshot-on";
		scoped(rule_status_deinit) struct rule_status outcome = { 0 };
		if (trigger == stopped_by)
			say("%s '%s' has ended the recording", option,
			    trigger->probe ? trigger->probe->text : CTF_DEATH_NAME);
		if (!trigger->probe)
			continue;
		unattended_trigger_status(session_unattended(session), i, &outcome);
		if (outcome.recorded || outcome.lost)
			continue;
		struct request unscoped = { 0 };
		scoped_free char *why =
			why_none(&unscoped, &(struct session_source){ trigger->probe, .use = trigger->use },
				 &outcome, false);
		say("%s '%s' never fired: %s", option, trigger->probe->text, why);
	}
}

static void tell_of_removals(const struct session *session)
{
	struct unattended_totals totals = unattended_totals(session_unattended(session));
	if (totals.removed_events)
		say("the oldest %" PRIu64 " recorded events were removed, to keep within --max-size",
		    totals.removed_events);
}

static void tell_of_snapshots(const struct session *session, const char *folder)
{
	struct unattended_totals totals = unattended_totals(session_unattended(session));
	if (totals.passed_over)
		say("%" PRIu64 " hit%s came too fast to get a snapshot; try a narrower filter",
		    totals.passed_over, plural(totals.passed_over));
	if (totals.removed)
		say("%" PRIu64 " snapshot%s removed to bound the disk; the first and the newest are kept",
		    totals.removed, totals.removed == 1 ? " was" : "s were");
	if (totals.snapshots)
		say("%" PRIu64 " snapshot%s in %s", totals.snapshots - totals.removed,
		    totals.snapshots - totals.removed == 1 ? " is" : "s are", folder);
	else
		say("no snapshot was written");
}

void summary_print(const struct request *request, const struct session *session, const char *folder)
{
	struct recorder_totals total = session_totals(session);
	bool is_sampled = false;
	tell_of_deaths(session);
	tell_of_scopes(request, session);
	tell_of_triggers(request, session);
	for (size_t i = 0; i < request->sources.count; i++) {
		const struct session_source *source = &request->sources.items[i];
		scoped(rule_status_deinit) struct rule_status outcome = { 0 };
		session_source_status(session, i, &outcome);
		bool is_approximate = outcome.was_placed && outcome.count_note;
		scoped_free char *why = is_approximate ? take(outcome.count_note)
					: outcome.recorded || outcome.skipped
						? NULL
						: why_none(request, source, &outcome, total.lost);
		scoped_free char *skipped =
			outcome.skipped ? xformat(", and %" PRIu64 " skipped", outcome.skipped) : NULL;
		is_sampled |= source->sample || source->rate;
		/* A count would be only of what the buffers hold at the end. */
		bool is_told = why || !unattended_takes_snapshots(&request->session.unattended);
		if (is_told)
			say("%s%" PRIu64 " event%s from '%s'%s%s%s", is_approximate ? "~" : "",
			    outcome.recorded, plural(outcome.recorded), source->probe->text,
			    skipped ? skipped : "", why ? ": " : "", why ? why : "");
		if ((source->use == PROBE_ON_EVENTS || probe_use_is_kernel(source->use)) &&
		    outcome.was_placed && outcome.problem)
			say("%s", outcome.problem);
	}
	scoped_free char *reads = probing_describe_reads(session_probing(session));
	if (reads)
		say("%s", reads);
	scoped_free char *lost = sum_up_losses(session, total, is_sampled);
	if (unattended_takes_snapshots(&request->session.unattended))
		return tell_of_snapshots(session, folder);
	tell_of_removals(session);
	const char *cure = !total.lost || request->session.recorder.mode == CHANNEL_BLOCKING ? ""
			   : request->session.recorder.mode == CHANNEL_OVERWRITE
				   ? " (a larger --buffer-size keeps more)"
			   : request->has_domain[CTF_DOMAIN_KERNEL]
				   ? " (try a filter or a larger --buffer-size)"
				   : " (try a filter, a larger --buffer-size or --blocking)";
	say("%" PRIu64 " recorded, %s%s%s%s", total.recorded, lost, cure, folder ? "; the trace is in " : "",
	    folder ? folder : "");
}

void summary_print_failure(const struct session *session, const struct error *error, const char *folder)
{
	say("the recording has ended early: %s; what was written until then is whole, and the rest is lost%s",
	    error->message,
	    error->kind == ERROR_NOT_READY ? "" : "; make room, or choose another place with -o");
	/* `trace` counts events some time before it prints them, so its totals would be too high. */
	if (!folder)
		return;
	struct recorder_totals total = session_totals(session);
	scoped_free char *lost = sum_up_losses(session, total, false);
	say("%" PRIu64 " recorded, %s; the trace is in %s", total.recorded, lost, folder);
}
