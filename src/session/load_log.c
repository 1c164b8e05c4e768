#include "session/load_log.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "process/objects/modules.h"
#include "resolve/elf/mini_debug_info.h"
#include "resolve/elf/sections.h"

/* An object's symbols go into the trace, up to these limits for one object and for all. */
#define CARRIED_SYMBOLS 8192
#define CARRIED_BYTES (2 << 20)
#define LEAST_PRUNED 4096
/* A fork has no entry of its own, and may outlive its parent. So this many of the first and the last stay. */
#define ALWAYS_KEPT 32

struct load_entry {
	uint64_t serial;
	pid_t pid; /* as Sonde knows it */
	struct procfs_stat stat;
	struct ctf_process process;
	bool was_gone;	  /* as load_log_forget_ended() found */
	size_t permanent; /* how many of the placements can never be unloaded; they come first */
	struct ctf_placement placements[];
};

void load_log_deinit(struct load_log *log)
{
	vec_for_each(entry, &log->entries)
		free(*entry);
	vec_deinit(&log->entries);
	map_deinit(&log->latest);
	map_deinit(&log->object_numbers);
	buffer_deinit(&log->objects);
}

void load_log_expect(struct load_log *log, const struct event_description *event)
{
	if (event_description_has_address(event))
		__atomic_store_n(&log->has_addresses, true, __ATOMIC_RELAXED);
}

/*
 * The system's files tend to stay as they are. Others get rebuilt, or are absent where traces are read. So
 * are a container's, whose paths mean other files here.
 */
static bool may_change(const struct object *object, const struct ctf_object *noted)
{
	const struct stat *loaded = &object_file(object)->status;
	struct stat here;
	if (stat(noted->path, &here) || here.st_dev != loaded->st_dev || here.st_ino != loaded->st_ino)
		return true;
	return (!starts_with(noted->path, "/usr/") && !starts_with(noted->path, "/lib")) || !*noted->build_id;
}

static void gather_symbols(struct object *object, struct ctf_object *noted)
{
	const struct symbol_table *table = object_carried_symbols(object);
	if (table->symbols.count > CARRIED_SYMBOLS)
		return;
	vec_for_each(symbol, &table->symbols) {
		struct ctf_symbol carried = { symbol->address, symbol->size, symbol->name };
		if (symbol_table_function_at(table, symbol->address) == symbol)
			vec_push(&noted->functions, carried);
		else if (symbol_table_variable_at(table, symbol->address) == symbol)
			vec_push(&noted->variables, carried);
	}
}

static void find_extents(const struct object *object, struct ctf_object *noted)
{
	size_t count;
	const struct object_segment *segments = object_segments(object, &count);
	for (size_t i = 0; i < count; i++) {
		noted->data_start = segments[0].address;
		noted->data_end = segments[i].address + segments[i].memory_size;
		if (!segments[i].is_executable)
			continue;
		noted->code_start = noted->code_end ? noted->code_start : segments[i].address;
		noted->code_end = segments[i].address + segments[i].memory_size;
	}
}

static size_t number_of(struct load_log *log, struct object *object)
{
	scoped_free char *build_id = build_id_of(object_elf(object));
	struct ctf_object noted = { .build_id = build_id ? build_id : "", .path = object_path(object) };
	uint64_t key = hash_text(hash_text(0, noted.build_id), noted.path);
	if (build_id && map_get(&log->object_numbers, key))
		return map_get(&log->object_numbers, key) - 1;
	scoped(buffer_deinit) struct buffer text = { 0 };
	find_extents(object, &noted);
	if (may_change(object, &noted) && log->objects.size < CARRIED_BYTES)
		gather_symbols(object, &noted);
	ctf_note_object(&text, &noted);
	if (elf_file_has_changed(object_file(object))) {
		noted.functions.count = noted.variables.count = text.size = 0;
		ctf_note_object(&text, &noted);
	}
	ctf_object_deinit(&noted);
	if (!build_id)
		key = hash_bytes(0, text.bytes, text.size);
	if (!map_get(&log->object_numbers, key)) {
		map_put(&log->object_numbers, key, log->object_numbers.count + 1);
		buffer_append(&log->objects, text.bytes, text.size);
	}
	return map_get(&log->object_numbers, key) - 1;
}

/* Copies all of `like` but its placements, for `count` of which it makes room. */
static struct load_entry *entry_create(size_t count, const struct load_entry *like)
{
	struct load_entry *entry = xalloc(1, sizeof(*entry) + count * sizeof(*entry->placements));
	*entry = *like;
	entry->was_gone = false;
	entry->process.name = entry->stat.name;
	entry->process.placements = entry->placements;
	entry->process.count = count;
	return entry;
}

