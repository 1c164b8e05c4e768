/*
 * The table of receivers only grows, and an entry keeps its place, because the library holds its address.
 * Sonde and the runtime each write their own part of an entry, and `wanted` is written last. So the table is
 * sound after each write, wherever Sonde is killed.
 */
#include "process/hooks/receivers.h"

#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "process/hooks/install.h"
#include "process/hooks/lttng_listener.h"
#include "process/ptrace/remote_call.h"

#define LIBRARY "liblttng-ust.so.1"
#define TRACEPOINT_LIBRARY "liblttng-ust-tracepoint.so.1"
#define COMMON_LIBRARY "liblttng-ust-common.so.1"

#define SETTLING_DEADLINE (2 * SECOND)
/* A process that has no listener may just be starting. */
#define STARTING_DEADLINE (100 * MILLISECOND)
#define SETTLING_NAP (MILLISECOND / 2)

static const char *const wrapped_names[] = {
	[WRAPPER_ADD_PROVIDER] = "lttng_ust_probe_register",
	[WRAPPER_REMOVE_PROVIDER] = "lttng_ust_probe_unregister",
};

/* Returns NULL unless just one module has that soname. */
static struct module *only_module(const struct modules *modules, const char *soname)
{
	struct module *found = NULL;
	vec_for_each(module, &modules->list) {
		if (strcmp(object_soname(module->object) ?: "", soname) != 0)
			continue;
		if (found)
			return NULL;
		found = module;
	}
	return found;
}

static uint64_t function_in(const struct module *module, const char *name)
{
	const struct symbol *symbol = module ? object_find_symbol(module->object, name, NULL) : NULL;
	return symbol && symbol->kind == SYMBOL_FUNCTION ? module->bias + symbol->address : 0;
}

static uint64_t system_function(const struct modules *modules, const char *name)
{
	vec_for_each(module, &modules->list) {
		const char *soname = object_soname(module->object) ?: "";
		if ((module_is_system_code(modules, module) || starts_with(soname, "libdl.so.")) &&
		    function_in(module, name))
			return function_in(module, name);
	}
	return 0;
}

/* LTTng's helper for fork() does, and a program may do the same by itself. */
static bool tells_library_of_forks(const struct modules *modules)
{
	vec_for_each(module, &modules->list) {
		size_t count;
		const struct object_slot *slots = object_slots(module->object, &count);
		bool is_library = !strcmp(object_soname(module->object) ?: "", LIBRARY);
		for (size_t i = 0; i < count && !is_library; i++) {
			if (slots[i].name && !strcmp(slots[i].name, "lttng_ust_before_fork"))
				return true;
		}
	}
	return false;
}

/*
 * These ways to register do not wait for other threads. Pruning does, with a lock that LTTng's helper for
 * fork() takes before Sonde's handler could hold the fork back. The library then prunes at its own times.
 */
static struct receiver_functions find_functions(const struct modules *modules)
{
	const struct module *library = only_module(modules, TRACEPOINT_LIBRARY);
	const struct module *common = only_module(modules, COMMON_LIBRARY);
	bool has_helper = tells_library_of_forks(modules);
	return (struct receiver_functions){
		function_in(library, "lttng_ust_tp_probe_register_queue_release"),
		function_in(library, "lttng_ust_tp_probe_unregister_queue_release"),
		has_helper ? 0 : function_in(library, "lttng_ust_tp_probe_prune_release_queue"),
		system_function(modules, "dladdr"),
		system_function(modules, "pthread_setcancelstate"),
		system_function(modules, "__register_atfork") ?: system_function(modules, "pthread_atfork"),
		function_in(common, "lttng_ust_urcu_register_thread"),
		has_helper ? 0 : function_in(common, "lttng_ust_urcu_before_fork"),
		function_in(common, "lttng_ust_urcu_after_fork_parent"),
		function_in(common, "lttng_ust_urcu_after_fork_child"),
	};
}

