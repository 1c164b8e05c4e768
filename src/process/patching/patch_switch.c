/*
 * Sonde can be killed between any two writes, and the threads then run at once. So the work comes in an order
 * that leaves a correct program after each write: remove the old jumps; move the threads that are inside the
 * new *windows* (the instructions that a jump overwrites); make old trampolines return around those windows;
 * write the new jumps.
 *
 * A short jump cannot reach a trampoline. It leads to a branch *island*, which is a long jump in padding or
 * in the dead bytes of another window. So short jumps are removed before their islands, and written after
 * them.
 */
#include "process/patching/patch_switch.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "process/patching/open_calls.h"

/* Threads get 1 ms to leave Sonde's code, then twice as long at each try. */
#define FIRST_WAIT_NS 1000000
#define LEAVING_TRIES 9

enum write_kind {
	JUMP,
	SHORT_JUMP,
	ISLAND,
};

struct change {
	const struct patch_record *record;
	size_t made; /* of its writes */
};

struct changes {
	VEC(struct change) removed;
	VEC(struct change) added;
};

void patch_set_deinit(struct patch_set *set)
{
	map_deinit(&set->trampolines);
	map_deinit(&set->hosted);
	map_deinit(&set->interior);
	map_deinit(&set->openings);
	vec_deinit(&set->lookups);
}

static void changes_deinit(struct changes *changes)
{
	vec_deinit(&changes->removed);
	vec_deinit(&changes->added);
}

static enum write_kind kind_of(const struct patch_record *record, size_t write)
{
	return record->write_count == 1 ? JUMP : write ? SHORT_JUMP : ISLAND;
}

static struct error *restore(struct editor *editor, const struct changes *changes, enum write_kind kind)
{
	vec_for_each(change, &changes->removed) {
		for (size_t i = 0; i < change->made; i++) {
			const struct recorded_write *write = &change->record->writes[i];
			if (kind_of(change->record, i) == kind)
				editor_undo(editor, write);
		}
	}
	return editor_flush(editor);
}

static struct error *make(struct editor *editor, const struct changes *changes, enum write_kind kind)
{
	vec_for_each(change, &changes->added) {
		for (size_t i = change->made; i < change->record->write_count; i++) {
			const struct recorded_write *write = &change->record->writes[i];
			if (kind_of(change->record, i) != kind)
				continue;
			/* A library may have been unloaded since the patch was chosen. */
			if (!editor_has(editor, write->address, write->original, write->size))
				return error_new(ERROR_NOT_READY,
						 "the code at %#" PRIx64 " in process %d keeps changing",
						 write->address, editor->target->pid);
			editor_write(editor, write->address, write->patched, write->size);
		}
	}
	return editor_flush(editor);
}

static struct error *move_off_islands(struct all_stop *stopped, const struct changes *changes)
{
	scoped(map_deinit) struct map moves = { 0 };
	vec_for_each(change, &changes->removed) {
		if (change->record->write_count > 1)
			map_put(&moves, change->record->writes[0].address, change->record->trampoline);
	}
	return all_stop_move(stopped, &moves);
}

/* A thread can come out of any trampoline, however old, and must not land in the middle of a jump. */
static struct error *lead_around_windows(struct editor *editor, const struct code_store *store,
					 const struct patch_set *wanted)
{
	vec_for_each(record, &store->records) {
		uint64_t copy = map_get(&wanted->interior, record->resume);
		if (!record->resume_fixup || (!copy && !map_get(&wanted->trampolines, record->trampoline)))
			continue;
		int32_t word;
		if (machine_aim_jump(record->resume_fixup, copy ?: record->resume, &word))
			editor_write(editor, record->resume_fixup, &word, sizeof(word));
	}
	return editor_flush(editor);
}

/* Only for a patch that is in force, since its bytes prove that its object is still loaded. */
static struct error *set_semaphores(const struct target *target, const struct patch_record *record,
				    bool is_raised)
{
	for (size_t i = 0; i < COUNT_OF(record->semaphores.addresses); i++) {
		uint64_t address = record->semaphores.addresses[i];
		uint16_t count;
		if (!address || !target_read(target, address, &count, sizeof(count)))
			continue;
		count = is_raised ? count | SEMAPHORE_BIT : count & ~SEMAPHORE_BIT;
		TRY(target_write(target, address, &count, sizeof(count)));
	}
	return NULL;
}

