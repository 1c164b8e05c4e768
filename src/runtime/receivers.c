/*
 * Registers receivers with LTTng-UST, and takes them out again: see receivers.h. Unlike the rest of the
 * runtime, this calls the program's libraries. It runs only where an ordinary function could.
 */
#include <linux/futex.h>

#include "runtime/runtime.h"

#define CANCEL_DISABLE 1 /* PTHREAD_CANCEL_DISABLE, in glibc and musl */
#define NAP_NS 200000
#define FORK_NAPS 10000
#define SOME_SIGNALS 0xffU /* the first eight, which can all be blocked */

#define IS_AT(member, offset) _Static_assert(offsetof(struct receiver, member) == (offset), #offset)
IS_AT(wanted, RECEIVER_WANTED);
IS_AT(recording, RECEIVER_RECORDING);
IS_AT(callback, RECEIVER_CALLBACK);
IS_AT(granted, RECEIVER_GRANTED);
_Static_assert(!offsetof(struct runtime_data, settings.control) && !offsetof(struct control, owner),
	       "the gate reads these");

typedef int add_function(const char *provider, const char *event, void (*callback)(void), void *data,
			 const char *signature);
typedef int remove_function(const char *provider, const char *event, void (*callback)(void), void *data);
typedef void plain_function(void);
typedef int dladdr_function(uint64_t address, uint64_t info[4]);
typedef int cancel_function(int state, int *former);
typedef int atfork_function(plain_function *before, plain_function *in_parent, plain_function *in_child,
			    void *object);

#define program_function(type, name) at_address(type, load(&runtime.receivers.functions.name))
#define LOCKS runtime.identity.receiver_locks

static void nap(void)
{
	uint32_t never = 0;
	const int64_t time[2] = { 0, NAP_NS };
	system_call(futex, (uintptr_t)&never, FUTEX_WAIT_PRIVATE, 0, (uintptr_t)time);
}

static void lock(void)
{
	while (!swap_if(&LOCKS.is_locked, 0, 1))
		nap();
}

static void unlock(void)
{
	store(&LOCKS.is_locked, 0);
}

static struct receiver *receiver_at(uint64_t index)
{
	struct receiver *table =
		at_address(struct receiver, load(&runtime.lazy_mappings[LAZY_RECEIVERS].address));
	return index < load(&runtime.receivers.count) ? table + index : NULL;
}

static const char *event_name_of(const struct receiver *receiver)
{
	const char *name = at_address(const char, receiver->names);
	while (*name++)
		continue;
	return name;
}

static bool is_same_text(const char *ours, uint64_t address)
{
	const char *theirs = at_address(const char, address);
	for (; *ours && *ours == *theirs; ours++)
		theirs++;
	return *ours == *theirs;
}

/* The receiver's class, or NULL if the provider in memory is not the one that Sonde read from its file. */
static const struct lttng_class *class_of(const struct receiver *receiver)
{
	const struct lttng_provider *provider = at_address(const struct lttng_provider, receiver->provider);
	if (receiver->index >= provider->event_count)
		return NULL;
	const struct lttng_event *event = at_address(
		const struct lttng_event, at_address(const uint64_t, provider->events)[receiver->index]);
	const struct lttng_class *class = at_address(const struct lttng_class, event->class);
	return class->callback == receiver->callback && is_same_text(event_name_of(receiver), event->name)
		       ? class
		       : NULL;
}

/* With the lock held, and the provider certain to be loaded. Unless Sonde has seen every object come, another
 * provider may have taken its address. */
static void grant(struct receiver *receiver, uint64_t wanted)
{
	if (!wanted || receiver->recording != load(&runtime.settings.recording) || !sonde_is_there())
		return;
	const struct lttng_class *class =
		load(&runtime.settings.has_loaded_unseen) ? NULL : class_of(receiver);
	if (class && !receiver->is_registered) {
		int result = program_function(add_function, add)(
			at_address(const char, receiver->names), event_name_of(receiver), receiver_gate,
			receiver, at_address(const char, class->signature));
		store(&receiver->is_registered, !result || result == -EEXIST);
	}
	store(class && receiver->is_registered ? &receiver->granted : &receiver->refused, wanted);
}

/* With the lock held. It reads nothing of the provider, which may have gone. */
static void revoke(struct receiver *receiver)
{
	store(&receiver->granted, RECEIVER_REVOKED);
	if (!receiver->is_registered)
		return;
	int result = program_function(remove_function, remove)(
		at_address(const char, receiver->names), event_name_of(receiver), receiver_gate, receiver);
	store(&receiver->is_registered, result && result != -ENOENT);
}

/*
 * Whether this thread has called lttng_ust_before_fork(), and so has the locks already. Sonde cannot see that
 * coming in a call through dlsym(), or from an object that is loaded after it has gone. That function leaves
 * cancellation off and all signals blocked.
 */
static bool has_told_library(void)
{
	cancel_function *set_cancel_state = program_function(cancel_function, set_cancel_state);
	uint64_t blocked = UINT64_MAX;
	int former = CANCEL_DISABLE;
	if (set_cancel_state) {
		set_cancel_state(CANCEL_DISABLE, &former);
		set_cancel_state(former, &(int){ 0 });
	}
	if (former == CANCEL_DISABLE)
		system_call(rt_sigprocmask, 0, 0, (uintptr_t)&blocked, sizeof(blocked));
	return former == CANCEL_DISABLE && (blocked & SOME_SIGNALS) == SOME_SIGNALS;
}

