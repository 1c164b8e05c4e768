/* The library's requests. A NULL member is left out, and client_ask() refuses that if it is required. */
#include "base/file.h"
#include "ctl/client.h"

#define CHECKED(ctl, call)                                  \
	do {                                                \
		struct error *refusal = (call);             \
		if (refusal)                                \
			return client_refuse(ctl, refusal); \
	} while (0)

static void put_if_given(struct json_object *request, const char *key, const char *text)
{
	if (text)
		put_text(request, key, text);
}

static void put_path(struct json_object *request, const char *key, const char *path)
{
	scoped_free char *whole = path && *path ? path_absolute(path) : NULL;
	put_if_given(request, key, whole ? whole : path);
}

static void put_unless_zero(struct json_object *request, const char *key, uint64_t number)
{
	if (number)
		put_number(request, key, number);
}

static void put_if_true(struct json_object *request, const char *key, bool flag)
{
	if (flag)
		put_flag(request, key, true);
}

static void put_texts(struct json_object *request, const char *key, const char *const *texts)
{
	if (!texts || !*texts)
		return;
	struct json_object *array = put_array(request, key);
	for (; *texts; texts++)
		json_object_array_add(array, json_object_new_string(*texts));
}

static struct error *put_pids(struct json_object *request, const pid_t *pids, size_t count)
{
	if (!count)
		return NULL;
	if (!pids)
		return error_new(ERROR_USAGE, "pid_count is %zu, but pids is NULL", count);
	struct json_object *array = put_array(request, "pids");
	for (size_t i = 0; i < count; i++)
		json_object_array_add(array, json_object_new_int(pids[i]));
	return NULL;
}

static struct error *check_choice(const char *name, unsigned value, unsigned last)
{
	return value > last ? error_new(ERROR_USAGE, "%s cannot be %d", name, (int)value) : NULL;
}

static struct json_object *request_for(const char *session)
{
	struct json_object *request = json_object_new_object();
	put_if_given(request, "session", session);
	return request;
}

static void put_kernel(struct json_object *request)
{
	scoped_free char *group = client_tracing_group();
	put_if_given(request, "domain", "kernel");
	put_if_given(request, "group", group);
}

/* User space is the protocol's default, so only the kernel's domain is named. */
static struct json_object *request_in_domain(const struct sonde_ctl *ctl, const char *session)
{
	struct json_object *request = request_for(session);
	if (ctl && ctl->domain == SONDE_CTL_KERNEL)
		put_kernel(request);
	return request;
}

enum sonde_ctl_code sonde_ctl_set_domain(struct sonde_ctl *ctl, enum sonde_ctl_domain domain)
{
	CHECKED(ctl, check_choice("domain", domain, SONDE_CTL_KERNEL));
	if (!ctl)
		return SONDE_CTL_INVALID;
	ctl->domain = domain;
	return SONDE_CTL_OK;
}

static enum sonde_ctl_code ask_plainly(struct sonde_ctl *ctl, enum protocol_request which,
				       const char *session)
{
	scoped_json struct json_object *request = request_for(session);
	return client_ask(ctl, which, request);
}

static enum sonde_ctl_code give_text(struct sonde_ctl *ctl, enum sonde_ctl_code code, const char *key,
				     const char **text)
{
	if (!code && text)
		*text = json_object_get_string(json_object_object_get(ctl->result, key));
	return code;
}

static enum sonde_ctl_code give_session(struct sonde_ctl *ctl, enum sonde_ctl_code code,
					const struct sonde_ctl_session **session)
{
	if (!code && session)
		*session = (const struct sonde_ctl_session *)ctl->result;
	return code;
}

enum sonde_ctl_code sonde_ctl_hello(struct sonde_ctl *ctl, pid_t *pid, const char **version)
{
	enum sonde_ctl_code code = ask_plainly(ctl, REQUEST_hello, NULL);
	if (!code && pid)
		*pid = json_object_get_int(json_object_object_get(ctl->result, "pid"));
	return give_text(ctl, code, "version", version);
}

enum sonde_ctl_code sonde_ctl_shutdown(struct sonde_ctl *ctl)
{
	return ask_plainly(ctl, REQUEST_shutdown, NULL);
}

