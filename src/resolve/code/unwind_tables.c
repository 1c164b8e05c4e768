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

/* What a common information entry (CIE) says about the frame description entries that use it. */
struct common {
	uint64_t address;
	uint8_t address_encoding;
	uint8_t table_encoding;
	bool has_augmentation;
	bool is_signal_frame;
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

/* The body of the next entry; empty for the one that ends a list. */
static struct reader read_entry(struct reader *reader)
{
	uint64_t size = cursor_unsigned(&reader->cursor, 4);
	return reader_take(reader, size == UINT32_MAX ? cursor_unsigned(&reader->cursor, 8) : size);
}

static bool read_common(const struct code_description *description, uint64_t address, struct common *common)
{
	struct reader reader = reader_at(description, address);
	struct reader body = read_entry(&reader);
	*common = (struct common){ .address = address, .table_encoding = DW_EH_PE_omit };
	uint64_t id = cursor_unsigned(&body.cursor, 4);
	uint8_t version = read_byte(&body);
	const char *augmentation = cursor_string(&body.cursor);
	if (id || !augmentation || augmentation[0] != 'z')
		return !id && augmentation && !augmentation[0];
	common->has_augmentation = true;
	cursor_leb128(&body.cursor, false); /* the factors of code and data */
	cursor_leb128(&body.cursor, true);
	if (version == 1) /* the return address's column */
		read_byte(&body);
	else
		cursor_leb128(&body.cursor, false);
	cursor_leb128(&body.cursor, false); /* the size of what follows */
	for (const char *letter = augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			common->address_encoding = read_byte(&body);
		else if (*letter == 'L')
			common->table_encoding = read_byte(&body);
		else if (*letter == 'P')
			read_number(&body.cursor, read_byte(&body));
		else if (*letter == 'S')
			common->is_signal_frame = true;
		else
			return false;
	}
	return !body.cursor.failed;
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

static bool read_function(struct code_description *description, struct reader *body,
			  const struct common *common)
{
	struct code_extent extent = { .kind = common->is_signal_frame ? EXTENT_SIGNAL_FRAME : EXTENT_FRAME };
	extent.start = read_pointer(body, common->address_encoding);
	extent.end = extent.start + read_number(&body->cursor, common->address_encoding);
	uint64_t table = 0;
	if (common->has_augmentation && cursor_leb128(&body->cursor, false))
		table = read_pointer(body, common->table_encoding);
	if (body->cursor.failed)
		return false;
	/* The linker leaves such entries for the functions that it drops. */
	if (!extent.start || extent.end <= extent.start)
		return true;
	vec_push(&description->extents, extent);
	return !table || read_landing_pads(description, table, &extent);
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

struct error *unwind_tables_read(struct code_description *description, uint64_t address, uint64_t size)
{
	struct reader all = reader_at(description, address);
	struct reader reader = reader_take(&all, MIN(size, cursor_left(&all.cursor)));
	struct common common = { 0 };
	while (cursor_left(&reader.cursor)) {
		uint64_t entry = reader_address(&reader);
		struct reader body = read_entry(&reader);
		if (!body.cursor.failed && !cursor_left(&body.cursor)) {
			if (size == UNWIND_SIZE_UNKNOWN)
				break;
			continue;
		}
		uint64_t own = reader_address(&body);
		uint64_t distance = cursor_unsigned(&body.cursor, 4);
		if (!distance && !body.cursor.failed)
			continue;
		if (body.cursor.failed ||
		    (common.address != own - distance &&
		     !read_common(description, own - distance, &common)) ||
		    !read_function(description, &body, &common))
			return error_new(ERROR_DAMAGED, "its unwinding tables are damaged at 0x%" PRIx64,
					 entry);
	}
	return NULL;
}
