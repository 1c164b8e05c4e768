/*
 * A cgroup has two names: its folder, which lists its processes, and its path in /proc/PID/cgroup, which is
 * the quick way to test one process. /proc/self/mountinfo ties the two together, also where only a part of a
 * hierarchy is mounted. Version 2 has one hierarchy, version 1 has one for each set of controllers, and a
 * hybrid system has both kinds.
 */
#include "process/procfs/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

void cgroup_deinit(struct cgroup *cgroup)
{
	free(take(cgroup->folder));
	free(take(cgroup->path));
	free(take(cgroup->options));
}

void cgroup_list_deinit(cgroup_list *cgroups)
{
	vec_for_each(cgroup, cgroups)
		cgroup_deinit(cgroup);
	vec_deinit(cgroups);
}

/* mountinfo writes a space, a tab, a newline or a backslash as a backslash and three octal digits. */
static char *unescaped(const char *text)
{
	char *plain = xstrdup(text);
	char *to = plain;
	while (*text) {
		bool is_escape = *text == '\\' && strspn(text + 1, "01234567") >= 3;
		*to++ = is_escape ? (char)((text[1] & 7) << 6 | (text[2] & 7) << 3 | (text[3] & 7)) : *text;
		text += is_escape ? 4 : 1;
	}
	*to = 0;
	return plain;
}

/* A line is "ID PARENT DEVICE ROOT FOLDER ... - TYPE SOURCE OPTIONS". */
static void add_if_hierarchy(char *line, cgroup_list *tops)
{
	char *rest = strstr(line, " - ");
	if (!rest)
		return;
	*rest = 0;
	rest += strlen(" - ");
	const char *type = strsep(&rest, " ");
	strsep(&rest, " ");
	const char *root = NULL;
	for (int field = 0; field < 4; field++)
		root = strsep(&line, " ");
	const char *folder = strsep(&line, " ");
	bool is_unified = !strcmp(type, "cgroup2");
	if (folder && rest && (is_unified || !strcmp(type, "cgroup")))
		vec_push(tops, (struct cgroup){ unescaped(folder), unescaped(root),
						is_unified ? NULL : xformat(",%s,", rest) });
}

static int rank_of(const struct cgroup *top)
{
	return !top->options ? 0 : strstr(top->options, ",name=systemd,") ? 1 : 2;
}

static int compare_tops(const void *first, const void *second)
{
	const struct cgroup *a = first;
	const struct cgroup *b = second;
	return COMPARE(rank_of(a), rank_of(b)) ?: strcmp(a->path, b->path) ?: strcmp(a->folder, b->folder);
}

void cgroup_parse_mounts(char *text, cgroup_list *tops)
{
	cgroup_list_deinit(tops);
	for (char *rest = text; rest;)
		add_if_hierarchy(strsep(&rest, "\n"), tops);
	vec_sort(tops, compare_tops);
}

struct error *cgroup_hierarchies(cgroup_list *tops)
{
	scoped_free char *text = procfs_text(getpid(), "mountinfo");
	cgroup_parse_mounts(text, tops);
	return tops->count ? NULL
			   : error_new(ERROR_NOT_FOUND,
				       "no cgroups are mounted here; mount them with 'mount -t cgroup2 none "
				       "/sys/fs/cgroup', or give -p PID");
}

static char *joined(const char *top, const char *below)
{
	return *below ? xformat("%s/%s", strcmp(top, "/") ? top : "", below) : xstrdup(top);
}

struct cgroup cgroup_below(const struct cgroup *top, const char *below)
{
	return (struct cgroup){ joined(top->folder, below), joined(top->path, below),
				xstrdup_or_null(top->options) };
}

DEFINE_SCOPED(DIR, closedir)

void cgroup_add_children(const struct cgroup *cgroup, cgroup_list *children)
{
	scoped(closedir_at) DIR *folder = opendir(cgroup->folder);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			vec_push(children, cgroup_below(cgroup, entry->d_name));
	}
}

/* Returns what follows `top` in the path, or NULL if the path is not at or below it. */
static const char *part_below(const char *path, const char *top)
{
	if (strcmp(top, "/") != 0 && !skip_prefix(&path, top))
		return NULL;
	return *path == '/' ? path + 1 : *path ? NULL : path;
}

