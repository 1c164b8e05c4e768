#include "resolve/elf/object.h"

#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/sort.h"
#include "resolve/elf/admit.h"
#include "resolve/elf/relocations.h"
#include "resolve/elf/symbol_table.h"

struct object {
	char *path;
	char *real_path; /* with links followed, where that was possible */
	char *root;
	struct elf_file file;
	const char *interpreter;
	VEC(struct object_segment) segments;
	struct dynamic dynamic;
	struct symbol_table symbols;	/* read on first use */
	struct relocations relocations; /* read on first use */
	Dwarf_CFI *frames;
	bool knows_frames;
	struct {
		void *value;
		void (*destroy)(void *value);
	} parts[OBJECT_PART_COUNT];
};

static struct error *add_segment(struct object *object, const GElf_Phdr *header, const uint8_t *bytes)
{
	if (!bytes && header->p_filesz)
		return error_new(ERROR_DAMAGED, "%s is damaged: it ends before its segments do",
				 object->path);
	if (header->p_filesz > header->p_memsz || header->p_vaddr + header->p_memsz < header->p_vaddr)
		return error_new(ERROR_DAMAGED, "%s is damaged: a segment has an impossible size",
				 object->path);
	vec_push(&object->segments, (struct object_segment){
					    .address = header->p_vaddr,
					    .memory_size = header->p_memsz,
					    .file_offset = header->p_offset,
					    .file_size = header->p_filesz,
					    .bytes = bytes,
					    .is_executable = header->p_flags & PF_X,
					    .is_writable = header->p_flags & PF_W,
				    });
	return NULL;
}

static struct error *read_segments(struct object *object)
{
	size_t file_size = 0;
	const char *file = elf_rawfile(object->file.elf, &file_size);
	struct cursor dynamic_entries = cursor_over(NULL, 0);
	GElf_Phdr header;
	for (int i = 0; file && gelf_getphdr(object->file.elf, i, &header); i++) {
		struct cursor rest = cursor_over(file, file_size);
		cursor_take(&rest, header.p_offset);
		const uint8_t *bytes = cursor_take(&rest, header.p_filesz);
		struct cursor content = cursor_over(bytes, bytes ? header.p_filesz : 0);
		if (header.p_type == PT_LOAD)
			TRY(add_segment(object, &header, bytes));
		else if (header.p_type == PT_INTERP)
			object->interpreter = cursor_string(&content);
		else if (header.p_type == PT_DYNAMIC)
			dynamic_entries = content;
	}
	if (!object->segments.count)
		return error_new(ERROR_DAMAGED, "%s is damaged: it has nothing to load", object->path);
	vec_sort_by(&object->segments, address, NULL);
	dynamic_init(&object->dynamic, object, dynamic_entries);
	return NULL;
}

struct error *object_open_descriptor(int descriptor_taken, const char *path, const char *root,
				     struct object **object)
{
	scoped(object_destroy_at) struct object *opened = xalloc(1, sizeof(*opened));
	scoped_close int descriptor = descriptor_taken;
	opened->path = xstrdup(path);
	opened->real_path = realpath(path, NULL) ?: xstrdup(path);
	opened->root = root ? xstrdup(root) : NULL;
	struct stat status;
	if (fstat(descriptor, &status))
		return error_system("cannot read %s", path);
	if (!S_ISREG(status.st_mode))
		return error_new(ERROR_UNSUPPORTED,
				 "%s is %s, not an ELF file; name a program or a shared library", path,
				 S_ISDIR(status.st_mode) ? "a folder" : "a special file");
	TRY(admit_header(descriptor, path));
	TRY(elf_file_map(take_descriptor(&descriptor), path, &opened->file));
	TRY(read_segments(opened));
	TRY(admit_language(opened));
	*object = take(opened);
	return NULL;
}

struct error *object_open(const char *path, struct object **object)
{
	/* O_NONBLOCK, so that a FIFO is refused and not waited for. */
	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (descriptor < 0)
		return error_system("cannot open %s", path);
	return object_open_descriptor(descriptor, path, NULL, object);
}

void object_destroy(struct object *object)
{
	if (!object)
		return;
	for (size_t i = OBJECT_PART_COUNT; i-- > 0;)
		object_drop_part(object, i);
	dwarf_cfi_end(object->frames);
	vec_deinit(&object->relocations.slots);
	vec_deinit(&object->relocations.of_variables);
	symbol_table_deinit(&object->symbols);
	dynamic_deinit(&object->dynamic);
	vec_deinit(&object->segments);
	elf_file_close(&object->file);
	free(object->root);
	free(object->real_path);
	free(object->path);
	free(object);
}

const char *object_path(const struct object *object)
{
	return object->path;
}

const char *object_real_path(const struct object *object)
{
	return object->real_path;
}

const char *object_root(const struct object *object)
{
	return object->root;
}

const char *object_soname(const struct object *object)
{
	return object->dynamic.soname;
}

const char *object_interpreter(const struct object *object)
{
	return object->interpreter;
}

Elf *object_elf(const struct object *object)
{
	return object->file.elf;
}

const struct elf_file *object_file(const struct object *object)
{
	return &object->file;
}

