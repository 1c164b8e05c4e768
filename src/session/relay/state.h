/* The state behind relay.h. The sinks and the sender thread share only what is marked as under the lock. */
#pragma once

#include "base/arena.h"
#include "base/lock.h"
#include "base/quantity.h"
#include "ctf/format.h"
#include "session/relay/link.h"
#include "session/relay/relay.h"

/* In the order in which the relay must learn of them. */
enum item_kind {
	ITEM_BEGIN,
	ITEM_PACKET,
	ITEM_WATERMARK,	 /* no event of the trace will be older than `value` */
	ITEM_CLOSE_NOTE, /* `value` says whether the trace is closed from here on */
	ITEM_END,
	ITEM_END_CHUNK, /* `value` is an enum relay_chunk_end */
};

struct relay_item {
	struct relay_item *next;
	enum item_kind kind;
	bool is_spent; /* it is not tried again on the next connection */
	struct relay_trace *trace;
	struct relay_stream *stream;
	uint64_t value; /* for a packet, the number of its events */
	size_t size;
	uint8_t packet[];
};

struct relay_queue {
	struct relay_item *first;
	struct relay_item *last;
	size_t size; /* in bytes */
};

/* How far a stream has got. */
struct stream_position {
	uint64_t packets; /* in its current file */
	uint64_t events;
	uint64_t lost;
};

struct relay_stream {
	struct relay_trace *trace;
	char *name;
	uint64_t number;
	uint32_t cpu;

	/* Under the lock. Each count of losses is from the stream's start. */
	uint64_t dropped;     /* for lack of room in the queue */
	uint64_t lost;	      /* the dropped events, and those that the recorder lost */
	uint64_t lost_queued; /* as of the last packet that was queued */
	uint64_t end;	      /* of the last packet, queued or not */

	/* For the sender only. On the relay a stream is a series of files, and each counts losses from 0. */
	bool is_known;
	bool has_file;
	uint64_t handle;
	uint64_t file_count;
	uint64_t file_end;    /* the time of its last packet */
	uint64_t beacon;      /* the time of its last beacon */
	uint64_t lost_before; /* in earlier files */
	uint64_t forfeited;   /* events that were on their way when a connection broke */
	uint64_t lost_taken;  /* as of the last packet taken from the queue, with `forfeited` */
	uint64_t taken_end;   /* that packet's time */
	struct stream_position sent;
	struct stream_position asked; /* what the relay is asked about, until it has that */
	struct stream_position confirmed;
	uint64_t is_pending; /* the relay's answer about `asked` */
};

typedef VEC(struct relay_stream *) stream_list;

struct relay_account {
	const char *folder;
	struct relay_counts counts;
};

struct relay_trace {
	struct ctf_sink sink;
	struct relay *relay;
	struct relay_trace_options options;
	struct relay_account *account;
	uint64_t chunk;

	/* Under the lock. */
	struct ctf_packet_start empty; /* set before it is first queued */
	struct buffer metadata;
	stream_list streams;
	uint64_t size;
	size_t watermarks_queued;

	/* For the sender only. */
	stream_list known;	   /* the streams that it has sent, and the pacer */
	struct relay_stream pacer; /* of a live session: see traces.c */
	uint64_t paced;		   /* the session's `files_opened` at the pacer's last packet */
	uint64_t watermark;
	uint64_t opened_count;
	uint8_t uuid[CTF_UUID_SIZE];
	char *path;
	uint64_t metadata_handle;
	size_t metadata_sent;
	bool is_marked_closed;
};

struct relay {
	struct relay_url url;
	struct relay_options options;
	int wake; /* an eventfd */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t references; /* the owner, and the sender */
	struct arena arena;
	VEC(struct relay_account *) accounts;
	struct relay_queue queue;
	struct relay_queue held; /* the next chunk's items, while this one's traces are closed */
	uint64_t newest_chunk;
	uint64_t queued_chunk; /* the one that the end of `queue` is in */
	uint64_t items_queued;
	uint64_t items_confirmed;
	uint64_t flush_target; /* someone waits for this many to be confirmed */
	struct error *failure; /* while there is no connection */
	char *last_break;
	bool is_connecting;
	bool must_retry;
	bool is_finished;
	_Atomic bool is_closed;
	bool allows_clear;
	char *path;

	/* For the sender only. */
	struct relay_link link;
	VEC(struct relay_trace *) traces; /* begun, and not ended */
	uint64_t items_sent;
	uint64_t chunk;
	bool has_chunk;
	VEC(uint64_t) open_metadata; /* ended traces' metadata files, left open to keep the chunk alive */
	time_t chunk_begin;
	size_t bytes_unchecked;
	bool has_delivered; /* the relay has confirmed some event on this connection */
	uint64_t files_opened;
	uint64_t watermark; /* the latest of any trace */
};

/* relay.c. Hold the lock for relay_enqueue() and relay_dequeue(). */
struct relay_item *relay_item_create(enum item_kind kind, struct relay_trace *trace, uint64_t value,
				     size_t size);
bool relay_has_room(struct relay_trace *trace, size_t size, bool waits);
void relay_enqueue(struct relay *relay, struct relay_item *item);
void relay_dequeue(struct relay *relay);
void relay_release(struct relay *relay);

/* sink.c */
void relay_trace_add_metadata(struct relay_trace *trace, const char *text, size_t size);
void relay_trace_destroy(struct relay_trace *trace);

/* sender.c */
struct error *sender_connect(struct relay *relay);
void *sender_main(void *argument);
struct error *sender_need_chunk(struct relay *relay);
/* Returns when the relay has every packet that was sent. */
struct error *sender_settle(struct relay *relay);

/* traces.c: the sender's work on one trace. */
struct error *trace_open(struct relay_trace *trace);
struct error *trace_send_packet(struct relay_item *item);
struct error *trace_send_watermark(struct relay_trace *trace, uint64_t time);
struct error *trace_send_close_note(struct relay_trace *trace, bool is_closed);
struct error *trace_end(struct relay_trace *trace);
void trace_ask_to_close(struct relay_link *link, uint64_t handle, uint64_t packets);
/* Call these before and after an exchange. The second returns whether the relay has all that was sent. */
void trace_ask_progress(struct relay_trace *trace);
bool trace_take_progress(struct relay_trace *trace);
/* After the connection broke: counts the events that the relay had not confirmed as lost. */
void trace_write_off(struct relay_trace *trace);
