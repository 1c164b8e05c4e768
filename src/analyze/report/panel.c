#include "analyze/report/panel.h"

#include <stdatomic.h>
#include <sys/ioctl.h>

#include "analyze/output.h"
#include "base/quantity.h"

#define REFRESH_PERIOD (500 * MILLISECOND)
#define DRAWING_SHARE 20 /* at most one part in this many of the time goes to drawing */
#define USUAL_ROWS 24
#define FREE_ROWS 3 /* above the panel */

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define SCROLL_ROWS "\033[1;%zur"
#define SCROLL_ALL "\033[r"
#define ERASE_BELOW "\033[J"
#define DOWN_OR_SCROLL "\033D"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static _Atomic int drawn_on = -1;

struct panel panel_for(int descriptor, bool is_shared)
{
	const char *terminal = getenv("TERM");
	bool is_possible = isatty(descriptor) && !(terminal && !strcmp(terminal, "dumb"));
	return (struct panel){ descriptor, is_shared,
			       is_possible ? monotonic_now() + REFRESH_PERIOD : UINT64_MAX, 0 };
}

bool panel_is_due(struct panel *panel)
{
	panel->due_since = monotonic_now();
	return panel->due_since >= panel->next_time;
}

static size_t rows_of(int descriptor)
{
	struct winsize size;
	return !ioctl(descriptor, TIOCGWINSZ, &size) && size.ws_row ? size.ws_row : USUAL_ROWS;
}

/* The region is reset in two ways, as some terminals ignore SCROLL_ALL and others do not tell their size. */
static void append_erasure(struct buffer *out)
{
	int descriptor = atomic_exchange(&drawn_on, -1);
	if (descriptor >= 0)
		buffer_format(out, SAVE_CURSOR SCROLL_ROWS SCROLL_ALL RESTORE_CURSOR ERASE_BELOW,
			      rows_of(descriptor));
}

void panel_erase(void)
{
	scoped(buffer_deinit) struct buffer out = { 0 };
	int descriptor = drawn_on;
	append_erasure(&out);
	output_write(&out, descriptor);
}

static void append_drawing(const struct panel *panel, const char *text, struct buffer *out)
{
	append_erasure(out);
	size_t rows = rows_of(panel->descriptor);
	pid_t foreground = tcgetpgrp(panel->descriptor);
	if (rows <= FREE_ROWS || (foreground > 0 && foreground != getpgrp()))
		return;
	size_t height = 0;
	const char *end = text;
	for (const char *next; height < rows - FREE_ROWS && (next = strchr(end, '\n'));
	     height++, end = next + 1)
		output_text(out, DOWN_OR_SCROLL);
	buffer_format(out, "\033[%zuA" SAVE_CURSOR, height);
	if (panel->is_shared)
		buffer_format(out, SCROLL_ROWS, rows - height);
	output_text(out, WRAP_OFF);
	for (size_t row = rows - height + 1; text < end; row++) {
		size_t length = strcspn(text, "\n");
		buffer_format(out, "\033[%zuH%.*s", row, (int)length, text);
		text += length + 1;
	}
	output_text(out, WRAP_ON RESTORE_CURSOR);
	drawn_on = panel->descriptor;
}

struct error *panel_draw(struct panel *panel, const char *text)
{
	scoped(buffer_deinit) struct buffer out = { 0 };
	append_drawing(panel, text, &out);
	panel->next_time =
		panel->due_since + MAX(REFRESH_PERIOD, DRAWING_SHARE * (monotonic_now() - panel->due_since));
	return output_write(&out, panel->descriptor) ? NULL : error_system("cannot print to the terminal");
}
