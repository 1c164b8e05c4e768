/*
 * Sonde can be killed between any two steps, and the threads then run at once. So the steps come in an order
 * that leaves a correct program after each: cut the old ways in; move the threads that are in the way of the
 * rest; make old trampolines lead around the new windows; open the new ways.
 *
 * A short jump leads to a *relay*, a jump in padding or in the dead bytes of a window. So short jumps and
 * then their relays are the first to go, and relays and then short jumps the last to come.
 */
#include "process/divert.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "process/editor.h"
#include "process/open_calls.h"
#include "process/world.h"

/* Threads get 1 ms to leave Sonde's code, then twice as long at each try. */
#define FIRST_WAIT_NS 1000000
#define LEAVING_TRIES 9

enum write_kind {
	JUMP,
	SHORT_JUMP,
	RELAY,
};

struct change {
	const struct diversion *diversion;
	size_t made; /* of its writes */
};

struct changes {
	VEC(struct change) removed;
	VEC(struct change) added;
};

void diversion_set_deinit(struct diversion_set *set)
{
	map_deinit(&set->trampolines);
	map_deinit(&set->guests);
	map_deinit(&set->interior);
	map_deinit(&set->openings);
	vec_deinit(&set->lookups);
}

static void changes_deinit(struct changes *changes)
{
	vec_deinit(&changes->removed);
	vec_deinit(&changes->added);
}

static enum write_kind kind_of(const struct diversion *diversion, size_t write)
{
	return diversion->write_count == 1 ? JUMP : write ? SHORT_JUMP : RELAY;
}

static struct error *restore(struct editor *editor, const struct changes *changes, enum write_kind kind)
{
	vec_for_each(change, &changes->removed) {
		for (size_t i = 0; i < change->made; i++) {
			const struct diversion_write *write = &change->diversion->writes[i];
			if (kind_of(change->diversion, i) == kind)
				editor_undo(editor, write);
		}
	}
	return editor_flush(editor);
}

