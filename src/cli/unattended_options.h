/* The options of unattended recording, and what the summary says of them. */
#pragma once

#include "cli/options.h"
#include "session/session.h"

#define UNATTENDED_HELP                                                                        \
	"  --max-size SIZE      keep the newest events, or snapshots, within SIZE on disk\n"   \
	"  --rotate TIME|SIZE   set the trace aside in DIR/archives every 1h, or every 100M\n" \
	"  --snapshot-on PROBE  keep events in memory, and write DIR/snapshot-N at each hit or crash\n"

/* The list owns the probes. */
typedef VEC(struct session_trigger) trigger_list;

/* clang-format off */
#define UNATTENDED_FLAGS(options, triggers) \
	{ "max-size", 0, FLAG_SIZE, &(options)->max_size, .then = flag_above_zero }, \
	{ "rotate", 0, FLAG_TEXT, .then = take_rotation, options }, \
	{ "snapshot-on", 0, FLAG_TEXT, .then = take_trigger, triggers, &(enum trigger_action){ TRIGGER_SNAPSHOT } }, \
	{ "stop-on", 0, FLAG_TEXT, .then = take_trigger, triggers, &(enum trigger_action){ TRIGGER_STOP } }
/* clang-format on */

struct error *take_rotation(const struct flag *flag, const char *value);
struct error *take_trigger(const struct flag *flag, const char *value);
void trigger_list_deinit(trigger_list *triggers);

/* Gives the session the triggers, and refuses what does not go together. */
struct error *unattended_options_finish(const struct command *command, const trigger_list *triggers,
					struct session_options *session);
