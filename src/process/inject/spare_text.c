#include "process/inject/spare_text.h"

#include <libelf.h>
#include <sys/auxv.h>

#include "process/ptrace/all_stop.h"
#include "process/ptrace/text_write.h"

/* Takes the place if it holds only the file's bytes, or bootstrap code that a killed Sonde has left. */
static bool take_place(struct target *target, uint64_t address, const uint8_t *file, size_t file_size,
		       size_t offset)
{
	struct spare_text spare_text = { .address = address };
	uint8_t present[BOOTSTRAP_SIZE_LIMIT];
	if (!target_read(target, address, present, bootstrap_size()))
		return false;
	for (size_t i = 0; i < bootstrap_size(); i++) {
		spare_text.original[i] = file && offset + i < file_size ? file[offset + i] : 0;
		if (present[i] != spare_text.original[i] && present[i] != bootstrap_code()[i])
			return false;
		spare_text.may_hold_threads |= present[i] != spare_text.original[i];
	}
	target->spare_text = spare_text;
	return true;
}

/* The end of a code segment's last page is mapped, but belongs to nothing. */
static bool choose_in(struct target *target, const struct module *module)
{
	size_t count;
	const struct object_segment *segments = object_segments(module->object, &count);
	for (size_t i = 0; i < count; i++) {
		uint64_t end = segments[i].address + segments[i].memory_size;
		uint64_t start = ALIGN_UP(end, machine_page_size()) - bootstrap_size();
		const struct mapping *mapping = maps_find(&target->maps, module->bias + start);
		if (!segments[i].is_executable || start < end || !mapping || !mapping->is_executable ||
		    (i + 1 < count && segments[i + 1].address < start + bootstrap_size()))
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
	/* Only the executable and the loader can never be unloaded. */
	vec_for_each(module, &modules->list) {
		if ((module == modules->list.items || module->is_loader) && choose_in(target, module))
			return;
	}
	/* The vDSO ends in section headers, which nothing reads at run time, and in padding. */
	const struct mapping *vdso = maps_find(&target->maps, procfs_auxiliary(target->tid, AT_SYSINFO_EHDR));
	if (vdso)
		take_place(target, vdso->end - bootstrap_size(), (const uint8_t *)getauxval(AT_SYSINFO_EHDR),
			   vdso->end - vdso->start, vdso->end - vdso->start - bootstrap_size());
}

void spare_text_choose(struct target *target, const struct modules *modules)
{
	choose(target, modules);
	if (!target->bootstrap_code)
		target->bootstrap_code = target->spare_text.address;
}

static struct error *restore(struct target *target, pid_t tid)
{
	struct spare_text *spare_text = &target->spare_text;
	TRY(text_write(target, tid, spare_text->address, spare_text->original, bootstrap_size()));
	spare_text->is_written = spare_text->may_hold_threads = false;
	return NULL;
}

static struct error *move_out_and_restore(struct all_stop *stopped, void *unused)
{
	(void)unused;
	struct target *target = stopped->target;
	scoped(map_deinit) struct map moves = { 0 };
	for (size_t i = 0; i < bootstrap_size(); i++)
		map_put(&moves, target->spare_text.address + i, target->bootstrap_code + i);
	TRY(all_stop_move(stopped, &moves));
	return restore(target, all_stop_any_thread(stopped));
}

struct error *spare_text_clear(struct target *target)
{
	const struct spare_text *spare_text = &target->spare_text;
	/* If Sonde no longer holds its thread, that one may yet run there too. */
	if (!spare_text->may_hold_threads && target->held.tid)
		return spare_text->is_written ? restore(target, target->held.tid) : NULL;
	bool is_dirty = spare_text->is_written || spare_text->may_hold_threads;
	return is_dirty && target->bootstrap_code != spare_text->address
		       ? all_stop_run(target, move_out_and_restore, NULL)
		       : NULL;
}
