/* Parses VALUE and TYPE. As in C, members and indexes bind tighter than '*' and '&'. */
#include <ctype.h>
#include <string.h>

#include "language/scanner.h"
#include "model/backtrace.h"
#include "model/op.h"

#define ARGUMENT_LIMIT 127

static struct error *parse_value(struct scanner *scanner, const struct expression **value);

static void skip_filter_spaces(struct scanner *scanner)
{
	if (scanner_ignores_spaces(scanner))
		scanner_skip_spaces(scanner);
}

static struct error *expect(struct scanner *scanner, const char *token)
{
	skip_filter_spaces(scanner);
	return scanner_accept(scanner, token) ? NULL
					      : scanner_error(scanner, scanner->at, "expected '%s'", token);
}

static struct error *parse_signed(struct scanner *scanner, const char *what, int64_t *number)
{
	bool is_negative = scanner_accept(scanner, "-");
	if (!is_negative)
		scanner_accept(scanner, "+");
	skip_filter_spaces(scanner);
	const char *start = scanner->at;
	uint64_t magnitude;
	TRY(scanner_number(scanner, what, &magnitude));
	if (magnitude > INT64_MAX)
		return scanner_error(scanner, start, "the number is too large for %s", what);
	*number = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
	return NULL;
}

/* Of `name`, `space::name` or `::name`. */
static size_t qualified_length(const char *text)
{
	size_t length = identifier_length(text);
	while (!strncmp(text + length, "::", 2) && identifier_length(text + length + 2))
		length += 2 + identifier_length(text + length + 2);
	return length;
}

/* Takes a run of identifier bytes and `others`. */
static struct error *parse_word(struct scanner *scanner, const char *others, const char *what,
				const char **word)
{
	size_t length = 0;
	while (is_identifier_byte(scanner->at[length]) ||
	       (scanner->at[length] && strchr(others, scanner->at[length])))
		length++;
	if (!length)
		return scanner_error(scanner, scanner->at, "expected %s", what);
	*word = scanner_take(scanner, length);
	return NULL;
}

static struct error *parse_argument_number(struct scanner *scanner, const char *start, const char *digits,
					   struct expression *node)
{
	node->kind = EXPRESSION_ARGUMENT;
	node->number = strtol(digits, NULL, 10);
	if (*digits == '0' || node->number > ARGUMENT_LIMIT)
		return scanner_error(scanner, start, "arguments are numbered from $arg1 to $arg%d",
				     ARGUMENT_LIMIT);
	return NULL;
}

/* What follows "$backtrace". */
static struct error *parse_depth(struct scanner *scanner, struct expression *node)
{
	node->number = BACKTRACE_USUAL_DEPTH;
	if (!scanner_accept(scanner, "["))
		return NULL;
	const char *start = scanner->at;
	const struct expression *depth;
	TRY(parse_bracketed(scanner, "]", &depth));
	if (depth->kind != EXPRESSION_INTEGER || depth->number < 1 || depth->number > BACKTRACE_DEPTH_LIMIT)
		return scanner_error(scanner, start, "the depth must be a number from 1 to %d",
				     BACKTRACE_DEPTH_LIMIT);
	node->number = depth->number;
	return NULL;
}

/* What follows a '$'. */
static struct error *parse_special(struct scanner *scanner, const char *start, struct expression *node)
{
	const char *word = scanner_take(scanner, identifier_length(scanner->at));
	if (!strncmp(word, "arg", 3) && word[3] && !word[3 + strspn(word + 3, "0123456789")])
		return parse_argument_number(scanner, start, word + 3, node);
	if (!strcmp(word, "retval")) {
		node->kind = EXPRESSION_RETURN_VALUE;
		return NULL;
	}
	if (!strcmp(word, "backtrace") || !strcmp(word, "caller")) {
		*node = (struct expression){ *word == 'b' ? EXPRESSION_BACKTRACE : EXPRESSION_CALLER,
					     .text = word, .number = CALLER_DEPTH };
		return *word == 'b' ? parse_depth(scanner, node) : NULL;
	}
	if (!strcmp(word, "exit")) {
		node->kind = EXPRESSION_AT_EXIT;
		TRY(expect(scanner, "("));
		return parse_bracketed(scanner, ")", &node->left);
	}
	if (!strcmp(word, "ctx") || !strcmp(word, "app")) {
		if (!scanner->in_filter)
			return scanner_error(scanner, start, "$%s is for filters; record a context with -t",
					     word);
		node->kind = word[0] == 'c' ? EXPRESSION_CONTEXT : EXPRESSION_APP_CONTEXT;
		TRY(expect(scanner, "."));
		return parse_word(scanner, ":-", "the name of a context", &node->text);
	}
	if (!strcmp(word, "params") || !strcmp(word, "vars")) {
		if (scanner->in_filter || scanner->nesting > 1 ||
		    (*scanner->at && !isspace(*scanner->at & 0xff)))
			return scanner_error(scanner, start,
					     "$%s stands for many values, and must be a fetch by itself",
					     word);
		node->kind = word[0] == 'p' ? EXPRESSION_PARAMETERS : EXPRESSION_VARIABLES;
		return NULL;
	}
	return scanner_error(
		scanner, start,
		"unknown value '$%s'; there are $arg1, $arg2..., $retval, $exit(VALUE), $caller, %s", word,
		scanner->in_filter ? "$ctx.NAME" : "$backtrace, $params and $vars");
}

