#include "daemon/warnings.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/signal_name.h"
#include "daemon/streaming.h"

/* The most rules or processes that warnings name. The rest are only counted. */
#define MOST_NAMED 10

static char *problem_of(const struct daemon_rule *rule)
{
	scoped(rule_status_deinit) struct rule_status status = { 0 };
	if (rule->is_active)
		engine_rule_status(rule->running, &status);
	return xstrdup_or_null(status.problem);
}

void warn_of_problem(const struct daemon_rule *rule, struct call *call)
{
	scoped_free char *problem = problem_of(rule);
	if (problem)
		call_warn(call, "event '%s': %s", rule->name, problem);
}

void warn_of_kernel(const struct daemon_session *session, struct call *call)
{
	vec_for_each(channel, &session->channels) {
		scoped_free char *problem = recorder_problem((*channel)->recorder);
		if (problem && (*channel)->domain == CTF_DOMAIN_KERNEL)
			call_warn(call, "kernel channel '%s' records nothing: %s", (*channel)->name, problem);
	}
}

void warn_of_problems(const struct daemon_session *session, struct call *call)
{
	size_t count = 0;
	warn_of_kernel(session, call);
	vec_for_each(channel, &session->channels) {
		vec_for_each(rule, &(*channel)->rules) {
			scoped_free char *problem = problem_of(*rule);
			if (problem && count++ < MOST_NAMED)
				call_warn(call, "event '%s': %s", (*rule)->name, problem);
		}
	}
	if (count > MOST_NAMED)
		call_warn(call, "%zu more events have a problem; see 'sonde list'", count - MOST_NAMED);
}

struct reach {
	size_t unmatched;
	size_t partial;
	size_t approximate;
	struct id_list late;
	struct buffer late_names;
};

static char *why_unmatched(const struct daemon_rule *rule, const struct rule_status *status)
{
	if (status->problem)
		return xstrdup(status->problem);
	if (probe_use_is_kernel(rule->use))
		return xstrdup("the kernel has no such event; 'sonde list -k' shows those that it has");
	if (!rule->probe)
		return xstrdup("no program that it selects had such an event; 'sonde list -u' shows the "
			       "tracepoints, and a USDT probe needs --pid or 'sonde run'");
	const char *cure = "start the program with 'sonde run'";
	if (!rule->probe->object)
		return xformat("no process that it reaches has '%s'; %s, or name it with --pid",
			       rule->probe->text, cure);
	return xformat("no process that it reaches had %s loaded; %s%s", rule->probe->object, cure,
		       rule->is_in_library && !rule->all_processes
			       ? ", or use --pid, 'sonde track' or --all-processes"
			       : "");
}

static void review_scopes(const struct daemon_rule *rule, struct reach *reach, struct call *call)
{
	vec_for_each(scope, &rule->scopes) {
		scoped(rule_status_deinit) struct rule_status status = { 0 };
		engine_rule_status(scope->running, &status);
		if (!status.was_placed && reach->unmatched++ < MOST_NAMED)
			call_warn(call, "--within '%s' of event '%s' matched nothing: %s", scope->probe->text,
				  rule->name,
				  status.problem
					  ?: "no process that it reaches has that function; write OBJECT@ "
					     "before it, or use --pid or 'sonde run'");
	}
}

static void review(const struct daemon_rule *rule, struct reach *reach, struct call *call)
{
	scoped(rule_status_deinit) struct rule_status status = { 0 };
	if (rule->running)
		engine_rule_status(rule->running, &status);
	if (!status.was_placed && reach->unmatched++ < MOST_NAMED) {
		scoped_free char *why = why_unmatched(rule, &status);
		call_warn(call, "event '%s' matched nothing: %s", rule->name, why);
	}
	review_scopes(rule, reach, call);
	if (!rule->probe && status.was_placed && status.problem && reach->partial++ < MOST_NAMED)
		call_warn(call, "event '%s': %s", rule->name, status.problem);
	if (status.was_placed && status.count_note && reach->approximate++ < MOST_NAMED)
		call_warn(call, "the count of event '%s' is approximate: %s", rule->name, status.count_note);
	vec_for_each(process, &status.processes) {
		if (process->was_late && id_list_add(&reach->late, process->pid) &&
		    reach->late.ids.count <= MOST_NAMED)
			buffer_format(&reach->late_names, "%s%.*s (%d)", reach->late_names.size ? ", " : "",
				      (int)sizeof(process->name), process->name, process->pid);
	}
}

void warn_of_reach(const struct daemon_session *session, struct call *call)
{
	struct reach reach = { 0 };
	vec_for_each(channel, &session->channels) {
		vec_for_each(rule, &(*channel)->rules) {
			if ((*channel)->is_enabled && (*rule)->is_enabled)
				review(*rule, &reach, call);
		}
	}
	if (reach.unmatched > MOST_NAMED)
		call_warn(call, "%zu more events matched nothing; see 'sonde list'",
			  reach.unmatched - MOST_NAMED);
	if (reach.late.ids.count > MOST_NAMED)
		buffer_format(&reach.late_names, " and %zu more", reach.late.ids.count - MOST_NAMED);
	if (reach.late.ids.count)
		call_warn(call,
			  "reached late, so that their first moments are missing: %s; 'sonde run' starts a "
			  "program with the probes in place",
			  buffer_text(&reach.late_names));
	id_list_deinit(&reach.late);
	buffer_deinit(&reach.late_names);
}

static const char *cure_for_losses(const struct daemon_session *session, const struct daemon_channel *channel)
{
	scoped_free char *problem = recorder_problem(channel->recorder);
	if (problem || channel->settings.blocks_forever)
		return "";
	if (channel->settings.overwrites || !session->output || channel->domain == CTF_DOMAIN_KERNEL)
		return "; try a filter, or a larger --subbuf-size";
	return "; try a filter, a larger --subbuf-size, or --blocking-timeout";
}

static void warn_of_deaths(const struct daemon_session *session, struct call *call)
{
	scoped_vec death_list deaths = { 0 };
	scoped(id_list_deinit) struct id_list pids = { 0 };
	char name[SIGNAL_NAME_SIZE];
	vec_for_each(channel, &session->channels)
		recorder_list_deaths((*channel)->recorder, &deaths);
	vec_for_each(death, &deaths) {
		if (id_list_add(&pids, death->pid) && pids.ids.count <= MOST_NAMED)
			call_warn(call, "process %d (%s) was killed by %s", death->pid, death->name,
				  signal_name(death->signal, name));
	}
	if (pids.ids.count > MOST_NAMED)
		call_warn(call, "%zu more processes were killed; see the events 'sonde:killed'",
			  pids.ids.count - MOST_NAMED);
}

void warn_of_losses(const struct daemon_session *session, struct call *call)
{
	warn_of_deaths(session, call);
	vec_for_each(each, &session->channels) {
		const struct daemon_channel *channel = *each;
		struct recorder_totals totals = recorder_totals(channel->recorder);
		/* A flight recorder is meant to write over its past. */
		bool is_expected = !session->output && channel->settings.overwrites;
		if (totals.lost > channel->lost_when_cleared && !is_expected)
			call_warn(call, "%" PRIu64 " events were lost in channel '%s'%s",
				  totals.lost - channel->lost_when_cleared, channel->name,
				  cure_for_losses(session, channel));
		streaming_warn_of_losses(session, channel, call);
		scoped(string_list_deinit) string_list gaps = { 0 };
		recorder_list_gaps(channel->recorder, &gaps);
		vec_for_each(reason, &gaps)
			call_warn(call, "gap in channel '%s': %s", channel->name, *reason);
	}
}
