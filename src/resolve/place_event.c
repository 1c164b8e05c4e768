/* The places of a PLACE_EVENT: the USDT probes of every object in the scope. */
#include <string.h>

#include "resolve/code/object_code.h"
#include "resolve/elf/usdt.h"
#include "resolve/place.h"

static void add_sites(struct object *object, const struct usdt_note *first, const struct usdt_note *end,
		      struct place_matches *found)
{
	struct place_match match = { object, first->name,
				     arena_alloc(&found->arena, (size_t)(end - first), sizeof(*match.sites)),
				     .from_glob = true };
	struct code *code = NULL;
	scoped_error struct error *error = object_code(object, &code);
	for (const struct usdt_note *note = first; note < end && !error; note++) {
		error = code_check_instruction(code, note->address);
		if (note == first || note->address != note[-1].address)
			match.sites[match.site_count++] = (struct place_site){
				.address = note->address,
				.view = -1,
				.label = note->name,
				.note = arena_copy(&found->arena, note, 1, sizeof(*note)),
			};
	}
	if (error)
		vec_push(&found->remarks,
			 arena_format(&found->arena, "skipped %s: %s", first->name, error->message));
	else
		vec_push(&found->matches, match);
}

void place_find_events(const struct probe *probe, const struct resolve_scope *scope,
		       struct place_matches *found)
{
	for (size_t i = 0; i < scope->object_count; i++) {
		scoped_vec usdt_list notes = { 0 };
		usdt_read_notes(scope->objects[i], &found->arena, &notes);
		for (size_t first = 0, end = 0; first < notes.count; first = end) {
			while (end < notes.count && !strcmp(notes.items[end].name, notes.items[first].name))
				end++;
			if (probe_takes_event(probe, notes.items[first].name, USUAL_LOG_LEVEL))
				add_sites(scope->objects[i], notes.items + first, notes.items + end, found);
		}
	}
}
