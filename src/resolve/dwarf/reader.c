/*
 * libdw is never given a real file. It would inflate every section, slowly, and not zstd in every version;
 * and it would open and map the files that this one names, unguarded and unchecked. It gets an ELF file in
 * memory that is only headers, whose sections are then pointed at the real bytes.
 */
#include "resolve/dwarf/reader.h"

#include "arch/abi.h"
#include "base/file.h"

/* Far more than DWARF has names for. */
#define SECTION_LIMIT 1000

/* The section of names is the last. A .dwo file's sections are to follow these bytes, in order. */
static void write_headers(struct buffer *image, const section_list *sections, bool is_dwo)
{
	size_t count = MIN(sections->count, SECTION_LIMIT);
	scoped(buffer_deinit) struct buffer names = { 0 };
	scoped_free Elf64_Shdr *headers = xalloc(count + 2, sizeof(*headers));
	buffer_append(&names, "", 1);
	for (size_t i = 0; i < count; i++) {
		headers[i + 1] = (Elf64_Shdr){ (Elf64_Word)names.size, SHT_PROGBITS, .sh_size = 1 };
		const char *name = sections->items[i].name;
		buffer_append_text(&names, name);
		buffer_append_text(&names,
				   is_dwo && !strncmp(name, ".debug_", strlen(".debug_")) ? ".dwo" : "");
		buffer_append(&names, "", 1);
	}
	size_t offset = sizeof(Elf64_Ehdr) + (count + 2) * sizeof(*headers);
	headers[count + 1] =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB, .sh_offset = offset, .sh_size = names.size };
	offset += names.size;
	for (size_t i = 0; is_dwo && i < count; i++) {
		headers[i + 1].sh_offset = offset;
		headers[i + 1].sh_size = cursor_left(&sections->items[i].bytes);
		offset += headers[i + 1].sh_size;
	}
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = native_abi.elf_machine,
		.e_version = EV_CURRENT,
		.e_shoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(*headers),
		.e_shnum = (Elf64_Half)(count + 2),
		.e_shstrndx = (Elf64_Half)(count + 1),
	};
	buffer_append(image, &header, sizeof(header));
	buffer_append(image, headers, (count + 2) * sizeof(*headers));
	buffer_append(image, names.bytes, names.size);
}

struct error *reader_open(struct reader *reader, const section_list *sections, const char *path)
{
	write_headers(&reader->headers, sections, false);
	reader->elf = elf_memory((char *)reader->headers.bytes, reader->headers.size);
	for (size_t i = 0; i < MIN(sections->count, SECTION_LIMIT); i++) {
		/* Some versions of libdw ask for the translated data, and newer ones for the raw. */
		Elf_Data *data = elf_getdata(elf_getscn(reader->elf, i + 1), NULL);
		Elf_Data *raw = elf_rawdata(elf_getscn(reader->elf, i + 1), NULL);
		if (!data || !raw)
			return error_new(ERROR_SYSTEM, "cannot read %s: %s", path, elf_errmsg(-1));
		data->d_buf = raw->d_buf = (void *)sections->items[i].bytes.at;
		data->d_size = raw->d_size = cursor_left(&sections->items[i].bytes);
	}
	reader->dwarf = dwarf_begin_elf(reader->elf, DWARF_C_READ, NULL);
	if (!reader->dwarf)
		return error_new(ERROR_DAMAGED, "the debug information in %s is damaged: %s", path,
				 dwarf_errmsg(-1));
	return NULL;
}

void reader_close(struct reader *reader)
{
	dwarf_end(reader->dwarf);
	elf_end(reader->elf);
	buffer_deinit(&reader->headers);
	*reader = (struct reader){ 0 };
}

struct cursor reader_section(Dwarf *dwarf, const char *kind)
{
	char split_kind[24];
	snprintf(split_kind, sizeof(split_kind), "%s.dwo", kind);
	Elf *elf = dwarf_getelf(dwarf);
	Elf_Scn *section = debug_section(elf, kind) ?: debug_section(elf, split_kind);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

bool reader_write_dwo(int descriptor, const section_list *sections)
{
	/* Padding that ends a string or a number that a damaged section leaves open. */
	static const uint8_t ending[16];
	scoped(buffer_deinit) struct buffer headers = { 0 };
	write_headers(&headers, sections, true);
	bool worked = file_write_all(descriptor, headers.bytes, headers.size);
	vec_for_each(section, sections)
		worked =
			worked && file_write_all(descriptor, section->bytes.at, cursor_left(&section->bytes));
	return worked && file_write_all(descriptor, ending, sizeof(ending));
}
