#include "session/user/stream_pool.h"

#include "base/map.h"

struct error *stream_pool_write(stream_pool *pool, struct ctf_writer *writer, const char *prefix,
				uint32_t cpu, struct ctf_packet packet)
{
	/* The one that ended last is taken, which leaves the others for packets that begin earlier. */
	struct pooled_stream *best = NULL;
	uint64_t group = hash_text(cpu, prefix);
	size_t count = 0;
	vec_for_each(pooled, pool) {
		count += pooled->group == group;
		if (pooled->group == group && (pooled->end <= packet.begin || !packet.size) &&
		    (!best || pooled->end > best->end))
			best = pooled;
	}
	if (!best) {
		scoped_free char *name = xformat("%s_programs%zu_%u", prefix, count, cpu);
		vec_push(pool,
			 (struct pooled_stream){ ctf_writer_add_stream(writer, name, cpu), .group = group });
		best = vec_last(pool);
	}
	packet.begin = MAX(packet.begin, best->end);
	best->end = packet.end = MAX(packet.begin, packet.end);
	packet.lost = best->lost += packet.lost;
	return ctf_stream_write(best->stream, &packet);
}
