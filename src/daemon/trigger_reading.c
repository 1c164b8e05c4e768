/* From a request to a trigger that is known to make sense. */
#include "daemon/captures.h"
#include "daemon/rules.h"
#include "daemon/session_table.h"
#include "daemon/streaming.h"
#include "daemon/trigger_state.h"
#include "daemon/warnings.h"
#include "model/context.h"
#include "session/clock.h"

#define CAPTURE_LIMIT 64

void trigger_destroy(struct daemon_trigger *trigger)
{
	watch_pool_remove(trigger);
	rules_destroy_at(&trigger->rule);
	vec_for_each(action, &trigger->actions) {
		json_object_put(action->request);
		retention_deinit(&action->snapshots);
		free(action->problem);
	}
	vec_deinit(&trigger->actions);
	hit_list_deinit(&trigger->seen);
	string_list_deinit(&trigger->captures);
	json_object_put(trigger->description);
	free(trigger->session);
	free(trigger->channel);
	free(trigger->name);
	free(trigger);
}

DEFINE_SCOPED(struct daemon_trigger, trigger_destroy)

static struct error *read_choice(const char *what, const char *text, const char *const *names, unsigned count,
				 unsigned *choice)
{
	for (*choice = 0; *choice < count; ++*choice) {
		if (!strcmp(text, names[*choice]))
			return NULL;
	}
	return refuse(INVALID, "'%.100s' is no %s of a trigger", text, what);
}

static struct error *check_snapshot_output(const struct call *asked)
{
	const char *path;
	scoped_free char *url = NULL;
	TRY(call_path(asked, "path", &path));
	TRY(streaming_read_url(asked, &url));
	if (path && url)
		return refuse(INVALID, "give a folder or a relay's URL, not both");
	if (!path && !url && (call_has(asked, "name") || call_has(asked, "max_size")))
		return refuse(INVALID, "a snapshot's --name and --max-size need a --path or a --url");
	return call_has(asked, "name") ? check_name("snapshot", call_text(asked, "name")) : NULL;
}

/* An action is carried out as the request that a client would send, so it is checked as one. */
static struct error *make_request(const struct call *asked, struct daemon_action *action)
{
	static const enum protocol_request requests[ACTION_TYPE_COUNT] = { REQUEST_hello, REQUEST_start,
									   REQUEST_stop, REQUEST_rotate,
									   REQUEST_snapshot_record };
	json_object_deep_copy(asked->request, &action->request, NULL);
	json_object_object_del(action->request, "action");
	json_object_object_del(action->request, "every");
	json_object_object_del(action->request, "once_after");
	put_number(action->request, "version", PROTOCOL_VERSION);
	put_text(action->request, "request", protocol_request_names[requests[action->type]]);
	scoped_error struct error *error = wire_check_request(action->request, &(enum protocol_request){ 0 });
	if (error)
		return refuse(INVALID, "action %s: %s", action_type_names[action->type],
			      strchr(error->message, ' ') + 1);
	TRY(call_has(asked, "session") ? check_name("session", call_text(asked, "session")) : NULL);
	return check_snapshot_output(asked);
}

static struct error *read_action(struct json_object *object, struct daemon_trigger *trigger)
{
	const struct call asked = { .request = object };
	unsigned type;
	TRY(read_choice("action", call_text(&asked, "action"), action_type_names, ACTION_TYPE_COUNT, &type));
	if (call_number(&asked, "every") && call_number(&asked, "once_after"))
		return refuse(INVALID, "an action has one rate policy: every, or once-after");
	vec_push(&trigger->actions, (struct daemon_action){ type, .every = call_number(&asked, "every") ?: 1,
							    .once_after = call_number(&asked, "once_after"),
							    .snapshots = { SNAPSHOTS_SIZE, SNAPSHOTS_KEPT,
									   .keeps_first = true } });
	return make_request(&asked, vec_last(&trigger->actions));
}

/* A context that Sonde does not know is captured as unavailable, as in LTTng. */
static struct error *read_captures(const struct call *call, struct daemon_trigger *trigger)
{
	call_texts(call, "captures", &trigger->captures);
	if (trigger->captures.count > CAPTURE_LIMIT)
		return refuse(INVALID, "a trigger can have %d of --capture at most", CAPTURE_LIMIT);
	vec_for_each(text, &trigger->captures) {
		scoped_free char *context = NULL;
		TRY(capture_check(*text, &context));
		if (context &&
		    !error_drop(call->domain == CTF_DOMAIN_KERNEL
					? engine_check_kernel_context(context)
					: context_find(context, &(const struct context *){ NULL })))
			vec_push(&trigger->rule->contexts, take(context));
	}
	return NULL;
}

static struct error *watch(struct call *call, struct daemon_trigger *trigger)
{
	TRY(watch_pool_add(trigger));
	warn_of_problem(trigger->rule, call);
	return NULL;
}

