#include "analyze/frames.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "analyze/jit_map.h"
#include "analyze/output.h"
#include "base/file.h"
#include "base/text.h"
#include "resolve/elf/names.h"

#define RECENT_COUNT 16384

struct recent_run {
	uint64_t key;
	struct frame_run run;
};

struct frame_cache {
	struct arena arena;
	struct map runs;     /* by object and address, or by the name of JIT code */
	struct map jit_maps; /* by pid */
	struct recent_run recent[RECENT_COUNT];
};

void frame_cache_destroy(struct frame_cache *cache)
{
	if (!cache)
		return;
	map_for_each(entry, &cache->jit_maps)
		jit_map_deinit((struct jit_map *)entry->value);
	map_deinit(&cache->jit_maps);
	map_deinit(&cache->runs);
	arena_deinit(&cache->arena);
	free(cache);
}

/* `offset` is from the function's start, or else from the object's. */
static void complete(struct frame *frame, uint64_t offset, struct arena *arena)
{
	scoped(buffer_deinit) struct buffer text = { 0 };
	output_word(&text, frame->function ?: path_base_name(frame->object));
	if (frame->file) {
		output_text(&text, " at ");
		output_word(&text, path_base_name(frame->file));
		buffer_format(&text, ":%" PRIu32, frame->line);
	} else if (frame->object) {
		if (offset && !frame->is_inlined)
			buffer_format(&text, "+%#" PRIx64, offset);
		output_text(&text, frame->function ? " in " : "");
		output_word(&text, frame->function ? path_base_name(frame->object) : "");
	}
	frame->text = arena_strdup(arena, buffer_text(&text));
	frame->hash = hash_text(hash_text(hash_text(0, frame->text), frame->file ?: ""), frame->object ?: "");
}

/* `address` is of the file, and `back` is 1 where the instruction that is meant ends there. */
static struct frame_run describe(struct symbols *symbols, const struct ctf_object *noted, uint64_t address,
				 uint64_t back)
{
	struct arena *arena = &symbols->frames->arena;
	scoped_vec inlined_list places = { 0 };
	uint64_t start = 0;
	object_files_inlining_at(&symbols->files, noted, address - back, arena, &places);
	if (!places.count)
		vec_push(&places, (struct inlined_place){ 0 });
	/* A filter on the caller goes by the symbol too, which a function has even where it has no DWARF. */
	scoped_free char *symbol = object_files_symbol_at(&symbols->files, noted, address - back, &start);
	scoped_free char *name = symbol ? name_for_people(symbol) : NULL;
	if (name)
		vec_last(&places)->function = arena_strdup(arena, name);
	struct frame *frames = arena_alloc(arena, places.count, sizeof(*frames));
	for (size_t i = 0; i < places.count; i++) {
		const struct inlined_place *place = &places.items[i];
		frames[i] = (struct frame){ noted->path, place->function, place->file, place->line,
					    .is_inlined = i + 1 < places.count };
		complete(&frames[i], name ? address - start : place->function ? 0 : address, arena);
	}
	return (struct frame_run){ frames, places.count };
}

static struct frame_run keep(struct frame_cache *cache, uint64_t key, struct frame_run run)
{
	map_put(&cache->runs, key, (uintptr_t)arena_copy(&cache->arena, &run, 1, sizeof(run)));
	return run;
}

static char *jit_name(struct frame_cache *cache, const struct address_space *space, uint64_t address)
{
	struct utsname machine;
	if (space->pid <= 0 || uname(&machine) ||
	    !texts_are_equal(space->trace->metadata.hostname, machine.nodename))
		return NULL;
	struct jit_map *map = (struct jit_map *)map_get(&cache->jit_maps, space->pid);
	bool is_new = !map;
	if (is_new) {
		map = arena_new(&cache->arena, struct jit_map);
		map_put(&cache->jit_maps, space->pid, (uintptr_t)map);
	}
	if (is_new || !space->trace->folder)
		jit_map_update(map, space->pid);
	return jit_map_name_at(map, address);
}

/* The kernel's symbols tell of no lines, and of no inlined functions. */
static struct frame_run describe_kernel(const struct address_space *space,
					const struct ctf_kernel_place *place, uint64_t back)
{
	struct frame_cache *cache = space->symbols->frames;
	uint64_t key =
		hash_number(hash_text(hash_text(1, place->module), place->function), place->offset + back);
	const struct frame_run *known = (const struct frame_run *)map_get(&cache->runs, key);
	if (known)
		return *known;
	struct frame *frame = arena_new(&cache->arena, struct frame);
	scoped_free char *name = name_for_people(place->function);
	frame->object = *place->module ? arena_strdup(&cache->arena, place->module) : "vmlinux";
	frame->function = arena_strdup(&cache->arena, name);
	complete(frame, place->offset + back, &cache->arena);
	return keep(cache, key, (struct frame_run){ frame, 1 });
}

static struct frame_run find(const struct address_space *space, uint64_t address, uint64_t back)
{
	static const struct frame unknown;
	struct frame_cache *cache = space->symbols->frames;
	const struct ctf_kernel_place *place = symbols_kernel_place(space, address - back);
	if (place)
		return describe_kernel(space, place, back);
	uint64_t bias;
	const struct ctf_object *noted = symbols_code_at(space, address - back, &bias);
	scoped_free char *name = noted ? NULL : jit_name(cache, space, address - back);
	if (!noted && !name)
		return (struct frame_run){ &unknown, 1 };
	uint64_t key =
		noted ? hash_number(
				hash_number(hash_number(space->trace->number,
							noted - space->trace->metadata.loads.objects.items),
					    address - bias),
				back)
		      : hash_text(0, name);
	const struct frame_run *known = (const struct frame_run *)map_get(&cache->runs, key);
	if (known || noted)
		return known ? *known
			     : keep(cache, key, describe(space->symbols, noted, address - bias, back));
	struct frame *frame = arena_new(&cache->arena, struct frame);
	frame->function = arena_strdup(&cache->arena, name);
	complete(frame, 0, &cache->arena);
	return keep(cache, key, (struct frame_run){ frame, 1 });
}

struct frame_run frames_at(const struct address_space *space, uint64_t address, bool is_return)
{
	static const struct frame unknown;
	if (!space->trace)
		return (struct frame_run){ &unknown, 1 };
	if (!space->symbols->frames)
		space->symbols->frames = xalloc(1, sizeof(struct frame_cache));
	uint64_t key = hash_number(symbols_era(space) + is_return, address) | 1;
	struct recent_run *recent = &space->symbols->frames->recent[key / 2 % RECENT_COUNT];
	if (recent->key != key)
		*recent = (struct recent_run){ key, find(space, address, is_return) };
	return recent->run;
}
