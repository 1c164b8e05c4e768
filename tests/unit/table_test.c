/* Hits go into a table by runtime/table.c, and come out of a trace as rows. Nothing may change on the way. */
#include "unit.h"

#include "analyze/live.h"
#include "analyze/values.h"
#include "runtime/table.h"
#include "session/aggregating/harvest.h"
#include "session/aggregating/rows.h"

#define KEYS 8192
#define OTHER KEYS

struct totals {
	uint64_t count;
	__int128 sum;
	int64_t min;
	int64_t max;
};

struct rig {
	struct live_consumer consumer;
	struct totals read[KEYS + 1];
	struct totals given[KEYS + 1];
	uint64_t rows;
	struct arena arena;
	struct catalog catalog;
	struct channel *channel;
	struct event_binding binding;
	struct row_shape shape;
	struct ctf_sink *sink;
	struct trace_output output;
	struct reading reading;
	struct harvest harvest;
	struct ring_reader ring; /* of the first lane that a thread without rseq takes */
};

static void add_to(struct totals *totals, struct totals more)
{
	totals->min = totals->count ? MIN(totals->min, more.min) : more.min;
	totals->max = totals->count ? MAX(totals->max, more.max) : more.max;
	totals->count += more.count;
	totals->sum += more.sum;
}

static struct error *read_rows(struct live_consumer *consumer, struct ctf_reader *reader, int64_t start,
			       int64_t until)
{
	struct rig *rig = (struct rig *)consumer;
	const struct ctf_event *event;
	(void)start;
	for (;; rig->rows++) {
		assert_ok(ctf_reader_next(reader, until, &event));
		if (!event)
			return NULL;
		const struct ctf_value *key = value_named(event->fields, "key");
		const struct ctf_value *numbers = value_named(event->fields, ROW_MEASURE_FIELD "0") + 1;
		assert_int_equal(row_bucket(numbers[1].number, true), row_bucket(numbers[2].number, true));
		add_to(&rig->read[key ? key->number : OTHER],
		       (struct totals){
			       value_named(event->fields, key ? ROW_COUNT_FIELD : ROW_OTHER_FIELD)->number,
			       (int64_t)numbers[0].number, (int64_t)numbers[1].number,
			       (int64_t)numbers[2].number });
	}
}

static struct error *stop_reading(struct live_consumer *consumer, const struct ctf_reader *reader)
{
	(void)consumer, (void)reader;
	return NULL;
}

static int set_up(void **state)
{
	static const struct aggregation aggregation = {
		{ "key" }, 1, { { "value", true, true } }, .measure_count = 1
	};
	struct rig *rig = *state = xalloc(1, sizeof(*rig));
	struct channel_geometry geometry = { 1, 14, 12, CHANNEL_DISCARD,
					     .table_shift = TABLE_SMALLEST_SHIFT };
	const struct field fields[] = { { "key", type_integer(4, false) },
					{ "value", type_integer(8, true) } };
	const struct event_description event = { "event", .fields = fields, .field_count = COUNT_OF(fields) };
	struct trace_clock clock = { false, 1000000000 };
	struct row_choice choice;
	catalog_init(&rig->catalog, geometry);
	assert_ok(channel_create(geometry, &rig->channel));
	catalog_add_channel(&rig->catalog, rig->channel);
	size_t source = catalog_add_source(&rig->catalog);
	catalog_switch(&rig->catalog, source, true);
	assert_true(row_choose(&aggregation, &event, false, &choice));
	rig->shape = choice.shape;
	assert_ok(catalog_add(&rig->catalog, source, row_describe(&event, &choice, &rig->arena),
			      &rig->binding));
	rig->consumer = (struct live_consumer){ .consume = read_rows, .close = stop_reading };
	rig->sink = live_create(&rig->consumer);
	rig->output.catalog = rig->harvest.catalog = &rig->catalog;
	rig->reading = (struct reading){ &rig->output, .clock = clock };
	assert_ok(ctf_writer_create(rig->sink, CTF_DOMAIN_USER,
				    &(struct ctf_clock){ "clock", clock.frequency, 0, 0 },
				    &rig->output.writer));
	harvest_begin(&rig->harvest, clock, 0, 0);
	ring_reader_init(&rig->ring, rig->channel, channel_ring_index(geometry, 1, 0), 0);
	return 0;
}

static int tear_down(void **state)
{
	scoped_free struct rig *rig = *state;
	ctf_writer_destroy(rig->output.writer);
	assert_ok(rig->sink->close(rig->sink));
	harvest_deinit(&rig->harvest);
	vec_deinit(&rig->reading.pool);
	catalog_deinit(&rig->catalog);
	arena_deinit(&rig->arena);
	return 0;
}

static struct table *table_of(const struct rig *rig)
{
	return channel_table(rig->channel->header, rig->channel->geometry, 1);
}