static struct error *read_event_rule(struct call *call, struct daemon_trigger *trigger)
{
	unsigned phase;
	if (!call_has(call, "name") || !call_has(call, "type"))
		return refuse(INVALID, "the condition %s needs a rule, with a name and a type",
			      condition_names[trigger->condition]);
	TRY(read_choice("phase", call_text(call, "phase") ?: *phase_names, phase_names, PHASE_COUNT, &phase));
	TRY(rules_read(call, &trigger->rule));
	TRY(rules_match_kernel(call, trigger->rule));
	TRY(read_captures(call, trigger));
	trigger->phase = phase;
	if (phase && trigger->rule->type != SONDE_CTL_SYSCALL && trigger->rule->type != SONDE_CTL_FUNCTION)
		return refuse(INVALID, "only system calls and functions have an entry and an exit");
	if (trigger->rule->use != PROBE_ON_EVENTS || strcmp(trigger->rule->name, CTF_DEATH_NAME) != 0)
		return watch(call, trigger);
	trigger->added = clock_sample(clock_uses_counter()).tick;
	if (trigger->rule->filter || targets_are_limited(&trigger->rule->targets))
		return refuse(UNSUPPORTED, CTF_DEATH_NAME
			      " is for every process that a session traces; give it no filter or pid");
	return NULL;
}

static struct error *read_session_condition(const struct call *call, struct daemon_trigger *trigger)
{
	const char *condition = condition_names[trigger->condition];
	bool is_usage = trigger->condition == SONDE_CTL_BUFFER_USAGE_GE ||
			trigger->condition == SONDE_CTL_BUFFER_USAGE_LE;
	bool has_threshold = is_usage || trigger->condition == SONDE_CTL_CONSUMED_SIZE_GE;
	trigger->session = xstrdup_or_null(call_text(call, "watched"));
	trigger->channel = xstrdup_or_null(call_text(call, "channel"));
	trigger->is_ratio = call_has(call, "threshold_ppm");
	trigger->threshold = call_number(call, trigger->is_ratio ? "threshold_ppm" : "threshold");
	if (!trigger->session || call_has(call, "type") || call_has(call, "captures"))
		return refuse(INVALID, "the condition %s needs a --session, and takes no rule", condition);
	if (is_usage != !!trigger->channel)
		return refuse(INVALID, "the condition %s %s --channel", condition,
			      is_usage ? "needs a" : "takes no");
	if (call_has(call, "threshold") + trigger->is_ratio != has_threshold ||
	    (trigger->is_ratio && !is_usage))
		return refuse(INVALID, "the condition %s %s", condition,
			      is_usage	      ? "needs either --threshold-size or --threshold-ratio"
			      : has_threshold ? "needs a --threshold-size"
					      : "takes no threshold");
	if (trigger->is_ratio && trigger->threshold > RATIO_UNIT)
		return refuse(INVALID, "--threshold-ratio is from 0 to 1");
	if (is_usage && call->domain == CTF_DOMAIN_KERNEL)
		return refuse(UNSUPPORTED, "Sonde does not measure how full the kernel's buffers are; use "
					   "session-consumed-size-ge");
	TRY(is_usage ? check_name("channel", trigger->channel) : NULL);
	return check_name("session", trigger->session);
}

struct error *trigger_read(struct call *call, struct daemon_trigger **made)
{
	scoped(trigger_destroy_at) struct daemon_trigger *trigger = xalloc(1, sizeof(*trigger));
	struct json_object *actions = json_object_object_get(call->request, "actions");
	unsigned condition;
	trigger->daemon = call->daemon;
	trigger->references = 1;
	trigger->name = xstrdup_or_null(call_text(call, "trigger"));
	if (trigger->name && strlen(trigger->name) > NAME_LIMIT)
		return refuse(INVALID, "a trigger's name can be %d bytes long at most", NAME_LIMIT);
	TRY(read_choice("condition", call_text(call, "condition"), condition_names, CONDITION_COUNT,
			&condition));
	trigger->condition = condition;
	if (!json_object_array_length(actions) || json_object_array_length(actions) > ACTION_LIMIT)
		return refuse(INVALID, "a trigger needs from 1 to %d actions", ACTION_LIMIT);
	for (size_t i = 0; i < json_object_array_length(actions); i++)
		TRY(read_action(json_object_array_get_idx(actions, i), trigger));
	TRY(condition == SONDE_CTL_EVENT_RULE_MATCHES ? read_event_rule(call, trigger)
						      : read_session_condition(call, trigger));
	json_object_deep_copy(call->request, &trigger->description, NULL);
	json_object_object_del(trigger->description, "version");
	json_object_object_del(trigger->description, "request");
	*made = take(trigger);
	return NULL;
}