/* What follows an '@'. */
static struct error *parse_symbol(struct scanner *scanner, struct expression *node)
{
	node->kind = EXPRESSION_SYMBOL;
	if (*scanner->at == '"') {
		const char *end = strchr(scanner->at + 1, '"');
		if (!end)
			return scanner_error(scanner, scanner->at, "this quote is never closed");
		scanner->at++;
		node->text = scanner_take(scanner, (size_t)(end - scanner->at));
		scanner->at++;
	} else {
		TRY(parse_word(scanner, ".$", "the name of a symbol", &node->text));
	}
	if ((*scanner->at == '+' || *scanner->at == '-') &&
	    (!scanner_ignores_spaces(scanner) || isdigit((unsigned char)scanner->at[1])))
		return parse_signed(scanner, "an offset", &node->number);
	return NULL;
}

bool offset_comes_next(const struct scanner *scanner)
{
	const char *at = scanner->at;
	if ((*at != '+' && *at != '-') || !isdigit((unsigned char)*++at))
		return false;
	while (is_identifier_byte(*at))
		at++;
	return *at == '(';
}

static struct error *parse_root(struct scanner *scanner, const struct expression **value)
{
	const char *start = scanner->at;
	struct expression node = { .kind = EXPRESSION_NAME };
	if (scanner_accept(scanner, "("))
		return parse_bracketed(scanner, ")", value);
	if (scanner_accept(scanner, "len(")) {
		node.kind = EXPRESSION_LENGTH;
		TRY(parse_bracketed(scanner, ")", &node.left));
	} else if (*start == '+' || *start == '-') {
		node.kind = EXPRESSION_OFFSET;
		TRY(parse_signed(scanner, "an offset", &node.number));
		TRY(expect(scanner, "("));
		TRY(parse_bracketed(scanner, ")", &node.left));
	} else if (scanner_accept(scanner, "$")) {
		TRY(parse_special(scanner, start, &node));
	} else if (scanner_accept(scanner, "%")) {
		node.kind = EXPRESSION_REGISTER;
		TRY(parse_word(scanner, "", "the name of a register", &node.text));
	} else if (scanner_accept(scanner, "@")) {
		TRY(parse_symbol(scanner, &node));
	} else if (qualified_length(start)) {
		node.text = scanner_take(scanner, qualified_length(start));
	} else {
		return scanner_error(scanner, start, "expected a value, such as %s",
				     scanner_ignores_spaces(scanner)
					     ? "a name, a number or a \"string\""
					     : "a variable, $arg1, %REGISTER or @SYMBOL");
	}
	return scanner_node(scanner, start, node, value);
}

/* Of `name`, or of `Base<int>::name` with any number of bases. */
static size_t member_length(const char *text)
{
	size_t length = identifier_length(text);
	for (;;) {
		size_t end = length;
		for (int nesting = 0; length && text[end] && (nesting || text[end] == '<'); end++)
			nesting += (text[end] == '<') - (text[end] == '>');
		if (!length || strncmp(text + end, "::", 2) != 0 || !identifier_length(text + end + 2))
			return length;
		length = end + 2 + identifier_length(text + end + 2);
	}
}

static struct error *parse_member_name(struct scanner *scanner, const char **name)
{
	skip_filter_spaces(scanner);
	size_t digits = strspn(scanner->at, "0123456789");
	if (digits) /* of a Rust tuple */
		*name = arena_format(scanner->arena, "__%s", scanner_take(scanner, digits));
	else if (identifier_length(scanner->at))
		*name = scanner_take(scanner, member_length(scanner->at));
	else
		return scanner_error(scanner, scanner->at, "expected the name of a member");
	return NULL;
}