static const char *find_refusal(struct hook_set *hooks)
{
	const struct modules *modules = &hooks->update->modules;
	const struct module *library = only_module(modules, LIBRARY);
	struct receiver_functions functions = find_functions(modules);
	if (!library || !functions.add || !functions.remove || !functions.register_atfork ||
	    !functions.register_thread || !functions.after_fork_in_parent || !functions.after_fork_in_child)
		return "the process must have one " LIBRARY " and one " TRACEPOINT_LIBRARY
		       ", with the functions of LTTng-UST 2.13";
	struct module_hooks *own = hooks_of(hooks, library);
	const char *refusal = hooks_keep_message(hooks, hooks_load_code(own));
	for (size_t i = WRAPPER_ADD_PROVIDER; !refusal && i < COUNT_OF(wrapped_names); i++) {
		uint64_t address = function_in(library, wrapped_names[i]);
		const char *why = !address ? "it has none"
					   : code_entry_refusal(own->code, address - library->bias)
						     ?: refusal_at(own, address - library->bias);
		if (why)
			refusal = arena_format(&hooks->arena, "%s of " LIBRARY " cannot be hooked: %s",
					       wrapped_names[i], why);
	}
	return refusal;
}

const char *receivers_refusal(struct hook_set *hooks)
{
	/* If one receiver has been listed, all can be. */
	return hooks->receivers.count ? NULL : find_refusal(hooks);
}

void receivers_add_hooks(struct hook_set *hooks)
{
	const struct module *library =
		hooks->receivers.count ? only_module(&hooks->update->modules, LIBRARY) : NULL;
	for (size_t i = WRAPPER_ADD_PROVIDER; library && i < COUNT_OF(wrapped_names); i++)
		hooks_add(
			hooks_of(hooks, library),
			(struct hook_spec){ .address = function_in(library, wrapped_names[i]) - library->bias,
					    .moment = STUB_AROUND,
					    .must_move = true,
					    .argument = i });
}

static uint64_t provider_of(const struct placement *placement)
{
	return placement->module->bias + placement->bound->plan->sites->receiver->provider;
}

static int compare_events(const struct placement *a, const struct placement *b)
{
	return COMPARE(provider_of(a), provider_of(b))
		       ?: COMPARE(a->bound->plan->sites->receiver->index,
				  b->bound->plan->sites->receiver->index);
}

/* By event, and then in the order of the rules. */
static int compare_placements(const void *first, const void *second)
{
	const struct placement *const *a = first;
	const struct placement *const *b = second;
	return compare_events(*a, *b) ?: COMPARE(*a, *b);
}

/* Whether a hit that passes the earlier one's filter is dealt with there. It is sampled only by that one. */
static bool records_for(const struct placement *earlier, const struct placement *later)
{
	const struct probe_rule *rule = earlier->bound->rule;
	return rule->channel == later->bound->rule->channel &&
	       rule->choice.within == later->bound->rule->choice.within &&
	       earlier->applied->only_pid == later->applied->only_pid &&
	       event_description_hash(earlier->bound->plan->events[EVENT_AT_SITE]) ==
		       event_description_hash(later->bound->plan->events[EVENT_AT_SITE]);
}

/* A channel records a hit once, however many of its rules take it. False if earlier ones take every hit. */
static bool narrow_filter(const struct placement *const *first, const struct placement *const *own,
			  op_list *filter)
{
	ops_append(filter, (*own)->bound->plan->sites->actions.filter);
	for (; first < own; first++) {
		struct program taken = (*first)->bound->plan->sites->actions.filter;
		if (!records_for(*first, *own))
			continue;
		if (!taken.count)
			return false;
		scoped_vec op_list rejected = { 0 };
		ops_append(&rejected, taken);
		ops_add(&rejected, OP_IS_ZERO);
		if (filter->count)
			ops_add_alternative(filter, OP_SKIP_IF_ZERO, ops_view(&rejected));
		else
			ops_append(filter, ops_view(&rejected));
	}
	return true;
}

