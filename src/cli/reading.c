#include "cli/reading.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "analyze/moment.h"
#include "analyze/object_files.h"
#include "cli/sessions/current.h"

#define DAMAGE_REPORT_LIMIT 20
#define EVENTS_PER_UPDATE 1024

void reading_init(struct reading *reading)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	*reading = (struct reading){ .reader = ctf_reader_create(), .begin = INT64_MIN, .end = INT64_MAX };
}

static struct error *add_pids(const struct flag *flag, const char *value)
{
	return selection_add_pids(flag->context, value);
}

static struct error *add_filter(const struct flag *flag, const char *value)
{
	return error_prefix(selection_add_filter(flag->context, value), "--filter");
}

struct error *reading_parse(struct reading *reading, const struct command *command, int argc, char **argv,
			    const struct flag *own)
{
	const struct flag shared[] = {
		{ "trace-path", 't', FLAG_TEXTS, .target = &reading->paths },
		{ "event", 'e', FLAG_TEXTS, .target = &reading->selection.globs },
		{ "pid", 'p', FLAG_TEXT, .then = add_pids, &reading->selection },
		{ "host", 0, FLAG_TEXTS, .target = &reading->selection.hosts },
		{ "filter", 0, FLAG_TEXT, .then = add_filter, &reading->selection },
		{ "debug-dir", 0, FLAG_TEXTS, .target = &reading->debug_folders },
		{ "begin", 0, FLAG_TEXT, .target = &reading->begin_text },
		{ "end", 0, FLAG_TEXT, .target = &reading->end_text },
		{ 0 },
	};
	scoped_vec VEC(struct flag) flags = { 0 };
	for (; own->name; own++)
		vec_push(&flags, *own);
	for (size_t i = 0; i < COUNT_OF(shared); i++)
		vec_push(&flags, shared[i]);
	TRY(options_parse(command, argc, argv, flags.items));
	for (int i = optind; i < argc; i++)
		vec_push(&reading->paths, argv[i]);
	object_files_search_also(reading->debug_folders.items, reading->debug_folders.count);
	return NULL;
}

static void report_damage(struct reading *reading, struct error *damage)
{
	if (reading->before_damage)
		reading->before_damage(reading->context);
	++*(damage->kind == ERROR_UNSUPPORTED ? &reading->unsupported_count : &reading->damage_count);
	uint64_t count = reading->damage_count + reading->unsupported_count;
	if (count <= DAMAGE_REPORT_LIMIT)
		say("%s", damage->message);
	else if (count == DAMAGE_REPORT_LIMIT + 1)
		say("there is more %s, which is not listed",
		    reading->damage_count ? "damage" : "that is unsupported");
	error_destroy(damage);
}

static struct error *open_traces(struct reading *reading)
{
	scoped(ctf_folders_deinit) struct ctf_folders folders = { 0 };
	if (!reading->paths.count)
		TRY(find_session_traces(NULL, &folders));
	vec_for_each(name, &reading->paths)
		TRY(find_session_traces(*name, &folders));
	vec_for_each(path, &folders.paths) {
		struct error *damage = ctf_reader_add_folder(reading->reader, *path);
		if (damage)
			report_damage(reading, damage);
		progress_update(&reading->progress, 0, 0);
	}
	return NULL;
}

static struct error *choose_times(struct reading *reading)
{
	reading->start = ctf_reader_start(reading->reader);
	if (reading->begin_text)
		TRY(error_prefix(moment_parse(reading->begin_text, reading->start, &reading->begin),
				 "--begin"));
	if (reading->end_text)
		TRY(error_prefix(moment_parse(reading->end_text, reading->start, &reading->end), "--end"));
	if (reading->end < reading->begin)
		return error_new(ERROR_USAGE, "--end %s is before --begin %s", reading->end_text,
				 reading->begin_text);
	ctf_reader_skip_before(reading->reader, reading->begin);
	return NULL;
}

