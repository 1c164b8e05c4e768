/*
 * A program pays in address space only for the buffers that a recorder has given it.
 *
 * Each slot starts with a small mapping: its ops, its counts of losses, and enough rings for a recorder that
 * comes when the program may make no more system calls. A wider one is a second mapping of the same pages,
 * which mremap() makes with no descriptor, and so also after chroot(). The narrower one stays, as a thread
 * may be using it.
 */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracepoint/library.h"

#define FIRST_RING_SHIFT 22 /* in slot 0: a recorder's usual size */
#define OTHER_RING_SHIFT 16
#define INITIAL_RINGS_LIMIT ((uint64_t)64 << 20)
#define MAPPING_LIMIT 64

/* A thread claims an element by setting its `start`. */
static struct slot_mapping mappings[MAPPING_LIMIT];
static struct slot_mapping *widest[REGISTRY_SLOTS];

static uint64_t initial_length(unsigned slot)
{
	static long cpus;
	cpus = cpus ? cpus : sysconf(_SC_NPROCESSORS_CONF);
	struct channel_geometry geometry = { .cpu_count = cpus > 0 ? (uint32_t)cpus : 1 };
	uint64_t count = has_rseq ? geometry.cpu_count : channel_ring_count(geometry);
	uint64_t rings = count << (slot ? OTHER_RING_SHIFT : FIRST_RING_SHIFT);
	uint64_t length = channel_data_offset(geometry, 0) +
			  (rings < INITIAL_RINGS_LIMIT ? rings : INITIAL_RINGS_LIMIT);
	return length < file.channel_room ? length : file.channel_room;
}

static char *map_slot(int descriptor, unsigned slot, uint64_t length)
{
	void *start = mmap(NULL, REGISTRY_OPS_SIZE + length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
			   (off_t)registry_ops_offset(file.channel_room, slot));
	if (start == MAP_FAILED)
		return NULL;
	/* Dumping core would allocate every hole. */
	madvise(start, REGISTRY_OPS_SIZE + length, MADV_DONTDUMP);
	return start;
}

static void unmap(struct slot_mapping *mapping)
{
	if (mapping->start && mapping->length)
		munmap(mapping->start, REGISTRY_OPS_SIZE + mapping->length);
	mapping->length = 0;
	store(&mapping->start, NULL);
}

void mappings_unmap(struct slot_mapping fresh[REGISTRY_SLOTS])
{
	for (unsigned slot = 0; slot < REGISTRY_SLOTS; slot++)
		unmap(&fresh[slot]);
}

bool mappings_map(int descriptor, struct slot_mapping fresh[REGISTRY_SLOTS])
{
	bool is_whole = true;
	for (unsigned slot = 0; slot < REGISTRY_SLOTS; slot++) {
		uint64_t length = initial_length(slot);
		fresh[slot] = (struct slot_mapping){ map_slot(descriptor, slot, length), length, slot };
		is_whole &= fresh[slot].start != NULL;
	}
	if (!is_whole)
		mappings_unmap(fresh);
	return is_whole;
}

void mappings_adopt(const struct slot_mapping fresh[REGISTRY_SLOTS])
{
	for (size_t i = 0; i < MAPPING_LIMIT; i++)
		unmap(&mappings[i]);
	for (unsigned slot = 0; slot < REGISTRY_SLOTS; slot++) {
		mappings[slot] = fresh[slot];
		store(&widest[slot], &mappings[slot]);
		file.header->slots[slot].mapped = fresh[slot].length;
	}
}

const struct slot_mapping *mapping_of(unsigned slot)
{
	return load(&widest[slot]);
}

static char *map_again(unsigned slot, uint64_t length)
{
	void *start = mremap(mapping_of(slot)->start, 0, REGISTRY_OPS_SIZE + length, MREMAP_MAYMOVE);
	if (start != MAP_FAILED)
		return start;
	/* Valgrind and emulators do not know that use of mremap(). */
	if (errno != EINVAL || may_be_sandboxed())
		return NULL;
	int cancellation;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	int descriptor = file_open();
	start = descriptor < 0 ? NULL : map_slot(descriptor, slot, length);
	if (descriptor >= 0)
		close(descriptor);
	pthread_setcancelstate(cancellation, NULL);
	return start;
}

/* False if there is no place for it, or another thread has been quicker. */
static bool publish(unsigned slot, struct slot_mapping made)
{
	struct slot_mapping *place = mappings;
	while (place < mappings + MAPPING_LIMIT && !swap_if(&place->start, NULL, made.start))
		place++;
	if (place == mappings + MAPPING_LIMIT)
		return false;
	place->length = made.length;
	place->slot = slot;
	for (struct slot_mapping *old; (old = load(&widest[slot]))->length < made.length;) {
		if (swap_if(&widest[slot], old, place))
			return true;
	}
	place->length = 0;
	store(&place->start, NULL);
	return false;
}

const struct slot_mapping *mapping_widen(unsigned slot, uint64_t length)
{
	if (mapping_of(slot)->length >= length || is_known_to_be_sandboxed())
		return mapping_of(slot);
	struct slot_mapping made = { map_again(slot, length), length, slot };
	if (made.start && !publish(slot, made))
		unmap(&made);
	if (peek(&process.file_state) == FILE_OWN)
		store(&file.header->slots[slot].mapped, mapping_of(slot)->length);
	return mapping_of(slot);
}
