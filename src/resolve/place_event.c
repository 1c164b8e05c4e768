/* The places of a PLACE_EVENT: the USDT probes of every object in the scope. */
#include "resolve/place_event.h"

#include <string.h>

#include "resolve/code/object_code.h"
#include "resolve/elf/declared.h"
#include "resolve/elf/usdt.h"

static bool has_wildcard(const struct probe *probe)
{
	return strpbrk(probe->place.symbol, "*?[");
}

static void add_sites(const struct probe *probe, struct object *object, const struct usdt_note *first,
		      const struct usdt_note *end, struct place_matches *found)
{
	/* Only the fetches of one named event must all be readable. Otherwise, what can be had is recorded.
	 */
	struct place_match match = { object, first->name,
				     arena_alloc(&found->arena, (size_t)(end - first), sizeof(*match.sites)),
				     .from_glob = has_wildcard(probe) || !probe->fetch_count };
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

void place_search_events(const struct resolve_scope *scope, struct event_search *search)
{
	for (size_t i = 0; i < scope->object_count && !search->is_found; i++) {
		scoped(arena_deinit) struct arena arena = { 0 };
		scoped_vec usdt_list notes = { 0 };
		scoped_vec declared_list tracepoints = { 0 };
		usdt_read_notes(scope->objects[i], &arena, &notes);
		declared_events_read(scope->objects[i], &arena, &tracepoints);
		vec_for_each(note, &notes)
			event_search_offer(search, note->name);
		vec_for_each(tracepoint, &tracepoints)
			event_search_offer(search, tracepoint->name);
	}
}

/* A glob may be meant for other events, so a tracepoint that it matches is only worth a remark. */
static struct error *refuse_tracepoints(const struct probe *probe, struct object *object,
					struct place_matches *found)
{
	scoped_vec declared_list tracepoints = { 0 };
	declared_events_read(object, &found->arena, &tracepoints);
	vec_for_each(tracepoint, &tracepoints) {
		if (!probe_takes_event(probe, tracepoint->name, tracepoint->log_level))
			continue;
		if (!has_wildcard(probe))
			return error_new(ERROR_USAGE, "%s is no USDT probe: " TRACEPOINT_TAKES_NO_FETCHES,
					 tracepoint->name);
		vec_push(&found->remarks,
			 arena_format(
				 &found->arena,
				 "skipped the tracepoints that '%s' matches: " TRACEPOINT_TAKES_NO_FETCHES,
				 probe->place.symbol));
		break;
	}
	return NULL;
}

static void remark_on_spelling(const struct probe *probe, const struct resolve_scope *scope,
			       struct place_matches *found)
{
	scoped(event_search_deinit) struct event_search search = { .nearest.wanted = probe->place.symbol };
	place_search_events(scope, &search);
	scoped_free char *advice = event_search_advice(&search);
	if (advice)
		vec_push(&found->remarks, arena_strdup(&found->arena, advice));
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
				add_sites(probe, scope->objects[i], notes.items + first, notes.items + end,
					  found);
		}
	}
}

struct error *place_check_events(const struct probe *probe, const struct resolve_scope *scope,
				 struct place_matches *found)
{
	bool is_usdt = found->matches.count && !has_wildcard(probe);
	for (size_t i = 0; probe_fetches_values(probe) && !is_usdt && i < scope->object_count; i++)
		TRY(refuse_tracepoints(probe, scope->objects[i], found));
	if (!found->matches.count)
		remark_on_spelling(probe, scope, found);
	return NULL;
}
