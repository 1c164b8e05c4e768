/* save and load. */
#include <sys/stat.h>

#include "base/file.h"
#include "cli/sessions/current.h"
#include "cli/sessions/flags.h"
#include "cli/sessions/loading.h"
#include "cli/sessions/xml/mi.h"

static int save_one(const struct sonde_ctl_session *session, const char *folder, bool replaces)
{
	scoped_free char *path =
		xformat("%s/%s" SESSION_FILE_SUFFIX, folder, sonde_ctl_session_name(session));
	if (!replaces && !lstat(path, &(struct stat){ 0 })) {
		complain("%s exists; --force replaces it", path);
		return STATUS_FILE_EXISTS;
	}
	scoped(buffer_deinit) struct buffer document = { 0 };
	OR_EXIT(complain_of(session_file_write(session, &document)));
	OR_EXIT(complain_of(file_make_folders(folder)));
	return complain_of(error_prefix(file_replace(path, &document), "cannot write %s", path));
}

static int save(struct controller *control)
{
	static const struct outcome outcomes[] = { { SONDE_CTL_NO_DAEMON, STATUS_NO_DAEMON },
						   { SONDE_CTL_NO_SESSION, STATUS_NO_SESSION },
						   { SONDE_CTL_OK, EXIT_FAILURE } };
	bool all = false, replaces = false;
	const char *output = NULL, *url = NULL;
	const struct flag flags[] = { { "all", 'a', FLAG_SWITCH, .target = &all },
				      { "force", 'f', FLAG_SWITCH, .target = &replaces },
				      { "output-path", 'o', FLAG_TEXT, .target = &output },
				      { 0 } };
	OR_EXIT(flags_parse(control, flags, 1));
	const char *name = all ? NULL : control->words[0];
	scoped_free char *own = loading_own_folder();
	const char *folder = own;
	OR_EXIT(flag_output(output, &folder, &url, NULL));
	if (url)
		return complain("sessions are saved in a folder, and '%s' is none", url);
	mi_saved(name, folder);
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	OR_EXIT(control_report(control, sonde_ctl_list(control->ctl, name, &listing), outcomes));
	int failure = 0;
	for (size_t i = 0; sonde_ctl_listing_session(listing, i); i++)
		failure = save_one(sonde_ctl_listing_session(listing, i), folder, replaces) ?: failure;
	OR_EXIT(failure);
	if (name)
		tell("Session %s saved successfully%s%s.", name, output ? " in " : "", output ?: "");
	else
		tell("All sessions have been saved successfully%s%s.", output ? " in " : "", output ?: "");
	return 0;
}

static void tell_loaded(const struct loading *loading, const char *url)
{
	if (loading->file.only)
		tell("Session %s has been loaded successfully", loading->file.only);
	else
		tell("All sessions have been loaded successfully");
	if (loading->new_name)
		tell("Session name overridden with %s", loading->new_name);
	if (url)
		tell("Session output url overridden with %s", url);
}

static int load(struct controller *control)
{
	struct loading loading = { .ctl = control->ctl };
	bool all = false;
	const char *input = NULL, *output = NULL, *folder = NULL, *url = NULL;
	const struct flag flags[] = { { "all", 'a', FLAG_SWITCH, .target = &all },
				      { "force", 'f', FLAG_SWITCH, .target = &loading.replaces },
				      { "input-path", 'i', FLAG_TEXT, .target = &input },
				      { "override-name", 0, FLAG_TEXT, .target = &loading.new_name },
				      { "override-url", 0, FLAG_TEXT, .target = &output },
				      { 0 } };
	OR_EXIT(flags_parse(control, flags, 1));
	const char *name = all ? NULL : control->words[0];
	if (loading.new_name && !name)
		return complain("--override-name needs the name of the one session to load");
	OR_EXIT(flag_output(output, &folder, &url, NULL));
	scoped_free char *whole = folder ? path_absolute(folder) : NULL;
	scoped_free char *own = loading_own_folder();
	loading.file = (struct session_file_options){ name, whole ?: url };
	mi_loaded(name, input ?: own, loading.new_name, output);
	OR_EXIT(complain_of(input ? loading_from(&loading, input)
				  : loading_from_usual_folders(&loading, own, false)));
	if (name && !loading.loaded)
		return complain("there is no saved session '%s' in %s%s", name, input ?: own,
				input ? "" : " or " SYSTEM_SESSIONS "; --input-path names another place");
	if (!loading.loaded)
		complain("%s has no file that ends in " SESSION_FILE_SUFFIX, input ?: own);
	tell_loaded(&loading, output);
	return name ? complain_of(current_session_set(loading.new_name ?: name)) : 0;
}

const struct command save_command = {
	.name = "save",
	.summary = "write sessions' channels and rules to files",
	.help = "Usage: sonde save [SESSION | --all] [-o DIR] [--force]\n\n"
		"Writes SESSION.lttng for the session, or by default for each, for 'sonde load'. It holds no "
		"events.\n\n"
		"  -a, --all              every session\n"
		"  -o, --output-path DIR  instead of $SONDE_HOME/.sonde/sessions; a new daemon loads what "
		"is\n"
		"                         in the folder 'auto' there\n"
		"  -f, --force            replace a file that exists\n",
	.control = save,
};

const struct command load_command = {
	.name = "load",
	.summary = "make sessions from saved files, Sonde's or LTTng's",
	.help = "Usage: sonde load [SESSION | --all] [-i PATH] [OPTION...]\n\n"
		"Makes the saved session, or by default each, and starts those that were active.\n\n"
		"  -a, --all                 every session that is found\n"
		"  -i, --input-path PATH     a file, or a folder of *.lttng, instead of\n"
		"                            $SONDE_HOME/.sonde/sessions and " SYSTEM_SESSIONS "\n"
		"  -f, --force               replace a session of the same name\n"
		"      --override-name NAME  give the session this name\n"
		"      --override-url URL    write to this folder or relay\n\n"
		"Example:\n"
		"  sonde load -i ~/.lttng/sessions web\n",
	.control = load,
};
