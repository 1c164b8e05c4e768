#include "cli/sessions/describe.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cli/sessions/control.h"
#include "cli/sessions/loglevel.h"

#define BLANK_LINE() tell("%s", "")

/* Prints LABEL and the values that `getter` returns for 0, 1 and so on until `end`, if there are any. */
#define TELL_ALL(label, format, end, getter, ...)                                                  \
	do {                                                                                       \
		scoped(buffer_deinit) struct buffer all = { 0 };                                   \
		for (size_t at = 0; getter(__VA_ARGS__, at) != (end); at++)                        \
			buffer_format(&all, "%s" format, at ? ", " : "", getter(__VA_ARGS__, at)); \
		if (all.size)                                                                      \
			tell("%s%s", label, buffer_text(&all));                                    \
	} while (0)

static const char *state_name(bool is_enabled)
{
	return is_enabled ? "enabled" : "disabled";
}

static void tell_text(const char *label, const char *text)
{
	if (text)
		tell("%s%s", label, text);
}

/* Prints the text `zero` in place of an amount of 0, unless that text is NULL. */
static void tell_amount(const char *label, uint64_t amount, const char *unit, const char *zero)
{
	if (amount || !zero)
		tell("%s%" PRIu64 "%s", label, amount, unit);
	else
		tell("%s%s", label, zero);
}

static void describe_process(const struct sonde_ctl_process *process)
{
	uint64_t sites = sonde_ctl_process_sites(process);
	tell("          Process %" PRIu64 " (%s): %" PRIu64 " site%s%s%s", sonde_ctl_process_pid(process),
	     sonde_ctl_process_name(process), sites, sites == 1 ? "" : "s",
	     sonde_ctl_process_was_late(process) ? ", reached late" : "",
	     sonde_ctl_process_is_alive(process) ? "" : ", exited");
}

static void describe_rule(const struct sonde_ctl_rule *rule)
{
	scoped(buffer_deinit) struct buffer level = { 0 };
	enum sonde_ctl_level_match match = sonde_ctl_rule_level_match(rule);
	if (match)
		buffer_format(&level, " (loglevel %s TRACE_%s (%" PRIu64 "))",
			      match == SONDE_CTL_LEVEL_ONLY ? "==" : "<=",
			      loglevel_name(sonde_ctl_rule_loglevel(rule)), sonde_ctl_rule_loglevel(rule));
	tell("      %s%s (type: %s) [%s]", sonde_ctl_rule_name(rule), buffer_text(&level),
	     sonde_ctl_rule_type_name(rule), state_name(sonde_ctl_rule_is_enabled(rule)));
	tell_text("          Probe: ", sonde_ctl_rule_probe(rule));
	tell_text("          Filter: ", sonde_ctl_rule_filter(rule));
	TELL_ALL("          Excluding: ", "%s", NULL, sonde_ctl_rule_exclusion, rule);
	TELL_ALL("          Within: ", "%s", NULL, sonde_ctl_rule_within, rule);
	if (sonde_ctl_rule_depth(rule))
		tell("          Depth: %" PRIu64, sonde_ctl_rule_depth(rule));
	if (sonde_ctl_rule_sample(rule))
		tell("          Sample: one in %" PRIu64, sonde_ctl_rule_sample(rule));
	if (sonde_ctl_rule_rate(rule))
		tell("          Rate: at most %" PRIu64 " a second", sonde_ctl_rule_rate(rule));
	TELL_ALL("          Only in: ", "%" PRId64, -1, sonde_ctl_rule_pid, rule);
	if (sonde_ctl_rule_no_children(rule))
		tell("          Without descendants");
	TELL_ALL("          Only in cgroups: ", "%s", NULL, sonde_ctl_rule_cgroup, rule);
	if (sonde_ctl_rule_all_processes(rule))
		tell("          In all processes");
	TELL_ALL("          Contexts: ", "%s", NULL, sonde_ctl_rule_context, rule);
	scoped_free char *skipped = sonde_ctl_rule_sample(rule) || sonde_ctl_rule_rate(rule)
					    ? xformat(", skipped: %" PRIu64, sonde_ctl_rule_skipped(rule))
					    : NULL;
	tell("          Hits: %s%" PRIu64 ", lost: %" PRIu64 "%s", sonde_ctl_rule_count_note(rule) ? "~" : "",
	     sonde_ctl_rule_hits(rule), sonde_ctl_rule_lost(rule), skipped ? skipped : "");
	tell_text("          Approximate: ", sonde_ctl_rule_count_note(rule));
	tell_text("          Pending until this is loaded: ", sonde_ctl_rule_pending(rule));
	tell_text("          Problem: ", sonde_ctl_rule_problem(rule));
	size_t listed = 0;
	for (; sonde_ctl_rule_process(rule, listed); listed++)
		describe_process(sonde_ctl_rule_process(rule, listed));
	if (listed < sonde_ctl_rule_process_count(rule))
		tell("          Processes not listed: %" PRIu64, sonde_ctl_rule_process_count(rule) - listed);
}

