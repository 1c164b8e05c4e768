#include "resolve/elf/pointers.h"

#include <gelf.h>

#include "arch/abi.h"
#include "resolve/elf/dynamic.h"

void pointers_init(struct pointers *pointers, const struct object *object)
{
	const struct dynamic *dynamic = object_dynamic(object);
	struct cursor relocations = dynamic->relocations;
	*pointers = (struct pointers){ .object = object };
	for (Elf64_Rela relocation; cursor_read(&relocations, &relocation, sizeof(relocation));) {
		struct dynamic_symbol symbol = { 0 };
		enum abi_relocation kind = native_abi.relocation_kind(ELF64_R_TYPE(relocation.r_info));
		bool is_own = kind == ABI_RELOCATION_RELATIVE ||
			      (kind == ABI_RELOCATION_POINTER &&
			       dynamic_symbol_at(dynamic, ELF64_R_SYM(relocation.r_info), &symbol) &&
			       symbol.entry.st_shndx != SHN_UNDEF);
		uint64_t value = symbol.entry.st_value + (uint64_t)relocation.r_addend;
		if (is_own && value)
			map_put(&pointers->relocated, relocation.r_offset, value);
	}
}

void pointers_deinit(struct pointers *pointers)
{
	map_deinit(&pointers->relocated);
}

/* With packed relocations, and with none, its value is in place. */
uint64_t pointers_read(const struct pointers *pointers, uint64_t place)
{
	struct cursor cursor = object_bytes_from(pointers->object, place);
	return map_get(&pointers->relocated, place) ?: cursor_unsigned(&cursor, sizeof(uint64_t));
}

const char *pointers_text(const struct pointers *pointers, uint64_t place)
{
	uint64_t address = pointers_read(pointers, place);
	struct cursor cursor = object_bytes_from(pointers->object, address);
	return address ? cursor_string(&cursor) : NULL;
}

bool pointers_copy(const struct pointers *pointers, uint64_t address, void *to, size_t size)
{
	struct cursor cursor = object_bytes_from(pointers->object, address);
	return address && cursor_read(&cursor, to, size);
}
