/* The two connections to a relay, for one thread. After any error, close them. */
#pragma once

#include "base/vec.h"
#include "session/relay/url.h"
#include "session/relay/wire.h"

struct pending_reply {
	enum relay_command command;
	uint64_t *answer; /* takes the reply's value, unless NULL */
};

struct relay_link {
	int control; /* -1, like `data`, while it is closed */
	int data;
	uint64_t timeout; /* the longest that one wait may take */
	uint64_t moved;	  /* when data last went out, by monotonic_now(); atomic, for any thread */
	struct buffer body;
	struct buffer unsent;
	VEC(struct pending_reply) pending;
	char *path; /* of the last reply that had one */
};

struct error *link_open(struct relay_link *link, const struct relay_url *url);
void link_close(struct relay_link *link);
void link_note_progress(struct relay_link *link);
/* Queues a command with `body`, and empties that. Nothing is sent before link_exchange(). */
void link_ask(struct relay_link *link, enum relay_command command, uint64_t *answer);
/* Sends the commands, and reads all their replies. */
struct error *link_exchange(struct relay_link *link);
struct error *link_send_packet(struct relay_link *link, uint64_t handle, uint64_t sequence,
			       const void *packet, size_t size);
/* Waits for the eventfd `wake` or that time, -1 for any, and gives an error if the relay hangs up. */
struct error *link_idle(struct relay_link *link, int wake, int milliseconds);
