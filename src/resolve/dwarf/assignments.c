#include "resolve/dwarf/assignments.h"

#include <string.h>

bool text_is_increment(const char *text)
{
	return !strncmp(text, "++", 2) || !strncmp(text, "--", 2);
}

bool text_is_assigning_operator(const char *text)
{
	if (!strncmp(text, "<<", 2) || !strncmp(text, ">>", 2))
		return text[2] == '=';
	if (*text && strchr("+-*/%&|^", *text))
		return text[1] == '=';
	return text[0] == '=' && text[1] != '=' && text[1] != '>';
}

bool statement_assignments(struct debug_info *debug, const char *path, uint32_t line, uint32_t column,
			   assignment_list *assignments)
{
	struct source_token token;
	if (!path || !source_first_token(&debug->sources, debug->object, path, line, &token))
		return false;
	while (token.length && token.line == line && token.text - token.line_start + 1 < column)
		source_next_token(&token);
	bool is_header = token_is(&token, "if while switch");
	bool has_parentheses = false;
	bool follows_increment = false;
	int depth = 0;
	for (struct source_token previous = token; token.length && !token_is(&token, "; { } let");
	     previous = token, source_next_token(&token)) {
		has_parentheses |= token_is(&token, "(");
		depth += token_is(&token, "(") - token_is(&token, ")");
		if (depth < 0 || (is_header && has_parentheses && !depth))
			break;
		const char *rest = token.text + token.length + strspn(token.text + token.length, " \t");
		follows_increment |= text_is_increment(token.text) && !token_is_word(&previous) &&
				     !token_is(&previous, "] )");
		follows_increment |= text_is_increment(token.text) &&
				     (token.text == previous.text || token_is(&previous, "return"));
		bool is_name = token_is_word(&token);
		bool ends_target = (is_name || token_is(&token, "]")) && !strchr(".[", *rest) &&
				   strncmp(rest, "->", 2) != 0;
		if (!ends_target)
			continue;
		if (follows_increment || text_is_increment(rest) || text_is_assigning_operator(rest)) {
			bool is_named = is_name && (!token_is(&previous, "*") || text_is_increment(rest));
			vec_push(assignments, (struct assignment){ is_named ? token.text : NULL, token.length,
								   token_is(&previous, ". ->") });
		}
		follows_increment = false;
	}
	return !has_parentheses;
}
