/* From a session's listing to its file. */
#include <string.h>

#include "base/text.h"
#include "cli/sessions/describe.h"
#include "cli/sessions/xml/session_file.h"
#include "cli/sessions/xml/words.h"

const struct own_setting own_channel_settings[] = {
	{ "pids", 'N' }, { "no_children", 'b' }, { "cgroups", 'S' }, { 0 }
};

const struct own_setting own_rule_settings[] = { { "probe", 's' },
						 { "folder", 's' },
						 { "pids", 'N' },
						 { "no_children", 'b' },
						 { "cgroups", 'S' },
						 { "all_processes", 'b' },
						 { "within", 'S' },
						 { "depth", 'n' },
						 { "sample", 'n' },
						 { "rate", 'n' },
						 { 0 } };

/* A handle of a listing is its JSON object. A member that is null, false, 0 or empty is left out. */
static void add_own_settings(struct xml_element *parent, const void *handle,
			     const struct own_setting *setting)
{
	for (; setting->member; setting++) {
		struct json_object *value = json_object_object_get(handle, setting->member);
		bool is_array = json_object_is_type(value, json_type_array);
		if (is_array ? !json_object_array_length(value) : !json_object_get_boolean(value))
			continue;
		struct xml_element *own = xml_find_or_add(parent, "sonde");
		struct xml_element *list = is_array ? xml_add(own, setting->member) : NULL;
		if (!list)
			xml_add_text(own, setting->member, json_object_get_string(value));
		for (size_t i = 0; list && i < json_object_array_length(value); i++)
			xml_add_text(list, "item",
				     json_object_get_string(json_object_array_get_idx(value, i)));
	}
}

static void add_context(struct xml_element *parent, const char *name)
{
	scoped_free char *word = word_in_capitals(name);
	xml_add_text(xml_add(xml_find_or_add(parent, "contexts"), "context"), "type", word);
}

/* LTTng can say a probe that is only a symbol of the kernel, unless the rule has more of Sonde's. */
static void simplify_kernel_probe(struct xml_element *event, const struct sonde_ctl_rule *rule)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
	const struct xml_element *own = xml_find(event, "sonde");
	const char *probe = sonde_ctl_rule_probe(rule);
	if (!probe || probe[strspn(probe, letters)] || words_rule_type(rule) == SONDE_CTL_UPROBE ||
	    own->children.count > 1 + (size_t)(xml_find(own, "folder") != NULL))
		return;
	xml_destroy(event->children.items[--event->children.count]);
	xml_add_text(xml_add(xml_add(event, "attributes"), "probe_attributes"), "symbol_name", probe);
}

static void add_rule(struct xml_element *events, const struct sonde_ctl_rule *rule,
		     enum sonde_ctl_domain domain)
{
	struct xml_element *event = xml_add(events, "event");
	xml_add_text(event, "name", sonde_ctl_rule_name(rule));
	xml_add_flag(event, "enabled", sonde_ctl_rule_is_enabled(rule));
	xml_add_text(event, "type", rule_type_words[words_rule_type(rule)]);
	if (domain == SONDE_CTL_USER)
		xml_add_text(event, "loglevel_type", level_match_words[sonde_ctl_rule_level_match(rule)]);
	if (sonde_ctl_rule_level_match(rule))
		xml_add_number(event, "loglevel", sonde_ctl_rule_loglevel(rule));
	xml_add_text(event, "filter", sonde_ctl_rule_filter(rule));
	for (size_t i = 0; sonde_ctl_rule_exclusion(rule, i); i++)
		xml_add_text(xml_find_or_add(event, "exclusions"), "exclusion",
			     sonde_ctl_rule_exclusion(rule, i));
	add_own_settings(event, rule, own_rule_settings);
	for (size_t i = 0; sonde_ctl_rule_context(rule, i); i++)
		add_context(xml_find_or_add(event, "sonde"), sonde_ctl_rule_context(rule, i));
	if (domain == SONDE_CTL_KERNEL)
		simplify_kernel_probe(event, rule);
}

