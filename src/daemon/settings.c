#include "daemon/settings.h"

static struct id_set as_set(const struct id_list *list)
{
	return (struct id_set){ list->is_limited, list->ids.items, list->ids.count };
}

void settings_select(const struct daemon_session *session, const struct daemon_channel *channel,
		     const struct daemon_rule *rule, struct selection *selection, struct id_list *pids)
{
	*selection = (struct selection){ .all_processes = rule->all_processes };
	for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
		selection->sets[i] = as_set(&session->tracked[channel->domain][i]);
	targets_narrow(&rule->targets, selection, pids);
	targets_narrow(&channel->targets, selection, pids);
	id_list_narrow(pids, &session->tracked[channel->domain][ATTRIBUTE_PID]);
	selection->sets[ATTRIBUTE_PID] = as_set(pids);
}

struct error *settings_send(const struct daemon_session *session, const struct daemon_channel *channel,
			    struct daemon_rule *rule)
{
	bool is_active = session->is_active && channel->is_enabled && rule->is_enabled;
	if (!rule->running || (!is_active && !rule->is_active))
		return NULL;
	scoped_vec VEC(const char *) contexts = { 0 };
	vec_for_each(name, &channel->contexts)
		vec_push(&contexts, *name);
	vec_for_each(name, &rule->contexts)
		vec_push(&contexts, *name);
	struct rule_settings settings = { is_active, contexts.items, .context_count = contexts.count };
	scoped(id_list_deinit) struct id_list pids = { 0 };
	settings_select(session, channel, rule, &settings.selection, &pids);
	vec_for_each(scope, &rule->scopes)
		TRY(error_prefix(engine_configure(scope->running, &settings), "event '%s'", rule->name));
	TRY(error_prefix(engine_configure(rule->running, &settings), "event '%s'", rule->name));
	rule->is_active = is_active;
	return NULL;
}

/* Goes on after a rule has failed, and returns the first error. */
struct error *settings_send_all(const struct daemon_session *session)
{
	struct error *first = NULL;
	vec_for_each(channel, &session->channels) {
		vec_for_each(rule, &(*channel)->rules) {
			scoped_error struct error *error = settings_send(session, *channel, *rule);
			first = first ?: take(error);
		}
	}
	return first;
}

struct error *settings_apply(const struct daemon_session *session)
{
	if (!session->is_active)
		return NULL;
	struct error *error = settings_send_all(session);
	engine_apply(session->daemon->engine);
	return error;
}