static struct error *parse_accessors(struct scanner *scanner, const char *start,
				     const struct expression **value)
{
	for (;;) {
		struct expression node = { .kind = EXPRESSION_MEMBER, .left = *value };
		if (scanner_accept(scanner, "->") || scanner_accept(scanner, ".")) {
			TRY(parse_member_name(scanner, &node.text));
		} else if (scanner_accept(scanner, "[")) {
			node.kind = EXPRESSION_INDEX;
			TRY(parse_bracketed(scanner, "]", &node.right));
			if (node.right->kind == EXPRESSION_INTEGER && !node.right->is_above_signed) {
				node.number = node.right->number;
				node.right = NULL;
			}
		} else {
			return NULL;
		}
		TRY(scanner_node(scanner, start, node, value));
	}
}

static struct error *parse_value(struct scanner *scanner, const struct expression **value)
{
	TRY(scanner_descend(scanner));
	skip_filter_spaces(scanner);
	const char *start = scanner->at;
	if (scanner_accept(scanner, "*") || scanner_accept(scanner, "&")) {
		struct expression node = { .kind = *start == '*' ? EXPRESSION_DEREFERENCE
								 : EXPRESSION_ADDRESS };
		TRY(parse_value(scanner, &node.left));
		TRY(scanner_node(scanner, start, node, value));
	} else if (c_type_comes_next(scanner)) {
		struct expression node;
		TRY(parse_c_type(scanner, &node));
		scanner_skip_spaces(scanner);
		bool is_number = *scanner->at && strchr("0123456789+-~!'", *scanner->at) &&
				 !offset_comes_next(scanner);
		TRY((is_number ? parse_unary : parse_value)(scanner, &node.left));
		TRY(scanner_node(scanner, start, node, value));
	} else {
		TRY(parse_root(scanner, value));
		TRY(parse_accessors(scanner, start, value));
	}
	scanner->nesting--;
	return NULL;
}

static bool cast_from_name(const char *name, struct cast *cast)
{
	static const char letters[] = {
		[CAST_UNSIGNED] = 'u', [CAST_SIGNED] = 's', [CAST_HEX] = 'x', [CAST_FLOAT] = 'f'
	};
	static const char *const widths[] = { "8", "16", "32", "64" };
	const char *letter = memchr(letters, *name, sizeof(letters));
	for (size_t i = 0; letter && i < COUNT_OF(widths); i++) {
		*cast = (struct cast){ .kind = (enum cast_kind)(letter - letters), .size = 1U << i };
		if (!strcmp(name + 1, widths[i]))
			return cast->kind != CAST_FLOAT || cast->size >= 4;
	}
	*cast = (struct cast){ !strcmp(name, "text") ? CAST_TEXT : CAST_BYTES, .size = 1 };
	if (!strcmp(name, "text") || !strcmp(name, "bytes"))
		return true;
	*cast = (struct cast){ .kind = CAST_STRING };
	return !strcmp(name, "string");
}

/* What follows the '[' of a TYPE. */
static struct error *parse_count(struct scanner *scanner, struct expression *node)
{
	const char *start = scanner->at;
	TRY(parse_bracketed(scanner, "]", &node->right));
	node->cast.count = COUNT_IS_COMPUTED;
	if (node->right->kind != EXPRESSION_INTEGER)
		return NULL;
	if (node->cast.kind >= CAST_TEXT)
		return node->right->number < 0 ? scanner_error(scanner, start, "a length cannot be negative")
					       : NULL;
	if (node->right->number < 1 || node->right->number > EVENT_SIZE_LIMIT)
		return scanner_error(scanner, start, "the count must be from 1 to %d", EVENT_SIZE_LIMIT);
	node->cast.count = (uint32_t)node->right->number;
	node->right = NULL;
	return NULL;
}

static struct error *parse_cast(struct scanner *scanner, const char *start, const struct expression **value)
{
	if (!scanner_accept(scanner, ":"))
		return NULL;
	struct expression node = { .kind = EXPRESSION_CAST, .left = *value };
	const char *name = scanner->at;
	if (!cast_from_name(scanner_take(scanner, identifier_length(name)), &node.cast))
		return scanner_error(scanner, name,
				     "expected a type: u8 to u64, s8 to s64, x8 to x64, f32, f64, string, "
				     "text[LENGTH] or bytes[LENGTH]");
	if (scanner_accept(scanner, "["))
		TRY(parse_count(scanner, &node));
	else if (node.cast.kind >= CAST_TEXT)
		return scanner_error(scanner, scanner->at,
				     "expected a length, as in text[len]; the type string ends at a NUL");
	return scanner_node(scanner, start, node, value);
}

struct error *parse_value_suffixes(struct scanner *scanner, const char *start,
				   const struct expression **value)
{
	TRY(parse_accessors(scanner, start, value));
	return parse_cast(scanner, start, value);
}

struct error *parse_typed_value(struct scanner *scanner, const struct expression **value)
{
	skip_filter_spaces(scanner);
	const char *start = scanner->at;
	TRY(parse_value(scanner, value));
	return parse_cast(scanner, start, value);
}
