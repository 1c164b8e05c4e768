#include "analyze/stat/live.h"

#include "analyze/output.h"
#include "analyze/report/panel.h"
#include "base/quantity.h"

/* A span is wrong if one event is lost, so draining must not wait for a burst, or for debug information. */
#define BACKLOG_LIMIT (256 << 20)

struct live_tables {
	struct live_consumer consumer;
	struct table_writer *writer;
	struct panel panel;
	uint64_t damage_count;
	int64_t time; /* up to which the events have come */
	bool is_discarded;
};

static void note_flaws(const struct live_tables *live, const struct ctf_reader *reader)
{
	report_take_marks(tables_report(live->writer->tables), reader, live->damage_count);
}

static struct error *advance(struct live_tables *live, const struct ctf_reader *reader, int64_t time)
{
	live->time = MAX(live->time, time);
	if (time < live->writer->next)
		return NULL;
	note_flaws(live, reader);
	return table_writer_advance(live->writer, time);
}

static struct error *refresh(struct live_tables *live, const struct ctf_reader *reader)
{
	if (!panel_is_due(&live->panel))
		return NULL;
	scoped(buffer_deinit) struct buffer text = { 0 };
	note_flaws(live, reader);
	table_writer_print(live->writer, live->time, &text);
	return panel_draw(&live->panel, buffer_text(&text));
}

static struct error *consume(struct live_consumer *consumer, struct ctf_reader *reader, int64_t start,
			     int64_t until)
{
	struct live_tables *live = (struct live_tables *)consumer;
	if (until == INT64_MIN)
		return NULL;
	table_writer_begin(live->writer, start);
	for (const struct ctf_event *event;;) {
		if (error_report(ctf_reader_next(reader, until, &event))) {
			live->damage_count++;
			continue;
		}
		if (!event)
			break;
		TRY(advance(live, reader, event->time));
		tables_add(live->writer->tables, event, true);
	}
	if (until == INT64_MAX)
		return NULL;
	TRY(advance(live, reader, until));
	return refresh(live, reader);
}

static struct error *close_tables(struct live_consumer *consumer, const struct ctf_reader *reader)
{
	scoped_free struct live_tables *live = (struct live_tables *)consumer;
	panel_erase();
	if (live->is_discarded)
		return NULL;
	note_flaws(live, reader);
	TRY(table_writer_finish(live->writer, live->time));
	/* Only now are all the events known, those of libraries that were loaded late among them. */
	error_report(tables_check(live->writer->tables, reader));
	return NULL;
}

struct ctf_sink *live_tables_create(struct table_writer *writer, bool is_shared)
{
	struct live_tables *live = xalloc(1, sizeof(*live));
	*live = (struct live_tables){
		.consumer = { consume, close_tables, BACKLOG_LIMIT },
		.writer = writer,
		.panel =
			panel_for(writer->format == TABLE_TEXT && !writer->interval ? writer->descriptor : -1,
				  is_shared),
	};
	return live_create(&live->consumer);
}

void live_tables_discard(struct ctf_sink *sink)
{
	((struct live_tables *)live_consumer_of(sink))->is_discarded = true;
	error_drop(sink->close(sink));
}