static struct error *lower_semaphores(const struct target *target, const struct changes *changes)
{
	vec_for_each(change, &changes->removed) {
		if (change->made == change->record->write_count)
			TRY(set_semaphores(target, change->record, false));
	}
	return NULL;
}

/* This covers the patches that stay too, since one may share its semaphore with a patch that was removed. */
static struct error *raise_semaphores(struct editor *editor, const struct code_store *store,
				      const struct patch_set *wanted)
{
	vec_for_each(record, &store->records) {
		if (record->semaphores.addresses[0] && map_get(&wanted->trampolines, record->trampoline) &&
		    editor_count_made(editor, record) == record->write_count)
			TRY(set_semaphores(editor->target, record, true));
	}
	return NULL;
}

/* Lets unwinders see the tables that were flushed. `arenas` is as long as the ledger's list. */
static void publish_frame_tables(struct editor *editor, struct arena_tables *const *arenas)
{
	uint64_t last = frame_root_address(editor->target) + offsetof(struct frame_root, runtime.link);
	for (uint32_t i = 0; i < editor->target->ledger.arena_count; i++) {
		if (!arenas[i])
			continue;
		const struct frame_tables *head = &arenas[i]->head;
		uint64_t link = arenas[i]->address + offsetof(struct frame_tables, link);
		editor_write(editor, head->index + offsetof(struct frame_index, count),
			     &head->written.entries, sizeof(head->written.entries));
		editor_write(editor, last + offsetof(struct frame_link, next), &link, sizeof(link));
		last = link;
	}
}

static struct error *redirect_lookups(struct editor *editor, const redirection_list *list)
{
	vec_for_each(change, list) {
		if (!editor_has(editor, change->address, &change->old, sizeof(change->old)))
			continue;
		editor_write(editor, change->address, &change->value, sizeof(change->value));
		TRY(editor_flush(editor));
	}
	return NULL;
}

struct switching {
	const struct code_store *store;
	const struct patch_set *wanted;
	bool is_first;
	struct changes changes;
	enum presence
		*presence; /* unless NULL: keep the lookup patches while a thread needs them, and say so */
	bool is_last_try;
};

/* A static program's unwinder finds Sonde's tables through two patches. */
static void keep_needed_lookups(struct all_stop *stopped, const struct switching *switching,
				struct changes *changes)
{
	const uint64_t *lookups = stopped->target->ledger.lookup_trampolines;
	if (!switching->presence || !(lookups[0] | lookups[1]))
		return;
	*switching->presence = all_stop_presence(stopped);
	if (*switching->presence < (switching->is_last_try ? PRESENCE_BLOCKED : PRESENCE_PASSING))
		return;
	vec_remove_if(change, &changes->removed,
		      change->record->trampoline == lookups[0] || change->record->trampoline == lookups[1]);
}

static void sort_change(struct editor *editor, const struct patch_record *record,
			const struct patch_set *wanted, struct changes *changes)
{
	struct change change = { record, editor_count_made(editor, record) };
	if (!map_get(&wanted->trampolines, record->trampoline)) {
		if (change.made)
			vec_push(&changes->removed, change);
	} else if (change.made < record->write_count) {
		vec_push(&changes->added, change);
	}
}

/* An island in a window is removed and put back at every switch, so that the window is free to change. */
static void renew_hosted(struct editor *editor, const struct switching *switching, struct changes *changes)
{
	vec_for_each(record, &switching->store->records) {
		if (!map_get(&switching->wanted->hosted, record->trampoline))
			continue;
		size_t made = editor_count_made(editor, record);
		if (made)
			vec_push(&changes->removed, (struct change){ record, made });
		vec_push(&changes->added, (struct change){ record, 0 });
	}
}

/*
 * Until the loader is hooked, a library can be in the middle of being loaded again. The loader first maps all
 * of it read-only, with the right bytes, and then maps each segment over that, which would drop the patches.
 */
