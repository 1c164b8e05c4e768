/*
 * A table's writers are never stopped, and cannot be asked whether they are done. So rows are first closed,
 * and read at once. A hit that was under way may still add to one of them, and therefore each row's count and
 * sums are remembered, and the row is read again until a writer has shown that it knows of the closing. Only
 * what is new is reported, and only then is the room freed.
 *
 * A row has no time of its own. It gets that of its closing, which is made to fall on the right side of the
 * two moments that matter to a reader: the end of an interval, and a change in what a process has loaded.
 *
 * The traced program can write anything in a table at any moment. So each row is copied, and the copy is
 * checked as the event that it becomes. After one that fails, the rest of the closed rows are dropped.
 */
#include "session/aggregating/harvest.h"

#include <string.h>

#include "base/quantity.h"
#include "ctf/format.h"
#include "model/record.h"
#include "runtime/atomic.h"
#include "session/aggregating/rows.h"

/* A table is harvested once this part of its log is in use. Its index is then a third full at most. */
#define PRESSING_SHARE 4
/* Each closing makes the writers begin every row anew, so there are only enough for a live table. */
#define CLOSINGS_A_SECOND 4
#define PACKET_SIZE ((size_t)256 << 10)
/* A closed row changes once or twice at most. */
#define COPY_ATTEMPTS 16

struct row_kind {
	bool is_row; /* otherwise the id is that of an ordinary event */
	struct row_layout layout;
	uint32_t other_id; /* one more than that of its ROW_IS_OTHER rows, or 0 until there has been one */
};

static uint64_t present_time(const struct harvest *harvest)
{
	return timebase_convert(harvest->timebase, clock_read(harvest->clock));
}

/* When the interval that holds `time` ends. */
static uint64_t end_of_interval(const struct harvest *harvest, uint64_t time)
{
	if (!harvest->interval)
		return UINT64_MAX;
	uint64_t began = time - (time - harvest->start) % harvest->interval;
	return began + MIN(harvest->interval, UINT64_MAX - began);
}

void harvest_begin(struct harvest *harvest, struct trace_clock clock, uint64_t start, uint64_t interval)
{
	harvest->clock = clock;
	harvest->start = timebase_convert(harvest->timebase, start);
	harvest->interval = interval;
	harvest->interval_end = end_of_interval(harvest, harvest->start);
}

void harvest_deinit(struct harvest *harvest)
{
	vec_deinit(&harvest->kinds);
	arena_deinit(&harvest->arena);
	buffer_deinit(&harvest->packet);
}

static uint64_t log_size(const struct channel *channel)
{
	return (uint64_t)1 << channel->geometry.table_shift;
}

/* With the catalog's lock. A head that no writer can have stored is left for take_marks() to find. */
static void close_table(const struct channel *channel, size_t index, uint64_t time)
{
	struct table *table = channel_table(channel->header, channel->geometry, index);
	struct table_reader *reader = &channel->tables[index];
	uint64_t head = load(&table->head);
	if (head <= reader->open_from || head - load(&reader->tail) > log_size(channel) ||
	    head % sizeof(uint64_t))
		return;
	reader->open_from = head;
	store(&table->open_from, head);
	vec_push(&reader->marks, (struct table_mark){ head, time });
}

static void close_tables(const struct channel *channel, uint64_t time)
{
	for (size_t i = 0; channel->tables && i < channel_ring_count(channel->geometry); i++) {
		close_table(channel, i, time);
		store(&channel->tables[i].is_due, true);
	}
}

static void close_all(struct catalog *catalog, uint64_t time)
{
	vec_for_each(channel, &catalog->channels)
		close_tables(*channel, time);
	vec_for_each(channel, &catalog->programs)
		close_tables(*channel, time);
}

/* With the catalog's lock: gives an interval that has ended its rows, and returns the time. */
static uint64_t catch_up_with_time(struct harvest *harvest)
{
	uint64_t now = present_time(harvest);
	if (now >= harvest->interval_end) {
		close_all(harvest->catalog, harvest->interval_end - 1);
		harvest->interval_end = end_of_interval(harvest, now);
	}
	return now;
}

void harvest_close_due(struct harvest *harvest, bool closes_all)
{
	if (!harvest->clock.frequency)
		return;
	scoped_lock(&harvest->catalog->lock);
	uint64_t now = catch_up_with_time(harvest);
	if (!closes_all && now - harvest->closed_at < SECOND / CLOSINGS_A_SECOND)
		return;
	close_all(harvest->catalog, now);
	harvest->closed_at = now;
}

