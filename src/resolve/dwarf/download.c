/* libdebuginfod is loaded only when it is needed: it brings in curl and a TLS library, which are slow to
 * start. */
#include "resolve/dwarf/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <string.h>

#include "base/bundle.h"
#include "base/file.h"
#include "base/quantity.h"

#define MEGABYTE 1e6

struct library {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_set_progressfn) *set_progress;
	__typeof__(debuginfod_find_debuginfo) *find;
	__typeof__(debuginfod_end) *end;
};

static struct {
	const char *name;
	uint64_t last_report; /* 0 before the first */
} progress;

static bool load_library(struct library *library)
{
	void *handle = dlopen(bundle_is_running() ? BUNDLE_DEBUGINFOD : DEBUGINFOD_SONAME, RTLD_LAZY);
	if (!handle)
		return false;
	library->begin = dlsym(handle, "debuginfod_begin");
	library->set_progress = dlsym(handle, "debuginfod_set_progressfn");
	library->find = dlsym(handle, "debuginfod_find_debuginfo");
	library->end = dlsym(handle, "debuginfod_end");
	return library->begin && library->set_progress && library->find && library->end;
}

static int report_progress(debuginfod_client *client, long done, long total)
{
	(void)client;
	uint64_t now = monotonic_now();
	if (!progress.last_report)
		say("asking debuginfod for the debug information of %s", progress.name);
	else if (now - progress.last_report < SECOND)
		return 0;
	else if (total > 0)
		say("downloading it: %.1f of %.1f MB", (double)done / MEGABYTE, (double)total / MEGABYTE);
	else
		say("still waiting for debuginfod");
	progress.last_report = now;
	return 0;
}

bool download_has_servers(void)
{
	const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
	return servers && servers[strspn(servers, " ")];
}

char *download_debug_file(const char *build_id, const char *for_path)
{
	if (!download_has_servers())
		return NULL;
	struct library library;
	debuginfod_client *client = load_library(&library) ? library.begin() : NULL;
	if (!client) {
		say("DEBUGINFOD_URLS is set, but " DEBUGINFOD_SONAME
		    " cannot be loaded; install libdebuginfod1");
		return NULL;
	}
	progress.name = path_base_name(for_path);
	progress.last_report = 0;
	library.set_progress(client, report_progress);
	char *path = NULL;
	int result = library.find(client, (const unsigned char *)build_id, 0, &path);
	library.end(client);
	if (result >= 0) {
		close(result);
		return path;
	}
	if (result != -ENOENT)
		say("debuginfod gave no debug information for %s: %s", progress.name, strerror(-result));
	return NULL;
}
