/*
 * One forgiving parser serves C, C++ and Rust. It knows brackets and the keywords of control flow, and
 * expands no macro. Any text gives some outline. A wrong one can mislead the audit of a count (audit.h), but
 * every spot is still the start of an instruction of the function.
 */
#include "resolve/dwarf/outline.h"

#include <ctype.h>

#include "resolve/dwarf/spots.h"

#define NESTING_LIMIT 200
/* How many lines of a declaration, such as `template <...>`, may come before the function's name. */
#define NAME_REACH 3

struct parser {
	struct source_token token;
	struct source_token latest; /* the one before it */
	struct arena *arena;
	VEC(struct statement *) statements; /* in the order of their beginnings */
	VEC(struct source_token) choices;   /* the operators after which an operand may not run */
	bool is_rust;
	bool has_label;
	bool has_backward_goto;
	unsigned depth;
};

static bool sees(const struct parser *parser, const char *choices)
{
	return token_is(&parser->token, choices);
}

static void advance(struct parser *parser)
{
	parser->latest = parser->token;
	source_next_token(&parser->token);
}

static bool accept(struct parser *parser, const char *choices)
{
	bool is_seen = sees(parser, choices);
	if (is_seen)
		advance(parser);
	return is_seen;
}

static struct source_token peek(const struct parser *parser)
{
	struct source_token next = parser->token;
	source_next_token(&next);
	return next;
}

static void note_token(struct parser *parser, struct statement *statement)
{
	const struct source_token *token = &parser->token;
	if (!statement)
		return;
	bool is_choice = *token->text == '?' ||
			 ((*token->text == '&' || *token->text == '|') && token->text[1] == *token->text);
	/* In Rust, bars with no operand before them begin a closure. */
	is_choice &= !(*token->text == '|' && token_is(&parser->latest, "( , = move"));
	if (is_choice && !token->begins_line)
		vec_push(&parser->choices, *token);
	statement->has_choice |= is_choice;
	statement->may_return |= (parser->is_rust && *token->text == '?') ||
				 sees(parser, "return throw goto co_return co_await co_yield await");
	statement->may_break |= sees(parser, "break");
	statement->may_continue |= sees(parser, "continue");
	/* With a label, it may leave any of the loops around it. */
	statement->may_return |= sees(parser, "break continue") && *peek(parser).text == '\'';
	parser->has_backward_goto |= parser->has_label && sees(parser, "goto");
}

/* Moves past one token, or past all that a bracket encloses. */
static void skip(struct parser *parser, struct statement *statement)
{
	size_t depth = 0;
	do {
		depth += sees(parser, "( [ {");
		depth -= depth && sees(parser, ") ] }");
		if (depth && statement && parser->is_rust && sees(parser, "if match"))
			statement->has_choice = true;
		note_token(parser, statement);
		advance(parser);
	} while (depth && parser->token.length);
}

static struct statement *begin_statement(struct parser *parser, struct statement *parent,
					 struct statement *previous)
{
	struct statement *statement = arena_new(parser->arena, struct statement);
	*statement =
		(struct statement){ .first = parser->token.line,
				    .column = (uint32_t)(parser->token.text - parser->token.line_start) + 1,
				    .parent = parent,
				    .previous = previous };
	if (previous)
		previous->next = statement;
	if (parent && !parent->header_last) {
		parent->header_last = parser->latest.line;
		parent->body_column = statement->first == parent->header_last ? statement->column : 0;
	}
	vec_push(&parser->statements, statement);
	return statement;
}

static void end_statement(struct parser *parser, struct statement *statement, struct statement *parent)
{
	statement->last = MAX(statement->first, parser->latest.line);
	statement->header_last = statement->header_last ?: statement->last;
	if (parent) {
		parent->may_break |= statement->may_break && !parent->is_loop;
		parent->may_continue |= statement->may_continue && !parent->is_loop;
		parent->may_return |= statement->may_return;
	}
}

static bool accept_label(struct parser *parser)
{
	struct source_token next = peek(parser);
	if (parser->is_rust ||
	    !(sees(parser, "case") || (token_is_word(&parser->token) && token_is(&next, ":"))))
		return false;
	parser->has_label |= !sees(parser, "case default");
	while (parser->token.length && !sees(parser, "}") && !accept(parser, ":"))
		skip(parser, NULL);
	return true;
}

