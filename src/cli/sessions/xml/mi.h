/*
 * LTTng's machine interface, `--mi xml`, in the form of its schema 4.1. A command adds what it did to one
 * document, which is printed when it ends. Without --mi, the functions that add do nothing.
 */
#pragma once

#include "cli/sessions/control.h"
#include "cli/sessions/describe.h"
#include "cli/sessions/xml/tree.h"

/* Begins the document, or refuses a command that has none. */
struct error *mi_begin(const char *command);
/* Prints the document, and returns the command's exit status. */
int mi_end(int status);
/* Returns the one element of the output, which is made if need be; NULL without --mi. */
struct xml_element *mi_output(const char *name);

void mi_version(void);
/* For `create`. The next is for the commands that can act on several sessions. */
void mi_created(const struct sonde_ctl_session *session);
void mi_session(const struct sonde_ctl_session *session);
/* The same, for a session that has to be looked up. */
void mi_session_named(const struct controller *control, const char *name);
/* For `list SESSION`. */
void mi_session_in_full(const struct sonde_ctl_session *session, const struct description *shown,
			bool only_domains);
void mi_tracepoints(const struct sonde_ctl_listing *listing, enum sonde_ctl_domain domain, bool of_syscalls,
		    bool with_fields);

void mi_channel(const struct controller *control, const char *name, bool enables, bool succeeded);
void mi_enabled_event(const struct sonde_ctl_rule_options *rule, bool succeeded);
void mi_disabled_event(const char *channel, const char *name, bool succeeded);
void mi_context(const char *name);
/* `value` is an id or a name as it was typed, or NULL for all. */
void mi_tracked(enum sonde_ctl_attribute attribute, const char *value, bool succeeded);

/* `action` is the schema's word. The id is left out if it is 0. */
void mi_snapshot(const char *action, const char *session, uint64_t id, const char *name, const char *place,
		 uint64_t max_size);
void mi_snapshot_outputs(const struct sonde_ctl_session *session);
void mi_rotated(const char *session, const char *archive);
void mi_schedule(const char *session, enum sonde_ctl_schedule schedule, uint64_t every, bool succeeded);
/* For `regenerate` and `metadata`. */
void mi_action(const char *action);
/* For `save` and `load`. A NULL session is all of them, and the last two are the overrides, or NULL. */
void mi_saved(const char *session, const char *path);
void mi_loaded(const char *session, const char *path, const char *name, const char *url);

/* mi_triggers.c. The second looks the trigger up. */
void mi_triggers(const struct sonde_ctl_listing *listing);
void mi_trigger_named(const struct controller *control, const char *name);
