/* Prints a trace while it is being recorded, exactly as `sonde view` would print it later. */
#pragma once

#include "ctf/reader.h"
#include "ctf/writer.h"

enum print_format {
	PRINT_TEXT,
	PRINT_JSON,
};

struct error *print_format_parse(const char *name, enum print_format *format);

/* Takes the events of a recording. One embeds this as its first member. */
struct live_consumer {
	/* Reads all events up to a time. `start` is when the traces began. */
	struct error *(*consume)(struct live_consumer *consumer, struct ctf_reader *reader, int64_t start,
				 int64_t until);
	/* After the last event. Frees the consumer. */
	struct error *(*close)(struct live_consumer *consumer, const struct ctf_reader *reader);
	/* Unless 0, it runs in a thread of its own, and may fall behind by this many bytes of packets. */
	size_t backlog_limit;
};

/* A sink that merges the streams by time, and hands them over at each advance() and at close(). */
struct ctf_sink *live_create(struct live_consumer *consumer);
struct live_consumer *live_consumer_of(const struct ctf_sink *sink);

/*
 * A sink that merges the streams by time, and writes to `descriptor` all events up to each advance(), and the
 * rest at close(). When the reader has gone, those fail with `number` EPIPE.
 */
struct ctf_sink *live_printer_create(int descriptor, enum print_format format);
/* Returns a sink for one more trace, whose events are merged with those of `other`. Call it before using
 * either. Each sink may be used by a thread of its own, until the first is closed. */
struct ctf_sink *live_printer_join(struct ctf_sink *other);
