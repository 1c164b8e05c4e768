/*
 * Sets the instance's pid filter, which saves room in its buffers. The filter lists threads: the kernel adds
 * those that a listed one starts, and drops those that end. Each rule's own selection is applied in draining.
 */
#include "base/buffer.h"
#include "session/kernel/state.h"

/* A thread can start between listing the threads and writing the filter, so that is repeated. */
#define LISTINGS 8

void kernel_each_traced_thread(struct recorder *recorder,
			       void (*visit)(struct recorder *, pid_t pid, pid_t tid))
{
	scoped_vec pid_list all = { 0 };
	scoped_vec pid_list tids = { 0 };
	if (!recorder->kernel->has_pid_filter)
		procfs_processes(&all);
	vec_for_each(pid, recorder->kernel->has_pid_filter ? &recorder->kernel->traced_pids : &all) {
		procfs_threads(*pid, &tids);
		vec_for_each(tid, &tids)
			visit(recorder, *pid, *tid);
	}
}

static void list_new_threads(const pid_list *processes, struct map *listed, struct buffer *text)
{
	scoped_vec pid_list tids = { 0 };
	vec_for_each(pid, processes) {
		procfs_threads(*pid, &tids);
		/* An empty list would let everything through. */
		vec_push(&tids, *pid);
		vec_for_each(tid, &tids) {
			if (!map_get(listed, (uint64_t)*tid))
				buffer_format(text, "%d ", *tid);
			map_put(listed, (uint64_t)*tid, true);
		}
	}
}

static struct error *write_pids(struct kernel_instance *instance, const pid_list *processes, bool replaces)
{
	scoped(map_deinit) struct map listed = { 0 };
	TRY(kernel_instance_write(instance, "options/event-fork", "1"));
	for (int i = 0; i < LISTINGS; i++) {
		scoped(buffer_deinit) struct buffer text = { 0 };
		list_new_threads(processes, &listed, &text);
		if (!text.size)
			break;
		TRY((!i && replaces ? kernel_instance_write
				    : kernel_instance_append)(instance, "set_event_pid", buffer_text(&text)));
	}
	return NULL;
}

struct error *kernel_widen_pid_filter(struct recorder *recorder, const pid_list *processes)
{
	struct kernel_recorder *kernel = recorder->kernel;
	return kernel->has_pid_filter && processes->count ? write_pids(kernel->instance, processes, false)
							  : NULL;
}

struct error *kernel_set_pid_filter(struct recorder *recorder, pid_list *processes)
{
	struct kernel_recorder *kernel = recorder->kernel;
	if (!processes && !kernel->has_pid_filter)
		return NULL;
	/* While events flow the list only grows, since replacing it lets all through for a moment. */
	TRY(processes ? write_pids(kernel->instance, processes, !kernel->is_tracing)
		      : kernel_instance_write(kernel->instance, "set_event_pid", ""));
	kernel->has_pid_filter = processes;
	kernel->traced_pids.count = 0;
	for (size_t i = 0; processes && i < processes->count; i++)
		vec_push(&kernel->traced_pids, processes->items[i]);
	return NULL;
}
