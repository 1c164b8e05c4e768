#include "analyze/kernel_names.h"

#include "base/sort.h"
#include "ctf/timescale.h"

struct kernel_note {
	int64_t time;
	size_t previous; /* the number of the address's note before this one, plus one; or 0 */
};

/* An address got another name, because a module came or went. */
struct kernel_renaming {
	int64_t time;
};

void kernel_names_deinit(struct kernel_names *names)
{
	vec_deinit(&names->notes);
	vec_deinit(&names->renamings);
	map_deinit(&names->latest);
}

static void catch_up(struct kernel_names *names, const struct ctf_metadata *metadata)
{
	while (names->notes.count < metadata->loads.kernel_places.count) {
		struct ctf_timescale scale = ctf_timescale_of(metadata->clocks.items);
		const struct ctf_kernel_place *place =
			&metadata->loads.kernel_places.items[names->notes.count];
		struct kernel_note note = { ctf_timescale_apply(&scale, place->time),
					    map_get(&names->latest, place->address) };
		vec_push(&names->notes, note);
		map_put(&names->latest, place->address, names->notes.count);
		if (note.previous)
			vec_push(&names->renamings, (struct kernel_renaming){ note.time });
	}
}

const struct ctf_kernel_place *kernel_names_find(struct kernel_names *names,
						 const struct ctf_metadata *metadata, uint64_t address,
						 int64_t time)
{
	catch_up(names, metadata);
	size_t number = map_get(&names->latest, address);
	while (number && names->notes.items[number - 1].previous &&
	       names->notes.items[number - 1].time > time)
		number = names->notes.items[number - 1].previous;
	const struct ctf_kernel_place *place =
		number ? &metadata->loads.kernel_places.items[number - 1] : NULL;
	return place && *place->function ? place : NULL;
}

uint64_t kernel_names_era(struct kernel_names *names, const struct ctf_metadata *metadata, int64_t time)
{
	catch_up(names, metadata);
	return time == INT64_MAX ? names->renamings.count
				 : vec_count_below(&names->renamings, time, time + 1);
}
