#include "cli/sessions/xml/mi.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/sessions/loglevel.h"
#include "cli/sessions/xml/words.h"
#include "session/relay/url.h"

#define NAMESPACE "https://lttng.org/xml/ns/lttng-mi"
#define SCHEMA_LOCATION NAMESPACE " https://lttng.org/xml/schemas/lttng-mi/4/lttng-mi-4.1.xsd"
#define SCHEMA_NAME_LIMIT 255

static struct xml_element *document; /* NULL without --mi */

struct error *mi_begin(const char *command)
{
	static const char *const known[] = {
		"add-context",
		"clear",
		"create",
		"destroy",
		"disable-channel",
		"disable-event",
		"disable-rotation",
		"enable-channel",
		"enable-event",
		"enable-rotation",
		"list",
		"load",
		"metadata",
		"regenerate",
		"rotate",
		"save",
		"set-session",
		"snapshot",
		"start",
		"status",
		"stop",
		"track",
		"untrack",
		"version",
		"add-trigger",
		"list-triggers",
		"remove-trigger",
	};
	if (!texts_include(known, COUNT_OF(known), command))
		return error_new(ERROR_UNSUPPORTED,
				 "'%s' lacks --mi; see 'sonde %s --help' for its own output", command,
				 command);
	TRY(xml_load_library());
	document = xml_create("command");
	xml_add_text(document, "name",
		     !strcmp(command, "status")		 ? "list"
		     : !strcmp(command, "list-triggers") ? "list-trigger"
							 : command);
	xml_add(document, "output");
	return NULL;
}

int mi_end(int status)
{
	static const char *const attributes[] = {
		"xmlns",
		NAMESPACE,
		"xmlns:xsi",
		"http://www.w3.org/2001/XMLSchema-instance",
		"xsi:schemaLocation",
		(SCHEMA_LOCATION),
		"schemaVersion",
		"4.1",
		NULL,
	};
	scoped_xml struct xml_element *whole = take(document);
	scoped(buffer_deinit) struct buffer text = { 0 };
	if (!whole)
		return status;
	xml_add_flag(whole, "success", !status);
	OR_EXIT(complain_of(xml_write(whole, attributes, XML_ODD_REPLACED, &text)));
	fputs(buffer_text(&text), stdout);
	return status;
}

struct xml_element *mi_output(const char *name)
{
	return xml_find_or_add(xml_find(document, "output"), name);
}

/* The schema limits a name, so one that is longer is cut, and ends in "...". */
static void add_name(struct xml_element *parent, const char *element, const char *name)
{
	scoped_free char *cut = name && strlen(name) > SCHEMA_NAME_LIMIT
					? xformat("%.*s...", SCHEMA_NAME_LIMIT - 3, name)
					: NULL;
	xml_add_text(parent, element, cut ?: name);
}

void mi_version(void)
{
	struct xml_element *version = mi_output("version");
	char *rest = SONDE_VERSION;
	xml_add_text(version, "string", SONDE_VERSION);
	xml_add_number(version, "major", strtoul(rest, &rest, 10));
	xml_add_number(version, "minor", strtoul(rest + 1, &rest, 10));
	xml_add_text(version, "commit", "");
	xml_add_number(version, "patchLevel", strtoul(rest + 1, &rest, 10));
	xml_add_text(version, "name", "Sonde");
	xml_add_text(version, "description", "A tracer for Linux");
	xml_add_text(version, "url", "");
	xml_add_text(version, "license", "MIT");
}

static struct xml_element *describe_briefly(struct xml_element *element,
					    const struct sonde_ctl_session *session)
{
	xml_add_text(element, "name", sonde_ctl_session_name(session));
	xml_add_text(element, "path", sonde_ctl_session_output(session) ?: "");
	xml_add_flag(element, "enabled", sonde_ctl_session_is_active(session));
	xml_add_number(element, "snapshot_mode", sonde_ctl_session_is_snapshot(session));
	xml_add_number(element, "live_timer_interval", sonde_ctl_session_live_timer(session));
	return element;
}

void mi_created(const struct sonde_ctl_session *session)
{
	describe_briefly(mi_output("session"), session);
}

void mi_session(const struct sonde_ctl_session *session)
{
	struct xml_element *sessions = mi_output("sessions");
	if (session)
		describe_briefly(xml_add(sessions, "session"), session);
}

void mi_session_named(const struct controller *control, const char *name)
{
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	if (document && !sonde_ctl_list(control->ctl, name, &listing))
		mi_session(sonde_ctl_listing_session(listing, 0));
}

