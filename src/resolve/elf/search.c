#include "resolve/elf/search.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/bundle.h"

static char *find_in_folder(const char *folder, size_t length, const char *name)
{
	scoped_free char *path = xformat("%.*s/%s", (int)length, folder, name);
	struct stat status;
	return length && !stat(path, &status) && S_ISREG(status.st_mode) ? take(path) : NULL;
}

/* `folders` are separated by ':', or NULL. */
static char *find_in_list(const char *folders, const char *name)
{
	char *path = NULL;
	for (const char *at = folders; !path && at && *at; at += *at == ':') {
		path = find_in_folder(at, strcspn(at, ":"), name);
		at += strcspn(at, ":");
	}
	return path;
}

static char *find_by_own_loader(const char *name)
{
	Dl_serinfo size;
	void *self = dlopen(NULL, RTLD_LAZY);
	if (!self || dlinfo(self, RTLD_DI_SERINFOSIZE, &size))
		return NULL;
	scoped_free Dl_serinfo *folders = xalloc(1, MAX(size.dls_size, sizeof(size)));
	*folders = size;
	if (dlinfo(self, RTLD_DI_SERINFO, folders))
		return NULL;
	char *path = NULL;
	const Dl_serpath *folder = folders->dls_serpath;
	for (size_t i = 0; !path && i < folders->dls_cnt; i++) {
		if (!bundle_is_library_folder(folder[i].dls_name))
			path = find_in_folder(folder[i].dls_name, strlen(folder[i].dls_name), name);
	}
	return path;
}

/* A bundle's loader does not see LD_LIBRARY_PATH, and knows only the folders that Debian uses. */
static char *find_library(const char *name)
{
	char *path = NULL;
	if (bundle_is_running())
		path = find_in_list(getenv("LD_LIBRARY_PATH"), name)
			       ?: find_in_list("/lib64:/usr/lib64", name);
	return path ?: find_by_own_loader(name);
}

struct error *object_search_loader(struct object **object)
{
	scoped_free char *path = find_library(LD_SO);
	return path ? object_open(path, object) : error_new(ERROR_NOT_FOUND, "this system has no glibc");
}

struct error *object_search_libc(struct object **object)
{
	struct utsname system;
	uname(&system);
	scoped_free char *musl = xformat("ld-musl-%s.so.1", system.machine);
	scoped_free char *path = find_library(LIBC_SO) ?: find_library(musl);
	return path ? object_open(path, object) : error_new(ERROR_NOT_FOUND, "this system has no C library");
}

struct error *object_search(const char *name, struct object **object)
{
	if (strchr(name, '/'))
		return object_open(name, object);
	scoped_free char *path = find_in_folder(".", 1, name);
	path = path ?: find_in_list(getenv("PATH"), name) ?: find_library(name);
	if (!path)
		return error_new(ERROR_NOT_FOUND,
				 "no file '%s' here, in PATH or among the libraries; give its path", name);
	return object_open(path, object);
}