void harvest_close_channel(struct harvest *harvest, const struct channel *channel)
{
	if (!channel->tables)
		return;
	scoped_lock(&harvest->catalog->lock);
	close_tables(channel, catch_up_with_time(harvest));
}

void harvest_close_before_loads(struct harvest *harvest)
{
	harvest_close_due(harvest, load(&harvest->catalog->loads.has_addresses));
}

uint64_t harvest_time_left(struct harvest *harvest)
{
	if (!harvest->interval)
		return UINT64_MAX;
	scoped_lock(&harvest->catalog->lock);
	uint64_t now = present_time(harvest);
	return harvest->interval_end - MIN(now, harvest->interval_end);
}

/* One reading of one table's closed rows. */
struct pass {
	struct harvest *harvest;
	struct reading *reading;
	const struct ring_reader *ring;
	struct table_reader *reader;
	struct table *table;
	uint64_t end; /* of the closed rows */
	table_marks marks;
	struct ctf_packet packet; /* whose events are in the harvest's buffer */
	uint64_t hits;		  /* that those stand for */
};

static void pass_deinit(struct pass *pass)
{
	vec_deinit(&pass->marks);
}

/* NULL unless rows can have that id. */
static struct row_kind *kind_of(struct harvest *harvest, uint32_t id)
{
	if (id >= harvest->catalog->entries.count)
		return NULL;
	while (harvest->kinds.count <= id)
		vec_push(&harvest->kinds, NULL);
	struct row_kind **kind = &harvest->kinds.items[id];
	if (!*kind) {
		*kind = arena_new(&harvest->arena, struct row_kind);
		(*kind)->is_row =
			row_layout_of(harvest->catalog->entries.items[id].description, &(*kind)->layout);
	}
	return (*kind)->is_row ? *kind : NULL;
}

/* Returns the kind of the row, or NULL if no whole row lies there. */
static struct row_kind *copy_row(const struct pass *pass, uint64_t position, struct row *copy)
{
	unsigned shift = pass->ring->channel->geometry.table_shift;
	const struct row *row = (const struct row *)((const uint8_t *)pass->table + table_log_offset(shift) +
						     (position & table_mask(shift)));
	uint64_t tag = load(&row->tag);
	struct row_kind *kind = kind_of(pass->harvest, ROW_ID(tag));
	size_t size = kind ? row_size(kind->layout.shape, ROW_BYTES(tag)) : 0;
	if (!kind || size > TABLE_ROW_LIMIT || size > pass->end - position)
		return NULL;
	for (int attempt = 0; attempt < COPY_ATTEMPTS; attempt++) {
		*copy = (struct row){ tag, load(&row->count) };
		memcpy(copy->words, row->words, size - sizeof(*row));
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (load(&row->count) == copy->count)
			return kind;
	}
	return NULL;
}

/*
 * Leaves in the row only what has been added since it was last read, in the copy of the measures that its new
 * count chooses. `reported` is its count and sums of that time, and is brought up to date. False if the row
 * makes no sense.
 */
static bool keep_what_is_new(struct row *row, struct row_shape shape, uint64_t *reported)
{
	const uint64_t *now = row->words + row_measures_at(shape, row->count);
	if (!row->count || row->count < reported[0] || row->count > INT64_MAX)
		return false;
	row->count -= reported[0];
	reported[0] += row->count;
	for (unsigned measure = 0; measure < shape.measure_count; measure++) {
		unsigned at = row_measure_at(shape, measure);
		uint64_t *kept = row->words + row_measures_at(shape, row->count) + at;
		kept[0] = now[at] - reported[1 + measure];
		reported[1 + measure] += kept[0];
		if (!row_has_histogram(shape, measure) || !row->count)
			continue;
		kept[1] = row->count == 1 ? kept[0] : now[at + 1];
		kept[2] = row->count == 1 ? kept[0] : now[at + 2];
		uint64_t bucket = row->words[row_bucket_at(shape, measure)];
		bool is_signed = shape.signs >> measure & 1;
		if (kept[1] > kept[2] || row_bucket(kept[1], is_signed) != bucket ||
		    row_bucket(kept[2], is_signed) != bucket)
			return false;
	}
	return true;
}

static void append_status(struct buffer *event, enum value_status status)
{
	buffer_append(event, &(uint8_t){ (uint8_t)status }, 1);
}