static struct xml_element *add_event(struct xml_element *events, const char *name,
				     enum sonde_ctl_rule_type type, bool is_enabled)
{
	struct xml_element *event = xml_add(events, "event");
	add_name(event, "name", name);
	xml_add_text(event, "type", rule_type_words[type]);
	xml_add_flag(event, "enabled", is_enabled);
	return event;
}

static void add_level(struct xml_element *event, enum sonde_ctl_level_match match, uint64_t level)
{
	scoped_free char *name = xformat("TRACE_%s", loglevel_name(level));
	xml_add_text(event, "loglevel", name);
	xml_add_text(event, "loglevel_type", level_match_words[match]);
}

/* Returns the list of exclusions, which is empty. A PROBE takes the place of LTTng's symbol. */
static struct xml_element *add_selection(struct xml_element *event, const struct sonde_ctl_rule_options *rule)
{
	xml_add_text(event, "filter_expression", rule->filter);
	if (rule->level_match)
		add_level(event, rule->level_match, rule->loglevel);
	if (rule->probe)
		add_name(xml_add(xml_add(event, "attributes"), "probe_attributes"), "symbol_name",
			 rule->probe);
	return xml_add(event, "exclusions");
}

static void add_rule(struct xml_element *events, const struct sonde_ctl_rule *rule)
{
	struct sonde_ctl_rule_options options = { .filter = sonde_ctl_rule_filter(rule),
						  .probe = sonde_ctl_rule_probe(rule),
						  .level_match = sonde_ctl_rule_level_match(rule),
						  .loglevel = (unsigned)sonde_ctl_rule_loglevel(rule) };
	struct xml_element *event = add_event(events, sonde_ctl_rule_name(rule), words_rule_type(rule),
					      sonde_ctl_rule_is_enabled(rule));
	struct xml_element *exclusions = add_selection(event, &options);
	for (size_t i = 0; sonde_ctl_rule_exclusion(rule, i); i++)
		xml_add_text(exclusions, "exclusion", sonde_ctl_rule_exclusion(rule, i));
}

/* Sonde counts every loss in events, so no packet is ever told as lost. */
static void add_attributes(struct xml_element *parent, const struct sonde_ctl_session *session,
			   const struct sonde_ctl_channel *channel)
{
	struct xml_element *attributes = xml_add(parent, "attributes");
	words_add_channel_settings(attributes, session, channel);
	xml_add_number(attributes, "discarded_events", sonde_ctl_channel_lost(channel));
	xml_add_number(attributes, "lost_packets", 0);
}

static void add_channels(struct xml_element *channels, const struct sonde_ctl_session *session,
			 enum sonde_ctl_domain domain, const struct description *shown)
{
	const struct sonde_ctl_channel *channel;
	for (size_t i = 0; (channel = sonde_ctl_session_channel(session, i)); i++) {
		if (sonde_ctl_channel_domain(channel) != domain || !describe_shows(shown, channel))
			continue;
		struct xml_element *element = xml_add(channels, "channel");
		xml_add_text(element, "name", sonde_ctl_channel_name(channel));
		xml_add_flag(element, "enabled", sonde_ctl_channel_is_enabled(channel));
		add_attributes(element, session, channel);
		struct xml_element *events = xml_add(element, "events");
		for (size_t j = 0; sonde_ctl_channel_rule(channel, j); j++)
			add_rule(events, sonde_ctl_channel_rule(channel, j));
	}
}

void mi_session_in_full(const struct sonde_ctl_session *session, const struct description *shown,
			bool only_domains)
{
	static const enum sonde_ctl_domain order[] = { SONDE_CTL_KERNEL, SONDE_CTL_USER };
	struct xml_element *element = describe_briefly(xml_add(mi_output("sessions"), "session"), session);
	words_add_schedules(element, session);
	struct xml_element *domains = xml_add(element, "domains");
	for (const enum sonde_ctl_domain *domain = order; domain < order + COUNT_OF(order); domain++) {
		if (!(*domain == SONDE_CTL_KERNEL ? shown->has_kernel : shown->has_user) ||
		    !describe_uses_domain(session, *domain))
			continue;
		struct xml_element *part = words_add_domain(domains, session, *domain);
		if (only_domains)
			continue;
		words_add_trackers(part, session, *domain, "type");
		add_channels(xml_add(part, "channels"), session, *domain, shown);
	}
}

