#include "process/inject/direct_reads.h"

#include <dirent.h>
#include <string.h>
#include <sys/syscall.h>

#include "process/patching/frame_tables.h"
#include "resolve/code/object_code.h"

static bool is_sonde_code(const struct target *target, const struct mapping *mapping)
{
	const struct ledger *ledger = &target->ledger;
	uint64_t covered = mapping->start;
	/* Neighbouring arenas show as one mapping. */
	for (uint64_t before = 0; covered != before && covered < mapping->end;) {
		before = covered;
		if (covered == target->runtime_base)
			covered += target->runtime_size;
		for (uint32_t i = 0; target->runtime_base && i < ledger->arena_count; i++) {
			const struct ledger_arena *arena = &ledger->arenas[i];
			if (covered == arena->address ||
			    covered == arena->address - arena_tables_size(arena->size))
				covered = arena->address + arena->size;
		}
	}
	return covered >= mapping->end;
}

static const struct module *module_of(const struct target *target, const struct modules *modules,
				      const struct mapping *mapping)
{
	vec_for_each(module, &modules->list) {
		if (mapping->start < module->start ||
		    mapping->end > ALIGN_UP(module->end, machine_page_size()))
			continue;
		const struct mapping *first = maps_find(&target->maps, module->start);
		bool is_its = mapping->inode && first && first->inode == mapping->inode &&
			      !(mapping->is_executable && mapping->is_writable);
		return is_its ? module : NULL;
	}
	return NULL;
}

static bool has_unscanned_code(const struct target *target, const struct modules *modules)
{
	vec_for_each(mapping, &target->maps.list) {
		bool is_kernels = !strcmp(mapping->path, "[vdso]") || !strcmp(mapping->path, "[vsyscall]") ||
				  !strcmp(mapping->path, "[uprobes]");
		if (mapping->is_executable && !is_kernels && !module_of(target, modules, mapping) &&
		    !is_sonde_code(target, mapping))
			return true;
	}
	return false;
}

static uint32_t fallback_for_file(const char *path)
{
	if (!strcmp(path, "anon_inode:[io_uring]"))
		return FALLBACK(IO_URING);
	return !strcmp(path, "anon_inode:[userfaultfd]") ? FALLBACK(USERFAULTFD) : 0;
}

uint32_t direct_reads_check_files(const struct target *target)
{
	scoped_free char *path = xformat("/proc/%d/fd", target->tid);
	uint32_t fallbacks = 0;
	vec_for_each(mapping, &target->maps.list)
		fallbacks |= fallback_for_file(mapping->path);
	DIR *folder = opendir(path);
	if (!folder)
		return FALLBACK(UNSEEN_DESCRIPTORS);
	for (struct dirent *entry; (entry = readdir(folder));) {
		char link[32] = "";
		if (readlinkat(dirfd(folder), entry->d_name, link, sizeof(link) - 1) > 0)
			fallbacks |= fallback_for_file(link);
	}
	closedir(folder);
	return fallbacks;
}

bool direct_reads_may_have_rseq(const struct modules *modules)
{
	vec_for_each(module, &modules->list) {
		struct code *code;
		const struct code_syscall *calls;
		size_t count;
		if (!module_is_system_code(modules, module) || error_drop(object_code(module->object, &code)))
			continue;
		code_syscalls(code, &calls, &count);
		for (size_t i = 0; i < count; i++) {
			if (calls[i].number == SYS_rseq)
				return true;
		}
	}
	return false;
}

uint32_t direct_reads_check_code(const struct target *target, const struct modules *modules)
{
	const char *setting = getenv("SONDE_DIRECT_READS");
	if (setting && !strcmp(setting, "0"))
		return FALLBACK(SWITCHED_OFF);
	if (!direct_reads_may_have_rseq(modules))
		return FALLBACK(NO_RSEQ);
	return has_unscanned_code(target, modules) ? FALLBACK(UNSCANNED_CODE) : 0;
}

struct error *direct_reads_disable(struct target *target)
{
	uint64_t enable_id = target->ledger.enable_id_address;
	if (!enable_id)
		return NULL;
	TRY(target_write(target, enable_id, &(uint16_t){ 0 }, sizeof(uint16_t)));
	target->ledger.has_memory_hooks = false;
	target->ledger.enable_id_address = 0;
	return ledger_save(target);
}

/* Whether somebody could truncate the mapped file. Nobody can open anonymous shared memory, or write to a
 * running executable, and no program survives the truncation of its C library or loader anyway. */
static bool may_be_cut_short(const struct update *update, const struct mapping *mapping)
{
	bool is_nameless = !strcmp(mapping->path, "/dev/zero") && mapping->is_deleted;
	const struct module *module = module_of(&update->target, &update->modules, mapping);
	bool is_vital = module && (module == update->modules.list.items ||
				   module_is_system_code(&update->modules, module));
	return (mapping->inode || mapping->device) && !is_nameless && !is_vital;
}