static struct error *check_loaded(const struct all_stop *stopped, const struct changes *changes)
{
	scoped(maps_deinit) struct maps maps = { 0 };
	TRY(maps_read(all_stop_any_thread(stopped), &maps));
	vec_for_each(change, &changes->added) {
		uint64_t semaphore = change->record->semaphores.addresses[0];
		const struct mapping *data = maps_find(&maps, semaphore);
		if (!maps_has_code(&maps, change->record->writes[0].address) ||
		    (semaphore && !(data && data->is_writable)))
			return error_new(ERROR_NOT_READY,
					 "process %d keeps loading and unloading a probed library",
					 stopped->target->pid);
	}
	return NULL;
}

static struct error *switch_over(struct all_stop *stopped, void *context)
{
	const struct switching *switching = context;
	const struct patch_set *wanted = switching->wanted;
	scoped(editor_deinit) struct editor editor = { .target = stopped->target, .stopped = stopped };
	scoped(changes_deinit) struct changes changes = { 0 };
	if (switching->is_first)
		TRY(all_stop_check_threads(stopped));
	if (wanted->trampolines.count) {
		publish_frame_tables(&editor, switching->store->tables);
		TRY(editor_flush(&editor));
		TRY(redirect_lookups(&editor, &wanted->lookups));
	}
	/* The changes are sorted again, since code could be unloaded until the threads stopped. */
	vec_for_each(change, &switching->changes.removed)
		sort_change(&editor, change->record, wanted, &changes);
	vec_for_each(change, &switching->changes.added) {
		if (!map_get(&wanted->hosted, change->record->trampoline))
			sort_change(&editor, change->record, wanted, &changes);
	}
	if (switching->is_first && !stopped->target->keeps_held)
		TRY(check_loaded(stopped, &changes));
	if (changes.removed.count && wanted->trampolines.count && !switching->is_first)
		TRY(open_calls_forget(stopped->target, &wanted->openings));
	renew_hosted(&editor, switching, &changes);
	TRY(lower_semaphores(stopped->target, &changes));
	TRY(restore(&editor, &changes, SHORT_JUMP));
	TRY(move_off_islands(stopped, &changes));
	TRY(restore(&editor, &changes, ISLAND));
	keep_needed_lookups(stopped, switching, &changes);
	TRY(restore(&editor, &changes, JUMP));
	if (changes.added.count)
		TRY(all_stop_move(stopped, &wanted->interior));
	TRY(lead_around_windows(&editor, switching->store, wanted));
	TRY(make(&editor, &changes, JUMP));
	TRY(make(&editor, &changes, ISLAND));
	TRY(make(&editor, &changes, SHORT_JUMP));
	return raise_semaphores(&editor, switching->store, wanted);
}

static struct error *switch_if_needed(struct target *target, struct switching switching)
{
	scoped(editor_deinit) struct editor editor = { .target = target };
	scoped(changes_deinit) struct changes changes = { 0 };
	vec_for_each(record, &switching.store->records)
		sort_change(&editor, record, switching.wanted, &changes);
	if (!switching.is_first && !changes.removed.count && !changes.added.count)
		return NULL;
	switching.changes = changes;
	return all_stop_run(target, switch_over, &switching);
}

struct error *patches_switch(struct target *target, const struct code_store *store,
			     const struct patch_set *wanted, bool is_first)
{
	return switch_if_needed(target,
				(struct switching){ .store = store, .wanted = wanted, .is_first = is_first });
}

struct error *patches_remove(struct target *target, const struct code_store *store)
{
	static const struct patch_set none;
	for (unsigned tries = 1;; tries++) {
		enum presence presence = PRESENCE_NONE;
		bool is_last = tries == LEAVING_TRIES;
		TRY(switch_if_needed(target, (struct switching){ .store = store,
								 .wanted = &none,
								 .presence = &presence,
								 .is_last_try = is_last }));
		if (presence != PRESENCE_PASSING || is_last)
			return NULL;
		sleep_for((uint64_t)FIRST_WAIT_NS << (tries - 1));
	}
}
