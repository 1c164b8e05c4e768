/* The table of triggers. */
#include "daemon/triggers.h"

#include <errno.h>
#include <inttypes.h>

#include "base/nearest.h"
#include "daemon/trigger_state.h"

#define TRIGGER_LIMIT 256

static struct daemon_trigger *find(const struct triggers *triggers, const char *name)
{
	vec_for_each(trigger, &triggers->all) {
		if (!strcmp((*trigger)->name, name))
			return *trigger;
	}
	return NULL;
}

static struct error *check_room(const struct daemon *daemon, const char *name)
{
	if (daemon->is_closing)
		return refuse(WRONG_STATE, "the daemon is ending; try again");
	if (name && find(&daemon->triggers, name))
		return refuse(EXISTS, "a trigger named '%s' exists already; remove it first", name);
	if (daemon->triggers.all.count == TRIGGER_LIMIT)
		return refuse(INVALID, "there are %d triggers, which is the limit; remove one",
			      TRIGGER_LIMIT);
	return NULL;
}

static struct error *start_threads(struct daemon *daemon)
{
	static void *(*const mains[])(void *) = { triggers_poll, triggers_execute };
	struct triggers *triggers = &daemon->triggers;
	for (; triggers->thread_count < COUNT_OF(mains); triggers->thread_count++) {
		errno = pthread_create(&triggers->threads[triggers->thread_count], NULL,
				       mains[triggers->thread_count], daemon);
		if (errno)
			return error_system("cannot start a thread");
	}
	return NULL;
}

static struct error *insert(struct call *call, struct daemon_trigger *trigger)
{
	struct triggers *triggers = &call->daemon->triggers;
	scoped_lock(&triggers->lock);
	TRY(check_room(call->daemon, trigger->name));
	TRY(start_threads(call->daemon));
	while (!trigger->name || find(triggers, trigger->name)) {
		free(trigger->name);
		trigger->name = xformat("trigger%" PRIu64, triggers->names_made++);
	}
	put_text(trigger->description, "trigger", trigger->name);
	put_text(call->result, "trigger", trigger->name);
	vec_push(&triggers->all, trigger);
	pthread_cond_broadcast(&triggers->changed);
	return NULL;
}

struct error *handle_add_trigger(struct call *call)
{
	struct daemon_trigger *trigger;
	{
		scoped_lock(&call->daemon->triggers.lock);
		TRY(check_room(call->daemon, call_text(call, "trigger")));
	}
	TRY(trigger_read(call, &trigger));
	struct error *error = insert(call, trigger);
	if (error)
		trigger_destroy(trigger);
	return error;
}

static struct error *unlink_trigger(struct triggers *triggers, const char *name,
				    struct daemon_trigger **found)
{
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	scoped_lock(&triggers->lock);
	*found = find(triggers, name);
	vec_remove_if(trigger, &triggers->all, *trigger == *found);
	if (*found)
		return NULL;
	vec_for_each(trigger, &triggers->all)
		nearest_offer(&nearest, (*trigger)->name);
	return nearest_hint(&nearest, refuse(NO_TRIGGER, "no trigger named '%s'", name));
}

static void release(struct triggers *triggers, struct daemon_trigger *trigger)
{
	watch_pool_remove(trigger);
	scoped_lock(&triggers->lock);
	trigger_release(triggers, trigger);
}

struct error *handle_remove_trigger(struct call *call)
{
	struct daemon_trigger *trigger;
	if (strlen(call_text(call, "trigger")) > NAME_LIMIT)
		return refuse(NO_TRIGGER, "no trigger has so long a name");
	TRY(unlink_trigger(&call->daemon->triggers, call_text(call, "trigger"), &trigger));
	release(&call->daemon->triggers, trigger);
	return NULL;
}

void triggers_destroy_all(struct daemon *daemon)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	struct triggers *triggers = &daemon->triggers;
	scoped_lock(&one_at_a_time);
	pthread_mutex_lock(&triggers->lock);
	scoped_vec trigger_table all = triggers->all;
	size_t thread_count = triggers->thread_count;
	triggers->all = (trigger_table){ 0 };
	triggers->thread_count = 0;
	pthread_cond_broadcast(&triggers->changed);
	pthread_mutex_unlock(&triggers->lock);
	for (size_t i = 0; i < thread_count; i++)
		pthread_join(triggers->threads[i], NULL);
	vec_for_each(trigger, &all)
		release(triggers, *trigger);
}

static void describe(const struct daemon_trigger *trigger, struct json_object *array)
{
	struct json_object *object = NULL;
	json_object_deep_copy(trigger->description, &object, NULL);
	json_object_array_add(array, object);
	scoped(rule_status_deinit) struct rule_status status = { 0 };
	if (trigger->pooled)
		engine_rule_status(trigger->rule->running, &status);
	put_number(object, "hits", MIN(trigger->hits, INT64_MAX));
	put_number(object, "discarded", MIN(trigger->discarded, INT64_MAX));
	put_text(object, "problem", status.problem);
	for (size_t i = 0; i < trigger->actions.count; i++) {
		const struct daemon_action *action = &trigger->actions.items[i];
		struct json_object *row =
			json_object_array_get_idx(json_object_object_get(object, "actions"), i);
		put_number(row, "executions", action->executions);
		put_number(row, "failures", action->failures);
		put_number(row, "dropped", MIN(action->dropped, INT64_MAX));
		put_number(row, "removed", action->removed);
		put_text(row, "problem", action->problem);
	}
}

static int by_name(const void *one, const void *other)
{
	return strcmp((*(struct daemon_trigger *const *)one)->name,
		      (*(struct daemon_trigger *const *)other)->name);
}

struct error *handle_list_triggers(struct call *call)
{
	struct triggers *triggers = &call->daemon->triggers;
	struct json_object *array = put_array(call->result, "triggers");
	scoped_vec trigger_table sorted = { 0 };
	scoped_lock(&triggers->lock);
	vec_for_each(trigger, &triggers->all)
		vec_push(&sorted, *trigger);
	vec_sort(&sorted, by_name);
	vec_for_each(trigger, &sorted)
		describe(*trigger, array);
	return NULL;
}
