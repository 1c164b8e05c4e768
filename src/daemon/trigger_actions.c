/*
 * Decides which actions are due when a trigger fires, and carries them out.
 *
 * A trigger may fire millions of times a second. So its queue is bounded, snapshots and rotations are paced,
 * and an action removes its own older snapshots. Whatever was due and is not done counts as dropped.
 */
#include "daemon/chunks.h"
#include "daemon/session_table.h"
#include "daemon/trigger_state.h"

#define QUEUE_LIMIT 4096 /* of one trigger */
/* An archive repeats the metadata, so many small ones would fill a disk that the events alone would not. */
#define SMALL_CHUNK (1 << 20)
#define SMALL_CHUNK_BURST 100
#define SMALL_CHUNK_PERIOD (60 * SECOND)
/* The size kept for an action's snapshots has room for this many, however large they are. */
#define LEAST_SNAPSHOTS_KEPT 4

/* Returns how often the action is due in so many more requests. */
static uint64_t apply_policy(struct daemon_action *action, uint64_t count)
{
	uint64_t before = action->requests;
	action->requests += count;
	if (action->once_after)
		return before < action->once_after && action->requests >= action->once_after;
	return action->requests / action->every - before / action->every;
}

static bool may_run(struct daemon_action *action)
{
	return (action->type != SONDE_CTL_SNAPSHOT_SESSION && action->type != SONDE_CTL_ROTATE_SESSION) ||
	       pace_allows(&action->pace, PACE_BURST, SECOND);
}

static struct json_object *begin_notification(const struct daemon_trigger *trigger)
{
	struct json_object *notification = json_object_new_object();
	put_text(notification, "trigger", trigger->name);
	put_text(notification, "condition", condition_names[trigger->condition]);
	put_text(notification, "session", trigger->session);
	put_text(notification, "channel", trigger->channel);
	return notification;
}

struct json_object *trigger_fire(struct triggers *triggers, struct daemon_trigger *trigger, uint64_t count)
{
	uint64_t due = 0;
	bool notifies = false;
	trigger->hits += count;
	for (size_t i = 0; i < trigger->actions.count; i++) {
		struct daemon_action *action = &trigger->actions.items[i];
		uint64_t times = apply_policy(action, count);
		bool is_notify = action->type == SONDE_CTL_NOTIFY;
		if (!times || (is_notify && !notifications_are_wanted(triggers, trigger->name)))
			continue;
		/* An action that has only one chance is never dropped. */
		bool runs = (trigger->queued < QUEUE_LIMIT || action->once_after) && may_run(action);
		action->dropped += times - runs;
		if (is_notify)
			notifications_miss(triggers, trigger->name, times - runs);
		notifies |= is_notify && runs;
		due |= (uint64_t)runs << i;
	}
	if (!due)
		return NULL;
	struct firing *firing = xalloc(1, sizeof(*firing));
	*firing = (struct firing){ NULL, trigger, due, notifies ? begin_notification(trigger) : NULL };
	*(triggers->first ? &triggers->last->next : &triggers->first) = firing;
	triggers->last = firing;
	trigger->queued++;
	pthread_cond_broadcast(&triggers->changed);
	return firing->notification;
}

static void firing_destroy(struct firing *firing)
{
	json_object_put(firing->notification);
	free(firing);
}

static void drop_reference(struct daemon_trigger *trigger)
{
	if (!--trigger->references)
		trigger_destroy(trigger);
}

void trigger_release(struct triggers *triggers, struct daemon_trigger *trigger)
{
	for (struct firing **link = &triggers->first; *link;) {
		struct firing *firing = *link;
		if (firing->trigger == trigger) {
			*link = firing->next;
			firing_destroy(firing);
		} else {
			triggers->last = firing;
			link = &firing->next;
		}
	}
	drop_reference(trigger);
}

static bool is_worth_rotating(const struct call *call, struct daemon_action *action)
{
	scoped_session struct daemon_session *session = NULL;
	if (error_drop(session_table_find(call->daemon, call_text(call, "session"), &session)))
		return true;
	scoped_lock(&session->change_lock);
	return session->is_gone || chunk_size(session) >= SMALL_CHUNK ||
	       pace_allows(&action->pace_of_small_chunks, SMALL_CHUNK_BURST, SMALL_CHUNK_PERIOD);
}

static void retain_snapshot(struct retention *snapshots, const char *place)
{
	if (*place != '/')
		return;
	uint64_t size = retention_add(snapshots, place, 0);
	snapshots->size_limit = MAX(snapshots->size_limit, LEAST_SNAPSHOTS_KEPT * size);
	retention_make_room(snapshots, 0);
}

/* As in LTTng, it is no failure if the session is missing, or already as the action would leave it. */
static bool is_harmless(const struct error *error)
{
	return error->number == -SONDE_CTL_NO_SESSION || error->number == -SONDE_CTL_ALREADY_STARTED ||
	       error->number == -SONDE_CTL_ALREADY_STOPPED;
}

/* Runs with no lock. Returns the count that the outcome adds to, or NULL. */
static uint64_t *carry_out(struct daemon *daemon, struct daemon_action *action, char **problem)
{
	scoped_json struct json_object *result = json_object_new_object();
	struct call call = { .daemon = daemon, .socket = -1, .request = action->request, .result = result };
	if (action->type == SONDE_CTL_ROTATE_SESSION && !is_worth_rotating(&call, action))
		return &action->dropped;
	scoped_error struct error *error = call_dispatch(&call);
	json_object_put(call.warnings);
	if (error && is_harmless(error))
		return NULL;
	*problem = error ? take(error->message) : NULL;
	if (!error && action->type == SONDE_CTL_SNAPSHOT_SESSION)
		retain_snapshot(&action->snapshots,
				json_object_get_string(json_object_object_get(result, "path")));
	return error ? &action->failures : &action->executions;
}

static void execute(struct daemon *daemon, const struct firing *firing, struct daemon_action *action)
{
	if (action->type == SONDE_CTL_NOTIFY) {
		notifications_send(&daemon->triggers, firing->trigger->name, firing->notification);
		action->executions++;
		return;
	}
	char *problem = NULL;
	pthread_mutex_unlock(&daemon->triggers.lock);
	uint64_t *count = carry_out(daemon, action, &problem);
	pthread_mutex_lock(&daemon->triggers.lock);
	if (count)
		++*count;
	action->removed = action->snapshots.removed;
	if (!problem)
		return;
	if (!action->problem)
		say("trigger '%s' cannot %s: %s", firing->trigger->name, action_type_names[action->type],
		    problem);
	free(action->problem);
	action->problem = problem;
}

void *triggers_execute(void *argument)
{
	struct daemon *daemon = argument;
	struct triggers *triggers = &daemon->triggers;
	scoped_lock(&triggers->lock);
	while (triggers->thread_count) {
		struct firing *firing = triggers->first;
		if (!firing) {
			pthread_cond_wait(&triggers->changed, &triggers->lock);
			continue;
		}
		struct daemon_trigger *trigger = firing->trigger;
		triggers->first = firing->next;
		trigger->queued--;
		trigger->references++;
		for (size_t i = 0; i < trigger->actions.count; i++) {
			if (firing->due >> i & 1)
				execute(daemon, firing, &trigger->actions.items[i]);
		}
		firing_destroy(firing);
		drop_reference(trigger);
	}
	return NULL;
}
