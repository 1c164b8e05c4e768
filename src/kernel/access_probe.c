/* Gives the kernel a probe's line, and explains a refusal. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "kernel/access_tracefs.h"

/* The kernel reads a command into one page. */
#define LINE_LIMIT 4094
/* How many calls can await a return probe. The kernel's default of 10 is few for a function that sleeps. */
#define RETURNS_LIMIT "1024"

/* kprobes and uprobes have their own files, since dynamic_events guesses the kind from the place. */
static const struct probe_kind {
	const char *letter;
	const char *file;
	const char *name;
	const char *need;
} kinds[] = {
	[KERNEL_PROBE] = { "p", "kprobe_events", "kprobes", "a kernel with CONFIG_KPROBE_EVENTS" },
	[KERNEL_RETURN_PROBE] = { "r" RETURNS_LIMIT, "kprobe_events", "kprobes",
				  "a kernel with CONFIG_KPROBE_EVENTS" },
	[KERNEL_EVENT_PROBE] = { "e", "dynamic_events", "event probes",
				 "Linux 5.15 or later, with CONFIG_PROBE_EVENTS (from 6.17, "
				 "CONFIG_EPROBE_EVENTS)" },
	[KERNEL_TRACEPOINT_PROBE] = { "t", "dynamic_events", "tracepoint probes",
				      "Linux 6.5 or later, with CONFIG_FPROBE_EVENTS" },
	[KERNEL_UPROBE] = { "p", "uprobe_events", "uprobes", "a kernel with CONFIG_UPROBE_EVENTS" },
	[KERNEL_RETURN_UPROBE] = { "r", "uprobe_events", "uprobes", "a kernel with CONFIG_UPROBE_EVENTS" },
};

/* README lists event probes in kernels that lack them, so only a trial tells. It is never enabled. */
static bool lacks_event_probes(const struct owner *owner)
{
	scoped_free char *event = xformat("%s/trial%d", owner->name, gettid());
	scoped_free char *line = xformat("e:%s sched.sched_process_exit pid=$pid:s32\n", event);
	if (!tracefs_write(owner->root, "dynamic_events", O_APPEND, line))
		return errno == EINVAL;
	owner_remove_probe(owner->root, event);
	return false;
}

static bool lacks_tracepoint_probes(const struct owner *owner)
{
	scoped_free char *manual = NULL;
	return !error_drop(tracefs_read(owner->root, "README", &manual)) && !strstr(manual, " t[:[<group>/]");
}

struct error *probe_kind_check(const struct owner *owner, uint32_t kind)
{
	if (kind >= COUNT_OF(kinds))
		return error_new(ERROR_UNSUPPORTED, "this Sonde does not know kernel probes of kind %u",
				 kind);
	if ((faccessat(owner->root, kinds[kind].file, F_OK, AT_EACCESS) && errno == ENOENT) ||
	    (kind == KERNEL_EVENT_PROBE && lacks_event_probes(owner)) ||
	    (kind == KERNEL_TRACEPOINT_PROBE && lacks_tracepoint_probes(owner)))
		return error_new(ERROR_UNSUPPORTED, "this kernel lacks %s; use %s", kinds[kind].name,
				 kinds[kind].need);
	return NULL;
}

/* A newline would begin another command, a '#' a comment, and a space or a '/' would move the probe. */
static struct error *check_text(const struct tracefs_request *request)
{
	bool is_plain = request->path[0];
	for (const char *at = request->path; *at; at++)
		is_plain &= isalnum((unsigned char)*at) ||
			    strchr(is_uprobe_kind(request->number) ? "()" : "_.:+-$", *at);
	if (!is_plain)
		return error_new(ERROR_USAGE, "'%.200s' is not a place that tracefs can name", request->path);
	for (const char *at = request->text; *at; at++) {
		if (*at < ' ' || *at > '~' || *at == '#')
			return error_new(ERROR_USAGE, "a line of tracefs cannot hold the character \\x%02x",
					 (unsigned char)*at);
	}
	struct stat file;
	if (is_uprobe_kind(request->number) && (fstat(request->descriptor, &file) || !S_ISREG(file.st_mode)))
		return error_new(ERROR_USAGE, "a uprobe goes on a regular file; name a program or a library");
	return NULL;
}

static struct error *refusal(const struct owner *owner, const struct tracefs_request *request,
			     const char *event)
{
	int number = errno;
	if (number == EPERM)
		return tracefs_locked_down();
	scoped_free char *named = xformat(":%s ", event);
	scoped_free char *logged = tracefs_reason(owner->root, "error_log", named);
	if (!logged)
		TRY(probe_kind_check(owner, request->number));
	const char *reason = logged ?: strerror(number);
	bool is_kprobe = request->number == KERNEL_PROBE || request->number == KERNEL_RETURN_PROBE;
	/* That is all the kernel says of a function on its blacklist, or one that is marked notrace. */
	if (is_kprobe && number == EINVAL && strstr(reason, "Failed to register probe"))
		return error_new(
			ERROR_UNSUPPORTED,
			"the function at %s cannot be probed: the kernel keeps kprobes out of the code that "
			"tracing itself runs on, and off some instructions; probe one of its callers",
			request->path);
	return error_new(number == ENOENT ? ERROR_NOT_FOUND : ERROR_UNSUPPORTED,
			 "the kernel refuses '%s%s%s': %s", request->path, *request->text ? " " : "",
			 request->text, reason);
}

struct error *probe_line_add(const struct owner *owner, const struct tracefs_request *request,
			     const char *event)
{
	if (request->number >= COUNT_OF(kinds))
		return probe_kind_check(owner, request->number);
	TRY(check_text(request));
	/* By its descriptor, a file may have any name, and is the very one that was checked. */
	scoped_free char *file = is_uprobe_kind(request->number)
					 ? xformat("/proc/self/fd/%d:", request->descriptor)
					 : xstrdup("");
	const struct probe_kind *kind = &kinds[request->number];
	scoped_free char *line =
		xformat("%s:%s %s%s %s\n", kind->letter, event, file, request->path, request->text);
	if (strlen(line) > LINE_LIMIT)
		return error_new(ERROR_USAGE,
				 "the probe at %.200s needs a line of %zu characters, and tracefs takes %d; "
				 "fetch fewer values",
				 request->path, strlen(line), LINE_LIMIT);
	/* Never O_TRUNC, which removes everyone's probes. */
	return tracefs_write(owner->root, kind->file, O_APPEND, line) ? NULL : refusal(owner, request, event);
}
