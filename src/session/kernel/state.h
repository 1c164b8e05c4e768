/*
 * The recorder of the kernel, which drains one tracefs instance. Its thread drains all the time, since it
 * must see every thread start to know an event's process. Events for a later snapshot wait as finished
 * packets.
 */
#pragma once

#include "kernel/pages.h"
#include "kernel/places.h"
#include "session/kernel/contexts.h"
#include "session/kernel/sources.h"
#include "session/state.h"

enum kernel_membership {
	MEMBER_FOLLOWED = 1, /* it was listed for the pid filter, or born of one that was */
	MEMBER_UNFOLLOWED,   /* it is selected, but its own events may not get through */
	NO_MEMBER,
};

/* A rule's settings, as the draining needs them. */
struct kernel_settings {
	const struct kernel_context **contexts;
	size_t context_count;
	bool is_limited;
	struct selection selection;
	uint64_t hash;	      /* of the rule's settings */
	struct map processes; /* from a pid to an enum kernel_membership */
};

struct kernel_rule {
	/* Under the engine's lock. */
	struct kernel_subscriptions subscriptions;
	bool is_prepared;
	bool is_wanted;
	bool has_backtraces;
	const struct kernel_context **contexts;
	/* Under the recorder's lock too. */
	bool is_on;
	struct kernel_settings settings;
};

struct kept_packet {
	struct kept_packet *next;
	struct ctf_packet packet;
	uint64_t count;
	uint8_t bytes[];
};

/* One CPU's raw pages, and the CTF stream that they become. */
struct kernel_stream {
	uint32_t cpu;
	struct kernel_thread idle;
	struct kernel_pages pages;
	uint64_t kernel_lost; /* the kernel's count of losses, as last read */
	bool has_gaps;	      /* records were lost somewhere among those of this round */
	/* For backtraces.c: the same count, and when it was last seen to have risen. */
	uint64_t lost_when_checked;
	uint64_t loss_seen_at;

	struct ctf_packet packet; /* the one being filled; its `lost` is not kept up to date */
	uint64_t count;		  /* of its events */
	uint32_t pid;		  /* of the last event */
	uint32_t tid;
	uint64_t lost;

	struct kept_packet *oldest;
	struct kept_packet *newest;
	uint64_t kept_size;
	uint64_t kept_count;
	uint64_t overwritten; /* events in kept packets that newer ones have pushed out */

	struct ctf_stream_writer *writer; /* NULL until it has something */
	uint64_t reported;
	uint64_t before_stream; /* the losses that belong to earlier traces */
};

/* The record that is being handled. */
struct kernel_raw_hit {
	struct kernel_stream *stream;
	const struct kernel_source *source;
	struct kernel_record record;
};

struct kernel_recorder {
	/* Under the engine's lock. */
	struct kernel_sources sources;
	struct kernel_instance *instance;
	bool is_changed;
	bool is_tracing;
	bool writes_stacks;
	pid_list traced_pids; /* the processes that the kernel lets through */
	bool has_pid_filter;  /* otherwise it lets all through */

	/* Under the recorder's lock. */
	VEC(struct kernel_source *) by_id;
	VEC(struct kernel_stream) streams;
	struct kernel_threads threads;
	VEC(struct kernel_settings *) services; /* of the rules that have any, and so must hear of forks */
	struct kernel_filter_input current;
	struct kernel_raw_hit hit;
	struct kernel_places places; /* these two are set once a rule wants backtraces */
	struct kernel_format stack_format;
	bool is_recording;
	bool follows_all;      /* Sonde sees every thread start */
	uint32_t awaited_exec; /* unless 0, nothing is recorded until this process's exec */
	uint64_t drained_until;
	struct time_segment segment; /* of the timebase, for this round */
	uint64_t accepted;	     /* events put into packets */
	bool found_records;	     /* in the last round */
	uint8_t *event;		     /* room to build one event */
	VEC(const uint8_t *) starts;
	VEC(struct kernel_value) values;

	uint32_t own_pid;
	int must_wake; /* an eventfd */
};

/* rules.c */
struct error *kernel_rule_configure(struct engine_rule *rule, const struct rule_settings *settings);
void kernel_rules_silence(struct recorder *recorder);

/* switching.c */
void kernel_rules_apply(struct recorder *recorder);
/* An event probe is a trigger on another event, which removing the instance would not take off in order. */
void kernel_disable_probes(struct kernel_recorder *kernel);

/* backtraces.c: fails if the events of these subscriptions cannot have backtraces. */
struct error *kernel_prepare_backtraces(struct recorder *recorder, const struct kernel_subscriptions *of);

/* members.c: adds the processes that are selected now. */
void kernel_select(struct kernel_settings *settings);
void kernel_follow_cgroups(struct engine_rule *rule, const struct cgroup_changes *changes);
/* These need the recorder's lock. The first gives a rule new settings, and keeps what is still true. */
void kernel_adopt_settings(struct engine_rule *rule, const struct kernel_settings *settings);
bool kernel_is_member(struct kernel_settings *settings, uint32_t pid);
void kernel_note_fork(struct kernel_recorder *kernel, uint32_t parent, uint32_t child);

/* pid_filter.c */
/* Lets these processes through too, if there is a filter. */
struct error *kernel_widen_pid_filter(struct recorder *recorder, const pid_list *processes);
/* Tells the kernel to let through only these processes' events, or with NULL, all. */
struct error *kernel_set_pid_filter(struct recorder *recorder, pid_list *processes);
/* Calls `visit` for each thread that the kernel lets through. */
void kernel_each_traced_thread(struct recorder *recorder,
			       void (*visit)(struct recorder *, pid_t pid, pid_t tid));

/* The rest need the recorder's lock. */

/* drain.c: takes every record up to now. */
struct error *kernel_drain(struct recorder *recorder, bool flushes);
/* hit.c */
void kernel_hit(struct recorder *recorder, struct kernel_stream *stream, const struct kernel_source *source,
		struct kernel_record record, uint64_t time);
/* backtraces.c: writes the current hit's, and returns its size. `context` is the recorder. */
size_t kernel_put_backtrace(void *context, uint8_t *to, size_t depth);
/* dump.c: writes the state dump, for rules that have just been switched on. */
void kernel_dump(struct recorder *recorder);

/* streams.c */
void kernel_stream_deinit(struct kernel_stream *stream);
/* `bytes` are an event's context and fields, and may be changed. */
void kernel_stream_add(struct recorder *recorder, struct kernel_stream *stream, uint32_t id, uint8_t *bytes,
		       size_t size);
bool kernel_stream_is_due(const struct recorder *recorder, const struct kernel_stream *stream);
/* Ends the packet, and writes it to the trace or keeps it for later. */
struct error *kernel_stream_finish(struct recorder *recorder, struct kernel_stream *stream);
/* Writes the packets that were kept, and the last losses, to the trace. */
struct error *kernel_stream_flush(struct recorder *recorder, struct kernel_stream *stream);
/* Copies the newest kept events up to the trace's time `until`: `max_size` bytes at most, but at least one
 * packet. */
struct error *kernel_stream_copy(const struct recorder *recorder, const struct kernel_stream *stream,
				 struct ctf_writer *writer, uint64_t max_size, uint64_t until);
