/* Text at the foot of a terminal, redrawn in place. The cursor stays above it, where other output goes on. */
#pragma once

#include "base/error.h"

/* There is one at a time. */
struct panel {
	int descriptor;
	bool is_shared;	    /* the command prints there too, and its output must scroll above the panel */
	uint64_t next_time; /* of drawing; UINT64_MAX for never */
	uint64_t due_since;
};

/* The panel is never due unless the descriptor is a terminal that can do it. */
struct panel panel_for(int descriptor, bool is_shared);
/* Whether it is time to make the text and draw it. Text that is slow to make is drawn less often. */
bool panel_is_due(struct panel *panel);
/* Text that does not fit is cut. A background job draws nothing. */
struct error *panel_draw(struct panel *panel, const char *text);
/* Gives the whole terminal back. Any thread may call it, as it must before this process stops. */
void panel_erase(void);
