/* Picks the events that are built into a program, by name and log level. */
#include <string.h>

#include "base/glob.h"
#include "language/probe.h"

#define GLOB_LIMIT 255

struct error *probe_for_events(const char *glob, const struct event_choice *choice, struct probe **probe)
{
	if (!*glob || strlen(glob) > GLOB_LIMIT)
		return error_new(
			ERROR_USAGE,
			"an event's name takes 1 to %d bytes; write it like 'provider:event' or 'provider:*'",
			GLOB_LIMIT);
	struct probe *made = xalloc(1, sizeof(*made));
	made->text = arena_strdup(&made->arena, glob);
	made->place = (struct place){ .kind = PLACE_EVENT, .symbol = made->text };
	made->choice = *choice;
	const char **exclusions = arena_alloc(&made->arena, choice->exclusion_count, sizeof(*exclusions));
	for (size_t i = 0; i < choice->exclusion_count; i++)
		exclusions[i] = arena_strdup(&made->arena, choice->exclusions[i]);
	made->choice.exclusions = exclusions;
	*probe = made;
	return NULL;
}

bool probe_takes_event(const struct probe *probe, const char *name, int log_level)
{
	const struct event_choice *choice = &probe->choice;
	if (choice->has_log_level &&
	    (choice->is_only_level ? log_level != choice->log_level : log_level > choice->log_level))
		return false;
	for (size_t i = 0; i < choice->exclusion_count; i++) {
		if (glob_matches(choice->exclusions[i], name))
			return false;
	}
	return glob_matches(probe->place.symbol, name);
}
