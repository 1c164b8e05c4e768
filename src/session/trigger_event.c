#include "session/trigger_event.h"

#include "model/record.h"

struct error *trigger_event_declare(struct recorder *recorder, const struct hit *hit, uint32_t *id)
{
	struct event_description event = *hit->event;
	struct event_binding binding;
	event.name = "sonde:trigger";
	event.entry_field_count = 0;
	if (!recorder->has_trigger_source)
		recorder->trigger_source = catalog_add_source(&recorder->catalog);
	recorder->has_trigger_source = true;
	TRY(catalog_add(&recorder->catalog, recorder->trigger_source, &event, &binding));
	*id = binding.id;
	return NULL;
}

/* The event has a stream to itself, since its time is in no ring's order. */
struct error *trigger_event_write(const struct recorder *recorder, struct ctf_writer *writer, uint32_t id,
				  const struct hit *hit)
{
	struct record_long header = { RECORD_LONG, hit->pid, hit->tid, id,
				      ctf_writer_time(writer, hit->tick) };
	scoped_free char *name = xformat("%s_trigger_%u", recorder->name, hit->cpu);
	scoped_free uint8_t *bytes = xalloc(CTF_PACKET_HEADROOM + sizeof(header) + hit->size, 1);
	uint8_t *event = bytes + CTF_PACKET_HEADROOM;
	memcpy(mempcpy(event, &header, sizeof(header)), hit->values, hit->size);
	return ctf_stream_write(
		ctf_writer_add_stream(writer, name, hit->cpu),
		&(struct ctf_packet){ event, sizeof(header) + hit->size, header.time, header.time, 0, 1 });
}
