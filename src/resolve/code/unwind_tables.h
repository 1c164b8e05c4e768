/* Reads .eh_frame, and the exception tables that it points at. */
#pragma once

#include "arch/code_description.h"

#define UNWIND_SIZE_UNKNOWN UINT64_MAX

/* Where the .eh_frame_hdr at `header` says that .eh_frame is, or 0. */
uint64_t unwind_tables_locate(const struct code_description *description, uint64_t header);
/* Adds the extents and landing pads. Fails on damage, as a landing pad that is missed could be overwritten.
 */
struct error *unwind_tables_read(struct code_description *description, uint64_t address, uint64_t size);
