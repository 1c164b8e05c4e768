#include "session/programs/slot.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/buffer.h"
#include "base/quantity.h"
#include "model/outer_ids.h"
#include "session/user/state.h"

/* Each program has rings of its own, so they are smaller than a channel's unless the user chose a size. */
#define USUAL_RING_SHIFT 22
#define SMALLEST_RING_SHIFT 14
/* With more descendants than this, a program is taken to have a new seccomp filter. */
#define FAMILY_LIMIT 4096
/* One program gets no more than this part of the free space, which others need too. */
#define FREE_SPACE_SHARE 4

static struct registry_slot *shared_part(const struct slot *slot)
{
	return &registry_file_header(slot->file)->slots[slot->number];
}

static uint64_t ops_offset(const struct slot *slot)
{
	return registry_ops_offset(slot->file->first.channel_room, slot->number);
}

static uint64_t channel_offset(const struct slot *slot)
{
	return registry_channel_offset(slot->file->first.channel_room, slot->number);
}

static bool lock(const struct slot *slot, short type)
{
	return registry_file_lock(slot->file, type, REGISTRY_LOCK_SLOT(slot->number), 1);
}

static bool is_open(const struct slot *slot)
{
	return __atomic_load_n(&shared_part(slot)->generation, __ATOMIC_ACQUIRE) & 1;
}

static bool punch(const struct slot *slot, uint64_t offset, uint64_t size)
{
	return !fallocate(slot->file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
			  (off_t)size);
}

static bool punch_all(const struct slot *slot)
{
	return punch(slot, ops_offset(slot), REGISTRY_OPS_SIZE + slot->file->first.channel_room);
}

/* Allocates the channel's pages from offset `start` to `end`. */
static struct error *allocate(const struct slot *slot, uint64_t start, uint64_t end)
{
	while (fallocate(slot->file->descriptor, 0, (off_t)(channel_offset(slot) + start),
			 (off_t)(end - start))) {
		if (errno != EINTR)
			return error_hint(error_system("cannot allocate its buffers"),
					  "make room in " REGISTRY_PARENT);
	}
	return NULL;
}

bool slot_disable(const struct slot *slot, const struct registered_event *event)
{
	uint32_t bit = 1U << slot->number;
	uint32_t *switches = &registry_file_entry(slot->file, event)->switches;
	return (__atomic_load_n(switches, __ATOMIC_RELAXED) & bit) &&
	       (__atomic_fetch_and(switches, ~bit, __ATOMIC_SEQ_CST) & bit);
}

void slot_close(const struct slot *slot)
{
	registry_file_catch_up(slot->file);
	vec_for_each(event, &slot->file->events)
		slot_disable(slot, event);
	if (is_open(slot))
		__atomic_fetch_add(&shared_part(slot)->generation, 1, __ATOMIC_SEQ_CST);
}

bool slot_await_quiet(const struct slot *slot, uint64_t deadline)
{
	while (!registry_slot_is_quiet(shared_part(slot), slot->leaked)) {
		if (monotonic_now() >= deadline)
			return false;
		sleep_for(100 * MICROSECOND);
	}
	return true;
}

void slot_await_uncounted(void)
{
	sleep_for(MILLISECOND);
}

void slot_beat(const struct slot *slot)
{
	__atomic_fetch_add(&shared_part(slot)->beat, 1, __ATOMIC_RELAXED);
}

void slot_free(struct slot *slot, bool is_quiet)
{
	if (is_quiet)
		punch_all(slot);
	lock(slot, F_UNLCK);
	map_deinit(&slot->blocks);
	*slot = (struct slot){ 0 };
}

static bool has_stopped_thread(pid_t pid)
{
	scoped_vec pid_list tids = { 0 };
	procfs_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		struct procfs_stat stat;
		if (procfs_stat(*tid, &stat) && strchr("Tt", stat.state))
			return true;
	}
	return false;
}

/*
 * A hit in a closed slot ends at once, unless its thread is stopped. So a count that outlasts a wait was left
 * by longjmp(), by cancellation, or by a killed child that shared the file, and is ignored from now on.
 */
static void write_off_leaks(struct slot *slot)
{
	if (slot_await_quiet(slot, monotonic_now() + SLOT_TIMEOUT) || has_stopped_thread(slot->file->pid))
		return;
	for (unsigned i = 0; i < REGISTRY_WRITER_COUNTS; i++)
		slot->leaked[i] = __atomic_load_n(&shared_part(slot)->writers[i].count, __ATOMIC_ACQUIRE);
}