static bool is_file(const struct object *object, const char *path)
{
	struct stat status;
	return !stat(path, &status) && status.st_dev == object->file.status.st_dev &&
	       status.st_ino == object->file.status.st_ino;
}

/* Like realpath(), but the file itself may have been deleted. */
static char *resolve_path(const char *path)
{
	char *resolved = realpath(path, NULL);
	if (resolved)
		return resolved;
	const char *name = path_base_name(path);
	scoped_free char *folder = xstrndup(path, (size_t)(name - path));
	scoped_free char *real_folder = realpath(folder, NULL);
	return real_folder ? xformat("%s/%s", real_folder[1] ? real_folder : "", name) : xstrdup(path);
}

static bool is_at_path(const struct object *object, const char *path)
{
	if (!strcmp(path, object->path) || is_file(object, path))
		return true;
	scoped_free char *resolved = resolve_path(path);
	if (!strcmp(resolved, object->path) || !strcmp(resolved, object->real_path))
		return true;
	scoped_free char *rooted = object->root && *path == '/' ? xformat("%s%s", object->root, path) : NULL;
	return rooted && is_file(object, rooted);
}

/* Whether a link of that name lies beside the file. The kernel reports python3.11 for a run of python3. */
static bool has_link_beside(const struct object *object, const char *name)
{
	int folder_length = (int)(path_base_name(object->real_path) - object->real_path);
	scoped_free char *link =
		xformat("%s%.*s%s", object->root ?: "", folder_length, object->real_path, name);
	return is_file(object, link);
}

bool object_is_named(const struct object *object, const char *name)
{
	if (strchr(name, '/'))
		return is_at_path(object, name);
	return !strcmp(name, path_base_name(object->path)) ||
	       !strcmp(name, path_base_name(object->real_path)) ||
	       (object->dynamic.soname && !strcmp(name, object->dynamic.soname)) ||
	       has_link_beside(object, name);
}

const struct object_segment *object_segments(const struct object *object, size_t *count)
{
	*count = object->segments.count;
	return object->segments.items;
}

const struct object_segment *object_segment_at(const struct object *object, uint64_t address)
{
	vec_for_each(segment, &object->segments) {
		if (address - segment->address < segment->memory_size)
			return segment;
	}
	return NULL;
}

struct cursor object_bytes_from(const struct object *object, uint64_t address)
{
	const struct object_segment *segment = object_segment_at(object, address);
	if (!segment || address - segment->address >= segment->file_size)
		return cursor_over(NULL, 0);
	uint64_t offset = address - segment->address;
	return cursor_over(segment->bytes + offset, segment->file_size - offset);
}

struct symbol_table *object_symbol_table(struct object *object)
{
	if (!object->symbols.symbols.items)
		symbol_table_read(&object->symbols, object);
	return &object->symbols;
}

const struct symbol *object_symbols(struct object *object, size_t *count)
{
	const struct symbol_table *table = object_symbol_table(object);
	*count = table->symbols.count;
	return table->symbols.items;
}

static int visibility(const struct symbol *symbol)
{
	return symbol->is_exported + !symbol->is_local;
}

const struct symbol *object_find_symbol(struct object *object, const char *name, const char *version)
{
	struct symbol_table *table = object_symbol_table(object);
	const struct symbol *best = NULL;
	for (const struct symbol *symbol = NULL; (symbol = symbol_table_next_named(table, name, symbol));) {
		bool fits =
			version ? symbol->version && !strcmp(symbol->version, version) : symbol->is_default;
		if (fits && (!best || visibility(symbol) > visibility(best)))
			best = symbol;
	}
	return best;
}

const struct dynamic *object_dynamic(const struct object *object)
{
	return &object->dynamic;
}

uint64_t object_dynamic_symbol(const struct object *object, const char *name)
{
	struct dynamic_symbol symbol;
	for (size_t i = 0; i < object->dynamic.symbol_count; i++) {
		if (dynamic_symbol_at(&object->dynamic, i, &symbol) && !strcmp(symbol.name, name) &&
		    symbol.is_default && symbol.entry.st_shndx != SHN_UNDEF &&
		    ELF64_ST_TYPE(symbol.entry.st_info) == STT_FUNC)
			return object->dynamic.symbols_address + i * sizeof(symbol.entry);
	}
	return 0;
}

const struct relocations *object_relocations(struct object *object)
{
	if (!object->relocations.slots.items)
		relocations_read(object->file.elf, &object->dynamic, &object->relocations);
	return &object->relocations;
}

const struct object_slot *object_slots(struct object *object, size_t *count)
{
	*count = object_relocations(object)->slots.count;
	return object->relocations.slots.items;
}

Dwarf_CFI *object_frames(struct object *object)
{
	if (!object->knows_frames)
		object->frames = dwarf_getcfi_elf(object->file.elf);
	object->knows_frames = true;
	return object->frames;
}

void *object_part(const struct object *object, enum object_part part)
{
	return object->parts[part].value;
}

void object_set_part(struct object *object, enum object_part part, void *value, void (*destroy)(void *value))
{
	object->parts[part].value = value;
	object->parts[part].destroy = destroy;
}

void object_drop_part(struct object *object, enum object_part part)
{
	void *value = take(object->parts[part].value);
	if (value && object->parts[part].destroy)
		object->parts[part].destroy(value);
}
