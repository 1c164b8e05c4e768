/*
 * A patch is safe only if nothing jumps into the bytes that it replaces, and the moved instructions work
 * elsewhere. The patcher decides that from a description of the code (arch/code.h) and knows no ELF. This
 * file fills it in from the sections, symbols, relocations, unwinding tables and rseq descriptors.
 */
#include "resolve/code/object_code.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

#include "arch/ranges.h"
#include "base/map.h"
#include "base/text.h"
#include "machine/machine.h"
#include "resolve/code/unwind_tables.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/elf/dynamic.h"
#include "resolve/elf/sections.h"

#define RSEQ_DESCRIPTOR_SIZE 32
#define RSEQ_SIGNATURE_SIZE 4
#define RSEQ_SECTION_LIMIT 4096
/* Up to this many bytes of text, a scan of everything takes about a tenth of a second. */
#define LARGE_TEXT (8 << 20)

struct describer {
	Elf *elf;
	struct code_description description;
	struct map relocated; /* by address in `rseq`: the value that a relocation stores there */
	struct code_range rseq;
	struct code_range frames;
	range_list sections; /* those that take up memory */
};

/* The context of the description's callbacks. */
struct lookup {
	struct object *object;
	bool has_lines;
	bool has_debug_link;
};

static bool find_frame_rule(void *context, uint64_t address, struct frame_rule *rule)
{
	const struct lookup *lookup = context;
	Dwarf_CFI *tables = object_frames(lookup->object);
	scoped_free Dwarf_Frame *frame = NULL;
	Dwarf_Op *ops;
	size_t count;
	if (!tables || dwarf_cfi_addrframe(tables, address, &frame) || dwarf_frame_cfa(frame, &ops, &count) ||
	    !count)
		return false;
	*rule = (struct frame_rule){ .is_simple = count == 1 && ops->atom == DW_OP_bregx,
				     .base = (unsigned)ops->number,
				     .offset = (int64_t)ops->number2 };
	Dwarf_Op room[3];
	int column = dwarf_frame_info(frame, NULL, NULL, NULL);
	rule->is_outermost = !dwarf_frame_register(frame, column, room, &ops, &count) && !count && ops;
	return true;
}

/* Finding a separate debug file would take too long, so if there is one, any instruction may begin a line. */
static bool may_begin_line(void *context, uint64_t address)
{
	const struct lookup *lookup = context;
	return lookup->has_lines ? debug_info_begins_statement(lookup->object, address)
				 : lookup->has_debug_link;
}

static uint64_t stored_word(const struct describer *describer, uint64_t address)
{
	uint64_t relocated = map_get(&describer->relocated, address);
	struct cursor cursor = described_bytes(&describer->description, address);
	return relocated ? relocated : cursor_unsigned(&cursor, sizeof(uint64_t));
}

static void add_pointer(struct describer *describer, uint64_t place, uint64_t value)
{
	vec_push(&describer->description.pointers, value);
	/* A relocation inside the text changes an instruction at load time, so that one must not be moved. */
	vec_for_each(text, &describer->description.texts) {
		if (place >= text->start && place < text->end)
			vec_push(&describer->description.pinned,
				 (struct code_range){ place, place + sizeof(uint32_t) });
	}
	if (value && place >= describer->rseq.start && place < describer->rseq.end)
		map_put(&describer->relocated, place, value);
}

/* Whatever its type, a relocation's symbol plus its addend may be an address in the code. */
static void read_relocations(struct describer *describer, struct cursor table, struct cursor symbols)
{
	Elf64_Rela relocation;
	while (cursor_read(&table, &relocation, sizeof(relocation))) {
		Elf64_Sym symbol = { 0 };
		uint64_t index = ELF64_R_SYM(relocation.r_info);
		struct cursor entry = symbols;
		if (index && cursor_take(&entry, index * sizeof(symbol)))
			cursor_read(&entry, &symbol, sizeof(symbol));
		add_pointer(describer, relocation.r_offset, symbol.st_value + (uint64_t)relocation.r_addend);
	}
}

static void read_packed_relocations(struct describer *describer, struct cursor table)
{
	const uint64_t word = sizeof(uint64_t);
	for (uint64_t next = 0; cursor_left(&table) >= word;) {
		uint64_t entry = cursor_unsigned(&table, word);
		bool is_bitmap = entry & 1;
		uint64_t place = is_bitmap ? next : entry;
		next = place + (is_bitmap ? 63 : 1) * word;
		for (uint64_t bits = is_bitmap ? entry >> 1 : 1; bits; bits >>= 1, place += word) {
			if (bits & 1)
				add_pointer(describer, place, stored_word(describer, place));
		}
	}
}

