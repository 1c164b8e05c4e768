/* Text at the foot of a terminal, redrawn in place. The cursor stays above it, where other output goes on. */
#pragma once

#include "base/buffer.h"

/* There is one at a time. */
struct panel {
	int descriptor;
	bool is_shared; /* the command prints there too, and its output must scroll above the panel */
};

/* Whether the descriptor is a terminal that can do it. */
bool panel_is_possible(int descriptor);
/* Each appends what to write. Text that does not fit is cut. A background job draws nothing. */
void panel_draw(const struct panel *panel, const char *text, struct buffer *out);
void panel_erase(struct buffer *out);
/* From any thread, before this process stops: gives the shell the whole terminal. */
void panel_suspend(void);
