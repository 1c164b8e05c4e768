/*
 * Users type a C++ or Rust name more briefly than the demangler prints it. So the two are compared token by
 * token, skipping what may be left out. Brackets and operators need care: the '<' of operator< opens nothing.
 */
#include "resolve/elf/names.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"

#define ANONYMOUS "(anonymous namespace)"
#define OPERATOR "operator"
#define LONG_STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
#define ABI_TAG "[abi:"

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '$' ||
	       (character & 0x80);
}

/* Adds the meaning of one suffix of `length` bytes. Returns false if no compiler is known to write it. */
static bool read_suffix(const char *word, size_t length, struct name_suffix *suffix)
{
	static const struct {
		const char *word;
		struct name_suffix meaning;
	} known[] = {
		{ "cold", { .is_cold = true } },
		{ "part", { .is_part = true, .is_clone = true } },
		{ "isra", { .is_clone = true } },
		{ "constprop", { .is_clone = true } },
		{ "specialized", { .is_clone = true } },
		{ "argprom", { .is_clone = true } },
		{ "argelim", { .is_clone = true } },
		{ "lto_priv", { 0 } },
		{ "localalias", { 0 } },
		{ "llvm", { 0 } },
		{ "__uniq", { 0 } },
	};
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		if (strlen(known[i].word) == length && starts_with(word, known[i].word)) {
			suffix->is_cold |= known[i].meaning.is_cold;
			suffix->is_part |= known[i].meaning.is_part;
			suffix->is_clone |= known[i].meaning.is_clone;
			return true;
		}
	}
	return length && strspn(word, "0123456789") >= length;
}

struct name_suffix name_suffix_of(const char *symbol)
{
	struct name_suffix suffix = { .base_length = strlen(symbol) };
	for (;;) {
		const char *dot = memrchr(symbol, '.', suffix.base_length);
		if (!dot || dot == symbol ||
		    !read_suffix(dot + 1, suffix.base_length - (size_t)(dot + 1 - symbol), &suffix))
			return suffix;
		suffix.base_length = (size_t)(dot - symbol);
	}
}

const char *name_resumption(const char *symbol)
{
	static const char *const suffixes[] = { ".actor", ".resume", ".destroy", ".cleanup" };
	size_t length = name_suffix_of(symbol).base_length;
	const char *last = memrchr(symbol, '.', length);
	for (size_t i = 0; last && i < COUNT_OF(suffixes); i++) {
		if (strlen(suffixes[i]) == length - (size_t)(last - symbol) && starts_with(last, suffixes[i]))
			return suffixes[i];
	}
	return NULL;
}

static char *shorten_strings(const char *name)
{
	struct buffer shortened = { 0 };
	for (const char *found; (found = strstr(name, LONG_STRING)); name = found + strlen(LONG_STRING)) {
		buffer_append(&shortened, name, (size_t)(found - name));
		buffer_append_text(&shortened, "std::string");
	}
	buffer_append_text(&shortened, name);
	return buffer_take_text(&shortened);
}

char *name_demangle(const char *symbol, bool with_parameters)
{
	if (!name_is_mangled(symbol))
		return NULL;
	scoped_free char *base = xstrndup(symbol, name_suffix_of(symbol).base_length);
	/* Rust's older names are valid C++ names too, so it goes first. */
	return rust_demangle(base, DMGL_NO_OPTS)
		       ?: cplus_demangle_v3(base,
					    DMGL_ANSI | (with_parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0));
}

char *name_for_people(const char *symbol)
{
	scoped_free char *name = name_demangle(symbol, false);
	if (!name)
		return xstrndup(symbol, name_suffix_of(symbol).base_length);
	return name_resumption(symbol) ? xformat("%s%s", name, name_resumption(symbol)) : take(name);
}

static const char *skip_brackets(const char *at)
{
	int depth = 0;
	do {
		if (starts_with(at, "->"))
			at++;
		else
			depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) != NULL);
		at++;
	} while (*at && depth > 0);
	return at;
}

static const char *skip_operator(const char *at)
{
	at += strspn(at, " ");
	if (starts_with(at, "()") || starts_with(at, "[]"))
		return at + 2;
	size_t signs = strspn(at, "+-*/%^&|~!=<>,");
	return at + (signs ?: strcspn(at, "(<"));
}

/* Steps over a word, an operator's name, something in brackets, or else one character. */
static const char *skip_token(const char *at)
{
	if (strchr("<([{", *at))
		return skip_brackets(at);
	const char *end = at;
	while (is_word_character(*end))
		end++;
	if (end - at == strlen(OPERATOR) && starts_with(at, OPERATOR))
		return skip_operator(end);
	return end > at ? end : at + 1;
}

