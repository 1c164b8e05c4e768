/* enable-channel and disable-channel. */
#include <inttypes.h>
#include <string.h>

#include "cli/sessions/flags.h"
#include "cli/sessions/xml/mi.h"

struct channel_flags {
	bool discard, overwrite, buffers_uid, buffers_pid, buffers_global;
	const char *subbuf_size, *num_subbuf, *tracefile_size, *tracefile_count;
	const char *switch_timer, *read_timer, *blocking_timeout, *output;
};

static int round_up(const char *name, const char *text, uint64_t *value)
{
	if (!text)
		return 0;
	if (!*value || *value > (uint64_t)1 << 62)
		return complain("--%s cannot be %s", name, text);
	uint64_t power = 1;
	while (power < *value)
		power *= 2;
	if (power != *value)
		complain("--%s %s is rounded up to %" PRIu64 ", a power of two", name, text, power);
	*value = power;
	return 0;
}

static int read_settings(const struct channel_flags *given, struct sonde_ctl_channel_options *options)
{
	if (given->discard && given->overwrite)
		return complain("give --discard or --overwrite, not both");
	if (given->output && strcmp(given->output, "mmap") != 0 && strcmp(given->output, "splice") != 0)
		return complain("--output is mmap or splice, not '%s'", given->output);
	if (given->buffers_uid && given->buffers_pid)
		return complain("give --buffers-uid or --buffers-pid, not both");
	options->buffers_pid = given->buffers_pid;
	if (given->discard || given->overwrite)
		options->when_full = given->discard ? SONDE_CTL_FULL_DISCARD : SONDE_CTL_FULL_OVERWRITE;
	OR_EXIT(flag_size("subbuf-size", given->subbuf_size, &options->subbuf_size));
	OR_EXIT(round_up("subbuf-size", given->subbuf_size, &options->subbuf_size));
	OR_EXIT(flag_count("num-subbuf", given->num_subbuf, &options->num_subbuf));
	OR_EXIT(round_up("num-subbuf", given->num_subbuf, &options->num_subbuf));
	OR_EXIT(flag_size("tracefile-size", given->tracefile_size, &options->tracefile_size));
	OR_EXIT(flag_count("tracefile-count", given->tracefile_count, &options->tracefile_count));
	OR_EXIT(flag_time("switch-timer", given->switch_timer, &options->switch_timer));
	OR_EXIT(flag_time("read-timer", given->read_timer, &options->read_timer));
	if (!given->blocking_timeout || strcmp(given->blocking_timeout, "inf") != 0)
		return flag_time("blocking-timeout", given->blocking_timeout, &options->blocking_timeout);
	options->blocking_timeout = SONDE_CTL_FOREVER;
	return 0;
}

static int need_channels(struct controller *control)
{
	OR_EXIT(control_need_domain(control));
	if (!control->words[0])
		return complain("%s needs a channel's name", control->command->name);
	return control_need_session(control, NULL);
}

static int enable_one(struct controller *control, const char *name, void *options)
{
	static const struct outcome outcomes[] = {
		{ SONDE_CTL_EXISTS, STATUS_WARNING },
		{ SONDE_CTL_ALREADY_ENABLED, STATUS_WARNING },
		{ SONDE_CTL_OK, EXIT_FAILURE },
	};
	int status = control_report(
		control, sonde_ctl_enable_channel(control->ctl, control->session, name, options), outcomes);
	mi_channel(control, name, true, !status);
	OR_EXIT(status);
	tell("%s channel %s enabled for session %s", control_domain_word(control), name, control->session);
	return 0;
}

