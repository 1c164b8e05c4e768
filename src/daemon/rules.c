/* Enabling and disabling rules. */
#include "daemon/rules.h"

#include <string.h>

#include "daemon/channels.h"
#include "daemon/session_table.h"
#include "daemon/settings.h"
#include "daemon/warnings.h"
#include "process/state/attributes.h"

#define RULE_LIMIT 65536

static bool have_same_exclusions(const struct daemon_rule *a, const struct daemon_rule *b)
{
	bool is_equal = a->exclusions.count == b->exclusions.count;
	for (size_t i = 0; is_equal && i < a->exclusions.count; i++)
		is_equal = !strcmp(a->exclusions.items[i], b->exclusions.items[i]);
	return is_equal;
}

static bool choose_alike(const struct daemon_rule *a, const struct daemon_rule *b)
{
	bool is_equal = a->scopes.count == b->scopes.count;
	for (size_t i = 0; is_equal && i < a->scopes.count; i++) {
		const struct probe *first = a->scopes.items[i].probe;
		const struct probe *second = b->scopes.items[i].probe;
		is_equal =
			!strcmp(first->text, second->text) && texts_are_equal(first->object, second->object);
	}
	return is_equal && a->choice.depth == b->choice.depth && a->choice.sample == b->choice.sample &&
	       a->choice.rate == b->choice.rate;
}

static bool is_same(const struct daemon_rule *a, const struct daemon_rule *b)
{
	return a->type == b->type && texts_are_equal(a->filter, b->filter) && have_same_exclusions(a, b) &&
	       a->has_loglevel == b->has_loglevel && a->loglevel == b->loglevel &&
	       a->loglevel_only == b->loglevel_only && targets_equal(&a->targets, &b->targets) &&
	       a->all_processes == b->all_processes && choose_alike(a, b) &&
	       (!a->probe || (!strcmp(a->probe->text, b->probe->text) &&
			      texts_are_equal(a->probe->object, b->probe->object) &&
			      texts_are_equal(a->probe->place.offset_path, b->probe->place.offset_path)));
}

/* Finds the rule that the request enables again. For a probe, its name alone will do, unless that is "*". */
static struct daemon_rule *find_again(const struct daemon_channel *channel, const struct daemon_rule *asked)
{
	bool is_bare = is_same(asked, &(struct daemon_rule){ 0 }) && strcmp(asked->name, "*") != 0;
	struct daemon_rule *named = NULL;
	vec_for_each(rule, &channel->rules) {
		if (strcmp((*rule)->name, asked->name) != 0)
			continue;
		if (is_same(*rule, asked))
			return *rule;
		if (is_bare && (*rule)->probe && (!named || named->is_enabled))
			named = *rule;
	}
	return named;
}

struct error *rules_add_to_engine(struct recorder *recorder, struct daemon_rule *rule)
{
	struct rule_choice *choice = &rule->choice;
	TRY(engine_add_sampler(recorder, choice));
	TRY(choice->depth ? engine_add_nest(recorder, &choice->depth_nest) : NULL);
	TRY(rule->scopes.count ? engine_add_nest(recorder, &choice->within) : NULL);
	vec_for_each(scope, &rule->scopes)
		scope->running = engine_add_scope(recorder, scope->probe, choice->within);
	rule->running = engine_add_rule(recorder, rule->probe ?: rule->events, rule->use);
	engine_choose_hits(rule->running, choice);
	return NULL;
}

static struct error *add(struct daemon_session *session, struct daemon_channel *channel,
			 struct daemon_rule *rule)
{
	if (channel->rules.count == RULE_LIMIT)
		return refuse(INVALID, "a channel can have %d rules at most", RULE_LIMIT);
	TRY(rules_add_to_engine(channel->recorder, rule));
	PUBLISH(session, vec_push(&channel->rules, rule));
	return NULL;
}

/* Gives the processes that the rule selects now, unless it is not limited by pid or cgroup. Returns whether
 * it is. */
static bool list_selected(const struct daemon_session *session, const struct daemon_channel *channel,
			  const struct daemon_rule *rule, struct id_list *pids)
{
	struct selection selection;
	scoped_vec pid_list members = { 0 };
	settings_select(session, channel, rule, &selection, pids);
	if (!selection.services[0])
		return pids->is_limited;
	selection_list(&selection, &members);
	pids->ids.count = 0;
	vec_for_each(pid, &members)
		id_list_add(pids, *pid);
	return true;
}

