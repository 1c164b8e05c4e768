/* Picks the events that are built into a program, by name and log level. */
#include "language/events.h"

#include <string.h>

#include "base/glob.h"
#include "language/scanner.h"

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

size_t events_glob_length(const char *text)
{
	return strcspn(text, " \t\n\v\f\r");
}

struct error *events_parse(const char *text, const struct event_choice *choice, struct probe **probe)
{
	scoped(probe_destroy_at) struct probe *parsed = NULL;
	scoped_free char *glob = xstrndup(text, events_glob_length(text));
	struct scanner scanner;
	TRY(probe_for_events(glob, choice, &parsed));
	TRY(scanner_init(&scanner, text, &parsed->arena));
	parsed->text = scanner.text;
	scanner.at += strlen(glob);
	TRY(parse_fetches_and_filter(&scanner, parsed));
	*probe = take(parsed);
	return NULL;
}

struct error *events_refuse_kernel_fetches(const struct probe *probe)
{
	if (!probe->fetch_count)
		return NULL;
	return error_new(
		ERROR_USAGE,
		"'%s' records the kernel's own fields, and takes no fetches such as '%.*s'; for those, "
		"use a kernel probe on GROUP:EVENT",
		probe->place.symbol, SPELLED(probe->fetches[0].value));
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

void event_search_deinit(struct event_search *search)
{
	nearest_deinit(&search->nearest);
}

void event_search_offer(struct event_search *search, const char *name)
{
	const char *glob = search->nearest.wanted;
	search->is_found = search->is_found || glob_matches(glob, name);
	if (search->is_found)
		return;
	/* If only the provider is wrong, as in 'postgres:*', the advice keeps the rest of the glob. */
	const char *wanted_event = strchr(glob, ':');
	const char *event = strchr(name, ':');
	scoped_free char *mended = wanted_event && event && glob_matches(wanted_event, event)
					   ? xformat("%.*s%s", (int)(event - name), name, wanted_event)
					   : NULL;
	nearest_offer(&search->nearest, mended ? mended : name);
}

char *event_search_advice(struct event_search *search)
{
	struct nearest *nearest = &search->nearest;
	size_t farthest = MAX(2, strlen(nearest->wanted) / 3);
	while (nearest->count && nearest->distances[nearest->count - 1] > farthest)
		free(nearest->names[--nearest->count]);
	if (search->is_found || !nearest->count)
		return NULL;
	scoped_error struct error *advice = nearest_hint(
		nearest, error_new(ERROR_NOT_FOUND, "no event matches '%s' so far", nearest->wanted));
	return xstrdup(advice->message);
}

bool probe_fetches_values(const struct probe *probe)
{
	for (size_t i = 0; i < probe->fetch_count; i++) {
		if (!expression_is_stack(probe->fetches[i].value))
			return true;
	}
	return false;
}
