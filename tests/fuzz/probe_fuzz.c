/* Probes, filters, spans and files of them, resolved against a program with many kinds of variable. */
#include "cli/source_file.h"
#include "fuzz.h"
#include "language/events.h"
#include "language/span.h"

static struct error *try_source(void *object, const char *option, const char *value, const char *origin)
{
	REQUIRE(strchr(origin, ':'));
	if (!strcmp(option, "span")) {
		scoped(arena_deinit) struct arena arena = { 0 };
		struct span span;
		TRY(span_parse(value, &arena, &span));
		REQUIRE(*span.name && *span.start.event && span.start.key_count == span.end.key_count);
		return NULL;
	}
	if (strcmp(option, "event") != 0 && strcmp(option, "filter") != 0) {
		fuzz_ask(object, &query_explanation, value, !strcmp(option, "function"));
		fuzz_ask(object, &query_definition, value, !strcmp(option, "function"));
		return NULL;
	}
	scoped(probe_destroy_at) struct probe *probe = NULL;
	TRY(events_parse(*option == 'e' ? value : "*", &(struct event_choice){ 0 }, &probe));
	probe_takes_event(probe, "shop:sale", USUAL_LOG_LEVEL);
	return *option == 'f' ? probe_add_filter(probe, value) : NULL;
}

void fuzz(struct cursor input)
{
	static struct object *object;
	if (!object)
		REQUIRE_OK(object_open("./subject", &object));
	error_report(
		source_file_read(fuzz_write("probes", input.at, cursor_left(&input)), try_source, object));
}
