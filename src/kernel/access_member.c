/*
 * Root's daemon acts on tracefs for users whom it does not fully trust. direct_perform() already keeps a
 * caller to listed files, and to its own instances and probes. This adds what only a member is kept from: too
 * much memory or too many probes, the events of others' probes, and uprobes on others' files.
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/lock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/vec.h"
#include "kernel/access_group.h"
#include "kernel/access_wire.h"

#define INSTANCE_LIMIT 64
/* For all members together: the kernel has 65,535 ids for events. */
#define PROBE_LIMIT 16384
/* Of the machine's memory, all members' buffers together may take this part. */
#define MEMORY_DIVISOR 4
/* What the kernel gives a new instance, for each CPU. */
#define FIRST_BUFFER_KB 1408
/* What an instance takes beside its buffers; mostly its files. */
#define INSTANCE_SIZE (8 << 20)
#define LINGER_MS 1000

struct charge {
	uint32_t instance;
	uint64_t bytes;
};

struct member {
	struct direct *direct;
	uid_t user;
	size_t probe_count;
	VEC(struct charge) charges;
};

static pthread_mutex_t budget_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t budget_spent;
static _Atomic size_t probes_of_all;

static uint64_t size_of_instance(uint64_t kilobytes_per_cpu)
{
	return INSTANCE_SIZE +
	       MIN(kilobytes_per_cpu, UINT32_MAX) * 1024 * (uint64_t)sysconf(_SC_NPROCESSORS_CONF);
}

static struct error *set_charge(struct charge *charge, uint64_t bytes)
{
	uint64_t budget = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() / MEMORY_DIVISOR;
	scoped_lock(&budget_lock);
	uint64_t others = budget_spent - charge->bytes;
	if (bytes > charge->bytes && others + bytes > budget)
		return error_new(ERROR_DENIED,
				 "the tracing group's buffers may take %" PRIu64 "M in all, and %" PRIu64
				 "M are in use; ask for smaller ones, or use sudo",
				 budget >> 20, others >> 20);
	budget_spent = others + bytes;
	charge->bytes = bytes;
	return NULL;
}

static struct charge *charge_of(struct member *member, uint32_t instance)
{
	vec_for_each(charge, &member->charges) {
		if (charge->instance == instance)
			return charge;
	}
	return NULL;
}

/* The events that were made while the system runs, by anyone but this member, as " GROUP/NAME ". */
static struct error *list_events_of_others(const struct member *member, char **others)
{
	scoped(access_message_deinit) struct access_message listed = ACCESS_MESSAGE_EMPTY;
	scoped(buffer_deinit) struct buffer events = { 0 };
	scoped_error struct error *error = direct_perform(
		member->direct, &(struct tracefs_request){ TRACEFS_READ, 0, "dynamic_events", "", -1 },
		&listed);
	/* A kernel that can make no such events lacks the file. */
	if (error && error->number != ENOENT)
		return error_prefix(take(error), "root's daemon cannot tell whose the kernel's probes are");
	for (char *rest = listed.text, *line; (line = strsep(&rest, "\n"));) {
		const char *event = strchr(strsep(&line, " \t"), ':');
		if (event && !direct_owns(member->direct, event + 1))
			buffer_format(&events, " %s ", event + 1);
	}
	*others = buffer_take_text(&events);
	return NULL;
}

/* `name` begins with GROUP, `separator` and NAME. */
static bool is_among(const char *events, const char *name, const char *separator)
{
	int group = (int)strcspn(name, separator);
	const char *event = name + group + (name[group] != 0);
	scoped_free char *wanted = xformat(" %.*s/%.*s ", group, name, (int)strcspn(event, "/"), event);
	return strstr(events, wanted);
}

/* A member may not use another's event, since its owner could then not remove it. */
static struct error *check_event(const struct member *member, const char *name, const char *separator)
{
	scoped_free char *others = NULL;
	TRY(list_events_of_others(member, &others));
	if (is_among(others, name, separator))
		return error_new(ERROR_DENIED, "%.200s belongs to another's probe; make one of your own",
				 name);
	return NULL;
}

static struct error *list_events(const struct member *member, const struct tracefs_request *request,
				 struct access_message *result)
{
	TRY(direct_perform(member->direct, request, result));
	scoped_free char *all = take(result->text);
	scoped_free char *others = NULL;
	TRY(list_events_of_others(member, &others));
	scoped(buffer_deinit) struct buffer usable = { 0 };
	for (char *rest = all, *line; (line = strsep(&rest, "\n"));) {
		if (*line && !is_among(others, line, ":"))
			buffer_format(&usable, "%s\n", line);
	}
	result->text = buffer_take_text(&usable);
	return NULL;
}

static struct error *create_instance(struct member *member, const struct tracefs_request *request,
				     struct access_message *result)
{
	if (member->charges.count == INSTANCE_LIMIT)
		return error_new(ERROR_DENIED,
				 "a member of the tracing group can have %d kernel channels at most",
				 INSTANCE_LIMIT);
	struct charge charge = { 0 };
	TRY(set_charge(&charge, size_of_instance(FIRST_BUFFER_KB)));
	struct error *error = direct_perform(member->direct, request, result);
	charge.instance = result->number;
	if (error)
		error_drop(set_charge(&charge, 0));
	else
		vec_push(&member->charges, charge);
	return error;
}

