#include "process/settle.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <libelf.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "process/borrow.h"
#include "process/refusal.h"
#include "process/text_write.h"
#include "process/world.h"
#include "runtime/machine.h"

#define DISTANCE ((uint64_t)8 << 30)

struct error *settle_map(struct target *target, uint64_t *address, uint64_t size, int protection, int flags)
{
	int64_t result;
	TRY(BORROW_CALL(target, &result, mmap, *address, size, (uint64_t)protection, (uint64_t)flags,
			UINT64_MAX));
	*address = (uint64_t)result;
	if (result >= 0)
		return NULL;
	errno = (int)-result;
	return error_hint(error_system("process %d cannot map memory for Sonde", target->pid), "%s",
			  result == -EPERM || result == -ENOSYS
				  ? "its seccomp filter or security policy forbids that"
			  : protection & PROT_EXEC ? "its security policy forbids new code"
						   : "raise its limits on address space and locked memory");
}

uint64_t settle_distant_address(const struct target *target, uint64_t size)
{
	const struct ledger *ledger = &target->ledger;
	uint64_t above = target->home ? target->home - LEDGER_DISTANCE : 0;
	for (uint32_t i = 0; i < ledger->share_count; i++)
		above = MIN(above, ledger->shares[i].address);
	if (!above)
		above = procfs_auxiliary(target->tid, AT_SYSINFO_EHDR) - DISTANCE;
	return above < INT64_MAX && above > size + PAGE ? ALIGN_DOWN(above - size - PAGE, PAGE) : 0;
}

struct cave {
	uint64_t address; /* 0 if there is none */
	size_t size;
	const uint8_t *image; /* the file that it is in, */
	size_t image_size;
	size_t offset; /* and where */
	uint64_t home;
};

/* The end of a code segment's last page is mapped, but belongs to nothing. */
static struct cave find_cave(const struct target *target, const struct modules *modules, size_t size)
{
	struct cave cave = { .size = size };
	vec_for_each(module, &modules->list) {
		size_t count;
		const struct object_segment *segments = object_segments(module->object, &count);
		/* Only these two can never be unloaded. */
		for (size_t i = 0; i < count && (module == modules->list.items || module->is_loader); i++) {
			uint64_t end = segments[i].address + segments[i].memory_size;
			uint64_t start = ALIGN_UP(end, PAGE) - size;
			const struct mapping *mapping = maps_find(&target->maps, module->bias + start);
			if (!segments[i].is_executable || start < end || !mapping ||
			    !mapping->is_executable ||
			    (i + 1 < count && segments[i + 1].address < start + size))
				continue;
			cave.address = module->bias + start;
			cave.image =
				(const uint8_t *)elf_rawfile(object_elf(module->object), &cave.image_size);
			cave.offset = mapping->offset + (cave.address - mapping->start);
			return cave;
		}
	}
	/* The vDSO ends in section headers, which nothing reads at run time, and in padding. */
	const struct mapping *vdso = maps_find(&target->maps, procfs_auxiliary(target->tid, AT_SYSINFO_EHDR));
	if (vdso) {
		cave.address = vdso->end - size;
		cave.image = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
		cave.image_size = vdso->end - vdso->start;
		cave.offset = cave.image_size - size;
	}
	return cave;
}

/* A Sonde was killed while it used the cave, and the thread that it had borrowed may still be there. */
static struct error *clear_cave(struct world *world, void *context)
{
	const struct cave *cave = context;
	scoped(map_deinit) struct map moves = { 0 };
	scoped_free uint8_t *original = xalloc(cave->size, 1);
	for (size_t i = 0; i < cave->size; i++) {
		map_put(&moves, cave->address + i,
			cave->home + HOME_CODE_OFFSET + runtime_header()->system_call + i);
		if (cave->image && cave->offset + i < cave->image_size)
			original[i] = cave->image[cave->offset + i];
	}
	TRY(world_move(world, &moves));
	return text_write(world->target, world_any_thread(world), cave->address, original, cave->size);
}

static struct error *write_runtime(struct target *target, uint64_t address)
{
	size_t size = runtime_image_size();
	size_t offset = runtime_header()->rseq_section;
	scoped_free uint8_t *image = memcpy(xalloc(size, 1), runtime_image, size);
	struct rseq_cs section;
	memcpy(&section, image + offset, sizeof(section));
	section.start_ip += address + offset;
	section.abort_ip += address + offset;
	memcpy(image + offset, &section, sizeof(section));
	return text_write(target, target->held.tid, address, image, size);
}

