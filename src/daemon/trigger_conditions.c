/* Finds out when the triggers' conditions are met. */
#include "base/signal_name.h"
#include "daemon/captures.h"
#include "daemon/chunks.h"
#include "daemon/session_table.h"
#include "daemon/trigger_state.h"
#include "daemon/triggers.h"

/* How often the conditions on sessions are looked at. */
#define SESSION_PERIOD (20 * MILLISECOND)

static bool is_in_phase(const struct daemon_trigger *trigger, const char *event)
{
	if (trigger->phase == SONDE_CTL_ENTRY_AND_EXIT)
		return true;
	bool is_entry = trigger->rule->type == SONDE_CTL_SYSCALL
				? !!strstr(event, "syscall_entry_")
				: texts_are_equal(strrchr(event, '_'), "_entry");
	return is_entry == (trigger->phase == SONDE_CTL_ENTRY);
}

static void fire_for_hit(struct triggers *triggers, struct daemon_trigger *trigger, const struct hit *hit)
{
	struct json_object *notification = trigger_fire(triggers, trigger, 1);
	if (!notification)
		return;
	put_text(notification, "event", hit->event->name);
	put_number(notification, "pid", hit->pid);
	put_number(notification, "tid", hit->tid);
	json_object_object_add(notification, "captures", captures_take(&trigger->captures, hit));
}

struct sighting {
	struct daemon_trigger *trigger;
	struct hit *hit;
};

typedef VEC(struct sighting) sighting_list;

static int by_time(const void *one, const void *other)
{
	return COMPARE(((const struct sighting *)one)->hit->tick,
		       ((const struct sighting *)other)->hit->tick);
}

/* Moves the trigger's hits up to that tick to the list. */
static void gather(struct daemon_trigger *trigger, uint64_t until, sighting_list *sightings)
{
	vec_for_each(hit, &trigger->seen) {
		if ((*hit)->tick <= until)
			vec_push(sightings, (struct sighting){ trigger, take(*hit) });
	}
	vec_remove_if(hit, &trigger->seen, !*hit);
}

/*
 * One trigger may start a session, and another stop it a microsecond later. So the hits of all are merged,
 * and those that come while the watchers are being read wait for the next round. Hits that found no room
 * count for the rate policies too, unless it is unknown whether they were wanted.
 */
static void look_at_hits(struct triggers *triggers)
{
	scoped_vec sighting_list sightings = { 0 };
	uint64_t until = watch_pool_collect(triggers);
	vec_for_each(trigger, &triggers->all)
		gather(*trigger, until, &sightings);
	vec_sort(&sightings, by_time);
	vec_for_each(sighting, &sightings) {
		if (is_in_phase(sighting->trigger, sighting->hit->event->name))
			fire_for_hit(triggers, sighting->trigger, sighting->hit);
		free(sighting->hit);
	}
	vec_for_each(each, &triggers->all) {
		struct daemon_trigger *trigger = *each;
		if (trigger->unseen && trigger->phase == SONDE_CTL_ENTRY_AND_EXIT)
			trigger_fire(triggers, trigger, trigger->unseen);
		trigger->discarded += trigger->unseen;
		trigger->unseen = 0;
	}
}

static void fire_for_death(struct triggers *triggers, const struct death *death)
{
	char name[SIGNAL_NAME_SIZE];
	const char *signal = signal_name(death->signal, name);
	const struct field field = { "signal", type_string() };
	const struct event_description event = { CTF_DEATH_NAME, .fields = &field, .field_count = 1 };
	struct hit hit = { death->time,
			   &event,
			   (uint32_t)death->pid,
			   (uint32_t)death->pid,
			   0,
			   (const uint8_t *)signal,
			   .size = strlen(signal) + 1 };
	vec_for_each(trigger, &triggers->all) {
		if ((*trigger)->added && (*trigger)->added < death->time)
			fire_for_hit(triggers, *trigger, &hit);
	}
}

/* Every channel that traced a process has its death, and the last of them may get it only in the next round.
 */
static void look_at_deaths(struct triggers *triggers, const session_list *sessions, struct map *told)
{
	scoped_vec death_list deaths = { 0 };
	vec_for_each(session, sessions) {
		if (pthread_mutex_trylock(&(*session)->list_lock))
			continue;
		for (size_t i = 0; !(*session)->is_gone && i < (*session)->channels.count; i++) {
			struct daemon_channel *channel = (*session)->channels.items[i];
			recorder_new_deaths(channel->recorder, &channel->latest_death, &deaths);
		}
		pthread_mutex_unlock(&(*session)->list_lock);
	}
	if (!deaths.count)
		map_deinit(told);
	vec_for_each(death, &deaths) {
		if (!map_get(told, (uint64_t)death->pid))
			fire_for_death(triggers, death);
		map_put(told, (uint64_t)death->pid, true);
	}
}

