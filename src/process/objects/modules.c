#include "process/objects/modules.h"

#include <gelf.h>
#include <link.h>
#include <string.h>

#include "base/map.h"
#include "process/objects/initialiser.h"
#include "resolve/elf/sections.h"

#define LINK_MAP_LIMIT 65536

/* Works out where the object is, given a mapping of its code. lld lets segments share a page of the file. */
static bool place(const struct maps *maps, const struct mapping *mapping, struct module *module)
{
	size_t count;
	const struct object_segment *segments = object_segments(module->object, &count);
	for (size_t i = 0; i < count; i++) {
		const struct object_segment *segment = &segments[i];
		if (!segment->is_executable ||
		    mapping->offset < ALIGN_DOWN(segment->file_offset, machine_page_size()) ||
		    mapping->offset >= segment->file_offset + segment->file_size)
			continue;
		module->bias = mapping->start - (segment->address + mapping->offset - segment->file_offset);
		module->start = module->bias + ALIGN_DOWN(segments[0].address, machine_page_size());
		module->end = module->bias + segments[count - 1].address + segments[count - 1].memory_size;
		/* A file that is only mapped, or is half loaded, lacks its last segment. */
		const struct object_segment *last = &segments[count - 1];
		const struct mapping *data = maps_find(maps, module->bias + last->address);
		return !last->file_size ||
		       (data && data->inode == mapping->inode &&
			data->offset + (module->bias + last->address - data->start) == last->file_offset);
	}
	return false;
}

static struct module *module_at(const struct modules *modules, uint64_t address)
{
	vec_for_each(module, &modules->list) {
		if (address >= module->start && address < module->end)
			return module;
	}
	return NULL;
}

static void rank_by_link_map(const struct target *target, const struct modules *modules,
			     const struct module *loader)
{
	const struct symbol *symbol = object_find_symbol(loader->object, "_r_debug", NULL);
	struct r_debug debug;
	struct link_map link = { 0 };
	if (!symbol || !target_read(target, loader->bias + symbol->address, &debug, sizeof(debug)))
		return;
	link.l_next = debug.r_map;
	for (size_t rank = 1; rank < LINK_MAP_LIMIT && link.l_next; rank++) {
		if (!target_read(target, (uintptr_t)link.l_next, &link, sizeof(link)))
			return;
		struct module *module = module_at(modules, (uintptr_t)link.l_ld);
		if (module)
			module->rank = MIN(module->rank, rank);
	}
}

/* Without the loader's own list, libraries are taken to be loaded from the top down. */
static int compare_rank(const void *first, const void *second)
{
	const struct module *a = first;
	const struct module *b = second;
	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	return a->is_loader != b->is_loader ? COMPARE(a->is_loader, b->is_loader)
					    : COMPARE(b->start, a->start);
}

static struct error *put_in_order(const struct target *target, struct modules *modules, uint64_t entry)
{
	struct module *program = module_at(modules, entry);
	if (!program)
		return error_new(ERROR_NOT_READY, "process %d has not mapped its program yet", target->pid);
	program->rank = 0;
	/* The program is the loader where that was run by name. */
	struct module *loader = module_at(modules, procfs_auxiliary(target->tid, AT_BASE));
	if (!loader && object_soname(program->object) &&
	    object_find_symbol(program->object, "_dl_debug_state", NULL))
		loader = program;
	if (loader) {
		loader->is_loader = true;
		rank_by_link_map(target, modules, loader);
	}
	vec_sort(&modules->list, compare_rank);
	vec_for_each(module, &modules->list) {
		if (modules_with(modules, module->object) == module)
			vec_push(&modules->objects, module->object);
	}
	return NULL;
}

static bool is_program(const struct target *target, const struct mapping *mapping)
{
	scoped_free char *path = procfs_program(target->tid);
	size_t own = strlen(mapping->path);
	return *path && !strncmp(path, mapping->path, own) && (!path[own] || path[own] == ' ');
}

struct error *modules_find(const struct target *target, struct object_cache *cache, struct modules *modules)
{
	vec_for_each(mapping, &target->maps.list) {
		if (!mapping->is_executable || !mapping->inode || module_at(modules, mapping->start))
			continue;
		struct module module = { .rank = SIZE_MAX, .inode = mapping->inode };
		struct error *error = object_cache_mapped(cache, target, mapping, &module.object);
		if (error && is_program(target, mapping))
			return error;
		if (error)
			vec_push(&modules->unreadable, (struct unreadable){ xstrdup(mapping->path), error });
		else if (place(&target->maps, mapping, &module))
			vec_push(&modules->list, module);
	}
	return put_in_order(target, modules, procfs_auxiliary(target->tid, AT_ENTRY));
}

void modules_deinit(struct modules *modules)
{
	vec_for_each(file, &modules->unreadable) {
		free(file->path);
		error_destroy(file->error);
	}
	vec_deinit(&modules->unreadable);
	vec_deinit(&modules->objects);
	vec_deinit(&modules->list);
}

