/*
 * The kernel does not tell a daemon when a process of interest starts, so it polls every process each 750 ms.
 * That must be cheap: the usual check is one stat() of the executable, and only a process that is new, or has
 * run another program, is examined further. A traced process reports its own exec, and is checked only now
 * and then. This finds candidates; hooks/rules.c decides which rules they get.
 */
#include "process/discovery/discovery.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"
#include "model/registry.h"
#include "process/discovery/members.h"
#include "process/following/follow.h"
#include "process/hooks/rules.h"
#include "process/hooks/update.h"
#include "process/ptrace/sandbox.h"
#include "process/state/attributes.h"

/* An untraced process gives no sign when it loads a library, so --all-processes examines each again. */
#define ROUNDS_BETWEEN_FULL_CHECKS 7

/* In place of a hash_file(), which is odd. */
#define NO_PROGRAM 2

/* The programs, processes and libraries that the active rules could apply to. */
struct interests {
	struct map programs; /* by the hash of a file's identity, of its path or of its name */
	struct map pids;
	struct map vpids;
	struct map services; /* from a mark to a struct process_set */
	VEC(const char *) libraries;
	/* How the folders of this daemon's registries end, if tracepoints need backtraces; else empty. */
	char registries[REGISTRY_FOLDER_SIZE];
	bool has_users; /* or groups, which a process can change with no sign */
};

static void interests_deinit(struct interests *interests)
{
	map_deinit(&interests->programs);
	map_deinit(&interests->pids);
	map_deinit(&interests->vpids);
	map_deinit(&interests->services);
	vec_deinit(&interests->libraries);
}

static uint64_t hash_file(const struct stat *file)
{
	return hash_number(file->st_dev, file->st_ino) | 1;
}

static void add_ids(struct map *ids, const struct id_set *set)
{
	for (size_t i = 0; set->is_limited && i < set->count; i++)
		map_put(ids, (uint64_t)set->ids[i], true);
}

static void name_registries(struct interests *interests)
{
	char folder[REGISTRY_FOLDER_SIZE];
	registry_folder(folder, 0);
	snprintf(interests->registries, sizeof(interests->registries), "%.20s/" REGISTRY_PROGRAM_PREFIX,
		 strrchr(folder, '-'));
}

static void gather_interests(const struct probing *probing, struct interests *interests)
{
	vec_for_each(rule, &probing->rules) {
		const struct probe_rule *given = rule->given;
		const char *object = given->probe->object;
		struct stat file;
		if (!given->is_active)
			continue;
		for (int attribute = ATTRIBUTE_UID; attribute < ATTRIBUTE_COUNT; attribute++)
			interests->has_users |= given->selection.sets[attribute].is_limited;
		add_ids(&interests->pids, &given->selection.sets[ATTRIBUTE_PID]);
		add_ids(&interests->vpids, &given->selection.sets[ATTRIBUTE_VPID]);
		if (rule_walks_tracepoints(given) && !selection_names_processes(&given->selection))
			name_registries(interests);
		struct process_set *service = given->selection.services[0];
		if (service)
			map_put(&interests->services, process_set_mark(service), (uintptr_t)service);
		if (!object || selection_names_processes(&given->selection))
			continue;
		if (given->selection.all_processes &&
		    (!interests->libraries.count || strcmp(*vec_last(&interests->libraries), object) != 0))
			vec_push(&interests->libraries, object);
		if (map_get(&interests->programs, hash_text(0, object)))
			continue;
		map_put(&interests->programs, hash_text(0, object), true);
		if (strchr(object, '/') && !stat(object, &file))
			map_put(&interests->programs, hash_file(&file), true);
	}
}

/* A library's file name usually begins with its soname. */
static bool may_be_library(const struct mapping *mapping, const char *object)
{
	struct stat file;
	if (!strchr(object, '/'))
		return !strncmp(path_base_name(mapping->path), object, strlen(object));
	return !strcmp(mapping->path, object) || (!stat(object, &file) && file.st_ino == mapping->inode);
}

static bool has_mapping_of_interest(const struct interests *interests, const struct maps *maps)
{
	vec_for_each(mapping, &maps->list) {
		if (*interests->registries && starts_with(mapping->path, REGISTRY_PARENT "/") &&
		    strstr(mapping->path, interests->registries))
			return true;
		if (!mapping->is_executable || !mapping->inode)
			continue;
		vec_for_each(library, &interests->libraries) {
			if (may_be_library(mapping, *library))
				return true;
		}
	}
	return false;
}

static bool is_in_any_tree(const struct interests *interests, pid_t pid)
{
	map_for_each(entry, &interests->services) {
		struct process_set *service = (struct process_set *)entry->value;
		if (!process_set_cgroups(service)->count && process_set_has(service, pid))
			return true;
	}
	return false;
}

