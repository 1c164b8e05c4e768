/*
 * The kernel's setting proc_mem.force_override says who may write through /proc/TID/mem to memory that the
 * process itself cannot write:
 *
 *	always	anyone who can open the file. The default before Linux 7.1.
 *	ptrace	only the very thread that traces thread TID at that moment. The default since.
 *	never	nobody.
 *
 * So a write goes through the file of a thread that the writer holds, which serves the first two. Where that
 * is refused, PTRACE_POKETEXT, which the setting does not govern, writes a word at a time.
 */
#include "process/ptrace/text_write.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ptrace.h>

/* The descriptor of /proc/TID/mem, or -1. */
static int memory_of(struct target *target, pid_t tid)
{
	if (tid == target->tid)
		return target->memory;
	if (tid == target->writer.tid)
		return target->writer.memory;
	scoped_free char *path = xformat("/proc/%d/mem", tid);
	scoped_close int memory = open(path, O_WRONLY | O_CLOEXEC);
	/* After an exec in another thread, the same id can name a thread of the new program. */
	if (memory < 0 || error_drop(target_check_same_program(target)))
		return -1;
	scoped_close_at(&target->writer.memory);
	target->writer.tid = tid;
	target->writer.memory = memory;
	memory = -1;
	return target->writer.memory;
}

bool text_try_write(struct target *target, pid_t tid, uint64_t address, const void *from, size_t size)
{
	return pwrite(memory_of(target, tid), from, size, (off_t)address) == (ssize_t)size;
}

struct error *text_poke(const struct target *target, pid_t tid, uint64_t address, const void *from,
			size_t size)
{
	/* The word stays inside the page, since the next one may not be mapped. */
	uint64_t start = MIN(address, ALIGN_UP(address + 1, MACHINE_MIN_PAGE) - TEXT_WORD_SIZE);
	errno = 0;
	long word = size == TEXT_WORD_SIZE ? 0 : ptrace(PTRACE_PEEKTEXT, tid, start, 0);
	memcpy((uint8_t *)&word + (address - start), from, size);
	if (!errno && !ptrace(PTRACE_POKETEXT, tid, start, word))
		return NULL;
	int cause = errno;
	TRY(target_check_same_program(target));
	if (cause == ESRCH)
		return procfs_gone(target->pid);
	errno = cause;
	return error_hint(
		error_system("cannot write to the code of process %d at %#" PRIx64, target->pid, address),
		"code that is mapped with MAP_SHARED cannot be probed; otherwise, allow ptrace in "
		"the SELinux or AppArmor policy");
}

struct error *text_write(struct target *target, pid_t tid, uint64_t address, const void *from, size_t size)
{
	if (text_try_write(target, tid, address, from, size))
		return NULL;
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, TEXT_WORD_SIZE - (address + done) % TEXT_WORD_SIZE);
		TRY(text_poke(target, tid, address + done, (const uint8_t *)from + done, part));
	}
	return NULL;
}

struct error *text_write_bootstrap(struct target *target, pid_t tid)
{
	struct spare_text *spare_text = &target->spare_text;
	if (!target->bootstrap_code)
		return error_new(ERROR_UNSUPPORTED, "process %d has no spare bytes of code to start from",
				 target->pid);
	if (target->bootstrap_code != spare_text->address || spare_text->is_written)
		return NULL;
	TRY(text_write(target, tid, spare_text->address, bootstrap_code(), bootstrap_size()));
	spare_text->is_written = true;
	return NULL;
}