static void read_dynamic(struct describer *describer, const struct dynamic *dynamic)
{
	read_relocations(describer, dynamic->relocations, dynamic->symbols);
	read_relocations(describer, dynamic->jump_relocations, dynamic->symbols);
	read_packed_relocations(describer, dynamic->packed_relocations);
	const uint64_t called[] = { dynamic->init, dynamic->fini };
	for (size_t i = 0; i < COUNT_OF(called); i++) {
		if (!called[i])
			continue;
		vec_push(&describer->description.extents,
			 (struct code_extent){ EXTENT_FUNCTION, called[i], called[i] });
		vec_push(&describer->description.pointers, called[i]);
	}
}

static void read_sections(struct describer *describer)
{
	elf_for_each_section(section, describer->elf) {
		if (!(section.header.sh_flags & SHF_ALLOC) || section.header.sh_type == SHT_NOBITS)
			continue;
		const char *name = section.name;
		struct code_range range = { section.header.sh_addr,
					    section.header.sh_addr + section.header.sh_size };
		vec_push(&describer->sections, range);
		if (section.header.sh_flags & SHF_EXECINSTR)
			vec_push(&describer->description.texts, range);
		if (starts_with(name, ".plt") || !strcmp(name, ".iplt"))
			vec_push(&describer->description.plt, range);
		else if (!strcmp(name, ".eh_frame"))
			describer->frames = range;
		else if (!strcmp(name, "__rseq_cs"))
			describer->rseq = range;
	}
}

/* The loader maps whole pages, so the bytes of the file after a code segment are executable too. */
static uint64_t mapped_size(const struct describer *describer, const struct object_segment *segment,
			    const struct object_segment *next)
{
	size_t file_size = 0;
	elf_rawfile(describer->elf, &file_size);
	uint64_t end = ALIGN_UP(segment->address + segment->file_size, MACHINE_MIN_PAGE);
	if (!segment->is_executable || segment->is_writable || !segment->file_size ||
	    segment->memory_size != segment->file_size || end < segment->address ||
	    (next && next->address < end))
		return segment->file_size;
	return MIN(end - segment->address, file_size - segment->file_offset);
}

static void find_gaps(struct describer *describer)
{
	struct code_description *description = &describer->description;
	ranges_merge(&describer->sections, true);
	vec_for_each(text, &description->texts) {
		if (ranges_at(&describer->sections, text->end))
			continue;
		size_t next = COUNT_BELOW(&describer->sections, text->end);
		struct cursor rest = described_bytes(description, text->end - 1);
		uint64_t end = text->end - 1 + cursor_left(&rest);
		if (next < describer->sections.count)
			end = MIN(end, describer->sections.items[next].start);
		if (end > text->end)
			vec_push(&description->gaps, (struct code_range){ text->end, end });
	}
}

static void read_segments(struct describer *describer, const struct object *object)
{
	bool has_texts = describer->description.texts.count;
	size_t count;
	const struct object_segment *segments = object_segments(object, &count);
	for (const struct object_segment *segment = segments; segment < segments + count; segment++) {
		uint64_t size =
			mapped_size(describer, segment, segment + 1 < segments + count ? segment + 1 : NULL);
		vec_push(&describer->description.segments,
			 (struct code_segment){ segment->address, size, segment->bytes });
		if (segment->is_executable && !has_texts)
			vec_push(&describer->description.texts,
				 (struct code_range){ segment->address,
						      segment->address + segment->file_size });
	}
}

/* An rseq critical section must not be moved, since the kernel restarts it only at its own address. Nor may
 * the signature before its abort handler be overwritten, since the kernel checks it. */
static void read_rseq_sections(struct describer *describer)
{
	struct code_range table = describer->rseq;
	struct cursor bytes = described_bytes(&describer->description, table.start);
	bytes = cursor_over(bytes.at, MIN(table.end - table.start, cursor_left(&bytes)));
	for (uint64_t at = table.start; cursor_take(&bytes, RSEQ_DESCRIPTOR_SIZE);
	     at += RSEQ_DESCRIPTOR_SIZE) {
		uint64_t start = stored_word(describer, at + 8);
		uint64_t size = MIN(stored_word(describer, at + 16), RSEQ_SECTION_LIMIT);
		uint64_t handler = stored_word(describer, at + 24);
		vec_push(&describer->description.pinned, (struct code_range){ start, start + size });
		vec_push(&describer->description.pinned,
			 (struct code_range){ handler - RSEQ_SIGNATURE_SIZE, handler });
		vec_push(&describer->description.landing_pads, (struct code_edge){ start, handler });
	}
}

/* gcc's NAME.cold and NAME.cold.N, and clang's NAME.cold, NAME.eh and NAME.__part.N. */
static bool names_a_part(const char *name)
{
	const char *suffix = strrchr(name, '.');
	return suffix && (strstr(name, ".cold") || strstr(name, ".__part.") || !strcmp(suffix, ".eh"));
}

