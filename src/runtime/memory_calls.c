/* Makes the program's system calls that can take memory away, each as one *change* (readable.h). A hook
 * before the call and another after it would not do: as patches come and go, a thread could pass only one. */
#include <linux/ioctl.h>
#include <linux/mman.h>
#include <linux/shm.h>
#include <linux/userfaultfd.h>

#include "runtime/runtime.h"

/* What one call does. */
struct effect {
	struct pages taken;
	struct pages also_taken;
	bool takes_more; /* than the arguments show */
	bool is_own;	 /* the runtime's call, and not the program's */
	bool unmaps;	 /* `taken` */
	bool maps_object;
	bool maps_code;
	uint64_t file_size; /* of the file that it maps, where its result says */
	uint32_t fallbacks;
};

static struct effect of_mmap(const uint64_t *arguments, bool is_in_loader)
{
	uint64_t flags = arguments[3];
	bool is_object = is_in_loader && (flags & MAP_DENYWRITE);
	bool is_file = !(flags & MAP_ANONYMOUS) || (flags & MAP_HUGETLB);
	bool is_code = arguments[2] & PROT_EXEC;
	struct effect effect = { .file_size = is_file ? arguments[1] : 0,
				 .maps_object = is_object,
				 .maps_code = is_code && is_object,
				 .fallbacks = is_code && !is_object ? FALLBACK(UNSCANNED_CODE) : 0 };
	if ((flags & MAP_FIXED) && !(flags & MAP_FIXED_NOREPLACE)) {
		effect.taken = pages_of(arguments[0], arguments[1]);
		effect.unmaps = true;
		effect.takes_more = is_file && !is_object; /* which may be of huge pages */
	}
	return effect;
}

static struct effect of_mprotect(const uint64_t *arguments, int key)
{
	uint64_t protection = arguments[2];
	if (key > 0)
		return (struct effect){ .fallbacks = FALLBACK(PROTECTION_KEYS) };
	if (protection & PROT_EXEC)
		return (struct effect){ .fallbacks = FALLBACK(UNSCANNED_CODE) };
	if (protection & PROT_READ)
		return (struct effect){ 0 };
	return (struct effect){ .taken = pages_of(arguments[0], arguments[1]),
				.takes_more = protection & PROT_GROWSDOWN };
}

static struct effect of_mremap(const uint64_t *arguments)
{
	/* With no old size, it copies a shared mapping. */
	struct effect effect = { .taken = pages_of(arguments[0], arguments[1] ? arguments[1] : 1),
				 .unmaps = arguments[1] && !(arguments[3] & MREMAP_DONTUNMAP) };
	if (arguments[3] & MREMAP_FIXED)
		effect.also_taken = pages_of(arguments[4], arguments[2]);
	return effect;
}

static struct effect effect_of(uint32_t number, const uint64_t *arguments, bool is_in_loader)
{
	switch (number) {
	case __NR_mmap:
		return of_mmap(arguments, is_in_loader);
	case __NR_munmap:
		return (struct effect){ .taken = pages_of(arguments[0], arguments[1]), .unmaps = true };
	case __NR_mremap:
		return of_mremap(arguments);
	case __NR_mprotect:
		return of_mprotect(arguments, 0);
	case __NR_pkey_mprotect:
		return of_mprotect(arguments, (int)arguments[3]);
	case __NR_madvise:
	case __NR_remap_file_pages:
		return (struct effect){ .taken = pages_of(arguments[0], arguments[1]) };
	case __NR_shmat:
		return (struct effect){ .takes_more = arguments[2] & SHM_REMAP,
					.fallbacks = arguments[2] & SHM_EXEC ? FALLBACK(UNSCANNED_CODE) : 0 };
	case __NR_shmdt:
	case __NR_process_madvise:
	case __NR_io_destroy:
		return (struct effect){ .takes_more = true };
	case __NR_io_uring_setup:
		return (struct effect){ .fallbacks = FALLBACK(IO_URING) };
	case __NR_userfaultfd:
		return (struct effect){ .fallbacks = FALLBACK(USERFAULTFD) };
	case __NR_ioctl:
		return (struct effect){ .fallbacks = _IOC_TYPE(arguments[1]) == UFFDIO ? FALLBACK(USERFAULTFD)
										       : 0 };
	default:
		return (struct effect){ 0 };
	}
}

