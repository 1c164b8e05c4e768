/*
 * Adds a trigger on a probe, and prints a value from each of its first hits.
 *
 *	cc notifications.c $(pkg-config --cflags --libs sonde-ctl) -o notifications
 *	sonde daemon
 *	./notifications './shop@shop.c:21 id if total > 200' id 3
 */
#include <inttypes.h>
#include <sonde/ctl.h>
#include <stdio.h>
#include <stdlib.h>

static void check(struct sonde_ctl *ctl, enum sonde_ctl_code code)
{
	if (code) {
		fprintf(stderr, "%s: %s\n", sonde_ctl_code_name(code), sonde_ctl_message(ctl));
		exit(EXIT_FAILURE);
	}
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		fprintf(stderr, "usage: %s PROBE FIELD COUNT\n", argv[0]);
		return EXIT_FAILURE;
	}
	struct sonde_ctl_rule_options rule = {
		.size = sizeof(rule), .name = "hit", .type = SONDE_CTL_PROBE, .probe = argv[1]
	};
	struct sonde_ctl_action_options notify = { .size = sizeof(notify), .type = SONDE_CTL_NOTIFY };
	const struct sonde_ctl_action_options *actions[] = { &notify, NULL };
	const char *captures[] = { argv[2], NULL };
	struct sonde_ctl_trigger_options trigger = { .size = sizeof(trigger),
						     .name = "example",
						     .rule = &rule,
						     .captures = captures,
						     .actions = actions };

	/* Subscribe first, so that no notification is missed. */
	struct sonde_ctl *ctl = sonde_ctl_open(NULL);
	struct sonde_ctl_subscription *subscription;
	check(ctl, sonde_ctl_subscribe(ctl, trigger.name, &subscription));
	check(ctl, sonde_ctl_add_trigger(ctl, &trigger, NULL));
	puts("waiting");
	fflush(stdout);
	for (int left = atoi(argv[3]); left > 0; left--) {
		const struct sonde_ctl_notification *notification;
		check(ctl, sonde_ctl_subscription_next(subscription, SONDE_CTL_FOREVER, &notification));
		const char *value = sonde_ctl_notification_capture(notification, 0);
		printf("process %" PRIu64 ": %s\n", sonde_ctl_notification_pid(notification),
		       value ? value : "unknown");
	}
	check(ctl, sonde_ctl_remove_trigger(ctl, trigger.name));
	sonde_ctl_subscription_close(subscription);
	sonde_ctl_close(ctl);
	return EXIT_SUCCESS;
}
