/*
 * Exceptions, profilers and debuggers must be able to unwind through Sonde's code, so each arena has its own
 * .eh_frame and index. An unwinder may be reading them at any time, and Sonde may be killed at any time. So
 * entries are only appended, beyond the count that unwinders go by. That count and the links between the
 * tables change only while every thread is stopped (patch_switch.c).
 */
#include "process/patching/frame_tables.h"

#include <dwarf.h>
#include <string.h>

#include "arch/abi.h"
#include "arch/code.h"
#include "process/ptrace/remote_call.h"
#include "process/ptrace/text_write.h"

/* No entry of .eh_frame takes more than this for each row, nor for its own heading. */
#define ROW_SIZE_LIMIT 64

_Static_assert(sizeof(struct frame_root) <= FRAME_ROOT_DISTANCE, "it has one page");

enum section {
	SECTION_TEXT = 1,
	SECTION_FRAMES,
	SECTION_SYMBOLS,
	SECTION_NAMES,
};

/* Where each part begins, from the head. The proportions are those of usual code, with some to spare. */
struct layout {
	uint64_t index;
	uint64_t islands;
	uint64_t frames[FRAME_READERS];
	uint64_t end;
};

static struct layout layout_for(uint64_t arena_size)
{
	struct layout layout = { .index = MACHINE_MAX_PAGE };
	layout.islands = layout.index + arena_size / 32;
	layout.frames[0] = layout.islands + arena_size / 16;
	layout.frames[1] = layout.frames[0] + arena_size / 4;
	layout.end = ALIGN_UP(layout.frames[1] + arena_size / 4, MACHINE_MAX_PAGE);
	return layout;
}

static struct layout layout_of(const struct arena_tables *tables)
{
	return layout_for(tables->head.end - tables->head.start);
}

uint64_t arena_tables_size(uint64_t arena_size)
{
	return layout_for(arena_size).end;
}

static uint32_t add_name(struct frame_tables *head, const char *name)
{
	uint32_t offset = (uint32_t)head->sections[SECTION_NAMES].sh_size;
	memcpy(head->names + offset, name, strlen(name) + 1);
	head->sections[SECTION_NAMES].sh_size += strlen(name) + 1;
	return offset;
}

/* Completes a head that has its `start` and `end`, as the ELF file that a debugger reads at `address`. */
static void describe_file(struct frame_tables *head, uint64_t address, const char *name,
			  struct code_range frames)
{
	head->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = native_abi.elf_machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct frame_tables, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = COUNT_OF(head->sections),
		.e_shstrndx = SECTION_NAMES,
	};
	head->sections[SECTION_NAMES] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
						      .sh_offset = offsetof(struct frame_tables, names),
						      .sh_size = 1 };
	head->sections[SECTION_TEXT] = (Elf64_Shdr){ .sh_name = add_name(head, ".text"),
						     .sh_type = SHT_NOBITS,
						     .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
						     .sh_addr = head->start,
						     .sh_size = head->end - head->start };
	head->sections[SECTION_FRAMES] = (Elf64_Shdr){ .sh_name = add_name(head, ".eh_frame"),
						       .sh_type = SHT_PROGBITS,
						       .sh_flags = SHF_ALLOC,
						       .sh_addr = frames.start,
						       .sh_offset = frames.start - address,
						       .sh_size = frames.end - frames.start };
	head->sections[SECTION_SYMBOLS] = (Elf64_Shdr){ .sh_name = add_name(head, ".symtab"),
							.sh_type = SHT_SYMTAB,
							.sh_offset = offsetof(struct frame_tables, symbols),
							.sh_size = sizeof(head->symbols),
							.sh_link = SECTION_NAMES,
							.sh_info = 1,
							.sh_entsize = sizeof(Elf64_Sym) };
	head->symbols[1] = (Elf64_Sym){ .st_name = add_name(head, name),
					.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
					.st_shndx = SECTION_TEXT,
					.st_value = head->start,
					.st_size = head->end - head->start };
	head->link = (struct frame_link){ .tables = address, .size = frames.end - address };
	head->link_map[1] = address + offsetof(struct frame_tables, names) + add_name(head, "[sonde]");
}