static void describe_attributes(const struct sonde_ctl_channel *channel)
{
	bool overwrites = sonde_ctl_channel_overwrite(channel);
	uint64_t timeout = sonde_ctl_channel_blocking_timeout(channel);
	uint64_t file_size = sonde_ctl_channel_tracefile_size(channel);
	tell("    Attributes:");
	tell("      Event-loss mode:  %s", overwrites ? "overwrite" : "discard");
	tell_amount("      Sub-buffer size:  ", sonde_ctl_channel_subbuf_size(channel), " bytes", NULL);
	tell_amount("      Sub-buffer count: ", sonde_ctl_channel_num_subbuf(channel), "", NULL);
	tell_amount("      Switch timer:     ", sonde_ctl_channel_switch_timer(channel), " us", "inactive");
	tell_amount("      Read timer:       ", sonde_ctl_channel_read_timer(channel), " us", "inactive");
	if (timeout == SONDE_CTL_FOREVER)
		tell("      Blocking timeout: infinite");
	else if (!overwrites && sonde_ctl_channel_domain(channel) == SONDE_CTL_USER)
		tell_amount("      Blocking timeout: ", timeout, " us", NULL);
	tell_amount("      Trace file count: ", sonde_ctl_channel_tracefile_count(channel), " per stream",
		    file_size ? "unlimited" : "1 per stream");
	tell_amount("      Trace file size:  ", file_size, " bytes", "unlimited");
	TELL_ALL("      Only in:          ", "%" PRId64, -1, sonde_ctl_channel_pid, channel);
	if (sonde_ctl_channel_no_children(channel))
		tell("      Descendants:      left out");
	TELL_ALL("      Only in cgroups:  ", "%s", NULL, sonde_ctl_channel_cgroup, channel);
	TELL_ALL("      Contexts:         ", "%s", NULL, sonde_ctl_channel_context, channel);
}

static void describe_channel(const struct sonde_ctl_channel *channel)
{
	tell("- %s: [%s]", sonde_ctl_channel_name(channel),
	     state_name(sonde_ctl_channel_is_enabled(channel)));
	BLANK_LINE();
	describe_attributes(channel);
	BLANK_LINE();
	tell("    Statistics:");
	tell_amount("      Recorded events:  ", sonde_ctl_channel_recorded(channel), "", NULL);
	tell_amount("      Discarded events: ", sonde_ctl_channel_lost(channel), "", NULL);
	if (sonde_ctl_channel_skipped(channel))
		tell_amount("      Skipped events:   ", sonde_ctl_channel_skipped(channel), "", NULL);
	if (sonde_ctl_channel_waiting(channel))
		tell_amount("      Not yet at relay: ", sonde_ctl_channel_waiting(channel),
			    " of the recorded", NULL);
	if (sonde_ctl_channel_doubtful(channel))
		tell_amount("      May have arrived: ", sonde_ctl_channel_doubtful(channel),
			    " of the discarded", NULL);
	tell_text("      Problem:          ", sonde_ctl_channel_problem(channel));
	BLANK_LINE();
	tell("    Recording event rules:");
	for (size_t i = 0; sonde_ctl_channel_rule(channel, i); i++)
		describe_rule(sonde_ctl_channel_rule(channel, i));
	if (!sonde_ctl_channel_rule(channel, 0))
		tell("      None");
	BLANK_LINE();
}

static const struct domain {
	const char *heading;
	bool (*tracks_all)(const struct sonde_ctl_session *session, enum sonde_ctl_attribute attribute);
	int64_t (*tracked)(const struct sonde_ctl_session *session, enum sonde_ctl_attribute attribute,
			   size_t index);
} domains[] = {
	[SONDE_CTL_USER] = { "User space", sonde_ctl_session_tracks_all, sonde_ctl_session_tracked },
	[SONDE_CTL_KERNEL] = { "Linux kernel", sonde_ctl_session_kernel_tracks_all,
			       sonde_ctl_session_kernel_tracked },
};

