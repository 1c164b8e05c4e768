/* The session of `record` and `trace`: its own engine, a recorder for each domain, and fixed rules. */
#pragma once

#include "session/unattended/unattended.h"

struct session_options {
	struct probing_options probing; /* the session chooses the clock */
	struct recorder_options recorder;
	struct unattended_options unattended;
	const char *const *contexts;
	size_t context_count;
	bool all_processes;	     /* for the kernel's events */
	struct process_set *targets; /* it must outlast the session, which adds a command to it */
	/* These hold for every source. A hit counts inside a call of any of the scopes. */
	const struct probe *const *scopes;
	size_t scope_count;
	uint64_t depth; /* or 0 */
};

struct session_source {
	const struct probe *probe;
	enum probe_use use;
	uint64_t sample; /* 0 for none, like the next */
	uint64_t rate;
};

static inline enum ctf_domain session_source_domain(const struct session_source *source)
{
	return probe_use_is_kernel(source->use) ? CTF_DOMAIN_KERNEL : CTF_DOMAIN_USER;
}

struct session;

/* Takes a sink for each domain that the sources have, unless unattended_makes_traces(). The sinks and the
 * sources must outlast the session. */
struct error *session_create(const struct session_options *options, const struct session_source *sources,
			     size_t source_count, struct ctf_sink *const sinks[CTF_DOMAIN_COUNT],
			     struct session **session);
/* Recording begins with one of these two. Tracepoints and the kernel need no ptrace. */
struct error *session_launch(struct session *session, struct launch *launch);
struct error *session_attach(struct session *session, const pid_list *pids);
/* Attaches to what has entered the targets' cgroups. Returns when it is due again, by monotonic_now(). */
uint64_t session_survey(struct session *session);
/* Replaces the list with the targets that live. */
void session_list_targets(struct session *session, pid_list *pids);
struct probing *session_probing(const struct session *session);
/* Readable once the recording has ended by itself: at its limit, or because the trace cannot be written. */
int session_descriptor(const struct session *session);
/* Readable when a traced process has ended. session_note_deaths() is due then, and every second. */
int session_death_descriptor(const struct session *session);
void session_note_deaths(struct session *session);
/* Tells it the command's status, which older kernels give only to the parent. */
void session_note_status(struct session *session, pid_t command, int status);
/* Leaves every process, and hands the last events to the sink. */
struct error *session_stop(struct session *session);
/* Stops it, if that has not been done. */
void session_destroy(struct session *session);
DEFINE_SCOPED(struct session, session_destroy)

const struct unattended *session_unattended(const struct session *session);
struct recorder_totals session_totals(const struct session *session);
void session_list_gaps(const struct session *session, string_list *reasons);
void session_list_deaths(const struct session *session, death_list *deaths);
void session_source_status(const struct session *session, size_t source, struct rule_status *status);
void session_scope_status(const struct session *session, size_t scope, struct rule_status *status);
