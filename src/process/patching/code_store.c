#include "process/patching/code_store.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "process/ptrace/ledger.h"
#include "process/ptrace/remote_map.h"
#include "process/ptrace/text_write.h"

#define FIRST_ARENA_SIZE ((uint64_t)128 << 10)
#define ARENA_SIZE_LIMIT ((uint64_t)64 << 20)
/* A module and all its arenas lie within this span, so that any of them reaches any other. */
#define SPAN (MACHINE_JUMP_REACH - MACHINE_MAX_PAGE)

struct chunk_header {
	uint64_t hash;
	uint32_t size;		/* with this header */
	uint32_t record_offset; /* 0 unless it is a trampoline */
	uint8_t unused[FRAGMENT_ALIGNMENT - 16];
};

static bool is_sound(const struct patch_record *record)
{
	return record->write_count - 1 < COUNT_OF(record->writes) &&
	       record->writes[0].size <= PATCH_WRITE_LIMIT && record->writes[1].size <= PATCH_WRITE_LIMIT;
}

static bool index_arena(struct code_store *store, uint64_t address, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		struct cursor cursor = cursor_over(bytes + at, size - at);
		struct chunk_header header;
		struct patch_record record;
		if (!cursor_read(&cursor, &header, sizeof(header)) || header.size < sizeof(header) ||
		    header.size > size - at)
			return false;
		map_put(&store->chunks, header.hash, address + at + sizeof(header));
		if (header.record_offset) {
			cursor_take(&cursor, header.record_offset);
			if (!cursor_read(&cursor, &record, sizeof(record)) || !is_sound(&record))
				return false;
			vec_push(&store->records, record);
		}
		at += header.size;
	}
	return true;
}

struct error *code_store_load(struct code_store *store, const struct target *target)
{
	for (uint32_t i = 0; i < target->ledger.arena_count; i++) {
		const struct ledger_arena *arena = &target->ledger.arenas[i];
		bool fits = arena->used <= arena->size && arena->size <= ARENA_SIZE_LIMIT;
		scoped_free uint8_t *bytes = xalloc(fits ? arena->used : 0, 1);
		store->tables[i] = fits ? arena_tables_load(target, arena) : NULL;
		if (fits && target_read(target, arena->address, bytes, arena->used) &&
		    index_arena(store, arena->address, bytes, arena->used))
			continue;
		TRY(target_check_same_program(target));
		return error_new(ERROR_DAMAGED, "Sonde's code in process %d is damaged; restart the process",
				 target->pid);
	}
	return NULL;
}

void code_store_deinit(struct code_store *store)
{
	map_deinit(&store->chunks);
	vec_deinit(&store->records);
	for (size_t i = 0; i < LEDGER_ARENAS; i++) {
		buffer_deinit(&store->unwritten[i]);
		arena_tables_destroy(store->tables[i]);
	}
}

static struct code_reach bounds_of(struct code_reach reach)
{
	uint64_t spare = SPAN - MIN(SPAN, reach.end - reach.start);
	uint64_t low = reach.start - MIN(reach.start, spare / 2);
	return (struct code_reach){ low, low + SPAN };
}

/* Leaves a thread held, unless it fails. */
static struct error *map_arena(struct target *target, struct code_reach reach, uint64_t size,
			       uint64_t *address)
{
	struct code_reach bounds = bounds_of(reach);
	/* Other threads go on mapping, and may take the room first. */
	for (int attempts = 0; attempts < 16; attempts++) {
		int64_t mapped;
		TRY(maps_read(target->tid, &target->maps));
		/* A free page on each side keeps the kernel from merging it with the program's code. */
		*address = maps_find_room(&target->maps, size + 2 * machine_page_size(), bounds.start,
					  reach.start, bounds.end);
		if (!*address)
			break;
		*address += machine_page_size();
		TRY(remote_try_map(target, *address, size, PROT_READ | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, &mapped));
		if (mapped == (int64_t)*address)
			return NULL;
		remote_end(target);
		errno = (int)-mapped;
		if (mapped != -EEXIST)
			return error_system("process %d cannot map memory for probes", target->pid);
	}
	return error_new(ERROR_UNSUPPORTED, "process %d has no free address within reach of the probed code",
			 target->pid);
}

static struct error *find_arena(struct code_store *store, struct target *target, struct code_reach reach,
				const struct fragment *fragment, size_t size, uint32_t *index)
{
	struct ledger *ledger = &target->ledger;
	struct code_reach bounds = bounds_of(reach);
	uint64_t wanted = FIRST_ARENA_SIZE;
	for (*index = 0; *index < ledger->arena_count; ++*index) {
		const struct ledger_arena *arena = &ledger->arenas[*index];
		if (!store->tables[*index] || arena->address < bounds.start ||
		    arena->address + arena->size > bounds.end)
			continue;
		if (arena->used + store->unwritten[*index].size + size <= arena->size &&
		    arena_tables_have_room(store->tables[*index], fragment))
			return NULL;
		wanted = MAX(wanted, MIN((uint64_t)arena->size * 4, ARENA_SIZE_LIMIT));
	}
	if (*index == LEDGER_ARENAS || size > ARENA_SIZE_LIMIT)
		return error_new(ERROR_UNSUPPORTED, "process %d has no room left for more probes; restart it",
				 target->pid);
	uint64_t address;
	wanted = MAX(wanted, ALIGN_UP(size, machine_page_size()));
	TRY(map_arena(target, reach, arena_tables_size(wanted) + wanted, &address));
	struct ledger_arena arena = { address + arena_tables_size(wanted), (uint32_t)wanted, 0 };
	TRY(arena_tables_create(target, &arena, &store->tables[*index]));
	remote_end(target);
	ledger->arenas[ledger->arena_count++] = arena;
	return ledger_save(target);
}