/* Sonde's list of files is complete only while direct reads are enabled, and under one `enable_id`. */
static bool may_be_file(struct pages pages)
{
	uint16_t enable_id = load(&runtime.readable.state.enable_id);
	return !enable_id || files_overlap(pages) || load(&runtime.readable.state.enable_id) != enable_id;
}

/* Once the change has begun no page gets a bit, so only the heap as it is now has any. */
static struct pages heap_beyond(uint64_t end)
{
	int64_t now = system_call(brk, 0);
	if (is_failure(now))
		return ALL_PAGES;
	return pages_of(end, (uint64_t)now > end ? (uint64_t)now - end : 0);
}

static int64_t make_change(uint32_t number, const uint64_t *arguments, struct effect *effect)
{
	uint32_t change = readable_begin_change();
	if (number == __NR_brk)
		effect->taken = heap_beyond(arguments[0]);
	if (number == __NR_mremap && may_be_file(effect->taken)) {
		effect->file_size = arguments[2];
		effect->takes_more = !effect->is_own && (arguments[3] & MREMAP_FIXED);
	}
	readable_forget(effect->takes_more || effect->maps_code ? ALL_PAGES : effect->taken);
	readable_forget(effect->also_taken);
	bool edits_files =
		effect->file_size || effect->maps_code || (effect->unmaps && files_overlap(effect->taken));
	add(&runtime.readable.file_changes, edits_files);
	/* Afterwards, the range could hold a file that another thread has just mapped. */
	bool had_files = edits_files && effect->unmaps && files_remove(effect->taken);
	int64_t result = machine_system_call(number, arguments);
	if (is_failure(result) && had_files)
		files_add(effect->taken, false);
	if (!is_failure(result) && effect->file_size)
		files_add(pages_of((uint64_t)result, effect->file_size), effect->maps_object);
	if (effect->maps_code)
		add(&runtime.readable.code_mapped, 1);
	add(&runtime.readable.file_changes, -(uint32_t)edits_files);
	readable_end_change(change);
	return result;
}

/* A thread can unmap its own stack just before it ends. The runtime could not return from that. */
static bool takes_own_stack(const struct effect *effect, uint64_t stack_pointer)
{
	struct pages stack = pages_of(stack_pointer - STACK_MARGIN, STACK_MARGIN);
	return pages_overlap(stack, effect->taken) || pages_overlap(stack, effect->also_taken);
}

void memory_call_begins(bool is_in_loader, uint64_t *registers)
{
	uint32_t number = (uint32_t)registers[MACHINE_SYSTEM_CALL_NUMBER];
	uint64_t arguments[6];
	for (unsigned i = 0; i < 6; i++)
		arguments[i] = machine_system_call_argument(registers, i);
	struct effect effect = effect_of(number, arguments, is_in_loader);
	if (takes_own_stack(&effect, registers[MACHINE_STACK_POINTER]))
		effect.fallbacks = FALLBACK(OWN_STACK);
	bool takes_any = effect.taken.end || effect.takes_more || effect.maps_code || effect.file_size ||
			 (number == __NR_brk && arguments[0]);
	/* A filter may answer the program's call with SIGSYS, whose handler needs its own stack. */
	if (takes_any && load(&runtime.settings.forbidden) && stacks_is_spare(&effect))
		effect.fallbacks |= FALLBACK(SECCOMP);
	bool is_change = takes_any && !effect.fallbacks;
	if (effect.fallbacks)
		readable_disable(effect.fallbacks);
	if (is_change)
		registers[MACHINE_SYSTEM_CALL_RESULT] = (uint64_t)make_change(number, arguments, &effect);
	registers[MACHINE_SYSTEM_CALL_VERDICT] = !is_change;
}

int64_t memory_call_own(uint32_t number, const uint64_t *arguments)
{
	struct effect effect = effect_of(number, arguments, false);
	/* Sonde's files have no huge pages. So this need not wait for other readers, whom Sonde may hold. */
	effect.takes_more = false;
	effect.is_own = true;
	return make_change(number, arguments, &effect);
}
