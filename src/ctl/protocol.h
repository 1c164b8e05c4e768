/*
 * The one definition of the control protocol, between libsonde-ctl and the daemon.
 *
 * On a Unix stream socket, each message is a 32-bit little-endian length and that many bytes of JSON, an
 * object. A request has "version", "request" and the members listed below; a reply has "result", an object,
 * or "error", with "code" (as sonde_ctl_code_name() gives it) and "message". Either may have "warnings", an
 * array of texts for the user. The version changes only if an old peer would misread a message. An unknown
 * member of a reply is ignored; one of a request is refused by name. Paths are absolute, sizes in bytes and
 * times in microseconds.
 */
#pragma once

#define PROTOCOL_VERSION 1
#define PROTOCOL_REQUEST_LIMIT (1 << 20)
#define PROTOCOL_REPLY_LIMIT (256 << 20)
#define RATIO_UNIT 1000000 /* what a `threshold_ppm` is a part of */

/* clang-format off */
/*
 * X(name, members), where a member is NAME:TYPE, with '?' after it if it may be left out. The types are s (text),
 * n (a number, 0 or more), b (true or false), S and N (arrays of texts, and of numbers), and A (an array of
 * objects with the members of PROTOCOL_ACTION).
 *
 * `domain` is "user", the default, or "kernel"; each has its own channels and tracked sets. With `group`, a request
 * for the kernel is refused unless the daemon can use tracefs by itself, or through that tracing group.
 *
 * `url` is that of an lttng-relayd, in place of a folder; with `data_url`, of its control port. It comes back in
 * its full form, where the folder would.
 */
#define IN_DOMAIN "domain:s? group:s? "
#define TO_RELAY "url:s? data_url:s? "
#define OF_RULE "probe:s? folder:s? filter:s? exclusions:S? loglevel:n? loglevel_only:b? pids:N? all_processes:b? " \
		"debug_folders:S? within:S? depth:n? sample:n? rate:n? no_children:b? cgroups:S?"
