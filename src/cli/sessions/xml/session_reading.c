/*
 * From a session file to the requests that make its sessions.
 *
 * To pass over a misspelt <filter> would record the wrong events. So every element is marked as it is read,
 * and one that is left over is an error. The reader keeps only its first error and goes on with defaults, so
 * that the code can follow the shape of the file.
 */
#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>

#include "base/text.h"
#include "cli/sessions/xml/session_file.h"
#include "cli/sessions/xml/words.h"

#define SPACES " \t\r\n"

struct reader {
	const struct session_file_options *options;
	struct error *error;
	struct saved_session *session;
	enum sonde_ctl_domain domain;
	const char *channel;
};

/* Loops over the children of that name. The parent may be NULL. */
#define for_each_child(item, parent, name) \
	for (struct xml_element * item, **item##_at = NULL; (item = next_child(parent, name, &item##_at));)

static struct xml_element *next_child(const struct xml_element *parent, const char *name,
				      struct xml_element ***at)
{
	if (!parent || !parent->children.count)
		return NULL;
	for (*at = *at ? *at + 1 : parent->children.items; *at <= vec_last(&parent->children); ++*at) {
		if (!strcmp((**at)->name, name)) {
			(**at)->was_read = true;
			return **at;
		}
	}
	return NULL;
}

static struct xml_element *child(const struct xml_element *parent, const char *name)
{
	return next_child(parent, name, &(struct xml_element **){ NULL });
}

static PRINTF_LIKE(3) void fail(struct reader *reader, const struct xml_element *where, const char *format,
				...)
{
	scoped_free char *message = xformat_arguments(format);
	if (!reader->error)
		reader->error = error_new(ERROR_DAMAGED, "line %u: %s", where->line, message);
}

static const char *text_in(const struct xml_element *parent, const char *name)
{
	const struct xml_element *element = child(parent, name);
	return element ? element->text : NULL;
}

static const char *required_text(struct reader *reader, const struct xml_element *parent, const char *name)
{
	const char *text = text_in(parent, name);
	if (!text)
		fail(reader, parent, "<%s> needs a <%s>", parent->name, name);
	return text ?: "";
}

/* Spaces around a number or a keyword mean nothing. */
static const char *trimmed(struct xml_element *element)
{
	if (!element)
		return "";
	char *text = element->text + strspn(element->text, SPACES);
	for (size_t length = strlen(text); length && strchr(SPACES, text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

/* An element that is missing or empty is 0. As LTTng writes it, the largest number is the same as -1. */
static uint64_t number_of(struct reader *reader, struct xml_element *element)
{
	const char *text = trimmed(element);
	char *end;
	errno = 0;
	uint64_t number = strtoull(text, &end, 10);
	if (*end || errno || (*text == '-' && strcmp(text, "-1") != 0))
		fail(reader, element, "<%s> must be a whole number, not '%.40s'", element->name, text);
	return number;
}

/* Returns the index of the keyword, or `usual` for an element that is missing or empty. */
static size_t choice_of(struct reader *reader, struct xml_element *element, const char *const *words,
			size_t count, size_t usual)
{
	const char *text = trimmed(element);
	scoped(buffer_deinit) struct buffer all = { 0 };
	for (size_t i = 0; *text && i < count; i++) {
		if (!strcmp(text, words[i]))
			return i;
		buffer_format(&all, "%s%s", i ? ", " : "", words[i]);
	}
	if (*text)
		fail(reader, element, "<%s> cannot be '%.40s'; Sonde takes %s", element->name, text,
		     buffer_text(&all));
	return usual;
}

#define CHOICE(reader, element, ...)                                \
	choice_of(reader, element, (const char *[]){ __VA_ARGS__ }, \
		  COUNT_OF(((const char *[]){ __VA_ARGS__ })), 0)

static bool flag_of(struct reader *reader, struct xml_element *element, bool usual)
{
	static const char *const words[] = { "false", "true", "0", "1" };
	return choice_of(reader, element, words, COUNT_OF(words), usual) % 2;
}

static void put_amount(struct reader *reader, struct json_object *request, const char *member,
		       struct xml_element *element)
{
	uint64_t number = number_of(reader, element);
	if (number > INT64_MAX)
		fail(reader, element, "<%s> must be from 0 to %" PRId64, element->name, INT64_MAX);
	else if (number)
		put_number(request, member, number);
}

static struct json_object *add_request(const struct reader *reader, enum protocol_request which,
				       const struct xml_element *source)
{
	vec_push(&reader->session->requests,
		 (struct saved_request){ which, json_object_new_object(), source->line });
	return vec_last(&reader->session->requests)->members;
}

/* It is for the domain, and for the channel if one is being read. */
static struct json_object *add_inner_request(const struct reader *reader, enum protocol_request which,
					     const struct xml_element *source)
{
	struct json_object *request = add_request(reader, which, source);
	if (reader->domain == SONDE_CTL_KERNEL)
		put_text(request, "domain", "kernel");
	if (reader->channel)
		put_text(request, "channel", reader->channel);
	return request;
}

static void read_own_settings(struct reader *reader, const struct xml_element *own,
			      const struct own_setting *setting, struct json_object *request)
{
	for (; setting->member; setting++) {
		struct xml_element *element = child(own, setting->member);
		if (!element)
			continue;
		if (setting->type == 's')
			put_text(request, setting->member, element->text);
		else if (setting->type == 'n')
			put_amount(reader, request, setting->member, element);
		else if (setting->type == 'b')
			put_flag(request, setting->member, flag_of(reader, element, false));
		else if (!element->children.count)
			fail(reader, element, "<%s> needs an <item> for each value", element->name);
		struct json_object *array =
			isupper(setting->type) ? put_array(request, setting->member) : NULL;
		for_each_child(item, array ? element : NULL, "item") json_object_array_add(
			array, setting->type == 'S'
				       ? json_object_new_string(item->text)
				       : json_object_new_uint64(MIN(number_of(reader, item), INT64_MAX)));
	}
}

static void read_contexts(struct reader *reader, const struct xml_element *parent, const char *event)
{
	const struct xml_element *contexts = child(parent, "contexts");
	for_each_child(context, contexts, "context")
	{
		if (child(context, "perf") || child(context, "app"))
			fail(reader, context, "Sonde lacks LTTng's %s contexts; remove this <context>",
			     context->children.items[0]->name);
		required_text(reader, context, "type");
		scoped_free char *name = xstrdup(trimmed(child(context, "type")));
		for (char *at = name; *at; at++)
			*at = (char)tolower((unsigned char)*at);
		struct json_object *request = add_inner_request(reader, REQUEST_add_context, context);
		json_object_array_add(put_array(request, "contexts"), json_object_new_string(name));
		if (event)
			put_text(request, "event", event);
	}
}

/* Returns the PROBE for LTTng's description of a place, or NULL if there is none. The caller frees it. */
static char *read_location(struct reader *reader, const struct xml_element *attributes)
{
	const struct xml_element *place = child(attributes, "probe_attributes");
	if (place) {
		const char *symbol = text_in(place, "symbol_name");
		uint64_t address = number_of(reader, child(place, "address"));
		uint64_t offset = number_of(reader, child(place, "offset"));
		if (!symbol || !*symbol)
			return xformat("0x%" PRIx64, address);
		return offset ? xformat("%s+0x%" PRIx64, symbol, offset) : xstrdup(symbol);
	}
	const struct xml_element *function = child(attributes, "userspace_probe_function_attributes");
	place = function ?: child(attributes, "userspace_probe_tracepoint_attributes");
	if (!place)
		return NULL;
	CHOICE(reader, child(place, "lookup_method"), "DEFAULT", "ELF", "SDT");
	const char *path = required_text(reader, place, "binary_path");
	const char *name = required_text(reader, place, function ? "function_name" : "probe_name");
	const char *provider = function ? "" : required_text(reader, place, "provider_name");
	if (strchr(path, '"') || strpbrk(name, function ? "\"" : "\"" SPACES) ||
	    strpbrk(provider, "\"" SPACES))
		fail(reader, place, "a probe cannot name this place, which has a '\"' or a space in it");
	return function ? xformat("\"%s\"@\"%s\"", path, name)
			: xformat("\"%s\"@%s:%s", path, provider, name);
}

static void read_rule(struct reader *reader, const struct xml_element *event, enum sonde_ctl_rule_type type)
{
	struct json_object *request = add_inner_request(reader, REQUEST_enable_event, event);
	const char *name = text_in(event, "name") ?: "*";
	const char *filter = text_in(event, "filter");
	put_text(request, "name", name);
	put_text(request, "type", rule_type_names[type]);
	if (!flag_of(reader, child(event, "enabled"), true))
		put_flag(request, "disabled", true);
	if (filter && *filter)
		put_text(request, "filter", filter);
	size_t match = choice_of(reader, child(event, "loglevel_type"), level_match_words,
				 COUNT_OF(level_match_words), SONDE_CTL_LEVEL_ANY);
	uint64_t level = number_of(reader, child(event, "loglevel"));
	if (match && !*trimmed(child(event, "loglevel")))
		fail(reader, event, "this <loglevel_type> needs a <loglevel>");
	if (match && reader->domain == SONDE_CTL_USER) {
		put_number(request, "loglevel", MIN(level, INT64_MAX));
		put_flag(request, "loglevel_only", match == SONDE_CTL_LEVEL_ONLY);
	}
	const struct xml_element *exclusions = child(event, "exclusions");
	struct json_object *globs = put_array(request, "exclusions");
	for_each_child(exclusion, exclusions, "exclusion")
		json_object_array_add(globs, json_object_new_string(exclusion->text));
	scoped_free char *probe = read_location(reader, child(event, "attributes"));
	if (probe)
		put_text(request, "probe", probe);
	read_own_settings(reader, child(event, "sonde"), own_rule_settings, request);
	read_contexts(reader, child(event, "sonde"), name);
}

static void read_event(struct reader *reader, const struct xml_element *event)
{
	const char *word = trimmed(child(event, "type"));
	if (!strcmp(word, "ALL")) {
		read_rule(reader, event, SONDE_CTL_TRACEPOINT);
		if (reader->domain == SONDE_CTL_KERNEL && !strcmp(text_in(event, "name") ?: "*", "*"))
			read_rule(reader, event, SONDE_CTL_SYSCALL);
	} else if (!strcmp(word, "KPROBE") || !strcmp(word, "KRETPROBE")) {
		read_rule(reader, event, word[1] == 'P' ? SONDE_CTL_PROBE : SONDE_CTL_FUNCTION);
	} else {
		read_rule(reader, event,
			  choice_of(reader, child(event, "type"), rule_type_words, RULE_TYPE_COUNT, 0));
	}
}

static void read_channel(struct reader *reader, const struct xml_element *channel, bool is_per_process)
{
	static const char *const amounts[][2] = {
		{ "subbuffer_size", "subbuf_size" },	     { "subbuffer_count", "num_subbuf" },
		{ "switch_timer_interval", "switch_timer" }, { "read_timer_interval", "read_timer" },
		{ "tracefile_size", "tracefile_size" },	     { "tracefile_count", "tracefile_count" },
	};
	reader->channel = required_text(reader, channel, "name");
	struct json_object *request = add_inner_request(reader, REQUEST_enable_channel, channel);
	put_flag(request, "overwrite",
		 CHOICE(reader, child(channel, "overwrite_mode"), "DISCARD", "OVERWRITE"));
	put_flag(request, "buffers_pid", is_per_process);
	for (size_t i = 0; i < COUNT_OF(amounts); i++)
		put_amount(reader, request, amounts[i][1], child(channel, amounts[i][0]));
	if (number_of(reader, child(channel, "blocking_timeout")) == UINT64_MAX)
		put_flag(request, "blocks_forever", true);
	else
		put_amount(reader, request, "blocking_timeout", child(channel, "blocking_timeout"));
	/* These three change nothing in Sonde. */
	CHOICE(reader, child(channel, "output_type"), "MMAP", "SPLICE");
	number_of(reader, child(channel, "live_timer_interval"));
	number_of(reader, child(channel, "monitor_timer_interval"));
	read_own_settings(reader, child(channel, "sonde"), own_channel_settings, request);
	const struct xml_element *events = child(channel, "events");
	for_each_child(event, events, "event") read_event(reader, event);
	read_contexts(reader, channel, NULL);
	if (!flag_of(reader, child(channel, "enabled"), true))
		add_inner_request(reader, REQUEST_disable_channel, channel);
	reader->channel = NULL;
}

static uint64_t id_of_name(struct reader *reader, const struct xml_element *name, bool is_user)
{
	const struct passwd *user = is_user ? getpwnam(name->text) : NULL;
	const struct group *group = is_user ? NULL : getgrnam(name->text);
	if (!user && !group)
		fail(reader, name, "there is no %s '%.100s'", is_user ? "user" : "group", name->text);
	return user ? user->pw_uid : group ? group->gr_gid : 0;
}

/* The set is emptied, and then gets each of the values. */
static void read_tracker(struct reader *reader, const struct xml_element *values,
			 enum sonde_ctl_attribute attribute, const char *value_name, const char *id_name)
{
	if (!values)
		return;
	put_text(add_inner_request(reader, REQUEST_untrack, values), "attribute", attribute_name(attribute));
	for_each_child(value, values, value_name)
	{
		const struct xml_element *name = attribute >= SONDE_CTL_UID ? child(value, "name") : NULL;
		if (!name && !*trimmed(child(value, id_name)))
			fail(reader, value, "<%s> needs a number in <%s>", value_name, id_name);
		uint64_t id = name ? id_of_name(reader, name, attribute <= SONDE_CTL_VUID)
				   : number_of(reader, child(value, id_name));
		struct json_object *request = add_inner_request(reader, REQUEST_track, value);
		put_text(request, "attribute", attribute_name(attribute));
		put_number(request, "id", MIN(id, INT64_MAX));
	}
}

static void read_trackers(struct reader *reader, const struct xml_element *domain)
{
	for (enum sonde_ctl_attribute attribute = 0; attribute <= SONDE_CTL_VGID; attribute++) {
		scoped_free char *name = word_for_tracker(attribute);
		const struct xml_element *tracker = child(child(domain, "process_attr_trackers"), name);
		read_tracker(reader, child(tracker, "process_attr_values"), attribute,
			     attribute_name(attribute), "id");
	}
	/* Before 2.12, LTTng tracked only processes. */
	read_tracker(reader, child(child(child(domain, "trackers"), "pid_tracker"), "targets"),
		     reader->domain == SONDE_CTL_KERNEL ? SONDE_CTL_PID : SONDE_CTL_VPID, "pid_target",
		     "pid");
}

static void read_domain(struct reader *reader, const struct xml_element *domain)
{
	const char *type = required_text(reader, domain, "type");
	size_t index =
		CHOICE(reader, child(domain, "type"), "UST", "KERNEL", "JUL", "LOG4J", "LOG4J2", "PYTHON");
	bool is_per_process =
		CHOICE(reader, child(domain, "buffer_type"), "PER_UID", "PER_PID", "GLOBAL") == 1;
	const struct xml_element *channels = child(domain, "channels");
	/* LTTng saves its agents' domains even where they are empty. */
	if (index > SONDE_CTL_KERNEL && channels && channels->children.count)
		fail(reader, domain,
		     "Sonde lacks LTTng's %s domain: it has no agents for Java or Python logging", type);
	if (index > SONDE_CTL_KERNEL)
		return;
	reader->domain = index;
	for_each_child(channel, channels, "channel") read_channel(reader, channel, is_per_process);
	read_trackers(reader, domain);
}

static void put_relay_url(struct json_object *request, const char *member, const char *url)
{
	scoped_free char *usual = skip_prefix(&url, "tcp4://") ? xformat("tcp://%s", url) : xstrdup(url);
	put_text(request, member, usual);
}

/* Puts the folder under `member`, or else the relay's URL. Returns false if there is neither. */
static bool read_destination(struct reader *reader, const struct xml_element *parent,
			     struct json_object *request, const char *member)
{
	const struct xml_element *consumer = child(parent, "consumer_output");
	const struct xml_element *destination = child(consumer, "destination");
	const struct xml_element *relay = child(destination, "net_output");
	const char *path = text_in(destination, "path");
	const char *control = relay ? required_text(reader, relay, "control_uri") : NULL;
	const char *data = relay ? required_text(reader, relay, "data_uri") : NULL;
	bool is_enabled = flag_of(reader, child(consumer, "enabled"), true);
	const char *chosen = reader->options->output;
	if (chosen) {
		put_text(request, *chosen == '/' ? member : "url", chosen);
	} else if (is_enabled && relay) {
		put_relay_url(request, "url", control);
		put_relay_url(request, "data_url", data);
	} else if (is_enabled && path && *path) {
		put_text(request, member, path);
	} else {
		return false;
	}
	return true;
}

static void read_snapshot_outputs(struct reader *reader, const struct xml_element *outputs)
{
	for_each_child(output, outputs, "output")
	{
		struct json_object *request = add_request(reader, REQUEST_snapshot_add_output, output);
		put_text(request, "name", required_text(reader, output, "name"));
		if (number_of(reader, child(output, "max_size")) != UINT64_MAX)
			put_amount(reader, request, "max_size", child(output, "max_size"));
		read_destination(reader, output, request, "path");
	}
}

static void read_session(struct reader *reader, const struct xml_element *session)
{
	const struct xml_element *attributes = child(session, "attributes");
	const struct xml_element *output = child(session, "output");
	const struct xml_element *snapshots = child(output, "snapshot_outputs");
	const struct xml_element *shared_memory = child(session, "shared_memory_path");
	if (shared_memory && *shared_memory->text)
		fail(reader, shared_memory, "Sonde lacks LTTng's --shm-path; remove <shared_memory_path>");
	struct json_object *create = add_request(reader, REQUEST_create, session);
	bool is_snapshot = flag_of(reader, child(attributes, "snapshot_mode"), false);
	put_flag(create, "snapshot", is_snapshot);
	put_amount(reader, create, "live_timer", child(attributes, "live_timer_interval"));
	read_own_settings(reader, child(session, "sonde"),
			  (const struct own_setting[]){ { "trace_format", 's' }, { 0 } }, create);
	if (xml_find(snapshots, "output") || !read_destination(reader, output, create, "output"))
		put_flag(create, "no_output", true);
	read_snapshot_outputs(reader, snapshots);
	const struct xml_element *domains = child(session, "domains");
	for_each_child(domain, domains, "domain") read_domain(reader, domain);
	const struct xml_element *schedules = child(attributes, "rotation_schedules");
	for_each_child(timer, schedules, "periodic")
		put_amount(reader, add_request(reader, REQUEST_enable_rotation, timer), "timer",
			   child(timer, "time_us"));
	for_each_child(size, schedules, "size_threshold") put_amount(
		reader, add_request(reader, REQUEST_enable_rotation, size), "size", child(size, "bytes"));
	if (flag_of(reader, child(session, "started"), false))
		add_request(reader, REQUEST_start, child(session, "started"));
}

static void refuse_leftovers(struct reader *reader, const struct xml_element *parent)
{
	for (size_t i = 0; i < parent->children.count && !reader->error; i++) {
		const struct xml_element *element = parent->children.items[i];
		if (element->was_read)
			refuse_leftovers(reader, element);
		else if (xml_find(parent, element->name) != element)
			fail(reader, element, "<%s> has a second <%s>", parent->name, element->name);
		else
			fail(reader, element, "Sonde knows no <%s> in <%s>", element->name, parent->name);
	}
}

void saved_sessions_deinit(saved_sessions *sessions)
{
	vec_for_each(session, sessions) {
		vec_for_each(request, &session->requests)
			json_object_put(request->members);
		vec_deinit(&session->requests);
		free(session->name);
	}
	vec_deinit(sessions);
}

struct error *session_file_read(const void *bytes, size_t size, const struct session_file_options *options,
				saved_sessions *sessions)
{
	scoped_xml struct xml_element *root = NULL;
	TRY(xml_parse(bytes, size, &root));
	struct reader reader = { .options = options };
	if (strcmp(root->name, "sessions") != 0 || !xml_find(root, "session"))
		fail(&reader, root, "a session file has <sessions>, with a <session> in it");
	for_each_child(session, root, "session")
	{
		const char *name = required_text(&reader, session, "name");
		if (options->only && strcmp(name, options->only) != 0)
			continue;
		vec_push(sessions, (struct saved_session){ .name = xstrdup(name) });
		reader.session = vec_last(sessions);
		read_session(&reader, session);
		refuse_leftovers(&reader, session);
	}
	if (!options->only)
		refuse_leftovers(&reader, root);
	return reader.error;
}
