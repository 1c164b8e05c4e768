/*
 * Before any patch, a process needs the runtime, the control page and a buffer for each channel. It maps them
 * itself, by remote calls, with descriptors that Sonde passes to it. Each file is recorded in the ledger
 * before it is mapped, so that the next Sonde can clean up if this one is killed.
 */
#include "process/inject/injection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/file.h>

#include "process/inject/direct_reads.h"
#include "process/inject/outer_ids.h"
#include "process/inject/rseq_offset.h"
#include "process/inject/runtime_loader.h"
#include "process/inject/shared_ranges.h"
#include "process/inject/spare_text.h"
#include "process/inject/users.h"
#include "process/ptrace/remote_map.h"
#include "process/ptrace/sandbox.h"

uint64_t shared_range_address(const struct target *target, const struct shared_file *file)
{
	for (uint32_t i = 0; i < target->ledger.range_count; i++) {
		if (target->ledger.ranges[i].inode == file->inode)
			return target->ledger.ranges[i].address;
	}
	return 0;
}

struct sharing {
	const struct shared_file *file;
	struct shared_range *range;
};

static struct error *map_part(struct target *target, enum remote_function function, int descriptor,
			      uint64_t address, uint64_t size)
{
	int64_t result;
	uint64_t arguments[3] = { address, size, 0 };
	TRY(remote_call(target, function, arguments, descriptor, &result));
	/* If Sonde may not use pidfd_getfd() on the process, the process may yet open Sonde's descriptor. */
	if (result < 0 && procfs_namespace(target->tid, "pid") == ledger_self().pid_namespace) {
		snprintf(target->ledger.path, sizeof(target->ledger.path), "/proc/%d/fd/%d", getpid(),
			 descriptor);
		TRY(ledger_save(target));
		arguments[2] = ledger_address(target) + offsetof(struct ledger, path);
		TRY(remote_call(target, function, arguments, -1, &result));
	}
	if (result == (int64_t)address)
		return NULL;
	errno = (int)-result;
	struct error *error = error_system("process %d cannot map Sonde's buffers", target->pid);
	return error_hint(error, "it needs two free descriptors for a moment, and %zu MB of address space",
			  (size_t)size >> 20);
}

/* The read-only part, with the events' switches, comes last, so no event is on with nowhere to write. */
static struct error *map_both_parts(struct target *target, const struct sharing *sharing)
{
	const struct shared_file *file = sharing->file;
	uint64_t address = sharing->range->address;
	TRY(map_part(target, REMOTE_MAP_SHARED, file->descriptor, address + file->read_only_size,
		     sharing->range->size - file->read_only_size));
	return map_part(target, REMOTE_MAP_READ_ONLY, file->read_only_descriptor, address,
			file->read_only_size);
}

static struct error *note_and_map(struct target *target, void *context)
{
	const struct sharing *sharing = context;
	TRY(shared_range_release(target, sharing->range));
	/* Recorded first: if Sonde is killed now, the next one still knows to release it. */
	sharing->range->inode = sharing->file->inode;
	TRY(ledger_save(target));
	struct error *error = map_both_parts(target, sharing);
	if (error && error_drop(shared_range_release(target, sharing->range))) {
		sharing->range->inode = 0;
		error_drop(ledger_save(target));
	}
	return error;
}

/* The runtime maps the lanes for threads without rseq when it first needs them. They are mapped from the
 * start only if the C library has no rseq, or if seccomp forbids mremap(). */
static size_t size_to_map(const struct update *update, const struct shared_file *file)
{
	bool can_wait = file->rseq_size && !(update->target.forbidden & SYSTEM_BIT(mremap)) &&
			direct_reads_may_have_rseq(&update->modules);
	return can_wait ? file->rseq_size : file->size;
}

static struct error *map_file(struct update *update, const struct shared_file *file)
{
	struct target *target = &update->target;
	struct sharing sharing = { file, NULL };
	if (shared_range_address(target, file))
		return NULL;
	TRY(shared_range_reserve(target, size_to_map(update, file), &sharing.range));
	TRY(ledger_save(target));
	return remote_run_alone(target, note_and_map, &sharing);
}

