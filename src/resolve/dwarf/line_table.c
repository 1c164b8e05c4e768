/*
 * A line table is a header that lists the source files, then a program for a small state machine. Running it
 * gives the rows, each of which maps an address to a file, a line and a column (DWARF 5, section 6.2).
 */
#include "resolve/dwarf/line_table.h"

#include <dwarf.h>

#include "base/sort.h"
#include "resolve/elf/sections.h"

struct header {
	struct cursor bytes;
	struct cursor line_strings;
	struct cursor strings;
	struct cursor shared_strings;
	size_t offset_size;
	VEC(const char *) folders;
};

struct cursor cursor_take_unit(struct cursor *section, size_t *offset_size)
{
	uint64_t length = cursor_unsigned(section, 4);
	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor_take_part(section, length == UINT32_MAX ? cursor_unsigned(section, 8) : length);
}

static void add_file(struct line_table *table, const struct header *header, const char *name, uint64_t folder)
{
	bool has_folder = folder > 0 && folder < header->folders.count;
	vec_push(&table->files,
		 (struct line_file){ has_folder ? header->folders.items[folder] : NULL, name, NULL });
}

static void read_old_files(struct line_table *table, struct header *header)
{
	const char *name;
	vec_push(&header->folders, NULL);
	while ((name = cursor_string(&header->bytes)) && *name)
		vec_push(&header->folders, name);
	add_file(table, header, NULL, 0);
	while ((name = cursor_string(&header->bytes)) && *name) {
		add_file(table, header, name, cursor_leb128(&header->bytes, false));
		cursor_leb128(&header->bytes, false); /* the time */
		cursor_leb128(&header->bytes, false); /* the size */
	}
}

struct field {
	const char *text;
	uint64_t number;
};

static struct field read_string_at(struct header *header, struct cursor strings)
{
	return (struct field){ .text = string_at(strings,
						 cursor_unsigned(&header->bytes, header->offset_size)) };
}

static struct field read_field(struct header *header, uint64_t form)
{
	struct cursor *bytes = &header->bytes;
	switch (form) {
	case DW_FORM_string:
		return (struct field){ .text = cursor_string(bytes) };
	case DW_FORM_line_strp:
		return read_string_at(header, header->line_strings);
	case DW_FORM_strp:
		return read_string_at(header, header->strings);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return read_string_at(header, header->shared_strings);
	case DW_FORM_udata:
		return (struct field){ .number = cursor_leb128(bytes, false) };
	case DW_FORM_data1:
		return (struct field){ .number = cursor_unsigned(bytes, 1) };
	case DW_FORM_data2:
		return (struct field){ .number = cursor_unsigned(bytes, 2) };
	case DW_FORM_data4:
		return (struct field){ .number = cursor_unsigned(bytes, 4) };
	case DW_FORM_data8:
		return (struct field){ .number = cursor_unsigned(bytes, 8) };
	case DW_FORM_data16:
		cursor_take(bytes, 16);
		break;
	case DW_FORM_block:
		cursor_take(bytes, cursor_leb128(bytes, false));
		break;
	default:
		bytes->failed = true;
	}
	return (struct field){ 0 };
}

/* DWARF 5 lists folders and files alike: the layout of an entry, then the entries. */
static void read_entries(struct line_table *table, struct header *header, bool are_folders)
{
	size_t field_count = cursor_unsigned(&header->bytes, 1);
	struct cursor layout = header->bytes;
	for (size_t i = 0; i < 2 * field_count; i++)
		cursor_leb128(&header->bytes, false);
	uint64_t count = cursor_leb128(&header->bytes, false);
	for (; count && field_count && !header->bytes.failed; count--) {
		struct cursor fields = layout;
		struct field entry = { 0 };
		for (size_t i = 0; i < field_count; i++) {
			uint64_t meaning = cursor_leb128(&fields, false);
			struct field field = read_field(header, cursor_leb128(&fields, false));
			if (meaning == DW_LNCT_path)
				entry.text = field.text;
			else if (meaning == DW_LNCT_directory_index)
				entry.number = field.number;
		}
		if (are_folders)
			vec_push(&header->folders, entry.text);
		else
			add_file(table, header, entry.text, entry.number);
	}
}