static void add_fields(struct xml_element *fields, const struct sonde_ctl_tracepoint *tracepoint)
{
	static const char *const types[] = { "INTEGER", "ENUM", "FLOAT", "STRING" };
	const struct sonde_ctl_field *field;
	for (size_t i = 0; (field = sonde_ctl_tracepoint_field(tracepoint, i)); i++) {
		struct xml_element *element = xml_add(fields, "event_field");
		scoped_free char *type = word_in_capitals(sonde_ctl_field_type(field));
		add_name(element, "name", sonde_ctl_field_name(field));
		xml_add_text(element, "type", texts_include(types, COUNT_OF(types), type) ? type : "OTHER");
		xml_add_number(element, "nowrite", !sonde_ctl_field_is_recorded(field));
	}
}

void mi_tracepoints(const struct sonde_ctl_listing *listing, enum sonde_ctl_domain domain, bool of_syscalls,
		    bool with_fields)
{
	struct xml_element *whole = of_syscalls ? xml_find(document, "output")
						: words_add_domain(mi_output("domains"), NULL, domain);
	struct xml_element *pids = domain == SONDE_CTL_USER ? xml_add(whole, "pids") : NULL;
	const struct sonde_ctl_program *program;
	for (size_t i = 0; (program = sonde_ctl_listing_program(listing, i)); i++) {
		struct xml_element *pid = xml_add(pids, "pid");
		xml_add_number(pid, "id", sonde_ctl_program_pid(program));
		xml_add_text(pid, "name", sonde_ctl_program_name(program));
		struct xml_element *events = xml_add(pid ?: whole, "events");
		const struct sonde_ctl_tracepoint *tracepoint;
		for (size_t j = 0; (tracepoint = sonde_ctl_program_tracepoint(program, j)); j++) {
			struct xml_element *event =
				add_event(events, sonde_ctl_tracepoint_name(tracepoint),
					  of_syscalls ? SONDE_CTL_SYSCALL : SONDE_CTL_TRACEPOINT, false);
			if (pid)
				add_level(event, SONDE_CTL_LEVEL_ANY,
					  sonde_ctl_tracepoint_loglevel(tracepoint));
			if (with_fields)
				add_fields(xml_add(event, "event_fields"), tracepoint);
		}
	}
}

void mi_channel(const struct controller *control, const char *name, bool enables, bool succeeded)
{
	struct xml_element *element = xml_add(mi_output("channels"), "channel");
	add_name(element, "name", name);
	xml_add_flag(element, "enabled", enables == succeeded);
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	if (element && enables && succeeded)
		sonde_ctl_list(control->ctl, control->session, &listing);
	const struct sonde_ctl_session *session = sonde_ctl_listing_session(listing, 0);
	const struct description wanted = { control->is_user_domain, control->is_kernel_domain, name };
	const struct sonde_ctl_channel *channel;
	for (size_t i = 0; (channel = sonde_ctl_session_channel(session, i)); i++) {
		if (describe_shows(&wanted, channel))
			add_attributes(element, session, channel);
	}
	xml_add_flag(element, "success", succeeded);
}

void mi_enabled_event(const struct sonde_ctl_rule_options *rule, bool succeeded)
{
	struct xml_element *event = add_event(mi_output("events"), rule->name, rule->type, succeeded);
	struct xml_element *exclusions = add_selection(event, rule);
	for (const char *const *glob = rule->exclusions; glob && *glob; glob++)
		xml_add_text(exclusions, "exclusion", *glob);
	xml_add_flag(event, "success", succeeded);
}

void mi_disabled_event(const char *channel, const char *name, bool succeeded)
{
	struct xml_element *element = mi_output("channel");
	if (!xml_find(element, "name"))
		add_name(element, "name", channel ?: "channel0");
	struct xml_element *event = xml_add(xml_find_or_add(element, "events"), "event");
	add_name(event, "name", name ?: "*");
	xml_add_flag(event, "enabled", !succeeded);
	xml_add_flag(event, "success", succeeded);
}

/* The schema has a fixed list of types, so Sonde's own are told as those of a provider, "sonde". */
void mi_context(const char *name)
{
	struct xml_element *context = xml_add(mi_output("contexts"), "context");
	scoped_free char *type = word_in_capitals(name);
	if (!strcmp(name, "cpu_id") || !strcmp(name, "backtrace")) {
		struct xml_element *own = xml_add(context, "app");
		xml_add_text(own, "provider_name", "sonde");
		xml_add_text(own, "ctx_name", name);
	} else {
		xml_add_text(context, "type", type);
	}
	xml_add_text(context, "symbol", name);
}

