/*
 * Answers for Sonde's code when an unwinder asks the C library where the tables for an address are. The
 * program calls these functions as it would the library's own, often from a signal handler, and still after
 * Sonde has left. So they take no lock and change nothing, and every other question goes straight on to the
 * library. process/inject/unwinders.c leads the calls here.
 */
#include "runtime/frame_tables.h"
#include "runtime/runtime.h"

/* How far above the stack pointer an unwinder keeps the data for its callback. */
#define CALLER_FRAME_LIMIT 2048
/* The address that is sought is the first word of that data in libgcc and libunwind, and the third in LLVM.
 */
#define SOUGHT_WORDS 3

/* The start of <dlfcn.h>'s `struct dl_find_object`. */
struct found_object {
	uint64_t flags;
	uint64_t start;
	uint64_t end;
	const void *link_map;
	const struct frame_index *index;
};

/* <link.h>'s `struct dl_phdr_info`. */
struct object_info {
	uint64_t bias;
	const char *name;
	const Elf64_Phdr *segments;
	uint16_t segment_count;
	uint64_t later_fields[4];
};

typedef int object_visitor(struct object_info *info, size_t size, void *data);
typedef int find_object_function(uint64_t address, struct found_object *found);
typedef int iterate_phdr_function(object_visitor *visit, void *data);

find_object_function unwinder_find_object;
iterate_phdr_function unwinder_iterate_phdr;
int unwinder_find_object_around(uint64_t address, struct found_object *found, find_object_function *original);
int unwinder_iterate_phdr_around(object_visitor *visit, void *data, iterate_phdr_function *original);

/* Unless `tid` is 0, the address may have been unmapped, and that thread reads it through the kernel. */
static bool has_bytes(uint32_t tid, uint64_t address, const uint8_t *bytes, size_t size)
{
	uint8_t copy[ISLAND_SIZE_LIMIT];
	const uint8_t *now = tid ? copy : at_address(const uint8_t, address);
	if (tid && read_safely(tid, address, copy, size) != VALUE_OK)
		return false;
	while (size && now[size - 1] == bytes[size - 1])
		size--;
	return !size;
}

/* An address may have held several islands. If none is in force, a thread came there before the last went. */
static const struct island_frame *find_island(const struct frame_tables *tables, uint32_t tid,
					      uint64_t address)
{
	const struct island_frame *last = NULL;
	if (!(tables->island_filter[address % ISLAND_FILTER_BITS / 8] & 1 << address % 8))
		return NULL;
	for (const struct island_frame *island = at_address(const struct island_frame, tables->islands);
	     island->address; island++) {
		if (island->address != address)
			continue;
		if (has_bytes(tid, address, island->patched, island->size))
			return island;
		if (island->is_in_padding && has_bytes(tid, address, island->original, island->size))
			last = island;
	}
	return last;
}

static const struct frame_tables *next_tables(const struct frame_tables *tables)
{
	const struct frame_link *link = at_address(const struct frame_link, tables->link.next);
	return link ? at_address(const struct frame_tables, link->tables) : NULL;
}

const struct frame_index *unwinders_island_at(uint32_t tid, uint64_t address)
{
	for (const struct frame_tables *tables = &frame_root.runtime; (tables = next_tables(tables));) {
		const struct island_frame *island = find_island(tables, tid, address);
		if (island)
			return &island->index;
	}
	return NULL;
}

const struct frame_index *unwinders_arena_at(uint64_t address)
{
	for (const struct frame_tables *tables = &frame_root.runtime; (tables = next_tables(tables));) {
		if (address >= tables->start && address < tables->end)
			return at_address(const struct frame_index, tables->index);
	}
	return NULL;
}

enum owner {
	OWNED_BY_PROGRAM,
	OWNED_BY_SONDE,
	OWNED_BY_BOTH, /* an island */
};

static enum owner find_tables(uint64_t address, struct found_object *found)
{
	for (const struct frame_tables *tables = &frame_root.runtime; tables; tables = next_tables(tables)) {
		const struct island_frame *island = find_island(tables, 0, address);
		if (island) {
			*found = (struct found_object){ 0, address, address + island->size, tables->link_map,
							&island->index };
			return OWNED_BY_BOTH;
		}
		if (address >= tables->start && address < tables->end) {
			*found = (struct found_object){ 0, tables->start, tables->end, tables->link_map,
							at_address(const struct frame_index, tables->index) };
			return OWNED_BY_SONDE;
		}
	}
	return OWNED_BY_PROGRAM;
}

int unwinder_find_object_around(uint64_t address, struct found_object *found, find_object_function *original)
{
	return find_tables(address, found) ? 0 : original(address, found);
}

int unwinder_find_object(uint64_t address, struct found_object *found)
{
	return unwinder_find_object_around(address, found,
					   (find_object_function *)frame_root.originals[LOOKUP_FIND_OBJECT]);
}

/* The short size keeps libgcc from its cache, which only the C library's lock protects. */
static int show_object(const struct found_object *found, object_visitor *visit, void *data)
{
	uint64_t index_size = sizeof(*found->index) + found->index->count * sizeof(struct frame_index_entry);
	const Elf64_Phdr segments[] = {
		{ .p_type = PT_LOAD,
		  .p_flags = PF_R | PF_X,
		  .p_vaddr = found->start,
		  .p_filesz = found->end - found->start,
		  .p_memsz = found->end - found->start },
		{ .p_type = PT_GNU_EH_FRAME,
		  .p_flags = PF_R,
		  .p_vaddr = (uintptr_t)found->index,
		  .p_filesz = index_size,
		  .p_memsz = index_size },
	};
	struct object_info info = { .name = "[sonde]", .segments = segments, .segment_count = 2 };
	return visit(&info, offsetof(struct object_info, later_fields), data);
}

/* An unwinder stops at the first object that holds its address, and others expect the program to be first. */
static __attribute__((noinline)) int iterate_with(uint64_t address, object_visitor *visit, void *data,
						  iterate_phdr_function *original)
{
	struct found_object found;
	enum owner owner = find_tables(address, &found);
	if (owner == OWNED_BY_BOTH)
		return show_object(&found, visit, data) ?: original(visit, data);
	return original(visit, data) ?: owner ? show_object(&found, visit, data) : 0;
}

/* The address of Sonde's code that the caller is looking for, or 0. */
static __attribute__((noinline)) uint64_t sought_address(const uint64_t *data)
{
	struct found_object found;
	if ((uintptr_t)data - (uintptr_t)&found > CALLER_FRAME_LIMIT || (uintptr_t)data % sizeof(*data))
		return 0;
	for (size_t i = 0; i < SOUGHT_WORDS; i += SOUGHT_WORDS - 1) {
		if (find_tables(data[i], &found))
			return data[i];
	}
	return 0;
}

/* A program that lists its objects for any other reason sees none of Sonde's. */
int unwinder_iterate_phdr_around(object_visitor *visit, void *data, iterate_phdr_function *original)
{
	uint64_t address = sought_address(data);
	return address ? iterate_with(address, visit, data, original) : original(visit, data);
}

int unwinder_iterate_phdr(object_visitor *visit, void *data)
{
	return unwinder_iterate_phdr_around(
		visit, data, (iterate_phdr_function *)frame_root.originals[LOOKUP_ITERATE_PHDR]);
}
