#include "analyze/report/panel.h"

#include <stdatomic.h>
#include <sys/ioctl.h>

#include "analyze/output.h"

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

bool panel_is_possible(int descriptor)
{
	const char *terminal = getenv("TERM");
	return isatty(descriptor) && !(terminal && !strcmp(terminal, "dumb"));
}

static size_t rows_of(int descriptor)
{
	struct winsize size;
	return !ioctl(descriptor, TIOCGWINSZ, &size) && size.ws_row ? size.ws_row : USUAL_ROWS;
}

/* The region is reset in two ways, as some terminals ignore SCROLL_ALL and others do not tell their size. */
void panel_erase(struct buffer *out)
{
	int descriptor = atomic_exchange(&drawn_on, -1);
	if (descriptor >= 0)
		buffer_format(out, SAVE_CURSOR SCROLL_ROWS SCROLL_ALL RESTORE_CURSOR ERASE_BELOW,
			      rows_of(descriptor));
}

void panel_suspend(void)
{
	scoped(buffer_deinit) struct buffer out = { 0 };
	int descriptor = drawn_on;
	panel_erase(&out);
	output_write(&out, descriptor);
}

void panel_draw(const struct panel *panel, const char *text, struct buffer *out)
{
	panel_erase(out);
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
