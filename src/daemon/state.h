/*
 * What the daemon knows: sessions, their channels, and their rules.
 *
 * Changing a session can take long, and `list` must not wait for that, so a session has two locks. Whoever
 * changes it holds `change_lock` from start to end, and may then read anything. `list_lock` is held only for
 * the moment of each store, and by `list`. Take `change_lock` first, and then the daemon's lock or
 * `list_lock`.
 */
#pragma once

#include <sonde/ctl.h>
#include <time.h>

#include "base/lock.h"
#include "base/text.h"
#include "daemon/targets.h"
#include "session/engine.h"

#define DEFAULT_CHANNEL "channel0"
#define NAME_LIMIT 255

/* One --within of a rule. */
struct daemon_scope {
	struct probe *probe;
	struct engine_rule *running;
};

struct daemon_rule {
	char *name;
	enum sonde_ctl_rule_type type;
	enum probe_use use;
	char *filter;
	char *folder; /* in which its probes' relative paths begin, or NULL */
	string_list exclusions;
	bool has_loglevel;
	bool loglevel_only;
	uint64_t loglevel;
	struct targets targets;
	bool all_processes;
	string_list contexts;
	VEC(struct daemon_scope) scopes;
	struct rule_choice choice;
	bool is_enabled;

	struct probe *events; /* set for a tracepoint or syscall rule */
	struct probe *probe;  /* set for any other rule */
	bool is_in_library;
	struct engine_rule *running;
	bool is_active; /* as the engine was last told */
};

/* Times are in microseconds. */
struct channel_settings {
	bool overwrites;
	bool blocks_forever;
	bool is_per_process; /* LTTng's --buffers-pid, which all of a session's user channels share */
	uint64_t sub_buffer_size;
	uint64_t sub_buffer_count;
	uint64_t switch_timer;
	uint64_t read_timer;
	uint64_t blocking_timeout;
	uint64_t file_size;
	uint64_t file_count;
};

struct daemon_channel {
	char *name;
	enum ctf_domain domain;
	struct channel_settings settings;
	struct targets targets;
	string_list contexts;
	bool is_enabled;
	VEC(struct daemon_rule *) rules;
	struct recorder *recorder;
	struct ctf_sink *sink; /* of the current chunk, or NULL */
	char *folder;	       /* the sink's, unless that is a relay's */
	uint64_t latest_death; /* that the triggers have seen; under `list_lock` */
	uint64_t lost_when_cleared;
	uint64_t unsent_when_cleared; /* what the relay did not get */
};

struct snapshot_output {
	uint64_t id;
	char *name;
	char *path; /* or a relay's URL; NULL where there is no output */
	uint64_t max_size;
};

struct rotation {
	uint64_t timer; /* microseconds; like `size`, 0 for none */
	uint64_t size;
	uint64_t due; /* by monotonic_now() */
	uint64_t next_id;
	uint64_t cleared; /* how many of the earlier ids have no archive */
	bool is_cleared;  /* while stopped, and not started since */
	bool has_thread;
	pthread_cond_t changed; /* waited on with `change_lock` */
};

struct daemon_session {
	struct daemon *daemon;
	_Atomic size_t references;
	pthread_mutex_t change_lock;
	pthread_mutex_t list_lock;

	char *name;
	char *output;	     /* NULL in snapshot mode, and with no output */
	struct relay *relay; /* where the output is a URL */
	uint32_t live_timer; /* microseconds, or 0 */
	enum ctf_version trace_format;
	time_t created;
	bool name_has_time;
	bool is_snapshot;
	bool is_active;
	bool was_started;
	bool is_gone;
	VEC(struct daemon_channel *) channels;
	struct id_list tracked[CTF_DOMAIN_COUNT][ATTRIBUTE_COUNT];

	bool has_chunk; /* every channel has a sink */
	time_t chunk_begin;
	uint64_t consumed; /* the bytes of the earlier chunks */
	struct rotation rotation;

	struct snapshot_output snapshot_output;
	uint64_t snapshot_outputs_made;
	uint64_t snapshots_made;
};

typedef VEC(struct daemon_session *) session_list;

typedef VEC(struct daemon_trigger *) trigger_table;

/* See trigger_state.h. A zeroed one is ready. */
struct triggers {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	trigger_table all;
	VEC(struct pooled_watcher *) watchers;
	uint64_t names_made;
	struct firing *first; /* the queue of actions */
	struct firing *last;
	VEC(struct subscriber *) subscribers;
	pthread_t threads[2];
	size_t thread_count; /* they end when this is 0 */
};

struct daemon {
	struct engine *engine;
	struct resolve_options resolve;
	int must_end; /* an eventfd */
	pthread_mutex_t lock;
	session_list sessions;
	struct triggers triggers;
	_Atomic bool is_closing;
};

extern const char *const domain_names[CTF_DOMAIN_COUNT];

/* Runs one statement that changes what `list` reads. */
#define PUBLISH(session, ...)                       \
	do {                                        \
		scoped_lock(&(session)->list_lock); \
		__VA_ARGS__;                        \
	} while (0)