/*
 * A child hangs when it exits if, at the fork, the listener held a lock of the library's, or another thread
 * was in a tracepoint. LTTng leaves the second to a preloaded helper, which a program that Sonde traces need
 * not have.
 */
static void before_fork(void)
{
	add(&LOCKS.forks, 1);
	for (int naps = 0; naps < FORK_NAPS && __atomic_load_n(&LOCKS.is_listener_busy, __ATOMIC_SEQ_CST);
	     naps++)
		nap();
	plain_function *take_locks = program_function(plain_function, before_fork);
	if (take_locks && !has_told_library()) {
		/* Another handler may pass a tracepoint, and a thread's first one needs those locks. */
		program_function(plain_function, register_thread)();
		take_locks();
		store(&runtime.receivers.forking_thread, machine_own_thread_pointer());
	}
}

static void after_fork_in_parent(void)
{
	if (swap_if(&runtime.receivers.forking_thread, machine_own_thread_pointer(), 0))
		program_function(plain_function, after_fork_in_parent)();
	add(&LOCKS.forks, -1);
}

static void after_fork_in_child(void)
{
	if (swap_if(&runtime.receivers.forking_thread, machine_own_thread_pointer(), 0))
		program_function(plain_function, after_fork_in_child)();
}

/* No event may be switched on unless this has returned true. The handlers stay for good. */
static bool watch_forks(void)
{
	atfork_function *register_atfork = program_function(atfork_function, register_atfork);
	if (!register_atfork)
		return false;
	if (swap_if(&runtime.receivers.watches_forks, false, true) &&
	    register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL))
		store(&runtime.receivers.watches_forks, false);
	return load(&runtime.receivers.watches_forks);
}

const uint64_t *receivers_add_provider(uint64_t provider, uint64_t unused,
				       const uint64_t *(*original)(uint64_t provider))
{
	(void)unused;
	const uint64_t *registration = original(provider);
	if (!registration)
		return NULL;
	bool is_safe = watch_forks();
	lock();
	struct receiver *receiver;
	for (uint64_t i = 0; (receiver = receiver_at(i)); i++) {
		uint64_t wanted = load(&receiver->wanted);
		/* A registration must name its provider, or its end could not be recognised. */
		if (receiver->provider == provider && *registration == provider && is_safe)
			grant(receiver, wanted);
		else if (receiver->provider == provider)
			store(&receiver->refused, wanted);
	}
	unlock();
	return registration;
}

/* The original waits for every thread that is in a tracepoint, and so for those that have passed a gate. */
void receivers_remove_provider(const uint64_t *registration, uint64_t unused,
			       void (*original)(const uint64_t *registration))
{
	(void)unused;
	lock();
	add(&runtime.receivers.unloads, 1);
	struct receiver *receiver;
	for (uint64_t i = 0; registration && (receiver = receiver_at(i)); i++) {
		if (receiver->provider == *registration)
			revoke(receiver);
	}
	unlock();
	original(registration);
}

static void hold_forks(void)
{
	while (add(&LOCKS.is_listener_busy, 1), __atomic_load_n(&LOCKS.forks, __ATOMIC_SEQ_CST) > 0) {
		add(&LOCKS.is_listener_busy, -1);
		nap();
	}
}

static void release_forks(void)
{
	add(&LOCKS.is_listener_busy, -1);
}

/*
 * dladdr() waits for a dlopen() or dlclose() that is under way. If the provider is loaded after that, its
 * destructor has yet to begin, and will pass through our wrapper. A change of `unloads` shows that it may
 * have.
 */
static void grant_if_loaded(struct receiver *receiver)
{
	for (bool is_done = false; !is_done;) {
		uint64_t info[4];
		uint64_t wanted = load(&receiver->wanted);
		uint64_t unloads = load(&runtime.receivers.unloads);
		if (!program_function(dladdr_function, dladdr)(receiver->provider, info))
			return;
		hold_forks();
		lock();
		is_done = unloads == runtime.receivers.unloads && wanted == load(&receiver->wanted);
		if (is_done)
			grant(receiver, wanted);
		unlock();
		release_forks();
	}
}

static void settle_all(void)
{
	struct receiver *receiver;
	for (uint64_t i = 0; (receiver = receiver_at(i)); i++) {
		if (receiver_awaits_grant(receiver)) {
			grant_if_loaded(receiver);
		} else if (receiver_is_left_over(receiver)) {
			hold_forks();
			lock();
			if (receiver_is_left_over(receiver))
				revoke(receiver);
			unlock();
			release_forks();
		}
	}
	plain_function *prune = program_function(plain_function, prune);
	if (prune) {
		hold_forks();
		prune();
		release_forks();
	}
}

/*
 * The library cancels its listeners as the program exits, and switches cancellation off while one holds any
 * of its locks. So must we; and if it was off already, the listener is not idle.
 */
void receivers_settle(void)
{
	cancel_function *set_cancel_state = program_function(cancel_function, set_cancel_state);
	struct receiver_state *state = &runtime.receivers;
	int former;
	set_cancel_state(CANCEL_DISABLE, &former);
	if (former != CANCEL_DISABLE && watch_forks())
		settle_all();
	add(&state->visits, 1);
	set_cancel_state(former, &former);
}