/* Empties a slot that has just been locked. */
static bool make_ready(struct slot *slot, bool writes_off)
{
	bool was_open = is_open(slot);
	/* The buffers of a program that has ended may still be read by the slot's last owner. */
	if (!registry_file_is_alive(slot->file))
		return false;
	slot_close(slot);
	if (writes_off)
		write_off_leaks(slot);
	if (!slot_await_quiet(slot, was_open ? monotonic_now() + SLOT_TIMEOUT / REGISTRY_SLOTS : 0))
		return false;
	if (was_open)
		slot_await_uncounted();
	return punch_all(slot);
}

void slots_clear_up(struct registry_file *file)
{
	for (unsigned number = 0; number < REGISTRY_SLOTS; number++) {
		struct slot slot = { .file = file, .number = number };
		if (is_open(&slot) && lock(&slot, F_WRLCK)) {
			make_ready(&slot, false);
			lock(&slot, F_UNLCK);
		}
	}
}

static size_t allocated_end(const struct registry_file *file, struct channel_geometry geometry)
{
	return file->first.flags & REGISTRY_NO_RSEQ ? channel_size(geometry)
						    : channel_data_offset(geometry, geometry.cpu_count);
}

/* Whether a seccomp filter was added since the start. Children count, as a sandboxed one writes here too. */
static bool has_new_filter(pid_t pid, uint32_t first_count)
{
	scoped_vec pid_list family = { 0 };
	scoped_vec pid_list threads = { 0 };
	vec_push(&family, pid);
	for (size_t i = 0; i < family.count && i < FAMILY_LIMIT; i++) {
		procfs_threads(family.items[i], &threads);
		vec_for_each(tid, &threads) {
			long filters = procfs_status_number(*tid, "Seccomp_filters", 0);
			if (filters > 0 && filters != first_count)
				return true;
			procfs_add_children(*tid, &family);
		}
	}
	return family.count > FAMILY_LIMIT;
}

/* Returns how much of the channel the program can use. A new filter may kill it for mapping more. */
static uint64_t usable_length(const struct slot *slot)
{
	return has_new_filter(slot->file->pid, slot->file->first.seccomp_filters) ? shared_part(slot)->mapped
										  : UINT64_MAX;
}

static struct channel_geometry choose_geometry(const struct registry_file *file,
					       const struct recorder *recorder, uint64_t length)
{
	struct channel_geometry geometry = recorder->catalog.geometry;
	bool was_chosen = recorder->options.buffer_size || recorder->options.sub_buffer_size;
	struct statvfs space;
	bool has_tables = geometry.table_shift && (file->first.flags & REGISTRY_HAS_TABLES);
	uint64_t quota = fstatvfs(file->descriptor, &space) || !space.f_blocks
				 ? UINT64_MAX
				 : space.f_bavail * space.f_frsize / FREE_SPACE_SHARE;
	for (;;) {
		geometry.table_shift = 0;
		if (has_tables)
			channel_geometry_add_tables(&geometry);
		bool fits =
			channel_size(geometry) <= file->first.channel_room &&
			allocated_end(file, geometry) <= length &&
			allocated_end(file, geometry) - offsetof(struct channel_header, consumer_sleeps) <=
				quota;
		if (fits && (was_chosen || geometry.ring_shift <= USUAL_RING_SHIFT))
			return geometry;
		/* With no room for tables, every hit is an event. */
		if (geometry.ring_shift <= SMALLEST_RING_SHIFT) {
			geometry.table_shift = 0;
			return geometry;
		}
		geometry.ring_shift--;
		geometry.sub_buffer_shift = MIN(geometry.sub_buffer_shift, geometry.ring_shift - 2);
	}
}

static struct channel *make_channel(const struct registry_file *file, const struct recorder *recorder,
				    struct channel_geometry geometry, struct guarded *mapping)
{
	if (!file->quota)
		return channel_of_program(geometry, mapping, recorder->name);
	scoped_free char *name = xformat("%s_user%u", recorder->name, file->owner);
	struct channel *channel = channel_of_program(geometry, mapping, name);
	uint64_t namespace = procfs_namespace(file->pid, "pid");
	channel->user = file->owner;
	channel->foreign =
		(struct foreign_program){ file->pid,
					  namespace && namespace != procfs_namespace(getpid(), "pid"),
					  clock_read(recorder->clock) };
	return channel;
}

