/*
 * Delivers notifications. A subscriber keeps its connection, and that connection's thread sends them. Each
 * has a bounded queue, so one that does not read holds up nobody. It is told how many it has missed.
 */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "daemon/trigger_state.h"

#define SUBSCRIBER_LIMIT 64
#define QUEUE_LIMIT 4096

typedef VEC(struct json_object *) notification_list;

struct subscriber {
	const char *trigger; /* or NULL for all */
	int has_news;	     /* an eventfd */
	notification_list waiting;
	uint64_t missed; /* since the last that was queued */
};

static bool wants(const struct subscriber *subscriber, const char *trigger)
{
	return !subscriber->trigger || !strcmp(subscriber->trigger, trigger);
}

bool notifications_are_wanted(const struct triggers *triggers, const char *trigger)
{
	vec_for_each(subscriber, &triggers->subscribers) {
		if (wants(*subscriber, trigger))
			return true;
	}
	return false;
}

void notifications_miss(struct triggers *triggers, const char *trigger, uint64_t count)
{
	vec_for_each(subscriber, &triggers->subscribers)
		(*subscriber)->missed += wants(*subscriber, trigger) ? count : 0;
}

void notifications_send(struct triggers *triggers, const char *trigger, struct json_object *notification)
{
	vec_for_each(each, &triggers->subscribers) {
		struct subscriber *subscriber = *each;
		struct json_object *copy = NULL;
		if (!wants(subscriber, trigger))
			continue;
		if (subscriber->waiting.count == QUEUE_LIMIT ||
		    json_object_deep_copy(notification, &copy, NULL)) {
			subscriber->missed++;
			continue;
		}
		put_number(copy, "missed", MIN(subscriber->missed, INT64_MAX));
		subscriber->missed = 0;
		vec_push(&subscriber->waiting, copy);
		if (subscriber->waiting.count == 1)
			eventfd_write(subscriber->has_news, 1);
	}
}

static void notification_list_deinit(notification_list *list)
{
	vec_for_each(notification, list)
		json_object_put(*notification);
	vec_deinit(list);
}

/* Returns false if the client has sent something or hung up, or the daemon is ending, which all end it. */
static bool await(int socket, int descriptor, short events)
{
	struct pollfd watched[] = { { socket, POLLIN, 0 }, { descriptor, events, 0 } };
	return TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) > 0 && !watched[0].revents;
}

static void deliver(struct triggers *triggers, struct subscriber *subscriber, int socket)
{
	while (await(socket, subscriber->has_news, POLLIN)) {
		pthread_mutex_lock(&triggers->lock);
		scoped(notification_list_deinit) notification_list taken = subscriber->waiting;
		subscriber->waiting = (notification_list){ 0 };
		eventfd_read(subscriber->has_news, &(eventfd_t){ 0 });
		pthread_mutex_unlock(&triggers->lock);
		vec_for_each(notification, &taken) {
			if (!await(socket, socket, POLLOUT) || error_drop(wire_send(socket, *notification)))
				return;
		}
	}
}

static struct error *enrol(struct triggers *triggers, struct subscriber *subscriber)
{
	scoped_lock(&triggers->lock);
	if (triggers->subscribers.count == SUBSCRIBER_LIMIT)
		return refuse(SYSTEM, "the daemon has %d subscribers, which is the limit; close one",
			      SUBSCRIBER_LIMIT);
	vec_push(&triggers->subscribers, subscriber);
	return NULL;
}

struct error *handle_subscribe(struct call *call)
{
	struct triggers *triggers = &call->daemon->triggers;
	scoped_close int has_news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (has_news < 0)
		return error_system("cannot create an event descriptor");
	struct subscriber subscriber = { call_text(call, "trigger"), .has_news = has_news };
	TRY(enrol(triggers, &subscriber));
	if (call_answer(call, NULL))
		deliver(triggers, &subscriber, call->socket);
	/* A message may have been cut off, so nothing more can be sent. */
	shutdown(call->socket, SHUT_WR);
	scoped_lock(&triggers->lock);
	vec_remove_if(each, &triggers->subscribers, *each == &subscriber);
	notification_list_deinit(&subscriber.waiting);
	return NULL;
}
