#include "daemon/rule_sense.h"

#include "expr/precheck.h"

struct error *sense_of_filter(const struct expression *filter)
{
	scoped_error struct error *error = filter_precheck(filter);
	return error ? refuse(BAD_FILTER, "the filter suits no event: %s", error->message) : NULL;
}

struct error *sense_of_filter_text(const char *text)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	const struct expression *filter = NULL;
	scoped_error struct error *error = text ? filter_parse(text, &arena, &filter) : NULL;
	return error ? refuse(BAD_FILTER, "%s", error->message) : sense_of_filter(filter);
}

/* Whether the glob is plain text and then stars. `length` is that of the text. */
static bool is_prefix(const char *glob, size_t *length)
{
	const char *at = glob;
	for (; *at && !strchr("*?[", *at); at++)
		at += *at == '\\' && at[1];
	*length = (size_t)(at - glob);
	return *at == '*' && !at[strspn(at, "*")];
}

/* LTTng refuses only where both are prefixes. Scripts may rely on the rest, so that gets a warning. */
struct error *sense_of_exclusions(struct call *call, const struct daemon_rule *rule)
{
	const char *glob = rule->events->place.symbol;
	vec_for_each(exclusion, &rule->exclusions) {
		size_t length;
		if (!(is_prefix(*exclusion, &length) && !strncmp(glob, *exclusion, length)) &&
		    strcmp(glob, *exclusion) != 0)
			continue;
		scoped_free char *why =
			xformat("--exclude '%s' leaves out every event of '%s'", *exclusion, glob);
		if (is_prefix(glob, &length))
			return refuse(INVALID, "%s", why);
		call_warn(call, "%s", why);
	}
	return NULL;
}
