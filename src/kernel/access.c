#include "kernel/access.h"

#include <fcntl.h>

#include "kernel/access_group.h"
#include "kernel/access_request.h"

/* Exactly one of the two is set. */
struct kernel_access {
	struct direct *direct;
	struct remote *remote;
};

struct kernel_instance {
	struct kernel_access *access;
	uint32_t number;
};

static const char *chosen_group;

void group_choose(const char *name)
{
	chosen_group = name;
}

const char *group_chosen(void)
{
	return chosen_group;
}

static struct error *create_as(const char *group, struct kernel_access **access)
{
	scoped_free struct kernel_access *made = xalloc(1, sizeof(*made));
	scoped_error struct error *denial = direct_create(&made->direct);
	if (denial && denial->kind != ERROR_DENIED)
		return take(denial);
	scoped_error struct error *error = denial ? remote_create(group, &made->remote) : NULL;
	if (!error) {
		*access = take(made);
		return NULL;
	}
	if (error->kind != ERROR_NOT_FOUND)
		return take(error);
	if (!geteuid())
		return error_hint(take(denial), "mount it writable at /sys/kernel/tracing; in a container, "
						"have the host do that, or grant CAP_SYS_ADMIN");
	return error_hint(take(denial), "use sudo, or be in the group '%s' while root's daemon runs: %s",
			  group ?: TRACING_GROUP, error->message);
}

struct error *kernel_access_create(struct kernel_access **access)
{
	return create_as(chosen_group, access);
}

struct error *group_check(const char *name)
{
	scoped(kernel_access_destroy_at) struct kernel_access *access = NULL;
	return create_as(name, &access);
}

void kernel_access_destroy(struct kernel_access *access)
{
	direct_destroy_at(&access->direct);
	remote_destroy_at(&access->remote);
	free(access);
}

struct error *kernel_access_check(const struct kernel_access *access)
{
	return access->remote ? remote_check(access->remote) : NULL;
}

const char *kernel_access_group(const struct kernel_access *access)
{
	return access->remote ? remote_group(access->remote) : NULL;
}

void access_message_deinit(struct access_message *message)
{
	free(message->path);
	free(message->text);
	scoped_close_at(&message->descriptor);
}

static struct error *perform(struct kernel_access *access, const struct tracefs_request *request,
			     struct access_message *result)
{
	return access->direct ? direct_perform(access->direct, request, result)
			      : remote_perform(access->remote, request, result);
}

static struct error *ask(struct kernel_access *access, enum tracefs_request_kind kind, uint32_t number,
			 const char *path, struct access_message *result)
{
	return perform(access, &(struct tracefs_request){ kind, number, path, "", -1 }, result);
}

static struct error *tell(struct kernel_access *access, enum tracefs_request_kind kind, uint32_t number,
			  const char *path, const char *text)
{
	scoped(access_message_deinit) struct access_message result = ACCESS_MESSAGE_EMPTY;
	return perform(access, &(struct tracefs_request){ kind, number, path, text, -1 }, &result);
}

static struct error *read_text(struct kernel_access *access, enum tracefs_request_kind kind, uint32_t number,
			       const char *path, char **text)
{
	scoped(access_message_deinit) struct access_message result = ACCESS_MESSAGE_EMPTY;
	TRY(ask(access, kind, number, path, &result));
	*text = take(result.text);
	return NULL;
}

struct error *kernel_read(struct kernel_access *access, const char *path, char **text)
{
	return read_text(access, TRACEFS_READ, 0, path, text);
}

struct error *kernel_instance_create(struct kernel_access *access, struct kernel_instance **instance)
{
	scoped(access_message_deinit) struct access_message result = ACCESS_MESSAGE_EMPTY;
	TRY(ask(access, TRACEFS_CREATE_INSTANCE, 0, "", &result));
	*instance = xalloc(1, sizeof(**instance));
	**instance = (struct kernel_instance){ access, result.number };
	return NULL;
}

void kernel_instance_destroy(struct kernel_instance *instance)
{
	if (instance)
		error_drop(tell(instance->access, TRACEFS_DESTROY_INSTANCE, instance->number, "", ""));
	free(instance);
}

struct error *kernel_instance_read(struct kernel_instance *instance, const char *path, char **text)
{
	return read_text(instance->access, TRACEFS_READ_INSTANCE, instance->number, path, text);
}

struct error *kernel_instance_write(struct kernel_instance *instance, const char *path, const char *text)
{
	return tell(instance->access, TRACEFS_WRITE, instance->number, path, text);
}

struct error *kernel_instance_set(struct kernel_instance *instance, const char *event, const char *file,
				  const char *text)
{
	scoped_free char *path = xformat("events/%s/%s", event, file);
	return kernel_instance_write(instance, path, text);
}

struct error *kernel_instance_append(struct kernel_instance *instance, const char *path, const char *text)
{
	return tell(instance->access, TRACEFS_APPEND, instance->number, path, text);
}

struct error *kernel_instance_open(struct kernel_instance *instance, const char *path, int *descriptor)
{
	scoped(access_message_deinit) struct access_message result = ACCESS_MESSAGE_EMPTY;
	TRY(ask(instance->access, TRACEFS_OPEN, instance->number, path, &result));
	*descriptor = take_descriptor(&result.descriptor);
	return NULL;
}

struct error *kernel_offers(struct kernel_access *access, enum kernel_probe_kind kind)
{
	return tell(access, TRACEFS_OFFERS, kind, "", "");
}

struct error *kernel_probe_add(struct kernel_access *access, const struct kernel_line *line,
			       char event[KERNEL_EVENT_PATH_SIZE])
{
	scoped_close int file = -1;
	if (is_uprobe_kind(line->kind) && (file = open(line->file, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
		return error_system("cannot open %s", line->file);
	scoped(access_message_deinit) struct access_message result = ACCESS_MESSAGE_EMPTY;
	const struct tracefs_request request = { TRACEFS_ADD_PROBE, line->kind, line->place,
						 line->fetches ?: "", file };
	TRY(perform(access, &request, &result));
	snprintf(event, KERNEL_EVENT_PATH_SIZE, "%s", result.text);
	return NULL;
}

void kernel_probe_remove(struct kernel_access *access, const char *event)
{
	error_drop(tell(access, TRACEFS_REMOVE_PROBE, 0, event, ""));
}