#define PROTOCOL_ACTION "action:s session:s? every:n? once_after:n? " TO_RELAY "path:s? name:s? max_size:n?"
#define PROTOCOL_REQUESTS(X)                                                                                    \
	/* -> pid, version (of Sonde) */                                                                        \
	X(hello, "")                                                                                            \
	/* Destroys every session first, and answers when all are complete. */                                  \
	X(shutdown, "")                                                                                         \
	/* With no name or output, LTTng's defaults, under `traces`. -> a session */                            \
	X(create, "name:s? output:s? traces:s no_output:b? snapshot:b? " TO_RELAY "live_timer:n? "             \
		  "trace_format:s?")                                                                            \
	/* -> a session, and archive if it had been rotated */                                                  \
	X(destroy, "session:s")                                                                                 \
	X(start, "session:s")                                                                                   \
	/* -> a session; the warnings name losses, rules that matched nothing, and processes reached late */    \
	X(stop, "session:s")                                                                                    \
	X(clear, "session:s")                                                                                   \
	/* -> sessions: all of them, or the one named */                                                        \
	X(list, "session:s?")                                                                                   \
	/* -> programs [{pid, name, tracepoints [{name, loglevel, fields [{name, type, is_recorded}]}]}] */     \
	/* For the kernel, there is one program, with pid 0; `syscalls` asks for its system calls. */           \
	X(list_tracepoints, IN_DOMAIN "syscalls:b?")                                                            \
	X(enable_channel, IN_DOMAIN "session:s channel:s overwrite:b? subbuf_size:n? num_subbuf:n? "            \
			  "switch_timer:n? read_timer:n? blocking_timeout:n? blocks_forever:b? "                \
			  "tracefile_size:n? tracefile_count:n? pids:N? no_children:b? cgroups:S? "             \
			  "buffers_pid:b?")                                                                     \
	X(disable_channel, IN_DOMAIN "session:s channel:s")                                                     \
	/* type: tracepoint or syscall (name is a glob), probe, function or uprobe. */                          \
	/* `folder` is what a relative OBJECT is in. -> channel */                                              \
	X(enable_event, IN_DOMAIN "session:s channel:s? name:s type:s disabled:b? " OF_RULE)                    \
	/* With no name, all; with no type, of any. -> channel */                                               \
	X(disable_event, IN_DOMAIN "session:s channel:s? name:s? type:s?")                                      \
	/* With no channel, to every one; with an event, to the rules of that name only. */                     \
	X(add_context, IN_DOMAIN "session:s channel:s? event:s? contexts:S")                                    \
	/* attribute: pid, vpid, uid, vuid, gid or vgid. With no id, all. */                                    \
	X(track, IN_DOMAIN "session:s attribute:s id:n?")                                                       \
	X(untrack, IN_DOMAIN "session:s attribute:s id:n?")                                                     \
	/* -> id, name */                                                                                       \
	X(snapshot_add_output, TO_RELAY "session:s path:s? name:s? max_size:n?")                                \
	X(snapshot_del_output, "session:s id:n? name:s?")                                                       \
	/* -> path */                                                                                           \
	X(snapshot_record, TO_RELAY "session:s path:s? name:s? max_size:n?")                                    \
	/* -> archive */                                                                                        \
	X(rotate, "session:s")                                                                                  \
	X(enable_rotation, "session:s timer:n? size:n?")                                                        \
	X(disable_rotation, "session:s timer:b? size:b?")                                                       \
	X(regenerate_metadata, "session:s")                                                                     \
	X(regenerate_statedump, "session:s")                                                                    \
	/* condition and phase are as in wire.c, and `watched` is a session. -> trigger */                      \
	X(add_trigger, IN_DOMAIN "trigger:s? condition:s actions:A name:s? type:s? phase:s? captures:S? "       \
		       "watched:s? channel:s? threshold:n? threshold_ppm:n? " OF_RULE)                          \
	X(remove_trigger, "trigger:s")                                                                          \
	/* -> triggers */                                                                                       \
	X(list_triggers, "")                                                                                    \
	/* After the answer, each message on this connection is a notification, of that trigger or of any. */   \
	X(subscribe, "trigger:s?")                                                                              \
	/* The sender is about to exec. The answer comes when the daemon holds it, and warns if no session is active. */ \
	X(run, "")
/* clang-format on */

/*
 * A session: name, is_active, output (or null), is_snapshot, created (seconds since 1970), rotation_timer,
 * rotation_size (0 for none), snapshot_outputs [{id, name, path, max_size}],
 * live_timer (or 0), trace_format, tracked {ATTRIBUTE: "all" or [ids]}, kernel_tracked (the same), channels.
 *
 * A channel: name, domain, is_enabled, overwrite, buffers_pid, subbuf_size, num_subbuf, switch_timer,
 * read_timer, blocking_timeout, blocks_forever, tracefile_size, tracefile_count, pids (null for any),
 * no_children, cgroups, contexts, recorded, lost, skipped, problem (or null), rules, and for a relay, waiting
 * (of the recorded) and doubtful (of the lost).
 *
 * A rule: name, type, is_enabled, probe, folder, filter (or null), exclusions, loglevel (or null),
 * loglevel_only, pids, no_children, cgroups, all_processes, contexts, within, depth, sample, rate (0 for
 * none), hits, lost, skipped, pending (the object that no process has loaded yet, or null), problem (or
 * null), count_note (or null), processes [{pid, name, sites, is_alive, was_late}], process_count (in a very
 * large session, `processes` may list fewer).
 *
 * A trigger: the members of its request, with trigger (its name), hits, discarded and problem (or null), and
 * in each action, executions, failures, dropped, removed and problem.
 *
 * A notification: trigger, condition, session and channel (or null), and missed. For an event it also has
 * event, pid, tid and captures, unless the event found no room. Otherwise it has value, and capacity or
 * archive.
 */
