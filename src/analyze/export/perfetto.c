/* Perfetto's trace format: a series of packets in Protocol Buffers. docs/export.md says what becomes what. */
#include <inttypes.h>

#include "analyze/class_table.h"
#include "analyze/export/annotations.h"
#include "analyze/export/exporter.h"
#include "analyze/export/scheduling.h"
#include "analyze/export/slices.h"
#include "analyze/output.h"

#define FLUSH_SIZE (256 << 10)

struct perfetto {
	struct exporter exporter;
	struct export_request request;
	struct tracks tracks;
	struct slices slices;
	struct symbols symbols;
	struct functions functions;
	struct class_table classes;
	struct map marked; /* the names of the events whose count note has been written */
	struct buffer annotations;
};

struct meaning {
	struct call_role role;
	const struct scheduler_event *scheduling;
	bool describes_thread;
};

static const struct meaning *meaning_of(struct perfetto *perfetto, const struct ctf_event *event)
{
	struct meaning *meaning = class_table_get(&perfetto->classes, event);
	if (meaning)
		return meaning;
	meaning = class_table_add(&perfetto->classes, event, sizeof(*meaning));
	meaning->role = functions_role(&perfetto->functions, event);
	meaning->scheduling = scheduler_event_of(event);
	meaning->describes_thread = !strcmp(event->class->name, "lttng_statedump_process_state");
	return meaning;
}

static struct track *thread_of(struct perfetto *perfetto, const struct ctf_event *event)
{
	struct track *thread = tracks_of_thread(&perfetto->tracks, event->trace, event->pid, event->tid);
	const struct ctf_value *name = event_thread_name(event);
	if (name)
		tracks_name_thread(&perfetto->tracks, thread, name->text, name->size);
	const char *process = symbols_process_name(&perfetto->symbols, event);
	if (process)
		tracks_name_process(&perfetto->tracks, thread, process);
	return thread;
}

static struct track *cpu_of(struct perfetto *perfetto, const struct ctf_event *event)
{
	char name[TASK_NAME_SIZE] = "Events";
	if (event->cpu != CTF_UNKNOWN)
		snprintf(name, sizeof(name), "Events of CPU %" PRIu32, (uint32_t)event->cpu);
	return tracks_named(&perfetto->tracks, event->trace, name);
}

static bool describe_thread(struct perfetto *perfetto, const struct ctf_event *event)
{
	const struct ctf_value *pid = value_named(event->fields, "pid");
	const struct ctf_value *tid = value_named(event->fields, "tid");
	const struct ctf_value *name = value_named(event->fields, "name");
	if (!value_is_number(pid) || !value_is_number(tid) || !name || !value_is_text(name))
		return false;
	struct track *thread =
		tracks_of_thread(&perfetto->tracks, event->trace, (int64_t)pid->number, (int64_t)tid->number);
	tracks_name_thread(&perfetto->tracks, thread, name->text, name->size);
	return true;
}

static void add_instant(struct perfetto *perfetto, const struct track *track, const struct ctf_event *event)
{
	perfetto->annotations.size = 0;
	annotate_fields(&perfetto->annotations, &perfetto->symbols, event);
	annotate_context(&perfetto->annotations, &perfetto->symbols, event);
	tracks_put_event(&perfetto->tracks, track, INSTANT, event->time, event->class->name,
			 &perfetto->annotations);
}

static void add_count_note(struct perfetto *perfetto, const struct ctf_event *event)
{
	uint64_t key = hash_text(event->trace->number, event->class->name);
	if (map_get(&perfetto->marked, key))
		return;
	map_put(&perfetto->marked, key, true);
	perfetto->annotations.size = 0;
	annotate_text(&perfetto->annotations, "event", event->class->name);
	annotate_text(&perfetto->annotations, "count_note", event->class->count_note);
	tracks_put_event(&perfetto->tracks,
			 tracks_named(&perfetto->tracks, event->trace, "Approximate counts"), INSTANT,
			 event->time, "sonde:approximate", &perfetto->annotations);
}

static void add_event(struct perfetto *perfetto, const struct ctf_event *event, bool is_selected)
{
	const struct meaning *meaning = meaning_of(perfetto, event);
	if (!is_selected && !meaning->role.function)
		return;
	if (event->class->count_note && is_selected)
		add_count_note(perfetto, event);
	if (meaning->describes_thread && describe_thread(perfetto, event))
		return;
	/* The idle threads of all CPUs have the id 0. */
	struct track *thread = event->tid > 0 ? thread_of(perfetto, event) : NULL;
	if (meaning->scheduling)
		scheduler_event_put(&perfetto->tracks, meaning->scheduling, event);
	else if (thread && meaning->role.function)
		slices_add(&perfetto->slices, thread, &meaning->role, event, is_selected);
	else if (is_selected)
		add_instant(perfetto, thread ? thread : cpu_of(perfetto, event), event);
}

static void add_loss(struct perfetto *perfetto, const struct ctf_event *loss)
{
	perfetto->slices.losses++;
	perfetto->annotations.size = 0;
	annotate_number(&perfetto->annotations, "count", loss->lost);
	if (loss->cpu != CTF_UNKNOWN)
		annotate_number(&perfetto->annotations, "cpu", loss->cpu);
	tracks_put_event(&perfetto->tracks, tracks_named(&perfetto->tracks, loss->trace, "Lost events"),
			 INSTANT, loss->time, CTF_LOSS_NAME, &perfetto->annotations);
}

static struct error *flush_from(struct perfetto *perfetto, size_t size)
{
	if (perfetto->tracks.out.size < size ||
	    output_write(&perfetto->tracks.out, perfetto->request.descriptor))
		return NULL;
	return error_system("cannot write %s", perfetto->request.destination);
}

static struct error *add(struct exporter *exporter, const struct ctf_event *event, bool is_selected)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;
	if (event->class)
		add_event(perfetto, event, is_selected);
	else
		add_loss(perfetto, event);
	return flush_from(perfetto, FLUSH_SIZE);
}

static struct error *finish(struct exporter *exporter)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;
	vec_for_each(thread, &perfetto->slices.threads) {
		slices_finish(&perfetto->slices, *thread, !perfetto->request.omits_classes);
		TRY(flush_from(perfetto, FLUSH_SIZE));
	}
	return flush_from(perfetto, 0);
}

static void destroy(struct exporter *exporter)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;
	slices_deinit(&perfetto->slices);
	tracks_deinit(&perfetto->tracks);
	symbols_deinit(&perfetto->symbols);
	functions_deinit(&perfetto->functions);
	class_table_deinit(&perfetto->classes);
	map_deinit(&perfetto->marked);
	buffer_deinit(&perfetto->annotations);
	free(perfetto);
}

struct error *perfetto_exporter_create(const struct export_request *request, struct exporter **exporter)
{
	struct perfetto *perfetto = xalloc(1, sizeof(*perfetto));
	perfetto->exporter = (struct exporter){ add, finish, destroy };
	perfetto->request = *request;
	perfetto->slices = (struct slices){ .tracks = &perfetto->tracks, .symbols = &perfetto->symbols };
	tracks_begin(&perfetto->tracks, request->reader);
	*exporter = &perfetto->exporter;
	return NULL;
}
