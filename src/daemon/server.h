/*
 * Accepts connections on a listening socket, and serves each on a thread of its own. The daemon has two such
 * servers: one for the control protocol (clients.c), and root's has one for the tracing group.
 */
#pragma once

#include "base/error.h"
#include "base/lock.h"
#include "base/vec.h"

/* How long a peer may keep the daemon waiting in the middle of a message, or at the end. */
#define SERVER_TIMEOUT_SECONDS 10

struct connection {
	struct server *server;
	int socket;
	uid_t user;			/* set by the tracing group's admit() */
	_Atomic uint64_t waiting_since; /* 0 while the daemon works on a control request */
	bool is_evicted;
};

/* All in which two servers differ. */
struct service {
	const char *name; /* of the daemon, as its peers' messages call it */
	/* Checks rights and limits before anything is read. It runs on the accepting thread, with no lock. */
	struct error *(*admit)(struct connection *connection);
	/* Sends the error to a peer that was not admitted, and destroys it. */
	void (*send_refusal)(int socket, struct error *error);
	void (*serve)(struct connection *connection);
	/* How server_deinit() first shuts connections down: SHUT_RD lets an answer on its way get through. */
	int first_shutdown;
};

/* Its owner is the `struct daemon`, and its listener must have SO_PASSCRED set. */
extern const struct service control_service;

struct server {
	const struct service *service;
	void *owner;
	int listener;
	int must_end; /* an eventfd, readable from server_stop() on */
	bool has_thread;
	pthread_t thread;
	pthread_mutex_t lock; /* guards `connections` */
	pthread_cond_t connection_ended;
	VEC(struct connection *) connections;
};

/* Takes the listener, which must not block. Even after an error, the server must be deinitialised. */
struct error *server_start(struct server *server, const struct service *service, void *owner, int listener);
/* Stops accepting, and closes the listener. */
void server_stop(struct server *server);
/* Stops, hangs up on every peer, and waits for their threads. A zeroed server is left alone. */
void server_deinit(struct server *server);
