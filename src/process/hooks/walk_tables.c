/*
 * Sonde remembers nothing of a process, so each table there begins with its hash, and an update finds out
 * which ones the process has by reading those. A library that is loaded again finds its table still there.
 */
#include "process/hooks/walk_tables.h"

#include <link.h>
#include <string.h>

#include "base/sort.h"
#include "base/text.h"
#include "process/ptrace/remote_call.h"
#include "resolve/code/walk_table.h"
#include "resolve/elf/sections.h"
#include "resolve/object_tables.h"

/* Each mapping for tables is twice as large as the one before, or as large as its first table needs. */
#define FIRST_MAPPING_SIZE ((uint64_t)2 << 20)
#define VDSO_SIZE_LIMIT ((uint64_t)1 << 20)

typedef VEC(const char *) pattern_list;
typedef VEC(struct walk_region) region_list;

struct supplier {
	struct update *update;
	struct target *target;
	struct lazy_mapping mappings[WALK_MAPPINGS];
	uint64_t used[WALK_MAPPINGS];
	struct map stored; /* from a table's hash to its address */
	region_list regions;
};

static void supplier_deinit(struct supplier *supplier)
{
	map_deinit(&supplier->stored);
	vec_deinit(&supplier->regions);
}

static void gather_patterns(const struct expression *tree, pattern_list *patterns)
{
	if (!tree)
		return;
	const char *pattern = expression_caller_pattern(tree);
	if (pattern && !texts_include(patterns->items, patterns->count, pattern))
		vec_push(patterns, pattern);
	gather_patterns(tree->left, patterns);
	gather_patterns(tree->right, patterns);
}

static struct error *read_mappings(struct supplier *supplier)
{
	return TARGET_GET(supplier->target, lazy_mappings[LAZY_WALKS], &supplier->mappings)
		       ? NULL
		       : procfs_gone(supplier->target->pid);
}

static void find_stored(struct supplier *supplier)
{
	for (size_t i = 1; i < WALK_MAPPINGS; i++) {
		const struct lazy_mapping *mapping = &supplier->mappings[i];
		struct walk_table head;
		while (mapping->address && supplier->used[i] + sizeof(head) <= mapping->size &&
		       target_read(supplier->target, mapping->address + supplier->used[i], &head,
				   sizeof(head)) &&
		       head.hash) {
			map_put(&supplier->stored, head.hash, mapping->address + supplier->used[i]);
			supplier->used[i] += walk_table_size(&head);
		}
	}
}

/* Leaves the mapping's address 0 if the process cannot make it. */
static struct error *map_one(struct supplier *supplier, size_t index, uint64_t size)
{
	int64_t result;
	const uint64_t arguments[3] = { LAZY_WALKS + index, ALIGN_UP(size, machine_page_size()) };
	TRY(remote_call(supplier->target, REMOTE_MAP_TABLE, arguments, -1, &result));
	/* The next table may take long to make, and no thread is to be held meanwhile. */
	remote_end(supplier->target);
	return read_mappings(supplier);
}

/* The head comes last, and a zeroed one after the table, so that a killed Sonde leaves no half of a table. */
static struct error *write_table(const struct target *target, uint64_t address,
				 const struct walk_table *table)
{
	size_t size = walk_table_size(table);
	TRY(target_write(target, address + sizeof(table->hash), (const uint8_t *)table + sizeof(table->hash),
			 size - sizeof(table->hash)));
	TRY(target_write(target, address + size, &(uint64_t){ 0 }, sizeof(uint64_t)));
	return target_write(target, address, &table->hash, sizeof(table->hash));
}

static struct error *store_table(struct supplier *supplier, const struct walk_table *table, uint64_t *address)
{
	uint64_t size = walk_table_size(table) + sizeof(*table);
	*address = map_get(&supplier->stored, table->hash);
	for (size_t i = 1; !*address && i < WALK_MAPPINGS; i++) {
		const struct lazy_mapping *mapping = &supplier->mappings[i];
		if (!mapping->address)
			TRY(map_one(supplier, i, MAX(size, FIRST_MAPPING_SIZE << (i - 1))));
		if (!mapping->address)
			break;
		if (supplier->used[i] + size > mapping->size)
			continue;
		*address = mapping->address + supplier->used[i];
		supplier->used[i] += walk_table_size(table);
		map_put(&supplier->stored, table->hash, *address);
		TRY(write_table(supplier->target, *address, table));
	}
	return NULL;
}

static void tell_of_no_room(const struct supplier *supplier)
{
	probing_notice(
		supplier->update->probing,
		"process %d has no room for all the tables that backtraces need, so some end early; raise "
		"its 'ulimit -v'",
		supplier->target->pid);
}