/* Appends the fields that rows.c describes. */
static void append_fields(struct buffer *event, const struct row *row, const struct row_layout *layout)
{
	struct row_shape shape = layout->shape;
	bool has_keys = !(row->tag & ROW_IS_OTHER);
	buffer_append(event, &row->words[row_bytes_at(shape)], has_keys ? ROW_BYTES(row->tag) : 0);
	buffer_append(event, &row->count, sizeof(row->count));
	for (unsigned i = 0; has_keys && i < shape.word_count; i++) {
		const uint64_t *word = &row->words[row_word_at(shape, i)];
		bool is_missing = row->tag & ROW_LACKS_WORD(i);
		append_status(event,
			      is_missing ? MIN(MAX(*word, VALUE_BAD_ADDRESS), VALUE_STATUS_COUNT) : VALUE_OK);
		buffer_append(event, word, is_missing ? 0 : layout->word_sizes[i]);
	}
	for (unsigned i = 0; i < shape.measure_count; i++) {
		bool is_missing = row->tag & ROW_LACKS_MEASURE(i);
		size_t count = is_missing ? 0 : row_measure_at(shape, i + 1) - row_measure_at(shape, i);
		append_status(event, is_missing ? VALUE_UNSUPPORTED : VALUE_OK);
		buffer_append(event,
			      row->words + row_measures_at(shape, row->count) + row_measure_at(shape, i),
			      count * sizeof(uint64_t));
	}
}

/* Declares the event for a kind's ROW_IS_OTHER rows, if that has not been done. */
static bool declare_other(struct pass *pass, struct row_kind *kind, uint32_t id)
{
	struct harvest *harvest = pass->harvest;
	const struct catalog_entry *entry = &harvest->catalog->entries.items[id];
	struct event_binding binding;
	if (kind->other_id)
		return true;
	struct event_description other =
		row_describe_other(entry->description, &kind->layout, &harvest->arena);
	if (error_drop(catalog_add(harvest->catalog, entry->source, &other, &binding)))
		return false;
	kind->other_id = binding.id + 1;
	output_catch_up(pass->reading->output);
	return true;
}

/* Adds the row to the packet. False, with nothing added, if it is no such event. */
static bool add_event(struct pass *pass, const struct row *row, struct row_kind *kind, uint64_t time)
{
	struct buffer *bytes = &pass->harvest->packet;
	struct row_shape shape = kind->layout.shape;
	bool is_other = row->tag & ROW_IS_OTHER;
	if (is_other && !declare_other(pass, kind, ROW_ID(row->tag)))
		return false;
	time = MAX(time, pass->packet.end);
	uint64_t writer = shape.writer == ROW_OF_ANYBODY ? 0 : row->words[row_key_at(shape)];
	struct record_long header = { RECORD_LONG, WRITER_PID(writer) ?: CTF_UNKNOWN_PROCESS,
				      WRITER_TID(writer), is_other ? kind->other_id - 1 : ROW_ID(row->tag),
				      time };
	if (WRITER_PID(writer) && !channel_believes_pid(pass->ring->channel, header.pid))
		return false;
	size_t start = bytes->size;
	buffer_append(bytes, &header, sizeof(header));
	append_fields(bytes, row, &kind->layout);
	struct catalog_entry *entry = &pass->harvest->catalog->entries.items[header.id];
	struct cursor fields =
		cursor_over(bytes->bytes + start + sizeof(header), bytes->size - start - sizeof(header));
	bool is_whole;
	if (!catalog_skip_event(entry, &fields, &is_whole) || cursor_left(&fields)) {
		bytes->size = start;
		return false;
	}
	entry->count += row->count;
	pass->hits += row->count;
	pass->packet.begin = pass->packet.count++ ? pass->packet.begin : time;
	pass->packet.end = time;
	return true;
}

static struct error *write_packet(struct pass *pass)
{
	struct buffer *bytes = &pass->harvest->packet;
	struct trace_output *output = pass->reading->output;
	struct ctf_packet packet = pass->packet;
	uint64_t hits = pass->hits;
	packet.events = bytes->bytes + CTF_PACKET_HEADROOM;
	packet.size = bytes->size - CTF_PACKET_HEADROOM;
	bytes->size = CTF_PACKET_HEADROOM;
	pass->packet.count = pass->hits = 0;
	output->recorded += hits;
	if (!packet.count || !output->writer)
		return NULL;
	struct error *error =
		stream_pool_write(&pass->reading->pool, output->writer, "rows", pass->ring->cpu, packet);
	output->unwritten += error ? hits : 0;
	return error;
}