/* Every process has the same vDSO, linked at 0, so this copies Sonde's own. NULL if it cannot. */
static struct object *vdso_open(void)
{
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	scoped_close int file = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	struct object *object = NULL;
	/* The kernel maps the whole file, which ends in its section headers. */
	if (file < 0 ||
	    !file_write_all(file, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) ||
	    error_drop(object_open_descriptor(take_descriptor(&file), "[vdso]", NULL, &object)))
		return NULL;
	return object;
}

/* The vDSO comes just after the program, so that it is among the objects that are never unloaded. */
static struct load_entry *entry_of(struct load_log *log, pid_t pid, const struct modules *modules,
				   size_t count)
{
	uint64_t vdso_address = count ? procfs_auxiliary(pid, AT_SYSINFO_EHDR) : 0;
	scoped(object_destroy_at) struct object *vdso = vdso_address ? vdso_open() : NULL;
	size_t permanent = MIN(count, modules_count_permanent(modules)) + !!vdso;
	struct load_entry *entry =
		entry_create(count + !!vdso, &(struct load_entry){ .permanent = permanent });
	struct ctf_placement *next = entry->placements;
	for (size_t i = 0; i < count; i++) {
		const struct module *module = &modules->list.items[i];
		*next++ = (struct ctf_placement){ number_of(log, module->object), module->bias };
		if (vdso && !i)
			*next++ = (struct ctf_placement){ number_of(log, vdso), vdso_address };
	}
	return entry;
}

static bool is_current(const struct load_log *log, const struct load_entry *entry)
{
	struct procfs_stat stat;
	return map_get(&log->latest, entry->pid) == (uintptr_t)entry && procfs_stat(entry->pid, &stat) &&
	       stat.start_time == entry->stat.start_time;
}

static void index_entries(struct load_log *log)
{
	log->kept = log->entries.count;
	map_deinit(&log->latest);
	vec_for_each(entry, &log->entries)
		map_put(&log->latest, (*entry)->pid, (uintptr_t)*entry);
}

/* Without its end, such a process's note would hold for whatever gets its pid next. */
static bool ends_a_kept_process(const struct load_log *log, const struct load_entry *entry)
{
	for (size_t i = 0; i < ALWAYS_KEPT; i++) {
		const struct load_entry *kept = log->entries.items[i];
		if (kept->pid == entry->pid && kept->stat.start_time == entry->stat.start_time)
			return true;
	}
	return false;
}

void load_log_forget_ended(struct load_log *log)
{
	scoped_lock(&log->lock);
	for (size_t i = ALWAYS_KEPT; i + ALWAYS_KEPT < log->entries.count; i++) {
		struct load_entry **entry = &log->entries.items[i];
		if ((*entry)->was_gone && !ends_a_kept_process(log, *entry))
			free(take(*entry));
		else
			(*entry)->was_gone = !is_current(log, *entry);
	}
	vec_remove_if(entry, &log->entries, !*entry);
	index_entries(log);
}

/* A session can last for months. The older half is in a trace by now, and needed again only if current. */
static void prune(struct load_log *log)
{
	size_t count = log->entries.count;
	log->kept = 0;
	for (size_t i = 0; i < count; i++) {
		struct load_entry *entry = log->entries.items[i];
		if (i >= count / 2 || is_current(log, entry))
			log->entries.items[log->kept++] = entry;
		else
			free(entry);
	}
	log->entries.count = log->kept;
	index_entries(log);
}

static void append(struct load_log *log, struct load_entry *entry)
{
	vec_push(&log->entries, entry);
	map_put(&log->latest, entry->pid, (uintptr_t)entry);
	entry->serial = log->serial + 1;
	__atomic_store_n(&log->serial, entry->serial, __ATOMIC_RELEASE);
}

static void add(struct load_log *log, struct load_entry *entry, uint64_t time, pid_t pid,
		const struct procfs_stat *stat)
{
	entry->pid = pid;
	entry->stat = *stat;
	entry->process.time = time;
	entry->process.pid = (uint64_t)pid;
	entry->process.ids = procfs_is_nested(pid) ? CTF_IDS_OUTER : CTF_IDS_SAME;
	entry->process.pid_namespace = procfs_namespace(pid, "pid");
	if (log->entries.count >= MAX(LEAST_PRUNED, 2 * log->kept))
		prune(log);
	append(log, entry);
}

static const struct load_entry *latest_of(const struct load_log *log, pid_t pid,
					  const struct procfs_stat *stat)
{
	const struct load_entry *entry = (const struct load_entry *)map_get(&log->latest, pid);
	return entry && entry->stat.start_time == stat->start_time ? entry : NULL;
}

/* Whether `known` has that process name, and its objects begin with all those of `entry`. */
static bool covers(const struct load_entry *known, const struct load_entry *entry, const char *name)
{
	size_t count = entry->process.count;
	return known && !strcmp(known->stat.name, name) && known->process.count >= count &&
	       !memcmp(known->placements, entry->placements, count * sizeof(*entry->placements));
}