static struct error *add_region(struct supplier *supplier, struct walk_region region,
				const struct walk_table *table)
{
	if (supplier->regions.count == WALK_REGION_LIMIT) {
		probing_notice(
			supplier->update->probing,
			"process %d has too many libraries for backtraces, so some end early; use fewer "
			"patterns for $caller",
			supplier->target->pid);
		return NULL;
	}
	TRY(store_table(supplier, table, &region.table));
	if (!region.table)
		tell_of_no_room(supplier);
	vec_push(&supplier->regions, region);
	return NULL;
}

static void take_fingerprint(const struct module *module, struct walk_region *region)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(object_elf(module->object), i, &segment); i++) {
		struct cursor rest = object_bytes_from(module->object, segment.p_vaddr);
		const uint8_t *start = rest.at;
		struct cursor notes = cursor_over(start, MIN(segment.p_filesz, cursor_left(&rest)));
		struct cursor id;
		if (segment.p_type != PT_NOTE ||
		    !note_next(&notes, MAX(segment.p_align, sizeof(Elf64_Word)), "GNU", NT_GNU_BUILD_ID, &id))
			continue;
		/* lld's is shorter than a fingerprint, which then takes in the bytes before it. */
		size_t end = MAX((size_t)(id.end - start), (size_t)FINGERPRINT_SIZE);
		memcpy(region->fingerprint, start + end - FINGERPRINT_SIZE, FINGERPRINT_SIZE);
		region->fingerprint_address = module->bias + segment.p_vaddr + end - FINGERPRINT_SIZE;
	}
}

/* `pattern` is NULL for the rules of frames. */
static struct error *add_modules(struct supplier *supplier, const char *pattern)
{
	const struct modules *modules = &supplier->update->modules;
	const struct resolve_options *options = &supplier->update->probing->options.resolve;
	const struct module *first_unloadable = modules->list.items + modules_count_permanent(modules);
	vec_for_each(module, &modules->list) {
		struct code_range extent = object_tables_extent(module->object);
		struct walk_region region = { pattern ? caller_pattern_hash(pattern) : 0,
					      module->bias + extent.start, module->bias + extent.end,
					      .may_unload = module >= first_unloadable };
		if (region.may_unload)
			take_fingerprint(module, &region);
		TRY(add_region(supplier, region,
			       pattern ? object_name_table(module->object, options, pattern)
				       : object_frame_table(module->object, options)));
	}
	return NULL;
}

/* For code that no file holds. `index` is the offset of its .eh_frame_hdr. */
static struct error *add_image(struct supplier *supplier, struct code_segment image, uint64_t index,
			       bool is_sondes)
{
	struct walk_region region = { 0, image.address, image.address + image.size, .is_sondes = is_sondes };
	scoped(table_builder_deinit) struct table_builder builder = { .start = region.start,
								      .end = region.end };
	struct code_description description = { .segments = { &image, 1, 1 } };
	table_add_frames(&builder,
			 &(struct frame_section){ &description,
						  unwind_tables_locate(&description, image.address + index),
						  UNWIND_SIZE_UNKNOWN, false });
	scoped_free struct walk_table *table = table_finish(&builder);
	return add_region(supplier, region, table);
}

/* The kernel maps the vDSO's file as it is, so offsets in the file are distances in memory. */
static struct error *add_vdso(struct supplier *supplier)
{
	const struct target *target = supplier->target;
	const struct mapping *vdso = maps_find(&target->maps, procfs_auxiliary(target->tid, AT_SYSINFO_EHDR));
	size_t size = vdso ? MIN(vdso->end - vdso->start, VDSO_SIZE_LIMIT) : 0;
	scoped_free char *image = xalloc(size, 1);
	Elf *elf = size && target_read(target, vdso->start, image, size) ? elf_memory(image, size) : NULL;
	GElf_Phdr index;
	bool has_tables = elf && program_header_find(elf, PT_GNU_EH_FRAME, &index);
	elf_end(elf);
	if (!has_tables)
		return NULL;
	return add_image(supplier, (struct code_segment){ vdso->start, size, (uint8_t *)image },
			 index.p_offset, false);
}

static struct error *add_regions(struct supplier *supplier, const pattern_list *patterns)
{
	struct code_segment runtime = { supplier->target->runtime_base + RUNTIME_CODE_OFFSET,
					runtime_image_size(), runtime_image };
	TRY(add_image(supplier, runtime, runtime_header()->frame_index, true));
	TRY(add_vdso(supplier));
	TRY(add_modules(supplier, NULL));
	vec_for_each(pattern, patterns)
		TRY(add_modules(supplier, *pattern));
	vec_sort_by(&supplier->regions, start, NULL);
	vec_sort_by(&supplier->regions, pattern, NULL);
	/* What was read from a file that has changed meanwhile must not be used. */
	return modules_check_unchanged(&supplier->update->modules);
}

