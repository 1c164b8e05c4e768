/* sonde probe --lines */
#include <inttypes.h>

#include "base/file.h"
#include "cli/probe_query.h"
#include "kernel/probes/lookup.h"
#include "resolve/dwarf/source_text.h"

/* How many lines are shown on each side of a single one that is asked for. */
#define CONTEXT_LINES 5

/* In a file's own numbers, or counted from a function's declaration. */
struct line_range {
	uint64_t first;
	uint64_t last;
};

/* Takes ":12", ":12-20" or ":12+8" off the end, and gives the length of what is left. */
static struct error *split_range(const char *text, size_t *length, struct line_range *range)
{
	*length = strlen(text);
	*range = (struct line_range){ 0, UINT32_MAX };
	const char *colon = strrchr(text, ':');
	if (!colon || !strspn(colon + 1, "0123456789"))
		return NULL;
	*length = (size_t)(colon - text);
	char *end;
	uint64_t line = strtoull(colon + 1, &end, 10);
	char sign = *end;
	uint64_t other = (sign == '-' || sign == '+') && strspn(end + 1, "0123456789")
				 ? strtoull(end + 1, &end, 10)
				 : 0;
	*range = (struct line_range){ line, sign == '+' ? line + other : other };
	if (!sign)
		*range = (struct line_range){ line - MIN(line, CONTEXT_LINES), line + CONTEXT_LINES };
	if (*end || line > UINT32_MAX || other > UINT32_MAX || range->last < range->first)
		return error_new(ERROR_USAGE, "'%s' is no range of lines; write it like :12, :12-20 or :12+8",
				 colon);
	return NULL;
}

static void add_line(json_object *lines, uint64_t number, bool can_probe, const char *text)
{
	json_object *line = add_object(lines);
	put_number(line, "line", number);
	put_flag(line, "can_probe", can_probe);
	answer_put_text(line, "text", text);
}

static void add_lines(const struct place_lines *listing, struct line_range range, json_object *lines)
{
	scoped(buffer_deinit) struct buffer source = { 0 };
	if (!source_text_read(listing->object, listing->path, &source))
		say("cannot read %s, so only the numbers of its lines are shown", listing->path);
	const char *at = buffer_text(&source);
	const char *end = at + source.size;
	size_t next = 0;
	for (uint64_t number = 1; at < end && number <= range.last; number++) {
		const char *line_end = memchr(at, '\n', (size_t)(end - at)) ?: end;
		scoped_free char *text =
			xstrndup(at, (size_t)(line_end - at) - (line_end > at && line_end[-1] == '\r'));
		bool can_probe = next < listing->line_count && listing->lines[next] == number;
		next += can_probe;
		if (number >= range.first)
			add_line(lines, number, can_probe, text);
		at = line_end + 1;
	}
	for (; next < listing->line_count && listing->lines[next] <= range.last; next++) {
		if (listing->lines[next] >= range.first)
			add_line(lines, listing->lines[next], true, NULL);
	}
}

static struct error *list_kernel_lines(const struct query *query, const struct probe *probe,
				       struct kernel_lookup *lookup, struct place_matches *memory,
				       place_lines_list *listings)
{
	struct resolve_scope scope = query->scope;
	struct probe in_dwarf;
	TRY(kernel_lookup_init(lookup, scope.options, NULL, &memory->arena));
	TRY(kernel_image_choose(&lookup->image, probe, &in_dwarf, &scope));
	return scope.object_count ? place_list_lines(&in_dwarf, &scope, memory, listings)
				  : kernel_refuse_lines(&lookup->image);
}

static struct error *answer_lines(const struct query *query, json_object *answers)
{
	size_t length;
	struct line_range range;
	TRY(split_range(query->argument, &length, &range));
	/* Append a line number, so that the probe parser decides whether this is a file or a function. */
	scoped_free char *text = xformat("%.*s:1", (int)length, query->argument);
	scoped(probe_destroy_at) struct probe *probe = NULL;
	if (error_drop(probe_parse(text, &probe)) || probe->fetch_count || probe->filter)
		return error_new(ERROR_USAGE,
				 "--lines takes a function or a source file, like checkout, shop.c or "
				 "shop.c:10-20, not '%s'",
				 query->argument);
	scoped(place_matches_deinit) struct place_matches memory = { 0 };
	scoped_vec place_lines_list listings = { 0 };
	scoped(kernel_lookup_deinit) struct kernel_lookup lookup = { 0 };
	TRY(query->is_kernel ? list_kernel_lines(query, probe, &lookup, &memory, &listings)
			     : place_list_lines(probe, &query->scope, &memory, &listings));
	vec_for_each(listing, &listings) {
		uint64_t origin = probe->place.symbol ? listing->first : 0;
		json_object *answer = add_object(answers);
		answer_put_text(answer, "object", object_path(listing->object));
		answer_put_text(answer, "file", listing->path);
		answer_put_text(answer, "function", probe->place.symbol);
		if (probe->place.symbol)
			put_number(answer, "declared_at", origin);
		add_lines(
			listing,
			(struct line_range){ origin + range.first, MIN(listing->last, origin + range.last) },
			put_array(answer, "lines"));
		if (!answer_count(answer, "lines"))
			return error_new(ERROR_NOT_FOUND, "%s ends before those lines",
					 probe->place.symbol ?: listing->path);
	}
	return NULL;
}

static void print_lines(const struct query *query, json_object *answer)
{
	(void)query;
	const char *function = answer_text(answer, "function");
	print_line("%s%s%s", function ?: "", function ? " in " : "", answer_text(answer, "file"));
	for (size_t i = 0; i < answer_count(answer, "lines"); i++) {
		json_object *line = answer_item(answer, "lines", i);
		uint64_t number = answer_number(line, "line");
		bool can_probe = answer_flag(line, "can_probe");
		scoped_free char *absolute = can_probe ? xformat("%" PRIu64, number) : xstrdup("");
		scoped_free char *relative =
			can_probe ? xformat(":%" PRIu64, number - answer_number(answer, "declared_at"))
				  : xstrdup("");
		print_line("%7s %-*s%s", absolute, function ? 8 : 0, function ? relative : "",
			   answer_text(line, "text") ?: "");
	}
}

const struct query_kind query_lines = { answer_lines, print_lines };
