/*
 * libsonde-ctl: controls Sonde's recording sessions. Build with `pkg-config --cflags --libs sonde-ctl`.
 *
 * - A request returns SONDE_CTL_OK or a code; sonde_ctl_message() and sonde_ctl_warning() then say more.
 * - What a request gives belongs to the handle and lasts until its next request; only a listing is the
 * caller's. A result parameter may be NULL, and is left alone on failure.
 * - A struct of options begins with its size, and a member that is 0 has its default:
 *   `struct sonde_ctl_rule_options rule = { .size = sizeof(rule), .name = "app:*" };`. NULL is all defaults.
 * - Sizes are in bytes, times in microseconds. A relative path is taken from the caller's working folder.
 * - One thread at a time may use a handle. Only a subscription keeps a descriptor open.
 */
#ifndef SONDE_CTL_H
#define SONDE_CTL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Grows with each addition. Nothing is removed or changed within libsonde-ctl.so.1. */
#define SONDE_CTL_API_VERSION 5

enum sonde_ctl_code {
	SONDE_CTL_OK = 0,
	SONDE_CTL_INVALID = 1,
	SONDE_CTL_UNSUPPORTED = 2,
	SONDE_CTL_DENIED = 3,
	SONDE_CTL_NO_SESSION = 4,
	SONDE_CTL_NO_CHANNEL = 5,
	SONDE_CTL_NO_RULE = 6,
	SONDE_CTL_NO_OUTPUT = 7,
	SONDE_CTL_EXISTS = 8,
	SONDE_CTL_ALREADY_STARTED = 9,
	SONDE_CTL_ALREADY_STOPPED = 10,
	SONDE_CTL_ALREADY_ENABLED = 11,
	SONDE_CTL_ALREADY_TRACKED = 12,
	SONDE_CTL_NOT_TRACKED = 13,
	SONDE_CTL_BAD_PROBE = 14,
	SONDE_CTL_WRONG_STATE = 15,
	SONDE_CTL_SYSTEM = 16,
	SONDE_CTL_VERSION = 17, /* the daemon speaks another version of the protocol */
	SONDE_CTL_NO_DAEMON = 18,
	SONDE_CTL_NO_ANSWER = 19,     /* the request may or may not have been carried out */
	SONDE_CTL_NEEDS_CHANNEL = 20, /* the session has channels other than the default: name one */
	SONDE_CTL_BAD_FILTER = 21,
	SONDE_CTL_NO_TRIGGER = 22,
	SONDE_CTL_NOT_YET = 23, /* no notification came in time, or a signal ended the wait */
};

struct sonde_ctl;
struct sonde_ctl_listing;
struct sonde_ctl_session;
struct sonde_ctl_output;
struct sonde_ctl_channel;
struct sonde_ctl_rule;
struct sonde_ctl_process;
struct sonde_ctl_program;
struct sonde_ctl_tracepoint;
struct sonde_ctl_field;
struct sonde_ctl_trigger;
struct sonde_ctl_subscription;
struct sonde_ctl_notification;

/* The handle */

struct sonde_ctl_options {
	size_t size;
	const char *rundir;  /* the daemon's folder; by default as for the `sonde` command */
	const char *program; /* the `sonde` that starts a daemon; by default the installed one, else PATH's */
	bool never_start_daemon;
};

/* The library's release, such as "0.1.0". */
const char *sonde_ctl_version(void);
/* Talks to nobody yet. NULL, with errno EINVAL, if the options are malformed or from a newer library. */
struct sonde_ctl *sonde_ctl_open(const struct sonde_ctl_options *options);
/* Sessions and the daemon live on. */
void sonde_ctl_close(struct sonde_ctl *ctl);
/* What went wrong in the last request, and how to mend it; "" if nothing did. */
const char *sonde_ctl_message(const struct sonde_ctl *ctl);
/* The last request's warnings, which a success can have too; NULL past the last. */
const char *sonde_ctl_warning(const struct sonde_ctl *ctl, size_t index);
/* A code's stable name, such as "no_session". */
const char *sonde_ctl_code_name(enum sonde_ctl_code code);

/* Domains */

enum sonde_ctl_domain {
	SONDE_CTL_USER,
	SONDE_CTL_KERNEL,
};