/* The placements are all those of one event. */
static struct error *build_one(struct update *update, struct code_store *store,
			       const struct placement *const *first, const struct placement *const *end,
			       struct receiver *receiver)
{
	const struct module *module = (*first)->module;
	const struct plan_site *planned = (*first)->bound->plan->sites;
	struct code_reach reach = { module->start, module->end };
	scoped_vec VEC(uint64_t) stubs = { 0 };
	for (const struct placement *const *at = first; at < end; at++) {
		struct plan_site site = *(*at)->bound->plan->sites;
		scoped_vec op_list filter = { 0 };
		if (!narrow_filter(first, at, &filter))
			continue;
		site.actions.filter = ops_view(&filter);
		struct hook_spec spec = { .address = site.address,
					  .moment = STUB_BEFORE,
					  .kind = ACTION_RECORD,
					  .placement = *at,
					  .site = &site };
		vec_push(&stubs, 0);
		TRY(install_lone_stub(update, store, &spec, vec_last(&stubs)));
	}
	*receiver = (struct receiver){
		.consumer = { sizeof(struct lttng_consumer), .kind = LTTNG_CONSUMER_NOTIFIER,
			      .is_enabled = true },
		.notifier = { sizeof(struct lttng_notifier), .wants_values = true },
		.callback = module->bias + planned->address,
		.provider = provider_of(*first),
		.index = planned->receiver->index,
	};
	scoped(fragment_deinit) struct fragment send = { 0 };
	scoped(fragment_deinit) struct fragment names = { 0 };
	stub_caller_build(stubs.items, stubs.count, &send);
	buffer_append(&names.code, planned->receiver->name, strlen(planned->receiver->name) + 1);
	names.code.bytes[planned->receiver->provider_length] = 0;
	TRY(code_store_put(store, &update->target, reach, &send, &receiver->notifier.send));
	return code_store_put(store, &update->target, reach, &names, &receiver->names);
}

struct error *receivers_build(const struct hook_set *hooks, struct code_store *store, receiver_list *wanted)
{
	scoped_vec VEC(const struct placement *) sorted = { 0 };
	vec_for_each(placement, &hooks->receivers)
		vec_push(&sorted, *placement);
	vec_sort(&sorted, compare_placements);
	for (size_t first = 0, end = 0; first < sorted.count; first = end) {
		while (end < sorted.count && !compare_events(sorted.items[first], sorted.items[end]))
			end++;
		vec_push(wanted, (struct receiver){ 0 });
		TRY(build_one(hooks->update, store, sorted.items + first, sorted.items + end,
			      vec_last(wanted)));
	}
	return NULL;
}

/* A copy of the process's table. */
struct receiver_table {
	uint64_t address; /* 0 if it has none */
	struct receiver_state state;
	receiver_list list;
};

static void table_deinit(struct receiver_table *table)
{
	vec_deinit(&table->list);
}

static struct error *table_read(const struct target *target, struct receiver_table *table)
{
	table->list.count = table->address = 0;
	if (!target_has_runtime(target))
		return NULL;
	if (!TARGET_GET(target, lazy_mappings[LAZY_RECEIVERS].address, &table->address))
		return procfs_gone(target->pid);
	if (!table->address)
		return NULL;
	if (!TARGET_GET(target, receivers, &table->state))
		return procfs_gone(target->pid);
	size_t count = MIN(table->state.count, RECEIVER_LIMIT);
	vec_reserve(&table->list, count);
	if (count && !target_read(target, table->address, table->list.items, count * sizeof(struct receiver)))
		return procfs_gone(target->pid);
	table->list.count = count;
	return NULL;
}

static uint64_t address_in(const struct receiver_table *table, const struct receiver *entry)
{
	return table->address + (uint64_t)(entry - table->list.items) * sizeof(*entry);
}

#define ENTRY_SET(target, table, entry, member, from)                                            \
	target_write(target, address_in(table, entry) + offsetof(struct receiver, member), from, \
		     sizeof(uint64_t))

