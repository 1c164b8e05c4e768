#include "analyze/export/scheduling.h"

#include <string.h>

#include "analyze/export/annotations.h"
#include "analyze/export/protobuf.h"

/* LTTng's priorities are this much less than the kernel's. */
#define PRIORITY_SHIFT 100

/* A field of a scheduler's event. Thread states are passed on unchanged: if it is told no kernel version,
 * Perfetto reads their bits as Trace Compass does. */
struct member {
	const char *name;
	uint32_t field;
	enum {
		TEXT,
		NUMBER,
		PRIORITY
	} kind;
};

static const struct member switch_members[] = {
	{ "prev_comm", 1, TEXT },     { "prev_tid", 2, NUMBER },
	{ "prev_prio", 3, PRIORITY }, { "prev_state", 4, NUMBER },
	{ "next_comm", 5, TEXT },     { "next_tid", 6, NUMBER },
	{ "next_prio", 7, PRIORITY }, { 0 },
};

static const struct member wake_members[] = {
	{ "comm", 1, TEXT },
	{ "tid", 2, NUMBER },
	{ "prio", 3, PRIORITY },
	{ "target_cpu", 5, NUMBER },
	{ 0 },
};

static const struct scheduler_event {
	const char *name;
	uint32_t field;
	const struct member *members;
} kinds[] = {
	{ "sched_switch", FTRACE_SWITCH, switch_members },
	{ "sched_waking", FTRACE_WAKING, wake_members },
	{ "sched_wakeup", FTRACE_WAKEUP, wake_members },
	{ "sched_wakeup_new", FTRACE_WAKEUP_NEW, wake_members },
};

static bool has_members(const struct scheduler_event *kind, const struct ctf_event *event)
{
	for (const struct member *member = kind->members; member->name; member++) {
		const struct ctf_value *value = value_named(event->fields, member->name);
		if (!value || !(member->kind == TEXT ? value_is_text(value) : value_is_number(value)))
			return false;
	}
	return true;
}

const struct scheduler_event *scheduler_event_of(const struct ctf_event *event)
{
	const char *domain = event->trace->metadata.domain;
	if (!domain || strcmp(domain, "kernel") != 0 || event->cpu == CTF_UNKNOWN)
		return NULL;
	for (const struct scheduler_event *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
		if (!strcmp(kind->name, event->class->name))
			return has_members(kind, event) ? kind : NULL;
	}
	return NULL;
}

static void put_members(struct buffer *out, const struct scheduler_event *kind, const struct ctf_event *event)
{
	size_t content = protobuf_open(out, kind->field);
	for (const struct member *member = kind->members; member->name; member++) {
		const struct ctf_value *value = value_named(event->fields, member->name);
		if (value && member->kind == TEXT)
			protobuf_text(out, member->field, value->text, value->size);
		else if (value)
			protobuf_number(out, member->field,
					value->number + (member->kind == PRIORITY ? PRIORITY_SHIFT : 0));
	}
	protobuf_close(out, content);
}

void scheduler_event_put(struct tracks *tracks, const struct scheduler_event *kind,
			 const struct ctf_event *event)
{
	struct buffer *out = &tracks->out;
	const struct ctf_value *previous =
		event->tid == CTF_UNKNOWN ? value_named(event->fields, "prev_tid") : NULL;
	size_t packet = tracks_open_packet(tracks, tracks->machines.items[event->trace->number]);
	size_t bundle = protobuf_open(out, PACKET_FTRACE_BUNDLE);
	protobuf_number(out, BUNDLE_CPU, event->cpu);
	size_t own = protobuf_open(out, BUNDLE_EVENT);
	protobuf_number(out, FTRACE_TIME, event->time);
	protobuf_number(out, FTRACE_TID, previous ? previous->number : (uint64_t)MAX(event->tid, 0));
	put_members(out, kind, event);
	protobuf_close(out, own);
	protobuf_close(out, bundle);
	protobuf_close(out, packet);
}