/* With `record`, also makes room for a struct patch_record and points there, unless the chunk exists. */
static struct error *add_chunk(struct code_store *store, struct target *target, struct code_reach reach,
			       uint64_t seed, const struct fragment *fragment, uint64_t *address,
			       uint8_t **record)
{
	uint64_t hash = fragment_hash(hash_number(seed, reach.start), fragment);
	*address = map_get(&store->chunks, hash);
	if (*address)
		return NULL;
	size_t code_size = fragment->code.size;
	size_t size =
		ALIGN_UP(sizeof(struct chunk_header) + code_size + (record ? sizeof(struct patch_record) : 0),
			 FRAGMENT_ALIGNMENT);
	uint32_t index;
	TRY(find_arena(store, target, reach, fragment, size, &index));
	struct buffer *unwritten = &store->unwritten[index];
	const struct ledger_arena *arena = &target->ledger.arenas[index];
	struct chunk_header header = { .hash = hash,
				       .size = (uint32_t)size,
				       .record_offset = record ? (uint32_t)code_size : 0 };
	uint8_t *bytes = memset(buffer_reserve(unwritten, size), 0, size);
	*address = arena->address + arena->used + unwritten->size + sizeof(header);
	memcpy(bytes, &header, sizeof(header));
	if (!fragment_place(fragment, *address, bytes + sizeof(header)))
		return error_new(ERROR_UNSUPPORTED,
				 "the probed code refers to an address that is too far away to be moved");
	if (record)
		*record = bytes + sizeof(header) + code_size;
	unwritten->size += size;
	arena_tables_add(store->tables[index], *address, fragment);
	map_put(&store->chunks, hash, *address);
	return NULL;
}

struct error *code_store_put(struct code_store *store, struct target *target, struct code_reach reach,
			     const struct fragment *fragment, uint64_t *address)
{
	return add_chunk(store, target, reach, 0, fragment, address, NULL);
}

static void describe_island(struct code_store *store, const struct target *target,
			    const struct patch_record *record, bool is_in_padding)
{
	const struct recorded_write *write = &record->writes[0];
	struct island_frame island = { .address = write->address,
				       .trampoline = record->trampoline,
				       .size = (uint8_t)write->size,
				       .is_in_padding = is_in_padding };
	memcpy(island.patched, write->patched, write->size);
	memcpy(island.original, write->original, write->size);
	const struct ledger_arena *arenas = target->ledger.arenas;
	size_t index = 0;
	while (record->trampoline - arenas[index].address >= arenas[index].size)
		index++;
	arena_tables_add_island(store->tables[index], island, record->writes[1].address);
}

struct error *code_store_put_trampoline(struct code_store *store, struct target *target,
					struct code_reach reach, struct code *code,
					const struct trampoline_request *request,
					const struct trampoline *trampoline,
					const struct semaphores *semaphores, uint64_t *address)
{
	const struct patch *patch = request->patch;
	uint64_t traits[] = { request->bias, patch->start, patch->end,
			      patch->way == PATCH_SHORT_JUMP ? patch->island : 0 };
	uint64_t seed = hash_bytes(
		hash_bytes(hash_bytes(1, semaphores, sizeof(*semaphores)), traits, sizeof(traits)),
		code_bytes(code, patch->start, patch->end - patch->start), patch->end - patch->start);
	uint8_t *stored = NULL;
	TRY(add_chunk(store, target, reach, seed, &trampoline->fragment, address, &stored));
	if (!stored)
		return NULL;
	struct patch_write writes[2];
	struct patch_record record = {
		.trampoline = *address,
		.semaphores = *semaphores,
		.resume = request->bias + patch->end,
		.resume_fixup = trampoline->resume_fixup ? *address + trampoline->resume_fixup : 0,
		.write_count = patch_writes(patch, request->bias, *address, writes),
	};
	for (size_t i = 0; i < record.write_count; i++) {
		struct recorded_write *write = &record.writes[i];
		*write = (struct recorded_write){ .address = writes[i].address, .size = writes[i].size };
		memcpy(write->patched, writes[i].bytes, write->size);
		memcpy(write->original, code_bytes(code, write->address - request->bias, write->size),
		       write->size);
	}
	if (!record.write_count)
		return error_new(ERROR_UNSUPPORTED, "the probed code is too far from any free address");
	if (patch->way == PATCH_SHORT_JUMP)
		describe_island(store, target, &record, !patch->host.end);
	memcpy(stored, &record, sizeof(record));
	vec_push(&store->records, record);
	return NULL;
}

struct error *code_store_flush(struct code_store *store, struct target *target)
{
	for (uint32_t i = 0; i < target->ledger.arena_count; i++) {
		struct ledger_arena *arena = &target->ledger.arenas[i];
		struct buffer *unwritten = &store->unwritten[i];
		if (!unwritten->size)
			continue;
		TRY(remote_begin(target));
		TRY(text_write(target, target->held.tid, arena->address + arena->used, unwritten->bytes,
			       unwritten->size));
		TRY(arena_tables_flush(store->tables[i], target));
		arena->used += (uint32_t)unwritten->size;
		unwritten->size = 0;
	}
	remote_end(target);
	/* Only the ledger makes the new chunks count, so a killed Sonde never leaves half of one. */
	return ledger_save(target);
}