static uint64_t key_of(const struct receiver *receiver)
{
	const uint64_t traits[] = { receiver->callback, receiver->provider, receiver->index,
				    receiver->names };
	return hash_bytes(0, traits, sizeof(traits));
}

static void index_receivers(const receiver_list *list, struct map *index)
{
	vec_for_each(receiver, list)
		map_put(index, key_of(receiver), (uintptr_t)receiver);
}

struct error *receivers_withdraw(struct target *target, const receiver_list *wanted)
{
	scoped(table_deinit) struct receiver_table table = { 0 };
	scoped(map_deinit) struct map kept = { 0 };
	TRY(table_read(target, &table));
	index_receivers(wanted, &kept);
	vec_for_each(entry, &table.list) {
		if (entry->wanted && !map_get(&kept, key_of(entry)))
			TRY(ENTRY_SET(target, &table, entry, wanted, &(uint64_t){ 0 }));
	}
	return NULL;
}

static struct error *table_make(struct target *target, struct receiver_table *table)
{
	const uint64_t arguments[3] = { LAZY_RECEIVERS, ALIGN_UP(RECEIVER_LIMIT * sizeof(struct receiver),
								 machine_page_size()) };
	int64_t result;
	TRY(remote_call(target, REMOTE_MAP_TABLE, arguments, -1, &result));
	remote_end(target);
	TRY(table_read(target, table));
	return table->address ? NULL
			      : error_new(ERROR_UNSUPPORTED,
					  "process %d has no address space left for its LTTng-UST events",
					  target->pid);
}

/* An entry is reused only when the table is full, and only if nothing leads to it. */
static struct receiver *find_place(struct receiver_table *table, const struct map *wanted,
				   size_t *next_reused)
{
	if (table->list.count < RECEIVER_LIMIT) {
		vec_push(&table->list, (struct receiver){ 0 });
		return vec_last(&table->list);
	}
	while (*next_reused < table->list.count) {
		struct receiver *entry = &table->list.items[(*next_reused)++];
		if (!entry->is_registered && !map_get(wanted, key_of(entry)))
			return entry;
	}
	return NULL;
}

static struct error *write_entry(const struct target *target, const struct receiver_table *table,
				 struct receiver *entry, struct receiver fresh)
{
	uint64_t address = address_in(table, entry);
	fresh.consumer.notifier = address + offsetof(struct receiver, notifier);
	fresh.notifier.consumer = address;
	fresh.wanted = 0;
	TRY(ENTRY_SET(target, table, entry, wanted, &fresh.wanted));
	TRY(target_write(target, address, &fresh, offsetof(struct receiver, granted)));
	/* The clock gives a number that the entry has never been granted. */
	fresh.wanted = monotonic_now();
	*entry = fresh;
	return ENTRY_SET(target, table, entry, wanted, &fresh.wanted);
}

struct send_change {
	uint64_t address;
	uint64_t send;
};

typedef VEC(struct send_change) send_changes;

static struct error *write_sends(struct all_stop *stopped, void *context)
{
	vec_for_each(change, (const send_changes *)context)
		TRY(target_write(stopped->target, change->address, &change->send, sizeof(change->send)));
	return NULL;
}

/* Gives existing entries their new code. A running thread could see its address half written. */
static struct error *update_sends(struct target *target, const struct receiver_table *table,
				  const struct map *wanted)
{
	scoped_vec send_changes changes = { 0 };
	vec_for_each(entry, &table->list) {
		const struct receiver *fresh = (const struct receiver *)map_get(wanted, key_of(entry));
		uint64_t address = address_in(table, entry) + offsetof(struct receiver, notifier.send);
		if (fresh && fresh->notifier.send != entry->notifier.send)
			vec_push(&changes, (struct send_change){ address, fresh->notifier.send });
	}
	return changes.count ? all_stop_run(target, write_sends, &changes) : NULL;
}

