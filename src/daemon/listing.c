#include "daemon/listing.h"

#include "daemon/session_table.h"
#include "daemon/streaming.h"

/* Beyond this many in one session, the processes of further rules are only counted. */
#define PROCESS_ROW_LIMIT 20000

/* A traced program can write any count into its rings, and some readers of JSON take only signed ones. */
static void put_count(struct json_object *object, const char *name, uint64_t count)
{
	put_number(object, name, MIN(count, INT64_MAX));
}

static void put_texts(struct json_object *object, const char *name, const string_list *texts)
{
	struct json_object *array = put_array(object, name);
	vec_for_each(text, texts)
		json_object_array_add(array, json_object_new_string(*text));
}

static void put_ids(struct json_object *object, const char *name, const struct id_list *list,
		    const char *unlimited)
{
	if (!list->is_limited) {
		put_text(object, name, unlimited);
		return;
	}
	struct json_object *array = put_array(object, name);
	vec_for_each(id, &list->ids)
		json_object_array_add(array, json_object_new_int64(*id));
}

static void put_targets(struct json_object *object, const struct targets *targets)
{
	put_ids(object, "pids", &targets->pids, NULL);
	put_flag(object, "no_children", targets->has_no_children);
	put_texts(object, "cgroups", &targets->cgroups);
}

static void put_tracked(struct json_object *object, const char *name, const struct id_list *sets)
{
	struct json_object *tracked = json_object_new_object();
	json_object_object_add(object, name, tracked);
	for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
		put_ids(tracked, attribute_name(i), &sets[i], "all");
}

static void describe_status(const struct daemon_rule *rule, struct json_object *object, size_t *rows_left)
{
	scoped(rule_status_deinit) struct rule_status status = { 0 };
	if (rule->running)
		engine_rule_status(rule->running, &status);
	put_count(object, "hits", status.recorded + status.lost + status.skipped);
	put_count(object, "skipped", status.skipped);
	put_count(object, "lost", status.lost);
	put_text(object, "count_note", status.count_note);
	bool can_pend = rule->probe && !probe_use_is_kernel(rule->use);
	put_text(object, "pending",
		 can_pend && !status.was_placed && !status.problem ? rule->probe->object : NULL);
	put_text(object, "problem", status.problem);
	put_number(object, "process_count", status.processes.count);
	struct json_object *processes = put_array(object, "processes");
	for (size_t i = 0; i < status.processes.count && *rows_left; i++, (*rows_left)--) {
		const struct rule_process *process = &status.processes.items[i];
		struct json_object *row = add_object(processes);
		scoped_free char *name = xformat("%.*s", (int)sizeof(process->name), process->name);
		put_number(row, "pid", process->pid);
		put_text(row, "name", name);
		put_number(row, "sites", process->sites);
		put_flag(row, "is_alive", process->is_alive);
		put_flag(row, "was_late", process->was_late);
	}
}

static void describe_rule(const struct daemon_rule *rule, struct json_object *object)
{
	put_text(object, "name", rule->name);
	put_text(object, "type", rule_type_names[rule->type]);
	put_flag(object, "is_enabled", rule->is_enabled);
	put_text(object, "probe", rule->probe ? rule->probe->text : NULL);
	put_text(object, "folder", rule->folder);
	put_text(object, "filter", rule->filter);
	put_texts(object, "exclusions", &rule->exclusions);
	if (rule->has_loglevel)
		put_number(object, "loglevel", rule->loglevel);
	else
		put_text(object, "loglevel", NULL);
	put_flag(object, "loglevel_only", rule->loglevel_only);
	put_targets(object, &rule->targets);
	put_flag(object, "all_processes", rule->all_processes);
	put_texts(object, "contexts", &rule->contexts);
	struct json_object *scopes = put_array(object, "within");
	vec_for_each(scope, &rule->scopes)
		json_object_array_add(scopes, json_object_new_string(scope->probe->text));
	put_number(object, "depth", rule->choice.depth);
	put_number(object, "sample", rule->choice.sample);
	put_number(object, "rate", rule->choice.rate);
}

