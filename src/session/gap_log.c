#include "session/gap_log.h"

#include <string.h>

#define GAPS_LISTED 20

void gap_log_deinit(struct gap_log *log)
{
	gap_log_forget(log, log->gaps.count);
	vec_deinit(&log->gaps);
}

void gap_log_add(struct gap_log *log, uint64_t time, const char *reason)
{
	scoped_lock(&log->lock);
	vec_for_each(gap, &log->gaps) {
		if (!strcmp(gap->reason, reason))
			return;
	}
	if (log->gaps.count == GAPS_LISTED)
		reason = "there are more gaps, which are not listed";
	if (log->gaps.count <= GAPS_LISTED)
		vec_push(&log->gaps, (struct ctf_gap){ time, xstrdup(reason) });
}

void gap_log_write(struct gap_log *log, size_t *written, struct ctf_writer *writer)
{
	scoped_lock(&log->lock);
	for (; *written < log->gaps.count; ++*written) {
		struct ctf_gap gap = log->gaps.items[*written];
		gap.time = ctf_writer_time(writer, gap.time);
		ctf_note_gap(ctf_writer_notes(writer), &gap);
	}
}

void gap_log_forget(struct gap_log *log, size_t count)
{
	scoped_lock(&log->lock);
	for (size_t i = 0; i < count; i++)
		free((char *)log->gaps.items[i].reason);
	vec_remove_if(gap, &log->gaps, gap < log->gaps.items + count);
}

void gap_log_list(struct gap_log *log, string_list *reasons)
{
	scoped_lock(&log->lock);
	vec_for_each(gap, &log->gaps) {
		if (!string_list_has(reasons, gap->reason))
			vec_push(reasons, xstrdup(gap->reason));
	}
}
