#include "analyze/export/tracks.h"

#include <inttypes.h>

#include "analyze/export/protobuf.h"
#include "analyze/output.h"

enum key_kind {
	KEY_NAMED,
	KEY_PROCESS,
	KEY_THREAD,
};

size_t tracks_open_packet(struct tracks *tracks, uint32_t machine)
{
	size_t packet = protobuf_open(&tracks->out, TRACE_PACKET);
	protobuf_number(&tracks->out, PACKET_SEQUENCE, machine + 1);
	if (machine)
		protobuf_number(&tracks->out, PACKET_MACHINE, machine);
	return packet;
}

static void describe_machine(struct tracks *tracks, uint32_t machine, const char *host)
{
	size_t packet = tracks_open_packet(tracks, machine);
	protobuf_number(&tracks->out, PACKET_SEQUENCE_FLAGS, SEQUENCE_IS_NEW);
	size_t system = protobuf_open(&tracks->out, PACKET_SYSTEM);
	protobuf_string(&tracks->out, SYSTEM_MACHINE_NAME, host);
	protobuf_close(&tracks->out, system);
	protobuf_close(&tracks->out, packet);
}

void tracks_begin(struct tracks *tracks, const struct ctf_reader *reader)
{
	scoped(map_deinit) struct map numbers = { 0 };
	ctf_for_each_trace(trace, reader) {
		const char *host = trace->metadata.hostname ? trace->metadata.hostname : "";
		uint64_t key = hash_text(0, host);
		if (!map_get(&numbers, key)) {
			describe_machine(tracks, numbers.count, host);
			map_put(&numbers, key, numbers.count + 1);
		}
		vec_push(&tracks->machines, map_get(&numbers, key) - 1);
	}
}

void tracks_deinit(struct tracks *tracks)
{
	buffer_deinit(&tracks->out);
	arena_deinit(&tracks->arena);
	vec_deinit(&tracks->machines);
	map_deinit(&tracks->by_key);
}

static void describe_task(struct buffer *out, const struct track *track)
{
	bool is_process = track->tid == CTF_UNKNOWN;
	size_t task = protobuf_open(out, is_process ? TRACK_PROCESS : TRACK_THREAD);
	protobuf_number(out, TASK_PID, track->pid);
	if (!is_process)
		protobuf_number(out, TASK_TID, track->tid);
	if (*track->name)
		protobuf_string(out, is_process ? TASK_PROCESS_NAME : TASK_THREAD_NAME, track->name);
	protobuf_close(out, task);
}

static void describe(struct tracks *tracks, const struct track *track, uint64_t parent)
{
	struct buffer *out = &tracks->out;
	size_t packet = tracks_open_packet(tracks, track->machine);
	size_t description = protobuf_open(out, PACKET_TRACK);
	protobuf_number(out, TRACK_ID, track->id);
	if (parent)
		protobuf_number(out, TRACK_PARENT, parent);
	if (track->pid == CTF_UNKNOWN)
		protobuf_string(out, TRACK_NAME, track->name);
	else
		describe_task(out, track);
	protobuf_close(out, description);
	protobuf_close(out, packet);
}

static uint64_t key_of(uint32_t machine, enum key_kind kind, uint64_t number)
{
	return hash_number((uint64_t)machine << 2 | kind, number);
}

static struct track *find(const struct tracks *tracks, uint64_t key)
{
	return (struct track *)map_get(&tracks->by_key, key);
}

static struct track *add(struct tracks *tracks, uint64_t key, struct track model)
{
	struct track *track = arena_copy(&tracks->arena, &model, 1, sizeof(model));
	track->id = ++tracks->last_id;
	map_put(&tracks->by_key, key, (uintptr_t)track);
	describe(tracks, track, 0);
	return track;
}

static struct track *process_of(struct tracks *tracks, uint32_t machine, int64_t pid)
{
	uint64_t key = key_of(machine, KEY_PROCESS, pid);
	struct track *known = find(tracks, key);
	return known ? known : add(tracks, key, (struct track){ .machine = machine, pid, CTF_UNKNOWN });
}

struct track *tracks_of_thread(struct tracks *tracks, const struct ctf_trace *trace, int64_t pid, int64_t tid)
{
	struct track model = { .machine = tracks->machines.items[trace->number], pid, tid };
	uint64_t key = key_of(model.machine, KEY_THREAD, tid);
	struct track *known = find(tracks, key);
	if (known && (known->pid == pid || pid == CTF_UNKNOWN))
		return known;
	if (pid == CTF_UNKNOWN)
		snprintf(model.name, sizeof(model.name), "Thread %" PRId64, tid);
	else
		process_of(tracks, model.machine, pid);
	return add(tracks, key, model);
}

static struct track plain_track(uint32_t machine, const char *name)
{
	struct track track = { .machine = machine, CTF_UNKNOWN, CTF_UNKNOWN };
	snprintf(track.name, sizeof(track.name), "%s", name);
	return track;
}

struct track *tracks_named(struct tracks *tracks, const struct ctf_trace *trace, const char *name)
{
	uint32_t machine = tracks->machines.items[trace->number];
	uint64_t key = key_of(machine, KEY_NAMED, hash_text(0, name));
	struct track *known = find(tracks, key);
	return known ? known : add(tracks, key, plain_track(machine, name));
}

struct track tracks_add_beside(struct tracks *tracks, const struct track *thread, const char *name)
{
	struct track track = plain_track(thread->machine, name);
	track.id = ++tracks->last_id;
	describe(tracks, &track, thread->id);
	return track;
}

static void rename_track(struct tracks *tracks, struct track *track, const char *name, size_t size)
{
	size = MIN(size, sizeof(track->name) - 1);
	if (!track->name[size] && !memcmp(track->name, name, size))
		return;
	memset(track->name, 0, sizeof(track->name));
	memcpy(track->name, name, size);
	describe(tracks, track, 0);
}

void tracks_name_thread(struct tracks *tracks, struct track *thread, const char *name, size_t size)
{
	if (thread->pid == CTF_UNKNOWN)
		return;
	thread->is_self_named = true;
	rename_track(tracks, thread, name, size);
	if (thread->pid != thread->tid)
		return;
	struct track *process = process_of(tracks, thread->machine, thread->pid);
	process->is_self_named = true;
	rename_track(tracks, process, name, size);
}

void tracks_name_process(struct tracks *tracks, const struct track *thread, const char *name)
{
	struct track *process = process_of(tracks, thread->machine, thread->pid);
	struct track *first = find(tracks, key_of(thread->machine, KEY_THREAD, thread->pid));
	if (!process->is_self_named)
		rename_track(tracks, process, name, strlen(name));
	if (first && first->pid == thread->pid && !first->is_self_named)
		rename_track(tracks, first, name, strlen(name));
}

void tracks_put_event(struct tracks *tracks, const struct track *track, enum track_event_type type,
		      int64_t time, const char *name, const struct buffer *annotations)
{
	struct buffer *out = &tracks->out;
	size_t packet = tracks_open_packet(tracks, track->machine);
	protobuf_number(out, PACKET_TIME, MAX(time, 0));
	size_t event = protobuf_open(out, PACKET_TRACK_EVENT);
	protobuf_number(out, EVENT_TYPE, type);
	protobuf_number(out, EVENT_TRACK, track->id);
	if (name)
		protobuf_string(out, EVENT_NAME, name);
	if (annotations && annotations->size)
		output_bytes(out, annotations->bytes, annotations->size);
	protobuf_close(out, event);
	protobuf_close(out, packet);
}
