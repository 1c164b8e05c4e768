/*
 * A patch must not overwrite a landing pad, where an exception enters a function. Those are listed in each
 * function's exception table (LSDA), whose address libdw does not give. So .eh_frame is parsed here.
 */
#include "resolve/code/unwind_tables.h"

#include <dwarf.h>
#include <inttypes.h>

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70

/* A cursor that knows the address of its bytes. */
struct reader {
	struct cursor cursor;
	const uint8_t *origin;
	uint64_t origin_address;
};

static struct reader reader_at(const struct code_description *description, uint64_t address)
{
	struct cursor cursor = described_bytes(description, address);
	return (struct reader){ cursor, cursor.at, address };
}

static uint64_t reader_address(const struct reader *reader)
{
	return reader->origin_address + (uint64_t)(reader->cursor.at - reader->origin);
}

/* A reader of the next `size` bytes, which are skipped. */
static struct reader reader_take(struct reader *reader, uint64_t size)
{
	struct reader part = *reader;
	cursor_take(&reader->cursor, size);
	part.cursor.end = reader->cursor.at;
	part.cursor.failed = reader->cursor.failed;
	return part;
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_uleb128:
		return cursor_leb128(cursor, false);
	case DW_EH_PE_sleb128:
		return cursor_leb128(cursor, true);
	case DW_EH_PE_udata2:
		return cursor_unsigned(cursor, 2);
	case DW_EH_PE_sdata2:
		return (uint64_t)cursor_signed(cursor, 2);
	case DW_EH_PE_udata4:
		return cursor_unsigned(cursor, 4);
	case DW_EH_PE_sdata4:
		return (uint64_t)cursor_signed(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_unsigned(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
	if (encoding == DW_EH_PE_omit)
		return 0;
	uint64_t own = reader_address(reader);
	uint64_t value = read_number(&reader->cursor, encoding);
	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		return value ? own + value : 0;
	reader->cursor.failed |= (encoding & ENCODING_BASE) != DW_EH_PE_absptr;
	return value;
}

static uint8_t read_byte(struct reader *reader)
{
	return (uint8_t)cursor_unsigned(&reader->cursor, 1);
}

/* An entry of either kind. */
struct entry {
	struct reader body; /* what follows the id */
	bool is_last;
	bool is_common;
	uint64_t common_address;
};

static struct entry read_entry(struct reader *reader, const struct frame_section *section)
{
	uint64_t size = cursor_unsigned(&reader->cursor, 4);
	bool is_long = size == UINT32_MAX;
	struct entry entry = { .body = reader_take(reader,
						   is_long ? cursor_unsigned(&reader->cursor, 8) : size) };
	entry.is_last = !entry.body.cursor.failed && !cursor_left(&entry.body.cursor);
	if (entry.is_last)
		return entry;
	uint64_t own = reader_address(&entry.body);
	int64_t id = cursor_signed(&entry.body.cursor, is_long && section->is_for_debuggers ? 8 : 4);
	entry.is_common = !entry.body.cursor.failed && id == (section->is_for_debuggers ? -1 : 0);
	entry.common_address =
		section->is_for_debuggers ? section->address + (uint64_t)id : own - (uint32_t)id;
	return entry;
}

static bool read_augmentation(struct reader data, const char *letters, struct frame_common *common)
{
	for (const char *letter = letters; *letter; letter++) {
		if (*letter == 'R')
			common->address_encoding = read_byte(&data);
		else if (*letter == 'L')
			common->table_encoding = read_byte(&data);
		else if (*letter == 'P')
			read_number(&data.cursor, read_byte(&data));
		else if (*letter == 'S')
			common->is_signal_frame = true;
		else
			return false;
	}
	return !data.cursor.failed;
}

static bool read_common(const struct frame_section *section, uint64_t address, struct frame_common *common)
{
	struct reader reader = reader_at(section->description, address);
	struct entry entry = read_entry(&reader, section);
	struct reader *body = &entry.body;
	*common = (struct frame_common){ .address = address, .table_encoding = DW_EH_PE_omit };
	uint8_t version = read_byte(body);
	const char *augmentation = cursor_string(&body->cursor);
	if (!entry.is_common || !augmentation || (augmentation[0] && augmentation[0] != 'z'))
		return false;
	if (version >= 4)
		cursor_take(&body->cursor, 2); /* the sizes of an address and of a segment selector */
	common->code_factor = cursor_leb128(&body->cursor, false);
	common->data_factor = cursor_leb128(&body->cursor, true);
	common->return_column = version == 1 ? read_byte(body) : cursor_leb128(&body->cursor, false);
	common->has_augmentation = augmentation[0];
	if (common->has_augmentation &&
	    !read_augmentation(reader_take(body, cursor_leb128(&body->cursor, false)), augmentation + 1,
			       common))
		return false;
	common->instructions = body->cursor;
	return !body->cursor.failed;
}

static bool read_landing_pads(struct code_description *description, uint64_t table,
			      const struct code_extent *function)
{
	struct reader reader = reader_at(description, table);
	uint8_t base_encoding = read_byte(&reader);
	uint64_t base =
		base_encoding == DW_EH_PE_omit ? function->start : read_pointer(&reader, base_encoding);
	if (read_byte(&reader) != DW_EH_PE_omit)
		cursor_leb128(&reader.cursor, false); /* where the types are */
	uint8_t encoding = read_byte(&reader);
	struct cursor sites = reader_take(&reader, cursor_leb128(&reader.cursor, false)).cursor;
	for (uint64_t last = 0, reached = 0; cursor_left(&sites) && !sites.failed;) {
		uint64_t start = read_number(&sites, encoding);
		uint64_t size = read_number(&sites, encoding);
		uint64_t pad = read_number(&sites, encoding);
		cursor_leb128(&sites, false); /* the action */
		/* When clang splits a function, the tables of its parts run into each other. Stop at the next
		 * part's. */
		if (base_encoding != DW_EH_PE_omit &&
		    (start < reached || start >= function->end - function->start))
			break;
		reached = start + size;
		if (pad && pad != last)
			vec_push(&description->landing_pads,
				 (struct code_edge){ function->start, base + pad });
		last = pad;
	}
	return !reader.cursor.failed;
}

static bool read_function(struct reader *body, struct frame_entry *function)
{
	const struct frame_common *common = function->common;
	function->start = read_pointer(body, common->address_encoding);
	function->end = function->start + read_number(&body->cursor, common->address_encoding);
	struct reader data =
		reader_take(body, common->has_augmentation ? cursor_leb128(&body->cursor, false) : 0);
	if (cursor_left(&data.cursor))
		function->exception_table = read_pointer(&data, common->table_encoding);
	function->instructions = body->cursor;
	return !body->cursor.failed && !data.cursor.failed;
}

uint64_t unwind_tables_locate(const struct code_description *description, uint64_t header)
{
	struct reader reader = reader_at(description, header);
	uint8_t version = read_byte(&reader);
	uint8_t encoding = read_byte(&reader);
	cursor_take(&reader.cursor, 2);
	uint64_t address = read_pointer(&reader, encoding);
	return version == 1 && !reader.cursor.failed ? address : 0;
}

struct error *unwind_tables_visit(const struct frame_section *section, frame_visitor *visit, void *context)
{
	struct reader all = reader_at(section->description, section->address);
	struct reader reader = reader_take(&all, MIN(section->size, cursor_left(&all.cursor)));
	struct frame_common common = { 0 };
	for (bool has_common = false; cursor_left(&reader.cursor);) {
		uint64_t address = reader_address(&reader);
		struct entry entry = read_entry(&reader, section);
		if (entry.is_last && section->size == UNWIND_SIZE_UNKNOWN)
			break;
		if (entry.is_last || entry.is_common)
			continue;
		if (!has_common || common.address != entry.common_address)
			has_common = read_common(section, entry.common_address, &common);
		struct frame_entry function = { .common = &common };
		/* The linker leaves empty entries, or ones at address 0, for the functions that it drops. */
		if (!has_common || !read_function(&entry.body, &function) ||
		    (function.start && function.end > function.start && !visit(context, &function)))
			return error_new(ERROR_DAMAGED, "its unwinding tables are damaged at 0x%" PRIx64,
					 address);
	}
	return NULL;
}

static bool add_function(void *context, const struct frame_entry *function)
{
	struct code_description *description = context;
	struct code_extent extent = { function->common->is_signal_frame ? EXTENT_SIGNAL_FRAME : EXTENT_FRAME,
				      function->start, function->end };
	vec_push(&description->extents, extent);
	return !function->exception_table ||
	       read_landing_pads(description, function->exception_table, &extent);
}

struct error *unwind_tables_read(struct code_description *description, uint64_t address, uint64_t size)
{
	return unwind_tables_visit(&(struct frame_section){ description, address, size, false }, add_function,
				   description);
}