/*
 * Chooses the domain of the handle's later requests about channels, rules, contexts, tracked sets and
 * tracepoints. It begins as SONDE_CTL_USER. Each domain has channels and tracked sets of its own.
 */
enum sonde_ctl_code sonde_ctl_set_domain(struct sonde_ctl *ctl, enum sonde_ctl_domain domain);
/*
 * For every handle of this program: requests for the kernel are to go through this tracing group, and give
 * SONDE_CTL_DENIED if root's daemon serves another. It grants nothing. With NULL, the default, whichever
 * group root's daemon serves will do. A daemon that root starts afterwards serves this one. Returns 0, or -1
 * with errno EINVAL for a name that is empty or over 255 bytes.
 */
int sonde_set_tracing_group(const char *name);

/* The daemon */

enum sonde_ctl_code sonde_ctl_hello(struct sonde_ctl *ctl, pid_t *pid, const char **version);
/* Destroys every session and ends the daemon. */
enum sonde_ctl_code sonde_ctl_shutdown(struct sonde_ctl *ctl);
/*
 * Has the active sessions trace the program that this process execs next, from its first instruction. Call it
 * in a process with one thread, and after SONDE_CTL_OK do nothing but exec or exit. A set-uid program would
 * run without its rights.
 */
enum sonde_ctl_code sonde_ctl_trace_next_exec(struct sonde_ctl *ctl);

/* Sessions */

struct sonde_ctl_session_options {
	size_t size;
	const char *name;   /* by default auto-DATE-TIME */
	const char *output; /* by default $SONDE_HOME/sonde-traces/NAME-DATE-TIME */
	bool no_output;
	bool is_snapshot; /* a flight recorder: only snapshots are written */
	/* In place of `output`, an lttng-relayd: net://HOST[:CTRL[:DATA]][/FOLDER], or two of
	 * tcp://HOST[:PORT]. */
	const char *url;
	const char *data_url;
	uint64_t live_timer;	  /* with a URL: the microseconds within which events reach its viewers */
	const char *trace_format; /* "ctf-1.8", the default, or "ctf-2", which no relay gets */
};

/* The only request that starts a daemon, if there is none; it then runs a child process and waits for it. */
enum sonde_ctl_code sonde_ctl_create(struct sonde_ctl *ctl, const struct sonde_ctl_session_options *options,
				     const struct sonde_ctl_session **created);
/* On return the trace is complete. `archive` is the last chunk of a rotated session, else NULL. */
enum sonde_ctl_code sonde_ctl_destroy(struct sonde_ctl *ctl, const char *session,
				      const struct sonde_ctl_session **destroyed, const char **archive);
/* On return the rules are in force. */
enum sonde_ctl_code sonde_ctl_start(struct sonde_ctl *ctl, const char *session);
/* On return the trace is complete. Warnings name losses, rules that matched nothing, and late processes. */
enum sonde_ctl_code sonde_ctl_stop(struct sonde_ctl *ctl, const char *session,
				   const struct sonde_ctl_session **stopped);
/* Throws away what has been recorded since the last rotation. */
enum sonde_ctl_code sonde_ctl_clear(struct sonde_ctl *ctl, const char *session);
/* Writes the metadata files of the current traces anew. */
enum sonde_ctl_code sonde_ctl_regenerate_metadata(struct sonde_ctl *ctl, const char *session);
/* Records the kernel's state dump again, for the rules that take it. */
enum sonde_ctl_code sonde_ctl_regenerate_statedump(struct sonde_ctl *ctl, const char *session);

/* Channels */

enum sonde_ctl_when_full {
	SONDE_CTL_FULL_DEFAULT, /* overwrite in a snapshot session, else discard */
	SONDE_CTL_FULL_DISCARD,
	SONDE_CTL_FULL_OVERWRITE,
};

#define SONDE_CTL_FOREVER UINT64_MAX

struct sonde_ctl_channel_options {
	size_t size;
	enum sonde_ctl_when_full when_full;
	uint64_t subbuf_size; /* for each CPU; a power of two, as is num_subbuf */
	uint64_t num_subbuf;
	uint64_t switch_timer;
	uint64_t read_timer;
	uint64_t blocking_timeout; /* how long a thread waits for room, or SONDE_CTL_FOREVER */
	uint64_t tracefile_size;
	uint64_t tracefile_count;
	const pid_t *pids; /* only these processes, and their descendants */
	size_t pid_count;
	const char *const *cgroups; /* only the processes of these cgroups; ends with NULL */
	bool no_children;	    /* leave out the descendants of `pids` */
	bool buffers_pid; /* LTTng's --buffers-pid; a session's channels for user space must all be alike */
};

