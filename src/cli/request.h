/* The command line of `record`, `trace` and `stat`. */
#pragma once

#include "analyze/live.h"
#include "base/descriptors.h"
#include "cli/table_options.h"
#include "cli/unattended_options.h"

#define REQUEST_HELP_SOURCES                                                                        \
	"Sources (repeatable):\n"                                                                   \
	"  --probe PROBE        a place in user code: [NAME=][OBJECT@]PLACE [FETCH...] [if EXPR]\n" \
	"  --function PROBE     entry to and exit from functions, with retval and duration_ns\n"    \
	"  --event EVENT        tracepoints, markers and USDT probes: GLOB [FETCH...] [if EXPR]\n"  \
	"  --kernel-event GLOB  the kernel's tracepoints, such as sched_switch,irq_*\n"             \
	"  --syscall GLOB       system calls, such as openat,read\n"                                \
	"  --kernel-probe PROBE     a place in the kernel, or GROUP:EVENT, with what to fetch\n"    \
	"  --kernel-function PROBE  entry to and exit from the kernel's functions\n"                \
	"  --uprobe PROBE       a place in user code, through the kernel's uprobes\n"               \
	"  --filter EXPR        a filter for the source before it\n"                                \
	"  --exclude GLOB       but not these of its functions or events\n"                         \
	"  --sample N           one in N of its hits or calls; the rest are counted as skipped\n"   \
	"  --rate N             at most N of them a second\n"                                       \
	"  --probes-from FILE   such sources, one a line, with # for comments\n"

#define REQUEST_HELP_OPTIONS                                                                             \
	"  -p, --pid PID,...    attach to running processes, by pid or by name, and their descendants\n" \
	"  --cgroup PATH        attach to all processes of a cgroup, now and later\n"                    \
	"  --unit NAME          the same for a systemd unit\n"                                           \
	"  --container ID       the same for a container\n"                                              \
	"  -a, --all            the kernel's events of every process; no -p or command is needed\n"      \
	"  --within PROBE       only while the thread is inside a call that PROBE accepts\n"             \
	"  --depth N            only N levels of --function calls\n"                                     \
	"  --duration TIME      end after 50ms, 10s or 2m, and leave the program running\n"              \
	"  --max-events N       end after N events\n"                                                    \
	"  --stop-on PROBE      end when PROBE, with its filter, is hit\n"                               \
	"  --buffer-size SIZE   for all CPUs together (default: 16M each, 256M at most)\n"               \
	"  --blocking           make the program wait for room, so that nothing is dropped\n"            \
	"  --overwrite          keep the newest events\n"                                                \
	"  -t, --context NAME   add vpid, vtid, procname, ip, cpu_id, backtrace, ... to each event\n"    \
	"  --no-children        leave out the descendants of -p or of the command\n"                     \
	"  --string-size SIZE   the most bytes of one string (default: 1024)\n"                          \
	"  --debug-dir DIR      look for debug files here too\n"                                         \
	"  --force              go ahead although a seccomp filter might kill the program\n"

struct request {
	VEC(struct session_source) sources;
	VEC(struct probe *) probes;
	VEC(struct probe *) scopes;
	trigger_list triggers;
	string_list contexts;
	text_list debug_folders;
	struct session_options session;
	const char *output;	    /* or NULL */
	struct table_options table; /* --format is among these */
	enum ctf_version version;   /* of the trace that `record` writes */
	bool is_summary;
	uint64_t duration; /* or 0 */
	descriptor_list inherited;
	bool has_domain[CTF_DOMAIN_COUNT]; /* among the sources */
	/* One of these, unless all processes are traced. */
	pid_list pids;
	cgroup_list cgroups; /* until they pass to the session's `targets` */
	char **command;
};

struct error *request_parse(const struct command *command, int argc, char **argv, struct request *request);
/* If sched_switch is recorded, adds the state dump of existing threads, which Trace Compass needs with it. */
struct error *request_add_dump(struct request *request);
void request_deinit(struct request *request);
