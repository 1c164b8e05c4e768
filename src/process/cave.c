#include "process/cave.h"

#include <libelf.h>
#include <string.h>
#include <sys/auxv.h>

#include "process/text_write.h"
#include "process/world.h"
#include "runtime/image.h"

static const uint8_t *portable_code(void)
{
	return runtime_image + runtime_header()->system_call;
}

static size_t portable_size(void)
{
	return runtime_header()->portable_end - runtime_header()->system_call;
}

/* Takes the place, unless it holds something other than the file's bytes and what a killed Sonde has left. */
static bool take_place(struct target *target, uint64_t address, const uint8_t *file, size_t file_size,
		       size_t offset)
{
	struct cave cave = { .address = address };
	uint8_t present[CAVE_SIZE_LIMIT];
	if (!target_read(target, address, present, portable_size()))
		return false;
	for (size_t i = 0; i < portable_size(); i++) {
		cave.original[i] = file && offset + i < file_size ? file[offset + i] : 0;
		if (present[i] != cave.original[i] && present[i] != portable_code()[i])
			return false;
		cave.may_hold_threads |= present[i] != cave.original[i];
	}
	target->cave = cave;
	return true;
}

/* The end of a code segment's last page is mapped, but belongs to nothing. */
static bool choose_in(struct target *target, const struct module *module)
{
	size_t count;
	const struct object_segment *segments = object_segments(module->object, &count);
	for (size_t i = 0; i < count; i++) {
		uint64_t end = segments[i].address + segments[i].memory_size;
		uint64_t start = ALIGN_UP(end, PAGE) - portable_size();
		const struct mapping *mapping = maps_find(&target->maps, module->bias + start);
		if (!segments[i].is_executable || start < end || !mapping || !mapping->is_executable ||
		    (i + 1 < count && segments[i + 1].address < start + portable_size()))
			continue;
		size_t file_size = 0;
		const uint8_t *file = (const uint8_t *)elf_rawfile(object_elf(module->object), &file_size);
		if (take_place(target, module->bias + start, file, file_size,
			       mapping->offset + (module->bias + start - mapping->start)))
			return true;
	}
	return false;
}

static void choose(struct target *target, const struct modules *modules)
{
	/* Only these two can never be unloaded. */
	vec_for_each(module, &modules->list) {
		if ((module == modules->list.items || module->is_loader) && choose_in(target, module))
			return;
	}
	/* The vDSO ends in section headers, which nothing reads at run time, and in padding. */
	const struct mapping *vdso = maps_find(&target->maps, procfs_auxiliary(target->tid, AT_SYSINFO_EHDR));
	if (vdso)
		take_place(target, vdso->end - portable_size(), (const uint8_t *)getauxval(AT_SYSINFO_EHDR),
			   vdso->end - vdso->start, vdso->end - vdso->start - portable_size());
}

void cave_choose(struct target *target, const struct modules *modules)
{
	choose(target, modules);
	if (!target->portable_code)
		target->portable_code = target->cave.address;
}

struct error *cave_provide(struct target *target, pid_t tid)
{
	struct cave *cave = &target->cave;
	if (!target->portable_code)
		return error_new(ERROR_UNSUPPORTED, "process %d has no spare bytes of code to start from",
				 target->pid);
	if (target->portable_code != cave->address || cave->is_written)
		return NULL;
	TRY(text_write(target, tid, cave->address, portable_code(), portable_size()));
	cave->is_written = true;
	return NULL;
}

static struct error *restore(struct target *target, pid_t tid)
{
	struct cave *cave = &target->cave;
	TRY(text_write(target, tid, cave->address, cave->original, portable_size()));
	cave->is_written = cave->may_hold_threads = false;
	return NULL;
}

static struct error *move_out_and_restore(struct world *world, void *unused)
{
	(void)unused;
	struct target *target = world->target;
	scoped(map_deinit) struct map moves = { 0 };
	for (size_t i = 0; i < portable_size(); i++)
		map_put(&moves, target->cave.address + i, target->portable_code + i);
	TRY(world_move(world, &moves));
	return restore(target, world_any_thread(world));
}

struct error *cave_clear(struct target *target)
{
	const struct cave *cave = &target->cave;
	/* A thread that Sonde has lost hold of may yet run there. */
	if (!cave->may_hold_threads && target->held.tid)
		return cave->is_written ? restore(target, target->held.tid) : NULL;
	bool is_dirty = cave->is_written || cave->may_hold_threads;
	return is_dirty && target->portable_code != cave->address
		       ? world_hold(target, move_out_and_restore, NULL)
		       : NULL;
}