/* Makes the channel, or enables a disabled one again. */
enum sonde_ctl_code sonde_ctl_enable_channel(struct sonde_ctl *ctl, const char *session, const char *channel,
					     const struct sonde_ctl_channel_options *options);
enum sonde_ctl_code sonde_ctl_disable_channel(struct sonde_ctl *ctl, const char *session,
					      const char *channel);

/* Rules and contexts */

enum sonde_ctl_rule_type {
	SONDE_CTL_TRACEPOINT,
	SONDE_CTL_PROBE,
	SONDE_CTL_FUNCTION,
	SONDE_CTL_SYSCALL, /* these two are for the kernel only */
	SONDE_CTL_UPROBE,
};

enum sonde_ctl_level_match {
	SONDE_CTL_LEVEL_ANY,
	SONDE_CTL_LEVEL_AS_SEVERE,
	SONDE_CTL_LEVEL_ONLY,
};

struct sonde_ctl_rule_options {
	size_t size;
	const char *name;    /* required: the event's, or a glob of tracepoints or system calls */
	const char *channel; /* by default channel0; it is made if need be */
	enum sonde_ctl_rule_type type;
	const char *probe; /* for a probe, function or uprobe: "./shop@shop.c:14 id total" */
	const char *filter;
	const char *const *exclusions; /* ends with NULL */
	enum sonde_ctl_level_match level_match;
	unsigned loglevel; /* from 0, EMERG, to 14, DEBUG */
	const pid_t *pids; /* only these processes, and their descendants */
	size_t pid_count;
	bool all_processes;	    /* reach every running process that has the probe's library */
	const char *const *within;  /* only inside calls that one of these probes accepts; ends with NULL */
	uint64_t depth;		    /* for a function: only so many levels of its calls */
	uint64_t sample;	    /* one hit in so many */
	uint64_t rate;		    /* at most so many a second */
	const char *const *cgroups; /* only the processes of these cgroups; ends with NULL */
	bool no_children;	    /* leave out the descendants of `pids` */
};

/* On return the rule is in force, if the session is active. `channel` is the one that has it. */
enum sonde_ctl_code sonde_ctl_enable_event(struct sonde_ctl *ctl, const char *session,
					   const struct sonde_ctl_rule_options *options,
					   const char **channel);
/* A NULL `channel` is the default one, and a NULL `name` every rule. */
enum sonde_ctl_code sonde_ctl_disable_event(struct sonde_ctl *ctl, const char *session, const char *channel,
					    const char *name, const char **used_channel);
/* The same, for the rules of one type only. */
enum sonde_ctl_code sonde_ctl_disable_event_of_type(struct sonde_ctl *ctl, const char *session,
						    const char *channel, const char *name,
						    enum sonde_ctl_rule_type type, const char **used_channel);
/* Adds a context, such as "vpid". A NULL `channel` or `event` is every one. */
enum sonde_ctl_code sonde_ctl_add_context(struct sonde_ctl *ctl, const char *session, const char *channel,
					  const char *event, const char *context);

/* The processes of a session */

enum sonde_ctl_attribute {
	SONDE_CTL_PID,
	SONDE_CTL_VPID,
	SONDE_CTL_UID,
	SONDE_CTL_VUID,
	SONDE_CTL_GID,
	SONDE_CTL_VGID,
};

#define SONDE_CTL_ALL (-1)

/* A session begins with all ids tracked; tracking one narrows it to that one. `id` may be SONDE_CTL_ALL. */
enum sonde_ctl_code sonde_ctl_track(struct sonde_ctl *ctl, const char *session,
				    enum sonde_ctl_attribute attribute, int64_t id);
enum sonde_ctl_code sonde_ctl_untrack(struct sonde_ctl *ctl, const char *session,
				      enum sonde_ctl_attribute attribute, int64_t id);

/* Snapshots */

struct sonde_ctl_snapshot_options {
	size_t size;
	const char *path;
	const char *name;
	uint64_t max_size;
	const char *url; /* in place of `path`, as for a session */
	const char *data_url;
};

