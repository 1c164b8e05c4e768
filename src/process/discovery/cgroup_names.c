/*
 * systemd and the container runtimes could be asked where a service's processes are, but their sockets need
 * rights, and each speaks a protocol of its own. All of them name a cgroup after what it holds, and keep that
 * name across a restart:
 *
 *   system.slice/NAME.service                               a unit of the system
 *   user.slice/user-1000.slice/user@1000.service/app.slice/NAME.service     a unit of a user
 *   docker/ID, system.slice/docker-ID.scope                 Docker, with either of its drivers
 *   machine.slice/libpod-ID.scope, libpod_parent/libpod-ID  podman
 *   kubepods/.../ID, .../cri-containerd-ID.scope, .../crio-ID.scope         Kubernetes
 */
#include "process/discovery/cgroup_names.h"

#include "base/file.h"
#include "base/nearest.h"
#include "base/text.h"

#define ID_LENGTH 64
#define HEX_DIGITS "0123456789abcdef"
#define MATCHES_NAMED 3

/* Whose manager runs a unit. A match of a lower kind hides the others. */
enum manager {
	MANAGER_PREFERRED, /* the system's for root, and the user's own for anybody else */
	MANAGER_SECOND,	   /* the other of those two */
	MANAGER_OF_OTHER_USER,
};

struct search {
	const char *wanted;
	struct nearest nearest;
	cgroup_list matches;
	enum manager manager; /* of the matches */
};

static void search_deinit(struct search *search)
{
	nearest_deinit(&search->nearest);
	cgroup_list_deinit(&search->matches);
}

static bool ends_with(const char *text, const char *suffix)
{
	return strlen(text) >= strlen(suffix) && !strcmp(text + strlen(text) - strlen(suffix), suffix);
}

static void add_match(struct search *search, const struct cgroup *cgroup, enum manager manager)
{
	if (search->matches.count && manager > search->manager)
		return;
	if (manager < search->manager)
		cgroup_list_deinit(&search->matches);
	search->manager = manager;
	vec_push(&search->matches, cgroup_below(cgroup, ""));
}

static enum manager manager_of_user(const char *number)
{
	if (strtoul(number, NULL, 10) != geteuid())
		return MANAGER_OF_OTHER_USER;
	return geteuid() ? MANAGER_PREFERRED : MANAGER_SECOND;
}

/* Units lie in slices. What lies in any other unit, such as a container with its own systemd, is its own. */
static void search_units(struct search *search, const struct cgroup *parent, enum manager manager)
{
	scoped(cgroup_list_deinit) cgroup_list children = { 0 };
	cgroup_add_children(parent, &children);
	vec_for_each(child, &children) {
		const char *name = path_base_name(child->folder);
		/* systemd puts this before a name that could be taken for a controller's file. */
		skip_prefix(&name, "_");
		nearest_offer(&search->nearest, name);
		if (!strcmp(name, search->wanted))
			add_match(search, child, manager);
		else if (ends_with(name, ".slice"))
			search_units(search, child, manager);
		else if (skip_prefix(&name, "user@"))
			search_units(search, child, manager_of_user(name));
	}
}

/* Returns where the container's id begins in a cgroup's name, or NULL. conmon only watches a container. */
static const char *id_in(const char *name)
{
	size_t length = strlen(name) - (ends_with(name, ".scope") ? strlen(".scope") : 0);
	if (length < ID_LENGTH || strstr(name, "conmon-"))
		return NULL;
	const char *id = name + length - ID_LENGTH;
	return strspn(id, HEX_DIGITS) == ID_LENGTH && (id == name || strchr("-:", id[-1])) ? id : NULL;
}

static void search_containers(struct search *search, const struct cgroup *parent)
{
	scoped(cgroup_list_deinit) cgroup_list children = { 0 };
	cgroup_add_children(parent, &children);
	vec_for_each(child, &children) {
		const char *id = id_in(path_base_name(child->folder));
		if (id && starts_with(id, search->wanted))
			add_match(search, child, MANAGER_PREFERRED);
		else
			search_containers(search, child);
	}
}

static struct error *take_only_match(struct search *search, const char *cure, struct cgroup *found)
{
	if (search->matches.count == 1)
		return cgroup_open(search->matches.items->folder, found);
	scoped(buffer_deinit) struct buffer names = { 0 };
	for (size_t i = 0; i < MIN(search->matches.count, MATCHES_NAMED); i++)
		buffer_format(&names, "%s%s", i ? ", " : "", search->matches.items[i].path);
	return error_new(ERROR_USAGE, "'%s' fits %zu cgroups: %s%s; %s", search->wanted,
			 search->matches.count, buffer_text(&names),
			 search->matches.count > MATCHES_NAMED ? ", ..." : "", cure);
}

/* Only these kinds of unit have processes. */
static bool has_unit_suffix(const char *name)
{
	static const char *const suffixes[] = {
		".service", ".scope", ".slice", ".socket", ".mount", ".swap"
	};
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		if (ends_with(name, suffixes[i]))
			return true;
	}
	return false;
}

static struct error *find_unit(const cgroup_list *tops, const char *text, struct cgroup *found)
{
	scoped_free char *name = xformat("%s%s", text, has_unit_suffix(text) ? "" : ".service");
	scoped(search_deinit) struct search search = { name, .nearest.wanted = name };
	vec_for_each(top, tops) {
		search_units(&search, top, geteuid() ? MANAGER_SECOND : MANAGER_PREFERRED);
		if (search.matches.count)
			return take_only_match(&search, "give one of them to --cgroup", found);
	}
	return nearest_hint(&search.nearest,
			    error_new(ERROR_NOT_FOUND,
				      "the unit '%s' has no cgroup, so it is not running; start it first",
				      name));
}

static struct error *find_container(const cgroup_list *tops, const char *text, struct cgroup *found)
{
	/* kubectl shows an id as containerd://ID. */
	const char *id = strstr(text, "://") ? strstr(text, "://") + strlen("://") : text;
	if (!*id || id[strspn(id, HEX_DIGITS)] || strlen(id) > ID_LENGTH)
		return error_new(
			ERROR_USAGE,
			"'%s' is not a container's id, and only its runtime knows its name; 'docker ps', "
			"'podman ps' or 'crictl ps' shows the id",
			text);
	scoped(search_deinit) struct search search = { .wanted = id };
	vec_for_each(top, tops) {
		search_containers(&search, top);
		if (search.matches.count)
			return take_only_match(&search, "give more of the id", found);
	}
	return error_new(
		ERROR_NOT_FOUND,
		"no cgroup has the container id '%s', so it is not running here; start it first, or name "
		"its cgroup with --cgroup",
		id);
}

struct error *cgroup_find(enum cgroup_naming naming, const char *text, cgroup_list *found)
{
	scoped(cgroup_list_deinit) cgroup_list tops = { 0 };
	struct cgroup cgroup = { 0 };
	TRY(cgroup_hierarchies(&tops));
	TRY(naming == CGROUP_BY_UNIT	    ? find_unit(&tops, text, &cgroup)
	    : naming == CGROUP_BY_CONTAINER ? find_container(&tops, text, &cgroup)
					    : cgroup_open(text, &cgroup));
	vec_push(found, cgroup);
	return NULL;
}
