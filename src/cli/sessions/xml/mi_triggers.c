/* Triggers in --mi. The listing's JSON has the members that ctl/protocol.h gives a trigger. */
#include "base/text.h"
#include "cli/sessions/xml/mi.h"
#include "cli/sessions/xml/words.h"
#include "language/expression.h"

static const char *text_of(const struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

static uint64_t number_of(const struct json_object *object, const char *key)
{
	return json_object_get_uint64(json_object_object_get(object, key));
}

static struct json_object *item_of(const struct json_object *object, const char *key, size_t index)
{
	const struct json_object *array = json_object_object_get(object, key);
	return array ? json_object_array_get_idx(array, index) : NULL;
}

static void add_counter(struct xml_element *parent, const char *name, const char *description, uint64_t value)
{
	struct xml_element *result =
		xml_add(xml_find_or_add(parent, "error_query_results"), "error_query_result");
	xml_add_text(result, "name", name);
	xml_add_text(result, "description", description);
	xml_add_number(xml_add(result, "error_query_result_counter"), "value", value);
}

/* The schema has only LTTng's two kinds of place, so a whole PROBE stands for the symbol's name. */
static void add_probe(struct xml_element *parent, const struct json_object *trigger, bool is_in_kernel)
{
	struct xml_element *rule =
		xml_add(parent, is_in_kernel ? "event_rule_kernel_kprobe" : "event_rule_kernel_uprobe");
	xml_add_text(rule, "event_name", text_of(trigger, "name"));
	struct xml_element *place = is_in_kernel ? xml_add(xml_add(rule, "kernel_probe_location"),
							   "kernel_probe_location_symbol_offset")
						 : xml_add(xml_add(rule, "userspace_probe_location"),
							   "userspace_probe_location_function");
	xml_add_text(place, "name", text_of(trigger, "probe"));
	if (is_in_kernel) {
		xml_add_number(place, "offset", 0);
		return;
	}
	xml_add_text(place, "binary_path", "");
	xml_add_text(place, "instrumentation_type", "ENTRY");
	xml_add(xml_add(place, "userspace_probe_location_lookup_method"),
		"userspace_probe_location_lookup_method_function_default");
}

static void add_rule(struct xml_element *parent, const struct json_object *trigger)
{
	bool is_kernel = texts_are_equal(text_of(trigger, "domain"), "kernel");
	bool is_syscall = texts_are_equal(text_of(trigger, "type"), "syscall");
	if (text_of(trigger, "probe"))
		return add_probe(parent, trigger,
				 is_kernel && !texts_are_equal(text_of(trigger, "type"), "uprobe"));
	struct xml_element *rule = xml_add(parent, is_syscall  ? "event_rule_kernel_syscall"
						   : is_kernel ? "event_rule_kernel_tracepoint"
							       : "event_rule_user_tracepoint");
	if (is_syscall)
		xml_add_text(rule, "emission_site", text_of(trigger, "phase") ?: phase_names[0]);
	xml_add_text(rule, "name_pattern", text_of(trigger, "name"));
	xml_add_text(rule, "filter_expression", text_of(trigger, "filter"));
	if (text_of(trigger, "loglevel"))
		xml_add_text(xml_add(xml_add(rule, "log_level_rule"),
				     text_of(trigger, "loglevel_only")
					     ? "log_level_rule_exactly"
					     : "log_level_rule_at_least_as_severe_as"),
			     "level", text_of(trigger, "loglevel"));
	for (size_t i = 0; !is_kernel && item_of(trigger, "exclusions", i); i++)
		xml_add_text(xml_find_or_add(rule, "name_pattern_exclusions"), "name_pattern_exclusion",
			     json_object_get_string(item_of(trigger, "exclusions", i)));
}

static void add_capture(struct xml_element *parent, const struct expression *value)
{
	struct xml_element *element = xml_add(parent, "event_expr");
	if (value->kind == EXPRESSION_INDEX && !value->right && value->number >= 0) {
		struct xml_element *part = xml_add(element, "event_expr_array_field_element");
		xml_add_number(part, "index", (uint64_t)value->number);
		add_capture(part, value->left);
	} else if (value->kind == EXPRESSION_CONTEXT) {
		xml_add_text(xml_add(element, "event_expr_channel_context_field"), "name", value->text);
	} else {
		scoped_free char *spelling = xformat("%.*s", SPELLED(value));
		xml_add_text(xml_add(element, "event_expr_payload_field"), "name", spelling);
	}
}

static void add_condition(struct xml_element *parent, const struct json_object *trigger)
{
	static const char *const names[CONDITION_COUNT] = {
		"condition_event_rule_matches",	      "condition_buffer_usage_high",
		"condition_buffer_usage_low",	      "condition_session_consumed_size",
		"condition_session_rotation_ongoing", "condition_session_rotation_completed",
	};
	struct xml_element *condition = NULL;
	for (size_t i = 0; i < CONDITION_COUNT; i++) {
		if (texts_are_equal(text_of(trigger, "condition"), condition_names[i]))
			condition = xml_add(parent, names[i]);
	}
	if (text_of(trigger, "watched")) {
		scoped_free char *ratio =
			xformat("%.6f", (double)number_of(trigger, "threshold_ppm") / RATIO_UNIT);
		xml_add_text(condition, "session_name", text_of(trigger, "watched"));
		xml_add_text(condition, "channel_name", text_of(trigger, "channel"));
		xml_add_text(condition, "domain",
			     text_of(trigger, "channel") ? domain_words[SONDE_CTL_USER] : NULL);
		if (text_of(trigger, "threshold_ppm"))
			xml_add_text(condition, "threshold_ratio", ratio);
		else
			xml_add_text(condition, "threshold_bytes", text_of(trigger, "threshold"));
		return;
	}
	add_rule(xml_add(condition, "event_rule"), trigger);
	struct xml_element *captures = xml_add(condition, "capture_descriptors");
	scoped(arena_deinit) struct arena arena = { 0 };
	for (size_t i = 0; item_of(trigger, "captures", i); i++) {
		const struct expression *value;
		if (!error_drop(filter_parse(json_object_get_string(item_of(trigger, "captures", i)), &arena,
					     &value)))
			add_capture(captures, value);
	}
}

static void add_action(struct xml_element *parent, const struct json_object *action)
{
	static const char *const names[] = { "action_notify", "action_start", "action_stop",
					     "action_rotate_session", "action_snapshot_session" };
	struct xml_element *element = NULL;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (texts_are_equal(text_of(action, "action"), action_type_names[i]))
			element = xml_add(parent, names[i]);
	}
	xml_add_text(element, "session_name", text_of(action, "session"));
	const char *place = text_of(action, "path") ?: text_of(action, "url");
	struct xml_element *output = place || text_of(action, "name") || text_of(action, "max_size")
					     ? xml_add(element, "output")
					     : NULL;
	xml_add_text(output, "name", text_of(action, "name"));
	xml_add_text(output, "ctrl_url", place);
	xml_add_text(output, "data_url", text_of(action, "data_url"));
	xml_add_text(output, "max_size", text_of(action, "max_size"));
	struct xml_element *policy = xml_add(element, "rate_policy");
	if (number_of(action, "once_after"))
		xml_add_number(xml_add(policy, "rate_policy_once_after_n"), "threshold",
			       number_of(action, "once_after"));
	else
		xml_add_number(xml_add(policy, "rate_policy_every_n"), "interval",
			       number_of(action, "every") ?: 1);
}