void mi_tracked(enum sonde_ctl_attribute attribute, const char *value, bool succeeded)
{
	struct xml_element *element = xml_add(words_tracker(mi_output("process_attr_trackers"), attribute),
					      attribute_name(attribute));
	bool is_id = value && !value[strspn(value, "0123456789")];
	xml_add_text(xml_add(element, "type"), !value ? "all" : is_id ? "id" : "name", value ?: "true");
	xml_add_flag(element, "success", succeeded);
}

static struct xml_element *snapshot_action(const char *action)
{
	struct xml_element *element = mi_output("snapshot_action");
	xml_add_text(element, "name", action);
	return xml_add(element, "output");
}

static void add_snapshot(struct xml_element *snapshot, uint64_t id, const char *name, const char *place,
			 uint64_t max_size)
{
	if (id)
		xml_add_number(snapshot, "id", id);
	add_name(snapshot, "name", name);
	if (!place)
		return;
	if (starts_with(place, "net://") || starts_with(place, "net6://"))
		words_add_relay(snapshot, place, "ctrl_url", "data_url");
	else
		xml_add_text(snapshot, "ctrl_url", place);
	xml_add_number(snapshot, "max_size", max_size);
}

void mi_snapshot(const char *action, const char *session, uint64_t id, const char *name, const char *place,
		 uint64_t max_size)
{
	struct xml_element *snapshot = xml_add(snapshot_action(action), "snapshot");
	add_snapshot(snapshot, id, name, place, max_size);
	xml_add_text(snapshot, "session_name", session);
}

void mi_snapshot_outputs(const struct sonde_ctl_session *session)
{
	struct xml_element *element = xml_add(snapshot_action("list-output"), "session");
	xml_add_text(element, "name", sonde_ctl_session_name(session));
	struct xml_element *snapshots = xml_add(element, "snapshots");
	const struct sonde_ctl_output *each;
	for (size_t i = 0; (each = sonde_ctl_session_snapshot_output(session, i)); i++)
		add_snapshot(xml_add(snapshots, "snapshot"), sonde_ctl_output_id(each),
			     sonde_ctl_output_name(each), sonde_ctl_output_path(each),
			     sonde_ctl_output_max_size(each));
}

void mi_rotated(const char *session, const char *archive)
{
	struct xml_element *rotation = mi_output("rotation");
	xml_add_text(rotation, "session_name", session);
	xml_add_text(rotation, "state", "COMPLETED");
	scoped(relay_url_deinit) struct relay_url url = { 0 };
	if (*archive == '/') {
		xml_add_text(xml_add(xml_add(rotation, "location"), "local"), "absolute_path", archive);
	} else if (!error_drop(relay_url_parse(archive, NULL, &url))) {
		struct xml_element *relay = xml_add(xml_add(rotation, "location"), "relay");
		xml_add_text(relay, "host", url.host);
		xml_add_number(relay, "control_port", url.control_port);
		xml_add_number(relay, "data_port", url.data_port);
		xml_add_text(relay, "protocol", "TCP");
		xml_add_text(relay, "relative_path", url.folder);
	}
}

void mi_schedule(const char *session, enum sonde_ctl_schedule schedule, uint64_t every, bool succeeded)
{
	struct xml_element *results = mi_output("rotation_schedule_results");
	if (!xml_find(results, "session_name"))
		add_name(results, "session_name", session);
	struct xml_element *result = xml_add(results, "rotation_schedule_result");
	words_add_schedule(xml_add(result, "rotation_schedule"), schedule, every);
	xml_add_flag(result, "success", succeeded);
}

void mi_action(const char *action)
{
	xml_add_text(mi_output(strcmp(action, "regenerate") ? "regenerate_action" : "metadata_action"),
		     "name", action);
}

static void add_file(struct xml_element *element, const char *session, const char *path)
{
	add_name(xml_add(element, "session"), "name", session ?: "*");
	xml_add_text(element, "path", path);
}

void mi_saved(const char *session, const char *path)
{
	add_file(mi_output("save"), session, path);
}

void mi_loaded(const char *session, const char *path, const char *name, const char *url)
{
	add_file(mi_output("load"), session, path);
	struct xml_element *overrides = xml_add(mi_output("load"), "overrides");
	add_name(overrides, "name", name);
	xml_add_text(overrides, "url", url);
}