void load_log_add_objects(struct load_log *log, uint64_t time, const struct loaded_objects *loaded)
{
	const struct modules *modules = loaded->modules;
	scoped_lock(&log->lock);
	const struct load_entry *known = latest_of(log, loaded->pid, loaded->stat);
	/* A process with no probes may have tracepoints, and what was noted of it must stay up to date. */
	if (!loaded->has_sites && !(known && known->process.count > known->permanent))
		return;
	size_t count = loaded->is_watched ? modules->list.count : modules_count_permanent(modules);
	scoped_free struct load_entry *entry =
		entry_of(log, loaded->pid, modules,
			 __atomic_load_n(&log->has_addresses, __ATOMIC_RELAXED) ? count : 0);
	if (!covers(known, entry, loaded->stat->name) || known->process.count != entry->process.count)
		add(log, take(entry), time, loaded->pid, loaded->stat);
}

static void read_modules(pid_t pid, struct object_cache *cache, struct modules *modules)
{
	scoped_free char *path = xformat("/proc/%d/mem", pid);
	scoped(target_deinit) struct target target = TARGET_INIT;
	target.pid = target.tid = pid;
	target.memory = open(path, O_RDONLY | O_CLOEXEC);
	if (error_drop(maps_read(pid, &target.maps)) || error_drop(modules_find(&target, cache, modules)))
		modules->list.count = 0;
}

void load_log_add_program(struct load_log *log, uint64_t time, pid_t pid, const struct procfs_stat *stat,
			  bool may_read_maps)
{
	scoped(object_cache_deinit) struct object_cache cache = { 0 };
	scoped(modules_deinit) struct modules modules = { 0 };
	if (may_read_maps && __atomic_load_n(&log->has_addresses, __ATOMIC_RELAXED))
		read_modules(pid, &cache, &modules);
	scoped_lock(&log->lock);
	scoped_free struct load_entry *entry =
		entry_of(log, pid, &modules, modules_count_permanent(&modules));
	const struct load_entry *known = latest_of(log, pid, stat);
	if (!covers(known, entry, stat->name) || (known->process.count && !entry->process.count))
		add(log, take(entry), time, pid, stat);
}

void load_log_add_kernel_place(struct load_log *log, const struct ctf_kernel_place *place)
{
	scoped_lock(&log->lock);
	ctf_note_kernel_place(&log->objects, place);
	__atomic_store_n(&log->serial, log->serial + 1, __ATOMIC_RELEASE);
}

void load_log_add_end(struct load_log *log, uint64_t time, pid_t pid, uint64_t start_time)
{
	struct procfs_stat now;
	bool is_reused = procfs_stat(pid, &now) && now.start_time != start_time;
	scoped_lock(&log->lock);
	const struct load_entry *known =
		latest_of(log, pid, &(struct procfs_stat){ .start_time = start_time });
	if (!known || known->process.has_ended)
		return;
	struct load_entry *entry = entry_create(0, known);
	entry->permanent = 0;
	entry->process.has_ended = true;
	/* If the pid has passed on already, nobody knows when, and none of the last note can be relied on. */
	entry->process.time = is_reused ? known->process.time : MAX(time, known->process.time);
	append(log, entry);
}

void load_log_stop_watching(struct load_log *log, uint64_t time)
{
	scoped_lock(&log->lock);
	for (size_t i = 0, count = log->entries.count; i < count; i++) {
		const struct load_entry *known = log->entries.items[i];
		if (known->process.count == known->permanent ||
		    map_get(&log->latest, known->pid) != (uintptr_t)known)
			continue;
		struct load_entry *entry = entry_create(known->permanent, known);
		entry->process.time = MAX(time, known->process.time);
		memcpy(entry->placements, known->placements, known->permanent * sizeof(*known->placements));
		append(log, entry);
	}
}

void load_log_write(struct load_log *log, struct load_log_mark *mark, struct ctf_writer *writer)
{
	if (mark->serial == __atomic_load_n(&log->serial, __ATOMIC_ACQUIRE))
		return;
	scoped_lock(&log->lock);
	struct buffer *notes = ctf_writer_notes(writer);
	if (log->objects.size > mark->object_bytes)
		buffer_append(notes, log->objects.bytes + mark->object_bytes,
			      log->objects.size - mark->object_bytes);
	vec_for_each(entry, &log->entries) {
		if ((*entry)->serial <= mark->serial)
			continue;
		struct ctf_process process = (*entry)->process;
		process.time = ctf_writer_time(writer, process.time);
		ctf_note_process(notes, &process);
	}
	*mark = (struct load_log_mark){ log->objects.size, log->serial };
}
