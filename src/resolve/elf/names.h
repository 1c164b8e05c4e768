/* The names of functions, as linkers spell them and as people do. */
#pragma once

#include "base/memory.h"

/* What the suffixes that a compiler put on a symbol say, as in "parse.isra.0.cold". */
struct name_suffix {
	size_t base_length; /* of the name without them */
	bool is_cold;	    /* rarely run code of the function, which is jumped to and never called */
	bool is_part;	    /* the rest of the function, which its first lines call */
	bool is_clone;	    /* its arguments need not follow the ABI */
};

struct name_suffix name_suffix_of(const char *symbol);
/* Whether a clone still returns its function's result. That is certain only for a pure .constprop clone. */
bool name_keeps_result(const char *clone);

/*
 * A compiler splits a C++ coroutine into the function that is called, and others that resume or destroy it.
 * Returns the suffix that marks the symbol as one of those, such as ".resume", or NULL.
 */
const char *name_resumption(const char *symbol);

static inline bool name_is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* "shop::Cart::total(int) const", or without the parameters; NULL unless it is C++ or Rust. The caller frees
 * it. */
char *name_demangle(const char *symbol, bool with_parameters);
/* The symbol as people would write it: demangled, without parameters or suffixes but for name_resumption().
 * The caller frees it. */
char *name_for_people(const char *symbol);
/* What follows the last "::" that is outside brackets. */
const char *name_last_part(const char *name);
/* Whether the name has a parameter list. The brackets of "operator()" and "(anonymous namespace)" are
 * none. */
bool name_has_parameters(const char *name);
/* Whether the name has wildcards. The signs in "operator*", "operator[]" and bracketed types are none. */
bool name_is_glob(const char *name);
/* The identifier that every spelling of the name holds, mangled or not; empty for an operator. The caller
 * frees it. */
char *name_keyword(const char *name);

enum name_fit {
	FIT_NONE,
	FIT_TAIL, /* only leading namespaces or classes were left out */
	FIT_WHOLE,
};

/* Compares what the user typed with a demangled name. Spaces do not count, and "std::string" stands for its
 * long spelling. Template arguments, ABI tags, anonymous namespaces and a last "const" may be left out. */
enum name_fit name_fit(const char *wanted, const char *demangled);
/* The name without template arguments and ABI tags, which all instances of a template share. The caller frees
 * it. */
char *name_without_arguments(const char *demangled);
