#include "resolve/elf/dynamic.h"

#include "base/linux.h"
#include "resolve/elf/sections.h"

#define VERSION_HIDDEN 0x8000

static bool find_entry(struct cursor entries, int64_t tag, uint64_t *value)
{
	Elf64_Dyn entry;
	while (cursor_read(&entries, &entry, sizeof(entry)) && entry.d_tag != DT_NULL) {
		if (entry.d_tag == tag) {
			*value = entry.d_un.d_val;
			return true;
		}
	}
	return false;
}

static struct cursor find_table(const struct object *object, struct cursor entries, int64_t tag)
{
	uint64_t address;
	return find_entry(entries, tag, &address) ? object_bytes_from(object, address) : cursor_over(NULL, 0);
}

static struct cursor find_sized_table(const struct object *object, struct cursor entries, int64_t tag,
				      int64_t size_tag)
{
	struct cursor table = find_table(object, entries, tag);
	uint64_t size = 0;
	find_entry(entries, size_tag, &size);
	return cursor_over(table.at, MIN(size, cursor_left(&table)));
}

/* The GNU hash table does not state the number of symbols. They end where the last bucket's chain does. */
static size_t count_by_gnu_hash(struct cursor hash)
{
	size_t bucket_count = cursor_unsigned(&hash, 4);
	size_t first_hashed = cursor_unsigned(&hash, 4);
	size_t filter_words = cursor_unsigned(&hash, 4);
	cursor_take(&hash, 4 + 8 * filter_words);
	size_t last = 0;
	for (size_t i = 0; i < bucket_count && !hash.failed; i++) {
		size_t start = cursor_unsigned(&hash, 4);
		last = MAX(last, start);
	}
	if (hash.failed || last < first_hashed)
		return first_hashed;
	cursor_take(&hash, 4 * (last - first_hashed));
	while (!(cursor_unsigned(&hash, 4) & 1) && !hash.failed)
		last++;
	return last + 1;
}

static size_t count_symbols(const struct object *object, struct cursor entries)
{
	struct cursor hash = find_table(object, entries, DT_HASH);
	if (cursor_take(&hash, 4))
		return cursor_unsigned(&hash, 4);
	return count_by_gnu_hash(find_table(object, entries, DT_GNU_HASH));
}

/* Reads the record `offset` bytes on, and leaves the cursor at its start. */
static bool read_record_at(struct cursor *table, size_t offset, void *record, size_t size)
{
	cursor_take(table, offset);
	struct cursor copy = *table;
	return cursor_read(&copy, record, size);
}

static void name_version(struct dynamic *dynamic, uint16_t number, uint32_t name_offset)
{
	const char *name = string_at(dynamic->strings, name_offset);
	if (name)
		map_put(&dynamic->version_names, number & ~VERSION_HIDDEN, (uintptr_t)name);
}

static void read_defined_versions(struct dynamic *dynamic, struct cursor table)
{
	Elf64_Verdef version = { 0 };
	while (read_record_at(&table, version.vd_next, &version, sizeof(version))) {
		struct cursor names = table;
		Elf64_Verdaux name;
		if (!(version.vd_flags & VER_FLG_BASE) &&
		    read_record_at(&names, version.vd_aux, &name, sizeof(name)))
			name_version(dynamic, version.vd_ndx, name.vda_name);
		if (!version.vd_next)
			break;
	}
}

static void read_needed_versions(struct dynamic *dynamic, struct cursor table)
{
	size_t budget = VERSION_HIDDEN; /* there are no more numbers than that */
	Elf64_Verneed library = { 0 };
	while (read_record_at(&table, library.vn_next, &library, sizeof(library))) {
		struct cursor versions = table;
		Elf64_Vernaux version = { .vna_next = library.vn_aux };
		for (; budget && version.vna_next &&
		       read_record_at(&versions, version.vna_next, &version, sizeof(version));
		     budget--)
			name_version(dynamic, version.vna_other, version.vna_name);
		if (!library.vn_next)
			break;
	}
}

void dynamic_init(struct dynamic *dynamic, const struct object *object, struct cursor entries)
{
	*dynamic = (struct dynamic){
		.strings = find_sized_table(object, entries, DT_STRTAB, DT_STRSZ),
		.symbols = find_table(object, entries, DT_SYMTAB),
		.symbol_count = count_symbols(object, entries),
		.symbol_versions = find_table(object, entries, DT_VERSYM),
		.relocations = find_sized_table(object, entries, DT_RELA, DT_RELASZ),
		.jump_relocations = find_sized_table(object, entries, DT_JMPREL, DT_PLTRELSZ),
		.packed_relocations = find_sized_table(object, entries, DT_RELR, DT_RELRSZ),
	};
	dynamic->symbol_count =
		MIN(dynamic->symbol_count, cursor_left(&dynamic->symbols) / sizeof(Elf64_Sym));
	find_entry(entries, DT_SYMTAB, &dynamic->symbols_address);
	find_entry(entries, DT_INIT, &dynamic->init);
	find_entry(entries, DT_FINI, &dynamic->fini);
	uint64_t soname;
	if (find_entry(entries, DT_SONAME, &soname))
		dynamic->soname = string_at(dynamic->strings, soname);
	read_defined_versions(dynamic, find_table(object, entries, DT_VERDEF));
	read_needed_versions(dynamic, find_table(object, entries, DT_VERNEED));
}

void dynamic_deinit(struct dynamic *dynamic)
{
	map_deinit(&dynamic->version_names);
}

bool dynamic_symbol_at(const struct dynamic *dynamic, size_t index, struct dynamic_symbol *symbol)
{
	struct cursor symbols = dynamic->symbols;
	if (!read_record_at(&symbols, index * sizeof(Elf64_Sym), &symbol->entry, sizeof(Elf64_Sym)))
		return false;
	struct cursor versions = dynamic->symbol_versions;
	cursor_take(&versions, index * sizeof(Elf64_Versym));
	uint64_t version = cursor_unsigned(&versions, sizeof(Elf64_Versym));
	symbol->version = (const char *)map_get(&dynamic->version_names, version & ~VERSION_HIDDEN);
	symbol->is_default = !symbol->version || !(version & VERSION_HIDDEN);
	symbol->name = string_at(dynamic->strings, symbol->entry.st_name);
	return symbol->name && *symbol->name;
}
