/* The kernel's kind of recorder: its instance, and the thread that drains it. */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/quantity.h"
#include "runtime/machine.h"
#include "session/kernel/state.h"

/* More than the kernel can write on one CPU, in bytes a microsecond. */
#define FASTEST_WRITER 1024
#define SHORTEST_NAP (100 * MICROSECOND)
#define LONGEST_NAP (10 * MILLISECOND)
/* A thread that has to be looked up in /proc should still be there. */
#define LONGEST_SLEEP (100 * MILLISECOND)
#define WAKING_PERCENT "10"
/* The kernel gives its first PID namespace this inode. */
#define FIRST_PID_NAMESPACE 0xeffffffc

struct error *engine_check_kernel_namespace(void)
{
	uint64_t namespace = procfs_namespace(getpid(), "pid");
	if (namespace && namespace != FIRST_PID_NAMESPACE)
		return error_new(
			ERROR_UNSUPPORTED,
			"Sonde is in a PID namespace, where the ids in the kernel's events mean nothing; run "
			"it outside the container, or start that with the host's PID namespace");
	return NULL;
}

static struct error *check_options(const struct recorder_options *options)
{
	if (options->mode == CHANNEL_BLOCKING)
		return error_new(ERROR_USAGE,
				 "the kernel cannot wait for room, so its events cannot be recorded "
				 "with blocking; use a larger buffer");
	return engine_check_kernel_namespace();
}

static struct error *open_streams(struct recorder *recorder)
{
	struct kernel_recorder *kernel = recorder->kernel;
	for (uint32_t cpu = 0; cpu < recorder->catalog.geometry.cpu_count; cpu++) {
		struct kernel_stream stream = { .cpu = cpu,
						.packet.end = timebase_convert(recorder->output.timebase,
									       recorder->output.start) };
		snprintf(stream.idle.name, sizeof(stream.idle.name), "swapper/%hu", (unsigned short)cpu);
		scoped_error struct error *error = kernel_pages_open(kernel->instance, cpu, &stream.pages);
		/* A CPU that has never been online has no buffer. */
		if (error)
			kernel_pages_close(&stream.pages);
		else
			vec_push(&kernel->streams, stream);
		if (error && (!cpu || (error->number != ENODEV && error->number != ENOENT)))
			return take(error);
	}
	return NULL;
}

static struct error *set_up_instance(struct recorder *recorder)
{
	struct kernel_instance *instance = recorder->kernel->instance;
	scoped_free char *size = xformat("%d", 1 << (recorder->catalog.geometry.ring_shift - 10));
	TRY(kernel_instance_write(instance, "trace_clock",
				  recorder->clock.is_counter ? MACHINE_TRACE_CLOCK : "mono"));
	TRY(kernel_instance_write(instance, "options/overwrite",
				  recorder->options.mode == CHANNEL_OVERWRITE ? "1" : "0"));
	TRY(kernel_instance_write(instance, "buffer_size_kb", size));
	TRY(kernel_instance_write(instance, "buffer_percent", WAKING_PERCENT));
	return open_streams(recorder);
}

static struct error *set_up(struct recorder *recorder)
{
	struct kernel_recorder *kernel = xalloc(1, sizeof(*kernel));
	recorder->kernel = kernel;
	kernel->own_pid = (uint32_t)getpid();
	kernel->event = xalloc(2, EVENT_SIZE_LIMIT);
	kernel_filter_input_init(&kernel->current);
	kernel->current.put_backtrace = kernel_put_backtrace;
	kernel->current.context = recorder;
	kernel->must_wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (kernel->must_wake < 0)
		return error_system("cannot create an event descriptor");
	TRY(kernel_access_create(&kernel->sources.access));
	TRY(check_options(&recorder->options));
	return kernel_instance_create(kernel->sources.access, &kernel->instance);
}

static void tear_down(struct recorder *recorder)
{
	struct kernel_recorder *kernel = recorder->kernel;
	if (!kernel)
		return;
	vec_for_each(stream, &kernel->streams)
		kernel_stream_deinit(stream);
	kernel_disable_probes(kernel);
	if (kernel->instance)
		kernel_instance_destroy(kernel->instance);
	kernel_sources_deinit(&kernel->sources);
	kernel_places_deinit(&kernel->places);
	kernel_threads_deinit(&kernel->threads);
	vec_deinit(&kernel->streams);
	vec_deinit(&kernel->traced_pids);
	vec_deinit(&kernel->by_id);
	vec_deinit(&kernel->services);
	vec_deinit(&kernel->starts);
	vec_deinit(&kernel->values);
	scoped_close_at(&kernel->must_wake);
	free(kernel->event);
	free(kernel);
}

static void wake(struct recorder *recorder)
{
	eventfd_write(recorder->kernel->must_wake, 1);
}

