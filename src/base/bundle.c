#include "base/bundle.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static const char *launcher; /* NULL outside a bundle */

static char *after_prefix(char *entry, const char *prefix)
{
	return strncmp(entry, prefix, strlen(prefix)) ? NULL : entry + strlen(prefix);
}

void bundle_enter(void)
{
	size_t count = 0;
	while (environ[count])
		count++;
	/* The kernel gives no AT_BASE where the loader was run by name. */
	if (getauxval(AT_BASE) || !count)
		return;
	launcher = after_prefix(environ[count - 1], BUNDLE_LAUNCHER_ENTRY);
	if (!launcher)
		return;
	environ[count - 1] = NULL;
	for (char **entry = environ; *entry; entry++)
		*entry = after_prefix(*entry, BUNDLE_HIDDEN_PREFIX) ?: *entry;
	prctl(PR_SET_NAME, "sonde");
}

bool bundle_is_running(void)
{
	return launcher;
}

bool bundle_is_library_folder(const char *path)
{
	if (!launcher)
		return false;
	scoped_free char *own = xformat("%.*s/../lib", (int)(strrchr(launcher, '/') - launcher), launcher);
	struct stat ours;
	struct stat theirs;
	return !stat(own, &ours) && !stat(path, &theirs) && ours.st_dev == theirs.st_dev &&
	       ours.st_ino == theirs.st_ino;
}

const char *bundle_own_program(void)
{
	return launcher ?: "/proc/self/exe";
}
