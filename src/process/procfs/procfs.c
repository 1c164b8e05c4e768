#include "process/procfs/procfs.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/file.h"

/* Of the flags in /proc/PID/stat. */
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

static void list_numbers(const char *path, pid_list *pids)
{
	pids->count = 0;
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		long number = strtol(entry->d_name, NULL, 10);
		if (number > 0)
			vec_push(pids, (pid_t)number);
	}
	closedir(folder);
}

void procfs_processes(pid_list *pids)
{
	list_numbers("/proc", pids);
}

void procfs_threads(pid_t pid, pid_list *tids)
{
	scoped_free char *path = xformat("/proc/%d/task", pid);
	list_numbers(path, tids);
}

static bool read_entry(pid_t tid, const char *name, struct buffer *content)
{
	scoped_free char *path = xformat("/proc/%d/task/%d/%s", tid, tid, name);
	return !error_drop(file_read(path, content));
}

char *procfs_text(pid_t tid, const char *name)
{
	scoped(buffer_deinit) struct buffer content = { 0 };
	return read_entry(tid, name, &content) ? buffer_take_text(&content) : xstrdup("");
}

char *procfs_program(pid_t tid)
{
	scoped_free char *link = xformat("/proc/%d/exe", tid);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));
	return xstrndup(path, (size_t)MAX(length, 0));
}

void procfs_add_children(pid_t tid, pid_list *pids)
{
	scoped_free char *text = procfs_text(tid, "children");
	char *at = text;
	for (long child; (child = strtol(at, &at, 10)) > 0;)
		vec_push(pids, (pid_t)child);
}

void procfs_add_all_children(pid_t pid, pid_list *pids)
{
	scoped_vec pid_list threads = { 0 };
	procfs_threads(pid, &threads);
	vec_for_each(tid, &threads)
		procfs_add_children(*tid, pids);
}

char *procfs_status(pid_t tid, const char *field)
{
	scoped_free char *text = procfs_text(tid, "status");
	scoped_free char *label = xformat("\n%s:", field);
	const char *at = strstr(text, label);
	if (!at)
		return NULL;
	at += strlen(label);
	at += strspn(at, " \t");
	return xstrndup(at, strcspn(at, "\n"));
}

long procfs_status_number(pid_t tid, const char *field, int index)
{
	scoped_free char *text = procfs_status(tid, field);
	long numbers[40];
	int count = 0;
	for (char *at = text, *end; at && count < (int)COUNT_OF(numbers); at = end) {
		numbers[count] = strtol(at, &end, 10);
		if (end == at)
			break;
		count++;
	}
	index += index < 0 ? count : 0;
	return index >= 0 && index < count ? numbers[index] : -1;
}

bool procfs_stat(pid_t tid, struct procfs_stat *stat)
{
	enum {
		PARENT_FIELD = 4,
		SESSION_FIELD = 6,
		FLAGS_FIELD = 9,
		START_TIME_FIELD = 22,
		CPU_FIELD = 39,
		EXIT_FIELD = 52
	};
	scoped_free char *text = procfs_text(tid, "stat");
	const char *name = strchr(text, '(');
	const char *at = name ? strrchr(name, ')') : NULL;
	if (!at || strlen(at) < 3)
		return false;
	*stat = (struct procfs_stat){ .state = at[2] };
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(at - name - 1), name + 1);
	at += 3;
	uint64_t fields[EXIT_FIELD + 1];
	for (int field = PARENT_FIELD; field <= EXIT_FIELD; field++) {
		char *end;
		fields[field] = strtoull(at, &end, 10);
		at = end;
	}
	stat->parent = (pid_t)fields[PARENT_FIELD];
	stat->session = (pid_t)fields[SESSION_FIELD];
	stat->is_kernel_worker = fields[FLAGS_FIELD] & (PF_IO_WORKER | PF_KTHREAD);
	stat->start_time = fields[START_TIME_FIELD];
	stat->cpu = (uint32_t)fields[CPU_FIELD];
	stat->exit_status = (int)fields[EXIT_FIELD];
	return true;
}

bool procfs_is_dead(const struct procfs_stat *stat)
{
	return stat->state == 'Z' || stat->state == 'X';
}

pid_t procfs_living_thread(pid_t tid)
{
	struct procfs_stat stat;
	if (!procfs_stat(tid, &stat) || stat.is_kernel_worker)
		return 0;
	if (!procfs_is_dead(&stat))
		return tid;
	scoped_vec pid_list threads = { 0 };
	procfs_threads(tid, &threads);
	vec_for_each(thread, &threads) {
		if (procfs_stat(*thread, &stat) && !procfs_is_dead(&stat) && !stat.is_kernel_worker)
			return *thread;
	}
	return 0;
}

uint64_t procfs_namespace(pid_t tid, const char *kind)
{
	scoped_free char *path = xformat("/proc/%d/ns/%s", tid, kind);
	struct stat file;
	return stat(path, &file) ? 0 : file.st_ino;
}

bool procfs_is_nested(pid_t tid)
{
	return procfs_status_number(tid, "NSpid", 1) > 0;
}

uint64_t procfs_auxiliary(pid_t tid, uint64_t type)
{
	scoped(buffer_deinit) struct buffer content = { 0 };
	if (!read_entry(tid, "auxv", &content))
		return 0;
	for (struct cursor cursor = cursor_over(content.bytes, content.size); cursor_left(&cursor);) {
		uint64_t found = cursor_unsigned(&cursor, sizeof(uint64_t));
		uint64_t value = cursor_unsigned(&cursor, sizeof(uint64_t));
		if (found == type)
			return value;
	}
	return 0;
}

struct error *procfs_gone(pid_t pid)
{
	return error_new(ERROR_GONE, "process %d has exited", pid);
}
