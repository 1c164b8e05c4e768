/* list and status. */

#include "cli/sessions/describe.h"
#include "cli/sessions/flags.h"
#include "cli/sessions/tracepoints.h"
#include "cli/sessions/xml/mi.h"
#include "ctl/wire.h"

struct wanted {
	const char *channel;
	bool only_domains;
	bool with_fields;
	bool of_syscalls;
	bool as_json;
};

static int list_all(const struct controller *control, const struct wanted *wanted)
{
	if (wanted->channel || wanted->only_domains)
		return complain("--channel and --domain need a session's name");
	if (control->is_user_domain || control->is_kernel_domain)
		return tracepoints_list(control, wanted->of_syscalls, wanted->with_fields, wanted->as_json);
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	OR_EXIT(control_list(control, NULL, &listing));
	if (wanted->as_json) {
		tell_json(sonde_ctl_listing_json(listing));
		return 0;
	}
	if (!sonde_ctl_listing_session(listing, 0)) {
		mi_session(NULL);
		tell("Currently no available recording session");
		return 0;
	}
	tell("Available recording sessions:");
	const struct sonde_ctl_session *session;
	for (size_t i = 0; (session = sonde_ctl_listing_session(listing, i)); i++) {
		scoped_free char *title = xformat("  %zu) %s", i + 1, sonde_ctl_session_name(session));
		describe_heading(title, session);
		mi_session(session);
	}
	tell("'sonde list SESSION' shows a session's channels and rules.");
	return 0;
}

static bool has_channel(const struct sonde_ctl_session *session, const struct description *shown)
{
	const struct sonde_ctl_channel *channel;
	for (size_t i = 0; (channel = sonde_ctl_session_channel(session, i)); i++) {
		if (describe_shows(shown, channel))
			return true;
	}
	return false;
}

/* The usual listing, with only some channels in it. */
static void tell_channels_json(const struct sonde_ctl_listing *listing, const struct description *shown)
{
	const struct sonde_ctl_session *session = sonde_ctl_listing_session(listing, 0);
	scoped_json struct json_object *all = json_tokener_parse(sonde_ctl_listing_json(listing));
	struct json_object *channels;
	size_t count = json_pointer_get(all, "/sessions/0/channels", &channels)
			       ? 0
			       : json_object_array_length(channels);
	while (count--) {
		if (!describe_shows(shown, sonde_ctl_session_channel(session, count)))
			json_object_array_del_idx(channels, count, 1);
	}
	tell_json(json_object_to_json_string_ext(all, JSON_C_TO_STRING_NOSLASHESCAPE));
}

/* Unless -u or -k chooses, the domains that are in use are shown; user space, if neither is. */
static struct description choose_domains(const struct controller *control,
					 const struct sonde_ctl_session *session)
{
	if (control->is_user_domain || control->is_kernel_domain)
		return (struct description){ control->is_user_domain, control->is_kernel_domain, NULL };
	bool has_kernel = describe_uses_domain(session, SONDE_CTL_KERNEL);
	return (struct description){ !has_kernel || describe_uses_domain(session, SONDE_CTL_USER), has_kernel,
				     NULL };
}

static void tell_domains(const struct description *shown, bool as_json)
{
	if (as_json) {
		printf("{\"domains\":[%s%s%s]}\n", shown->has_kernel ? "\"kernel\"" : "",
		       shown->has_kernel && shown->has_user ? "," : "", shown->has_user ? "\"user\"" : "");
		return;
	}
	tell("Domains:");
	tell("-------------");
	if (shown->has_kernel)
		tell("  - Kernel");
	if (shown->has_user)
		tell("  - UST global");
}

static int list_one(const struct controller *control, const char *name, const struct wanted *wanted)
{
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	OR_EXIT(control_list(control, name, &listing));
	const struct sonde_ctl_session *session = sonde_ctl_listing_session(listing, 0);
	struct description shown = choose_domains(control, session);
	shown.channel = wanted->channel;
	if (wanted->channel && !has_channel(session, &shown))
		return complain("session %s has no channel '%s'", name, wanted->channel);
	mi_session_in_full(session, &shown, wanted->only_domains);
	scoped_free char *title = xformat("Recording session %s:", name);
	if (!wanted->as_json)
		describe_heading(title, session);
	if (wanted->only_domains)
		tell_domains(&shown, wanted->as_json);
	else if (wanted->as_json)
		tell_channels_json(listing, &shown);
	else
		describe_session(session, &shown);
	return 0;
}

static int list(struct controller *control)
{
	struct wanted wanted = { 0 };
	const struct flag flags[] = {
		DOMAIN_FLAGS(control),
		AGENT_FLAGS,
		{ "channel", 'c', FLAG_TEXT, .target = &wanted.channel },
		{ "domain", 'd', FLAG_SWITCH, .target = &wanted.only_domains },
		{ "json", 0, FLAG_SWITCH, .target = &wanted.as_json },
		{ "fields", 'f', FLAG_SWITCH, .target = &wanted.with_fields },
		{ "syscall", 'S', FLAG_SWITCH, .target = &wanted.of_syscalls },
		{ 0 },
	};
	OR_EXIT(flags_parse(control, flags, 1));
	if (wanted.with_fields &&
	    (control->words[0] || !(control->is_user_domain || control->is_kernel_domain)))
		return complain("--fields goes with -u or -k, and with no session's name");
	if (wanted.of_syscalls && (control->words[0] || !control->is_kernel_domain))
		return complain("--syscall goes with -k, and with no session's name");
	return control->words[0] ? list_one(control, control->words[0], &wanted) : list_all(control, &wanted);
}

static int status(struct controller *control)
{
	struct wanted wanted = { 0 };
	const struct flag flags[] = { { "json", 0, FLAG_SWITCH, .target = &wanted.as_json }, { 0 } };
	if (flags_parse(control, flags, 0))
		return STATUS_UNDEFINED;
	OR_EXIT(control_need_session(control, NULL));
	return list_one(control, control->session, &wanted);
}

const struct command list_command = {
	.name = "list",
	.summary = "show the sessions, one session's channels and rules, or tracepoints",
	.help = "Usage: sonde list [SESSION [-u] [-k] [-c CHANNEL | -d]] [--json]\n"
		"       sonde list (-u | -k [--syscall]) [--fields] [--json]\n\n"
		"With a SESSION, shows each rule's hits, losses and processes, and what it still waits "
		"for.\n\n"
		"  -c, --channel CHANNEL  only this channel\n"
		"  -d, --domain           only the session's domains\n"
		"  -u, --userspace        the tracepoints of the programs that are running\n"
		"  -k, --kernel           the kernel's tracepoints\n"
		"  -S, --syscall          or its system calls\n"
		"  -f, --fields           and their fields\n"
		"      --json             one JSON object, with everything\n",
	.control = list,
};

const struct command status_command = {
	.name = "status",
	.summary = "show the current session",
	.help = "Usage: sonde status [--json]\n\n"
		"The same as 'sonde list' with the current session's name.\n",
	.control = status,
};
