#include "resolve/elf/relocations.h"

#include "arch/ranges.h"
#include "resolve/elf/sections.h"

static void add_table(const struct dynamic *dynamic, struct cursor table, struct relocations *relocations)
{
	for (Elf64_Rela entry; cursor_read(&table, &entry, sizeof(entry));) {
		enum abi_relocation kind = native_abi.relocation_kind(ELF64_R_TYPE(entry.r_info));
		size_t index = ELF64_R_SYM(entry.r_info);
		struct dynamic_symbol symbol = { 0 };
		if (kind == ABI_RELOCATION_LOCAL_IFUNC)
			vec_push(
				&relocations->slots,
				(struct object_slot){ entry.r_offset, .resolver = (uint64_t)entry.r_addend });
		else if (kind == ABI_RELOCATION_SLOT && dynamic_symbol_at(dynamic, index, &symbol))
			vec_push(&relocations->slots, (struct object_slot){ entry.r_offset, symbol.name,
									    .version = symbol.version });
		else if (kind >= ABI_RELOCATION_COPY &&
			 (!index || dynamic_symbol_at(dynamic, index, &symbol)))
			vec_push(&relocations->of_variables,
				 (struct relocation){ kind, entry.r_offset, symbol.name, entry.r_addend });
	}
}

/* A static program applies its own relocations, and only the section headers say where they are. */
static void add_static_tables(Elf *elf, const struct dynamic *dynamic, struct relocations *relocations)
{
	elf_for_each_section(section, elf) {
		if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC))
			add_table(dynamic, section_bytes(section.handle), relocations);
	}
}

void relocations_read(Elf *elf, const struct dynamic *dynamic, struct relocations *relocations)
{
	vec_reserve(&relocations->slots, 0);
	add_table(dynamic, dynamic->relocations, relocations);
	add_table(dynamic, dynamic->jump_relocations, relocations);
	if (!relocations->slots.count)
		add_static_tables(elf, dynamic, relocations);
	vec_sort(&relocations->slots, compare_addresses);
	/* Some linkers let the two tables overlap. */
	vec_drop_repeats(&relocations->slots, compare_addresses);
}