struct error *modules_check_unchanged(const struct modules *modules)
{
	vec_for_each(object, &modules->objects) {
		if (elf_file_has_changed(object_file(*object)))
			return error_new(ERROR_NOT_READY, "%s changed while Sonde read it",
					 object_path(*object));
	}
	return NULL;
}

struct error *module_check_loaded(const struct module *module, const struct target *target, uint64_t address)
{
	scoped(maps_deinit) struct maps maps = { 0 };
	TRY(maps_read(target->tid, &maps));
	const struct mapping *now = maps_find(&maps, module->bias + address);
	struct module again = { .object = module->object };
	if (now && now->is_executable && now->inode == module->inode && place(&maps, now, &again) &&
	    again.bias == module->bias)
		return NULL;
	return error_new(ERROR_NOT_READY, "process %d keeps unloading %s", target->pid,
			 object_path(module->object));
}

struct module *modules_at(const struct modules *modules, uint64_t address)
{
	vec_for_each(module, &modules->list) {
		if (address >= module->start && address < module->end)
			return module;
	}
	return NULL;
}

struct module *modules_with(const struct modules *modules, const struct object *object)
{
	vec_for_each(module, &modules->list) {
		if (module->object == object)
			return module;
	}
	return NULL;
}

/* The loader puts itself among the objects that the program needs, and what dlopen() brings after those. */
size_t modules_count_permanent(const struct modules *modules)
{
	vec_for_each(module, &modules->list) {
		if (module->is_loader && module->rank != SIZE_MAX)
			return (size_t)(module - modules->list.items) + 1;
	}
	return MIN(modules->list.count, 1);
}

uint64_t modules_hash(const struct modules *modules)
{
	uint64_t sum = 0;
	vec_for_each(module, &modules->list)
		sum += hash_number((uintptr_t)module->object, module->bias);
	return sum;
}

/* The loader first maps the whole file read-only, and then each segment over that, the variables last. */
static bool has_variables_mapped(const struct module *module, const struct target *target, uint64_t relro_end)
{
	Elf *elf = object_elf(module->object);
	GElf_Phdr segment;
	bool has_variables = false;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		has_variables |= segment.p_type == PT_LOAD && (segment.p_flags & PF_W) &&
				 segment.p_vaddr + segment.p_memsz > relro_end;
	vec_for_each(mapping, &target->maps.list) {
		if (mapping->is_writable && mapping->start < module->end &&
		    mapping->end > module->bias + relro_end)
			return true;
	}
	return !has_variables;
}

bool module_is_relocated(const struct module *module, const struct target *target, bool otherwise)
{
	Elf *elf = object_elf(module->object);
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		uint64_t first = ALIGN_DOWN(segment.p_vaddr, machine_page_size());
		if (segment.p_type != PT_GNU_RELRO ||
		    ALIGN_DOWN(segment.p_vaddr + segment.p_memsz, machine_page_size()) == first)
			continue;
		/* Making this part read-only is the last thing that relocation does. */
		const struct mapping *mapping = maps_find(&target->maps, module->bias + first);
		uint64_t end = segment.p_vaddr + segment.p_memsz;
		return mapping && !mapping->is_writable && has_variables_mapped(module, target, end);
	}
	uint64_t table = initialiser_table(module->object);
	struct cursor on_disk = object_bytes_from(module->object, table);
	uint64_t constructor;
	if (!table || !module->bias ||
	    !target_read(target, module->bias + table, &constructor, sizeof(constructor)))
		return otherwise;
	return constructor != cursor_unsigned(&on_disk, sizeof(constructor));
}

bool module_read_ifunc(const struct module *module, const struct target *target, uint64_t resolver,
		       uint64_t *chosen)
{
	size_t count;
	const struct object_slot *slots = object_slots(module->object, &count);
	for (size_t i = 0; i < count; i++) {
		if (!slots[i].name && slots[i].resolver == resolver)
			return target_read(target, module->bias + slots[i].address, chosen, sizeof(*chosen));
	}
	return false;
}

struct error *module_own_choice(const struct module *module, uint64_t implementation, uint64_t *chosen)
{
	if (implementation < module->start || implementation >= module->end)
		return error_new(ERROR_UNSUPPORTED,
				 "the implementation in use is outside %s, in the kernel's vDSO or another "
				 "object; probe its callers",
				 object_path(module->object));
	*chosen = implementation - module->bias;
	return NULL;
}

uint64_t module_stack_question(const struct module *module)
{
	GElf_Shdr header;
	Elf_Scn *section = section_named(object_elf(module->object), STACK_QUESTION_SECTION);
	return gelf_getshdr(section, &header) ? header.sh_addr : 0;
}

/* A program has no soname, so a static one is the C library itself. */
bool module_is_system_code(const struct modules *modules, const struct module *module)
{
	if (module == modules->list.items && !object_interpreter(module->object))
		return true;
	const char *soname = object_soname(module->object);
	return module->is_loader ||
	       (soname && (!strncmp(soname, "libc.so", 7) || !strncmp(soname, "libpthread.so", 13)));
}