static bool list_files(const struct update *update, struct file_ranges *list)
{
	uint64_t start = 0;
	uint64_t end = 0;
	vec_for_each(mapping, &update->target.maps.list) {
		if (!may_be_cut_short(update, mapping))
			continue;
		/* A library's segments are joined, since every miss searches the list. */
		if (list->count && mapping->start == end && mapping->inode == mapping[-1].inode)
			list->count--;
		else
			start = mapping->start;
		end = mapping->end;
		uint64_t range = file_range(start / MACHINE_MIN_PAGE, (end - start) / MACHINE_MIN_PAGE);
		if (!range || list->count == FILE_RANGE_LIMIT)
			return false;
		list->ranges[list->count++] = range;
	}
	return true;
}

/* Pages that were found readable earlier may have been unmapped while the hooks were out. */
static struct error *wipe_table(const struct target *target)
{
	static const uint64_t zeroes[READABLE_ENTRIES_IN_PART];
	uint8_t is_used[READABLE_PARTS];
	if (!TARGET_GET(target, pages.is_used, &is_used))
		return procfs_gone(target->pid);
	for (size_t part = 0; part < READABLE_PARTS; part++) {
		if (is_used[part])
			TRY(target_write(target, TARGET_DATA(target, readable_table) + part * sizeof(zeroes),
					 zeroes, sizeof(zeroes)));
	}
	return NULL;
}

static struct error *grant(const struct update *update, uint32_t *fallbacks)
{
	const struct target *target = &update->target;
	scoped_free struct file_ranges *files = xalloc(1, sizeof(*files));
	uint16_t enable_id = 0;
	*fallbacks = direct_reads_check_files(target);
	if (!list_files(update, files))
		*fallbacks |= FALLBACK(TOO_MANY_FILES);
	if (*fallbacks)
		return NULL;
	TRY(wipe_table(target));
	TRY(target_write(target, TARGET_DATA(target, readable.known), files,
			 offsetof(struct file_ranges, ranges) + files->count * sizeof(*files->ranges)));
	TARGET_GET(target, readable.latest_enable_id, &enable_id);
	/* The id's low byte is never 0, so it is valid even while it is half written. */
	enable_id = (uint16_t)(enable_id + 2) | 1;
	TRY(TARGET_SET(target, readable.latest_enable_id, &enable_id));
	return TARGET_SET(target, readable.state.enable_id, &enable_id);
}

struct error *direct_reads_enable(struct update *update, uint32_t *fallbacks)
{
	struct target *target = &update->target;
	scoped(modules_deinit) struct modules now = { 0 };
	uint16_t enable_id = 0;
	/* The maps are read again, since the hooks see only what is mapped from now on. */
	TRY(maps_read(target->tid, &target->maps));
	TRY(modules_find(target, &update->probing->objects, &now));
	/* The objects have changed, so another update follows. */
	if (modules_hash(&now) != modules_hash(&update->modules))
		return NULL;
	*fallbacks = has_unscanned_code(target, &update->modules) ? FALLBACK(UNSCANNED_CODE) : 0;
	if (*fallbacks)
		return NULL;
	TRY(TARGET_SET(target, readable.code_scanned, &update->code_mapped));
	TARGET_GET(target, readable.state.enable_id, &enable_id);
	return enable_id ? NULL : grant(update, fallbacks);
}

char *direct_reads_explain(uint32_t fallbacks)
{
	static const char *const reasons[FALLBACK_COUNT] = {
		[FALLBACK_SWITCHED_OFF] = "SONDE_DIRECT_READS is 0",
		[FALLBACK_NO_RSEQ] = "a thread has no rseq, which takes glibc 2.35 or later",
		[FALLBACK_NO_BARRIER] = "the kernel refuses membarrier",
		[FALLBACK_SECCOMP] = "a seccomp filter may forbid the calls that guard direct reads",
		[FALLBACK_UNHOOKED] = "a system call that can unmap memory cannot be hooked",
		[FALLBACK_UNSCANNED_CODE] = "the process has code that it made or mapped by itself",
		[FALLBACK_UNSEEN_DESCRIPTORS] = "the process's descriptors cannot be listed",
		[FALLBACK_IO_URING] = "the process uses io_uring",
		[FALLBACK_USERFAULTFD] = "the process uses userfaultfd",
		[FALLBACK_PROTECTION_KEYS] = "the process uses protection keys",
		[FALLBACK_OWN_STACK] = "a thread changed the mapping of its own stack",
		[FALLBACK_TOO_MANY_FILES] = "the process has mapped too many files, or too large a one",
		[FALLBACK_ABANDONED_CALLS] = "a call that maps or unmaps memory was long, or never came back",
		[FALLBACK_TOO_MANY_THREADS] = "the process has too many threads",
		[FALLBACK_IN_FILE] = "a value lies in a mapped file or a library, which could be cut short",
	};
	struct buffer text = { 0 };
	for (unsigned i = 0; i < FALLBACK_COUNT; i++) {
		if (fallbacks >> i & 1)
			buffer_format(&text, "%s%s", text.size ? "; " : "", reasons[i]);
	}
	return buffer_take_text(&text);
}