static void hit(struct rig *rig, uint32_t key, int64_t value)
{
	uint64_t row[16];
	struct ring_entry entry = { rig->channel->header,
				    rig->channel->geometry,
				    rig->binding.id,
				    .key = rig->binding.key,
				    .key_at = &rig->channel->header->keys[rig->binding.id],
				    .writer = WRITER(1, 1),
				    .payload = (uint8_t *)row,
				    .shape = rig->shape };
	row_begin((struct row *)row, rig->shape, entry.id, entry.writer);
	row_set((struct row *)row, rig->shape, 0, VALUE_OK, key);
	row_set((struct row *)row, rig->shape, 1, VALUE_OK, (uint64_t)value);
	row_end((struct row *)row, rig->shape, 0);
	table_add(&entry, NULL);
	add_to(&rig->given[key], (struct totals){ 1, value, value, value });
}

static void harvest(struct rig *rig, bool flushes)
{
	harvest_close_due(&rig->harvest, flushes);
	assert_ok(harvest_table(&rig->harvest, &rig->ring, &rig->reading));
	assert_ok(rig->sink->advance(rig->sink, UINT64_MAX));
}

static void assert_same(struct totals a, struct totals b)
{
	assert_int_equal(a.count, b.count);
	assert_true(a.sum == b.sum);
	assert_int_equal(a.min, b.min);
	assert_int_equal(a.max, b.max);
}

TEST(every_key_keeps_its_count_sum_and_bounds_through_many_laps_of_the_log)
{
	struct rig *rig = *state;
	uint64_t seed = 1;
	for (int i = 0; i < 100000; i++) {
		seed = hash_number(seed, 1);
		/* Some sums overflow, and some keys are rare. */
		int64_t value =
			seed % 16 ? (int64_t)(seed >> 8 & 7) * 1001 - 3000 : (int64_t)seed | INT64_MAX >> 1;
		hit(rig, (uint32_t)(seed >> 32) % (seed >> 16 & 7 ? 4 : KEYS), value);
		if (i % 200 == 0)
			harvest(rig, i % 10000 == 0);
	}
	harvest(rig, true);
	for (size_t key = 0; key <= KEYS; key++)
		assert_same(rig->read[key], rig->given[key]);
	assert_int_equal(rig->output.recorded, 100000);
	assert_true(table_of(rig)->tail > 5U << TABLE_SMALLEST_SHIFT && rig->rows < 30000);
}

TEST(a_full_table_counts_the_rest_as_other_and_a_late_key_still_gets_its_row)
{
	struct rig *rig = *state;
	for (uint32_t key = 1; key < KEYS; key++)
		hit(rig, key, key % 100);
	hit(rig, 1, 1);
	harvest(rig, false);
	/* The first hit after a harvest only shows that the rows can be freed. */
	hit(rig, 2, 2);
	harvest(rig, false);
	for (int i = 0; i < 1000; i++)
		hit(rig, 0, 7);
	harvest(rig, true);
	assert_same(rig->read[0], rig->given[0]);
	assert_same(rig->read[1], rig->given[1]);
	assert_in_range(rig->read[OTHER].count, KEYS / 2, KEYS);
	struct totals read = { 0 };
	struct totals given = { 0 };
	for (size_t key = 0; key <= KEYS; key++) {
		add_to(&read, rig->read[key]);
		add_to(&given, rig->given[key]);
	}
	assert_same(read, given);
}

TEST(a_hit_that_commits_after_its_row_was_read_is_reported_once)
{
	struct rig *rig = *state;
	struct row *row = (struct row *)((uint8_t *)table_of(rig) + table_log_offset(TABLE_SMALLEST_SHIFT));
	hit(rig, 5, 1000);
	harvest(rig, true);
	harvest(rig, true);
	assert_int_equal(table_of(rig)->tail, 0);
	assert_same(rig->read[5], rig->given[5]);

	/* These are the last stores of a section that began before the row was closed. */
	memcpy(row->words, (uint64_t[]){ 2001, 1000, 1001 }, 3 * sizeof(uint64_t));
	row->count = 2;
	rig->read[5] = (struct totals){ 0 };
	hit(rig, 6, 1);
	harvest(rig, true);
	harvest(rig, true);
	assert_same(rig->read[5], (struct totals){ 1, 1001, 1001, 1001 });
	assert_int_equal(table_of(rig)->tail, row_size(rig->shape, 0));
}

int main(void)
{
#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		WITH_RIG(every_key_keeps_its_count_sum_and_bounds_through_many_laps_of_the_log),
		WITH_RIG(a_full_table_counts_the_rest_as_other_and_a_late_key_still_gets_its_row),
		WITH_RIG(a_hit_that_commits_after_its_row_was_read_is_reported_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
