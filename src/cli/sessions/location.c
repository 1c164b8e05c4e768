/* The length of "elf:" and "sdt:", in [elf:]PATH:SYMBOL and sdt:PATH:PROVIDER:NAME. */
#include "cli/sessions/location.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "cli/sessions/control.h"

#define METHOD_LENGTH 4

/* Cuts off what follows the last ':', and gives it; "" if there is none. */
static const char *cut_last(char *text)
{
	char *colon = strrchr(text, ':');
	if (!colon)
		return "";
	*colon = '\0';
	return colon + 1;
}

static bool is_location(const char *text, bool is_expected)
{
	const char *colon = strrchr(text, ':');
	if (!colon)
		return is_expected && !strchr(text, '@');
	return !isdigit((unsigned char)colon[1]) && !strstr(text, "::") &&
	       (is_expected || !strpbrk(text, "@ "));
}

int location_to_probe(const char *text, bool is_expected, char **probe)
{
	bool is_sdt = !strncmp(text, "sdt:", METHOD_LENGTH);
	bool has_method = is_sdt || !strncmp(text, "elf:", METHOD_LENGTH);
	if (!has_method && !is_location(text, is_expected)) {
		*probe = xstrdup(text);
		return 0;
	}
	scoped_free char *path = xstrdup(text + (has_method ? METHOD_LENGTH : 0));
	const char *name = cut_last(path);
	const char *provider = is_sdt ? cut_last(path) : NULL;
	if (!*path || !*name || (provider && (!*provider || strchr(provider, ' ') || strchr(name, ' '))))
		return complain("'%s' is neither [elf:]PATH:SYMBOL nor sdt:PATH:PROVIDER:NAME", text);
	/* As in LTTng, a file in the working folder comes before one in $PATH. Any other name may be a
	 * library's. */
	scoped_free char *found = access(path, F_OK) ? path_find_program(path) : path_absolute(path);
	const char *file = found ?: path;
	if (strchr(text, '"') || strchr(file, '"'))
		return complain("a probe cannot name a file or a symbol with a '\"' in it, as '%s' does",
				text);
	*probe = provider ? xformat("\"%s\"@%s:%s", file, provider, name)
			  : xformat("\"%s\"@\"%s\"", file, name);
	return 0;
}
