/* What LTTng's two kinds of XML, session files and --mi, spell alike. */
#pragma once

#include <sonde/ctl.h>

#include "cli/sessions/xml/tree.h"
#include "ctl/wire.h"

extern const char *const domain_words[2];
extern const char *const rule_type_words[RULE_TYPE_COUNT];
extern const char *const level_match_words[3];

/* These return a copy that the caller frees. */
char *word_in_capitals(const char *word);
/* The element of an attribute's tracked set. */
char *word_for_tracker(enum sonde_ctl_attribute attribute);

enum sonde_ctl_rule_type words_rule_type(const struct sonde_ctl_rule *rule);
/* Adds a <domain> with its type and its buffering scheme. The session may be NULL. */
struct xml_element *words_add_domain(struct xml_element *domains, const struct sonde_ctl_session *session,
				     enum sonde_ctl_domain domain);
void words_add_channel_settings(struct xml_element *parent, const struct sonde_ctl_session *session,
				const struct sonde_ctl_channel *channel);
/* Returns the list of values in that attribute's tracker, which is made if need be. */
struct xml_element *words_tracker(struct xml_element *trackers, enum sonde_ctl_attribute attribute);
/* Adds the sets that are not "all". In --mi, each id lies in a further element, `wrapper`; else that is NULL.
 */
void words_add_trackers(struct xml_element *parent, const struct sonde_ctl_session *session,
			enum sonde_ctl_domain domain, const char *wrapper);
/* Leaves the amount out if it is 0. */
void words_add_schedule(struct xml_element *parent, enum sonde_ctl_schedule schedule, uint64_t every);
/* Adds nothing if the session has no schedule. */
void words_add_schedules(struct xml_element *parent, const struct sonde_ctl_session *session);
/* Splits a relay's net:// URL into its two tcp4:// or tcp6:// ones, and adds them under these names. */
void words_add_relay(struct xml_element *parent, const char *url, const char *control, const char *data);