static struct error *fill_in(struct slot *slot, struct recorder *recorder)
{
	struct channel_geometry geometry = choose_geometry(slot->file, recorder, usable_length(slot));
	struct guarded *mapping;
	if (channel_size(geometry) > slot->file->first.channel_room)
		return error_new(ERROR_UNSUPPORTED,
				 "it has no address space for buffers; raise its 'ulimit -v'");
	TRY(allocate(slot, offsetof(struct channel_header, consumer_sleeps),
		     allocated_end(slot->file, geometry)));
	TRY(guarded_map(slot->file->descriptor, channel_offset(slot), channel_size(geometry), &mapping));
	struct registry_slot *shared = shared_part(slot);
	shared->geometry = geometry;
	shared->required_features = 0;
	shared->outer_pid = procfs_is_nested(slot->file->pid) ? (uint32_t)slot->file->pid : 0;
	shared->clock_is_counter = recorder->clock.is_counter;
	/* Near a limit on events, the reader copies only so much at a time. */
	shared->event_size_limit =
		recorder->options.max_events ? EVENT_SIZE_LIMIT : 1U << geometry.sub_buffer_shift;
	shared->has_all_lanes = slot->file->first.flags & REGISTRY_NO_RSEQ;
	slot->channel = make_channel(slot->file, recorder, geometry, mapping);
	__atomic_fetch_or(&shared->generation, 1, __ATOMIC_SEQ_CST);
	slot->recorder = recorder;
	slot->ops_end = sizeof(struct op);
	catalog_add_program(&recorder->catalog, slot->channel);
	user_recorder_wake(recorder);
	return NULL;
}

/* Locks a slot and empties it. One that still counts a hit may yet be written to, so it is tried last. */
static struct error *claim(struct registry_file *file, const struct slot slots[REGISTRY_SLOTS],
			   struct slot *slot)
{
	unsigned busy = REGISTRY_SLOTS;
	for (unsigned turn = 0; turn <= REGISTRY_SLOTS; turn++) {
		bool writes_off = turn == REGISTRY_SLOTS;
		*slot = (struct slot){ .file = file, .number = writes_off ? busy : turn };
		if (slot->number == REGISTRY_SLOTS || slots[slot->number].recorder || !lock(slot, F_WRLCK))
			continue;
		if (make_ready(slot, writes_off))
			return NULL;
		busy = MIN(busy, slot->number);
		slot_free(slot, false);
	}
	if (!registry_file_is_alive(file))
		return error_new(ERROR_GONE, "it has exited");
	if (busy < REGISTRY_SLOTS)
		return error_new(ERROR_NOT_READY,
				 "it is stopped in the middle of an event; let it go on, and start again");
	return error_new(ERROR_UNSUPPORTED,
			 "%d channels record it already, which is the most; destroy a session",
			 REGISTRY_SLOTS);
}

struct error *slot_open(struct registry_file *file, struct slot slots[REGISTRY_SLOTS],
			struct recorder *recorder, struct slot **opened)
{
	struct slot slot;
	TRY(claim(file, slots, &slot));
	struct error *error = fill_in(&slot, recorder);
	if (error) {
		slot_free(&slot, true);
		return error;
	}
	*opened = &slots[slot.number];
	**opened = slot;
	return NULL;
}

/* Ops are never overwritten, since a hit may be running them. Equal ones are written only once. */
static struct error *place_ops(struct slot *slot, struct program filter, struct program context,
			       const struct registry_aggregate *aggregate,
			       const struct registry_choice *choice, uint32_t *offset)
{
	struct registry_ops head = { (uint32_t)filter.count, (uint32_t)context.count };
	scoped(buffer_deinit) struct buffer block = { 0 };
	if (choice)
		buffer_append(&block, choice, sizeof(*choice));
	buffer_append(&block, &head, sizeof(head));
	if (filter.count)
		buffer_append(&block, filter.ops, filter.count * sizeof(struct op));
	if (context.count)
		buffer_append(&block, context.ops, context.count * sizeof(struct op));
	if (aggregate)
		buffer_append(&block, aggregate, sizeof(*aggregate));
	uint64_t hash = hash_bytes(0, block.bytes, block.size);
	*offset = (uint32_t)map_get(&slot->blocks, hash);
	if (*offset)
		return NULL;
	if (block.size > REGISTRY_OPS_SIZE - slot->ops_end)
		return error_new(ERROR_UNSUPPORTED,
				 "it has no room for more filters of this channel; use another channel");
	errno = ENOSPC;
	if (pwrite(slot->file->descriptor, block.bytes, block.size,
		   (off_t)(ops_offset(slot) + slot->ops_end)) != (ssize_t)block.size)
		return error_system("cannot write its filter to " REGISTRY_PARENT);
	*offset = slot->ops_end + (choice ? sizeof(*choice) : 0);
	slot->ops_end += (uint32_t)block.size;
	map_put(&slot->blocks, hash, *offset);
	return NULL;
}

