/*
 * A module is an object file that the kernel links as it loads it. This links a copy in memory, so that it
 * can be read like any program: each section gets an address, and the relocations, DWARF's above all, are
 * applied.
 */
#include <sys/mman.h>

#include "arch/abi.h"
#include "base/file.h"
#include "base/vec.h"
#include "resolve/elf/compression.h"
#include "resolve/elf/sections.h"
#include "resolve/kernel/files.h"

/* Sections lie this far apart, from here on, so that an address past the end of one is in no other. */
#define SECTION_GAP 0x10000
#define SIZE_LIMIT ((size_t)2 << 30) /* of a module, once it is inflated */

struct link {
	struct buffer file;
	Elf64_Ehdr header;
	VEC(Elf64_Shdr) sections;
	VEC(Elf64_Phdr) segments;
};

static void link_deinit(struct link *link)
{
	buffer_deinit(&link->file);
	vec_deinit(&link->sections);
	vec_deinit(&link->segments);
}

static struct cursor content_of(const struct link *link, size_t index)
{
	struct cursor file = cursor_over(link->file.bytes, link->file.size);
	const Elf64_Shdr *section = index < link->sections.count ? &link->sections.items[index] : NULL;
	const uint8_t *bytes =
		section && section->sh_type != SHT_NOBITS && cursor_take(&file, section->sh_offset)
			? cursor_take(&file, section->sh_size)
			: NULL;
	return cursor_over(bytes, bytes ? section->sh_size : 0);
}