const char *name_last_part(const char *name)
{
	const char *last = name;
	for (const char *at = name; *at; at = skip_token(at)) {
		if (starts_with(at, "::") && at[2] != '<')
			last = at + 2;
	}
	return last;
}

bool name_has_parameters(const char *name)
{
	for (const char *at = name_last_part(name); *at; at = skip_token(at)) {
		if (*at == '(')
			return true;
	}
	return false;
}

bool name_is_glob(const char *name)
{
	for (const char *at = name; *at; at = skip_token(at)) {
		if (*at == '*' || *at == '?' || (*at == '[' && !starts_with(at, ABI_TAG)))
			return true;
	}
	return false;
}

char *name_keyword(const char *name)
{
	const char *start = name_last_part(name);
	start += *start == '~';
	size_t length = 0;
	while (is_word_character(start[length]))
		length++;
	bool is_operator = length == strlen(OPERATOR) && starts_with(start, OPERATOR);
	return xstrndup(start, is_operator ? 0 : length);
}

/* Skips a part of the name that the user may leave out, and has. Returns NULL if there is none at `at`. */
static const char *skip_optional(const char *at, const char *wanted)
{
	if (starts_with(at, ANONYMOUS "::") && !starts_with(wanted, ANONYMOUS))
		return at + strlen(ANONYMOUS "::");
	if ((*at == '<' && *wanted != '<') || (starts_with(at, ABI_TAG) && !starts_with(wanted, ABI_TAG)))
		return skip_brackets(at);
	if (starts_with(at, "::<") && !starts_with(wanted, "::<"))
		return at + 2;
	return NULL;
}

static bool is_same_but_for_spaces(const char *a, const char *a_end, const char *b, const char *b_end)
{
	for (;; a++, b++) {
		while (a < a_end && *a == ' ')
			a++;
		while (b < b_end && *b == ' ')
			b++;
		if (a == a_end || b == b_end || *a != *b)
			return a == a_end && b == b_end;
	}
}

static bool fits_from(const char *wanted, const char *at)
{
	for (;;) {
		wanted += strspn(wanted, " ");
		at += strspn(at, " ");
		const char *skipped = skip_optional(at, wanted);
		if (skipped) {
			at = skipped;
			continue;
		}
		if (!*wanted || !*at)
			return !*wanted && (!*at || !strcmp(at, "const"));
		const char *wanted_end = skip_token(wanted);
		const char *end = skip_token(at);
		if (!is_same_but_for_spaces(wanted, wanted_end, at, end))
			return false;
		wanted = wanted_end;
		at = end;
	}
}

/* Rust's "<shop::Cart as core::fmt::Debug>::fmt" is "shop::Cart::fmt" to people. NULL for any other name. */
static char *without_trait(const char *name)
{
	if (*name != '<')
		return NULL;
	const char *rest = skip_brackets(name);
	const char *end = name + 1;
	while (end < rest - 1 && !starts_with(end, " as "))
		end = skip_token(end);
	return xformat("%.*s%s", (int)(end - name - 1), name + 1, rest);
}

enum name_fit name_fit(const char *wanted, const char *demangled)
{
	scoped_free char *shortened = strstr(wanted, "std::string") ? shorten_strings(demangled) : NULL;
	demangled = shortened ?: demangled;
	bool is_anchored = starts_with(wanted, "::");
	wanted += is_anchored ? 2 : 0;
	scoped_free char *plain = *wanted == '<' ? NULL : without_trait(demangled);
	const char *name = plain ?: demangled;
	if (fits_from(wanted, name))
		return FIT_WHOLE;
	for (const char *at = name; *at && !is_anchored; at = skip_token(at)) {
		if (starts_with(at, "::") && fits_from(wanted, at + 2))
			return FIT_TAIL;
	}
	return FIT_NONE;
}

char *name_without_arguments(const char *demangled)
{
	scoped_free char *plain = without_trait(demangled);
	struct buffer name = { 0 };
	for (const char *at = plain ?: demangled; *at;) {
		const char *end = skip_optional(at, "");
		if (!end) {
			end = skip_token(at);
			buffer_append(&name, at, (size_t)(end - at));
		}
		at = end;
	}
	while (name.size && name.bytes[name.size - 1] == ' ')
		name.size--;
	return buffer_take_text(&name);
}

bool name_keeps_result(const char *clone)
{
	return strstr(clone, ".constprop.") && !strstr(clone, ".isra") && !strstr(clone, ".part");
}
