/*
 * The only way to tracefs. Each call here is one request, which root performs itself and a member of the
 * tracing group sends to root's daemon. Only descriptors and text come back, so traces are written, and ELF
 * files read, with the caller's own rights. Only the files that access_files.c lists can be named. What an
 * access made is removed with it, or by the next Sonde if this one is killed. Thread-safe.
 */
#pragma once

#include "base/error.h"

struct kernel_access;
struct kernel_instance;

/* The error tells apart why the kernel cannot be traced, and gives the cure. */
struct error *kernel_access_create(struct kernel_access **access);
void kernel_access_destroy(struct kernel_access *access);
DEFINE_SCOPED(struct kernel_access, kernel_access_destroy)

/* Fails, without waiting, once root's daemon has ended: the instances have then stopped, and are empty. */
struct error *kernel_access_check(const struct kernel_access *access);
/* Returns the tracing group if requests go through root's daemon, and else NULL. */
const char *kernel_access_group(const struct kernel_access *access);

/* Reads a whole file as a string: a path in tracefs, like "available_events", or "/proc/kallsyms". */
struct error *kernel_read(struct kernel_access *access, const char *path, char **text);

/* A new instance has tracing off, and no event enabled. */
struct error *kernel_instance_create(struct kernel_access *access, struct kernel_instance **instance);
/* Its descriptors must have been closed. */
void kernel_instance_destroy(struct kernel_instance *instance);
/* Paths are below the instance. Writing replaces the file's text; a refusal has the kernel's own reason. */
struct error *kernel_instance_read(struct kernel_instance *instance, const char *path, char **text);
struct error *kernel_instance_write(struct kernel_instance *instance, const char *path, const char *text);
/* The same for a file, such as "enable", of the event "GROUP/NAME". */
struct error *kernel_instance_set(struct kernel_instance *instance, const char *event, const char *file,
				  const char *text);
/* Adds to the file. Replacing "set_event_pid" would let every process through for a moment. */
struct error *kernel_instance_append(struct kernel_instance *instance, const char *path, const char *text);
/* Opens a file such as "per_cpu/cpu0/trace_pipe_raw" for reading, without blocking. */
struct error *kernel_instance_open(struct kernel_instance *instance, const char *path, int *descriptor);

enum kernel_probe_kind {
	KERNEL_PROBE,
	KERNEL_RETURN_PROBE,
	KERNEL_EVENT_PROBE,
	KERNEL_TRACEPOINT_PROBE,
	KERNEL_UPROBE,
	KERNEL_RETURN_UPROBE,
};

/* Fails, as kernel_probe_add() would, unless this kernel has probes of that kind. */
struct error *kernel_offers(struct kernel_access *access, enum kernel_probe_kind kind);

/* A line of dynamic_events, but for its name. */
struct kernel_line {
	enum kernel_probe_kind kind;
	const char *file;    /* of a uprobe; it is opened with the caller's rights */
	const char *place;   /* "bio_split+4", "sched.sched_switch", or for a uprobe "0x1139" */
	const char *fetches; /* "v0=%di:u32 v1=+0(%si):string", or "" */
};

#define KERNEL_EVENT_PATH_SIZE 64
/* How the groups and the instances of every Sonde begin. */
#define KERNEL_NAME_PREFIX "sonde_"

/* Gives the new event's "GROUP/NAME", in a group of Sonde's own. A refusal has the kernel's reason. */
struct error *kernel_probe_add(struct kernel_access *access, const struct kernel_line *line,
			       char event[KERNEL_EVENT_PATH_SIZE]);
/* The event must be disabled in every instance. */
void kernel_probe_remove(struct kernel_access *access, const char *event);
