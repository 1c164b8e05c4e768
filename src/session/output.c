#include "session/output.h"

#include "ctf/loads.h"

void output_catch_up(struct trace_output *output)
{
	const catalog_entries *entries = &output->catalog->entries;
	catalog_catch_up(output->catalog);
	if (!output->writer)
		return;
	for (; output->declared < entries->count; output->declared++)
		ctf_writer_declare(output->writer, (uint32_t)output->declared,
				   entries->items[output->declared].description);
	load_log_write(&output->catalog->loads, &output->noted, output->writer);
	gap_log_write(&output->catalog->gaps, &output->gaps_noted, output->writer);
	struct time_lead lead = timebase_lead(output->timebase);
	if (lead.end > output->lead_noted) {
		ctf_note_ahead(ctf_writer_notes(output->writer), ctf_writer_time(output->writer, lead.start),
			       lead.nanoseconds);
		output->lead_noted = lead.end;
	}
}
