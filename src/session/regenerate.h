/* Gives a recorder's trace again what it got at its start, as `sonde regenerate` asks. */
#pragma once

#include "session/recorder.h"

/* Its sink must be a folder that keeps its metadata (ctf/writer.h). */
struct error *recorder_rewrite_metadata(struct recorder *recorder);
/* Repeats the kernel's state dump for the rules that take it. User space has none. */
void recorder_dump_state(struct recorder *recorder);
