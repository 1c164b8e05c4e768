#include "ctf/run.h"

#include "ctf/stream.h"

/* Fills in what all the events of a run have in common, unless it is there from the previous run. */
static void prepare(struct ctf_run *run, const struct ctf_event *taken)
{
	struct ctf_event model = *taken;
	const struct ctf_event *known = run->events;
	if (known->trace == model.trace && known->cpu == model.cpu && known->pid == model.pid &&
	    known->tid == model.tid)
		return;
	model.stream_context = model.context = &ctf_nothing;
	for (size_t i = 0; i < CTF_RUN_EVENTS; i++)
		run->events[i] = model;
}

bool ctf_run_fill(struct ctf_run *run, struct ctf_stream *stream, const struct ctf_event *taken)
{
	struct ctf_decoder *decoder = &stream->decoder;
	const struct ctf_short_header header = stream->short_header;
	if (!header.bits || (header.bits | decoder->position) % 8 || decoder->position > decoder->limit)
		return false;
	const struct ctf_timescale timescale = stream->timescale;
	const uint8_t *first = decoder->bytes + (decoder->position - decoder->first) / 8;
	const uint8_t *end = first + (decoder->limit - decoder->position) / 8;
	const uint8_t *at = first;
	uint64_t clock = stream->clock;
	size_t room = CTF_RUN_VALUES;
	struct ctf_event *event = run->events;
	for (struct ctf_value *values = run->values; event < run->events + CTF_RUN_EVENTS; event++) {
		uint64_t next_clock = clock;
		const struct ctf_recent_class *recent =
			ctf_stream_read_short_header(stream, &header, at, &next_clock);
		const struct ctf_plain *plain = recent ? recent->plain : NULL;
		/* Strings point into the window, which may move if the stream is fed from memory. */
		if (!plain || plain->count >= room || (plain->has_text && !stream->window.path))
			break;
		const uint8_t *after = ctf_plain_decode(plain, at + header.bits / 8, end, values);
		if (!after)
			break;
		if (at == first)
			prepare(run, taken);
		clock = next_clock;
		event->class = recent->class;
		event->time = ctf_timescale_apply(&timescale, clock);
		event->fields = values;
		values += plain->count + 1;
		room -= plain->count + 1;
		at = after;
	}
	stream->clock = clock;
	decoder->position += 8 * (uint64_t)(at - first);
	run->next = run->events;
	run->end = event;
	return at > first;
}