static void read_symbols(struct code_description *description, struct object *object)
{
	size_t count;
	const struct symbol *symbols = object_symbols(object, &count);
	for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		if (symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_IFUNC)
			vec_push(&description->extents,
				 (struct code_extent){ names_a_part(symbol->name) ? EXTENT_UNCALLED
										  : EXTENT_FUNCTION,
						       symbol->address, symbol->address + symbol->size });
		/* Another object can call what is exported, and the loader calls the resolver of an IFUNC. */
		if (symbol->kind == SYMBOL_DATA || symbol->kind == SYMBOL_IFUNC ||
		    (symbol->kind == SYMBOL_FUNCTION && symbol->is_exported))
			vec_push(&description->pointers, symbol->address);
	}
	const struct object_slot *slots = object_slots(object, &count);
	for (size_t i = 0; i < count; i++)
		vec_push(&description->slots, slots[i].address);
}

/* The segments, the texts and what the unwinding tables say. */
static struct error *describe_layout(struct describer *describer, struct object *object)
{
	GElf_Phdr header;
	read_sections(describer);
	read_segments(describer, object);
	struct code_range range = describer->frames;
	if (!range.start && program_header_find(describer->elf, PT_GNU_EH_FRAME, &header))
		range.start = unwind_tables_locate(&describer->description, header.p_vaddr);
	if (!range.start)
		return NULL;
	return unwind_tables_read(&describer->description, range.start,
				  range.end ? range.end - range.start : UNWIND_SIZE_UNKNOWN);
}

static struct error *describe(struct describer *describer, struct object *object)
{
	struct code_description *description = &describer->description;
	GElf_Ehdr header;
	if (!gelf_getehdr(describer->elf, &header))
		return error_new(ERROR_DAMAGED, "%s", elf_errmsg(-1));
	description->has_fixed_address = header.e_type == ET_EXEC;
	/* Some linkers give a library the start of its text as an entry point. */
	if (description->has_fixed_address || object_interpreter(object) || !object_soname(object))
		vec_push(&description->extents,
			 (struct code_extent){ EXTENT_UNCALLED, header.e_entry, header.e_entry });
	vec_push(&description->pointers, header.e_entry);
	TRY(describe_layout(describer, object));
	read_dynamic(describer, object_dynamic(object));
	find_gaps(describer);
	read_rseq_sections(describer);
	read_symbols(description, object);

	struct lookup *lookup = description->context = xalloc(1, sizeof(*lookup));
	*lookup = (struct lookup){ object, section_named(describer->elf, ".debug_line"),
				   section_named(describer->elf, ".gnu_debuglink") };
	description->may_begin_line = may_begin_line;
	description->find_frame_rule = find_frame_rule;
	description->destroy_context = free;
	uint64_t size = 0;
	vec_for_each(text, &description->texts)
		size += text->end - text->start;
	description->is_large = size > LARGE_TEXT;
	return NULL;
}

static void describer_deinit(struct describer *describer)
{
	code_description_deinit(&describer->description);
	map_deinit(&describer->relocated);
	vec_deinit(&describer->sections);
}

static void destroy_code(void *code)
{
	code_destroy(code);
}

struct error *object_describe_code(struct object *object, struct code_description *description)
{
	scoped(describer_deinit) struct describer describer = { .elf = object_elf(object) };
	TRY(describe(&describer, object));
	*description = describer.description;
	describer.description = (struct code_description){ 0 };
	return NULL;
}

struct error *object_code(struct object *object, struct code **code)
{
	*code = object_part(object, OBJECT_PART_CODE);
	if (*code)
		return NULL;
	struct code_description description;
	struct error *error = object_describe_code(object, &description) ?: code_create(&description, code);
	if (error)
		return error_prefix(error, "cannot patch %s", object_path(object));
	object_set_part(object, OBJECT_PART_CODE, *code, destroy_code);
	return NULL;
}

/* Most objects make no system call, and this shows that without reading their symbols and relocations. */
static bool may_enter_kernel(struct object *object)
{
	scoped(describer_deinit) struct describer describer = { .elf = object_elf(object) };
	return object_part(object, OBJECT_PART_CODE) || error_drop(describe_layout(&describer, object)) ||
	       description_may_enter_kernel(&describer.description);
}

const struct object_syscalls *object_syscalls(struct object *object)
{
	struct object_syscalls *found = object_part(object, OBJECT_PART_SYSTEM_ENTRIES);
	if (found)
		return found;
	struct code *code = NULL;
	found = xalloc(1, sizeof(*found));
	found->is_complete =
		!may_enter_kernel(object) || (!error_drop(object_code(object, &code)) &&
					      code_syscalls_if_cheap(code, &found->calls, &found->count) &&
					      !code_has_unlisted_syscall(code));
	found->code = found->count ? code : NULL;
	object_set_part(object, OBJECT_PART_SYSTEM_ENTRIES, found, free);
	return found;
}