/* Gives the writers the room before the position, and forgets that many of the reported numbers. */
static void free_rows(const struct pass *pass, uint64_t position, size_t forgotten)
{
	struct table_reader *reader = pass->reader;
	reader->reported.count -= forgotten;
	if (reader->reported.count)
		memmove(reader->reported.items, reader->reported.items + forgotten,
			reader->reported.count * sizeof(uint64_t));
	store(&reader->tail, position);
	store(&pass->table->tail, position);
}

static struct error *read_rows(struct pass *pass)
{
	struct table_reader *reader = pass->reader;
	/* The rows before this have had their last hit, provided that it is read before they are. */
	uint64_t final = load(&pass->table->seen);
	uint64_t position = reader->tail;
	uint64_t freed = position;
	size_t forgotten = 0;
	const struct table_mark *mark = pass->marks.items;
	uint64_t copy[TABLE_ROW_LIMIT / sizeof(uint64_t)];
	struct row *row = (struct row *)copy;
	struct error *error = NULL;
	for (size_t at = 0; position < pass->end && !error;) {
		struct row_kind *kind = copy_row(pass, position, row);
		size_t numbers = kind ? 1U + kind->layout.shape.measure_count : 0;
		while (reader->reported.count < at + numbers)
			vec_push(&reader->reported, 0);
		while (mark->position <= position)
			mark++;
		if (!kind || !keep_what_is_new(row, kind->layout.shape, reader->reported.items + at) ||
		    (row->count && !add_event(pass, row, kind, mark->time))) {
			reading_note_damage(pass->reading);
			freed = pass->end;
			forgotten = reader->reported.count;
			break;
		}
		position += row_size(kind->layout.shape, ROW_BYTES(row->tag));
		at += numbers;
		if (position <= final) {
			freed = position;
			forgotten = at;
		}
		if (pass->harvest->packet.size >= PACKET_SIZE)
			error = write_packet(pass);
	}
	free_rows(pass, freed, forgotten);
	return error ?: write_packet(pass);
}

/*
 * Closes a table that is filling, and takes over its marks. Returns whether the table's positions are sound.
 * Those that the program has written over are put right, or the table would be of no use from then on.
 */
static bool take_marks(struct pass *pass, size_t index)
{
	const struct channel *channel = pass->ring->channel;
	struct table_reader *reader = pass->reader;
	scoped_lock(&pass->harvest->catalog->lock);
	uint64_t head = load(&pass->table->head);
	bool is_sound = head >= reader->open_from && head - reader->tail <= log_size(channel) &&
			head % sizeof(uint64_t) == 0;
	if (!is_sound)
		store(&pass->table->head, reader->open_from);
	if (load(&pass->table->open_from) != reader->open_from || load(&pass->table->tail) != reader->tail) {
		store(&pass->table->open_from, reader->open_from);
		store(&pass->table->tail, reader->tail);
		is_sound = false;
	}
	if (head - reader->open_from >= log_size(channel) / PRESSING_SHARE)
		close_table(channel, index, catch_up_with_time(pass->harvest));
	/* Rows that were read before have a last hit to report, or can be freed. */
	bool looks_again = reader->is_due || load(&pass->table->seen) > reader->tail;
	if (!reader->marks.count && reader->tail < reader->open_from && looks_again)
		vec_push(&reader->marks,
			 (struct table_mark){ reader->open_from, present_time(pass->harvest) });
	store(&reader->is_due, false);
	pass->end = reader->open_from;
	pass->marks = reader->marks;
	reader->marks = (table_marks){ 0 };
	return is_sound;
}

struct error *harvest_table(struct harvest *harvest, const struct ring_reader *ring, struct reading *reading)
{
	const struct channel *channel = ring->channel;
	size_t index = channel_ring_index(channel->geometry, ring->lane, ring->cpu);
	if (!channel->tables || (channel->mapping && guarded_is_broken(channel->mapping)))
		return NULL;
	scoped(pass_deinit) struct pass pass = { harvest, reading, ring, &channel->tables[index],
						 .table = channel_table(channel->header, channel->geometry,
									index) };
	/* Most tables are idle, or have a few rows that take every hit. */
	if (!load(&pass.reader->is_due) &&
	    load(&pass.table->head) - pass.reader->tail < log_size(channel) / PRESSING_SHARE)
		return NULL;
	if (!take_marks(&pass, index))
		reading_note_damage(reading);
	if (!pass.marks.count)
		return NULL;
	output_catch_up(reading->output);
	harvest->packet.size = 0;
	memset(buffer_reserve(&harvest->packet, CTF_PACKET_HEADROOM), 0, CTF_PACKET_HEADROOM);
	harvest->packet.size = CTF_PACKET_HEADROOM;
	return read_rows(&pass);
}