static bool find_folder(const cgroup_list *tops, const char *path, struct cgroup *cgroup)
{
	scoped_free char *folder = realpath(path, NULL);
	struct stat status;
	struct stat mounted;
	if (!folder || stat(folder, &status) || !S_ISDIR(status.st_mode))
		return false;
	vec_for_each(top, tops) {
		const char *below = part_below(folder, top->folder);
		if (below && !stat(top->folder, &mounted) && mounted.st_dev == status.st_dev) {
			*cgroup = cgroup_below(top, below);
			return true;
		}
	}
	return false;
}

static bool find_path(const cgroup_list *tops, const char *text, struct cgroup *cgroup)
{
	scoped_free char *path = xformat("/%s", text + strspn(text, "/"));
	vec_for_each(top, tops) {
		const char *below = part_below(path, top->path);
		scoped_free char *folder = below ? joined(top->folder, below) : NULL;
		if (folder && find_folder(tops, folder, cgroup))
			return true;
	}
	return false;
}

static struct error *read_processes(const struct cgroup *cgroup, pid_list *pids)
{
	scoped_free char *path = xformat("%s/cgroup.procs", cgroup->folder);
	scoped(buffer_deinit) struct buffer content = { 0 };
	TRY(file_read(path, &content));
	for (char *at = buffer_text(&content), *end;; at = end) {
		long pid = strtol(at, &end, 10);
		if (end == at)
			return NULL;
		vec_push(pids, (pid_t)pid);
	}
}

static struct error *check_readable(const struct cgroup *cgroup)
{
	scoped_vec pid_list pids = { 0 };
	struct error *error = read_processes(cgroup, &pids);
	if (error)
		return error_hint(error,
				  error->number == EOPNOTSUPP
					  ? "a threaded cgroup holds no processes, so name the one above it"
					  : "the cgroup is not yours to see; use sudo");
	/* The kernel lists as 0 a process that has no id in the reader's PID namespace. */
	vec_for_each(pid, &pids) {
		if (!*pid)
			return error_new(
				ERROR_DENIED,
				"%s holds processes outside Sonde's PID namespace; run Sonde on the host",
				cgroup->folder);
	}
	return NULL;
}

/* Whether a folder on the way is closed to this user, so that nobody can tell what lies behind it. */
static bool is_hidden(const cgroup_list *tops, const char *text)
{
	scoped_free char *folder = joined(tops->items->folder, text + strspn(text, "/"));
	return (access(text, F_OK) && errno == EACCES) || (access(folder, F_OK) && errno == EACCES);
}

struct error *cgroup_open(const char *text, struct cgroup *cgroup)
{
	scoped(cgroup_list_deinit) cgroup_list tops = { 0 };
	TRY(cgroup_hierarchies(&tops));
	if (*text && (find_folder(&tops, text, cgroup) || find_path(&tops, text, cgroup))) {
		struct error *error = check_readable(cgroup);
		if (error)
			cgroup_deinit(cgroup);
		return error;
	}
	if (is_hidden(&tops, text))
		return error_new(ERROR_DENIED, "the cgroup '%s' is not yours to see; use sudo", text);
	return error_new(ERROR_NOT_FOUND,
			 "there is no cgroup '%s'; give a folder under %s, or a path as in /proc/PID/cgroup",
			 text, tops.items->folder);
}

static bool is_hierarchy_of(const struct cgroup *cgroup, const char *controllers)
{
	if (!cgroup->options || !*controllers)
		return !cgroup->options && !*controllers;
	scoped_free char *first = xformat(",%.*s,", (int)strcspn(controllers, ","), controllers);
	return strstr(cgroup->options, first);
}

/* A line is "NUMBER:CONTROLLERS:PATH". */
bool cgroup_is_named_in(const struct cgroup *cgroup, char *text)
{
	for (char *rest = text; rest;) {
		char *line = strsep(&rest, "\n");
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && is_hierarchy_of(cgroup, controllers))
			return part_below(line, cgroup->path) && !part_below(line, "/..");
	}
	return false;
}

bool cgroup_has(const struct cgroup *cgroup, pid_t pid)
{
	scoped_free char *text = procfs_text(pid, "cgroup");
	return cgroup_is_named_in(cgroup, text);
}

void cgroup_add_processes(const struct cgroup *cgroup, pid_list *pids,
			  void (*visit)(void *context, const char *folder), void *context)
{
	scoped(cgroup_list_deinit) cgroup_list children = { 0 };
	if (visit)
		visit(context, cgroup->folder);
	error_drop(read_processes(cgroup, pids));
	cgroup_add_children(cgroup, &children);
	vec_for_each(child, &children)
		cgroup_add_processes(child, pids, visit, context);
}