/* Returns whether records may be coming. */
static bool take_turn(struct recorder *recorder, bool flushes, bool *is_full)
{
	scoped_lock(&recorder->lock);
	struct kernel_recorder *kernel = recorder->kernel;
	recorder_drain(recorder, flushes);
	*is_full = kernel->accepted == recorder->output.limit;
	return (kernel->found_records || recorder->options.companion) && !*is_full;
}

/* While records flow it polls, so that the kernel has nobody to wake. Otherwise the buffers wake it. */
static void *run(void *argument)
{
	struct recorder *recorder = argument;
	struct kernel_recorder *kernel = recorder->kernel;
	uint64_t period = recorder->options.flush_period;
	uint64_t size = (uint64_t)1 << recorder->catalog.geometry.ring_shift;
	uint64_t nap = MIN(MAX(size / FASTEST_WRITER * MICROSECOND / 2, SHORTEST_NAP), LONGEST_NAP);
	/* A program writes much faster than the kernel. */
	nap /= recorder->options.companion ? 4 : 1;
	scoped_vec VEC(struct pollfd) watched = { 0 };
	vec_push(&watched, (struct pollfd){ kernel->must_wake, POLLIN, 0 });
	vec_for_each(stream, &kernel->streams)
		vec_push(&watched, (struct pollfd){ stream->pages.descriptor, POLLIN, 0 });
	for (uint64_t flushed = monotonic_now(); !recorder->must_end;) {
		uint64_t now = monotonic_now();
		bool is_full;
		flushed = period && now - flushed >= period ? now : flushed;
		bool is_busy = take_turn(recorder, period && flushed == now, &is_full);
		uint64_t end = now + (is_busy ? nap : LONGEST_SLEEP);
		end = period ? MIN(end, flushed + period) : end;
		/* This pause lets other threads get the recorder's lock. */
		sleep_for(SHORTEST_NAP);
		struct timespec left = { 0, (long)(end - MIN(end, monotonic_now())) };
		if (ppoll(watched.items, is_busy || is_full ? 1 : watched.count, &left, NULL) > 0)
			eventfd_read(kernel->must_wake, &(eventfd_t){ 0 });
	}
	return NULL;
}

static struct error *begin(struct recorder *recorder)
{
	recorder->kernel->threads.clock = recorder->clock;
	TRY(set_up_instance(recorder));
	return recorder_start_thread(recorder, run);
}

static void restart(struct recorder *recorder)
{
	vec_for_each(stream, &recorder->kernel->streams) {
		stream->writer = NULL;
		stream->before_stream = stream->reported;
	}
}

static struct error *snapshot(struct recorder *recorder, struct ctf_writer *writer, uint64_t max_size,
			      uint64_t until)
{
	uint64_t waiting = 0;
	recorder_drain(recorder, false);
	vec_for_each(stream, &recorder->kernel->streams) {
		recorder_note_failure(recorder, kernel_stream_finish(recorder, stream));
		waiting += stream->kept_size;
	}
	output_catch_up(&(struct trace_output){ &recorder->catalog, writer, recorder->output.timebase,
						.lead_noted = recorder->output.start });
	vec_for_each(stream, &recorder->kernel->streams) {
		uint64_t share =
			max_size && waiting > max_size
				? (uint64_t)((unsigned __int128)max_size * stream->kept_size / waiting)
				: UINT64_MAX;
		TRY(kernel_stream_copy(recorder, stream, writer, share,
				       until == UINT64_MAX ? until : ctf_writer_time(writer, until)));
	}
	return ctf_writer_flush(writer);
}

static void count(struct recorder *recorder)
{
	recorder_drain(recorder, recorder->options.flush_period);
}

static void add_totals(struct recorder *recorder, struct recorder_totals *totals)
{
	vec_for_each(stream, &recorder->kernel->streams) {
		totals->buffered += stream->kept_count + stream->count;
		totals->lost += stream->lost + (recorder->keeps_buffers ? 0 : stream->overwritten);
	}
}

static void add_rule(struct engine_rule *rule)
{
	rule->kernel = xalloc(1, sizeof(*rule->kernel));
}

static void remove_rule(struct engine_rule *rule)
{
	vec_remove_if(each, &rule->recorder->kernel->services, *each == &rule->kernel->settings);
	kernel_subscriptions_deinit(&rule->kernel->subscriptions);
	map_deinit(&rule->kernel->settings.processes);
	free(rule->kernel);
}

const struct recorder_kind kernel_recorder_kind = {
	.domain = CTF_DOMAIN_KERNEL,
	.set_up = set_up,
	.begin = begin,
	.tear_down = tear_down,
	.wake = wake,
	.drain = kernel_drain,
	.restart = restart,
	.snapshot = snapshot,
	.count = count,
	.add_totals = add_totals,
	.add_rule = add_rule,
	.remove_rule = remove_rule,
	.configure = kernel_rule_configure,
	.silence = kernel_rules_silence,
	.apply = kernel_rules_apply,
	.follow_cgroups = kernel_follow_cgroups,
};
