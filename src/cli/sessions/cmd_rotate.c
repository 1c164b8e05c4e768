/* rotate, enable-rotation and disable-rotation. */
#include <inttypes.h>

#include "cli/sessions/flags.h"
#include "cli/sessions/xml/mi.h"

static const char *const schedule_names[] = {
	[SONDE_CTL_BY_TIME] = "periodic", [SONDE_CTL_BY_SIZE] = "size-based"
};

static int rotate(struct controller *control)
{
	const struct flag flags[] = { { "no-wait", 'n', FLAG_SWITCH, .target = NULL }, { 0 } };
	OR_EXIT(flags_parse(control, flags, 1));
	OR_EXIT(control_need_session(control, control->words[0]));
	const char *archive = NULL;
	OR_EXIT(control_report(control, sonde_ctl_rotate(control->ctl, control->session, &archive), NULL));
	tell("Trace chunk archive for session %s is now readable at %s", control->session, archive);
	mi_rotated(control->session, archive);
	return 0;
}

static int enable_one(const struct controller *control, enum sonde_ctl_schedule schedule, uint64_t every)
{
	enum sonde_ctl_code code = sonde_ctl_enable_rotation(control->ctl, control->session, schedule, every);
	mi_schedule(control->session, schedule, every, !code);
	OR_EXIT(control_report(control, code, NULL));
	tell("Enabled %s rotations every %" PRIu64 " %s on session %s", schedule_names[schedule], every,
	     schedule == SONDE_CTL_BY_TIME ? "us" : "bytes written", control->session);
	return 0;
}

static int enable(struct controller *control)
{
	const char *timer = NULL, *size = NULL;
	const struct flag flags[] = {
		SESSION_FLAG(control),
		{ "timer", 0, FLAG_TEXT, .target = &timer },
		{ "size", 0, FLAG_TEXT, .target = &size },
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 0));
	uint64_t microseconds = 0, bytes = 0;
	OR_EXIT(flag_time("timer", timer, &microseconds));
	OR_EXIT(flag_size("size", size, &bytes));
	if ((!timer && !size) || (timer && !microseconds) || (size && !bytes))
		return complain("enable-rotation needs --timer or --size, above 0");
	OR_EXIT(control_need_session(control, NULL));
	int status = timer ? enable_one(control, SONDE_CTL_BY_TIME, microseconds) : 0;
	return status | (size ? enable_one(control, SONDE_CTL_BY_SIZE, bytes) : 0);
}

static int disable_one(const struct controller *control, enum sonde_ctl_schedule schedule)
{
	enum sonde_ctl_code code = sonde_ctl_disable_rotation(control->ctl, control->session, schedule);
	mi_schedule(control->session, schedule, 0, !code);
	OR_EXIT(control_report(control, code, NULL));
	tell("Disabled %s rotation on session %s", schedule_names[schedule], control->session);
	return 0;
}

static int disable(struct controller *control)
{
	bool timer = false, size = false;
	const struct flag flags[] = {
		SESSION_FLAG(control),
		{ "timer", 0, FLAG_SWITCH, .target = &timer },
		{ "size", 0, FLAG_SWITCH, .target = &size },
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 0));
	if (!timer && !size)
		return complain("disable-rotation needs --timer or --size");
	OR_EXIT(control_need_session(control, NULL));
	int status = timer ? disable_one(control, SONDE_CTL_BY_TIME) : 0;
	return status | (size ? disable_one(control, SONDE_CTL_BY_SIZE) : 0);
}

const struct command rotate_command = {
	.name = "rotate",
	.summary = "set aside what has been recorded as a complete trace",
	.help = "Usage: sonde rotate [SESSION]\n\n"
		"Closes the trace of the session, by default the current one, as a folder in its archives/, "
		"and\n"
		"goes on in a new one. The archive is yours to read, move or delete.\n\n"
		"  -n, --no-wait  accepted; the archive is complete on return all the same\n",
	.control = rotate,
};

const struct command enable_rotation_command = {
	.name = "enable-rotation",
	.summary = "rotate by time or by size",
	.help = "Usage: sonde enable-rotation [--timer TIME] [--size SIZE] [-s SESSION]\n\n"
		"      --timer TIME       rotate this often: microseconds, or like 10s, 2m or 1h\n"
		"      --size SIZE        rotate when this much has been written, like 100M\n"
		"  -s, --session SESSION  instead of the current one\n",
	.control = enable,
};

const struct command disable_rotation_command = {
	.name = "disable-rotation",
	.summary = "stop rotating by time or by size",
	.help = "Usage: sonde disable-rotation [--timer] [--size] [-s SESSION]\n\n"
		"Removes the schedules that 'sonde enable-rotation' set.\n",
	.control = disable,
};
