/*
 * The state behind triggers.h.
 *
 * One thread polls the conditions, and another carries out the actions, in the order in which their triggers
 * fired. So a slow action delays no look at a condition, and nothing that drains ever waits for either. One
 * lock guards all of this. It may be taken with a session's `change_lock` held, so under it a session's locks
 * are only tried.
 */
#pragma once

#include "ctf/event.h"
#include "daemon/call.h"
#include "session/retention.h"
#include "session/watcher.h"

#define ACTION_LIMIT 64 /* of one trigger */

struct daemon_action {
	enum sonde_ctl_action_type type;
	struct json_object *request; /* that carries it out; only the thread that does so uses it */
	uint64_t every;
	uint64_t once_after; /* unless 0, in place of `every` */
	uint64_t requests;
	uint64_t executions;
	uint64_t failures;
	uint64_t dropped; /* it was due, but too soon after others */
	uint64_t removed; /* of its snapshots */
	char *problem;	  /* the latest failure, or NULL */
	struct pace pace;
	/* These two are for the thread that carries it out. */
	struct pace pace_of_small_chunks;
	struct retention snapshots;
};

struct daemon_trigger {
	struct daemon *daemon;
	size_t references;
	char *name;
	struct json_object *description; /* its request */
	enum sonde_ctl_condition condition;
	VEC(struct daemon_action) actions;
	uint64_t hits;
	uint64_t discarded; /* hits whose events found no room */
	size_t queued;

	/* For an event rule. It has no watcher if it is for CTF_DEATH_NAME. */
	struct daemon_rule *rule; /* its watcher's, once it has one */
	struct pooled_watcher *pooled;
	hit_list seen;	 /* and not yet acted on */
	uint64_t unseen; /* the same, where the events found no room */
	enum sonde_ctl_phase phase;
	string_list captures;
	uint64_t added; /* a tick */

	/* For the other conditions. */
	char *session;
	char *channel;
	uint64_t threshold;
	bool is_ratio; /* the threshold is in parts of RATIO_UNIT */
	bool was_met;
};

struct firing {
	struct firing *next;
	struct daemon_trigger *trigger;
	uint64_t due;			  /* a bit for each action */
	struct json_object *notification; /* or NULL */
};

/* trigger_reading.c. Reading can take long: hold no lock. The trigger's rule is in force on return. */
struct error *trigger_read(struct call *call, struct daemon_trigger **made);
/* With the lock only if it has no watcher. */
void trigger_destroy(struct daemon_trigger *trigger);

/* watch_pool.c. These two put the trigger's rule into every process, and take it out. Hold no lock. */
struct error *watch_pool_add(struct daemon_trigger *trigger);
void watch_pool_remove(struct daemon_trigger *trigger);
/* With the lock: adds to each trigger's `seen` and `unseen`. Returns the tick at which it began. */
uint64_t watch_pool_collect(struct triggers *triggers);

/* trigger_conditions.c: the thread, which takes the daemon. */
void *triggers_poll(void *argument);

/* trigger_actions.c: the other thread. The rest need the lock. */
void *triggers_execute(void *argument);
/* Counts so many hits, and queues the actions that are due. Returns a notification to fill in, or NULL. */
struct json_object *trigger_fire(struct triggers *triggers, struct daemon_trigger *trigger, uint64_t count);
/* Forgets its queued actions, and gives up a reference. */
void trigger_release(struct triggers *triggers, struct daemon_trigger *trigger);

/* notifications.c. These need the lock. */
bool notifications_are_wanted(const struct triggers *triggers, const char *trigger);
void notifications_send(struct triggers *triggers, const char *trigger, struct json_object *notification);
/* Tells the subscribers that so many were not even made. */
void notifications_miss(struct triggers *triggers, const char *trigger, uint64_t count);
