/* A table as a traced program could leave it, between one harvest and the next. The trace must stay valid. */
#include "fuzz.h"
#include "session/aggregating/harvest.h"
#include "session/aggregating/rows.h"

/* The input is a run of these, each followed by bytes for the log. */
struct __attribute__((packed)) turn {
	uint32_t head;
	uint32_t seen;
	uint32_t offset;
	uint8_t size;
	uint8_t way;
};

enum {
	FLUSHES = 1,
	SPOILS_TAIL = 2,
};

static void add_events(struct catalog *catalog, struct arena *arena)
{
	static const struct aggregation aggregations[] = {
		{ .key_count = 0 },
		{ { "number" }, 1, { { "size", true, false } }, .measure_count = 1 },
		{ { "text", "list", "tid", "number" },
		  4,
		  { { "number", true, true }, { "size", true, true } },
		  .measure_count = 2 },
	};
	const struct field fields[] = {
		{ "number", type_optional(arena, type_integer(4, true)) },
		{ "text", type_optional(arena, type_string()) },
		{ "list", type_sequence(arena, type_integer(4, false)) },
		{ "size", type_integer(8, false) },
	};
	const struct event_description event = { "event", .fields = fields, .field_count = COUNT_OF(fields) };
	size_t source = catalog_add_source(catalog);
	for (size_t i = 0; i < COUNT_OF(aggregations); i++) {
		struct row_choice choice;
		REQUIRE(row_choose(&aggregations[i], &event, false, &choice));
		REQUIRE_OK(catalog_add(catalog, source, row_describe(&event, &choice, arena),
				       &(struct event_binding){ 0 }));
	}
	REQUIRE_OK(catalog_add(catalog, source, &event, &(struct event_binding){ 0 }));
}

static void take_turns(struct cursor input, struct harvest *harvest, const struct ring_reader *ring,
		       struct reading *reading)
{
	struct table *table = channel_table(ring->channel->header, ring->channel->geometry, 0);
	for (struct turn turn; cursor_read(&input, &turn, sizeof(turn));) {
		cursor_read(&input,
			    (uint8_t *)table + table_log_offset(TABLE_SMALLEST_SHIFT) +
				    (turn.offset & table_mask(TABLE_SMALLEST_SHIFT)),
			    turn.size);
		table->head = turn.head;
		table->seen = turn.seen;
		if (turn.way & SPOILS_TAIL)
			table->tail = table->open_from = turn.offset;
		harvest_close_due(harvest, turn.way & FLUSHES);
		REQUIRE_OK(harvest_table(harvest, ring, reading));
		/* What is remembered of a table is bounded by its size. */
		REQUIRE(ring->channel->tables[0].reported.count <= 1 << TABLE_SMALLEST_SHIFT >> 3);
	}
}

void fuzz(struct cursor input)
{
	struct channel_geometry geometry = { 1, 14, 12, CHANNEL_DISCARD,
					     .table_shift = TABLE_SMALLEST_SHIFT };
	struct trace_clock clock = { false, 1000000000 };
	scoped(arena_deinit) struct arena arena = { 0 };
	scoped(catalog_deinit) struct catalog catalog;
	struct channel *channel;
	catalog_init(&catalog, geometry);
	REQUIRE_OK(channel_create(geometry, &channel));
	catalog_add_channel(&catalog, channel);
	add_events(&catalog, &arena);
	scoped(harvest_deinit) struct harvest harvest = { .catalog = &catalog };
	harvest_begin(&harvest, clock, 0, 0);
	struct trace_output output = { .catalog = &catalog, .limit = UINT64_MAX };
	struct reading reading = { .output = &output, .clock = clock };
	uint64_t rows;
	struct ctf_sink *sink = fuzz_checking_sink(&rows);
	REQUIRE_OK(ctf_writer_create(sink, CTF_DOMAIN_USER,
				     &(struct ctf_clock){ "clock", clock.frequency, 0, 0 }, &output.writer));
	struct ring_reader ring;
	ring_reader_init(&ring, channel, 0, 0);
	take_turns(input, &harvest, &ring, &reading);
	vec_deinit(&reading.pool);
	ctf_writer_destroy(output.writer);
	REQUIRE_OK(sink->close(sink));
	REQUIRE(rows || !output.recorded);
}
