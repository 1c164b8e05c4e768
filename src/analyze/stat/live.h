/* Tables of a trace that is being recorded. On a terminal they are redrawn in place until the end. */
#pragma once

#include "analyze/live.h"
#include "analyze/stat/writer.h"

/*
 * The writer is open, and outlasts the sink. `is_shared` says that the traced command may print to the same
 * terminal. live_printer_join() gives the sinks of further traces.
 */
struct ctf_sink *live_tables_create(struct table_writer *writer, bool is_shared);
/* In place of close(), for a recording that never began. */
void live_tables_discard(struct ctf_sink *sink);