/* `path` or `url` is required. Only the id and the name of `added` are set. */
enum sonde_ctl_code sonde_ctl_snapshot_add_output(struct sonde_ctl *ctl, const char *session,
						  const struct sonde_ctl_snapshot_options *options,
						  const struct sonde_ctl_output **added);
/* By `name`, or by `id` if that is NULL. */
enum sonde_ctl_code sonde_ctl_snapshot_del_output(struct sonde_ctl *ctl, const char *session,
						  const char *name, uint64_t id);
/* With no `path` in the options, to the session's output. `written` is the snapshot's folder. */
enum sonde_ctl_code sonde_ctl_snapshot_record(struct sonde_ctl *ctl, const char *session,
					      const struct sonde_ctl_snapshot_options *options,
					      const char **written);

/* Rotation */

enum sonde_ctl_schedule {
	SONDE_CTL_BY_TIME,
	SONDE_CTL_BY_SIZE,
};

/* On return, `archive` is a complete trace. */
enum sonde_ctl_code sonde_ctl_rotate(struct sonde_ctl *ctl, const char *session, const char **archive);
enum sonde_ctl_code sonde_ctl_enable_rotation(struct sonde_ctl *ctl, const char *session,
					      enum sonde_ctl_schedule schedule, uint64_t every);
enum sonde_ctl_code sonde_ctl_disable_rotation(struct sonde_ctl *ctl, const char *session,
					       enum sonde_ctl_schedule schedule);

/*
 * Listings. A getter that takes an index gives NULL, or -1 for an id, past the last. Any getter gives NULL, 0
 * or false for NULL. What a getter gives lasts as long as what it came from.
 */

/* Every session if `session` is NULL. The caller frees the listing. */
enum sonde_ctl_code sonde_ctl_list(struct sonde_ctl *ctl, const char *session,
				   struct sonde_ctl_listing **listing);
void sonde_ctl_listing_free(struct sonde_ctl_listing *listing);
/* As `sonde list --json` prints it, but with bytes that are not UTF-8 kept. */
const char *sonde_ctl_listing_json(const struct sonde_ctl_listing *listing);
const struct sonde_ctl_session *sonde_ctl_listing_session(const struct sonde_ctl_listing *listing,
							  size_t index);

const char *sonde_ctl_session_name(const struct sonde_ctl_session *session);
const char *sonde_ctl_session_output(const struct sonde_ctl_session *session); /* or a URL, or NULL */
const char *sonde_ctl_session_trace_format(const struct sonde_ctl_session *session);
uint64_t sonde_ctl_session_live_timer(const struct sonde_ctl_session *session);
bool sonde_ctl_session_is_active(const struct sonde_ctl_session *session);
bool sonde_ctl_session_is_snapshot(const struct sonde_ctl_session *session);
uint64_t sonde_ctl_session_created(const struct sonde_ctl_session *session); /* seconds since 1970 */
uint64_t sonde_ctl_session_rotation_timer(const struct sonde_ctl_session *session);
uint64_t sonde_ctl_session_rotation_size(const struct sonde_ctl_session *session);
bool sonde_ctl_session_tracks_all(const struct sonde_ctl_session *session,
				  enum sonde_ctl_attribute attribute);
int64_t sonde_ctl_session_tracked(const struct sonde_ctl_session *session, enum sonde_ctl_attribute attribute,
				  size_t index);
bool sonde_ctl_session_kernel_tracks_all(const struct sonde_ctl_session *session,
					 enum sonde_ctl_attribute attribute);
int64_t sonde_ctl_session_kernel_tracked(const struct sonde_ctl_session *session,
					 enum sonde_ctl_attribute attribute, size_t index);
const struct sonde_ctl_output *sonde_ctl_session_snapshot_output(const struct sonde_ctl_session *session,
								 size_t index);
const struct sonde_ctl_channel *sonde_ctl_session_channel(const struct sonde_ctl_session *session,
							  size_t index);

uint64_t sonde_ctl_output_id(const struct sonde_ctl_output *output);
const char *sonde_ctl_output_name(const struct sonde_ctl_output *output);
const char *sonde_ctl_output_path(const struct sonde_ctl_output *output);
uint64_t sonde_ctl_output_max_size(const struct sonde_ctl_output *output);

