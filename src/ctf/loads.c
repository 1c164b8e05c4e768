#include "ctf/loads.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define OPENING "/* sonde:"
#define CLOSING " */\n"

/* Writes text as one quoted word, with escapes so that it can end neither the comment nor the line. */
static void put_text(struct buffer *out, const char *text)
{
	buffer_append_text(out, " '");
	for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
		if (*at <= ' ' || *at >= 0x7f || strchr("%*'", *at))
			buffer_format(out, "%%%02x", *at);
		else
			buffer_append(out, at, 1);
	}
	buffer_append_text(out, "'");
}

static void put_symbols(struct buffer *out, const char *kind, const ctf_symbol_list *symbols)
{
	vec_for_each(symbol, symbols) {
		buffer_format(out, OPENING "%s %#" PRIx64 " %" PRIu64, kind, symbol->address, symbol->size);
		put_text(out, symbol->name);
		buffer_append_text(out, CLOSING);
	}
}

void ctf_object_deinit(struct ctf_object *object)
{
	vec_deinit(&object->functions);
	vec_deinit(&object->variables);
}

void ctf_note_object(struct buffer *out, const struct ctf_object *object)
{
	buffer_format(out, OPENING "object %#" PRIx64 " %#" PRIx64, object->code_start, object->code_end);
	put_text(out, object->build_id);
	put_text(out, object->path);
	buffer_append_text(out, CLOSING);
	put_symbols(out, "function", &object->functions);
	buffer_format(out, OPENING "data %#" PRIx64 " %#" PRIx64 CLOSING, object->data_start,
		      object->data_end);
	put_symbols(out, "variable", &object->variables);
}

void ctf_note_process(struct buffer *out, const struct ctf_process *process)
{
	if (process->has_ended)
		return buffer_format(out, OPENING "ended %" PRIu64 " %" PRIu64 CLOSING, process->time,
				     process->pid);
	buffer_format(out, OPENING "process %" PRIu64 " %" PRIu64 " %" PRIu64, process->time, process->pid,
		      process->pid_namespace);
	put_text(out, process->name);
	buffer_format(out, " %zu", process->count);
	for (size_t i = 0; i < process->count; i++)
		buffer_format(out, " %zu %#" PRIx64, process->placements[i].object,
			      process->placements[i].bias);
	if (process->ids)
		buffer_append_text(out, process->ids == CTF_IDS_OUTER ? " outer" : " same");
	buffer_append_text(out, CLOSING);
}

void ctf_note_kernel_place(struct buffer *out, const struct ctf_kernel_place *place)
{
	buffer_format(out, OPENING "kernel %" PRIu64 " %#" PRIx64 " %" PRIu64, place->time, place->address,
		      place->offset);
	put_text(out, place->function);
	put_text(out, place->module);
	buffer_append_text(out, CLOSING);
}

void ctf_note_gap(struct buffer *out, const struct ctf_gap *gap)
{
	buffer_format(out, OPENING "gap %" PRIu64, gap->time);
	put_text(out, gap->reason);
	buffer_append_text(out, CLOSING);
}

void ctf_note_skipped(struct buffer *out, uint64_t time, uint64_t count, const char *source)
{
	buffer_format(out, OPENING "skipped %" PRIu64 " %" PRIu64, time, count);
	put_text(out, source);
	buffer_append_text(out, CLOSING);
}

void ctf_note_ahead(struct buffer *out, uint64_t time, uint64_t nanoseconds)
{
	buffer_format(out, OPENING "ahead %" PRIu64 " %" PRIu64 CLOSING, time, nanoseconds);
}

struct words {
	struct arena *arena;
	char *rest;
	bool failed;
};

static const char *next_word(struct words *words)
{
	const char *word = strsep(&words->rest, " ");
	return word ? word : "";
}

static uint64_t next_number(struct words *words)
{
	const char *word = next_word(words);
	char *end;
	uint64_t number = strtoull(word, &end, 0);
	words->failed |= end == word || *end;
	return number;
}

static char *next_text(struct words *words)
{
	const char *at = next_word(words);
	char *text = arena_alloc(words->arena, strlen(at) + 1, 1);
	words->failed |= *at != '\'';
	at += *at == '\'';
	for (char *to = text; *at && *at != '\'';) {
		bool is_escape = *at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);
		*to++ = is_escape ? (char)strtoul((char[]){ at[1], at[2], 0 }, NULL, 16) : *at;
		at += is_escape ? 3 : 1;
	}
	words->failed |= !*at;
	return text;
}

static void parse_object(struct ctf_loads *loads, struct words *words)
{
	struct ctf_object object = { .code_start = next_number(words) };
	object.code_end = next_number(words);
	object.build_id = next_text(words);
	object.path = next_text(words);
	vec_push(&loads->objects, object);
}

static void parse_data(struct ctf_object *object, struct words *words)
{
	object->data_start = next_number(words);
	object->data_end = next_number(words);
}

