/* Tells of the threads that exist, as LTTng's state dump does. */
#include "kernel/dump.h"

#include "session/kernel/state.h"

/* LTTng's numbers. */
#define STATUS_WAIT_CPU 2
#define STATUS_ZOMBIE 4
#define STATUS_WAIT 5
#define MODE_UNKNOWN 5
#define SUBMODE_UNKNOWN 1

static void emit(struct recorder *recorder, enum kernel_dump_event event,
		 const struct kernel_dump_record *record)
{
	struct kernel_recorder *kernel = recorder->kernel;
	struct kernel_stream *stream = kernel->streams.items;
	const struct kernel_source *source = (struct kernel_source *)map_get(
		&kernel->sources.by_event, hash_text(0, kernel_dump_name(event)));
	if (source && kernel->accepted < recorder->output.limit)
		kernel_hit(recorder, stream, source,
			   (struct kernel_record){ (const uint8_t *)record, sizeof(*record) },
			   kernel->drained_until);
	if (kernel_stream_is_due(recorder, stream))
		recorder_note_failure(recorder, kernel_stream_finish(recorder, stream));
}

static void emit_thread(struct recorder *recorder, pid_t pid, pid_t tid)
{
	struct procfs_stat stat;
	if (!procfs_stat(tid, &stat))
		return;
	struct kernel_dump_record record = {
		.tid = (uint32_t)tid,
		.pid = (uint32_t)pid,
		.ppid = (uint32_t)stat.parent,
		.type = stat.is_kernel_worker,
		.mode = MODE_UNKNOWN,
		.submode = SUBMODE_UNKNOWN,
		.status = stat.state == 'R'	  ? STATUS_WAIT_CPU
			  : procfs_is_dead(&stat) ? STATUS_ZOMBIE
						  : STATUS_WAIT,
		.cpu = stat.cpu,
	};
	snprintf(record.name, sizeof(record.name), "%.15s", kernel_thread_name_in(&stat));
	emit(recorder, KERNEL_DUMP_THREAD, &record);
}

void kernel_dump(struct recorder *recorder)
{
	const struct kernel_recorder *kernel = recorder->kernel;
	struct kernel_dump_record bound = { .tid = kernel->has_pid_filter
							   ? (uint32_t)kernel->traced_pids.items[0]
							   : kernel->own_pid };
	emit(recorder, KERNEL_DUMP_START, &bound);
	kernel_each_traced_thread(recorder, emit_thread);
	emit(recorder, KERNEL_DUMP_END, &bound);
}
