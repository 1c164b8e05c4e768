#include "analyze/report/summary.h"

#include "analyze/output.h"
#include "analyze/report/panel.h"
#include "analyze/report/report.h"

struct summary {
	struct live_consumer consumer;
	struct report *report;
	struct report_style style;
	enum print_format format;
	int descriptor;
	uint64_t damage_count;
	bool is_discarded;
	struct panel panel;
};

static struct error *refresh(struct summary *summary, const struct ctf_reader *reader)
{
	if (!panel_is_due(&summary->panel))
		return NULL;
	scoped(buffer_deinit) struct buffer text = { 0 };
	report_take_marks(summary->report, reader, summary->damage_count);
	report_print_text(summary->report, summary->style, &text);
	return panel_draw(&summary->panel, buffer_text(&text));
}

static struct error *consume(struct live_consumer *consumer, struct ctf_reader *reader, int64_t start,
			     int64_t until)
{
	struct summary *summary = (struct summary *)consumer;
	report_set_start(summary->report, start, INT64_MIN);
	for (;;) {
		const struct ctf_event *event;
		if (error_report(ctf_reader_next(reader, until, &event)))
			summary->damage_count++;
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
	panel_erase();
	if (summary->is_discarded)
		return NULL;
	report_take_marks(report, reader, summary->damage_count);
	if (summary->format == PRINT_JSON)
		report_print_json(report, false, &out);
	else
		report_print_text(report, summary->style, &out);
	if (!output_write(&out, summary->descriptor))
		return error_system("cannot print the summary");
	/* Only now are all the events known, those of libraries that were loaded late among them. */
	error_report(report_check(report, reader));
	return NULL;
}

struct error *live_summary_create(const struct summary_options *options, struct ctf_sink **sink)
{
	scoped(report_destroy_at) struct report *report = report_create();
	TRY(report_group_by(report, options->aggregation));
	struct summary *summary = xalloc(1, sizeof(*summary));
	*summary = (struct summary){
		.consumer = { consume, close_summary, 0 },
		.report = take(report),
		.style = { output_wants_colour(options->descriptor), REPORT_DEFAULT_TOP },
		.format = options->format,
		.descriptor = options->descriptor,
		.panel = panel_for(options->format == PRINT_TEXT ? options->descriptor : -1,
				   options->is_shared),
	};
	*sink = live_create(&summary->consumer);
	return NULL;
}

void live_summary_discard(struct ctf_sink *sink)
{
	((struct summary *)live_consumer_of(sink))->is_discarded = true;
	error_drop(sink->close(sink));
}
