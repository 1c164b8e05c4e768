/*
 * A file for each ring of each short-lived program would swamp the trace, but the packets of one CTF stream
 * may not overlap in time. So programs share streams: a packet goes into any that ended before it begins.
 */
#pragma once

#include "base/vec.h"
#include "ctf/writer.h"

struct pooled_stream {
	struct ctf_stream_writer *stream;
	uint64_t group; /* a hash of its prefix and CPU */
	uint64_t end;
	uint64_t lost;
};

/* It belongs to one writer, and is emptied when that goes. */
typedef VEC(struct pooled_stream) stream_pool;

/* The packet's `lost` counts only the losses that no earlier packet has told of. */
struct error *stream_pool_write(stream_pool *pool, struct ctf_writer *writer, const char *prefix,
				uint32_t cpu, struct ctf_packet packet);