static bool is_of_interest(const struct probing *probing, const struct interests *interests, pid_t pid,
			   uint64_t program)
{
	pid_t tid = program == NO_PROGRAM ? procfs_living_thread(pid) : pid;
	if (!tid)
		return map_get(&interests->pids, (uint64_t)pid);
	scoped_free char *path = procfs_program(tid);
	scoped(maps_deinit) struct maps maps = { 0 };
	char *mark = strstr(path, " (deleted)");
	if (mark)
		*mark = 0;
	if (map_get(&interests->programs, program) || map_get(&interests->programs, hash_text(0, path)) ||
	    map_get(&interests->programs, hash_text(0, path_base_name(path))) ||
	    map_get(&interests->pids, (uint64_t)pid) || is_in_any_tree(interests, pid) ||
	    (interests->vpids.count &&
	     map_get(&interests->vpids, (uint64_t)procfs_status_number(pid, "NStgid", -1))))
		return true;
	if ((!probing->has_injected_any && !interests->libraries.count && !*interests->registries) ||
	    error_drop(maps_read(tid, &maps)))
		return false;
	return control_page_is_mapped(&probing->control_page, &maps) ||
	       has_mapping_of_interest(interests, &maps);
}

/* The rules that name the process learn why it cannot even be opened. */
static void report_failure(struct probing *probing, pid_t pid, const struct error *error)
{
	struct procfs_stat stat = { 0 };
	if (error->kind == ERROR_GONE || !procfs_stat(pid, &stat))
		return;
	probing_notice(probing, "%s", error->message);
	scoped_free char *link = xformat("/proc/%d/exe", pid);
	scoped_free char *program = realpath(link, NULL);
	struct attributes attributes = { .pid = pid, .tid = pid };
	vec_for_each(rule, &probing->rules) {
		struct probe_rule *given = rule->given;
		const struct id_set *pids = &given->selection.sets[ATTRIBUTE_PID];
		const struct id_set *named = pids->is_limited ? pids : &given->selection.sets[ATTRIBUTE_VPID];
		const char *object = given->probe->object;
		bool is_meant = given->selection.services[0] ? selection_takes(&given->selection, &attributes)
				: named->is_limited
					? id_set_has(named, pid)
					: program && object &&
						  !strcmp(path_base_name(program), path_base_name(object));
		if (!given->is_active || !is_meant)
			continue;
		given->report(given, &(struct rule_report){ pid, &stat, 0, error->message, false });
		/* Tracepoints are recorded without patching, so they have no gap. */
		if (given->use != PROBE_ON_EVENTS)
			given->note_gap(given, error->message);
	}
}

static struct error *attach_and_note(struct update *update)
{
	TRY(update_attach(update));
	if (update->rules.count && ledger_is_ours(&update->target))
		map_put(&update->probing->announcing, (uint64_t)update->target.pid, ANNOUNCES_EXEC);
	return NULL;
}

/* Returns a hash of the process's executable. A traced process can fail to report an exec, and its pid can be
 * reused, so every few rounds it is checked too. */
static uint64_t program_of(struct probing *probing, pid_t pid)
{
	char link[32];
	struct stat file;
	uint64_t known = map_get(&probing->programs, (uint64_t)pid);
	bool announces = map_get(&probing->announcing, (uint64_t)pid) == ANNOUNCES_EXEC;
	if (known && announces && probing->rounds % ROUNDS_BETWEEN_FULL_CHECKS)
		return known;
	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	/* This fails if the first thread has ended, and for another user's process. */
	uint64_t program = stat(link, &file) ? NO_PROGRAM : hash_file(&file);
	if (announces && program != known)
		map_put(&probing->announcing, (uint64_t)pid, MAY_EXEC_UNSEEN);
	return program;
}

static void keep_announcing(struct probing *probing, const pid_list *pids)
{
	struct map kept = { 0 };
	vec_for_each(pid, pids) {
		if (map_get(&probing->announcing, (uint64_t)*pid) == ANNOUNCES_EXEC)
			map_put(&kept, (uint64_t)*pid, ANNOUNCES_EXEC);
	}
	map_deinit(&probing->announcing);
	probing->announcing = kept;
}

