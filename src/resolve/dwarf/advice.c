#include "resolve/dwarf/advice.h"

#include <glob.h>

#include "base/file.h"
#include "base/text.h"

#define PACKAGE_LISTS "/var/lib/dpkg/info/*.list"

/* With a merged /usr, a package may list the file under either name. */
static bool is_listed(const char *list, const char *path)
{
	scoped(buffer_deinit) struct buffer content = { 0 };
	if (error_drop(file_read(list, &content)))
		return false;
	scoped_free char *line = xformat("\n%s\n", path);
	scoped_free char *unmerged =
		xformat("\n%s\n", path + (starts_with(path, "/usr/") ? strlen("/usr") : 0));
	return strstr(buffer_text(&content), line) || strstr(buffer_text(&content), unmerged);
}

static char *find_package(const struct object *object)
{
	scoped_free char *pattern = xformat("%s" PACKAGE_LISTS, object_root(object) ?: "");
	scoped(globfree) glob_t lists = { 0 };
	if (glob(pattern, GLOB_NOSORT, NULL, &lists))
		return NULL;
	for (size_t i = 0; i < lists.gl_pathc; i++) {
		if (!is_listed(lists.gl_pathv[i], object_real_path(object)))
			continue;
		const char *name = path_base_name(lists.gl_pathv[i]);
		return xstrndup(name, MIN(strcspn(name, ":"), strlen(name) - strlen(".list")));
	}
	return NULL;
}

static bool may_be_packaged(const char *path)
{
	static const char *const folders[] = { "/usr/", "/lib", "/bin/", "/sbin/", "/opt/" };
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		if (starts_with(path, folders[i]))
			return !starts_with(path, "/usr/local/");
	}
	return false;
}

struct error *advise_on_debug_information(const struct object *object, struct error *error)
{
	if (!may_be_packaged(object_real_path(object)))
		return error_hint(error,
				  "build it with -g and do not strip it, or give its debug file's folder "
				  "with --debug-dir");
	scoped_free char *package = find_package(object);
	if (!package)
		return error_hint(error,
				  "install its debug package, set DEBUGINFOD_URLS, or build it with -g");
	/* These two are older than Debian's -dbgsym packages. */
	if (!strcmp(package, "libc6"))
		return error_hint(error, "install libc6-dbg");
	if (starts_with(package, "python3.") && strchr(package, '-'))
		return error_hint(error, "install %.*s-dbg", (int)strcspn(package, "-"), package);
	return error_hint(error, "install %s-dbgsym, or set DEBUGINFOD_URLS", package);
}
