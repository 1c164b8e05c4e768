#include "analyze/report/summary.h"

#include "analyze/output.h"
#include "analyze/report/panel.h"
#include "analyze/report/report.h"
#include "base/quantity.h"

#define REFRESH_PERIOD (500 * MILLISECOND)
#define DRAWING_SHARE 20 /* at most one part in this many of the time goes to drawing */

struct summary {
	struct live_consumer consumer;
	struct report *report;
	struct report_style style;
	enum print_format format;
	uint64_t damage_count;
	bool is_discarded;
	struct panel panel;
	uint64_t next_refresh; /* UINT64_MAX for never */
};

static struct error *write_out(const struct summary *summary, struct buffer *out)
{
	return output_write(out, summary->panel.descriptor) ? NULL : error_system("cannot print the summary");
}

/* A library that is loaded later may bring marks of its own, so this is done before each printing. */
static void mark_counts(struct report *report, const struct ctf_reader *reader)
{
	ctf_for_each_trace(trace, reader) {
		vec_for_each(class, &trace->metadata.events)
			report_mark_count(report, *class);
	}
}

static struct error *refresh(struct summary *summary, const struct ctf_reader *reader)
{
	uint64_t began = monotonic_now();
	if (began < summary->next_refresh)
		return NULL;
	scoped(buffer_deinit) struct buffer text = { 0 };
	scoped(buffer_deinit) struct buffer out = { 0 };
	mark_counts(summary->report, reader);
	report_print_text(summary->report, summary->style, &text);
	panel_draw(&summary->panel, buffer_text(&text), &out);
	summary->next_refresh = began + MAX(REFRESH_PERIOD, DRAWING_SHARE * (monotonic_now() - began));
	return write_out(summary, &out);
}

static struct error *consume(struct live_consumer *consumer, struct ctf_reader *reader, int64_t start,
			     int64_t until)
{
	struct summary *summary = (struct summary *)consumer;
	report_set_start(summary->report, start, INT64_MIN);
	for (;;) {
		const struct ctf_event *event;
		if (error_report(ctf_reader_next(reader, until, &event)))
			report_set_flaws(summary->report, ++summary->damage_count, 0, false);
		else if (event)
			report_add(summary->report, event, true);
		else
			return until == INT64_MAX ? NULL : refresh(summary, reader);
	}
}

static struct error *close_summary(struct live_consumer *consumer, const struct ctf_reader *reader)
{
	scoped_free struct summary *summary = (struct summary *)consumer;
	scoped(report_destroy_at) struct report *report = summary->report;
	scoped(buffer_deinit) struct buffer out = { 0 };
	panel_erase(&out);
	if (summary->is_discarded)
		return write_out(summary, &out);
	mark_counts(report, reader);
	if (summary->format == PRINT_JSON)
		report_print_json(report, &out);
	else
		report_print_text(report, summary->style, &out);
	TRY(write_out(summary, &out));
	/* Only now are all the events known, those of libraries that were loaded late among them. */
	error_report(report_check(report, reader));
	return NULL;
}

struct error *live_summary_create(const struct summary_options *options, struct ctf_sink **sink)
{
	scoped(report_destroy_at) struct report *report = report_create();
	if (options->grouped_by)
		TRY(report_group_by(report, options->grouped_by));
	bool is_live = options->format == PRINT_TEXT && panel_is_possible(options->descriptor);
	struct summary *summary = xalloc(1, sizeof(*summary));
	*summary = (struct summary){
		.consumer = { consume, close_summary },
		.report = take(report),
		.style = { output_wants_colour(options->descriptor), REPORT_DEFAULT_TOP },
		.format = options->format,
		.panel = { options->descriptor, options->is_shared },
		.next_refresh = is_live ? monotonic_now() + REFRESH_PERIOD : UINT64_MAX,
	};
	*sink = live_create(&summary->consumer);
	return NULL;
}

void live_summary_discard(struct ctf_sink *sink)
{
	((struct summary *)live_consumer_of(sink))->is_discarded = true;
	error_drop(sink->close(sink));
}
