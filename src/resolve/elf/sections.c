#include "resolve/elf/sections.h"

#include <gelf.h>

#include "base/buffer.h"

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

struct cursor section_bytes(Elf_Scn *section)
{
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

static bool search_notes(Elf_Data *notes, const char *owner, uint32_t type, struct cursor *content)
{
	if (!notes || !notes->d_buf)
		return false;
	const char *bytes = notes->d_buf;
	size_t owner_size = strlen(owner) + 1;
	GElf_Nhdr note;
	size_t owner_at;
	size_t content_at;
	for (size_t at = 0; (at = gelf_getnote(notes, at, &note, &owner_at, &content_at));) {
		if (note.n_type == type && note.n_namesz >= owner_size &&
		    !memcmp(bytes + owner_at, owner, owner_size)) {
			*content = cursor_over(bytes + content_at, note.n_descsz);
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
		if (search_notes(elf_getdata(section.handle, NULL), owner, type, content))
			return true;
	}
	GElf_Phdr segment;
	for (int i = 0; !has_note_sections && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_NOTE)
			continue;
		Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
						       segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
		if (search_notes(notes, owner, type, content))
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