static uint64_t half_address(const struct supplier *supplier, uint64_t version)
{
	return supplier->mappings[0].address + offsetof(struct walk_root, halves) +
	       version % 2 * sizeof(struct walk_directory);
}

/* Whether all that the caches may have taken from the directory in use is still true. */
static bool only_adds(const struct supplier *supplier, uint64_t version)
{
	scoped(map_deinit) struct map kept = { 0 };
	uint64_t address = half_address(supplier, version);
	uint64_t count;
	if (!target_read(supplier->target, address, &count, sizeof(count)) || count > WALK_REGION_LIMIT)
		return false;
	scoped_free struct walk_region *former = xalloc(count, sizeof(*former));
	bool is_kept =
		target_read(supplier->target, address + sizeof(count), former, count * sizeof(*former));
	vec_for_each(region, &supplier->regions)
		map_put(&kept, hash_bytes(0, region, sizeof(*region)), true);
	for (size_t i = 0; i < count; i++)
		is_kept &= map_get(&kept, hash_bytes(0, &former[i], sizeof(*former))) != 0;
	return is_kept;
}

static struct error *empty_caches(const struct supplier *supplier)
{
	static const struct name_cache no_names;
	scoped_free struct frame_cache_ways *no_frames = xalloc(1, sizeof(*no_frames));
	TRY(TARGET_SET(supplier->target, settings.walks.followed, &(uint64_t){ 0 }));
	TRY(TARGET_SET(supplier->target, name_cache, &no_names));
	return target_write(supplier->target,
			    supplier->mappings[0].address + offsetof(struct walk_root, cache), no_frames,
			    sizeof(*no_frames));
}

/* With no directory in use, the caches may hold anything that an earlier recording left. */
static struct error *publish(const struct supplier *supplier, const struct walk_state *state)
{
	const struct target *target = supplier->target;
	uint64_t version = state->version + 1;
	uint64_t address = half_address(supplier, version);
	uint64_t count = supplier->regions.count;
	bool must_empty = !state->version || !only_adds(supplier, state->version);
	TRY(target_write(target, address, &count, sizeof(count)));
	TRY(target_write(target, address + sizeof(count), supplier->regions.items,
			 count * sizeof(struct walk_region)));
	if (must_empty)
		TRY(empty_caches(supplier));
	return TARGET_SET(target, settings.walks.version, &version);
}

struct error *walk_tables_supply(struct update *update)
{
	scoped(supplier_deinit) struct supplier supplier = { .update = update, .target = &update->target };
	scoped_vec pattern_list patterns = { 0 };
	struct walk_state state;
	uint64_t hash = modules_hash(&update->modules);
	vec_for_each(module, &update->modules.list)
		hash = hash_number(hash, module->inode);
	vec_for_each(applied, &update->rules)
		gather_patterns(applied->rule->given->probe->filter, &patterns);
	vec_for_each(pattern, &patterns)
		hash = hash_text(hash, *pattern);
	if (!TARGET_GET(supplier.target, settings.walks, &state))
		return procfs_gone(update->target.pid);
	if (state.version && state.hash == hash)
		return NULL;
	TRY(read_mappings(&supplier));
	if (!supplier.mappings[0].address)
		TRY(map_one(&supplier, 0, sizeof(struct walk_root)));
	if (!supplier.mappings[0].address) {
		tell_of_no_room(&supplier);
		return NULL;
	}
	find_stored(&supplier);
	TRY(add_regions(&supplier, &patterns));
	/* A child that is forked meanwhile must not take the new directory for the old one. */
	TRY(TARGET_SET(supplier.target, settings.walks.hash, &(uint64_t){ 0 }));
	TRY(publish(&supplier, &state));
	return TARGET_SET(supplier.target, settings.walks.hash, &hash);
}

struct error *walk_tables_confirm(struct update *update)
{
	struct target *target = &update->target;
	scoped(modules_deinit) struct modules now = { 0 };
	struct walk_state state;
	/* The count is read before the maps, so that it covers no change that they lack. */
	if (!TARGET_GET(target, settings.walks, &state) || !state.version ||
	    state.followed == state.loader_events)
		return NULL;
	TRY(maps_read(target->tid, &target->maps));
	TRY(modules_find(target, &update->probing->objects, &now));
	if (modules_hash(&now) != modules_hash(&update->modules))
		return NULL;
	return TARGET_SET(target, settings.walks.followed, &state.loader_events);
}

struct error *walk_tables_withdraw(struct target *target, bool *had_any)
{
	uint64_t version = 0;
	*had_any = TARGET_GET(target, settings.walks.version, &version) && version;
	if (!*had_any)
		return NULL;
	TRY(TARGET_SET(target, settings.walks.followed, &(uint64_t){ 0 }));
	return TARGET_SET(target, settings.walks.version, &(uint64_t){ 0 });
}