static void describe_tracked(const struct sonde_ctl_session *session, enum sonde_ctl_domain domain)
{
	static const struct {
		const char *label;
		bool is_always_told;
	} rows[] = {
		[SONDE_CTL_PID] = { "  Process IDs:          ", false },
		[SONDE_CTL_VPID] = { "  Virtual process IDs:  ", true },
		[SONDE_CTL_UID] = { "  User IDs:             ", false },
		[SONDE_CTL_VUID] = { "  Virtual user IDs:     ", true },
		[SONDE_CTL_GID] = { "  Group IDs:            ", false },
		[SONDE_CTL_VGID] = { "  Virtual group IDs:    ", true },
	};
	tell("Tracked process attributes");
	for (enum sonde_ctl_attribute i = 0; i < COUNT_OF(rows); i++) {
		if (domains[domain].tracks_all(session, i))
			tell_text(rows[i].label,
				  rows[i].is_always_told || domain == SONDE_CTL_KERNEL ? "all" : NULL);
		else if (domains[domain].tracked(session, i, 0) < 0)
			tell_text(rows[i].label, "none");
		else
			TELL_ALL(rows[i].label, "%" PRId64, -1, domains[domain].tracked, session, i);
	}
	BLANK_LINE();
}

static void describe_schedules(const struct sonde_ctl_session *session)
{
	uint64_t timer = sonde_ctl_session_rotation_timer(session);
	uint64_t size = sonde_ctl_session_rotation_size(session);
	if (!timer && !size)
		return;
	tell("Automatic rotation schedules:");
	if (timer)
		tell_amount("    timer period: ", timer, " us", NULL);
	if (size)
		tell_amount("    size threshold: ", size, " bytes", NULL);
	BLANK_LINE();
}

void describe_heading(const char *title, const struct sonde_ctl_session *session)
{
	bool is_snapshot = sonde_ctl_session_is_snapshot(session);
	tell("%s [%s%s]", title, sonde_ctl_session_is_active(session) ? "active" : "inactive",
	     is_snapshot ? " snapshot" : "");
	if (!is_snapshot)
		tell_text("    Trace output: ", sonde_ctl_session_output(session));
	if (texts_are_equal(sonde_ctl_session_trace_format(session), "ctf-2"))
		tell("    Trace format: CTF 2");
	if (sonde_ctl_session_live_timer(session))
		tell_amount("    Live timer interval: ", sonde_ctl_session_live_timer(session), " us", NULL);
	BLANK_LINE();
}

bool describe_shows(const struct description *shown, const struct sonde_ctl_channel *channel)
{
	return (sonde_ctl_channel_domain(channel) == SONDE_CTL_KERNEL ? shown->has_kernel
								      : shown->has_user) &&
	       (!shown->channel || !strcmp(shown->channel, sonde_ctl_channel_name(channel)));
}

bool describe_uses_domain(const struct sonde_ctl_session *session, enum sonde_ctl_domain domain)
{
	bool is_used = false;
	for (size_t i = 0; sonde_ctl_session_channel(session, i); i++)
		is_used |= sonde_ctl_channel_domain(sonde_ctl_session_channel(session, i)) == domain;
	for (enum sonde_ctl_attribute i = 0; i <= SONDE_CTL_VGID; i++)
		is_used |= !domains[domain].tracks_all(session, i);
	return is_used;
}

bool describe_buffers_per_process(const struct sonde_ctl_session *session)
{
	bool is_per_process = false;
	for (size_t i = 0; sonde_ctl_session_channel(session, i); i++)
		is_per_process |= sonde_ctl_channel_buffers_pid(sonde_ctl_session_channel(session, i));
	return is_per_process;
}

static void describe_domain(const struct sonde_ctl_session *session, enum sonde_ctl_domain domain,
			    const struct description *shown)
{
	tell("=== Domain: %s ===", domains[domain].heading);
	BLANK_LINE();
	if (domain == SONDE_CTL_USER) {
		tell("Buffering scheme: per-%s", describe_buffers_per_process(session) ? "process" : "user");
		BLANK_LINE();
	}
	describe_tracked(session, domain);
	tell("Channels:");
	tell("-------------");
	bool has_any = false;
	const struct sonde_ctl_channel *each;
	for (size_t i = 0; (each = sonde_ctl_session_channel(session, i)); i++) {
		if (sonde_ctl_channel_domain(each) == domain && describe_shows(shown, each)) {
			describe_channel(each);
			has_any = true;
		}
	}
	if (!has_any)
		tell("None");
}

void describe_session(const struct sonde_ctl_session *session, const struct description *shown)
{
	describe_schedules(session);
	if (shown->has_kernel)
		describe_domain(session, SONDE_CTL_KERNEL, shown);
	if (shown->has_user)
		describe_domain(session, SONDE_CTL_USER, shown);
}
