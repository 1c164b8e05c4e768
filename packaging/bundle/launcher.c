/* The bundle's bin/sonde, which is linked statically. base/bundle.h says why it exists. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/bundle.h"

#define STATUS_FAILED 125

static void *checked(void *memory)
{
	if (memory)
		return memory;
	fputs("sonde: out of memory\n", stderr);
	exit(STATUS_FAILED);
}

static char *joined(const char *first, const char *second)
{
	char *text;
	return checked(asprintf(&text, "%s%s", first, second) < 0 ? NULL : text);
}

static bool begins_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* An entry that has the prefix already gets a second one, so that taking one off restores any entry. */
static char **hide_loader_settings(const char *launcher)
{
	size_t count = 0;
	while (environ[count])
		count++;
	char **entries = checked(calloc(count + 2, sizeof(*entries)));
	for (size_t i = 0; i < count; i++) {
		bool hides = begins_with(environ[i], "LD_") || begins_with(environ[i], BUNDLE_HIDDEN_PREFIX);
		entries[i] = hides ? joined(BUNDLE_HIDDEN_PREFIX, environ[i]) : environ[i];
	}
	entries[count] = joined(BUNDLE_LAUNCHER_ENTRY, launcher);
	return entries;
}

int main(int argc, char **argv)
{
	/* The name that was run serves where /proc is not mounted. */
	char *launcher = realpath("/proc/self/exe", NULL) ?: realpath((char *)getauxval(AT_EXECFN), NULL);
	if (!launcher) {
		fprintf(stderr, "sonde: cannot find the bundle's folder: %s\n", strerror(errno));
		return STATUS_FAILED;
	}
	char *folder = checked(strndup(launcher, (size_t)(strrchr(launcher, '/') - launcher)));
	char *loader = joined(folder, "/../lib/ld.so");
	/* The loader expands $ORIGIN after it has split the list, so the folder's name may hold a ':'. */
	char *start[] = { loader, "--library-path", "$ORIGIN/../lib", joined(folder, "/../libexec/sonde") };
	size_t count = sizeof(start) / sizeof(*start);
	char **arguments = checked(calloc(count + (size_t)argc + 1, sizeof(*arguments)));
	memcpy(arguments, start, sizeof(start));
	for (int i = 1; i < argc; i++)
		arguments[count++] = argv[i];
	execve(loader, arguments, hide_loader_settings(launcher));
	fprintf(stderr,
		"sonde: cannot run %s: %s; keep the bundle's folder whole, and make a symbolic link to "
		"bin/sonde rather than a copy\n",
		loader, strerror(errno));
	exit(STATUS_FAILED);
}
