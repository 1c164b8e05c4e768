/*
 * The kernel's own code stays where it is, but a module can go, and another take its addresses, before an
 * event is drained. So the name of any other address is believed only while the list of modules is unchanged,
 * and that list is read again for each event that is newer than the last reading. Code that is in no module,
 * such as a BPF program, comes and goes unseen, and gets no name.
 */
#include "kernel/places.h"

#include "base/text.h"
#include "kernel/probes/lookup.h"
#include "kernel/probes/machine.h"

struct kernel_module_range {
	uint64_t name_hash;
	uint64_t start, size;
};

static struct error *read_symbols(struct kernel_access *access)
{
	scoped(kernel_symbols_release) const struct kernel_symbols *symbols = kernel_symbols_hold();
	TRY(kernel_symbols_refresh(access));
	if (symbols->hides_addresses)
		return error_new(
			ERROR_DENIED,
			"the kernel hides the addresses of its symbols, so its backtraces would have no "
			"names; set the sysctl kernel.kptr_restrict to 1");
	return NULL;
}

void kernel_places_deinit(struct kernel_places *places)
{
	map_deinit(&places->by_address);
	vec_deinit(&places->modules);
	vec_deinit(&places->former_modules);
	arena_deinit(&places->arena);
}

/* A line is like "null_blk 86016 0 - Live 0xffffffffc0400000". */
static void check_modules(struct kernel_places *places, uint64_t now)
{
	scoped_free char *text = NULL;
	scoped_vec kernel_module_ranges modules = { 0 };
	error_drop(kernel_read(places->access, "/proc/modules", &text));
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " ");
		const char *start = line ? strstr(line, " 0x") : NULL;
		if (start)
			vec_push(&modules,
				 (struct kernel_module_range){ hash_text(0, name), strtoull(start, NULL, 16),
							       strtoull(line, NULL, 10) });
	}
	places->checked_at = now;
	if (modules.count == places->modules.count &&
	    (!modules.count ||
	     !memcmp(modules.items, places->modules.items, modules.count * sizeof(*modules.items))))
		return;
	vec_deinit(&places->former_modules);
	places->former_modules = places->modules;
	places->modules = modules;
	modules = (kernel_module_ranges){ 0 };
	places->changed_at = now;
	places->generation++;
	if (error_drop(read_symbols(places->access)))
		places->modules.count = 0;
}

struct error *kernel_places_init(struct kernel_places *places, struct kernel_access *access)
{
	TRY(read_symbols(access));
	*places = (struct kernel_places){ .access = access };
	check_modules(places, 0);
	return NULL;
}

/* The range of that module, if it holds the address; or NULL. */
static const struct kernel_module_range *range_of(const kernel_module_ranges *modules, const char *module,
						  uint64_t address)
{
	uint64_t hash = hash_text(0, module);
	vec_for_each(range, modules) {
		if (range->name_hash == hash && address - range->start < range->size)
			return range;
	}
	return NULL;
}

static enum kernel_code code_of(const char *name)
{
	static const char *const tracers[] = {
		"trace_event_", "do_trace_event_", "trace_buffer_",   "__traceiter_",
		"__probestub_", "ftrace_syscall_", "event_triggers_", "eprobe_",
		"__eprobe_",	"fentry_",	   "__fentry_",	      "fprobe_",
		"__fprobe_",	"function_graph_", "ftrace_graph_",   "trace_syscall_",
	};
	for (size_t i = 0; i < COUNT_OF(tracers); i++) {
		if (starts_with(name, tracers[i]))
			return KERNEL_CODE_TRACER;
	}
	return is_interrupt_entry(name) ? KERNEL_CODE_INTERRUPT
	       : is_stack_root(name)	? KERNEL_CODE_ROOT
					: KERNEL_CODE_PLAIN;
}

static void look_up(struct kernel_places *places, uint64_t address, struct kernel_place *place)
{
	scoped(kernel_symbols_release) const struct kernel_symbols *symbols = kernel_symbols_hold();
	const struct kernel_symbol *symbol = kernel_symbol_at(symbols, address);
	bool is_permanent = kernel_symbols_enclose(symbols, "_stext", "_etext", address) ||
			    kernel_symbols_enclose(symbols, "_sinittext", "_einittext", address);
	bool is_known =
		symbol && symbol->is_code &&
		(symbol->module ? range_of(&places->modules, symbol->module, address) != NULL : is_permanent);
	struct kernel_place found = { KERNEL_CODE_UNKNOWN, "", "", .is_permanent = is_permanent };
	if (is_known)
		found = (struct kernel_place){ code_of(symbol->name), symbol->name, symbol->module ?: "",
					       address - symbol->address, .is_permanent = is_permanent };
	const struct kernel_symbol *next = kernel_symbol_at(symbols, address + 1);
	if (next && next->address == address + 1 &&
	    (strstr(next->name, "kretprobe_trampoline") || strstr(next->name, "rethook_trampoline")))
		found.code = KERNEL_CODE_DIVERTED;
	if (!place->function || strcmp(place->function, found.function) != 0 ||
	    strcmp(place->module, found.module) != 0 || place->offset != found.offset) {
		*place = found;
		place->function = arena_strdup(&places->arena, found.function);
		place->module = arena_strdup(&places->arena, found.module);
	}
	place->generation = places->generation;
}

/* Whether the address was in a module that had gone when the modules were last found changed. */
static bool has_gone(const struct kernel_places *places, uint64_t address)
{
	vec_for_each(former, &places->former_modules) {
		bool is_left = false;
		if (address - former->start >= former->size)
			continue;
		vec_for_each(range, &places->modules)
			is_left |= !memcmp(range, former, sizeof(*range));
		if (!is_left)
			return true;
	}
	return false;
}

struct kernel_place *kernel_place_at(struct kernel_places *places, uint64_t address, uint64_t time,
				     uint64_t now)
{
	struct kernel_place *place = (struct kernel_place *)map_get(&places->by_address, address);
	if (!place) {
		place = arena_new(&places->arena, struct kernel_place);
		map_put(&places->by_address, address, (uintptr_t)place);
		look_up(places, address, place);
	}
	if (place->is_permanent)
		return place;
	if (time >= places->checked_at)
		check_modules(places, now);
	bool is_current = place->generation == places->generation;
	if (time >= places->changed_at || !has_gone(places, address)) {
		if (!is_current)
			look_up(places, address, place);
		return place;
	}
	/* The event may be from before the module went or from after. Only if none came is its name sure. */
	struct kernel_place successor = { 0 };
	look_up(places, address, &successor);
	if (*successor.function && *place->function)
		*place = (struct kernel_place){ KERNEL_CODE_UNKNOWN, .function = "", .module = "" };
	return place;
}
