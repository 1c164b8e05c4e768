#include "base/progress.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/buffer.h"
#include "base/quantity.h"

#define INTERVAL (100 * MILLISECOND)
#define BAR_WIDTH 24
#define USUAL_COLUMNS 80

struct progress progress_begin(const char *label)
{
	const char *terminal = getenv("TERM");
	if (!isatty(STDERR_FILENO) || (terminal && !strcmp(terminal, "dumb")))
		return (struct progress){ 0 };
	uint64_t now = monotonic_now();
	return (struct progress){ .label = label, .began = now, .next_drawing = now + SECOND };
}

static bool is_in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return foreground > 0 && foreground != getpgrp();
}

static size_t terminal_columns(void)
{
	struct winsize size;
	return !ioctl(STDERR_FILENO, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

static void describe(struct buffer *line, double share, uint64_t elapsed)
{
	buffer_append_text(line, " [");
	for (int i = 0; i < BAR_WIDTH; i++)
		buffer_append_text(line, i < (int)(share * BAR_WIDTH) ? "#" : "-");
	buffer_format(line, "] %3d%%", (int)(share * 100));
	if (share >= 0.01)
		buffer_format(line, "  %.0f s left", (double)elapsed / SECOND * (1 - share) / share);
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
	uint64_t now = progress->label ? monotonic_now() : 0;
	if (!progress->label || now < progress->next_drawing)
		return;
	progress->next_drawing = now + INTERVAL;
	if (is_in_background())
		return;
	scoped(buffer_deinit) struct buffer line = { 0 };
	for (const char *at = progress->label; *at; at++)
		buffer_append(&line, *at >= ' ' && *at < 0x7f ? at : "?", 1);
	if (total)
		describe(&line, (double)MIN(done, total) / (double)total, now - progress->began);
	else
		buffer_format(&line, "  %" PRIu64 " s", (now - progress->began) / SECOND);
	/* A line that wrapped could not be erased, so cut off the start of the label if need be. */
	size_t excess = line.size - MIN(line.size, terminal_columns() - 1);
	say_in_passing(buffer_text(&line) + excess);
	progress->is_shown = true;
}

void progress_end(struct progress *progress)
{
	if (progress->is_shown)
		say_in_passing("");
	*progress = (struct progress){ 0 };
}
