/* Performs requests to tracefs with this process's own rights. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/lock.h"
#include "base/map.h"
#include "base/quantity.h"
#include "base/text.h"
#include "kernel/access_tracefs.h"

#define BUSY_TRIES 50
#define BUSY_PAUSE (10 * MILLISECOND)

/* An instance stops and frees its memory when its free_buffer is closed, even if Sonde is killed. */
struct free_buffer {
	uint32_t instance;
	int descriptor;
};

struct direct {
	struct owner owner;
	_Atomic uint32_t last_number;
	_Atomic uint32_t
		last_probe; /* kprobe_profile omits groups, so each owner's numbers start elsewhere */
	pthread_mutex_t lock;
	VEC(struct free_buffer) handles;
};

struct error *direct_create(struct direct **direct)
{
	scoped_free struct direct *made = xalloc(1, sizeof(*made));
	TRY(owner_init(&made->owner));
	made->last_probe = (uint32_t)hash_text(0, made->owner.name);
	pthread_mutex_init(&made->lock, NULL);
	*direct = take(made);
	return NULL;
}

bool direct_clear(struct direct *direct)
{
	vec_for_each(handle, &direct->handles)
		close(handle->descriptor);
	vec_deinit(&direct->handles);
	return owner_sweep(&direct->owner);
}

void direct_destroy(struct direct *direct)
{
	/* A process that is dying, or a child before its exec, may hold a descriptor for a moment more. */
	for (int tries = 0; !direct_clear(direct) && tries < BUSY_TRIES; tries++)
		sleep_for(BUSY_PAUSE);
	owner_deinit(&direct->owner);
	free(direct);
}

bool direct_owns(const struct direct *direct, const char *event)
{
	scoped_free char *start = xformat("%s/p", direct->owner.name);
	return skip_prefix(&event, start) && *event && !event[strspn(event, "0123456789")];
}

static char *path_in(const struct direct *direct, uint32_t instance, const char *path)
{
	return xformat("instances/%s_%u/%s", direct->owner.name, instance, path);
}

static struct error *write_file(const struct direct *direct, const struct tracefs_request *request)
{
	scoped_free char *path = path_in(direct, request->number, request->path);
	if (tracefs_write(direct->owner.root, path, request->kind == TRACEFS_APPEND ? O_APPEND : O_TRUNC,
			  request->text))
		return NULL;
	if (errno == EPERM)
		return tracefs_locked_down();
	scoped_error struct error *error =
		error_system("the kernel refuses '%.200s' in tracefs's %s", request->text, request->path);
	scoped_free char *log = path_in(direct, request->number, "error_log");
	scoped_free char *command = xstrndup(request->text, strcspn(request->text, "\n"));
	scoped_free char *reason =
		error->number == EINVAL && *command ? tracefs_reason(direct->owner.root, log, command) : NULL;
	return reason ? error_new(ERROR_UNSUPPORTED, "the kernel refuses '%s': %s", command, reason)
		      : take(error);
}

static void close_free_buffer(struct direct *direct, uint32_t instance)
{
	scoped_lock(&direct->lock);
	vec_for_each(handle, &direct->handles) {
		if (handle->instance == instance)
			close(handle->descriptor);
	}
	vec_remove_if(handle, &direct->handles, handle->instance == instance);
}

static struct error *destroy_instance(struct direct *direct, uint32_t instance)
{
	close_free_buffer(direct, instance);
	scoped_free char *name = xformat("%s_%u", direct->owner.name, instance);
	return owner_remove_instance(direct->owner.root, name)
		       ? NULL
		       : error_system("cannot remove a tracefs instance");
}

static struct error *prepare_instance(struct direct *direct, uint32_t instance)
{
	TRY(write_file(direct, &(struct tracefs_request){ TRACEFS_WRITE, instance, "tracing_on", "0", -1 }));
	TRY(write_file(direct, &(struct tracefs_request){ TRACEFS_WRITE, instance, "options/disable_on_free",
							  "1", -1 }));
	scoped_free char *path = path_in(direct, instance, "free_buffer");
	int descriptor = openat(direct->owner.root, path, O_WRONLY | O_CLOEXEC);
	if (descriptor < 0)
		return error_system("cannot open tracefs's %s", path);
	scoped_lock(&direct->lock);
	vec_push(&direct->handles, (struct free_buffer){ instance, descriptor });
	return NULL;
}

static struct error *create_instance(struct direct *direct, uint32_t *instance)
{
	*instance = ++direct->last_number;
	scoped_free char *path = path_in(direct, *instance, "");
	if (mkdirat(direct->owner.root, path, 0700))
		return error_system("cannot create a tracefs instance");
	struct error *error = prepare_instance(direct, *instance);
	if (error)
		error_drop(destroy_instance(direct, *instance));
	return error;
}

static struct error *use_file(struct direct *direct, const struct tracefs_request *request,
			      struct access_message *result)
{
	TRY(tracefs_check_path(request->kind, request->path));
	if (request->kind == TRACEFS_READ)
		return tracefs_read(direct->owner.root, request->path, &result->text);
	if (request->kind == TRACEFS_WRITE || request->kind == TRACEFS_APPEND)
		return write_file(direct, request);
	scoped_free char *path = path_in(direct, request->number, request->path);
	if (request->kind == TRACEFS_READ_INSTANCE)
		return tracefs_read(direct->owner.root, path, &result->text);
	result->descriptor = openat(direct->owner.root, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return result->descriptor < 0 ? error_system("cannot open tracefs's %s", request->path) : NULL;
}

static struct error *add_probe(struct direct *direct, const struct tracefs_request *request, char **event)
{
	scoped_free char *name = xformat("%s/p%u", direct->owner.name, ++direct->last_probe);
	TRY(probe_line_add(&direct->owner, request, name));
	*event = take(name);
	return NULL;
}

static struct error *remove_probe(const struct direct *direct, const char *event)
{
	if (!direct_owns(direct, event))
		return error_new(ERROR_DENIED, "the probe '%.200s' is another's", event);
	return owner_remove_probe(direct->owner.root, event) ? NULL : error_system("cannot remove %s", event);
}

struct error *direct_perform(struct direct *direct, const struct tracefs_request *request,
			     struct access_message *result)
{
	switch (request->kind) {
	case TRACEFS_READ:
	case TRACEFS_READ_INSTANCE:
	case TRACEFS_WRITE:
	case TRACEFS_APPEND:
	case TRACEFS_OPEN:
		return use_file(direct, request, result);
	case TRACEFS_CREATE_INSTANCE:
		return create_instance(direct, &result->number);
	case TRACEFS_DESTROY_INSTANCE:
		return destroy_instance(direct, request->number);
	case TRACEFS_OFFERS:
		return probe_kind_check(&direct->owner, request->number);
	case TRACEFS_ADD_PROBE:
		return add_probe(direct, request, &result->text);
	case TRACEFS_REMOVE_PROBE:
		return remove_probe(direct, request->path);
	default:
		return error_new(ERROR_UNSUPPORTED, "this Sonde does not know the tracefs request %u",
				 request->kind);
	}
}
