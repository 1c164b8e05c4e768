/* Readers take two events for a function's entry and exit by their names. */
#pragma once

struct call_naming {
	const char *entry_prefix;
	const char *entry_suffix;
	const char *exit_prefix;
	const char *exit_suffix;
	const char *prefix; /* of the function's name in a report */
};

/* The last is zeroed. */
extern const struct call_naming call_namings[];

/* Returns the part of the name between the prefix and the suffix, or NULL if it lacks either. */
char *name_stem(const char *name, const char *prefix, const char *suffix);
/* The function whose entry or exit an event of that name would be, or NULL. The caller frees it. */
char *function_name_of(const char *event);
