#include "process/discovery/inspection.h"

#include <string.h>

#include "base/file.h"
#include "base/nearest.h"
#include "base/text.h"
#include "process/inject/direct_reads.h"

struct process_inspection {
	struct target target;
	struct object_cache cache;
	struct modules modules;
};

static void add_once(pid_list *pids, pid_t pid)
{
	vec_for_each(known, pids) {
		if (*known == pid)
			return;
	}
	vec_push(pids, pid);
}

/* The kernel cuts a name to 15 bytes, and a program can change it, so the file's name counts too. */
static bool has_name(pid_t pid, const struct procfs_stat *stat, const char *name)
{
	scoped_free char *path = procfs_program(pid);
	return !strcmp(stat->name, name) || !strcmp(path_base_name(path), name);
}

static struct error *find_by_name(const char *name, pid_list *pids)
{
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	scoped_vec pid_list all = { 0 };
	bool found = false;
	procfs_processes(&all);
	vec_for_each(pid, &all) {
		struct procfs_stat stat;
		if (*pid == getpid() || !procfs_stat(*pid, &stat) || stat.is_kernel_worker ||
		    procfs_is_dead(&stat))
			continue;
		nearest_offer(&nearest, stat.name);
		if (has_name(*pid, &stat, name)) {
			add_once(pids, *pid);
			found = true;
		}
	}
	return found ? NULL
		     : nearest_hint(&nearest,
				    error_new(ERROR_NOT_FOUND, "there is no process named '%s'", name));
}

static struct error *find_by_number(const char *digits, pid_list *pids)
{
	long number = strtol(digits, NULL, 10);
	long pid = number > 0 && number <= INT32_MAX ? procfs_status_number((pid_t)number, "Tgid", 0) : -1;
	if (pid < 0)
		return error_new(ERROR_NOT_FOUND,
				 "there is no such process: %s; 'ps' lists them, and -p also takes a name",
				 digits);
	if (pid == getpid())
		return error_new(ERROR_USAGE, "process %s is Sonde itself; name another", digits);
	add_once(pids, (pid_t)pid);
	return NULL;
}

/* Of several, one that has ended is only worth a notice. */
struct error *process_find(const char *text, pid_list *pids)
{
	scoped(string_list_deinit) string_list ended = { 0 };
	scoped_error struct error *absence = NULL;
	scoped_free char *copy = xstrdup(text);
	char *rest = copy;
	for (char *item; (item = strsep(&rest, ","));) {
		item += strspn(item, " ");
		if (!*item)
			return error_new(ERROR_USAGE,
					 "'%s' lacks a process; write it like -p 4242,4243 or -p nginx",
					 text);
		bool is_name = item[strspn(item, "0123456789")];
		scoped_error struct error *error =
			is_name ? find_by_name(item, pids) : find_by_number(item, pids);
		if (error && (is_name || error->kind != ERROR_NOT_FOUND))
			return take(error);
		if (error)
			vec_push(&ended, xstrdup(item));
		absence = absence ?: take(error);
	}
	if (!pids->count)
		return take(absence);
	vec_for_each(number, &ended)
		say("process %s has exited", *number);
	return NULL;
}

static struct error *read_choice(void *context, struct object *object, uint64_t resolver, uint64_t *chosen)
{
	const struct process_inspection *inspection = context;
	const struct module *module = modules_with(&inspection->modules, object);
	uint64_t implementation;
	if (!module_is_relocated(module, &inspection->target, true) ||
	    !module_read_ifunc(module, &inspection->target, resolver, &implementation))
		return error_new(
			ERROR_UNSUPPORTED,
			"only the process can tell which implementation it uses, which a recording asks it");
	return module_own_choice(module, implementation, chosen);
}

struct error *process_inspection_create(pid_t pid, struct resolve_scope *scope,
					struct process_inspection **created)
{
	scoped(process_inspection_destroy_at) struct process_inspection *inspection =
		xalloc(1, sizeof(*inspection));
	inspection->target = (struct target)TARGET_INIT;
	TRY(target_open(pid, false, &inspection->target));
	TRY(modules_find(&inspection->target, &inspection->cache, &inspection->modules));
	scope->objects = inspection->modules.objects.items;
	scope->object_count = inspection->modules.objects.count;
	scope->choose_ifunc = read_choice;
	scope->context = inspection;
	*created = take(inspection);
	return NULL;
}

char *process_inspection_fallbacks(const struct process_inspection *inspection)
{
	uint32_t fallbacks = direct_reads_check_code(&inspection->target, &inspection->modules) |
			     direct_reads_check_files(&inspection->target);
	return fallbacks ? direct_reads_explain(fallbacks) : NULL;
}

void process_inspection_destroy(struct process_inspection *inspection)
{
	modules_deinit(&inspection->modules);
	object_cache_deinit(&inspection->cache);
	target_deinit(&inspection->target);
	free(inspection);
}