struct error *receivers_publish(struct update *update, const receiver_list *wanted)
{
	struct target *target = &update->target;
	scoped(table_deinit) struct receiver_table table = { 0 };
	scoped(map_deinit) struct map entries = { 0 };
	scoped(map_deinit) struct map wanted_keys = { 0 };
	uint64_t recording = 0;
	size_t next_reused = 0;
	if (!wanted->count)
		return NULL;
	TRY(table_read(target, &table));
	if (!table.address)
		TRY(table_make(target, &table));
	struct receiver_functions functions = find_functions(&update->modules);
	if (memcmp(&functions, &table.state.functions, sizeof(functions)) != 0)
		TRY(TARGET_SET(target, receivers.functions, &functions));
	TARGET_GET(target, settings.recording, &recording);
	vec_reserve(&table.list, wanted->count);
	index_receivers(&table.list, &entries);
	index_receivers(wanted, &wanted_keys);
	TRY(update_sends(target, &table, &wanted_keys));
	vec_for_each(receiver, wanted) {
		struct receiver *entry = (struct receiver *)map_get(&entries, key_of(receiver));
		struct receiver fresh = *receiver;
		fresh.recording = recording;
		if (entry && entry->wanted && entry->recording == recording)
			continue;
		entry = entry ?: find_place(&table, &wanted_keys, &next_reused);
		if (!entry) {
			probing_note_gap(
				update->probing, target->tid,
				"only %d LTTng-UST events of process %d can be recorded; choose fewer",
				RECEIVER_LIMIT, target->pid);
			continue;
		}
		TRY(write_entry(target, &table, entry, fresh));
	}
	return TARGET_SET(target, receivers.count, &(uint64_t){ table.list.count });
}

struct backlog {
	size_t ungranted;
	size_t left_over;
	size_t refused;
};

static struct backlog backlog_of(const struct receiver_table *table)
{
	struct backlog backlog = { 0 };
	vec_for_each(entry, &table->list) {
		backlog.ungranted += receiver_awaits_grant(entry);
		backlog.left_over += receiver_is_left_over(entry);
		backlog.refused += entry->wanted && entry->refused == entry->wanted;
	}
	return backlog;
}

void receivers_note_refused(struct update *update)
{
	scoped(table_deinit) struct receiver_table table = { 0 };
	if (error_drop(table_read(&update->target, &table)) || !backlog_of(&table).refused)
		return;
	probing_note_gap(
		update->probing, update->target.tid,
		"some LTTng-UST events of process %d could not be registered: two providers give one "
		"event different arguments, or a provider was loaded while Sonde did not follow",
		update->target.pid);
}

void receivers_settle_process(struct update *update)
{
	struct target *target = &update->target;
	scoped(table_deinit) struct receiver_table table = { 0 };
	enum listener_outcome outcome = LISTENER_BUSY;
	uint64_t visits = 0;
	for (uint64_t start = monotonic_now();; sleep_for(SETTLING_NAP)) {
		if (error_drop(table_read(target, &table)))
			return;
		struct backlog backlog = backlog_of(&table);
		if (!backlog.ungranted && !backlog.left_over)
			return;
		const struct receiver_functions *functions = &table.state.functions;
		if (!functions->dladdr || !functions->set_cancel_state)
			outcome = LISTENER_MISSING;
		else if (outcome != LISTENER_SENT || visits != table.state.visits)
			outcome = lttng_listener_send(target, TARGET_RUNTIME(target, settle_receivers));
		visits = table.state.visits;
		bool is_hopeless = outcome == LISTENER_MISSING || outcome == LISTENER_SANDBOXED;
		if (is_hopeless && !backlog.ungranted)
			return;
		if (monotonic_now() - start < (is_hopeless ? STARTING_DEADLINE : SETTLING_DEADLINE))
			continue;
		if (backlog.ungranted)
			probing_note_gap(update->probing, target->tid,
					 "cannot switch on the LTTng-UST events of process %d: %s; start the "
					 "program under Sonde",
					 target->pid, lttng_listener_explain(outcome));
		return;
	}
}
