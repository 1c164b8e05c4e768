#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/statvfs.h>

#include "base/quantity.h"
#include "session/programs/state.h"

/* With less free space, a program may fail to make its registry, and is then never heard of. */
#define LEAST_ROOM (64 << 10)

struct programs *programs_create(void)
{
	struct programs *programs = xalloc(1, sizeof(*programs));
	*programs = (struct programs){ .lock = PTHREAD_MUTEX_INITIALIZER, .has_held = -1, .must_wake = -1 };
	return programs;
}

static void listen_for_programs(struct programs *programs)
{
	struct statvfs space;
	if (!statvfs(REGISTRY_PARENT, &space) && space.f_blocks &&
	    space.f_bavail * space.f_frsize < LEAST_ROOM)
		say(REGISTRY_PARENT
		    " is full, so programs that start cannot offer their tracepoints; make room there");
	struct error *error = listeners_ensure(&programs->listeners, geteuid());
	/* It is only a warning, since probes work without a listener. */
	error_report(error_prefix(error, "the tracepoints of programs that start will be missed"));
	if (!geteuid() && (programs->reaches_all || !listener_of_root_answers()))
		error_report(error_prefix(listeners_ensure(&programs->listeners, EVERY_USER),
					  "the first tracepoints of other users' programs will be missed"));
}

struct error *programs_start(struct programs *programs, struct process_set *targets)
{
	scoped_lock(&programs->lock);
	programs->reaches_all = !targets;
	programs->targets = targets;
	programs->has_held = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	programs->must_wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (programs->has_held < 0 || programs->must_wake < 0)
		return error_system("cannot create an event descriptor");
	listen_for_programs(programs);
	programs_scan(programs, 0);
	errno = pthread_create(&programs->thread, NULL, programs_serve, programs);
	programs->has_thread = !errno;
	return errno ? error_system("cannot start a thread") : NULL;
}

void programs_destroy(struct programs *programs)
{
	if (programs->has_thread) {
		programs->must_end = true;
		eventfd_write(programs->must_wake, 1);
		pthread_join(programs->thread, NULL);
	}
	vec_for_each(handshake, &programs->handshakes)
		handshake_finish(handshake);
	vec_for_each(program, &programs->known)
		program_destroy(*program);
	quotas_deinit(&programs->quotas);
	listeners_deinit(&programs->listeners);
	scoped_close_at(&programs->has_held);
	scoped_close_at(&programs->must_wake);
	vec_deinit(&programs->handshakes);
	vec_deinit(&programs->known);
	vec_deinit(&programs->configs);
	free(programs);
}

/* Returns the rule's config. A new one is inserted after the others of its recorder. */
static struct rule_config *config_of(struct programs *programs, const struct engine_rule *rule)
{
	size_t place = programs->configs.count;
	vec_for_each(config, &programs->configs) {
		if (config->rule == rule)
			return config;
		if (config->rule->recorder == rule->recorder)
			place = (size_t)(config - programs->configs.items) + 1;
	}
	vec_reserve(&programs->configs, 1);
	struct rule_config *made = programs->configs.items + place;
	memmove(made + 1, made, (programs->configs.count++ - place) * sizeof(*made));
	return made;
}

void programs_configure(struct programs *programs, struct engine_rule *rule)
{
	scoped_lock(&programs->lock);
	*config_of(programs, rule) = (struct rule_config){ rule, rule->rule.is_active, rule->rule.selection,
							   rule->context_fields, rule->context_count };
	programs->configs_changed = true;
}

typedef VEC(struct slot *) slot_list;

/* Waits, for a bounded time, until the hits that had begun in these slots have ended. */
static void await_hits(const slot_list *slots)
{
	uint64_t deadline = monotonic_now() + SLOT_TIMEOUT;
	vec_for_each(slot, slots)
		slot_await_quiet(*slot, deadline);
	if (slots->count)
		slot_await_uncounted();
}

static void apply(struct programs *programs)
{
	scoped_vec slot_list changed = { 0 };
	programs->configs_changed = false;
	programs_sweep(programs);
	vec_for_each(program, &programs->known) {
		if (!program_apply(programs, *program))
			continue;
		for_each_open_slot(slot, *program)
			vec_push(&changed, slot);
	}
	await_hits(&changed);
}

