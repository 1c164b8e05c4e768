#include "ctf/call_names.h"

#include <string.h>

#include "base/memory.h"

const struct call_naming call_namings[] = {
	{ "syscall_entry_", "", "syscall_exit_", "", "syscall_" },
	{ "compat_syscall_entry_", "", "compat_syscall_exit_", "", "compat_syscall_" },
	{ "", "_entry", "", "_exit", "" },
	{ "", "_entry", "", "_return", "" }, /* LTTng's --function */
	{ 0 },
};

char *name_stem(const char *name, const char *prefix, const char *suffix)
{
	size_t size = strlen(name);
	size_t around = strlen(prefix) + strlen(suffix);
	if (size <= around || strncmp(name, prefix, strlen(prefix)) != 0 ||
	    strcmp(name + size - strlen(suffix), suffix) != 0)
		return NULL;
	/* USDT spells a dash as two underscores, and python:function__entry is of no one function. */
	if (*suffix && strchr(name, ':') && name[size - strlen(suffix) - 1] == '_')
		return NULL;
	return xstrndup(name + strlen(prefix), size - around);
}

char *function_name_of(const char *event)
{
	for (const struct call_naming *naming = call_namings; naming->prefix; naming++) {
		scoped_free char *stem =
			name_stem(event, naming->entry_prefix, naming->entry_suffix)
				?: name_stem(event, naming->exit_prefix, naming->exit_suffix);
		if (stem)
			return xformat("%s%s", naming->prefix, stem);
	}
	return NULL;
}
