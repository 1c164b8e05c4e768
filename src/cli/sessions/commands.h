/* The commands of recording sessions. They follow LTTng 2.13's, and reach the daemon only through
 * libsonde-ctl. */
#pragma once

#include "cli/command.h"

extern const struct command create_command, destroy_command, set_session_command;
extern const struct command start_command, stop_command, clear_command;
extern const struct command list_command, status_command;
extern const struct command enable_channel_command, disable_channel_command;
extern const struct command enable_event_command, disable_event_command, add_context_command;
extern const struct command track_command, untrack_command;
extern const struct command snapshot_command;
extern const struct command rotate_command, enable_rotation_command, disable_rotation_command;
extern const struct command save_command, load_command, regenerate_command, metadata_command;
extern const struct command add_trigger_command, list_triggers_command, remove_trigger_command;
extern const struct command run_command;

/* Set by the options that come before the command's name. */
struct global_options {
	bool is_quiet;
	bool is_verbose;
	bool never_start_daemon;
	bool writes_xml; /* --mi xml */
};

extern struct global_options global_options;
