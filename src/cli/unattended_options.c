#include "cli/unattended_options.h"

#include "base/quantity.h"
#include "base/text.h"
#include "language/events.h"
#include "session/archive.h"

#define TRIGGER_LIMIT 256

/* A lone 'm' is minutes, and 'M' megabytes. */
struct error *take_rotation(const struct flag *flag, const char *value)
{
	struct unattended_options *options = flag->context;
	const char *unit = value + strspn(value, "0123456789.");
	uint64_t number;
	if (*unit && strcmp(unit, "m") != 0 && !error_drop(parse_size(value, &number))) {
		options->rotation_size = number;
		if (number < SMALLEST_ROTATION)
			return error_new(ERROR_USAGE, "--rotate takes a size of %dk or more",
					 SMALLEST_ROTATION >> 10);
	} else if (*unit && !error_drop(parse_duration(value, &number))) {
		options->rotation_period = number;
		if (number < SHORTEST_ROTATION || number > INT64_MAX)
			return error_new(ERROR_USAGE, "--rotate takes a time from %dms to some centuries",
					 (int)(SHORTEST_ROTATION / MILLISECOND));
	} else {
		return error_new(ERROR_USAGE,
				 "--rotate: '%s' is neither a time nor a size; write it like 30m, 1h or 100M",
				 value);
	}
	return NULL;
}

/* Whether the text begins with PROVIDER:EVENT, as FILE:LINE, SYMBOL:LINE and C++ names do not. */
static bool names_an_event(const char *text)
{
	size_t provider = strcspn(text, " \t:@=\"(<");
	return text[provider] == ':' && text[provider + 1] && !strchr(":0123456789", text[provider + 1]);
}

/* Only a whole call has these. */
static bool needs_a_call(const struct probe *probe)
{
	return probe->place.kind == PLACE_SYMBOL && !probe->place.at_return &&
	       (strstr(probe->text, "duration_ns") || strstr(probe->text, "$retval") ||
		strstr(probe->text, "$exit("));
}

struct error *take_trigger(const struct flag *flag, const char *value)
{
	trigger_list *triggers = flag->context;
	struct probe *probe = NULL;
	enum probe_use use = PROBE_ON_EVENTS;
	if (triggers->count == TRIGGER_LIMIT)
		return error_new(ERROR_USAGE, "too many triggers; the limit is %d, and a glob counts as one",
				 TRIGGER_LIMIT);
	if (starts_with(value, CTF_DEATH_NAME " "))
		return error_new(ERROR_USAGE, "--%s: " CTF_DEATH_NAME " takes no filter; give it alone",
				 flag->name);
	if (!names_an_event(value)) {
		TRY(error_prefix(probe_parse(value, &probe), "--%s", flag->name));
		use = needs_a_call(probe) ? PROBE_ON_CALLS : PROBE_AT_PLACE;
	} else if (strcmp(value, CTF_DEATH_NAME) != 0) {
		TRY(error_prefix(events_parse(value, &(struct event_choice){ 0 }, &probe), "--%s",
				 flag->name));
	}
	vec_push(triggers,
		 (struct session_trigger){ probe, use, *(const enum trigger_action *)flag->detail });
	return NULL;
}

void trigger_list_deinit(trigger_list *triggers)
{
	vec_for_each(trigger, triggers)
		probe_destroy((struct probe *)trigger->probe);
	vec_deinit(triggers);
}

struct error *unattended_options_finish(const struct command *command, const trigger_list *triggers,
					struct session_options *session)
{
	struct unattended_options *options = &session->unattended;
	options->triggers = triggers->items;
	options->trigger_count = triggers->count;
	if (!unattended_makes_traces(options))
		return NULL;
	bool takes_snapshots = unattended_takes_snapshots(options);
	bool rotates = options->rotation_size || options->rotation_period;
	const char *option = takes_snapshots ? "--snapshot-on" : rotates ? "--rotate" : "--max-size";
	if (strcmp(command->name, "record") != 0)
		return error_new(ERROR_USAGE, "%s is for 'sonde record', which saves a trace", option);
	if (options->max_size && options->max_size < SMALLEST_MAX_SIZE)
		return error_new(ERROR_USAGE, "--max-size must be %dk or more", SMALLEST_MAX_SIZE >> 10);
	if (session->recorder.max_events)
		return error_new(ERROR_USAGE,
				 "--max-events does not go with %s; end with --duration or --stop-on",
				 option);
	if (takes_snapshots && (rotates || session->recorder.mode == CHANNEL_BLOCKING))
		return error_new(ERROR_USAGE,
				 "--snapshot-on keeps events in memory and overwrites the oldest, so it does "
				 "not go with %s",
				 rotates ? "--rotate" : "--blocking");
	return NULL;
}