static void report_if_incomplete(struct reading *reading, const struct ctf_trace *trace)
{
	if (trace->completeness == CTF_BEING_WRITTEN)
		say("%s is still being written, so its latest events may be missing", trace->folder);
	else if (trace->completeness == CTF_NOT_CLOSED)
		say("%s is incomplete: it was not closed, so events may be missing that are not counted as "
		    "lost "
		    "(its recorder was killed, could not write, or is still sending it to a relay)",
		    trace->folder);
	reading->is_incomplete |= trace->completeness != CTF_COMPLETE;
}

struct error *reading_open(struct reading *reading)
{
	reading->progress = progress_begin("reading the trace");
	TRY(open_traces(reading));
	TRY(selection_check(&reading->selection, reading->reader));
	TRY(choose_times(reading));
	ctf_for_each_trace(trace, reading->reader) {
		if (!selection_has_host(&reading->selection, trace))
			ctf_reader_leave_out(reading->reader, trace);
		else
			report_if_incomplete(reading, trace);
	}
	return NULL;
}

void reading_name_calls(struct reading *reading)
{
	reading->instrumented = instrumented_create(reading->reader);
	/* The events that say what is loaded come first in a trace. */
	if (reading->instrumented)
		ctf_reader_skip_before(reading->reader, INT64_MIN);
}

uint64_t reading_gap_count(const struct reading *reading)
{
	uint64_t count = reading->unsupported_count;
	ctf_for_each_trace(trace, reading->reader)
		count += trace->metadata.loads.gaps.count;
	return count;
}

void reading_streams_to(struct reading *reading, int descriptor)
{
	struct stat status;
	if (isatty(descriptor) || fstat(descriptor, &status) || S_ISFIFO(status.st_mode) ||
	    S_ISSOCK(status.st_mode))
		progress_end(&reading->progress);
}

static void show_progress(struct reading *reading)
{
	uint64_t done;
	uint64_t total;
	ctf_reader_progress(reading->reader, &done, &total);
	progress_update(&reading->progress, done, total);
}

const struct ctf_event *reading_next(struct reading *reading)
{
	for (;;) {
		const struct ctf_event *event;
		struct error *damage = ctf_reader_next(reading->reader, reading->end, &event);
		if (++reading->ticks % EVENTS_PER_UPDATE == 0 && reading->progress.label)
			show_progress(reading);
		if (damage) {
			report_damage(reading, damage);
		} else if (!event) {
			progress_end(&reading->progress);
			return NULL;
		} else {
			const struct ctf_event *renamed =
				reading->instrumented ? instrumented_rename(reading->instrumented, event)
						      : event;
			if (event->time >= reading->begin &&
			    selection_has_source(&reading->selection, renamed))
				return renamed;
		}
	}
}

static void tell_of_gaps(const struct reading *reading)
{
	ctf_for_each_trace(trace, reading->reader) {
		vec_for_each(gap, &trace->metadata.loads.gaps)
			say("the trace has a gap: %s", gap->reason);
		if (trace->setback_count)
			say("%s; it does so %" PRIu64
			    " time%s in this trace, and those events are out of order",
			    trace->first_setback, trace->setback_count, trace->setback_count == 1 ? "" : "s");
		if (trace->metadata.loads.ahead)
			say("the time of day was set back by %.3f s while %s was recorded; its times ran "
			    "slow until they agreed again",
			    (double)trace->metadata.loads.ahead / 1e9, trace->folder);
		if (trace->metadata.loads.skipped)
			say("the trace is a sample: --sample or --rate skipped %" PRIu64 " more events",
			    trace->metadata.loads.skipped);
	}
}

int reading_finish(struct reading *reading, struct error *error)
{
	progress_end(&reading->progress);
	tell_of_gaps(reading);
	if (error && error->number == EPIPE)
		error_destroy(take(error));
	bool failed = error_report(error) || reading->damage_count || reading->unsupported_count;
	instrumented_destroy(reading->instrumented);
	selection_deinit(&reading->selection);
	vec_deinit(&reading->paths);
	object_files_search_also(NULL, 0);
	vec_deinit(&reading->debug_folders);
	ctf_reader_destroy(reading->reader);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