const char *sonde_ctl_channel_name(const struct sonde_ctl_channel *channel);
enum sonde_ctl_domain sonde_ctl_channel_domain(const struct sonde_ctl_channel *channel);
bool sonde_ctl_channel_is_enabled(const struct sonde_ctl_channel *channel);
bool sonde_ctl_channel_overwrite(const struct sonde_ctl_channel *channel);
bool sonde_ctl_channel_buffers_pid(const struct sonde_ctl_channel *channel);
uint64_t sonde_ctl_channel_subbuf_size(const struct sonde_ctl_channel *channel);
uint64_t sonde_ctl_channel_num_subbuf(const struct sonde_ctl_channel *channel);
uint64_t sonde_ctl_channel_switch_timer(const struct sonde_ctl_channel *channel);
uint64_t sonde_ctl_channel_read_timer(const struct sonde_ctl_channel *channel);
uint64_t
sonde_ctl_channel_blocking_timeout(const struct sonde_ctl_channel *channel); /* or SONDE_CTL_FOREVER */
uint64_t sonde_ctl_channel_tracefile_size(const struct sonde_ctl_channel *channel);
uint64_t sonde_ctl_channel_tracefile_count(const struct sonde_ctl_channel *channel);
uint64_t sonde_ctl_channel_recorded(const struct sonde_ctl_channel *channel);
uint64_t sonde_ctl_channel_lost(const struct sonde_ctl_channel *channel);
uint64_t sonde_ctl_channel_skipped(const struct sonde_ctl_channel *channel);
/* Of the recorded, those that a relay has yet to confirm; of the lost, those that it may have got. */
uint64_t sonde_ctl_channel_waiting(const struct sonde_ctl_channel *channel);
uint64_t sonde_ctl_channel_doubtful(const struct sonde_ctl_channel *channel);
const char *sonde_ctl_channel_problem(const struct sonde_ctl_channel *channel);	      /* or NULL */
int64_t sonde_ctl_channel_pid(const struct sonde_ctl_channel *channel, size_t index); /* none: any process */
bool sonde_ctl_channel_no_children(const struct sonde_ctl_channel *channel);
const char *sonde_ctl_channel_cgroup(const struct sonde_ctl_channel *channel, size_t index); /* its folder */
const char *sonde_ctl_channel_context(const struct sonde_ctl_channel *channel, size_t index);
const struct sonde_ctl_rule *sonde_ctl_channel_rule(const struct sonde_ctl_channel *channel, size_t index);

const char *sonde_ctl_rule_name(const struct sonde_ctl_rule *rule);
/* tracepoint, probe, function, syscall or uprobe */
const char *sonde_ctl_rule_type_name(const struct sonde_ctl_rule *rule);
bool sonde_ctl_rule_is_enabled(const struct sonde_ctl_rule *rule);
const char *sonde_ctl_rule_probe(const struct sonde_ctl_rule *rule);  /* or NULL */
const char *sonde_ctl_rule_filter(const struct sonde_ctl_rule *rule); /* or NULL */
enum sonde_ctl_level_match sonde_ctl_rule_level_match(const struct sonde_ctl_rule *rule);
uint64_t sonde_ctl_rule_loglevel(const struct sonde_ctl_rule *rule);
bool sonde_ctl_rule_all_processes(const struct sonde_ctl_rule *rule);
uint64_t sonde_ctl_rule_hits(const struct sonde_ctl_rule *rule);
uint64_t sonde_ctl_rule_lost(const struct sonde_ctl_rule *rule);
uint64_t sonde_ctl_rule_skipped(const struct sonde_ctl_rule *rule);
const char *sonde_ctl_rule_within(const struct sonde_ctl_rule *rule, size_t index);
uint64_t sonde_ctl_rule_depth(const struct sonde_ctl_rule *rule); /* 0 for none, like the next two */
uint64_t sonde_ctl_rule_sample(const struct sonde_ctl_rule *rule);
uint64_t sonde_ctl_rule_rate(const struct sonde_ctl_rule *rule);
const char *sonde_ctl_rule_pending(const struct sonde_ctl_rule *rule); /* an object not loaded yet, or NULL */
const char *sonde_ctl_rule_problem(const struct sonde_ctl_rule *rule); /* or NULL */
/* Why its hits may differ from how often its place ran in the source, or NULL. */
const char *sonde_ctl_rule_count_note(const struct sonde_ctl_rule *rule);
const char *sonde_ctl_rule_exclusion(const struct sonde_ctl_rule *rule, size_t index);
int64_t sonde_ctl_rule_pid(const struct sonde_ctl_rule *rule, size_t index); /* none: any process */
bool sonde_ctl_rule_no_children(const struct sonde_ctl_rule *rule);
const char *sonde_ctl_rule_cgroup(const struct sonde_ctl_rule *rule, size_t index); /* its folder */
const char *sonde_ctl_rule_context(const struct sonde_ctl_rule *rule, size_t index);
/* In a very large session, sonde_ctl_rule_process() may give fewer than this. */
uint64_t sonde_ctl_rule_process_count(const struct sonde_ctl_rule *rule);
const struct sonde_ctl_process *sonde_ctl_rule_process(const struct sonde_ctl_rule *rule, size_t index);