enum sonde_ctl_code sonde_ctl_trace_next_exec(struct sonde_ctl *ctl)
{
	return ask_plainly(ctl, REQUEST_run, NULL);
}

enum sonde_ctl_code sonde_ctl_create(struct sonde_ctl *ctl, const struct sonde_ctl_session_options *options,
				     const struct sonde_ctl_session **created)
{
	struct sonde_ctl_session_options known = { 0 };
	CHECKED(ctl, client_copy_options(&known, sizeof(known), options));
	scoped_json struct json_object *request = request_for(NULL);
	scoped_free char *traces = path_of_traces();
	put_if_given(request, "name", known.name);
	put_path(request, "output", known.output);
	put_path(request, "traces", traces);
	put_if_true(request, "no_output", known.no_output);
	put_if_true(request, "snapshot", known.is_snapshot);
	put_if_given(request, "url", known.url);
	put_if_given(request, "data_url", known.data_url);
	put_unless_zero(request, "live_timer", known.live_timer);
	put_if_given(request, "trace_format", known.trace_format);
	return give_session(ctl, client_ask(ctl, REQUEST_create, request), created);
}

enum sonde_ctl_code sonde_ctl_destroy(struct sonde_ctl *ctl, const char *session,
				      const struct sonde_ctl_session **destroyed, const char **archive)
{
	enum sonde_ctl_code code = ask_plainly(ctl, REQUEST_destroy, session);
	give_text(ctl, code, "archive", archive);
	return give_session(ctl, code, destroyed);
}

enum sonde_ctl_code sonde_ctl_start(struct sonde_ctl *ctl, const char *session)
{
	return ask_plainly(ctl, REQUEST_start, session);
}

enum sonde_ctl_code sonde_ctl_stop(struct sonde_ctl *ctl, const char *session,
				   const struct sonde_ctl_session **stopped)
{
	return give_session(ctl, ask_plainly(ctl, REQUEST_stop, session), stopped);
}

enum sonde_ctl_code sonde_ctl_clear(struct sonde_ctl *ctl, const char *session)
{
	return ask_plainly(ctl, REQUEST_clear, session);
}

enum sonde_ctl_code sonde_ctl_regenerate_metadata(struct sonde_ctl *ctl, const char *session)
{
	return ask_plainly(ctl, REQUEST_regenerate_metadata, session);
}

enum sonde_ctl_code sonde_ctl_regenerate_statedump(struct sonde_ctl *ctl, const char *session)
{
	return ask_plainly(ctl, REQUEST_regenerate_statedump, session);
}

static enum sonde_ctl_code give_listing(struct sonde_ctl *ctl, enum sonde_ctl_code code,
					struct sonde_ctl_listing **listing)
{
	if (!code && listing) {
		/* The listing may go to another thread, so it shares nothing with the handle. */
		*listing = (struct sonde_ctl_listing *)json_object_get(take(ctl->result));
		json_object_object_del(ctl->reply, "result");
	}
	return code;
}

enum sonde_ctl_code sonde_ctl_list(struct sonde_ctl *ctl, const char *session,
				   struct sonde_ctl_listing **listing)
{
	return give_listing(ctl, ask_plainly(ctl, REQUEST_list, session), listing);
}

enum sonde_ctl_code sonde_ctl_list_tracepoints(struct sonde_ctl *ctl, struct sonde_ctl_listing **listing)
{
	scoped_json struct json_object *request = request_in_domain(ctl, NULL);
	return give_listing(ctl, client_ask(ctl, REQUEST_list_tracepoints, request), listing);
}

enum sonde_ctl_code sonde_ctl_list_syscalls(struct sonde_ctl *ctl, struct sonde_ctl_listing **listing)
{
	scoped_json struct json_object *request = request_for(NULL);
	put_kernel(request);
	put_if_true(request, "syscalls", true);
	return give_listing(ctl, client_ask(ctl, REQUEST_list_tracepoints, request), listing);
}