/* A program whose announcement could not get through is found here. */
static void rescan(struct programs *programs)
{
	if (programs->has_thread && programs->reaches_all) {
		programs_scan(programs, 0);
		eventfd_write(programs->must_wake, 1);
	}
}

void programs_apply(struct programs *programs)
{
	scoped_lock(&programs->lock);
	if (!programs->configs_changed)
		return;
	apply(programs);
	rescan(programs);
}

static void reapply(struct programs *programs, const pid_list *pids)
{
	vec_for_each(pid, pids) {
		vec_for_each(known, &programs->known) {
			struct linked_program *program = *known;
			if (program->pid != *pid)
				continue;
			/* It is late for the rules that are new to it, and only those ask. */
			program->was_running = true;
			program_apply(programs, program);
		}
	}
}

void programs_reconsider(struct programs *programs, const struct cgroup_changes *changes)
{
	scoped_lock(&programs->lock);
	reapply(programs, &changes->entered);
	reapply(programs, &changes->left);
	if (programs->has_thread && !programs->reaches_all && changes->entered.count)
		programs_scan(programs, REGISTRY_WAIT_MS * MILLISECOND);
}

void programs_silence(struct programs *programs, const struct recorder *recorder)
{
	scoped_lock(&programs->lock);
	vec_for_each(config, &programs->configs)
		config->is_active &= config->rule->recorder != recorder;
	apply(programs);
}

void programs_forget(struct programs *programs, const struct recorder *recorder)
{
	scoped_lock(&programs->lock);
	vec_remove_if(config, &programs->configs, config->rule->recorder == recorder);
	programs_sweep(programs);
	scoped_vec slot_list closed = { 0 };
	vec_for_each(program, &programs->known) {
		for_each_open_slot(slot, *program) {
			if (slot->recorder == recorder) {
				slot_close(slot);
				vec_push(&closed, slot);
			}
		}
	}
	await_hits(&closed);
	vec_for_each(slot, &closed)
		slot_free(*slot, slot_await_quiet(*slot, 0));
}

bool programs_include(struct programs *programs, pid_t pid)
{
	scoped_lock(&programs->lock);
	return programs_is_known(programs, pid);
}

/* `listed` counts each user's events and fields. Returns false if the program exceeds the quota. */
static bool offer(struct linked_program *program, struct map *listed, offering_visitor *visit, void *context)
{
	scoped_vec VEC(struct offered_event) events = { 0 };
	size_t rows = map_get(listed, program->file.owner);
	registry_file_catch_up(&program->file);
	vec_for_each(event, &program->file.events) {
		if (!__atomic_load_n(&registry_file_entry(&program->file, event)->users, __ATOMIC_RELAXED))
			continue;
		vec_push(&events, event->offered);
		rows += 1 + event->offered.field_count;
	}
	if (program->file.exceeds_quota || (program->file.quota && rows > QUOTA_LISTED))
		return false;
	if (!events.count)
		return true;
	map_put(listed, program->file.owner, rows);
	visit(context, &(struct offering){ program->pid, program->stat.name, events.items, events.count });
	return true;
}

size_t programs_list(struct programs *programs, offering_visitor *visit, void *context)
{
	scoped_lock(&programs->lock);
	scoped(map_deinit) struct map listed = { 0 };
	size_t left_out = 0;
	rescan(programs);
	vec_for_each(program, &programs->known)
		left_out += !offer(*program, &listed, visit, context);
	return left_out;
}

void programs_hold_at_start(struct programs *programs, bool holds)
{
	scoped_lock(&programs->lock);
	programs->holds_at_start = holds && programs->reaches_all;
}

int programs_descriptor(const struct programs *programs)
{
	return programs->has_held;
}

pid_t programs_next_held(struct programs *programs, const bool **gave_up)
{
	scoped_lock(&programs->lock);
	vec_for_each(handshake, &programs->handshakes) {
		if (!handshake->is_held || handshake->socket < 0)
			continue;
		programs->patched_pid = handshake->pid;
		programs->patched_gave_up = handshake->gave_up;
		*gave_up = &programs->patched_gave_up;
		return handshake->pid;
	}
	eventfd_t count;
	eventfd_read(programs->has_held, &count);
	return 0;
}

void programs_release_held(struct programs *programs, pid_t pid)
{
	scoped_lock(&programs->lock);
	vec_for_each(handshake, &programs->handshakes) {
		if (handshake->is_held && handshake->pid == pid)
			handshake_finish(handshake);
	}
}