static struct error *map_home(struct target *target, uint64_t *home)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	uint64_t size = LEDGER_DISTANCE + HOME_DATA_OFFSET + sizeof(struct home);
	*home = settle_distant_address(target, size);
	TRY(settle_map(target, home, size, PROT_READ | PROT_WRITE, flags));
	*home += LEDGER_DISTANCE;
	uint64_t data = *home + HOME_DATA_OFFSET;
	TRY(settle_map(target, home, HOME_DATA_OFFSET, PROT_READ | PROT_EXEC, flags | MAP_FIXED));
	int64_t result;
	size_t kept = offsetof(struct home, identity);
	TRY(BORROW_CALL(target, &result, madvise, data + kept, sizeof(struct home) - kept, MADV_WIPEONFORK));
	errno = (int)-result;
	return result ? error_system("process %d cannot have memory that a fork wipes", target->pid)
		      : write_runtime(target, *home + HOME_CODE_OFFSET);
}

/* The cave is needed only until the runtime, which has the same code, is there. */
static struct error *map_home_from_cave(struct target *target, const struct modules *modules, uint64_t *home)
{
	const struct runtime_header *header = runtime_header();
	size_t size = header->system_call_end - header->system_call;
	const uint8_t *code = runtime_image + header->system_call;
	scoped_free uint8_t *original = xalloc(size, 1);
	struct cave cave = find_cave(target, modules, size);
	TRY(borrow_begin(target));
	if (!cave.address || !target_read(target, cave.address, original, size))
		return error_new(ERROR_UNSUPPORTED, "process %d has no spare bytes of code to start from",
				 target->pid);
	TRY(text_write(target, target->held.tid, cave.address, code, size));
	target->cave = cave.address;
	struct error *error = map_home(target, home);
	target->cave = 0;
	/* A thread that Sonde has lost hold of may yet run there. */
	if (target->held.tid)
		error_drop(text_write(target, target->held.tid, cave.address, original, size));
	if (error || memcmp(original, code, size) != 0)
		return error;
	cave.home = *home;
	TRY(world_hold(target, clear_cave, &cave));
	return borrow_begin(target);
}

static uint64_t runtime_hash(void)
{
	return hash_bytes(sizeof(struct home), runtime_image, runtime_image_size());
}

bool settle_has_runtime(const struct target *target)
{
	return target->home && target->ledger.runtime_hash == runtime_hash();
}

struct error *settle_runtime(struct target *target, const struct modules *modules)
{
	if (settle_has_runtime(target))
		return borrow_begin(target);
	uint64_t home = 0;
	TRY(map_home_from_cave(target, modules, &home));
	target->ledger.runtime_hash = runtime_hash();
	return ledger_move(target, home);
}

/* Every process has the same vDSO, at an address of its own. */
static struct error *find_clock_gettime(const struct target *target, uint64_t *address)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void *own = vdso ? dlsym(vdso, "__vdso_clock_gettime") : NULL;
	uint64_t theirs = procfs_auxiliary(target->tid, AT_SYSINFO_EHDR);
	if (!own || !maps_find(&target->maps, theirs))
		return error_new(ERROR_UNSUPPORTED,
				 "process %d has no vDSO to read the clock with; boot without vdso=0",
				 target->pid);
	*address = theirs + ((uintptr_t)own - getauxval(AT_SYSINFO_EHDR));
	return NULL;
}

struct error *settle_describe(struct visit *visit, uint64_t forbidden, struct settings *settings)
{
	const struct probing_options *options = &visit->probing->options;
	const struct target *target = &visit->target;
	*settings = (struct settings){
		.clock_scale = trace_clock_scale(options->clock),
		.only_pid = options->follows_children
				    ? 0
				    : (uint32_t)procfs_status_number(target->tid, "NStgid", -1),
		.forbidden = forbidden,
		.ptracer = visit->is_launched && refusal_yama_scope() == 1 ? (uint32_t)getpid() : 0,
		.can_read_thread_pointer = getauxval(AT_HWCAP2) & MACHINE_HWCAP2_THREAD_POINTER,
		.shares_pid_namespace = procfs_namespace(target->tid, "pid") == ledger_self().pid_namespace,
	};
	/* Code from an earlier recording may be about to use these. */
	if (target->home) {
		target_read(target, TARGET_HOME(target, settings.control), &settings->control,
			    sizeof(settings->control));
		target_read(target, TARGET_HOME(target, settings.rseq_offset), &settings->rseq_offset,
			    sizeof(settings->rseq_offset));
		target_read(target, TARGET_HOME(target, settings.tid_offset), &settings->tid_offset,
			    sizeof(settings->tid_offset));
	}
	return options->clock.is_counter ? NULL : find_clock_gettime(target, &settings->clock_gettime);
}
