/* A ring as a traced program could leave it, between one read and the next. The trace must stay valid. */
#include "fuzz.h"
#include "session/user/ring_reader.h"

#define RING_SHIFT 10
#define SUB_BUFFER_SHIFT 8

/* The input is the channel's mode, and then each of these followed by its bytes. */
struct __attribute__((packed)) turn {
	uint64_t head;
	uint64_t lost;
	uint16_t offset;
	uint8_t size;
	uint8_t way;
};

enum {
	WHOLE_SUB_BUFFERS = 1,
	KEEPS_NEWEST = 2,
	STOPS_EARLY = 4
};

static void add_events(struct catalog *catalog, struct arena *arena)
{
	const struct type *number = type_integer(4, false);
	const struct field members[] = { { "flag", type_bool() }, { "part", type_optional(arena, number) } };
	const struct type structure = { TYPE_STRUCT, .count = COUNT_OF(members),
					.members = arena_copy(arena, members, COUNT_OF(members),
							      sizeof(*members)) };
	const struct field options[] = { { "Number", number },
					 { "Texts", type_list(arena, type_optional(arena, type_string())) } };
	const struct type variant = { TYPE_VARIANT, 1, .count = COUNT_OF(options),
				      .members = arena_copy(arena, options, COUNT_OF(options),
							    sizeof(*options)) };
	const struct field fields[] = {
		{ "number", number },
		{ "text", type_optional(arena, type_string()) },
		{ "list", type_sequence(arena, number) },
		{ "struct", type_optional(arena, arena_copy(arena, &structure, 1, sizeof(structure))) },
		{ "variant", arena_copy(arena, &variant, 1, sizeof(variant)) },
	};
	const struct field *kept = arena_copy(arena, fields, COUNT_OF(fields), sizeof(*fields));
	size_t source = catalog_add_source(catalog);
	for (size_t count = 0; count <= COUNT_OF(fields); count++) {
		struct event_description event = { "event", .fields = kept, .field_count = count };
		REQUIRE_OK(catalog_add(catalog, source, arena_copy(arena, &event, 1, sizeof(event)),
				       &(struct event_binding){ 0 }));
	}
}

static void take_turns(struct cursor input, struct ring_reader *reader, struct reading *reading)
{
	for (struct turn turn; cursor_read(&input, &turn, sizeof(turn));) {
		size_t offset = turn.offset % (1 << RING_SHIFT);
		cursor_read(&input, (uint8_t *)reader->data + offset,
			    MIN(turn.size, (1 << RING_SHIFT) - offset));
		reader->ring->head = turn.head;
		reader->ring->lost = turn.lost;
		if (turn.way & KEEPS_NEWEST)
			ring_reader_keep_newest(reader, turn.offset);
		REQUIRE_OK(ring_reader_read(reader, reading, turn.way & WHOLE_SUB_BUFFERS,
					    turn.way & STOPS_EARLY ? turn.offset : UINT64_MAX));
	}
}

void fuzz(struct cursor input)
{
	static struct channel channel = { .geometry = { 1, RING_SHIFT, .sub_buffer_shift = SUB_BUFFER_SHIFT },
					  .stream_prefix = "ring" };
	size_t size = channel_data_offset(channel.geometry, 1);
	channel.geometry.mode = cursor_unsigned(&input, 1) % (CHANNEL_OVERWRITE + 1);
	channel.header = channel.header ?: aligned_alloc(1 << RING_SHIFT, size);
	memset(channel.header->rings, 0, size - sizeof(*channel.header));

	scoped(arena_deinit) struct arena arena = { 0 };
	scoped(catalog_deinit) struct catalog catalog;
	catalog_init(&catalog, channel.geometry);
	add_events(&catalog, &arena);
	scoped_free uint8_t *copy = xalloc(ring_reader_copy_size(channel.geometry), 1);
	struct trace_output output = { .catalog = &catalog, .limit = UINT64_MAX };
	struct reading reading = { .output = &output, .copy = copy, .latest = 1ULL << 40 };
	uint64_t read_back;
	struct ctf_sink *sink = fuzz_checking_sink(&read_back);
	REQUIRE_OK(ctf_writer_create(sink, CTF_DOMAIN_USER, &(struct ctf_clock){ "clock", 1000000000, 0, 0 },
				     &output.writer));
	struct ring_reader reader;
	ring_reader_init(&reader, &channel, 0, 0);
	take_turns(input, &reader, &reading);
	ctf_writer_destroy(output.writer);
	REQUIRE_OK(sink->close(sink));
	REQUIRE(read_back == output.recorded);
}
