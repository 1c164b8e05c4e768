#include "resolve/value/object_facts.h"

#include <gelf.h>

static void destroy_facts(void *part)
{
	struct object_facts *facts = part;
	if (facts->frames)
		dwarf_cfi_end(facts->frames);
	if (facts->calls)
		facts->destroy_calls(facts->calls);
	vec_deinit(&facts->relocations);
	free(facts);
}

struct object_facts *object_facts(struct object *object)
{
	if (!object_part(object, OBJECT_PART_VALUES))
		object_set_part(object, OBJECT_PART_VALUES, xalloc(1, sizeof(struct object_facts)),
				destroy_facts);
	return object_part(object, OBJECT_PART_VALUES);
}

Dwarf_CFI *object_frames(struct object *object)
{
	struct object_facts *facts = object_facts(object);
	if (!facts->knows_frames)
		facts->frames = dwarf_getcfi_elf(object_elf(object));
	facts->knows_frames = true;
	return facts->frames;
}

static const char *symbol_name(Elf *elf, size_t table_index, size_t index)
{
	Elf_Scn *table = elf_getscn(elf, table_index);
	GElf_Shdr header;
	GElf_Sym symbol;
	if (!gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static void read_relocations(Elf *elf, Elf_Scn *section, struct object_facts *facts)
{
	GElf_Shdr header;
	if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA || !(header.sh_flags & SHF_ALLOC))
		return;
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Rela entry;
	for (int i = 0; gelf_getrela(data, i, &entry); i++) {
		struct relocation relocation = { native_abi.relocation_kind(GELF_R_TYPE(entry.r_info)),
						 entry.r_offset, .addend = entry.r_addend };
		size_t symbol = GELF_R_SYM(entry.r_info);
		if (relocation.kind < ABI_RELOCATION_COPY)
			continue;
		relocation.name = symbol ? symbol_name(elf, header.sh_link, symbol) : NULL;
		if (relocation.name || !symbol)
			vec_push(&facts->relocations, relocation);
	}
}

const struct relocation *object_relocations(struct object *object, size_t *count)
{
	struct object_facts *facts = object_facts(object);
	Elf *elf = object_elf(object);
	for (Elf_Scn *section = NULL; !facts->knows_relocations && (section = elf_nextscn(elf, section));)
		read_relocations(elf, section, facts);
	facts->knows_relocations = true;
	*count = facts->relocations.count;
	return facts->relocations.items;
}