static bool read_sections(struct link *link)
{
	struct cursor file = cursor_over(link->file.bytes, link->file.size);
	struct cursor table = file;
	const Elf64_Ehdr *header = &link->header;
	if (!cursor_read(&file, &link->header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_type != ET_REL ||
	    header->e_machine != native_abi.elf_machine || !cursor_take(&table, header->e_shoff))
		return false;
	for (Elf64_Shdr section;
	     link->sections.count < header->e_shnum && cursor_read(&table, &section, sizeof(section));)
		vec_push(&link->sections, section);
	return link->sections.count && link->sections.count == header->e_shnum;
}

/* Relocations apply to the inflated bytes, so those are appended to the copy of the file. */
static bool inflate_section(struct link *link, size_t index)
{
	Elf64_Shdr *section = &link->sections.items[index];
	const char *name = string_at(content_of(link, link->header.e_shstrndx), section->sh_name) ?: "";
	struct section_content content;
	if (!section_content_of(name, section->sh_flags, content_of(link, index), &content))
		return false;
	if (!content.compression)
		return true;
	if (link->file.size + content.size > SIZE_LIMIT)
		return false;
	scoped_free uint8_t *inflated = xalloc(content.size + 1, 1);
	if (!section_content_inflate(&content, inflated))
		return false;
	buffer_align(&link->file, sizeof(uint64_t));
	section->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	section->sh_offset = link->file.size;
	section->sh_size = content.size;
	buffer_append(&link->file, inflated, content.size);
	return true;
}

static struct error *read_module(const char *path, struct buffer *content)
{
	TRY(file_read(path, content));
	if (!stream_is_compressed(cursor_over(content->bytes, content->size)))
		return NULL;
	scoped(buffer_deinit) struct buffer compressed = *content;
	*content = (struct buffer){ 0 };
	if (!stream_inflate(cursor_over(compressed.bytes, compressed.size), SIZE_LIMIT, content))
		return error_new(ERROR_DAMAGED,
				 "%s cannot be decompressed: it is damaged, or holds over 2 GB", path);
	return NULL;
}

static void place_sections(struct link *link)
{
	uint64_t next = SECTION_GAP;
	vec_for_each(section, &link->sections) {
		if (!(section->sh_flags & SHF_ALLOC))
			continue;
		section->sh_addr = next;
		next = ALIGN_UP(next + section->sh_size + 1, SECTION_GAP);
		uint32_t flags = PF_R | (section->sh_flags & SHF_WRITE ? PF_W : 0) |
				 (section->sh_flags & SHF_EXECINSTR ? PF_X : 0);
		vec_push(&link->segments,
			 (Elf64_Phdr){ PT_LOAD, flags, section->sh_offset, section->sh_addr, section->sh_addr,
				       section->sh_type == SHT_NOBITS ? 0 : section->sh_size,
				       section->sh_size, .p_align = 1 });
	}
}

static void place_symbols(struct link *link, struct cursor symbols)
{
	for (uint8_t *entry; (entry = (uint8_t *)cursor_take(&symbols, sizeof(Elf64_Sym)));) {
		Elf64_Sym symbol;
		memcpy(&symbol, entry, sizeof(symbol));
		if (symbol.st_shndx < link->sections.count)
			symbol.st_value += link->sections.items[symbol.st_shndx].sh_addr;
		memcpy(entry, &symbol, sizeof(symbol));
	}
}

/* Applies a section's relocations. Symbols that the module imports get the address 0, which is outside it. */
static void relocate(struct link *link, size_t index)
{
	const Elf64_Shdr *section = &link->sections.items[index];
	struct cursor relocations = content_of(link, index);
	for (Elf64_Rela relocation; cursor_read(&relocations, &relocation, sizeof(relocation));) {
		struct cursor symbols = content_of(link, section->sh_link);
		struct cursor target = content_of(link, section->sh_info);
		Elf64_Sym symbol;
		bool is_relative;
		size_t size = native_abi.relocation_size(ELF64_R_TYPE(relocation.r_info), &is_relative);
		cursor_take(&symbols, ELF64_R_SYM(relocation.r_info) * sizeof(symbol));
		uint8_t *place = cursor_take(&target, relocation.r_offset)
					 ? (uint8_t *)cursor_take(&target, size)
					 : NULL;
		if (!place || !cursor_read(&symbols, &symbol, sizeof(symbol)))
			continue;
		uint64_t value = symbol.st_value + (uint64_t)relocation.r_addend;
		if (is_relative)
			value -= link->sections.items[section->sh_info].sh_addr + relocation.r_offset;
		memcpy(place, &value, size);
	}
}

static void write_headers(struct link *link)
{
	memcpy(link->file.bytes + link->header.e_shoff, link->sections.items,
	       link->sections.count * sizeof(Elf64_Shdr));
	buffer_align(&link->file, sizeof(uint64_t));
	link->header.e_type = ET_EXEC;
	link->header.e_phoff = link->file.size;
	link->header.e_phnum = (uint16_t)link->segments.count;
	link->header.e_phentsize = sizeof(Elf64_Phdr);
	buffer_append(&link->file, link->segments.items, link->segments.count * sizeof(Elf64_Phdr));
	memcpy(link->file.bytes, &link->header, sizeof(link->header));
}

struct error *kernel_module_open(const char *path, struct object **object)
{
	scoped(link_deinit) struct link link = { 0 };
	TRY(read_module(path, &link.file));
	if (!read_sections(&link))
		return error_new(ERROR_DAMAGED, "%s is not a kernel module for %s", path, native_abi.name);
	place_sections(&link);
	for (size_t i = 0; i < link.sections.count; i++) {
		if (!inflate_section(&link, i))
			return error_new(ERROR_DAMAGED, "a compressed section of %s is damaged", path);
		if (link.sections.items[i].sh_type == SHT_SYMTAB)
			place_symbols(&link, content_of(&link, i));
	}
	for (size_t i = 0; i < link.sections.count; i++) {
		if (link.sections.items[i].sh_type == SHT_RELA)
			relocate(&link, i);
	}
	write_headers(&link);
	scoped_close int linked = memfd_create("module", MFD_CLOEXEC);
	if (linked < 0 || !file_write_all(linked, link.file.bytes, link.file.size))
		return error_system("cannot link a copy of %s", path);
	return object_open_descriptor(take_descriptor(&linked), path, NULL, object);
}
