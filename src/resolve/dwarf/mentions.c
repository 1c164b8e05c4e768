#include "resolve/dwarf/mentions.h"

#include <string.h>

#include "resolve/dwarf/assignments.h"
#include "resolve/dwarf/outline.h"

struct scan {
	struct source_token token;
	struct source_token previous;
	struct change span; /* where the current statement began */
	size_t closed;	    /* how many of the changes know where their statements end */
	bool is_aggregate;
	bool has_references;
	struct mentions_of_variable *found;
};

static uint32_t column_of(const struct source_token *token)
{
	return (uint32_t)(token->text - token->line_start) + 1;
}

static void add_change(struct scan *scan, enum change_kind kind)
{
	scan->span.kind = kind;
	vec_push(&scan->found->changes, scan->span);
}

static void end_statement(struct scan *scan)
{
	for (; scan->closed < scan->found->changes.count; scan->closed++) {
		scan->found->changes.items[scan->closed].last_line = scan->token.line;
		scan->found->changes.items[scan->closed].last_column = column_of(&scan->token);
	}
	scan->span.first_line = 0;
}

/* Moves past the members and indexes that follow an aggregate's name. Returns whether there was an index. */
static bool skip_parts(struct source_token *token)
{
	bool has_index = false;
	while (token_is(token, ". [")) {
		size_t depth = *token->text == '[';
		has_index |= depth;
		source_next_token(token);
		do {
			depth += *token->text == '[';
			depth -= depth && *token->text == ']';
			source_next_token(token);
		} while (depth && token->length);
	}
	return has_index;
}

static void note_mention(struct scan *scan)
{
	const struct source_token *previous = &scan->previous;
	struct source_token next = scan->token;
	source_next_token(&next);
	if (!scan->found->changes.count) {
		scan->found->has_initialiser = !token_is(&next, "; ,");
		add_change(scan, CHANGE_DECLARES);
		if (token_is(previous, "mut"))
			add_change(scan, CHANGE_POSSIBLE);
		return;
	}
	scan->found->first_use = MIN(scan->found->first_use, scan->token.line);
	bool has_index = scan->is_aggregate && skip_parts(&next);
	/* A member that is indexed is most often a pointer, and what lies behind that is no part of the
	 * variable. */
	if (has_index || token_is(&next, ". -> ["))
		return;
	bool follows_increment =
		previous->text > previous->line_start && text_is_increment(previous->text - 1);
	bool is_passed = token_is(&next, "(") || (token_is(previous, "( ,") && token_is(&next, ") ,"));
	if (follows_increment || text_is_increment(next.text))
		add_change(scan, CHANGE_STEPS);
	else if (text_is_assigning_operator(next.text) && !token_is(previous, "*"))
		add_change(scan, *next.text == '=' ? CHANGE_SETS : CHANGE_STEPS);
	else if (token_is(previous, "&") || (is_passed && scan->has_references))
		add_change(scan, CHANGE_POSSIBLE);
}

bool mentions_find(struct instance *instance, Dwarf_Die *variable, bool is_aggregate,
		   struct mentions_of_variable *found)
{
	struct debug_info *debug = instance->unit->debug;
	const struct outline *outline = outline_of(instance);
	const char *name = dwarf_diename(variable);
	uint64_t line = die_number(variable, DW_AT_decl_line);
	const char *path = die_file_path(debug, &instance->die, DW_AT_decl_file);
	*found = (struct mentions_of_variable){ .first_use = UINT32_MAX };
	struct scan scan = { .is_aggregate = is_aggregate, .found = found };
	if (!outline || !name || line < outline->first || line > outline->last ||
	    !source_first_token(&debug->sources, debug->object, path, line, &scan.token))
		return false;
	Dwarf_Die unit = die_unit(&instance->die);
	int language = dwarf_srclang(&unit);
	scan.has_references = language != DW_LANG_C89 && language != DW_LANG_C99 && language != DW_LANG_C11;
	size_t length = strlen(name);
	scan.previous = (struct source_token){ scan.token.text, .line_start = scan.token.text };
	/* The scope ends with the block. */
	for (int depth = 0; scan.token.length && scan.token.line <= outline->last && depth >= 0;
	     scan.previous = scan.token, source_next_token(&scan.token)) {
		char first = *scan.token.text;
		if (!found->changes.count && scan.token.line > line)
			return false;
		if (!scan.span.first_line)
			scan.span = (struct change){ .first_line = scan.token.line,
						     .first_column = column_of(&scan.token) };
		if (first == ';' || first == '{' || first == '}')
			end_statement(&scan);
		else if (scan.token.length == length && !memcmp(scan.token.text, name, length) &&
			 !token_is(&scan.previous, ". -> ::"))
			note_mention(&scan);
		depth += found->changes.count ? (first == '{') - (first == '}') : 0;
	}
	end_statement(&scan);
	return found->changes.count;
}

bool change_holds(const struct change *change, const struct line_row *row)
{
	if (!row || row->line < change->first_line || row->line > change->last_line)
		return false;
	return !row->column || ((row->line > change->first_line || row->column >= change->first_column) &&
				(row->line < change->last_line || row->column <= change->last_column));
}
