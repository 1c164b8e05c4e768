/*
 * DWARF line tables, versions 2 to 5. libdw's reader will not do: it runs the whole program just to list the
 * files, drops the views, and mixes the rows of discarded functions in with the others.
 */
#pragma once

#include "arch/code.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "resolve/dwarf/sections.h"

struct line_file {
	const char *folder; /* NULL for the unit's own */
	const char *name;   /* NULL for a number that is not in use */
	const char *path;   /* for the table's owner to fill in */
};

struct line_row {
	uint64_t address;
	uint32_t file;
	uint32_t line;
	uint16_t column;
	uint16_t view;
	bool is_statement;
	bool is_prologue_end;
};

struct line_table {
	const char *folder;	     /* in which it was compiled; for its owner to fill in */
	VEC(struct line_file) files; /* by the numbers that rows and DIEs use */
	VEC(struct line_row) rows;   /* by address and view, once read */

	struct cursor program;
	const uint8_t *operand_counts;
	uint8_t instruction_size;
	uint8_t line_range;
	uint8_t opcode_base;
	int8_t line_base;
	bool starts_as_statement;
};

/* Reads the header and its files. `shared` are a dwz file's sections. A damaged table has no rows. */
void line_table_init(struct line_table *table, const section_list *sections, const section_list *shared,
		     uint64_t offset);
void line_table_deinit(struct line_table *table);
/* Reads the rows, once. Sequences that begin outside `code` are of functions that the linker discarded. */
void line_table_read_rows(struct line_table *table, struct code_range code);
/* The first of the rows at or above an address; the end of the rows if there is none. */
const struct line_row *line_table_from(const struct line_table *table, uint64_t address);
/* The row with that address and view, or NULL. */
const struct line_row *line_table_at(const struct line_table *table, uint64_t address, int view);
/* The row that describes the instruction at an address: the last one at or below it, or NULL. */
const struct line_row *line_table_covering(const struct line_table *table, uint64_t address);

/* The address of the next row; that of the row itself where it describes no instruction. */
uint64_t line_table_end_of(const struct line_table *table, const struct line_row *row);

/* `row` points at each row whose address is in [start, end). */
#define line_table_for_each(row, table, start, end)                      \
	for (const struct line_row *row = line_table_from(table, start); \
	     (row) < (table)->rows.items + (table)->rows.count && (row)->address < (end); (row)++)

/* Reads the length that begins a DWARF unit, and gives what it covers. `offset_size` becomes 4 or 8. */
struct cursor cursor_take_unit(struct cursor *section, size_t *offset_size);