static struct error *make(struct editor *editor, const struct changes *changes, enum write_kind kind)
{
	vec_for_each(change, &changes->added) {
		for (size_t i = change->made; i < change->diversion->write_count; i++) {
			const struct diversion_write *write = &change->diversion->writes[i];
			if (kind_of(change->diversion, i) != kind)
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

static struct error *move_off_relays(struct world *world, const struct changes *changes)
{
	scoped(map_deinit) struct map moves = { 0 };
	vec_for_each(change, &changes->removed) {
		if (change->diversion->write_count > 1)
			map_put(&moves, change->diversion->writes[0].address, change->diversion->trampoline);
	}
	return world_move(world, &moves);
}

/* A thread can come out of any trampoline, however old, and must not land in the middle of a jump. */
static struct error *lead_around_windows(struct editor *editor, const struct code_store *store,
					 const struct diversion_set *wanted)
{
	vec_for_each(diversion, &store->diversions) {
		uint64_t copy = map_get(&wanted->interior, diversion->resume);
		if (!diversion->resume_fixup ||
		    (!copy && !map_get(&wanted->trampolines, diversion->trampoline)))
			continue;
		int64_t distance = (int64_t)((copy ? copy : diversion->resume) -
					     (diversion->resume_fixup + sizeof(int32_t)));
		if (distance == (int32_t)distance)
			editor_write(editor, diversion->resume_fixup, &(int32_t){ (int32_t)distance },
				     sizeof(int32_t));
	}
	return editor_flush(editor);
}

/* Only for a diversion that is in force: its patched bytes prove that its object is still there. */
static struct error *set_semaphores(const struct target *target, const struct diversion *diversion,
				    bool is_raised)
{
	for (size_t i = 0; i < COUNT_OF(diversion->semaphores.addresses); i++) {
		uint64_t address = diversion->semaphores.addresses[i];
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
		if (change->made == change->diversion->write_count)
			TRY(set_semaphores(target, change->diversion, false));
	}
	return NULL;
}

/* Of all that are wanted, since one that stays may share its semaphore with one that went. */
static struct error *raise_semaphores(struct editor *editor, const struct code_store *store,
				      const struct diversion_set *wanted)
{
	vec_for_each(diversion, &store->diversions) {
		if (diversion->semaphores.addresses[0] &&
		    map_get(&wanted->trampolines, diversion->trampoline) &&
		    editor_count_made(editor, diversion) == diversion->write_count)
			TRY(set_semaphores(editor->target, diversion, true));
	}
	return NULL;
}

struct diverting {
	const struct code_store *store;
	const struct diversion_set *wanted;
	bool is_first;
	struct changes changes;
	enum presence
		*presence; /* unless NULL, the lookups stay while a thread needs them, and this says so */
	bool is_last_try;
};

/* A static program's unwinder finds Sonde's tables through two patches. */
static void keep_needed_lookups(struct world *world, const struct diverting *diverting,
				struct changes *changes)
{
	const uint64_t *lookups = world->target->ledger.lookup_trampolines;
	if (!diverting->presence || !(lookups[0] | lookups[1]))
		return;
	*diverting->presence = world_presence(world);
	if (*diverting->presence < (diverting->is_last_try ? PRESENCE_BLOCKED : PRESENCE_PASSING))
		return;
	size_t kept = 0;
	vec_for_each(change, &changes->removed) {
		if (change->diversion->trampoline != lookups[0] &&
		    change->diversion->trampoline != lookups[1])
			changes->removed.items[kept++] = *change;
	}
	changes->removed.count = kept;
}

static void sort_change(struct editor *editor, const struct diversion *diversion,
			const struct diversion_set *wanted, struct changes *changes)
{
	struct change change = { diversion, editor_count_made(editor, diversion) };
	if (!map_get(&wanted->trampolines, diversion->trampoline)) {
		if (change.made)
			vec_push(&changes->removed, change);
	} else if (change.made < diversion->write_count) {
		vec_push(&changes->added, change);
	}
}

/* A relay in a window is taken out and put back at every change, so that the window is free to change. */
static void renew_guests(struct editor *editor, const struct diverting *diverting, struct changes *changes)
{
	vec_for_each(diversion, &diverting->store->diversions) {
		if (!map_get(&diverting->wanted->guests, diversion->trampoline))
			continue;
		size_t made = editor_count_made(editor, diversion);
		if (made)
			vec_push(&changes->removed, (struct change){ diversion, made });
		vec_push(&changes->added, (struct change){ diversion, 0 });
	}
}

/*
 * Until the loader is hooked, a library can be on its way in again. The loader first maps all of it
 * read-only, with the right bytes, and then maps each segment over that, which would take the patches away.
 */
static struct error *check_loaded(const struct world *world, const struct changes *changes)
{
	scoped(maps_deinit) struct maps maps = { 0 };
	TRY(maps_read(world_any_thread(world), &maps));
	vec_for_each(change, &changes->added) {
		uint64_t semaphore = change->diversion->semaphores.addresses[0];
		const struct mapping *data = maps_find(&maps, semaphore);
		if (!maps_has_code(&maps, change->diversion->writes[0].address) ||
		    (semaphore && !(data && data->is_writable)))
			return error_new(ERROR_NOT_READY,
					 "process %d keeps loading and unloading a probed library",
					 world->target->pid);
	}
	return NULL;
}

static struct error *switch_over(struct world *world, void *context)
{
	const struct diverting *diverting = context;
	const struct diversion_set *wanted = diverting->wanted;
	scoped(editor_deinit) struct editor editor = { .target = world->target, .world = world };
	scoped(changes_deinit) struct changes changes = { 0 };
	if (diverting->is_first)
		TRY(world_vouch_for_threads(world));
	if (wanted->trampolines.count) {
		frame_tables_publish(&editor, diverting->store->tables);
		TRY(editor_flush(&editor));
		TRY(unwinders_redirect(&editor, &wanted->lookups));
	}
	/* Until the threads stopped, they could unload code. */
	vec_for_each(change, &diverting->changes.removed)
		sort_change(&editor, change->diversion, wanted, &changes);
	vec_for_each(change, &diverting->changes.added) {
		if (!map_get(&wanted->guests, change->diversion->trampoline))
			sort_change(&editor, change->diversion, wanted, &changes);
	}
	if (diverting->is_first && !world->target->keeps_held)
		TRY(check_loaded(world, &changes));
	if (changes.removed.count && wanted->trampolines.count && !diverting->is_first)
		TRY(open_calls_forget(world->target, &wanted->openings));
	renew_guests(&editor, diverting, &changes);
	TRY(lower_semaphores(world->target, &changes));
	TRY(restore(&editor, &changes, SHORT_JUMP));
	TRY(move_off_relays(world, &changes));
	TRY(restore(&editor, &changes, RELAY));
	keep_needed_lookups(world, diverting, &changes);
	TRY(restore(&editor, &changes, JUMP));
	if (changes.added.count)
		TRY(world_move(world, &wanted->interior));
	TRY(lead_around_windows(&editor, diverting->store, wanted));
	TRY(make(&editor, &changes, JUMP));
	TRY(make(&editor, &changes, RELAY));
	TRY(make(&editor, &changes, SHORT_JUMP));
	return raise_semaphores(&editor, diverting->store, wanted);
}

static struct error *divert_if_needed(struct target *target, struct diverting diverting)
{
	scoped(editor_deinit) struct editor editor = { .target = target };
	scoped(changes_deinit) struct changes changes = { 0 };
	vec_for_each(diversion, &diverting.store->diversions)
		sort_change(&editor, diversion, diverting.wanted, &changes);
	if (!diverting.is_first && !changes.removed.count && !changes.added.count)
		return NULL;
	diverting.changes = changes;
	return world_hold(target, switch_over, &diverting);
}

struct error *divert(struct target *target, const struct code_store *store,
		     const struct diversion_set *wanted, bool is_first)
{
	return divert_if_needed(target,
				(struct diverting){ .store = store, .wanted = wanted, .is_first = is_first });
}

struct error *divert_back(struct target *target, const struct code_store *store)
{
	static const struct diversion_set none;
	for (unsigned tries = 1;; tries++) {
		enum presence presence = PRESENCE_NONE;
		bool is_last = tries == LEAVING_TRIES;
		TRY(divert_if_needed(target, (struct diverting){ .store = store,
								 .wanted = &none,
								 .presence = &presence,
								 .is_last_try = is_last }));
		if (presence != PRESENCE_PASSING || is_last)
			return NULL;
		sleep_for((uint64_t)FIRST_WAIT_NS << (tries - 1));
	}
}
