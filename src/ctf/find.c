#include "ctf/find.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/nearest.h"
#include "base/quantity.h"
#include "ctf/format.h"

void ctf_folders_deinit(struct ctf_folders *folders)
{
	vec_deinit(&folders->paths);
	map_deinit(&folders->seen);
	arena_deinit(&folders->arena);
}

static int by_name(const FTSENT **one, const FTSENT **other)
{
	return strcmp((*one)->fts_name, (*other)->fts_name);
}

/* Adds the traces below `root`. Sets `newest` to when their metadata was last written, or 0 if none is. */
static struct error *walk(const char *root, struct ctf_folders *folders, uint64_t *newest)
{
	*newest = 0;
	FTS *tree = fts_open((char *[]){ (char *)root, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
			     by_name);
	if (!tree)
		return error_system("cannot search %s", root);
	struct error *error = NULL;
	for (const FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_DNR && !error) {
			errno = entry->fts_errno;
			error = error_system("cannot list %s", entry->fts_path);
			if (error->number == EACCES)
				error_hint(error, "a trace is private to whoever recorded it: use sudo, or "
						  "have them run 'chmod -R go+rX' on it");
		}
		scoped_free char *path = xformat("%s/" CTF_METADATA_FILE, entry->fts_path);
		struct stat status;
		if ((entry->fts_info != FTS_D && entry->fts_info != FTS_SL) || stat(path, &status) ||
		    !S_ISREG(status.st_mode))
			continue;
		uint64_t written = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
		*newest = MAX(*newest, MAX(written, 1));
		uint64_t identity = hash_number(status.st_dev, status.st_ino);
		if (!map_get(&folders->seen, identity))
			vec_push(&folders->paths, arena_strdup(&folders->arena, entry->fts_path));
		map_put(&folders->seen, identity, true);
	}
	fts_close(tree);
	return error;
}

/* A session's folder is NAME, or NAME-DATE-TIME. */
static bool is_of_session(const char *folder, const char *name)
{
	size_t size = strlen(name);
	return !strncmp(folder, name, size) &&
	       (!folder[size] ||
		(folder[size] == '-' && strspn(folder + size + 1, "0123456789") == strlen("YYYYMMDD")));
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* Returns the path of the session's newest folder, or NULL. Other folders are offered to `nearest`. */
static char *newest_folder(const char *home, const char *session, struct nearest *nearest)
{
	struct dirent **entries = NULL;
	int count = scandir(home, &entries, is_visible, versionsort);
	char *best = NULL;
	uint64_t best_time = 1;
	for (int i = 0; i < count; i++) {
		scoped_free struct dirent *entry = entries[i];
		if (session && !is_of_session(entry->d_name, session)) {
			nearest_offer(nearest, entry->d_name);
			continue;
		}
		scoped(ctf_folders_deinit) struct ctf_folders ignored = { 0 };
		scoped_free char *path = xformat("%s/%s", home, entry->d_name);
		uint64_t time;
		error_drop(walk(path, &ignored, &time));
		if (time >= best_time) {
			free(best);
			best = take(path);
			best_time = time;
		}
	}
	free(entries);
	return best;
}

static struct error *find_below(const char *path, struct ctf_folders *folders)
{
	uint64_t newest;
	TRY(walk(path, folders, &newest));
	if (!newest)
		return error_new(ERROR_NOT_FOUND,
				 "no trace in %s; a trace is a folder with a file named '%s'", path,
				 CTF_METADATA_FILE);
	return NULL;
}

struct error *ctf_find_traces(const char *name, struct ctf_folders *folders)
{
	if (name && !access(name, F_OK))
		return find_below(name, folders);
	if (name && (errno != ENOENT || strchr(name, '/')))
		return error_system("cannot open %s", name);
	scoped_free char *home = path_of_traces();
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	scoped_free char *path = newest_folder(home, name, &nearest);
	if (path)
		return find_below(path, folders);
	if (!name)
		return error_new(ERROR_NOT_FOUND,
				 "no trace in %s; make one with 'sonde record', or name a folder", home);
	return nearest_hint(&nearest, error_new(ERROR_NOT_FOUND,
						"'%s' is neither a folder nor a session in %s", name, home));
}