struct exchanging {
	struct sharing sharing;
	struct channel_geometry geometry;
};

/* Frees the lane locks that this process holds, since other processes go on using the former buffers. */
static struct error *unlock_lanes(const struct target *target, uint64_t channel,
				  struct channel_geometry geometry)
{
	for (size_t i = geometry.cpu_count; i < channel_ring_count(geometry); i++) {
		uint64_t address = channel + offsetof(struct channel_header, rings) +
				   i * sizeof(struct ring) + offsetof(struct ring, lock);
		uint64_t lock = 0;
		if (target_read(target, address, &lock, sizeof(lock)) && lock &&
		    WRITER_PID(lock) == (uint32_t)target->pid)
			TRY(target_write(target, address, &(uint64_t){ 0 }, sizeof(lock)));
	}
	return NULL;
}

/*
 * An event that is half written must start over, or it would be finished in the new buffers by the positions
 * of the old. The kernel restarts it for a thread with rseq, and this does so for the others. That includes
 * threads in a signal handler, which is where the C libraries change a thread's user.
 */
static struct error *abort_events_and_exchange(struct all_stop *stopped, void *context)
{
	struct exchanging *exchanging = context;
	struct target *target = stopped->target;
	scoped(map_deinit) struct map moves = { 0 };
	struct rseq_cs section;
	if (!target_read(target, TARGET_RUNTIME(target, rseq_section), &section, sizeof(section)))
		return procfs_gone(target->pid);
	for (uint64_t offset = 0; offset < MIN(section.post_commit_offset, MACHINE_MIN_PAGE); offset++)
		map_put(&moves, section.start_ip + offset, section.abort_ip);
	TRY(all_stop_move(stopped, &moves));
	TRY(unlock_lanes(target, exchanging->sharing.range->address, exchanging->geometry));
	return remote_run_in(stopped, note_and_map, &exchanging->sharing);
}

/* Maps another user's buffers at the address of the former, which open calls and generated code refer to. */
static struct error *exchange(struct target *target, ino_t former, const struct applied_rule *applied)
{
	for (uint32_t i = 0; i < target->ledger.range_count; i++) {
		if (target->ledger.ranges[i].inode == former)
			return all_stop_run(
				target, abort_events_and_exchange,
				&(struct exchanging){ { applied->buffers, &target->ledger.ranges[i] },
						      applied->rule->given->geometry });
	}
	return NULL;
}

static struct error *map_channels(struct update *update)
{
	scoped(map_deinit) struct map exchanged = { 0 };
	vec_for_each(applied, &update->rules) {
		ino_t former = applied->former_buffers;
		if (former && !map_get(&exchanged, former) &&
		    (former != applied->buffers->inode || users_lack_buffers(update))) {
			TRY(exchange(&update->target, former, applied));
			map_put(&exchanged, former, true);
		}
		TRY(map_file(update, applied->buffers));
	}
	return NULL;
}

struct error *injection_release_unused(struct update *update, bool has_released)
{
	struct ledger *ledger = &update->target.ledger;
	for (struct shared_range *range = ledger->ranges; range < ledger->ranges + ledger->range_count;
	     range++) {
		bool is_used = range->inode == update->probing->control_page.file.inode;
		vec_for_each(applied, &update->rules)
			is_used |= range->inode == applied->buffers->inode;
		has_released |= !is_used && range->inode;
		if (!is_used)
			TRY(shared_range_release(&update->target, range));
	}
	remote_end(&update->target);
	/* With any other cause a thread waits in the runtime, so nothing could be unmapped. */
	if (has_released && update->cause == ON_ATTACH)
		shared_ranges_unmap_released(&update->target, false);
	return NULL;
}