static struct error *destroy_instance(struct member *member, const struct tracefs_request *request,
				      struct access_message *result)
{
	TRY(direct_perform(member->direct, request, result));
	struct charge *charge = charge_of(member, request->number);
	if (charge) {
		error_drop(set_charge(charge, 0));
		*charge = member->charges.items[--member->charges.count];
	}
	return NULL;
}

/* Growth is charged before the write, and a smaller size only once the kernel has accepted it. */
static struct error *resize(const struct member *member, struct charge *charge,
			    const struct tracefs_request *request, struct access_message *result)
{
	uint64_t kilobytes;
	scoped_free char *digits = xstrndup(request->text, strcspn(request->text, "\n"));
	TRY(parse_count(digits, &kilobytes));
	uint64_t before = charge->bytes;
	TRY(set_charge(charge, MAX(before, size_of_instance(kilobytes))));
	struct error *error = direct_perform(member->direct, request, result);
	error_drop(set_charge(charge, error ? before : size_of_instance(kilobytes)));
	return error;
}

static struct error *write_file(struct member *member, const struct tracefs_request *request,
				struct access_message *result)
{
	TRY(tracefs_check_path(request->kind, request->path));
	struct charge *charge = charge_of(member, request->number);
	if (!charge)
		return error_new(ERROR_NOT_FOUND, "this connection has no instance %u", request->number);
	if (!strcmp(request->path, "buffer_size_kb"))
		return resize(member, charge, request, result);
	if (starts_with(request->path, "events/"))
		TRY(check_event(member, request->path + strlen("events/"), "/"));
	return direct_perform(member->direct, request, result);
}

/*
 * The kernel cannot tell whether a uprobe is at the start of an instruction, and puts it in every process
 * that maps the file. One who owns the file could rewrite it anyway.
 */
static struct error *check_probe(const struct member *member, const struct tracefs_request *request)
{
	if (probes_of_all >= PROBE_LIMIT)
		return error_new(ERROR_DENIED,
				 "the tracing group can have %d kernel probes in all; end some, or use sudo",
				 PROBE_LIMIT);
	struct stat file;
	if (is_uprobe_kind(request->number) &&
	    (fstat(request->descriptor, &file) || file.st_uid != member->user))
		return error_new(
			ERROR_DENIED,
			"a member of the tracing group may put a uprobe only on a file of their own, "
			"since it changes every process that runs the file; probe a copy, use --probe, "
			"or use sudo");
	return request->number == KERNEL_EVENT_PROBE ? check_event(member, request->path, ".") : NULL;
}

static struct error *perform(struct member *member, const struct tracefs_request *request,
			     struct access_message *result)
{
	if (request->kind == TRACEFS_CREATE_INSTANCE)
		return create_instance(member, request, result);
	if (request->kind == TRACEFS_DESTROY_INSTANCE)
		return destroy_instance(member, request, result);
	if (!strcmp(request->path, "available_events") &&
	    (request->kind == TRACEFS_READ || request->kind == TRACEFS_READ_INSTANCE))
		return list_events(member, request, result);
	if (request->kind == TRACEFS_WRITE || request->kind == TRACEFS_APPEND)
		return write_file(member, request, result);
	if (request->kind == TRACEFS_ADD_PROBE)
		TRY(check_probe(member, request));
	TRY(direct_perform(member->direct, request, result));
	int added = (request->kind == TRACEFS_ADD_PROBE) - (request->kind == TRACEFS_REMOVE_PROBE);
	member->probe_count += (size_t)added;
	probes_of_all += (size_t)added;
	return NULL;
}

/* Returns whether the connection can go on. */
static bool serve_request(struct member *member, int socket)
{
	scoped(access_message_deinit) struct access_message message = ACCESS_MESSAGE_EMPTY;
	scoped(access_message_deinit) struct access_message result = ACCESS_MESSAGE_EMPTY;
	scoped_error struct error *error = access_receive(socket, ACCESS_REQUEST_LIMIT, &message);
	bool goes_on = !error;
	const struct tracefs_request request = {
		(enum tracefs_request_kind)MIN(message.kind, (uint32_t)TRACEFS_REQUEST_KINDS), message.number,
		message.path, message.text, message.descriptor
	};
	if (goes_on)
		error = perform(member, &request, &result);
	if (!goes_on && error->kind == ERROR_GONE)
		return false;
	return !error_drop(access_answer(socket, error, &result)) && goes_on;
}

void group_serve_member(int socket, const char *group, uid_t user, int must_end)
{
	struct member member = { .user = user };
	scoped_error struct error *error = direct_create(&member.direct);
	error_prefix(error, "in root's daemon");
	error_drop(access_answer(socket, error,
				 &(struct access_message){ .text = (char *)group, .descriptor = -1 }));
	if (error)
		return;
	while (serve_request(&member, socket))
		continue;
	/* An instance stays, idle and still charged, while the member keeps its descriptors. */
	while (!direct_clear(member.direct)) {
		shutdown(socket, SHUT_RDWR);
		if (poll(&(struct pollfd){ must_end, POLLIN, 0 }, 1, LINGER_MS))
			break;
	}
	direct_destroy(member.direct);
	vec_for_each(charge, &member.charges)
		error_drop(set_charge(charge, 0));
	vec_deinit(&member.charges);
	probes_of_all -= member.probe_count;
}