static struct frame_index index_at(uint64_t address, uint64_t frames, uint32_t count)
{
	return (struct frame_index){
		.version = 1,
		.encodings = { DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
			       DW_EH_PE_datarel | DW_EH_PE_sdata4 },
		.frames = (int32_t)(frames - (address + offsetof(struct frame_index, frames))),
		.count = count,
	};
}

static void start_writers(struct arena_tables *tables)
{
	for (enum frame_reader reader = 0; reader < FRAME_READERS; reader++) {
		struct frame_writer *writer = &tables->frames[reader];
		writer->reader = reader;
		writer->section = tables->address + layout_of(tables).frames[reader];
		writer->address = writer->section + tables->head.written.frames_size;
		writer->bytes.size = 0;
	}
}

struct error *arena_tables_create(struct target *target, const struct ledger_arena *arena,
				  struct arena_tables **created)
{
	struct layout layout = layout_for(arena->size);
	struct arena_tables *tables = *created = xalloc(1, sizeof(*tables));
	uint64_t address = tables->address = arena->address - layout.end;
	uint64_t frames = address + layout.frames[FRAMES_FOR_DEBUGGER];
	tables->head = (struct frame_tables){ .start = arena->address,
					      .end = arena->address + arena->size,
					      .index = address + layout.index,
					      .islands = address + layout.islands };
	describe_file(&tables->head, address, "sonde_probes", (struct code_range){ frames, frames });
	start_writers(tables);
	for (enum frame_reader reader = 0; reader < FRAME_READERS; reader++)
		frames_begin(&tables->frames[reader]);
	struct frame_index index =
		index_at(tables->head.index, tables->frames[FRAMES_FOR_PROGRAM].section, 0);
	TRY(remote_begin(target));
	TRY(text_write(target, target->held.tid, tables->head.index, &index, sizeof(index)));
	return arena_tables_flush(tables, target);
}

static uint64_t entry_address(const struct frame_tables *head, size_t number)
{
	return head->index + sizeof(struct frame_index) + number * sizeof(struct frame_index_entry);
}

static uint64_t island_address(const struct frame_tables *head, size_t number)
{
	return head->islands + number * sizeof(struct island_frame);
}

/* A killed Sonde may have written entries for code that it never recorded in the ledger. */
static void forget_uncounted(const struct target *target, struct frame_tables *head, uint64_t end)
{
	struct frame_counts *written = &head->written;
	struct frame_index_entry entry;
	struct island_frame island;
	while (written->entries &&
	       target_read(target, entry_address(head, written->entries - 1), &entry, sizeof(entry)) &&
	       head->index + (uint64_t)entry.code >= end)
		written->entries--;
	while (written->islands &&
	       target_read(target, island_address(head, written->islands - 1), &island, sizeof(island)) &&
	       island.trampoline >= end)
		written->islands--;
}

struct arena_tables *arena_tables_load(const struct target *target, const struct ledger_arena *arena)
{
	struct layout layout = layout_for(arena->size);
	scoped_free struct arena_tables *tables = xalloc(1, sizeof(*tables));
	struct frame_tables *head = &tables->head;
	tables->address = arena->address - layout.end;
	if (!target_read(target, tables->address, head, sizeof(*head)) ||
	    head->link.tables != tables->address || head->start != arena->address ||
	    head->end != arena->address + arena->size || head->index != tables->address + layout.index ||
	    head->islands != tables->address + layout.islands)
		return NULL;
	start_writers(tables);
	forget_uncounted(target, head, arena->address + arena->used);
	return take(tables);
}

void arena_tables_destroy(struct arena_tables *tables)
{
	if (!tables)
		return;
	for (enum frame_reader reader = 0; reader < FRAME_READERS; reader++)
		buffer_deinit(&tables->frames[reader].bytes);
	vec_deinit(&tables->entries);
	vec_deinit(&tables->islands);
	free(tables);
}

bool arena_tables_have_room(const struct arena_tables *tables, const struct fragment *fragment)
{
	const struct frame_tables *head = &tables->head;
	const struct frame_writer *first = &tables->frames[0];
	/* Each list keeps room for the zeroes that end it. */
	return entry_address(head, head->written.entries + tables->entries.count + 1) <= head->islands &&
	       island_address(head, head->written.islands + tables->islands.count + 2) <= first->section &&
	       first->address + first->bytes.size + (fragment->rows.count + 4) * ROW_SIZE_LIMIT <=
		       tables->frames[1].section;
}

