/* track and untrack. */
#include <ctype.h>
#include <grp.h>
#include <pwd.h>

#include "base/quantity.h"
#include "cli/sessions/flags.h"
#include "cli/sessions/xml/mi.h"

static const char *const attribute_names[] = {
	[SONDE_CTL_PID] = "process ID", [SONDE_CTL_VPID] = "virtual process ID",
	[SONDE_CTL_UID] = "user ID",	[SONDE_CTL_VUID] = "virtual user ID",
	[SONDE_CTL_GID] = "group ID",	[SONDE_CTL_VGID] = "virtual group ID",
};

struct change {
	bool adds;
	enum sonde_ctl_attribute attribute;
};

static int read_id(enum sonde_ctl_attribute attribute, const char *text, int64_t *id)
{
	uint64_t number;
	bool is_pid = attribute == SONDE_CTL_PID || attribute == SONDE_CTL_VPID;
	if (!error_drop(parse_count(text, &number)) && number <= (is_pid ? INT32_MAX : UINT32_MAX)) {
		*id = (int64_t)number;
		return 0;
	}
	if (is_pid)
		return complain("'%s' is not a process id", text);
	if (attribute == SONDE_CTL_UID || attribute == SONDE_CTL_VUID) {
		const struct passwd *user = getpwnam(text);
		*id = user ? user->pw_uid : 0;
		return user ? 0 : complain("there is no user '%s'", text);
	}
	const struct group *group = getgrnam(text);
	*id = group ? group->gr_gid : 0;
	return group ? 0 : complain("there is no group '%s'", text);
}

static enum sonde_ctl_code ask(const struct controller *control, const struct change *change, int64_t id)
{
	return (change->adds ? sonde_ctl_track : sonde_ctl_untrack)(control->ctl, control->session,
								    change->attribute, id);
}

static int change_one(struct controller *control, const char *text, void *context)
{
	static const struct outcome outcomes[] = {
		{ SONDE_CTL_ALREADY_TRACKED, EXIT_SUCCESS },
		{ SONDE_CTL_NOT_TRACKED, EXIT_SUCCESS },
		{ SONDE_CTL_OK, EXIT_FAILURE },
	};
	const struct change *change = context;
	int64_t id = 0;
	OR_EXIT(read_id(change->attribute, text, &id));
	enum sonde_ctl_code code = ask(control, change, id);
	int status = control_report(control, code, outcomes);
	mi_tracked(change->attribute, text, !code);
	if (!code)
		tell("%s %s %s the %s tracker inclusion set", change->adds ? "Added" : "Removed", text,
		     change->adds ? "to" : "from", attribute_names[change->attribute]);
	return status;
}

static int change_all(const struct controller *control, const struct change *change)
{
	enum sonde_ctl_code code = ask(control, change, SONDE_CTL_ALL);
	mi_tracked(change->attribute, NULL, !code);
	if (control_report(control, code, NULL))
		return STATUS_FATAL;
	const char *name = attribute_names[change->attribute];
	tell("%c%s tracking policy set to `%s all`", toupper(*name), name + 1,
	     change->adds ? "include" : "exclude");
	return 0;
}

/* The options that take ids come first, in the order of the attributes. */
#define FLAGS_OF_IDS 6

static int check_lists(const struct flag *flags, const char *const *lists, bool all)
{
	bool has_any = false;
	for (size_t i = 0; i < FLAGS_OF_IDS; i++) {
		has_any |= lists[i] != NULL;
		if (lists[i] && all == (*lists[i] != '\0'))
			return complain("--%s needs either a list of ids or --all", flags[i].name);
	}
	return has_any ? 0 : complain("name an attribute: --pid, --vpid, --uid, --vuid, --gid or --vgid");
}

static int run(struct controller *control)
{
	const char *lists[FLAGS_OF_IDS] = { 0 };
	bool all = false;
	const struct flag flags[] = {
		[SONDE_CTL_PID] = { "pid", 'p', FLAG_OPTIONAL_TEXT, .target = &lists[SONDE_CTL_PID] },
		[SONDE_CTL_VPID] = { "vpid", 0, FLAG_OPTIONAL_TEXT, .target = &lists[SONDE_CTL_VPID] },
		[SONDE_CTL_UID] = { "uid", 0, FLAG_OPTIONAL_TEXT, .target = &lists[SONDE_CTL_UID] },
		[SONDE_CTL_VUID] = { "vuid", 0, FLAG_OPTIONAL_TEXT, .target = &lists[SONDE_CTL_VUID] },
		[SONDE_CTL_GID] = { "gid", 0, FLAG_OPTIONAL_TEXT, .target = &lists[SONDE_CTL_GID] },
		[SONDE_CTL_VGID] = { "vgid", 0, FLAG_OPTIONAL_TEXT, .target = &lists[SONDE_CTL_VGID] },
		{ "all", 'a', FLAG_SWITCH, .target = &all },
		SESSION_FLAG(control),
		DOMAIN_FLAGS(control),
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 0));
	OR_EXIT(control_need_domain(control));
	OR_EXIT(check_lists(flags, lists, all));
	OR_EXIT(control_need_session(control, NULL));
	for (enum sonde_ctl_attribute i = 0; i < FLAGS_OF_IDS; i++) {
		/* In user space, LTTng's --pid means --vpid. */
		bool means_vpid = i == SONDE_CTL_PID && control->is_user_domain;
		struct change change = { control->command == &track_command,
					 means_vpid ? SONDE_CTL_VPID : i };
		if (lists[i])
			OR_EXIT(all ? change_all(control, &change)
				    : control_for_each(control, lists[i], change_one, &change));
	}
	return 0;
}

#define ATTRIBUTES_HELP                                                                                     \
	"  -p, --pid, --vpid      process ids, as each process sees its own; -k --pid as the daemon does\n" \
	"      --vuid, --vgid     users and groups, as each process sees them; names will do\n"             \
	"      --uid, --gid       users and groups, as the daemon sees them\n"                              \
	"  -s, --session SESSION  instead of the current one\n"

const struct command track_command = {
	.name = "track",
	.summary = "limit a session to some processes, users or groups",
	.help = "Usage: sonde track (-u | -k) (--ATTRIBUTE=ID[,ID...]... | --ATTRIBUTE... --all) [-s "
		"SESSION]\n\n"
		"A session records a process if each of its attributes is tracked. At first all are; "
		"tracking an\n"
		"id narrows that attribute to the ids named, and --all widens it again. Each domain has its "
		"own sets.\n\n" ATTRIBUTES_HELP "\n"
		"Example:\n"
		"  sonde track -u --pid=4242,4243\n",
	.control = run,
};

const struct command untrack_command = {
	.name = "untrack",
	.summary = "take processes, users or groups out of a session",
	.help = "Usage: sonde untrack (-u | -k) (--ATTRIBUTE=ID[,ID...]... | --ATTRIBUTE... --all) [-s "
		"SESSION]\n\n"
		"Removes ids that 'sonde track' added. With --all, no process is recorded until one is "
		"tracked.\n\n" ATTRIBUTES_HELP,
	.control = run,
};