static void describe_trigger(struct xml_element *element, const struct json_object *trigger,
			     bool has_counters)
{
	xml_add_text(element, "name", text_of(trigger, "trigger"));
	xml_add_number(element, "owner_uid", geteuid());
	struct xml_element *condition = xml_add(element, "condition");
	add_condition(condition, trigger);
	if (has_counters && !text_of(trigger, "watched"))
		add_counter(condition, "discarded tracer messages", "Hits whose event found no room",
			    number_of(trigger, "discarded"));
	struct xml_element *actions = xml_add(xml_add(element, "action"), "action_list");
	const struct json_object *action;
	for (size_t i = 0; (action = item_of(trigger, "actions", i)); i++) {
		struct xml_element *each = xml_add(actions, "action");
		add_action(each, action);
		if (has_counters)
			add_counter(each, "total execution failures", "Times that the action failed",
				    number_of(action, "failures"));
	}
}

void mi_triggers(const struct sonde_ctl_listing *listing)
{
	struct xml_element *triggers = mi_output("triggers");
	for (size_t i = 0; triggers && sonde_ctl_listing_trigger(listing, i); i++)
		describe_trigger(xml_add(triggers, "trigger"),
				 (const void *)sonde_ctl_listing_trigger(listing, i), true);
}

void mi_trigger_named(const struct controller *control, const char *name)
{
	scoped_free char *wanted = xstrdup(name); /* It may belong to the handle. */
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	if (global_options.writes_xml)
		sonde_ctl_list_triggers(control->ctl, &listing);
	const struct sonde_ctl_trigger *trigger;
	for (size_t i = 0; (trigger = sonde_ctl_listing_trigger(listing, i)); i++) {
		if (!strcmp(sonde_ctl_trigger_name(trigger), wanted))
			describe_trigger(mi_output("trigger"), (const void *)trigger, false);
	}
}