static struct error *judge_sandbox(struct update *update, uint64_t *forbidden)
{
	struct target *target = &update->target;
	scoped_free char *features = procfs_status(target->tid, MACHINE_FEATURES_FIELD);
	if (features && strstr(features, MACHINE_SHADOW_STACK_FEATURE))
		return error_new(
			ERROR_UNSUPPORTED,
			"process %d uses a shadow stack, which forbids moving a call; start it without one",
			target->pid);
	bool is_forced = update->probing->options.ignores_seccomp;
	/* Filters survive an exec, and the old program's runtime has checked each as it was installed. */
	if (update->cause == ON_EXEC)
		*forbidden =
			update->inherited_forbidden & (is_forced ? SYSTEM_BIT(restart_syscall) : SYSTEM_ALL);
	else
		TRY(sandbox_judge(target, is_forced, forbidden));
	return sandbox_check_essentials(target->pid, *forbidden);
}

/* Two Sondes that come at once take turns. */
static struct error *lock_process(struct target *target, int *lock)
{
	scoped_free char *path = xformat("/proc/%d", target->pid);
	*lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return error_new(ERROR_NOT_READY, "another Sonde is attaching to process %d", target->pid);
	uint64_t runtime_base = target->runtime_base;
	uint32_t arena_count = target->ledger.arena_count;
	TRY(maps_read(target->tid, &target->maps));
	TRY(target_find_ledger(target));
	TRY(ledger_check_owner(target));
	if (runtime_base != target->runtime_base || arena_count != target->ledger.arena_count)
		return error_new(ERROR_NOT_READY, "another Sonde has just been in process %d", target->pid);
	return NULL;
}

static struct error *take_over(struct update *update)
{
	struct target *target = &update->target;
	const struct shared_file *control = &update->probing->control_page.file;
	scoped_close int lock = -1;
	struct settings settings;
	uint64_t forbidden;
	TRY(lock_process(target, &lock));
	spare_text_choose(target, &update->modules);
	TRY(judge_sandbox(update, &forbidden));
	target->forbidden = forbidden;
	TRY(runtime_make_settings(update, forbidden, &settings));
	bool was_left_behind = target->ledger.owner.pid;
	TRY(runtime_load(target));
	TRY(remote_learn_locking(target));
	settings.locks_future = target->locks_future;
	rseq_offset_learn(update, &settings);
	TRY(TARGET_SET(target, settings, &settings));
	if (was_left_behind)
		TRY(shared_ranges_release_all(target));
	TRY(outer_ids_tell_all(target, settings.shares_pid_namespace));
	target->ledger.owner = ledger_self();
	target->ledger.applied = 0;
	update->probing->has_injected_any = true;
	return map_file(update, control);
}

static struct error *establish(struct update *update)
{
	struct target *target = &update->target;
	const struct shared_file *control = &update->probing->control_page.file;
	if (!ledger_is_ours(target) || !shared_range_address(target, control)) {
		TRY(take_over(update));
	} else if (!update->probing->options.ignores_seccomp) {
		TRY(sandbox_check_essentials(target->pid, target->forbidden));
	}
	target->ledger.user = update->user;
	TRY(map_channels(update));
	uint64_t address = shared_range_address(target, control);
	return TARGET_SET(target, settings.control, &address);
}

struct error *injection_ensure(struct update *update)
{
	struct error *error = update->is_injected ? NULL : establish(update);
	update->is_injected = !error;
	remote_end(&update->target);
	return error;
}

struct error *injection_remove(struct target *target)
{
	target->forbidden = SYSTEM_ALL;
	TARGET_GET(target, settings.forbidden, &target->forbidden);
	/* Without those calls the memory stays mapped, but shared_file_deinit() empties it. */
	if (target->forbidden & (SYSTEM_BIT(mmap) | SYSTEM_BIT(madvise)))
		return NULL;
	TRY(shared_ranges_release_all(target));
	remote_end(target);
	shared_ranges_unmap_released(target, true);
	target->ledger.owner = (struct ledger_owner){ 0 };
	return ledger_save(target);
}