uint64_t sonde_ctl_process_pid(const struct sonde_ctl_process *process);
const char *sonde_ctl_process_name(const struct sonde_ctl_process *process);
uint64_t sonde_ctl_process_sites(const struct sonde_ctl_process *process);
bool sonde_ctl_process_is_alive(const struct sonde_ctl_process *process);
bool sonde_ctl_process_was_late(const struct sonde_ctl_process *process); /* it ran untraced at first */

/*
 * A listing of the running programs that have tracepoints, and of no session. The caller frees it. In the
 * kernel's domain there is one program, "kernel", with pid 0.
 */
enum sonde_ctl_code sonde_ctl_list_tracepoints(struct sonde_ctl *ctl, struct sonde_ctl_listing **listing);
/* The same for the kernel, whatever the handle's domain, with system calls in place of tracepoints. */
enum sonde_ctl_code sonde_ctl_list_syscalls(struct sonde_ctl *ctl, struct sonde_ctl_listing **listing);
const struct sonde_ctl_program *sonde_ctl_listing_program(const struct sonde_ctl_listing *listing,
							  size_t index);

uint64_t sonde_ctl_program_pid(const struct sonde_ctl_program *program);
const char *sonde_ctl_program_name(const struct sonde_ctl_program *program);
const struct sonde_ctl_tracepoint *sonde_ctl_program_tracepoint(const struct sonde_ctl_program *program,
								size_t index);

const char *sonde_ctl_tracepoint_name(const struct sonde_ctl_tracepoint *tracepoint);
uint64_t sonde_ctl_tracepoint_loglevel(const struct sonde_ctl_tracepoint *tracepoint);
const struct sonde_ctl_field *sonde_ctl_tracepoint_field(const struct sonde_ctl_tracepoint *tracepoint,
							 size_t index);

const char *sonde_ctl_field_name(const struct sonde_ctl_field *field);
/* integer, enum, float, string, array or sequence */
const char *sonde_ctl_field_type(const struct sonde_ctl_field *field);
bool sonde_ctl_field_is_recorded(const struct sonde_ctl_field *field); /* otherwise only filters see it */

/* Triggers */

enum sonde_ctl_condition {
	SONDE_CTL_EVENT_RULE_MATCHES,
	SONDE_CTL_BUFFER_USAGE_GE,  /* a channel's fullest buffer has risen to the threshold */
	SONDE_CTL_BUFFER_USAGE_LE,  /* or fallen to it */
	SONDE_CTL_CONSUMED_SIZE_GE, /* a session has written so much, in all its chunks */
	SONDE_CTL_ROTATION_STARTS,
	SONDE_CTL_ROTATION_FINISHES,
};

/* Which events of a system call or a function count. */
enum sonde_ctl_phase {
	SONDE_CTL_ENTRY_AND_EXIT,
	SONDE_CTL_ENTRY,
	SONDE_CTL_EXIT,
};

enum sonde_ctl_action_type {
	SONDE_CTL_NOTIFY,
	SONDE_CTL_START_SESSION,
	SONDE_CTL_STOP_SESSION,
	SONDE_CTL_ROTATE_SESSION,
	SONDE_CTL_SNAPSHOT_SESSION,
};

struct sonde_ctl_action_options {
	size_t size;
	enum sonde_ctl_action_type type;
	const char *session; /* it need not exist yet */
	uint64_t every;	     /* only each time that the trigger has fired so many more times */
	uint64_t once_after; /* or only that one time */
	const struct sonde_ctl_snapshot_options *snapshot; /* by default the session's output */
};