enum sonde_ctl_code sonde_ctl_enable_channel(struct sonde_ctl *ctl, const char *session, const char *channel,
					     const struct sonde_ctl_channel_options *options)
{
	struct sonde_ctl_channel_options known = { 0 };
	CHECKED(ctl, client_copy_options(&known, sizeof(known), options));
	CHECKED(ctl, check_choice("when_full", known.when_full, SONDE_CTL_FULL_OVERWRITE));
	scoped_json struct json_object *request = request_in_domain(ctl, session);
	CHECKED(ctl, put_pids(request, known.pids, known.pid_count));
	put_if_true(request, "no_children", known.no_children);
	put_texts(request, "cgroups", known.cgroups);
	put_if_given(request, "channel", channel);
	if (known.when_full)
		put_flag(request, "overwrite", known.when_full == SONDE_CTL_FULL_OVERWRITE);
	put_unless_zero(request, "subbuf_size", known.subbuf_size);
	put_unless_zero(request, "num_subbuf", known.num_subbuf);
	put_unless_zero(request, "switch_timer", known.switch_timer);
	put_unless_zero(request, "read_timer", known.read_timer);
	bool blocks_forever = known.blocking_timeout == SONDE_CTL_FOREVER;
	put_if_true(request, "blocks_forever", blocks_forever);
	put_unless_zero(request, "blocking_timeout", blocks_forever ? 0 : known.blocking_timeout);
	put_unless_zero(request, "tracefile_size", known.tracefile_size);
	put_unless_zero(request, "tracefile_count", known.tracefile_count);
	put_if_true(request, "buffers_pid", known.buffers_pid);
	return client_ask(ctl, REQUEST_enable_channel, request);
}

enum sonde_ctl_code sonde_ctl_disable_channel(struct sonde_ctl *ctl, const char *session, const char *channel)
{
	scoped_json struct json_object *request = request_in_domain(ctl, session);
	put_if_given(request, "channel", channel);
	return client_ask(ctl, REQUEST_disable_channel, request);
}

static struct error *put_rule(struct json_object *request, const struct sonde_ctl_rule_options *options)
{
	struct sonde_ctl_rule_options known = { 0 };
	TRY(client_copy_options(&known, sizeof(known), options));
	TRY(check_choice("type", known.type, SONDE_CTL_UPROBE));
	TRY(check_choice("level_match", known.level_match, SONDE_CTL_LEVEL_ONLY));
	TRY(put_pids(request, known.pids, known.pid_count));
	put_if_true(request, "no_children", known.no_children);
	put_texts(request, "cgroups", known.cgroups);
	scoped_free char *folder = known.probe || known.within ? getcwd(NULL, 0) : NULL;
	put_if_given(request, "channel", known.channel);
	put_if_given(request, "name", known.name);
	put_if_given(request, "type", rule_type_names[known.type]);
	put_if_given(request, "probe", known.probe);
	put_if_given(request, "folder", folder);
	put_if_given(request, "filter", known.filter);
	put_texts(request, "exclusions", known.exclusions);
	if (known.within && *known.within)
		put_texts(request, "within", known.within);
	put_unless_zero(request, "depth", known.depth);
	put_unless_zero(request, "sample", known.sample);
	put_unless_zero(request, "rate", known.rate);
	if (known.level_match)
		put_number(request, "loglevel", known.loglevel);
	put_if_true(request, "loglevel_only", known.level_match == SONDE_CTL_LEVEL_ONLY);
	put_if_true(request, "all_processes", known.all_processes);
	return NULL;
}

enum sonde_ctl_code sonde_ctl_enable_event(struct sonde_ctl *ctl, const char *session,
					   const struct sonde_ctl_rule_options *options, const char **channel)
{
	scoped_json struct json_object *request = request_in_domain(ctl, session);
	CHECKED(ctl, put_rule(request, options));
	return give_text(ctl, client_ask(ctl, REQUEST_enable_event, request), "channel", channel);
}

static enum sonde_ctl_code disable_rules(struct sonde_ctl *ctl, const char *session, const char *channel,
					 const char *name, const char *type, const char **used_channel)
{
	scoped_json struct json_object *request = request_in_domain(ctl, session);
	put_if_given(request, "channel", channel);
	put_if_given(request, "name", name);
	put_if_given(request, "type", type);
	return give_text(ctl, client_ask(ctl, REQUEST_disable_event, request), "channel", used_channel);
}

enum sonde_ctl_code sonde_ctl_disable_event(struct sonde_ctl *ctl, const char *session, const char *channel,
					    const char *name, const char **used_channel)
{
	return disable_rules(ctl, session, channel, name, NULL, used_channel);
}

