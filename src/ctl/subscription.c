/* A subscription is a connection on which the daemon sends one message for each notification. */
#include <errno.h>
#include <poll.h>
#include <time.h>

#include "ctl/client.h"

struct sonde_ctl_subscription {
	int connection;
	struct json_object *notification; /* the latest, or NULL */
};

enum sonde_ctl_code sonde_ctl_subscribe(struct sonde_ctl *ctl, const char *trigger,
					struct sonde_ctl_subscription **subscription)
{
	scoped_json struct json_object *request = json_object_new_object();
	scoped_close int connection = -1;
	if (trigger)
		put_text(request, "trigger", trigger);
	enum sonde_ctl_code code = client_converse(ctl, REQUEST_subscribe, request, &connection);
	if (!code && subscription) {
		*subscription = xalloc(1, sizeof(**subscription));
		(*subscription)->connection = take_descriptor(&connection);
	}
	return code;
}

void sonde_ctl_subscription_close(struct sonde_ctl_subscription *subscription)
{
	if (!subscription)
		return;
	close(subscription->connection);
	json_object_put(subscription->notification);
	free(subscription);
}

int sonde_ctl_subscription_descriptor(const struct sonde_ctl_subscription *subscription)
{
	return subscription ? subscription->connection : -1;
}

enum sonde_ctl_code sonde_ctl_subscription_next(struct sonde_ctl_subscription *subscription, uint64_t timeout,
						const struct sonde_ctl_notification **notification)
{
	if (!subscription)
		return SONDE_CTL_INVALID;
	struct timespec patience = { (time_t)(timeout / 1000000), (long)(timeout % 1000000 * 1000) };
	int ready = ppoll(&(struct pollfd){ subscription->connection, POLLIN, 0 }, 1,
			  timeout == SONDE_CTL_FOREVER ? NULL : &patience, NULL);
	if (ready <= 0)
		return !ready || errno == EINTR ? SONDE_CTL_NOT_YET : SONDE_CTL_SYSTEM;
	json_object_put(take(subscription->notification));
	if (error_drop(wire_receive(subscription->connection, PROTOCOL_REPLY_LIMIT,
				    &subscription->notification)))
		return SONDE_CTL_NO_DAEMON;
	if (notification)
		*notification = (const struct sonde_ctl_notification *)subscription->notification;
	return SONDE_CTL_OK;
}