/* A condition on a quantity fires when it becomes true, and not again until it has been false. */
static struct json_object *judge(struct triggers *triggers, struct daemon_trigger *trigger, bool is_met,
				 uint64_t value)
{
	struct json_object *notification =
		is_met && !trigger->was_met ? trigger_fire(triggers, trigger, 1) : NULL;
	trigger->was_met = is_met;
	if (notification)
		put_number(notification, "value", value);
	return notification;
}

static void look_at_usage(struct triggers *triggers, struct daemon_trigger *trigger,
			  struct daemon_session *session)
{
	if (pthread_mutex_trylock(&session->list_lock))
		return;
	for (size_t i = 0; !session->is_gone && session->is_active && i < session->channels.count; i++) {
		const struct daemon_channel *channel = session->channels.items[i];
		uint64_t used, capacity;
		if (channel->domain != CTF_DOMAIN_USER || strcmp(channel->name, trigger->channel) != 0)
			continue;
		recorder_usage(channel->recorder, &used, &capacity);
		uint64_t threshold =
			trigger->is_ratio ? capacity * trigger->threshold / RATIO_UNIT : trigger->threshold;
		bool is_met = trigger->condition == SONDE_CTL_BUFFER_USAGE_GE ? used >= threshold
									      : used <= threshold;
		struct json_object *notification = judge(triggers, trigger, is_met, used);
		if (notification)
			put_number(notification, "capacity", capacity);
	}
	pthread_mutex_unlock(&session->list_lock);
}

static void look_at_size(struct triggers *triggers, struct daemon_trigger *trigger,
			 struct daemon_session *session)
{
	if (pthread_mutex_trylock(&session->change_lock))
		return;
	if (!session->is_gone) {
		uint64_t size = session->consumed + chunk_size(session);
		judge(triggers, trigger, size >= trigger->threshold, size);
	}
	pthread_mutex_unlock(&session->change_lock);
}

static void look_at_session(struct triggers *triggers, struct daemon_trigger *trigger,
			    const session_list *sessions)
{
	vec_for_each(session, sessions) {
		if (!strcmp((*session)->name, trigger->session))
			return (trigger->channel ? look_at_usage : look_at_size)(triggers, trigger, *session);
	}
	trigger->was_met = false;
}

static bool is_about_rotation(const struct daemon_trigger *trigger)
{
	return trigger->condition == SONDE_CTL_ROTATION_STARTS ||
	       trigger->condition == SONDE_CTL_ROTATION_FINISHES;
}

static void look_at_sessions(struct daemon *daemon, struct map *told)
{
	scoped(session_list_release) session_list sessions = { 0 };
	bool wants_deaths = false;
	session_table_list(daemon, &sessions);
	vec_for_each(trigger, &daemon->triggers.all) {
		wants_deaths |= !!(*trigger)->added;
		if ((*trigger)->session && !is_about_rotation(*trigger))
			look_at_session(&daemon->triggers, *trigger, &sessions);
	}
	if (wants_deaths)
		look_at_deaths(&daemon->triggers, &sessions, told);
}

void *triggers_poll(void *argument)
{
	struct daemon *daemon = argument;
	struct triggers *triggers = &daemon->triggers;
	scoped(map_deinit) struct map told = { 0 };
	scoped_lock(&triggers->lock);
	for (uint64_t sessions_due = 0; triggers->thread_count;) {
		uint64_t period = 0;
		look_at_hits(triggers);
		vec_for_each(trigger, &triggers->all) {
			if (!is_about_rotation(*trigger) && period != WATCHER_PERIOD)
				period = (*trigger)->pooled ? WATCHER_PERIOD : SESSION_PERIOD;
		}
		if (period && monotonic_now() >= sessions_due) {
			look_at_sessions(daemon, &told);
			sessions_due = monotonic_now() + SESSION_PERIOD;
		}
		struct timespec deadline = timespec_from_ns(monotonic_now() + period);
		if (period)
			pthread_cond_clockwait(&triggers->changed, &triggers->lock, CLOCK_MONOTONIC,
					       &deadline);
		else
			pthread_cond_wait(&triggers->changed, &triggers->lock);
	}
	return NULL;
}

void triggers_note_rotation(struct daemon_session *session, uint64_t id, const char *archive)
{
	struct triggers *triggers = &session->daemon->triggers;
	scoped_lock(&triggers->lock);
	vec_for_each(trigger, &triggers->all) {
		if ((*trigger)->condition !=
			    (archive ? SONDE_CTL_ROTATION_FINISHES : SONDE_CTL_ROTATION_STARTS) ||
		    strcmp((*trigger)->session, session->name) != 0)
			continue;
		struct json_object *notification = trigger_fire(triggers, *trigger, 1);
		if (!notification)
			continue;
		put_number(notification, "value", id);
		put_text(notification, "archive", archive);
	}
}