enum sonde_ctl_code sonde_ctl_disable_event_of_type(struct sonde_ctl *ctl, const char *session,
						    const char *channel, const char *name,
						    enum sonde_ctl_rule_type type, const char **used_channel)
{
	CHECKED(ctl, check_choice("type", type, SONDE_CTL_UPROBE));
	return disable_rules(ctl, session, channel, name, rule_type_names[type], used_channel);
}

enum sonde_ctl_code sonde_ctl_add_context(struct sonde_ctl *ctl, const char *session, const char *channel,
					  const char *event, const char *context)
{
	scoped_json struct json_object *request = request_in_domain(ctl, session);
	put_if_given(request, "channel", channel);
	put_if_given(request, "event", event);
	put_texts(request, "contexts", (const char *[]){ context, NULL });
	return client_ask(ctl, REQUEST_add_context, request);
}

static enum sonde_ctl_code change_tracked(struct sonde_ctl *ctl, enum protocol_request which,
					  const char *session, enum sonde_ctl_attribute attribute, int64_t id)
{
	CHECKED(ctl, check_choice("attribute", attribute, SONDE_CTL_VGID));
	scoped_json struct json_object *request = request_in_domain(ctl, session);
	put_if_given(request, "attribute", attribute_name(attribute));
	if (id != SONDE_CTL_ALL)
		put_number(request, "id", id);
	return client_ask(ctl, which, request);
}

enum sonde_ctl_code sonde_ctl_track(struct sonde_ctl *ctl, const char *session,
				    enum sonde_ctl_attribute attribute, int64_t id)
{
	return change_tracked(ctl, REQUEST_track, session, attribute, id);
}

enum sonde_ctl_code sonde_ctl_untrack(struct sonde_ctl *ctl, const char *session,
				      enum sonde_ctl_attribute attribute, int64_t id)
{
	return change_tracked(ctl, REQUEST_untrack, session, attribute, id);
}

static struct error *put_snapshot(struct json_object *request,
				  const struct sonde_ctl_snapshot_options *options)
{
	struct sonde_ctl_snapshot_options known = { 0 };
	TRY(client_copy_options(&known, sizeof(known), options));
	put_path(request, "path", known.path);
	put_if_given(request, "url", known.url);
	put_if_given(request, "data_url", known.data_url);
	put_if_given(request, "name", known.name);
	put_unless_zero(request, "max_size", known.max_size);
	return NULL;
}

static enum sonde_ctl_code ask_of_snapshot(struct sonde_ctl *ctl, enum protocol_request which,
					   const char *session,
					   const struct sonde_ctl_snapshot_options *options)
{
	scoped_json struct json_object *request = request_for(session);
	CHECKED(ctl, put_snapshot(request, options));
	return client_ask(ctl, which, request);
}

enum sonde_ctl_code sonde_ctl_snapshot_add_output(struct sonde_ctl *ctl, const char *session,
						  const struct sonde_ctl_snapshot_options *options,
						  const struct sonde_ctl_output **added)
{
	enum sonde_ctl_code code = ask_of_snapshot(ctl, REQUEST_snapshot_add_output, session, options);
	if (!code && added)
		*added = (const struct sonde_ctl_output *)ctl->result;
	return code;
}

enum sonde_ctl_code sonde_ctl_snapshot_del_output(struct sonde_ctl *ctl, const char *session,
						  const char *name, uint64_t id)
{
	scoped_json struct json_object *request = request_for(session);
	put_if_given(request, "name", name);
	if (!name)
		put_number(request, "id", id);
	return client_ask(ctl, REQUEST_snapshot_del_output, request);
}

enum sonde_ctl_code sonde_ctl_snapshot_record(struct sonde_ctl *ctl, const char *session,
					      const struct sonde_ctl_snapshot_options *options,
					      const char **written)
{
	return give_text(ctl, ask_of_snapshot(ctl, REQUEST_snapshot_record, session, options), "path",
			 written);
}

enum sonde_ctl_code sonde_ctl_rotate(struct sonde_ctl *ctl, const char *session, const char **archive)
{
	return give_text(ctl, ask_plainly(ctl, REQUEST_rotate, session), "archive", archive);
}

