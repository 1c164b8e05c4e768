/*
 * Works out which events of tracefs a rule needs. Each such event is a source, which several rules may share,
 * and a rule has a subscription to each of its sources. All that can fail happens here; nothing is enabled.
 */
#pragma once

#include "base/map.h"
#include "kernel/conversion.h"
#include "session/programs/offering.h"

/* What Sonde itself learns from an event. */
enum source_role {
	ROLE_NONE,
	ROLE_NEW_THREAD,
	ROLE_RENAME,
	ROLE_EXEC,
	ROLE_NAMESPACE, /* a system call that can change the PID namespace of later children */
};

/* One rule's interest in one source. */
struct kernel_subscription {
	struct kernel_source *source;
	struct program filter;
	const char *prefilter;		       /* or NULL */
	const struct event_description *event; /* with no contexts; NULL if it only opens calls */
	struct engine_rule *rule;
	uint32_t id; /* in the trace */
};

/* One event of tracefs. */
struct kernel_source {
	struct kernel_event event;
	const char *path; /* of the event whose records are read, which may be a probe on `event` */
	bool is_probe;	  /* Sonde added the event to tracefs, and must remove it */
	struct kernel_format format;
	/* A source has either a conversion, or a line among a probe's definitions. */
	struct conversion conversion;
	struct kernel_definitions *definitions;
	size_t line;

	const char *remark; /* or NULL */
	/* The other thread in a switch or a wake-up, which the kernel's pid filter tests too; or NULL. */
	const struct kernel_field *subject;
	enum source_role role;

	bool is_enabled;
	uint64_t missed;				 /* as last read */
	char *prefilter;				 /* the one that the kernel has now, or NULL */
	VEC(struct kernel_subscription *) subscriptions; /* those that are on; under the recorder's lock */
};

/* The sources of one instance. Zero it, and set `access`. */
struct kernel_sources {
	struct kernel_access *access;
	bool is_dry_run; /* no probe is added */
	struct arena arena;
	VEC(struct kernel_source *) all;
	struct map by_event;
};

/* The subscriptions of one rule. */
struct kernel_subscriptions {
	VEC(struct kernel_subscription) list;
	struct kernel_definitions definitions;
	bool has_inner_ids; /* its filter names vpid or vtid */
	const char *remark; /* or NULL */
};

/* Removes the probes, which must be disabled, and destroys the access. */
void kernel_sources_deinit(struct kernel_sources *sources);
/* Makes the source, if it is new. */
struct error *kernel_sources_get(struct kernel_sources *sources, const struct kernel_event *event,
				 struct kernel_source **source);
/* Returns how many hits kprobes have missed since the last call, as with too many returns pending. */
uint64_t kernel_sources_take_misses(struct kernel_sources *sources);
/* The event as filters and listings see it. */
struct offered_event kernel_source_offer(const struct kernel_source *source, struct arena *arena);

/* Subscribes to all that the probe needs. The result must not move, nor outlast the sources. */
struct error *kernel_subscriptions_make(struct kernel_sources *sources, const struct probe *probe,
					enum probe_use use, const struct resolve_options *options,
					struct kernel_subscriptions *subscriptions);
void kernel_subscriptions_deinit(struct kernel_subscriptions *subscriptions);
