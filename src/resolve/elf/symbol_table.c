#include "resolve/elf/symbol_table.h"

#include <gelf.h>

#include "base/sort.h"
#include "resolve/elf/names.h"
#include "resolve/elf/sections.h"

void symbol_table_deinit(struct symbol_table *table)
{
	vec_deinit(&table->symbols);
	map_deinit(&table->by_stem);
	free(table->next_by_stem);
	arena_deinit(&table->arena);
}

/* Assembly often leaves a function without a type; the linker's markers, such as _etext, have none either. A
 * local label is left out: it may as well mark a table of data. */
static bool is_untyped_function(const struct object *object, const Elf64_Sym *entry)
{
	GElf_Shdr section;
	return ELF64_ST_BIND(entry->st_info) != STB_LOCAL &&
	       gelf_getshdr(elf_getscn(object_elf(object), entry->st_shndx), &section) &&
	       (section.sh_flags & SHF_EXECINSTR) && entry->st_value - section.sh_addr < section.sh_size;
}

static bool find_kind(const struct object *object, const Elf64_Sym *entry, enum symbol_kind *kind)
{
	if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
		return false;
	if (ELF64_ST_TYPE(entry->st_info) == STT_TLS) {
		*kind = SYMBOL_THREAD_LOCAL;
		return true;
	}
	const struct object_segment *segment = object_segment_at(object, entry->st_value);
	if (!segment)
		return false;
	switch (ELF64_ST_TYPE(entry->st_info)) {
	case STT_FUNC:
		*kind = SYMBOL_FUNCTION;
		return segment->is_executable;
	case STT_GNU_IFUNC:
		*kind = SYMBOL_IFUNC;
		return segment->is_executable;
	case STT_OBJECT:
	case STT_COMMON:
		*kind = SYMBOL_DATA;
		return true;
	case STT_NOTYPE:
		*kind = segment->is_executable ? SYMBOL_FUNCTION : SYMBOL_DATA;
		return !segment->is_executable || is_untyped_function(object, entry);
	default:
		return false;
	}
}

static bool describe(const struct object *object, const Elf64_Sym *entry, struct symbol *symbol)
{
	symbol->address = entry->st_value;
	symbol->size = entry->st_size;
	symbol->is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;
	symbol->is_weak = ELF64_ST_BIND(entry->st_info) == STB_WEAK;
	return find_kind(object, entry, &symbol->kind);
}

static void add_dynamic(struct symbol_table *table, const struct object *object)
{
	const struct dynamic *dynamic = object_dynamic(object);
	for (size_t i = 1; i < dynamic->symbol_count; i++) {
		struct dynamic_symbol found;
		struct symbol symbol = { 0 };
		if (!dynamic_symbol_at(dynamic, i, &found) || !describe(object, &found.entry, &symbol))
			continue;
		symbol.name = found.name;
		symbol.version = found.version;
		symbol.is_default = found.is_default;
		symbol.is_exported = !symbol.is_local;
		vec_push(&table->symbols, symbol);
	}
}

/* A .symtab spells versions into its names: "memcpy@GLIBC_2.2.5", and with "@@" the default one. */
static void split_version(struct symbol_table *table, struct symbol *symbol)
{
	const char *at = strchr(symbol->name, '@');
	symbol->is_default = !at || at[1] == '@';
	if (!at)
		return;
	symbol->version = at + 1 + symbol->is_default;
	symbol->name = arena_strndup(&table->arena, symbol->name, (size_t)(at - symbol->name));
}

/* mold names its stubs and slots after the functions that they lead to. */
static bool is_linkers_own(const char *name)
{
	const char *suffix = strrchr(name, '$');
	return suffix && (!strcmp(suffix, "$plt") || !strcmp(suffix, "$pltgot") || !strcmp(suffix, "$got"));
}

static void add_section(struct symbol_table *table, const struct object *object, struct cursor entries,
			struct cursor strings)
{
	const char *file = NULL;
	Elf64_Sym entry;
	vec_reserve(&table->symbols, cursor_left(&entries) / sizeof(entry));
	while (cursor_read(&entries, &entry, sizeof(entry))) {
		struct symbol symbol = { .name = string_at(strings, entry.st_name) };
		bool is_named = symbol.name && *symbol.name;
		if (ELF64_ST_TYPE(entry.st_info) == STT_FILE)
			file = is_named ? symbol.name : NULL;
		if (!is_named || is_linkers_own(symbol.name) || !describe(object, &entry, &symbol))
			continue;
		symbol.file = symbol.is_local ? file : NULL;
		split_version(table, &symbol);
		vec_push(&table->symbols, symbol);
	}
}