static int enable(struct controller *control)
{
	struct channel_flags given = { 0 };
	scoped(target_flags_deinit) struct target_flags targets = { 0 };
	const struct flag flags[] = {
		SESSION_FLAG(control),
		DOMAIN_FLAGS(control),
		{ "discard", 0, FLAG_SWITCH, .target = &given.discard },
		{ "overwrite", 0, FLAG_SWITCH, .target = &given.overwrite },
		{ "subbuf-size", 0, FLAG_TEXT, .target = &given.subbuf_size },
		{ "num-subbuf", 0, FLAG_TEXT, .target = &given.num_subbuf },
		{ "switch-timer", 0, FLAG_TEXT, .target = &given.switch_timer },
		{ "read-timer", 0, FLAG_TEXT, .target = &given.read_timer },
		{ "blocking-timeout", 0, FLAG_TEXT, .target = &given.blocking_timeout },
		{ "tracefile-size", 'C', FLAG_TEXT, .target = &given.tracefile_size },
		{ "tracefile-count", 'W', FLAG_TEXT, .target = &given.tracefile_count },
		TARGET_FLAGS(&targets),
		{ "output", 0, FLAG_TEXT, .target = &given.output },
		{ "buffers-uid", 0, FLAG_SWITCH, .target = &given.buffers_uid },
		{ "buffers-pid", 0, FLAG_SWITCH, .target = &given.buffers_pid },
		{ "buffers-global", 0, FLAG_SWITCH, .target = &given.buffers_global },
		{ "monitor-timer", 0, FLAG_LACKING,
		  .target = "its triggers look at every channel 50 times a second" },
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 1));
	OR_EXIT(flag_targets(control, &targets));
	struct sonde_ctl_channel_options options = { .size = sizeof(options),
						     .pids = targets.pids.items,
						     .pid_count = targets.pids.count,
						     .cgroups = targets.folders.items,
						     .no_children = targets.has_no_children };
	OR_EXIT(read_settings(&given, &options));
	if (control->is_kernel_domain ? given.buffers_uid : given.buffers_global)
		return complain("--buffers-global goes with -k, and --buffers-uid with -u");
	OR_EXIT(need_channels(control));
	return control_for_each(control, control->words[0], enable_one, &options);
}

static int disable_one(struct controller *control, const char *name, void *context)
{
	(void)context;
	int status = control_report(control, sonde_ctl_disable_channel(control->ctl, control->session, name),
				    NULL);
	mi_channel(control, name, false, !status);
	if (status)
		return STATUS_WARNING;
	tell("%s channel %s disabled for session %s", control_domain_word(control), name, control->session);
	return 0;
}

static int disable(struct controller *control)
{
	const struct flag flags[] = { SESSION_FLAG(control), DOMAIN_FLAGS(control), { 0 } };
	OR_EXIT(flags_parse(control, flags, 1));
	OR_EXIT(need_channels(control));
	return control_for_each(control, control->words[0], disable_one, NULL);
}

const struct command enable_channel_command = {
	.name = "enable-channel",
	.summary = "make a set of buffers, or enable one again",
	.help = "Usage: sonde enable-channel (-u | -k) CHANNEL[,CHANNEL...] [OPTION...]\n\n"
		"A channel has a buffer for each CPU, and rules that fill them. It can be added while "
		"recording.\n\n"
		"  -s, --session SESSION        instead of the current one\n"
		"      --pid PID[,PID...]       record only these processes and their descendants\n"
		"      --no-children            but not their descendants\n"
		"      --cgroup PATH, --unit NAME, --container ID  only the processes of that cgroup\n"
		"      --subbuf-size SIZE       512k by default, 1M with -k; rounded up to a power of two\n"
		"      --num-subbuf COUNT       4 by default; rounded up to a power of two\n"
		"      --discard                when full, drop new events (the default)\n"
		"      --overwrite              when full, drop the oldest (the default for snapshots)\n"
		"      --blocking-timeout TIME  with -u: when full, wait this long for room; 'inf' never "
		"drops\n"
		"      --switch-timer TIME      write part-filled sub-buffers this often\n"
		"      --read-timer TIME        look for full sub-buffers this often\n"
		"  -C, --tracefile-size SIZE    begin a new file at this size\n"
		"  -W, --tracefile-count COUNT  keep this many files for each CPU\n"
		"      --buffers-pid            with -u: as LTTng's; tracepoints have such buffers anyway\n"
		"      --buffers-uid, --buffers-global, --output mmap|splice  accepted; they change "
		"nothing\n\n"
		"SIZE is like 4096, 64k or 1M. TIME is microseconds, or like 50ms, 10s or 2m.\n\n"
		"Example:\n"
		"  sonde enable-channel -u big --subbuf-size=4M --num-subbuf=8 --pid=4242\n",
	.control = enable,
};

const struct command disable_channel_command = {
	.name = "disable-channel",
	.summary = "switch off all of a channel's rules",
	.help = "Usage: sonde disable-channel (-u | -k) CHANNEL[,CHANNEL...] [-s SESSION]\n\n"
		"The channel records nothing until 'sonde enable-channel' names it again.\n",
	.control = disable,
};