static void describe_channel(const struct daemon_session *session, const struct daemon_channel *channel,
			     struct json_object *object, size_t *rows_left)
{
	const struct channel_settings *settings = &channel->settings;
	/* Read first, so that it counts no event that the totals lack. */
	struct relay_counts counts = streaming_counts(session, channel);
	scoped_error struct error *of_relay = session->relay ? relay_problem(session->relay) : NULL;
	struct recorder_totals totals = recorder_totals(channel->recorder);
	scoped_free char *problem = recorder_problem(channel->recorder);
	put_text(object, "name", channel->name);
	put_text(object, "domain", domain_names[channel->domain]);
	put_flag(object, "is_enabled", channel->is_enabled);
	put_flag(object, "overwrite", settings->overwrites);
	put_flag(object, "buffers_pid", settings->is_per_process);
	put_number(object, "subbuf_size", settings->sub_buffer_size);
	put_number(object, "num_subbuf", settings->sub_buffer_count);
	put_number(object, "switch_timer", settings->switch_timer);
	put_number(object, "read_timer", settings->read_timer);
	put_number(object, "blocking_timeout", settings->blocking_timeout);
	put_flag(object, "blocks_forever", settings->blocks_forever);
	put_number(object, "tracefile_size", settings->file_size);
	put_number(object, "tracefile_count", settings->file_count);
	put_targets(object, &channel->targets);
	put_texts(object, "contexts", &channel->contexts);
	uint64_t recorded = totals.recorded + totals.buffered - counts.lost;
	put_count(object, "recorded", recorded);
	put_count(object, "lost", totals.lost + counts.lost);
	put_count(object, "skipped", totals.skipped);
	uint64_t waiting = streaming_counts(session, channel).waiting + totals.buffered;
	put_count(object, "waiting", session->relay ? MIN(waiting, recorded) : 0);
	put_number(object, "doubtful", counts.doubtful);
	put_text(object, "problem", of_relay && !problem ? of_relay->message : problem);
	struct json_object *rules = put_array(object, "rules");
	vec_for_each(rule, &channel->rules) {
		struct json_object *row = add_object(rules);
		describe_rule(*rule, row);
		describe_status(*rule, row, rows_left);
	}
}

void listing_describe(const struct daemon_session *session, struct json_object *object)
{
	put_text(object, "name", session->name);
	put_flag(object, "is_active", session->is_active);
	put_text(object, "output", session->output);
	put_flag(object, "is_snapshot", session->is_snapshot);
	put_text(object, "trace_format", session->trace_format == CTF_VERSION_2 ? "ctf-2" : "ctf-1.8");
	put_number(object, "created", session->created);
	put_number(object, "live_timer", session->live_timer);
	put_number(object, "rotation_timer", session->rotation.timer);
	put_number(object, "rotation_size", session->rotation.size);
	struct json_object *outputs = put_array(object, "snapshot_outputs");
	if (session->snapshot_output.path) {
		struct json_object *row = add_object(outputs);
		put_number(row, "id", session->snapshot_output.id);
		put_text(row, "name", session->snapshot_output.name);
		put_text(row, "path", session->snapshot_output.path);
		put_number(row, "max_size", session->snapshot_output.max_size);
	}
	put_tracked(object, "tracked", session->tracked[CTF_DOMAIN_USER]);
	put_tracked(object, "kernel_tracked", session->tracked[CTF_DOMAIN_KERNEL]);
	struct json_object *channels = put_array(object, "channels");
	size_t rows_left = PROCESS_ROW_LIMIT;
	vec_for_each(channel, &session->channels)
		describe_channel(session, *channel, add_object(channels), &rows_left);
}

static struct error *list_one(struct daemon_session *session, struct json_object *array)
{
	scoped_lock(&session->list_lock);
	TRY(daemon_session_check_present(session));
	listing_describe(session, add_object(array));
	return NULL;
}

struct error *handle_list(struct call *call)
{
	struct json_object *array = put_array(call->result, "sessions");
	if (call_has(call, "session")) {
		scoped_session struct daemon_session *session = NULL;
		TRY(session_table_find(call->daemon, call_text(call, "session"), &session));
		return list_one(session, array);
	}
	scoped(session_list_release) session_list sessions = { 0 };
	session_table_list(call->daemon, &sessions);
	vec_for_each(session, &sessions)
		error_drop(list_one(*session, array));
	return NULL;
}