static struct error *prepare_choice(const struct slot *slot, const struct sampling *sampling)
{
	if (!(slot->file->first.flags & REGISTRY_HAS_CHOICES))
		return error_new(
			ERROR_UNSUPPORTED,
			"its libsonde is too old for --within, --sample and --rate; link a newer one");
	if (sampling_is_wanted(sampling) && sampling->sampler >= slot->channel->counted_samplers) {
		TRY(allocate(slot, sampler_offset(sampling->sampler), sampler_offset(0) + SAMPLER_SIZE));
		__atomic_store_n(&slot->channel->counted_samplers, sampling->sampler + 1, __ATOMIC_RELEASE);
	}
	return NULL;
}

struct error *slot_enable(struct slot *slot, const struct registered_event *event, uint32_t id,
			  struct program filter, struct program context,
			  const struct registry_aggregate *aggregate_or_null, const struct hit_choice *choice)
{
	const struct registry_aggregate *aggregate = slot->channel->tables ? aggregate_or_null : NULL;
	struct registry_entry *entry = registry_file_entry(slot->file, event);
	uint32_t block = 0;
	if (id >= slot->channel->counted_ids) {
		const size_t losses = offsetof(struct channel_header, losses);
		uint32_t count = ALIGN_UP(id + 1, MACHINE_MAX_PAGE / sizeof(uint64_t));
		TRY(allocate(slot, losses, losses + count * sizeof(uint64_t)));
		__atomic_store_n(&slot->channel->counted_ids, count, __ATOMIC_RELEASE);
	}
	bool chooses = choice->within || sampling_is_wanted(&choice->sampling);
	struct registry_choice shared = { choice->within, .sampling = choice->sampling };
	TRY(chooses ? prepare_choice(slot, &choice->sampling) : NULL);
	if (filter.count || context.count || aggregate || chooses)
		TRY(place_ops(slot, filter, context, aggregate, chooses ? &shared : NULL, &block));
	id |= (aggregate ? REGISTRY_AGGREGATES : 0) | (chooses ? REGISTRY_CHOOSES : 0);
	__atomic_store_n(&entry->bindings[slot->number], REGISTRY_BINDING(id, block), __ATOMIC_SEQ_CST);
	__atomic_fetch_or(&entry->switches, 1U << slot->number, __ATOMIC_SEQ_CST);
	return NULL;
}

/* The rings may be kept for long, and most programs have filled little of them. */
static void free_unwritten_pages(const struct slot *slot)
{
	const struct channel *channel = slot->channel;
	uint32_t size = 1U << channel->geometry.ring_shift;
	for (size_t i = 0; i < channel_ring_count(channel->geometry); i++) {
		uint64_t start = channel_offset(slot) + channel_data_offset(channel->geometry, i);
		uint32_t used = (uint32_t)__atomic_load_n(&channel->header->rings[i].head, __ATOMIC_ACQUIRE);
		struct sub_buffer first;
		bool is_first_lap =
			pread(slot->file->descriptor, &first, sizeof(first), (off_t)start) == sizeof(first) &&
			!first.events_before;
		if (is_first_lap && used < size)
			punch(slot, start + used, size - used);
	}
}

void slot_hand_over(struct slot *slot)
{
	if (slot->recorder->keeps_buffers)
		free_unwritten_pages(slot);
	__atomic_store_n(&slot->channel->has_ended, true, __ATOMIC_RELEASE);
	slot_free(slot, false);
}

/* A thread reads its entry as soon as it is answered, so the oldest of an id's places can be reused. */
void slot_tell_outer_id(const struct slot *slot, uint32_t own, pid_t outer)
{
	static uint32_t turn;
	struct registry_header *header = registry_file_header(slot->file);
	if (slot->file->first.size < offsetof(struct registry_header, outer_ids) + sizeof(header->outer_ids))
		return;
	uint64_t *table = header->outer_ids[shared_part(slot) - header->slots];
	if (outer_id_find(table, REGISTRY_OUTER_IDS, own) == OUTER_ID_ENTRY(own, outer))
		return;
	outer_id_forget(table, REGISTRY_OUTER_IDS, own);
	__atomic_store_n(&table[outer_id_place(own, turn++ % OUTER_ID_WAYS, REGISTRY_OUTER_IDS)],
			 OUTER_ID_ENTRY(own, outer), __ATOMIC_RELEASE);
}