static struct statement *parse_statement(struct parser *parser, struct statement *parent,
					 struct statement *previous);

/* A block, or else one statement. */
static void parse_body(struct parser *parser, struct statement *parent)
{
	if (parser->depth == NESTING_LIMIT)
		return skip(parser, parent);
	parser->depth++;
	struct statement *previous = NULL;
	if (!accept(parser, "{")) {
		parse_statement(parser, parent, NULL);
	} else {
		while (parser->token.length && !sees(parser, "}"))
			previous = parse_statement(parser, parent, previous);
		struct statement *closing = begin_statement(parser, parent, previous);
		closing->is_closing = true;
		advance(parser);
		end_statement(parser, closing, parent);
	}
	parser->depth--;
}

/* Whether the brackets at the parser are like `(1)`, `(true)` or `(...;;...)`. */
static bool has_no_test(const struct parser *parser)
{
	struct parser ahead = *parser;
	advance(&ahead);
	if (accept(&ahead, "1 true"))
		return sees(&ahead, ")");
	while (ahead.token.length && !sees(&ahead, "; )"))
		skip(&ahead, NULL);
	return accept(&ahead, ";") && sees(&ahead, ";");
}

static void parse_do(struct parser *parser, struct statement *statement)
{
	parse_body(parser, statement);
	if (!sees(parser, "while"))
		return;
	struct statement *test = begin_statement(parser, statement, NULL);
	test->follows_label = true;
	advance(parser);
	struct source_token condition = peek(parser);
	statement->is_loop = !token_is(&condition, "0 false");
	statement->is_endless = has_no_test(parser);
	skip(parser, test);
	accept(parser, ";");
	end_statement(parser, test, statement);
}

static bool is_in_capitals(const struct source_token *token)
{
	size_t length = 0;
	while (length < token->length && !islower((unsigned char)token->text[length]))
		length++;
	return token_is_word(token) && length == token->length && length > 1;
}

static void parse_c_statement(struct parser *parser, struct statement *statement)
{
	if (accept(parser, "do"))
		return parse_do(parser, statement);
	statement->is_loop = sees(parser, "for while");
	statement->is_choice = sees(parser, "if switch");
	statement->is_switch = sees(parser, "switch");
	if (sees(parser, "{") || accept(parser, "if for while switch try")) {
		accept(parser, "constexpr");
		statement->is_endless = statement->is_loop && has_no_test(parser);
		bool is_if = token_is(&parser->latest, "if constexpr") && sees(parser, "(");
		do {
			if (sees(parser, "("))
				skip(parser, statement);
			parse_body(parser, statement);
		} while (accept(parser, "catch"));
		if (is_if && accept(parser, "else"))
			parse_body(parser, statement);
		statement->may_break &= !statement->is_switch;
		return;
	}
	struct source_token name = parser->token;
	skip(parser, statement);
	if (token_is_word(&name) && !statement->is_jump && sees(parser, "(")) {
		statement->may_return |= is_in_capitals(&name);
		skip(parser, statement);
		bool is_indented = parser->token.begins_line &&
				   parser->token.text - parser->token.line_start >= statement->column;
		statement->is_macro_header =
			sees(parser, "{") ||
			(is_indented && (token_is_word(&parser->token) || sees(parser, "* (")));
		if (statement->is_macro_header)
			return parse_body(parser, statement);
		if (parser->token.begins_line && token_is_word(&parser->token))
			return;
	}
	while (!token_is(&parser->latest, ";") && parser->token.length && !sees(parser, "}"))
		skip(parser, statement);
}

/* In Rust any expression may hold blocks. The arms of a `match`, and a struct's fields, pass for statements.
 */