/* Returns the address of the entry that the program's unwinder is to read. */
static uint64_t describe(struct arena_tables *tables, uint64_t start, size_t size,
			 const struct frame_row *rows, size_t count)
{
	const struct frame_writer *own = &tables->frames[FRAMES_FOR_PROGRAM];
	uint64_t entry = own->address + own->bytes.size;
	for (enum frame_reader reader = 0; reader < FRAME_READERS; reader++)
		frames_describe(&tables->frames[reader], start, (uint32_t)size, rows, count);
	return entry;
}

void arena_tables_add(struct arena_tables *tables, uint64_t address, const struct fragment *fragment)
{
	if (!fragment->rows.count)
		return;
	uint64_t entry =
		describe(tables, address, fragment->code.size, fragment->rows.items, fragment->rows.count);
	vec_push(&tables->entries, (struct frame_index_entry){ (int32_t)(address - tables->head.index),
							       (int32_t)(entry - tables->head.index) });
}

void arena_tables_add_island(struct arena_tables *tables, struct island_frame island, uint64_t place)
{
	struct frame_tables *head = &tables->head;
	uint64_t entry =
		describe(tables, island.address, island.size, &(struct frame_row){ .place = place }, 1);
	uint64_t index = island_address(head, head->written.islands + tables->islands.count) +
			 offsetof(struct island_frame, index);
	island.index = index_at(index, tables->frames[FRAMES_FOR_PROGRAM].section, 1);
	island.entry =
		(struct frame_index_entry){ (int32_t)(island.address - index), (int32_t)(entry - index) };
	vec_push(&tables->islands, island);
	head->island_filter[island.address % ISLAND_FILTER_BITS / 8] |= 1 << island.address % 8;
}

struct error *arena_tables_flush(struct arena_tables *tables, struct target *target)
{
	struct frame_tables *head = &tables->head;
	pid_t tid = target->held.tid;
	if (!tables->frames[0].bytes.size)
		return NULL;
	for (const struct frame_writer *writer = tables->frames; writer < tables->frames + FRAME_READERS;
	     writer++)
		TRY(text_write(target, tid, writer->address, writer->bytes.bytes, writer->bytes.size));
	if (tables->entries.count)
		TRY(text_write(target, tid, entry_address(head, head->written.entries), tables->entries.items,
			       tables->entries.count * sizeof(struct frame_index_entry)));
	if (tables->islands.count)
		TRY(text_write(target, tid, island_address(head, head->written.islands),
			       tables->islands.items, tables->islands.count * sizeof(struct island_frame)));
	head->written.frames_size += (uint32_t)tables->frames[0].bytes.size;
	head->written.entries += (uint32_t)tables->entries.count;
	head->written.islands += (uint32_t)tables->islands.count;
	head->sections[SECTION_FRAMES].sh_size = head->written.frames_size;
	head->link.size = head->sections[SECTION_FRAMES].sh_offset + head->written.frames_size;
	tables->entries.count = tables->islands.count = 0;
	start_writers(tables);
	return text_write(target, tid, tables->address, head, sizeof(*head));
}

struct error *frame_root_create(struct target *target, uint64_t code)
{
	const struct runtime_header *header = runtime_header();
	uint64_t address = code - FRAME_ROOT_DISTANCE;
	struct frame_root root = {
		.runtime = { .start = code,
			     .end = code + header->frame_index,
			     .index = code + header->frame_index },
		.descriptor = { .version = 1, .first = address + offsetof(struct frame_root, runtime.link) },
	};
	describe_file(&root.runtime, address, "sonde_runtime",
		      (struct code_range){ code + header->frames, code + runtime_image_size() });
	return text_write(target, target->held.tid, address, &root, sizeof(root));
}

uint64_t frame_root_address(const struct target *target)
{
	return target->runtime_base + RUNTIME_CODE_OFFSET - FRAME_ROOT_DISTANCE;
}
