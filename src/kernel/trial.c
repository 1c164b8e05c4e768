#include "kernel/trial.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

enum answer {
	UNKNOWN,
	KEPT,
	LOST,
};

static const char no_path[] = "";

/* This thread makes one call, which the filter lets through only with the whole pointer. */
static struct error *make_call(struct kernel_instance *instance, const char *event)
{
	scoped_free char *thread = xformat("%d", gettid());
	scoped_free char *filter = xformat("v0 == %" PRIuPTR, (uintptr_t)no_path);
	TRY(kernel_instance_write(instance, "set_event_pid", thread));
	TRY(kernel_instance_set(instance, event, "filter", filter));
	TRY(kernel_instance_write(instance, "tracing_on", "1"));
	TRY(kernel_instance_set(instance, event, "enable", "1"));
	syscall(SYS_faccessat, AT_FDCWD, no_path, F_OK);
	return kernel_instance_set(instance, event, "enable", "0");
}

static bool has_record(struct kernel_instance *instance)
{
	for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		scoped_free char *path = xformat("per_cpu/cpu%ld/stats", cpu);
		scoped_free char *counts = NULL;
		if (!error_drop(kernel_instance_read(instance, path, &counts)) &&
		    strstr(counts, "entries: 1\n"))
			return true;
	}
	return false;
}

static enum answer try_pointer(struct kernel_access *access)
{
	static const struct kernel_line line = { KERNEL_EVENT_PROBE, NULL, "syscalls.sys_enter_faccessat",
						 "v0=$filename:u64" };
	char event[KERNEL_EVENT_PATH_SIZE];
	if (error_drop(kernel_probe_add(access, &line, event)))
		return UNKNOWN;
	enum answer answer = UNKNOWN;
	struct kernel_instance *instance;
	if (!error_drop(kernel_instance_create(access, &instance))) {
		if (!error_drop(make_call(instance, event)))
			answer = has_record(instance) ? KEPT : LOST;
		kernel_instance_destroy(instance);
	}
	kernel_probe_remove(access, event);
	return answer;
}

bool event_probes_keep_pointers(struct kernel_access *access)
{
	static _Atomic enum answer known;
	enum answer answer = known;
	if (answer == UNKNOWN)
		known = answer = try_pointer(access);
	return answer == KEPT;
}
