#include "process/hooks/patched_text.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/patched_text.h"

/* The list is in the process, which may have damaged it. */
#define RUN_LIMIT 65536

_Static_assert(PATCH_WRITE_LIMIT <= sizeof(uint64_t), "a witness is one word");

typedef VEC(struct patched_run) run_list;

static struct patched_run run_of(const struct recorded_write *write)
{
	struct patched_run run = { ALIGN_DOWN(write->address, machine_page_size()),
				   ALIGN_UP(write->address + write->size, machine_page_size()),
				   write->address,
				   write->size,
				   0,
				   0 };
	memcpy(&run.patched, write->patched, write->size);
	memcpy(&run.original, write->original, write->size);
	return run;
}

static int compare_runs(const void *a, const void *b)
{
	return COMPARE(((const struct patched_run *)a)->sample, ((const struct patched_run *)b)->sample);
}

/* Joins neighbouring runs. The sample is the longest patch, which is least likely to match by chance. */
static void merge(run_list *runs)
{
	size_t kept = 0;
	vec_sort(runs, compare_runs);
	vec_for_each(run, runs) {
		struct patched_run *last = kept ? &runs->items[kept - 1] : NULL;
		if (!last || run->start > last->end) {
			runs->items[kept++] = *run;
			continue;
		}
		uint64_t start = last->start;
		if (run->sample_size > last->sample_size)
			*last = *run;
		last->start = start;
		last->end = run->end;
	}
	runs->count = kept;
}

struct error *patched_text_store(struct update *update, struct code_store *store, const struct patch_set *set,
				 uint64_t *address)
{
	scoped_vec run_list runs = { 0 };
	scoped(fragment_deinit) struct fragment list = { 0 };
	vec_for_each(record, &store->records) {
		for (size_t i = 0; i < record->write_count && map_get(&set->trampolines, record->trampoline);
		     i++)
			vec_push(&runs, run_of(&record->writes[i]));
	}
	*address = 0;
	if (!runs.count)
		return NULL;
	merge(&runs);
	buffer_append(&list.code, &(struct patched_text){ runs.count }, sizeof(struct patched_text));
	buffer_append(&list.code, runs.items, runs.count * sizeof(*runs.items));
	/* Any arena will do, and the last run's object has one. */
	struct code_reach reach = { vec_last(&runs)->start, vec_last(&runs)->end };
	return code_store_put(store, &update->target, reach, &list, address);
}

/* The address of a patch in whose place the file's bytes are back, or 0. */
static uint64_t find_dropped(const struct target *target, uint64_t list)
{
	struct patched_text text;
	struct patched_run run;
	if (!target_read(target, list, &text, sizeof(text)))
		return 0;
	for (uint64_t i = 0; i < MIN(text.count, RUN_LIMIT); i++) {
		uint64_t bytes = 0;
		if (!target_read(target, list + sizeof(text) + i * sizeof(run), &run, sizeof(run)))
			return 0;
		if (target_read(target, run.sample, &bytes, MIN(run.sample_size, sizeof(bytes))) &&
		    bytes == run.original && maps_has_code(&target->maps, run.sample))
			return run.sample;
	}
	return 0;
}

bool patched_text_is_intact(struct update *update)
{
	const struct target *target = &update->target;
	struct settings settings;
	/* The two lists differ in a child that was forked while the patches changed. */
	if (!ledger_is_ours(target) || !target->ledger.applied || !TARGET_GET(target, settings, &settings) ||
	    settings.patched_text != target->ledger.patched_text)
		return true;
	uint64_t dropped = find_dropped(target, settings.patched_text);
	/* After an unseen load the library may be new. That is a gap already, unless Sonde is leaving. */
	if (dropped && TARGET_GET(target, settings, &settings) && !settings.has_loaded_unseen)
		probing_note_gap(update->probing, target->tid,
				 "process %d has replaced its code at %#" PRIx64 ", and with it a patch",
				 target->pid, dropped);
	return !dropped;
}