static void parse_rust_statement(struct parser *parser, struct statement *statement)
{
	bool ends_with_block = sees(parser, "if match while for loop unsafe { '");
	while (parser->token.length && !sees(parser, "}") && !accept(parser, ";")) {
		if (accept(parser, ",")) {
			if (parser->token.begins_line || statement->follows_label)
				return;
			continue;
		}
		bool is_arm = sees(parser, "=>");
		statement->follows_label |= is_arm;
		ends_with_block |= is_arm;
		statement->is_choice |= sees(parser, "if match else =>");
		statement->is_switch |= sees(parser, "match");
		statement->is_endless |= sees(parser, "loop");
		statement->is_loop |= !statement->follows_label && sees(parser, "loop while for");
		statement->may_return |= sees(parser, "!") && token_is_word(&parser->latest) &&
					 parser->latest.text + parser->latest.length == parser->token.text;
		if (!sees(parser, "{") && !(statement->follows_label && sees(parser, "loop while for")) &&
		    !(sees(parser, "if") && token_is(&parser->latest, "else"))) {
			skip(parser, statement);
			continue;
		}
		parse_body(parser, statement);
		if (token_is(&parser->latest, "; ,") ||
		    (ends_with_block && !sees(parser, "else . ? , ; => = | { if )")) ||
		    (ends_with_block && parser->token.begins_line && sees(parser, "{ if")))
			return;
	}
}

static struct statement *parse_statement(struct parser *parser, struct statement *parent,
					 struct statement *previous)
{
	bool follows_label = false;
	while (accept_label(parser))
		follows_label = true;
	if (sees(parser, "}"))
		return NULL;
	bool is_arm =
		previous && parser->is_rust && (previous->follows_label || token_is(&parser->latest, ","));
	struct statement *statement =
		begin_statement(parser, parent, follows_label || is_arm ? NULL : previous);
	statement->follows_label = follows_label;
	statement->follows_else = token_is(&parser->latest, "else");
	/* A macro may hide a test, and a static variable is initialised only once. */
	struct source_token next = peek(parser);
	statement->has_choice = sees(parser, "static") ||
				(parser->is_rust ? token_is(&next, "!")
						 : is_in_capitals(&parser->token) && token_is(&next, "("));
	statement->is_jump = sees(parser, "return break continue goto throw co_return");
	if (parser->is_rust)
		parse_rust_statement(parser, statement);
	else
		parse_c_statement(parser, statement);
	statement->may_break &= !statement->is_loop;
	statement->may_continue &= !statement->is_loop;
	end_statement(parser, statement, parent);
	return statement;
}

static bool is_name(const struct source_token *token, const char *name)
{
	name += *name == '~';
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
	return length && token->length == length && !memcmp(token->text, name, length);
}

/* Moves to the brace that opens the function's body. Finding its name shows that the file suits the program.
 */
static bool find_body(struct parser *parser, const char *name)
{
	uint32_t line = parser->token.line;
	/* A closure has no name, but its line has bars or square brackets, and ends with the brace. */
	if (*name == '{' || !strcmp(name, "operator()")) {
		struct parser ahead = *parser;
		bool is_closure = false;
		for (; ahead.token.length && ahead.token.line == line; advance(&ahead))
			is_closure |= sees(&ahead, "| [");
		if (is_closure) {
			parser->token = ahead.latest;
			return sees(parser, "{");
		}
	}
	while (parser->token.length && parser->token.line <= line + NAME_REACH &&
	       !is_name(&parser->token, name))
		advance(parser);
	if (!is_name(&parser->token, name))
		return false;
	for (bool has_initialisers = false; parser->token.length && !sees(parser, "; }");
	     skip(parser, NULL)) {
		has_initialisers |= !parser->is_rust && sees(parser, ":");
		if (sees(parser, "{") && (!has_initialisers || token_is(&parser->latest, ") }")))
			return true;
	}
	return false;
}

/* The parser must be at the body's brace. */
static enum source_call find_call(struct parser parser, const char *name)
{
	enum source_call found = SOURCE_NO_CALL;
	size_t depth = 0;
	do {
		depth += *parser.token.text == '{';
		depth -= *parser.token.text == '}';
		struct source_token next = is_name(&parser.token, name) ? peek(&parser) : parser.token;
		if (next.text != parser.token.text && token_is(&next, "( < ::"))
			found = MAX(found, token_is(&parser.latest, ". -> ::") || !token_is(&next, "(")
						   ? SOURCE_QUALIFIED_CALL
						   : SOURCE_PLAIN_CALL);
		advance(&parser);
	} while (depth && parser.token.length);
	return found;
}