static void advise(struct call *call, const struct daemon_channel *channel, const struct daemon_rule *rule)
{
	const struct daemon_session *session = call->session;
	scoped(id_list_deinit) struct id_list pids = { 0 };
	bool is_limited = list_selected(session, channel, rule, &pids);
	if (!pids.ids.count && (rule->targets.pids.is_limited || channel->targets.pids.is_limited))
		call_warn(call,
			  "event '%s' selects no process: its --pid, its channel's and the tracked pids "
			  "have none in common",
			  rule->name);
	if (rule->use == PROBE_ON_EVENTS) {
		struct id_set named = { pids.is_limited, pids.ids.items, pids.ids.count };
		scoped_free char *advice = engine_check_spelling(call->daemon->engine, rule->events, &named,
								 &call->daemon->resolve);
		if (advice)
			call_warn(call, "%s", advice);
	}
	if (rule->probe && channel->settings.is_per_process)
		call_warn(call,
			  "event '%s' is a probe, so a user's processes share its buffers despite "
			  "--buffers-pid",
			  rule->name);
	if (!rule->probe || probe_use_is_kernel(rule->use) || is_limited ||
	    session->tracked[CTF_DOMAIN_USER][ATTRIBUTE_VPID].is_limited)
		return;
	const char *object = rule->probe->object;
	if (!object)
		call_warn(
			call,
			"event '%s' names no OBJECT@, so it reaches only programs started by 'sonde run', "
			"those that link libsonde and start later, and those named by --pid or 'sonde track'",
			rule->name);
	else if (rule->is_in_library && !rule->all_processes)
		call_warn(call,
			  "%s is a library, so event '%s' reaches programs started by 'sonde run'; for "
			  "others use --pid, 'sonde track' or --all-processes",
			  object, rule->name);
	else
		call_warn(call, "a program that starts later is found within a second; to record its first "
				"moments, main among them, start it with 'sonde run'");
}

struct error *handle_enable_event(struct call *call)
{
	struct daemon_session *session = call->session;
	scoped(rules_destroy_at) struct daemon_rule *asked = NULL;
	TRY(rules_read(call, &asked));
	scoped_error struct error *mismatch = rules_match_kernel(call, asked);
	scoped_lock(&session->change_lock);
	TRY(daemon_session_check_present(session));
	struct daemon_channel *channel;
	/* The name may be that of a probe, which is to be enabled again. */
	if (mismatch && (error_drop(channels_choose(call, false, &channel)) || !find_again(channel, asked)))
		return take(mismatch);
	TRY(channels_choose(call, true, &channel));
	struct daemon_rule *rule = find_again(channel, asked);
	if (rule && rule->is_enabled)
		return refuse(ALREADY_ENABLED, "event '%s' is enabled already in channel '%s'", rule->name,
			      channel->name);
	if (!rule) {
		TRY(add(session, channel, asked));
		rule = take(asked);
		advise(call, channel, rule);
	}
	PUBLISH(session, rule->is_enabled = !call_flag(call, "disabled"));
	TRY(settings_send(session, channel, rule));
	if (rule->is_active) {
		engine_apply(call->daemon->engine);
		warn_of_problem(rule, call);
	}
	put_text(call->result, "channel", channel->name);
	return NULL;
}

/* A rule that was given as GLOB FETCH... also goes by its glob alone. */
static bool is_called(const struct daemon_rule *rule, const char *name)
{
	return !strcmp(rule->name, name) || (rule->events && !strcmp(rule->events->place.symbol, name));
}

struct error *handle_disable_event(struct call *call)
{
	const char *name = call_text(call, "name");
	enum sonde_ctl_rule_type type = RULE_TYPE_COUNT;
	if (call_has(call, "type"))
		TRY(rules_read_type(call, &type));
	struct daemon_channel *channel;
	TRY(channels_choose(call, false, &channel));
	bool was_found = !name;
	vec_for_each(rule, &channel->rules) {
		if ((name && !is_called(*rule, name)) || (type != RULE_TYPE_COUNT && type != (*rule)->type))
			continue;
		was_found = true;
		PUBLISH(call->session, (*rule)->is_enabled = false);
	}
	if (!was_found)
		return refuse(NO_RULE, "channel '%s' has no %s '%s'", channel->name,
			      type == RULE_TYPE_COUNT ? "event" : rule_type_names[type], name);
	put_text(call->result, "channel", channel->name);
	return settings_apply(call->session);
}
