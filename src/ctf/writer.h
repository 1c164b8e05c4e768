/* Writes a CTF 1.8 trace: its metadata, and packets of events in the form of model/record.h. Not thread-safe.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/type.h"

struct ctf_packet_start;

/* Where the bytes of a trace go. A sink embeds this as its first member. */
struct ctf_sink {
	/* Whole declarations, which come before any packet that needs them. */
	struct error *(*append_metadata)(struct ctf_sink *sink, const char *text, size_t size);
	/* One whole packet. Streams are numbered from 0 as they first appear, and `name` suits a file. */
	struct error *(*append_packet)(struct ctf_sink *sink, size_t stream, const char *name,
				       const void *packet, size_t size, uint64_t event_count);
	/* Promises that no event older than this clock value is expected. One that still comes is kept. */
	struct error *(*advance)(struct ctf_sink *sink, uint64_t time);
	/* Completes the output and frees the sink. */
	struct error *(*close)(struct ctf_sink *sink);
	/* May be NULL. It is called first, with an empty packet of this trace, dated at the trace's start. */
	void (*begin)(struct ctf_sink *sink, const struct ctf_packet_start *empty);
	/* May be NULL. Marks the trace as holding every event and loss, or unmarks it before more are
	 * added. */
	struct error *(*mark_closed)(struct ctf_sink *sink, bool is_closed);
};

/*
 * Creates a folder, and a sink that fills it. Fails if it cannot be written, or holds a trace already (the
 * error's `number` is then EEXIST). If it holds other files, the trace goes in a subfolder. The folder may be
 * renamed meanwhile. After a failed write, as on a full disk, each file ends at a whole packet and the trace
 * still opens.
 */
struct error *ctf_folder_create(const char *path, struct ctf_sink **sink);

enum ctf_version {
	CTF_VERSION_1_8,
	CTF_VERSION_2,
};

/* Takes the names of LTTng's --trace-format. */
struct error *ctf_version_parse(const char *name, enum ctf_version *version);
/* Call it before anything is written. Without it, a folder has CTF 1.8. */
void ctf_folder_choose_version(struct ctf_sink *sink, enum ctf_version version);
/* The first, before anything is written, keeps a copy of the metadata. The second writes the file from it. */
void ctf_folder_keep_metadata(struct ctf_sink *sink);
struct error *ctf_folder_rewrite_metadata(struct ctf_sink *sink);
/* Makes the error that says that `path` already holds a trace. */
struct error *ctf_folder_refusal(const char *path);
/*
 * Before the first packet: splits each stream into files NAME_N of `size` bytes at most (or of one packet, if
 * that is larger), and keeps only the newest `count` of them unless that is 0.
 */
void ctf_folder_limit(struct ctf_sink *sink, uint64_t size, uint64_t count);
/* The bytes of packets written so far. Any thread may ask. */
uint64_t ctf_folder_written(const struct ctf_sink *sink);
/* In place of close(): removes the files and folders that this sink created. */
void ctf_folder_discard(struct ctf_sink *sink);

struct ctf_clock {
	const char *description;
	uint64_t frequency;
	/* One instant, which is also when the trace starts: by this clock, and in nanoseconds since 1970. */
	uint64_t start_value;
	uint64_t start_wall_ns;
};

enum ctf_domain {
	CTF_DOMAIN_USER,
	CTF_DOMAIN_KERNEL,
	CTF_DOMAIN_COUNT,
};

struct ctf_writer;
struct ctf_stream_writer;

/* The caller keeps the sink, and closes it after destroying the writer. */
struct error *ctf_writer_create(struct ctf_sink *sink, enum ctf_domain domain, const struct ctf_clock *clock,
				struct ctf_writer **writer);
void ctf_writer_destroy(struct ctf_writer *writer);
/* Declarations are gathered, and reach the sink before the next packet or at ctf_writer_flush(). */
void ctf_writer_declare(struct ctf_writer *writer, uint32_t id, const struct event_description *event);
/* Where to append the notes of ctf/loads.h, which go with the declarations. */
struct buffer *ctf_writer_notes(struct ctf_writer *writer);
/* For a trace whose clock is not the one that stamps events: the second function then calls `convert`. */
void ctf_writer_set_conversion(struct ctf_writer *writer, uint64_t (*convert)(void *context, uint64_t tick),
			       void *context);
uint64_t ctf_writer_time(const struct ctf_writer *writer, uint64_t tick);
/* The bytes that the sink has been given. */
uint64_t ctf_writer_size(const struct ctf_writer *writer);
struct error *ctf_writer_flush(struct ctf_writer *writer);
/* Flushes, then calls the sink's mark_closed(). Readers call a trace without that mark incomplete. */
struct error *ctf_writer_mark_closed(struct ctf_writer *writer, bool is_closed);
/* The writer owns the stream. */
struct ctf_stream_writer *ctf_writer_add_stream(struct ctf_writer *writer, const char *name, uint32_t cpu);

/* ctf_stream_write() may write over this many bytes before a packet's events. */
#define CTF_PACKET_HEADROOM 128

struct ctf_packet {
	uint8_t *events; /* the first has a long header */
	size_t size;	 /* may be 0, to report a loss */
	uint64_t begin;	 /* no earlier than the end of the stream's previous packet */
	uint64_t end;
	uint64_t lost;	/* events lost in this stream so far: all before this packet's first event */
	uint64_t count; /* of its events */
};

struct error *ctf_stream_write(struct ctf_stream_writer *stream, const struct ctf_packet *packet);
