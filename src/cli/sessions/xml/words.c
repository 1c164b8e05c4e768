#include "cli/sessions/xml/words.h"

#include <ctype.h>
#include <string.h>

#include "cli/sessions/describe.h"
#include "session/relay/url.h"

const char *const domain_words[] = { [SONDE_CTL_USER] = "UST", [SONDE_CTL_KERNEL] = "KERNEL" };
const char *const rule_type_words[] = { "TRACEPOINT", "PROBE", "FUNCTION", "SYSCALL", "USERSPACE_PROBE" };
const char *const level_match_words[] = { "ALL", "RANGE", "SINGLE" };

char *word_in_capitals(const char *word)
{
	char *capitals = xstrdup(word);
	for (char *at = capitals; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return capitals;
}

char *word_for_tracker(enum sonde_ctl_attribute attribute)
{
	return xformat("%s_process_attr_tracker", attribute_name(attribute));
}

enum sonde_ctl_rule_type words_rule_type(const struct sonde_ctl_rule *rule)
{
	for (enum sonde_ctl_rule_type type = 0; type < RULE_TYPE_COUNT; type++) {
		if (!strcmp(rule_type_names[type], sonde_ctl_rule_type_name(rule)))
			return type;
	}
	return SONDE_CTL_TRACEPOINT;
}

struct xml_element *words_add_domain(struct xml_element *domains, const struct sonde_ctl_session *session,
				     enum sonde_ctl_domain domain)
{
	struct xml_element *element = xml_add(domains, "domain");
	xml_add_text(element, "type", domain_words[domain]);
	xml_add_text(element, "buffer_type",
		     domain == SONDE_CTL_KERNEL		     ? "GLOBAL"
		     : describe_buffers_per_process(session) ? "PER_PID"
							     : "PER_UID");
	return element;
}

void words_add_channel_settings(struct xml_element *parent, const struct sonde_ctl_session *session,
				const struct sonde_ctl_channel *channel)
{
	xml_add_text(parent, "overwrite_mode",
		     sonde_ctl_channel_overwrite(channel) ? "OVERWRITE" : "DISCARD");
	xml_add_number(parent, "subbuffer_size", sonde_ctl_channel_subbuf_size(channel));
	xml_add_number(parent, "subbuffer_count", sonde_ctl_channel_num_subbuf(channel));
	xml_add_number(parent, "switch_timer_interval", sonde_ctl_channel_switch_timer(channel));
	xml_add_number(parent, "read_timer_interval", sonde_ctl_channel_read_timer(channel));
	if (sonde_ctl_channel_blocking_timeout(channel) == SONDE_CTL_FOREVER)
		xml_add_text(parent, "blocking_timeout", "-1");
	else
		xml_add_number(parent, "blocking_timeout", sonde_ctl_channel_blocking_timeout(channel));
	xml_add_text(parent, "output_type", "MMAP");
	xml_add_number(parent, "tracefile_size", sonde_ctl_channel_tracefile_size(channel));
	xml_add_number(parent, "tracefile_count", sonde_ctl_channel_tracefile_count(channel));
	xml_add_number(parent, "live_timer_interval", sonde_ctl_session_live_timer(session));
}

struct xml_element *words_tracker(struct xml_element *trackers, enum sonde_ctl_attribute attribute)
{
	scoped_free char *name = word_for_tracker(attribute);
	return xml_find_or_add(xml_find_or_add(trackers, name), "process_attr_values");
}

void words_add_trackers(struct xml_element *parent, const struct sonde_ctl_session *session,
			enum sonde_ctl_domain domain, const char *wrapper)
{
	bool is_kernel = domain == SONDE_CTL_KERNEL;
	__auto_type tracks_all =
		is_kernel ? sonde_ctl_session_kernel_tracks_all : sonde_ctl_session_tracks_all;
	__auto_type tracked = is_kernel ? sonde_ctl_session_kernel_tracked : sonde_ctl_session_tracked;
	struct xml_element *trackers = xml_add(parent, "process_attr_trackers");
	for (enum sonde_ctl_attribute attribute = 0; attribute <= SONDE_CTL_VGID; attribute++) {
		if (tracks_all(session, attribute))
			continue;
		struct xml_element *values = words_tracker(trackers, attribute);
		for (size_t i = 0; tracked(session, attribute, i) >= 0; i++) {
			struct xml_element *value = xml_add(values, attribute_name(attribute));
			xml_add_number(wrapper ? xml_add(value, wrapper) : value, "id",
				       (uint64_t)tracked(session, attribute, i));
		}
	}
}

void words_add_schedule(struct xml_element *parent, enum sonde_ctl_schedule schedule, uint64_t every)
{
	bool is_timer = schedule == SONDE_CTL_BY_TIME;
	struct xml_element *element = xml_add(parent, is_timer ? "periodic" : "size_threshold");
	if (every)
		xml_add_number(element, is_timer ? "time_us" : "bytes", every);
}

void words_add_schedules(struct xml_element *parent, const struct sonde_ctl_session *session)
{
	const uint64_t amounts[] = { [SONDE_CTL_BY_TIME] = sonde_ctl_session_rotation_timer(session),
				     [SONDE_CTL_BY_SIZE] = sonde_ctl_session_rotation_size(session) };
	for (enum sonde_ctl_schedule schedule = 0; schedule < COUNT_OF(amounts); schedule++) {
		if (amounts[schedule])
			words_add_schedule(xml_find_or_add(parent, "rotation_schedules"), schedule,
					   amounts[schedule]);
	}
}

void words_add_relay(struct xml_element *parent, const char *url, const char *control, const char *data)
{
	scoped(relay_url_deinit) struct relay_url parts = { 0 };
	if (error_drop(relay_url_parse(url, NULL, &parts)))
		return;
	scoped_free char *host = strchr(parts.host, ':')
					 ? xformat("tcp6://[%s]", parts.host)
					 : xformat("tcp%d://%s", parts.is_ipv6 ? 6 : 4, parts.host);
	scoped_free char *control_url = xformat("%s:%u/%s", host, parts.control_port, parts.folder);
	scoped_free char *data_url = xformat("%s:%u/", host, parts.data_port);
	xml_add_text(parent, control, control_url);
	xml_add_text(parent, data, data_url);
}
