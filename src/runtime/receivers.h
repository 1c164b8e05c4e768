/*
 * How the events of a program that links the real LTTng-UST reach Sonde.
 *
 * Such a tracepoint calls every function that is registered for it with the library, and only the library may
 * change that list, since its own sessions share it. So Sonde registers one more function for each event that
 * it wants, with a *receiver* as its data. That function is a gate, which jumps to the provider's own
 * callback. The callback takes the receiver for one of LTTng's notifiers: it evaluates the fields, and calls
 * the receiver's `send`, which is generated code that calls ordinary stubs.
 *
 * Sonde only writes what it wants into the table of receivers. Registering takes the library's locks and
 * calls malloc(), so the runtime does that, and only where the library itself would:
 *
 * - in a provider's constructor and destructor, by wrapping the two functions that those call;
 * - on one of the library's own listener threads, while that is idle.
 *
 * The gate is shut unless the Sonde that wrote the receiver is alive and wants it, and the provider is known
 * to be loaded. So a registration that is left behind never leads into a provider that has gone. A thread
 * that has passed the gate is waited for by the library, before it lets a provider go.
 */
#pragma once

/* For the gate, which is in assembly. */
#define RECEIVER_WANTED 88
#define RECEIVER_RECORDING 96
#define RECEIVER_CALLBACK 104
#define RECEIVER_GRANTED 136

#ifndef __ASSEMBLER__
#include <stdbool.h>

#include "model/lttng_abi.h"

#define RECEIVER_LIMIT 16384

struct receiver {
	/* Sonde writes this part. */
	struct lttng_consumer consumer;
	struct lttng_notifier notifier;
	uint64_t wanted;    /* 0, or a number that is new each time that the event comes to be wanted */
	uint64_t recording; /* as in struct settings */
	uint64_t callback;
	uint64_t provider; /* its struct lttng_provider, */
	uint64_t index;	   /* and the event's place there */
	uint64_t names;	   /* the provider's and the event's, one after the other; in Sonde's memory */
	/* The runtime writes the rest. */
	uint64_t granted; /* the gate is open while this equals `wanted` */
	uint64_t refused; /* the `wanted` for which the library would not register it */
	uint64_t is_registered;
	uint64_t unused;
};

/* The `granted` of a receiver whose provider has gone. */
#define RECEIVER_REVOKED UINT64_MAX

static inline bool receiver_awaits_grant(const struct receiver *receiver)
{
	return receiver->wanted && receiver->granted != receiver->wanted &&
	       receiver->refused != receiver->wanted;
}

static inline bool receiver_is_left_over(const struct receiver *receiver)
{
	return !receiver->wanted && receiver->is_registered;
}

/* The addresses of the program's functions that the runtime calls. */
struct receiver_functions {
	uint64_t add;
	uint64_t remove;
	uint64_t prune; /* waits for all tracepoints to be left, and frees the lists that were replaced; or 0
			 */
	uint64_t dladdr;
	uint64_t set_cancel_state;
	uint64_t register_atfork;
	uint64_t register_thread; /* as its first tracepoint would */
	/* The library's three steps for a fork. The first is 0 if the program takes them itself. */
	uint64_t before_fork;
	uint64_t after_fork_in_parent;
	uint64_t after_fork_in_child;
};

/* This outlasts a recording, as registrations may. The table is the lazy mapping LAZY_RECEIVERS. */
struct receiver_state {
	struct receiver_functions functions;
	uint64_t count;
	uint64_t unloads; /* how many providers have been unregistered */
	uint64_t visits;  /* how many times a listener has come back from the runtime */
	uint32_t watches_forks;
	uint64_t forking_thread; /* the thread pointer of one that has taken the first of those steps, or 0 */
};

/* These start from 0 in a forked child. */
struct receiver_locks {
	uint32_t is_locked;
	int32_t forks; /* that are under way */
	uint32_t is_listener_busy;
};
#endif
