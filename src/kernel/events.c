#include "kernel/events.h"

#include "base/nearest.h"
#include "base/text.h"
#include "kernel/dump.h"

/* In `group`, a name that begins with `from` has `to` in its place. The first that fits is taken. */
static const struct {
	const char *group;
	const char *from;
	const char *to;
} renamings[] = {
	{ "asoc", "", "asoc_" },
	{ "compaction", "mm_", "" },
	{ "exceptions", "", "x86_exceptions_" },
	{ "irq", "softirq_", "irq_softirq_" },
	{ "irq_vectors", "", "x86_irq_vectors_" },
	{ "kmem", "kmem_", "kmem_" },
	{ "kmem", "", "kmem_" },
	{ "kvmmmu", "kvm_mmu_", "kvm_mmu_" },
	{ "kvmmmu", "", "kvm_mmu_" },
	{ "net", "netif_", "net_if_" },
	{ "net", "napi_", "net_napi_" },
	{ "power", "power_", "power_" },
	{ "power", "", "power_" },
	{ "printk", "", "printk_" },
	{ "regmap", "regcache_", "regmap_regcache_" },
	{ "skb", "kfree_skb", "skb_kfree" },
	{ "skb", "consume_skb", "skb_consume" },
	{ "timer", "timer_", "timer_" },
	{ "timer", "", "timer_" },
	{ "vmscan", "mm_shrink_", "mm_vmscan_shrink_" },
	{ "writeback", "writeback_", "writeback_" },
	{ "writeback", "", "writeback_" },
};

static const char *name_in_traces(const char *group, const char *name, struct arena *arena)
{
	for (size_t i = 0; i < COUNT_OF(renamings); i++) {
		if (!strcmp(renamings[i].group, group) && skip_prefix(&name, renamings[i].from))
			return arena_format(arena, "%s%s", renamings[i].to, name);
	}
	return name;
}

static struct kernel_event describe(const char *group, const char *name, struct arena *arena)
{
	struct kernel_event event = { .group = group, .path = arena_format(arena, "%s/%s", group, name) };
	event.own_name = event.path;
	if (skip_prefix(&event.own_name, "syscalls/sys_enter_")) {
		event.kind = KERNEL_SYSTEM_CALL_ENTRY;
		event.name = arena_format(arena, "syscall_entry_%s", event.own_name);
	} else if (skip_prefix(&event.own_name, "syscalls/sys_exit_")) {
		event.kind = KERNEL_SYSTEM_CALL_EXIT;
		event.name = arena_format(arena, "syscall_exit_%s", event.own_name);
	} else {
		event.own_name = name;
		event.name = name_in_traces(group, name, arena);
	}
	return event;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct kernel_event *)left)->name, ((const struct kernel_event *)right)->name);
}

struct error *kernel_events_list(struct kernel_access *access, bool system_calls, struct arena *arena,
				 kernel_event_list *events)
{
	scoped_free char *text = NULL;
	TRY(kernel_read(access, "available_events", &text));
	for (char *rest = arena_strdup(arena, text), *name; (name = strsep(&rest, "\n"));) {
		const char *group = strsep(&name, ":");
		/* The probes that any Sonde has added are not offered. */
		if (name && !starts_with(group, KERNEL_NAME_PREFIX) &&
		    !strcmp(group, "syscalls") == system_calls)
			vec_push(events, describe(group, name, arena));
	}
	if (system_calls && !events->count)
		return error_new(ERROR_UNSUPPORTED,
				 "this kernel has no events for system calls (CONFIG_FTRACE_SYSCALLS); the "
				 "tracepoints raw_syscalls:* give their numbers");
	for (size_t i = 0; !system_calls && i < KERNEL_DUMP_EVENT_COUNT; i++) {
		const char *name = kernel_dump_name(i);
		vec_push(events, (struct kernel_event){ KERNEL_DUMP, name, "lttng_statedump", name, name });
	}
	vec_sort(events, by_name);
	return NULL;
}

static bool is_system_call(const struct kernel_event *event)
{
	return event->kind == KERNEL_SYSTEM_CALL_ENTRY || event->kind == KERNEL_SYSTEM_CALL_EXIT;
}

/* An event has three names. A glob is tried against one only if it matches no event by the one before. */
enum naming {
	BY_USUAL_NAME,
	BY_OTHER_NAME,
	BY_GROUP_AND_NAME,
	NAMING_COUNT
};

static const char *name_by(const struct kernel_event *event, enum naming naming, struct arena *arena)
{
	if (naming == BY_GROUP_AND_NAME)
		return arena_format(arena, "%s:%s", event->group, event->own_name);
	return is_system_call(event) == (naming == BY_USUAL_NAME) ? event->own_name : event->name;
}

static struct error *mark_matches(const struct probe *part, const kernel_event_list *all, bool *is_taken)
{
	scoped(arena_deinit) struct arena names = { 0 };
	scoped(nearest_deinit) struct nearest nearest = { .wanted = part->place.symbol };
	struct probe unexcluded = { .place = part->place };
	for (enum naming naming = 0; naming < NAMING_COUNT; naming++) {
		bool has_match = false;
		for (size_t i = 0; i < all->count; i++) {
			const char *name = name_by(&all->items[i], naming, &names);
			if (!probe_takes_event(&unexcluded, name, USUAL_LOG_LEVEL))
				continue;
			has_match = true;
			is_taken[i] |= probe_takes_event(part, name, USUAL_LOG_LEVEL);
		}
		if (has_match)
			return NULL;
	}
	vec_for_each(event, all) {
		if (event->kind != KERNEL_SYSTEM_CALL_EXIT)
			nearest_offer(&nearest, name_by(event, BY_USUAL_NAME, &names));
	}
	bool system_calls = all->count && is_system_call(all->items);
	struct error *error = error_new(ERROR_NOT_FOUND, "this kernel has no %s '%s'",
					system_calls ? "system call" : "tracepoint", part->place.symbol);
	return error_hint(nearest_hint(&nearest, error), "'sonde list -k%s' lists them",
			  system_calls ? " --syscall" : "");
}

struct error *kernel_events_match(struct kernel_access *access, const struct probe *probe, bool system_calls,
				  struct arena *arena, kernel_event_list *events)
{
	scoped_vec kernel_event_list all = { 0 };
	TRY(kernel_events_list(access, system_calls, arena, &all));
	scoped_free bool *is_taken = xalloc(all.count, sizeof(bool));
	struct probe part = { .choice = probe->choice };
	for (char *rest = arena_strdup(arena, probe->place.symbol); (part.place.symbol = strsep(&rest, ","));)
		TRY(mark_matches(&part, &all, is_taken));
	for (size_t i = 0; i < all.count; i++) {
		if (is_taken[i])
			vec_push(events, all.items[i]);
	}
	return NULL;
}

bool kernel_events_name(const struct probe *probe, const char *name)
{
	scoped_free char *parts = xstrdup(probe->place.symbol);
	struct probe part = { .choice = probe->choice };
	for (char *rest = parts; (part.place.symbol = strsep(&rest, ","));) {
		if (probe_takes_event(&part, name, USUAL_LOG_LEVEL))
			return true;
	}
	return false;
}
