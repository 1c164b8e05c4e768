/* Adding contexts to channels, or to the rules of one name. */
#include <string.h>

#include "daemon/channels.h"
#include "daemon/settings.h"
#include "model/context.h"

typedef VEC(string_list *) context_lists;

static void collect(struct daemon_channel *channel, const char *event, context_lists *lists)
{
	if (!event) {
		vec_push(lists, &channel->contexts);
		return;
	}
	vec_for_each(rule, &channel->rules) {
		if (!strcmp((*rule)->name, event))
			vec_push(lists, &(*rule)->contexts);
	}
}

static struct error *find_lists(struct call *call, context_lists *lists)
{
	const struct daemon_session *session = call->session;
	const char *event = call_text(call, "event");
	bool is_named = call_has(call, "channel");
	if (is_named || (!channels_in_domain(session, call->domain) && !event)) {
		struct daemon_channel *channel;
		TRY(channels_choose(call, !is_named, &channel));
		collect(channel, event, lists);
	} else {
		vec_for_each(channel, &session->channels) {
			if ((*channel)->domain == call->domain)
				collect(*channel, event, lists);
		}
	}
	if (!lists->count)
		return refuse(NO_RULE, "%s '%s' has no event '%s'; enable it first",
			      is_named ? "channel" : "session",
			      is_named ? call_text(call, "channel") : session->name, event);
	return NULL;
}

static bool is_everywhere(const context_lists *lists, const char *name)
{
	vec_for_each(list, lists) {
		if (!string_list_has(*list, name))
			return false;
	}
	return true;
}

struct error *handle_add_context(struct call *call)
{
	scoped(string_list_deinit) string_list names = { 0 };
	call_texts(call, "contexts", &names);
	if (!names.count)
		return refuse(INVALID, "no context was named");
	vec_for_each(name, &names) {
		const struct context *context;
		TRY(call->domain == CTF_DOMAIN_KERNEL ? engine_check_kernel_context(*name)
						      : context_find(*name, &context));
	}
	scoped_vec context_lists lists = { 0 };
	TRY(find_lists(call, &lists));
	vec_for_each(name, &names) {
		if (is_everywhere(&lists, *name))
			return refuse(EXISTS, "context '%s' has been added already", *name);
	}
	vec_for_each(name, &names) {
		vec_for_each(list, &lists) {
			if (!string_list_has(*list, *name))
				PUBLISH(call->session, vec_push(*list, xstrdup(*name)));
		}
	}
	return settings_apply(call->session);
}
