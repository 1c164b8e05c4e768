#include "process/objects/initialiser.h"

#include <gelf.h>
#include <string.h>

static uint64_t dynamic_value(struct object *object, uint64_t tag)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(object_elf(object), i, &segment); i++) {
		if (segment.p_type != PT_DYNAMIC)
			continue;
		struct cursor entries = object_bytes_from(object, segment.p_vaddr);
		for (uint64_t found; (found = cursor_unsigned(&entries, sizeof(uint64_t))) != DT_NULL;) {
			uint64_t value = cursor_unsigned(&entries, sizeof(uint64_t));
			if (found == tag)
				return value;
		}
	}
	return 0;
}

/* A static program has no dynamic section. */
static uint64_t section_address(struct object *object, const char *wanted)
{
	Elf *elf = object_elf(object);
	size_t names = 0;
	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name =
			gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
		if (name && !strcmp(name, wanted))
			return header.sh_addr;
	}
	return 0;
}

/* What the pointer at `address` will be, less the bias. It is in its relocation, or else in place. */
static uint64_t pointer_at(struct object *object, uint64_t address)
{
	struct cursor table = object_bytes_from(object, dynamic_value(object, DT_RELA));
	for (uint64_t left = dynamic_value(object, DT_RELASZ) / sizeof(Elf64_Rela);
	     left && cursor_left(&table); left--) {
		uint64_t place = cursor_unsigned(&table, sizeof(uint64_t));
		uint64_t info = cursor_unsigned(&table, sizeof(uint64_t));
		uint64_t addend = cursor_unsigned(&table, sizeof(uint64_t));
		if (place == address)
			return ELF64_R_SYM(info) ? 0 : addend;
	}
	struct cursor bytes = object_bytes_from(object, address);
	return cursor_unsigned(&bytes, sizeof(uint64_t));
}

uint64_t initialiser_table(struct object *object)
{
	return dynamic_value(object, DT_INIT_ARRAYSZ) ? dynamic_value(object, DT_INIT_ARRAY) : 0;
}

uint64_t initialiser_first(struct object *object)
{
	uint64_t first = dynamic_value(object, DT_INIT) ?: section_address(object, ".init");
	uint64_t table = initialiser_table(object);
	return first || !table ? first : pointer_at(object, table);
}
