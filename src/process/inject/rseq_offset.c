/*
 * Generated code finds a thread's rseq area at one offset from the thread pointer, and writes there. That is
 * right only for an area in the thread's control block or in static thread-local storage. A program may also
 * register a global or a block of the heap, and the same offset then leads other threads to any memory.
 *
 * glibc's area is in the control block up to 2.40. Since 2.41 it follows the thread-locals of every object
 * that is loaded at the start, so it can be at any distance. glibc exports the offset, except from a stripped
 * static program, where the executable's own thread-locals are all that can come between.
 */
#include "process/inject/rseq_offset.h"

#include <gelf.h>

/* For the control block, the C library's own thread-locals, and padding. */
#define LIBRARY_EXTENT 32768

static bool read_exported(const struct update *update, const char *name, void *to, size_t size)
{
	vec_for_each(module, &update->modules.list) {
		const struct symbol *symbol = object_find_symbol(module->object, name, NULL);
		if (symbol && symbol->size == size)
			return target_read(&update->target, module->bias + symbol->address, to, size);
	}
	return false;
}

static bool read_glibc_offset(const struct update *update, int64_t *offset)
{
	uint32_t size;
	return read_exported(update, "__rseq_size", &size, sizeof(size)) && size &&
	       read_exported(update, "__rseq_offset", offset, sizeof(*offset));
}

/* How far from the thread pointer static thread-local storage is known to extend. */
static uint64_t static_tls_extent(const struct object *executable)
{
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(object_elf(executable), i, &header); i++) {
		if (header.p_type == PT_TLS)
			return LIBRARY_EXTENT + header.p_memsz + header.p_align;
	}
	return LIBRARY_EXTENT;
}

void rseq_offset_learn(const struct update *update, struct settings *settings)
{
	const struct object *executable = update->modules.list.items->object;
	uint64_t reach = static_tls_extent(executable);
	/* The runtime sees only the C library's registration, unless the program's code is linked with it. */
	bool is_static = !object_interpreter(executable) && !object_soname(executable);
	settings->rseq_max_distance = is_static ? reach : UINT64_MAX;

	const struct tracee *thread = &update->target.held;
	bool kernel_tells;
	uint64_t area = tracee_rseq(thread, &kernel_tells);
	int64_t registered = (int64_t)(area - thread_pointer(&thread->registers));
	int64_t exported;
	if (area && registered && rseq_is_within(registered, reach))
		settings->rseq_offset = registered;
	else if (read_glibc_offset(update, &exported) && (!kernel_tells || (area && registered == exported)))
		settings->rseq_offset = exported;
}