static void add_static(struct symbol_table *table, const struct object *object, Elf *elf)
{
	elf_for_each_section(section, elf) {
		if (section.header.sh_type == SHT_SYMTAB) {
			add_section(table, object, section_bytes(section.handle),
				    section_bytes(elf_getscn(elf, section.header.sh_link)));
			return;
		}
	}
}

/* Orders the symbols at one address. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left;
	const struct symbol *b = right;
	return strcmp(a->name, b->name) ?: COMPARE(b->is_exported, a->is_exported) ?: COMPARE(b->is_default, a->is_default);
}

/* Whether the symbol adds nothing to those at its address that were kept already. */
static bool is_repeated(const struct symbol *kept, size_t count, const struct symbol *symbol)
{
	while (count-- && kept[count].address == symbol->address && !strcmp(kept[count].name, symbol->name)) {
		if (!symbol->version ||
		    (kept[count].version && !strcmp(kept[count].version, symbol->version)))
			return true;
	}
	return false;
}

/* Sorts, and drops what two tables both had. */
static void finish(struct symbol_table *table)
{
	vec_reserve(&table->symbols, 0);
	vec_sort_by(&table->symbols, address, compare_symbols);
	size_t kept = 0;
	vec_for_each(symbol, &table->symbols) {
		table->has_mangled |= name_is_mangled(symbol->name);
		if (!is_repeated(table->symbols.items, kept, symbol))
			table->symbols.items[kept++] = *symbol;
	}
	table->symbols.count = kept;
}

void symbol_table_read(struct symbol_table *table, const struct object *object)
{
	add_dynamic(table, object);
	add_static(table, object, object_elf(object));
	finish(table);
}

void symbol_table_merge(struct symbol_table *table, struct object *object, Elf *elf)
{
	const struct symbol_table *own = object_symbol_table(object);
	vec_for_each(symbol, &own->symbols)
		vec_push(&table->symbols, *symbol);
	add_static(table, object, elf);
	finish(table);
}

static uint64_t hash_stem(const char *name)
{
	return hash_bytes(0, name, (size_t)(strchrnul(name, '.') - name));
}

static void index_names(struct symbol_table *table)
{
	table->next_by_stem = xalloc(table->symbols.count + 1, sizeof(*table->next_by_stem));
	for (size_t number = table->symbols.count; number > 0; number--) {
		const char *name = table->symbols.items[number - 1].name;
		uint64_t hash = hash_stem(name);
		table->next_by_stem[number - 1] = (uint32_t)map_get(&table->by_stem, hash);
		map_put(&table->by_stem, hash, number);
	}
}

const struct symbol *symbol_table_next_akin(struct symbol_table *table, const char *name,
					    const struct symbol *after)
{
	if (!table->next_by_stem)
		index_names(table);
	size_t number = after ? table->next_by_stem[after - table->symbols.items]
			      : map_get(&table->by_stem, hash_stem(name));
	return number ? &table->symbols.items[number - 1] : NULL;
}

const struct symbol *symbol_table_next_named(struct symbol_table *table, const char *name,
					     const struct symbol *after)
{
	do
		after = symbol_table_next_akin(table, name, after);
	while (after && strcmp(after->name, name) != 0);
	return after;
}

const struct symbol *symbol_table_from(const struct symbol_table *table, uint64_t address)
{
	return table->symbols.items + vec_count_below(&table->symbols, address, address);
}

static bool is_plainer(const struct symbol *a, const struct symbol *b)
{
	if (a->is_exported != b->is_exported)
		return a->is_exported;
	if (a->is_default != b->is_default)
		return a->is_default;
	if (strspn(a->name, "_") != strspn(b->name, "_"))
		return strspn(a->name, "_") < strspn(b->name, "_");
	return strlen(a->name) <= strlen(b->name);
}

static bool is_variable(const struct symbol *symbol)
{
	return symbol->kind == SYMBOL_DATA && symbol->size;
}

static const struct symbol *plainest_at(const struct symbol_table *table, uint64_t address,
					bool (*is_wanted)(const struct symbol *symbol))
{
	const struct symbol *best = NULL;
	const struct symbol *above = symbol_table_from(table, address + 1);
	for (const struct symbol *at = above;
	     at != table->symbols.items && at[-1].address == above[-1].address;) {
		at--;
		if (is_wanted(at) && address - at->address < MAX(at->size, 1) &&
		    (!best || is_plainer(at, best)))
			best = at;
	}
	return best;
}

const struct symbol *symbol_table_function_at(const struct symbol_table *table, uint64_t address)
{
	return plainest_at(table, address, symbol_is_code);
}

const struct symbol *symbol_table_variable_at(const struct symbol_table *table, uint64_t address)
{
	return plainest_at(table, address, is_variable);
}
