#include "resolve/elf/sections.h"

#include <gelf.h>

#include "base/buffer.h"
#include "base/text.h"

bool section_next(Elf *elf, struct elf_section *section)
{
	while ((section->handle = elf_nextscn(elf, section->handle))) {
		size_t names;
		if (!gelf_getshdr(section->handle, &section->header))
			continue;
		section->name = elf_getshdrstrndx(elf, &names) ? "" : elf_strptr(elf, names, section->header.sh_name) ?: "";
		return true;
	}
	return false;
}

Elf_Scn *section_named(Elf *elf, const char *name)
{
	elf_for_each_section(section, elf) {
		if (section.header.sh_type != SHT_NOBITS && !strcmp(section.name, name))
			return section.handle;
	}
	return NULL;
}

static struct cursor bytes_of(const Elf_Data *data)
{
	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

struct cursor section_bytes(Elf_Scn *section)
{
	return bytes_of(section ? elf_rawdata(section, NULL) : NULL);
}

bool program_header_find(Elf *elf, uint32_t type, GElf_Phdr *header)
{
	for (int i = 0; gelf_getphdr(elf, i, header); i++) {
		if (header->p_type == type)
			return true;
	}
	return false;
}

bool note_next(struct cursor *notes, size_t alignment, const char *owner, uint32_t type,
	       struct cursor *content)
{
	size_t unit = alignment == 8 ? 8 : 4;
	for (Elf64_Nhdr note; cursor_read(notes, &note, sizeof(note));) {
		struct cursor name =
			cursor_take_part(notes, ALIGN_UP(sizeof(note) + note.n_namesz, unit) - sizeof(note));
		const uint8_t *bytes = cursor_take(notes, ALIGN_UP((size_t)note.n_descsz, unit));
		if (!notes->failed && note.n_type == type && texts_are_equal(cursor_string(&name), owner)) {
			*content = cursor_over(bytes, note.n_descsz);
			return true;
		}
	}
	return false;
}

bool note_find(Elf *elf, const char *owner, uint32_t type, struct cursor *content)
{
	bool has_note_sections = false;
	elf_for_each_section(section, elf) {
		if (section.header.sh_type != SHT_NOTE)
			continue;
		has_note_sections = true;
		struct cursor notes = section_bytes(section.handle);
		if (note_next(&notes, section.header.sh_addralign, owner, type, content))
			return true;
	}
	GElf_Phdr segment;
	for (int i = 0; !has_note_sections && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_NOTE)
			continue;
		Elf_Data *data =
			elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE);
		struct cursor notes = bytes_of(data);
		if (note_next(&notes, segment.p_align, owner, type, content))
			return true;
	}
	return false;
}

char *hexadecimal_of(struct cursor bytes)
{
	struct buffer text = { 0 };
	while (cursor_left(&bytes))
		buffer_format(&text, "%02x", (unsigned)cursor_unsigned(&bytes, 1));
	return buffer_take_text(&text);
}

char *build_id_of(Elf *elf)
{
	struct cursor id;
	return note_find(elf, "GNU", NT_GNU_BUILD_ID, &id) && cursor_left(&id) >= 2 ? hexadecimal_of(id)
										    : NULL;
}

const char *string_at(struct cursor table, uint64_t offset)
{
	cursor_take(&table, offset);
	return cursor_string(&table);
}