enum sonde_ctl_code sonde_ctl_enable_rotation(struct sonde_ctl *ctl, const char *session,
					      enum sonde_ctl_schedule schedule, uint64_t every)
{
	CHECKED(ctl, check_choice("schedule", schedule, SONDE_CTL_BY_SIZE));
	scoped_json struct json_object *request = request_for(session);
	put_number(request, schedule == SONDE_CTL_BY_SIZE ? "size" : "timer", every);
	return client_ask(ctl, REQUEST_enable_rotation, request);
}

enum sonde_ctl_code sonde_ctl_disable_rotation(struct sonde_ctl *ctl, const char *session,
					       enum sonde_ctl_schedule schedule)
{
	CHECKED(ctl, check_choice("schedule", schedule, SONDE_CTL_BY_SIZE));
	scoped_json struct json_object *request = request_for(session);
	put_if_true(request, schedule == SONDE_CTL_BY_SIZE ? "size" : "timer", true);
	return client_ask(ctl, REQUEST_disable_rotation, request);
}

static struct error *put_action(struct json_object *action, const struct sonde_ctl_action_options *options)
{
	struct sonde_ctl_action_options known = { 0 };
	TRY(client_copy_options(&known, sizeof(known), options));
	TRY(check_choice("an action's type", known.type, SONDE_CTL_SNAPSHOT_SESSION));
	put_if_given(action, "action", action_type_names[known.type]);
	put_if_given(action, "session", known.session);
	put_unless_zero(action, "every", known.every);
	put_unless_zero(action, "once_after", known.once_after);
	return put_snapshot(action, known.snapshot);
}

static struct error *put_condition(struct json_object *request,
				   const struct sonde_ctl_trigger_options *trigger)
{
	TRY(check_choice("condition", trigger->condition, SONDE_CTL_ROTATION_FINISHES));
	TRY(check_choice("phase", trigger->phase, SONDE_CTL_EXIT));
	if (!(trigger->threshold_ratio >= 0 && trigger->threshold_ratio <= 1))
		return error_new(ERROR_USAGE, "a threshold's ratio is from 0 to 1");
	bool has_threshold = trigger->condition != SONDE_CTL_EVENT_RULE_MATCHES &&
			     trigger->condition <= SONDE_CTL_CONSUMED_SIZE_GE;
	put_if_given(request, "condition", condition_names[trigger->condition]);
	put_if_given(request, "phase", trigger->phase ? phase_names[trigger->phase] : NULL);
	put_texts(request, "captures", trigger->captures);
	put_if_given(request, "watched", trigger->session);
	put_if_given(request, "channel", trigger->channel);
	if (trigger->threshold_ratio > 0)
		put_number(request, "threshold_ppm", (uint64_t)(trigger->threshold_ratio * RATIO_UNIT));
	if (trigger->threshold_size || (has_threshold && !(trigger->threshold_ratio > 0)))
		put_number(request, "threshold", trigger->threshold_size);
	return trigger->rule ? put_rule(request, trigger->rule) : NULL;
}

enum sonde_ctl_code sonde_ctl_add_trigger(struct sonde_ctl *ctl,
					  const struct sonde_ctl_trigger_options *options, const char **name)
{
	struct sonde_ctl_trigger_options known = { 0 };
	CHECKED(ctl, client_copy_options(&known, sizeof(known), options));
	scoped_json struct json_object *request = request_in_domain(ctl, NULL);
	put_if_given(request, "trigger", known.name);
	CHECKED(ctl, put_condition(request, &known));
	struct json_object *actions = put_array(request, "actions");
	for (size_t i = 0; known.actions && known.actions[i]; i++)
		CHECKED(ctl, put_action(add_object(actions), known.actions[i]));
	return give_text(ctl, client_ask(ctl, REQUEST_add_trigger, request), "trigger", name);
}

enum sonde_ctl_code sonde_ctl_remove_trigger(struct sonde_ctl *ctl, const char *name)
{
	scoped_json struct json_object *request = request_for(NULL);
	put_if_given(request, "trigger", name);
	return client_ask(ctl, REQUEST_remove_trigger, request);
}

enum sonde_ctl_code sonde_ctl_list_triggers(struct sonde_ctl *ctl, struct sonde_ctl_listing **listing)
{
	return give_listing(ctl, ask_plainly(ctl, REQUEST_list_triggers, NULL), listing);
}