void line_table_init(struct line_table *table, const section_list *sections, const section_list *shared,
		     uint64_t offset)
{
	*table = (struct line_table){ 0 };
	struct header header = { .line_strings = section_list_find(sections, ".debug_line_str"),
				 .strings = section_list_find(sections, ".debug_str"),
				 .shared_strings = section_list_find(shared, ".debug_str") };
	struct cursor section = section_list_find(sections, ".debug_line");
	cursor_take(&section, offset);
	struct cursor unit = cursor_take_unit(&section, &header.offset_size);
	uint64_t version = cursor_unsigned(&unit, 2);
	if (version < 2 || version > 5)
		return;
	cursor_take(&unit, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
	header.bytes = cursor_take_part(&unit, cursor_unsigned(&unit, header.offset_size));
	table->instruction_size = (uint8_t)cursor_unsigned(&header.bytes, 1);
	cursor_take(&header.bytes, version >= 4 ? 1 : 0); /* operations in an instruction */
	table->starts_as_statement = cursor_unsigned(&header.bytes, 1);
	table->line_base = (int8_t)cursor_signed(&header.bytes, 1);
	table->line_range = (uint8_t)cursor_unsigned(&header.bytes, 1);
	table->opcode_base = (uint8_t)cursor_unsigned(&header.bytes, 1);
	table->operand_counts = cursor_take(&header.bytes, (size_t)table->opcode_base - 1);
	if (version >= 5) {
		read_entries(table, &header, true);
		read_entries(table, &header, false);
	} else {
		read_old_files(table, &header);
	}
	if (!header.bytes.failed && table->line_range)
		table->program = unit;
	vec_deinit(&header.folders);
}

void line_table_deinit(struct line_table *table)
{
	vec_deinit(&table->files);
	vec_deinit(&table->rows);
}

struct machine {
	struct line_table *table;
	struct cursor program;
	struct code_range code;
	struct line_row row;
	size_t sequence_start; /* among the table's rows */
};

static void start_sequence(struct machine *machine)
{
	machine->row = (struct line_row){ .file = 1,
					  .line = 1,
					  .is_statement = machine->table->starts_as_statement };
	machine->sequence_start = machine->table->rows.count;
}

static void end_sequence(struct machine *machine)
{
	__auto_type rows = &machine->table->rows;
	/* Rows at the very end describe no instruction. */
	while (rows->count > machine->sequence_start && vec_last(rows)->address >= machine->row.address)
		rows->count--;
	if (rows->count > machine->sequence_start) {
		uint64_t start = rows->items[machine->sequence_start].address;
		if (start < machine->code.start || start >= machine->code.end)
			rows->count = machine->sequence_start;
	}
	start_sequence(machine);
}

static void add_row(struct machine *machine)
{
	vec_push(&machine->table->rows, machine->row);
	machine->row.view++;
	machine->row.is_prologue_end = false;
}

static void advance(struct machine *machine, uint64_t instructions)
{
	machine->row.address += instructions * machine->table->instruction_size;
	if (instructions)
		machine->row.view = 0;
}

static void run_extended(struct machine *machine)
{
	struct cursor operation =
		cursor_take_part(&machine->program, cursor_leb128(&machine->program, false));
	uint64_t opcode = cursor_unsigned(&operation, 1);
	if (opcode == DW_LNE_end_sequence) {
		end_sequence(machine);
	} else if (opcode == DW_LNE_set_address) {
		machine->row.address = cursor_unsigned(&operation, 8);
		machine->row.view = 0;
	}
}

static void run_standard(struct machine *machine, unsigned opcode)
{
	struct cursor *program = &machine->program;
	const struct line_table *table = machine->table;
	switch (opcode) {
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		advance(machine, cursor_leb128(program, false));
		break;
	case DW_LNS_advance_line:
		machine->row.line += (uint32_t)cursor_leb128(program, true);
		break;
	case DW_LNS_set_file:
		machine->row.file = (uint32_t)cursor_leb128(program, false);
		break;
	case DW_LNS_set_column:
		machine->row.column = (uint16_t)cursor_leb128(program, false);
		break;
	case DW_LNS_negate_stmt:
		machine->row.is_statement = !machine->row.is_statement;
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (255U - table->opcode_base) / table->line_range);
		break;
	case DW_LNS_fixed_advance_pc: /* by definition, this one keeps the view */
		machine->row.address += cursor_unsigned(program, 2);
		break;
	case DW_LNS_set_prologue_end:
		machine->row.is_prologue_end = true;
		break;
	default:
		for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
			cursor_leb128(program, false);
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct line_row *a = left;
	const struct line_row *b = right;
	return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->view, b->view);
}

static bool are_rows_sorted(const struct line_table *table)
{
	for (size_t i = 1; i < table->rows.count; i++) {
		if (compare_rows(&table->rows.items[i - 1], &table->rows.items[i]) > 0)
			return false;
	}
	return true;
}

void line_table_read_rows(struct line_table *table, struct code_range code)
{
	if (table->rows.items)
		return;
	vec_reserve(&table->rows, cursor_left(&table->program) / 4);
	struct machine machine = { .table = table, .program = table->program, .code = code };
	start_sequence(&machine);
	while (cursor_left(&machine.program)) {
		unsigned opcode = (unsigned)cursor_unsigned(&machine.program, 1);
		if (opcode >= table->opcode_base) {
			opcode -= table->opcode_base;
			advance(&machine, opcode / table->line_range);
			machine.row.line += (uint32_t)(table->line_base + (int)(opcode % table->line_range));
			add_row(&machine);
		} else if (opcode) {
			run_standard(&machine, opcode);
		} else {
			run_extended(&machine);
		}
	}
	table->rows.count = machine.sequence_start;
	if (!are_rows_sorted(table))
		vec_sort(&table->rows, compare_rows);
}

const struct line_row *line_table_from(const struct line_table *table, uint64_t address)
{
	return table->rows.items + vec_count_below(&table->rows, address, address);
}

const struct line_row *line_table_at(const struct line_table *table, uint64_t address, int view)
{
	line_table_for_each(row, table, address, address + 1) {
		if (row->view == view)
			return row;
	}
	return NULL;
}

const struct line_row *line_table_covering(const struct line_table *table, uint64_t address)
{
	const struct line_row *above = line_table_from(table, address + 1);
	return above > table->rows.items ? above - 1 : NULL;
}

uint64_t line_table_end_of(const struct line_table *table, const struct line_row *row)
{
	return row == vec_last(&table->rows) ? UINT64_MAX : row[1].address;
}