static void parse_symbol(ctf_symbol_list *symbols, struct words *words)
{
	struct ctf_symbol symbol = { .address = next_number(words) };
	symbol.size = next_number(words);
	symbol.name = next_text(words);
	if (!words->failed)
		vec_push(symbols, symbol);
}

static void parse_process(struct ctf_loads *loads, struct words *words)
{
	scoped_vec VEC(struct ctf_placement) placements = { 0 };
	struct ctf_process process = { .time = next_number(words) };
	process.pid = next_number(words);
	process.pid_namespace = next_number(words);
	process.name = next_text(words);
	process.count = next_number(words);
	while (!words->failed && placements.count < process.count) {
		struct ctf_placement placement = { .object = next_number(words) };
		placement.bias = next_number(words);
		words->failed |= placement.object >= loads->objects.count;
		vec_push(&placements, placement);
	}
	process.placements = arena_copy_vec(words->arena, &placements);
	if (words->failed)
		return;
	const char *ids = next_word(words);
	words->failed = false;
	process.ids = !strcmp(ids, "outer")  ? CTF_IDS_OUTER
		      : !strcmp(ids, "same") ? CTF_IDS_SAME
					     : CTF_IDS_OWN;
	loads->has_outer_ids |= process.ids == CTF_IDS_OUTER;
	vec_push(&loads->processes, process);
	map_put(&loads->latest, process.pid, loads->processes.count);
}

static void parse_end(struct ctf_loads *loads, struct words *words)
{
	uint64_t time = next_number(words);
	size_t position = map_get(&loads->latest, next_number(words));
	if (words->failed || !position || position > loads->processes.count)
		return;
	loads->processes.items[position - 1].has_ended = true;
	loads->processes.items[position - 1].end = time;
}

static void parse_kernel_place(struct ctf_loads *loads, struct words *words)
{
	struct ctf_kernel_place place = { .time = next_number(words) };
	place.address = next_number(words);
	place.offset = next_number(words);
	place.function = next_text(words);
	place.module = next_text(words);
	if (!words->failed)
		vec_push(&loads->kernel_places, place);
}

/* A reason is shown on terminals and may hold a traced program's text, so control characters are blanked. */
static void parse_gap(struct ctf_loads *loads, struct words *words)
{
	struct ctf_gap gap = { .time = next_number(words) };
	char *reason = next_text(words);
	for (char *at = reason; *at; at++)
		*at = iscntrl((uint8_t)*at) ? ' ' : *at;
	gap.reason = reason;
	if (!words->failed)
		vec_push(&loads->gaps, gap);
}

static void parse_skipped(struct ctf_loads *loads, struct words *words)
{
	next_number(words);
	uint64_t count = next_number(words);
	if (!words->failed)
		loads->skipped += count;
}

static void parse_ahead(struct ctf_loads *loads, struct words *words)
{
	next_number(words);
	uint64_t nanoseconds = next_number(words);
	if (!words->failed)
		loads->ahead = MAX(loads->ahead, nanoseconds);
}

void ctf_loads_parse(struct ctf_loads *loads, struct arena *arena, const char *text, size_t size)
{
	const char *end = text + size;
	for (const char *line_end; (line_end = memchr(text, '\n', end - text)); text = line_end + 1) {
		if (strncmp(text, OPENING, strlen(OPENING)) != 0)
			continue;
		scoped_free char *line = xstrndup(text + strlen(OPENING), line_end - text - strlen(OPENING));
		struct words words = { arena, line, false };
		const char *kind = next_word(&words);
		struct ctf_object *latest = loads->objects.count ? vec_last(&loads->objects) : NULL;
		if (!strcmp(kind, "object"))
			parse_object(loads, &words);
		else if (latest && !strcmp(kind, "function"))
			parse_symbol(&latest->functions, &words);
		else if (latest && !strcmp(kind, "variable"))
			parse_symbol(&latest->variables, &words);
		else if (latest && !strcmp(kind, "data"))
			parse_data(latest, &words);
		else if (!strcmp(kind, "process"))
			parse_process(loads, &words);
		else if (!strcmp(kind, "ended"))
			parse_end(loads, &words);
		else if (!strcmp(kind, "kernel"))
			parse_kernel_place(loads, &words);
		else if (!strcmp(kind, "gap"))
			parse_gap(loads, &words);
		else if (!strcmp(kind, "skipped"))
			parse_skipped(loads, &words);
		else if (!strcmp(kind, "ahead"))
			parse_ahead(loads, &words);
		/* If this was a process's note, its previous one would seem to be still valid. */
		if (words.failed) {
			loads->processes.count = loads->kernel_places.count = 0;
			return;
		}
	}
}

void ctf_loads_deinit(struct ctf_loads *loads)
{
	vec_for_each(object, &loads->objects)
		ctf_object_deinit(object);
	vec_deinit(&loads->objects);
	vec_deinit(&loads->processes);
	map_deinit(&loads->latest);
	vec_deinit(&loads->gaps);
	vec_deinit(&loads->kernel_places);
}
