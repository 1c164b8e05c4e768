#include "resolve/elf/slots.h"

#include <gelf.h>

#include "arch/abi.h"
#include "resolve/elf/sections.h"

static void add_slots(const struct dynamic *dynamic, struct cursor relocations, slot_list *slots)
{
	Elf64_Rela relocation;
	while (cursor_read(&relocations, &relocation, sizeof(relocation))) {
		struct object_slot slot = { .address = relocation.r_offset };
		struct dynamic_symbol symbol;
		enum abi_relocation kind = native_abi.relocation_kind(ELF64_R_TYPE(relocation.r_info));
		if (kind == ABI_RELOCATION_LOCAL_IFUNC) {
			slot.resolver = (uint64_t)relocation.r_addend;
		} else if (kind == ABI_RELOCATION_SLOT &&
			   dynamic_symbol_at(dynamic, ELF64_R_SYM(relocation.r_info), &symbol)) {
			slot.name = symbol.name;
			slot.version = symbol.version;
		} else {
			continue;
		}
		vec_push(slots, slot);
	}
}

/* A static program applies its own relocations, and only the section headers say where they are. */
static void add_static_slots(Elf *elf, const struct dynamic *dynamic, slot_list *slots)
{
	elf_for_each_section(section, elf) {
		if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC))
			add_slots(dynamic, section_bytes(section.handle), slots);
	}
}

static int compare_slots(const void *a, const void *b)
{
	return COMPARE(((const struct object_slot *)a)->address, ((const struct object_slot *)b)->address);
}

void slots_read(Elf *elf, const struct dynamic *dynamic, slot_list *slots)
{
	vec_reserve(slots, 0);
	add_slots(dynamic, dynamic->relocations, slots);
	add_slots(dynamic, dynamic->jump_relocations, slots);
	if (!slots->count)
		add_static_slots(elf, dynamic, slots);
	vec_sort(slots, compare_slots);
	/* Some linkers let the two tables overlap. */
	vec_drop_repeats(slots, compare_slots);
}