/* Returns whether any process was updated. */
static bool discover_once(struct probing *probing, const struct interests *interests, bool checks_all)
{
	struct update initial = { .probing = probing, .cause = ON_ATTACH };
	scoped_vec pid_list pids = { 0 };
	struct map programs = { 0 };
	struct map failed = { 0 };
	bool retries = probing->rounds % ROUNDS_BETWEEN_FULL_CHECKS == 0;
	bool has_updated = false;
	procfs_processes(&pids);
	keep_announcing(probing, &pids);
	pid_t self = getpid();
	vec_for_each(pid, &pids) {
		uint64_t program = program_of(probing, *pid);
		map_put(&programs, (uint64_t)*pid, program);
		bool has_failed = map_get(&probing->failed, (uint64_t)*pid);
		bool is_due = checks_all || map_get(&probing->programs, (uint64_t)*pid) != program ||
			      (has_failed && retries);
		if (has_failed && !is_due)
			map_put(&failed, (uint64_t)*pid, true);
		if (*pid == self || !is_due || !is_of_interest(probing, interests, *pid, program))
			continue;
		scoped_error struct error *error = update_with_retries(&initial, *pid, attach_and_note);
		if (error)
			report_failure(probing, *pid, error);
		/* A debugger or another Sonde may let go of it. */
		if (error && error->kind == ERROR_DENIED)
			map_put(&failed, (uint64_t)*pid, true);
		has_updated = true;
		follow_requests(probing, false);
		probing_trim_objects(probing);
	}
	map_deinit(&probing->programs);
	probing->programs = programs;
	map_deinit(&probing->failed);
	probing->failed = failed;
	return has_updated;
}

void probing_discover(struct probing *probing, bool rules_changed)
{
	scoped(interests_deinit) struct interests interests = { 0 };
	gather_interests(probing, &interests);
	if (!rules_changed && !probing->failed.count && !interests.programs.count && !interests.pids.count &&
	    !interests.vpids.count && !interests.services.count)
		return;
	bool checks_again = ++probing->rounds % ROUNDS_BETWEEN_FULL_CHECKS == 0 &&
			    (interests.libraries.count || interests.has_users);
	if (rules_changed)
		map_deinit(&probing->announcing);
	/* A child that was forked meanwhile has its parent's old patches. */
	if (discover_once(probing, &interests, rules_changed || checks_again) && rules_changed)
		discover_once(probing, &interests, false);
	map_for_each(service, &interests.services) {
		if (rules_changed)
			error_drop(probing_attach_members(probing, (struct process_set *)service->value));
	}
}

void probing_attach_starting(struct probing *probing, pid_t pid, const bool *gave_up)
{
	struct attributes attributes = { .pid = pid, .tid = pid };
	bool is_wanted = false;
	vec_for_each(rule, &probing->rules) {
		const struct probe_rule *given = rule->given;
		is_wanted |= given->is_active &&
			     (given->use != PROBE_ON_EVENTS || rule_walks_stacks(given)) &&
			     selection_takes(&given->selection, &attributes);
	}
	struct update initial = {
		.probing = probing, .cause = ON_ATTACH, .is_launched = true, .gave_up = gave_up
	};
	scoped_error struct error *error =
		is_wanted ? update_with_retries(&initial, pid, update_attach) : NULL;
	if (error)
		report_failure(probing, pid, error);
}

static struct error *restore_if_orphaned(struct update *update)
{
	TRY(ledger_check_owner(&update->target));
	return update->target.runtime_base ? update_restore(update) : NULL;
}

void probing_clean_up(struct probing *probing)
{
	scoped_vec pid_list pids = { 0 };
	scoped(maps_deinit) struct maps maps = { 0 };
	procfs_processes(&pids);
	vec_for_each(pid, &pids) {
		if (*pid != getpid() && !error_drop(maps_read(procfs_living_thread(*pid), &maps)) &&
		    memmem(maps.text.bytes, maps.text.size, probing->control_page.name,
			   strlen(probing->control_page.name)))
			error_report(update_with_retries(&(struct update){ .probing = probing }, *pid,
							 restore_if_orphaned));
	}
}

struct adoption {
	struct probing *probing;
	pid_t pid;
	void (*release)(void *context);
	void *context;
};

static struct error *adopt(void *context)
{
	const struct adoption *adoption = context;
	scoped(update_deinit) struct update update = { .probing = adoption->probing,
						       .is_launched = true,
						       .target = TARGET_INIT };
	scoped(target_deinit) struct target before = TARGET_INIT;
	struct tracee thread;
	TRY(target_open(adoption->pid, true, &before));
	TRY(ledger_check_owner(&before));
	/* A traced process posts its exec in the mailbox, where it would wait for this very session. */
	if (ledger_is_ours(&before)) {
		before.ledger.is_launched = true;
		TRY(ledger_save(&before));
		adoption->release(adoption->context);
		return NULL;
	}
	TRY(sandbox_judge(&before, false, &update.inherited_forbidden));
	TRY(sandbox_check_essentials(adoption->pid, update.inherited_forbidden));
	TRY(tracee_stop(adoption->pid, SECOND, &thread));
	adoption->release(adoption->context);
	struct error *error = follow_exec(&update, &thread, false);
	if (error && error->kind == ERROR_GONE)
		error_destroy(take(error));
	return error;
}

struct error *probing_adopt(struct probing *probing, pid_t pid, void (*release)(void *context), void *context)
{
	return ptrace_session_run(adopt, &(struct adoption){ probing, pid, release, context });
}