/* Inner statements come later, and so replace those around them. `} else if` belongs to its `if`. */
static void index_lines(const struct parser *parser, struct outline *outline)
{
	outline->by_line = arena_alloc(parser->arena, outline->last - outline->first + 1,
				       sizeof(const struct statement *));
	outline->choice_columns =
		arena_alloc(parser->arena, outline->last - outline->first + 1, sizeof(uint32_t));
	vec_for_each(token, &parser->choices) {
		uint32_t *column = &outline->choice_columns[MIN(token->line, outline->last) - outline->first];
		*column = *column ?: (uint32_t)(token->text - token->line_start) + 1;
	}
	vec_for_each(each, &parser->statements) {
		const struct statement *statement = *each;
		outline->has_loop |= statement->is_loop || statement->is_macro_header;
		for (uint32_t line = statement->first; line <= MIN(statement->last, outline->last); line++) {
			const struct statement **slot = &outline->by_line[line - outline->first];
			if (!*slot || (*slot)->first != line ||
			    ((*slot)->is_closing && !statement->is_closing))
				*slot = statement;
		}
	}
}

const struct outline *outline_parse(struct source_token start, const char *name, bool is_rust,
				    struct arena *arena)
{
	struct parser parser = { start, .arena = arena, .is_rust = is_rust };
	if (!find_body(&parser, name))
		return NULL;
	struct outline *outline = arena_new(arena, struct outline);
	bool calls_itself = find_call(parser, name) != SOURCE_NO_CALL;
	parse_body(&parser, NULL);
	outline->first = start.line;
	outline->last = parser.latest.line;
	outline->can_restart = parser.has_backward_goto || calls_itself;
	index_lines(&parser, outline);
	vec_deinit(&parser.statements);
	vec_deinit(&parser.choices);
	return outline;
}

/* Puts a parser at the instance's declaration. A member that the compiler made is declared at its class. */
static bool find_declaration(struct instance *instance, struct parser *parser)
{
	struct debug_info *debug = instance->unit->debug;
	const char *path = die_file_path(debug, &instance->die, DW_AT_decl_file);
	parser->is_rust = path && !strcmp(strrchr(path, '.') ?: "", ".rs");
	return path && dwarf_diename(&instance->die) && !instance_is_implicit(instance) &&
	       source_first_token(&debug->sources, debug->object, path, instance_declared_line(instance),
				  &parser->token);
}

bool outline_is_generated(struct instance *instance)
{
	struct parser parser = { 0 };
	if (!find_declaration(instance, &parser))
		return false;
	/* The tokens skip an attribute such as `#[derive(Clone)]`. */
	if (parser.is_rust)
		return parser.token.line != instance_declared_line(instance);
	struct source_token next = peek(&parser);
	return instance_is_inlined(instance) && is_in_capitals(&parser.token) && token_is(&next, "(") &&
	       !outline_of(instance);
}

enum source_call outline_calls(struct instance *instance, const char *name)
{
	struct parser parser = { 0 };
	if (instance_is_implicit(instance))
		return SOURCE_NO_CALL;
	return find_declaration(instance, &parser) && find_body(&parser, dwarf_diename(&instance->die))
		       ? find_call(parser, name)
		       : SOURCE_UNAVAILABLE;
}

const struct outline *outline_of(struct instance *instance)
{
	static const struct outline none;
	struct debug_info *debug = instance->unit->debug;
	const char *name = dwarf_diename(&instance->die) ?: "";
	uint64_t key = hash_number((uintptr_t)die_file_path(debug, &instance->die, DW_AT_decl_file),
				   instance_declared_line(instance));
	key = hash_bytes(key, name, strcspn(name, "<"));
	const struct outline *outline = (const struct outline *)map_get(&debug->sources.outlines, key);
	if (!outline) {
		struct parser parser = { 0 };
		if (find_declaration(instance, &parser))
			outline = outline_parse(parser.token, name, parser.is_rust, &debug->arena);
		map_put(&debug->sources.outlines, key, (uintptr_t)(outline ?: &none));
	}
	return outline == &none ? NULL : outline;
}