struct sonde_ctl_trigger_options {
	size_t size;
	const char *name; /* by default triggerN */
	enum sonde_ctl_condition condition;
	enum sonde_ctl_phase phase;
	const struct sonde_ctl_rule_options *rule; /* in the handle's domain, and with no channel */
	const char *const *captures; /* such as "total", "ids[2]" or "$ctx.procname"; ends with NULL */
	const char *session;	     /* for every condition but a rule */
	const char *channel;	     /* for buffer usage */
	uint64_t threshold_size;
	double threshold_ratio;				       /* for buffer usage, in place of the size */
	const struct sonde_ctl_action_options *const *actions; /* in order; ends with NULL */
};

/* On return the trigger is in force. `name` is the one that it has. */
enum sonde_ctl_code sonde_ctl_add_trigger(struct sonde_ctl *ctl,
					  const struct sonde_ctl_trigger_options *options, const char **name);
enum sonde_ctl_code sonde_ctl_remove_trigger(struct sonde_ctl *ctl, const char *name);
/* A listing of triggers, in the order of their names. The caller frees it. Its JSON has the actions too. */
enum sonde_ctl_code sonde_ctl_list_triggers(struct sonde_ctl *ctl, struct sonde_ctl_listing **listing);
const struct sonde_ctl_trigger *sonde_ctl_listing_trigger(const struct sonde_ctl_listing *listing,
							  size_t index);

const char *sonde_ctl_trigger_name(const struct sonde_ctl_trigger *trigger);
const char *
sonde_ctl_trigger_condition(const struct sonde_ctl_trigger *trigger); /* as add-trigger spells it */
uint64_t sonde_ctl_trigger_hits(const struct sonde_ctl_trigger *trigger);
const char *sonde_ctl_trigger_problem(const struct sonde_ctl_trigger *trigger); /* with its rule, or NULL */

/* Notifications */

/*
 * From its return on, the subscription gets the notifications of the trigger of that name, which need not
 * exist yet, or with NULL, those of all. It is the caller's, and shares nothing with the handle.
 */
enum sonde_ctl_code sonde_ctl_subscribe(struct sonde_ctl *ctl, const char *trigger,
					struct sonde_ctl_subscription **subscription);
void sonde_ctl_subscription_close(struct sonde_ctl_subscription *subscription);
/* For poll(): it is readable when the next function has something to say. */
int sonde_ctl_subscription_descriptor(const struct sonde_ctl_subscription *subscription);
/*
 * Waits for a notification, which lasts until the next one. `timeout` may be 0 or SONDE_CTL_FOREVER. Returns
 * SONDE_CTL_NOT_YET if none came, and SONDE_CTL_NO_DAEMON once the daemon has ended.
 */
enum sonde_ctl_code sonde_ctl_subscription_next(struct sonde_ctl_subscription *subscription, uint64_t timeout,
						const struct sonde_ctl_notification **notification);

const char *sonde_ctl_notification_trigger(const struct sonde_ctl_notification *notification);
/* How many were dropped since the one before, because they came too fast or were read too slowly. */
uint64_t sonde_ctl_notification_missed(const struct sonde_ctl_notification *notification);
/* The event's name. It is NULL for other conditions, and if hits came too fast to keep their events. */
const char *sonde_ctl_notification_event(const struct sonde_ctl_notification *notification);
uint64_t sonde_ctl_notification_pid(const struct sonde_ctl_notification *notification);
uint64_t sonde_ctl_notification_tid(const struct sonde_ctl_notification *notification);
/* A text as it is, and any other value as JSON. NULL if the event had no such value. */
const char *sonde_ctl_notification_capture(const struct sonde_ctl_notification *notification, size_t index);
/* The bytes in use in the buffer, the bytes consumed, or the rotation's id. */
uint64_t sonde_ctl_notification_value(const struct sonde_ctl_notification *notification);
uint64_t
sonde_ctl_notification_capacity(const struct sonde_ctl_notification *notification); /* of the buffer */
/* Where a finished rotation has put its chunk, or NULL. */
const char *sonde_ctl_notification_archive(const struct sonde_ctl_notification *notification);
const char *sonde_ctl_notification_json(const struct sonde_ctl_notification *notification);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
