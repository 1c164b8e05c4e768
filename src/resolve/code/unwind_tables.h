/* Reads .eh_frame or .debug_frame, and the exception tables that the first points at. */
#pragma once

#include "arch/code_description.h"

#define UNWIND_SIZE_UNKNOWN UINT64_MAX

struct frame_section {
	const struct code_description *description; /* only its segments are read */
	uint64_t address;
	uint64_t size;
	bool is_for_debuggers; /* .debug_frame, whose entries refer to each other in another way */
};

/* What a common information entry (CIE) says about the frame description entries that use it. */
struct frame_common {
	uint64_t address;
	uint8_t address_encoding;
	uint8_t table_encoding;
	bool has_augmentation;
	bool is_signal_frame;
	uint64_t code_factor;
	uint64_t data_factor; /* signed */
	uint64_t return_column;
	struct cursor instructions;
};

/* A frame description entry (FDE), which is not empty. */
struct frame_entry {
	const struct frame_common *common;
	uint64_t start;
	uint64_t end;
	uint64_t exception_table; /* or 0 */
	struct cursor instructions;
};

/* Returns false if the entry is damaged. */
typedef bool frame_visitor(void *context, const struct frame_entry *function);

/* Visits the entries in the section's order, up to the first that is damaged. */
struct error *unwind_tables_visit(const struct frame_section *section, frame_visitor *visit, void *context);
/* Where the .eh_frame_hdr at `header` says that .eh_frame is, or 0. */
uint64_t unwind_tables_locate(const struct code_description *description, uint64_t header);
/* Adds the extents and landing pads. Fails on damage, as a landing pad that is missed could be overwritten.
 */
struct error *unwind_tables_read(struct code_description *description, uint64_t address, uint64_t size);