static void add_channel(struct xml_element *channels, const struct sonde_ctl_session *session,
			const struct sonde_ctl_channel *channel)
{
	struct xml_element *element = xml_add(channels, "channel");
	xml_add_text(element, "name", sonde_ctl_channel_name(channel));
	xml_add_flag(element, "enabled", sonde_ctl_channel_is_enabled(channel));
	words_add_channel_settings(element, session, channel);
	struct xml_element *events = xml_add(element, "events");
	for (size_t i = 0; sonde_ctl_channel_rule(channel, i); i++)
		add_rule(events, sonde_ctl_channel_rule(channel, i), sonde_ctl_channel_domain(channel));
	for (size_t i = 0; sonde_ctl_channel_context(channel, i); i++)
		add_context(element, sonde_ctl_channel_context(channel, i));
	add_own_settings(element, channel, own_channel_settings);
}

static void add_domain(struct xml_element *domains, const struct sonde_ctl_session *session,
		       enum sonde_ctl_domain domain)
{
	if (!describe_uses_domain(session, domain))
		return;
	struct xml_element *element = words_add_domain(domains, session, domain);
	struct xml_element *channels = xml_add(element, "channels");
	const struct sonde_ctl_channel *channel;
	for (size_t i = 0; (channel = sonde_ctl_session_channel(session, i)); i++) {
		if (sonde_ctl_channel_domain(channel) == domain)
			add_channel(channels, session, channel);
	}
	words_add_trackers(element, session, domain, NULL);
}

static void add_destination(struct xml_element *parent, const char *place)
{
	struct xml_element *consumer = xml_add(parent, "consumer_output");
	xml_add_flag(consumer, "enabled", true);
	struct xml_element *destination = xml_add(consumer, "destination");
	if (*place != '/')
		words_add_relay(xml_add(destination, "net_output"), place, "control_uri", "data_uri");
	else
		xml_add_text(destination, "path", place);
}

/* A session with no output has no <output>. LTTng writes an empty path there, which it cannot load. */
static void add_output(struct xml_element *parent, const struct sonde_ctl_session *session)
{
	const struct sonde_ctl_output *snapshots = sonde_ctl_session_snapshot_output(session, 0);
	if (sonde_ctl_session_output(session))
		add_destination(xml_add(parent, "output"), sonde_ctl_session_output(session));
	if (!snapshots)
		return;
	struct xml_element *element =
		xml_add(xml_add(xml_add(parent, "output"), "snapshot_outputs"), "output");
	xml_add_text(element, "name", sonde_ctl_output_name(snapshots));
	xml_add_number(element, "max_size", sonde_ctl_output_max_size(snapshots));
	add_destination(element, sonde_ctl_output_path(snapshots));
}

struct error *session_file_write(const struct sonde_ctl_session *session, struct buffer *document)
{
	scoped_xml struct xml_element *root = xml_create("sessions");
	struct xml_element *element = xml_add(root, "session");
	xml_add_text(element, "name", sonde_ctl_session_name(session));
	struct xml_element *domains = xml_add(element, "domains");
	add_domain(domains, session, SONDE_CTL_KERNEL);
	add_domain(domains, session, SONDE_CTL_USER);
	xml_add_flag(element, "started", sonde_ctl_session_is_active(session));
	struct xml_element *attributes = xml_add(element, "attributes");
	if (sonde_ctl_session_is_snapshot(session))
		xml_add_flag(attributes, "snapshot_mode", true);
	if (sonde_ctl_session_live_timer(session))
		xml_add_number(attributes, "live_timer_interval", sonde_ctl_session_live_timer(session));
	words_add_schedules(attributes, session);
	add_output(element, session);
	if (!texts_are_equal(sonde_ctl_session_trace_format(session), "ctf-1.8"))
		xml_add_text(xml_add(element, "sonde"), "trace_format",
			     sonde_ctl_session_trace_format(session));
	return xml_write(root, NULL, XML_ODD_IN_HEX, document);
}
