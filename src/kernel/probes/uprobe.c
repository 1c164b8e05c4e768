/*
 * Uprobes. A return is probed at the function's own exit instructions: the kernel's return probe rewrites the
 * return address, which breaks exceptions, backtraces and coroutines.
 */
#include <inttypes.h>

#include "arch/abi.h"
#include "kernel/probes/lines.h"
#include "kernel/probes/machine.h"
#include "resolve/code/object_code.h"
#include "resolve/elf/search.h"

/* How many functions a chain of tail calls is followed through. */
#define FOLLOWED_LIMIT 8

static uint64_t file_offset_of(const struct object *object, uint64_t address)
{
	const struct object_segment *segment = object_segment_at(object, address);
	return address - segment->address + segment->file_offset;
}

static struct error *spell_value(const struct dialect *dialect, const struct term *term, struct arena *arena,
				 struct spelling *spelling)
{
	(void)arena;
	TRY(spell_register(dialect, term->kind == TERM_REGISTER ? term->index : native_abi.program_counter,
			   spelling));
	if (term->kind == TERM_ADDRESS)
		spelling->addend = (int64_t)((uint64_t)term->number - dialect->site);
	return NULL;
}

/* The kernel takes the file to be mapped in one piece, as it is at the probe. */
static struct error *spell_global(const struct dialect *dialect, uint32_t object, uint64_t address,
				  struct arena *arena, const char **text)
{
	uint64_t offset = address - dialect->site + file_offset_of(dialect->objects[object], dialect->site);
	*text = arena_format(arena, (int64_t)offset < 0 ? "@+%" PRId64 : "@+0x%" PRIx64, offset);
	return NULL;
}

static struct error *add_line(struct definer *definer, const struct plan *plan, const struct plan_site *site,
			      uint64_t address, struct kernel_recipe recipe)
{
	struct arena *arena = &definer->definitions->arena;
	struct object *object = plan->objects[0];
	struct code *code;
	TRY(object_code(object, &code));
	TRY(code_check_instruction(code, address));
	const char *refusal = uprobe_refusal(object_bytes_from(object, address));
	if (refusal)
		return error_new(ERROR_UNSUPPORTED,
				 "cannot put a uprobe at 0x%" PRIx64
				 " for %s: %s; probe another instruction, or use --probe",
				 address, site->label, refusal);
	const char *place = arena_format(arena, "0x%" PRIx64, file_offset_of(object, address));
	if (site->semaphore && object_segment_at(object, site->semaphore))
		place = arena_format(arena, "%s(0x%" PRIx64 ")", place,
				     file_offset_of(object, site->semaphore));
	struct kernel_line line = { KERNEL_UPROBE, arena_strdup(arena, object_real_path(object)),
				    .place = place };
	return definer_add_line(definer, &(struct line_order){ plan, site, line, address, recipe });
}

/* The functions in which a call can end: its own, and those that it jumps to. */
struct chain {
	const struct code_function *functions[FOLLOWED_LIMIT];
	size_t count;
	bool leaves; /* by any other way than its own returns */
};

static bool chain_has(const struct chain *chain, uint64_t entry)
{
	for (size_t i = 0; i < chain->count; i++) {
		if (chain->functions[i]->entry == entry)
			return true;
	}
	return false;
}

static struct error *find_chain(struct object *object, uint64_t entry, struct chain *chain)
{
	struct code *code;
	TRY(object_code(object, &code));
	TRY(code_function_at(code, entry, &chain->functions[chain->count++]));
	for (size_t i = 0; i < chain->count; i++) {
		const struct code_function *function = chain->functions[i];
		chain->leaves |= function->sharer_count;
		for (const struct code_exit *exit = function->exits;
		     exit < function->exits + function->exit_count; exit++) {
			chain->leaves |= exit->kind != EXIT_RETURN;
			if (exit->kind == EXIT_JUMP && chain->count < FOLLOWED_LIMIT &&
			    !chain_has(chain, exit->target))
				chain->count += !error_drop(code_function_at(
					code, exit->target, &chain->functions[chain->count]));
		}
	}
	return NULL;
}

/* False where it cannot be told whether the jump leaves. */
static bool describe_leaving(struct definer *definer, const struct plan *plan,
			     const struct code_function *function, const struct code_exit *exit,
			     struct kernel_recipe *recipe)
{
	struct arena *arena = &definer->definitions->arena;
	recipe->role = ROLE_LEAVE;
	if (exit->kind != EXIT_INDIRECT)
		return !exit->is_conditional && !exit->falls_through;
	scoped_vec op_list ops = { 0 };
	ops_append(&ops, exit->destination);
	ops_add(&ops, OP_REGISTER, .index = native_abi.program_counter);
	ops_add(&ops, OP_SUBTRACT);
	recipe->destination = ops_finish(&ops, arena);
	recipe->target = exit->address;
	recipe->parts = arena_copy(arena, function->parts, function->part_count, sizeof(*function->parts));
	recipe->part_count = function->part_count;
	return !error_drop(definer->scope.vet(definer->scope.vet_context, plan->objects, exit->address,
					      recipe->destination));
}

/* Gives the recipe its role; false where the exit gets no uprobe. */
static bool describe_exit(struct definer *definer, const struct plan *plan, const struct chain *chain,
			  const struct code_function *function, const struct code_exit *exit,
			  struct kernel_recipe *recipe)
{
	if (exit->kind == EXIT_LOOP)
		return false;
	if (exit->kind == EXIT_RETURN) {
		recipe->role = ROLE_RETURN;
	} else if (exit->kind == EXIT_JUMP && exit->target != chain->functions[0]->entry &&
		   chain_has(chain, exit->target)) {
		recipe->role = ROLE_JUMP;
		recipe->target = exit->target;
	} else if (!describe_leaving(definer, plan, function, exit, recipe)) {
		definer_remark(definer,
			       "calls of %s that leave by the jump at 0x%" PRIx64 " get no exit event",
			       plan->name, exit->address);
		return false;
	}
	return true;
}

/* `start` is where the call is opened, or arrives. */
static struct error *add_function(struct definer *definer, const struct line_order *call,
				  const struct chain *chain, const struct code_function *function,
				  uint64_t start)
{
	const struct plan *plan = call->plan;
	struct kernel_recipe entry = call->recipe;
	entry.function = function->entry;
	entry.role = function == chain->functions[0] ? ROLE_OPEN : ROLE_ARRIVE;
	bool needs_entry = entry.is_paired;
	for (const struct code_exit *exit = function->exits; exit < function->exits + function->exit_count;
	     exit++) {
		struct kernel_recipe recipe = { .is_paired = entry.is_paired,
						.function = function->entry,
						.is_entered_here =
							entry.is_paired && exit->address == start };
		if (!describe_exit(definer, plan, chain, function, exit, &recipe))
			continue;
		if (recipe.is_entered_here && recipe.role == ROLE_JUMP) {
			entry.target = recipe.target;
			continue;
		}
		if (recipe.is_entered_here) {
			needs_entry = entry.role == ROLE_OPEN && plan->events[EVENT_AT_SITE];
			entry = (struct kernel_recipe){ .role = ROLE_POINT, .is_paired = true };
		}
		TRY(add_line(definer, plan, call->site, exit->address, recipe));
	}
	/* The entry is added last, as kernels so far run the newest of an address's uprobes first. */
	entry.is_paired &= entry.role != ROLE_POINT;
	return needs_entry ? add_line(definer, plan, call->site, start, entry) : NULL;
}

static struct error *add_call(struct definer *definer, const struct plan *plan, const struct plan_site *site)
{
	struct chain chain = { 0 };
	TRY(find_chain(plan->objects[0], site->function, &chain));
	struct line_order call = { plan, site, .recipe.is_paired = site_is_paired(site) || chain.leaves };
	for (size_t i = 0; i < chain.count; i++)
		TRY(add_function(definer, &call, &chain, chain.functions[i],
				 i ? chain.functions[i]->entry : site->address));
	return NULL;
}

static void remark_on_loop(struct definer *definer, const struct plan *plan, const struct plan_site *site)
{
	struct code *code;
	const struct code_function *function;
	if (!site->is_entry || error_drop(object_code(plan->objects[0], &code)) ||
	    error_drop(code_function_at(code, site->function, &function)))
		return;
	for (size_t i = 0; i < function->exit_count; i++) {
		if (function->exits[i].kind == EXIT_LOOP)
			definer_remark(
				definer,
				"%s loops back to its first instruction, and a uprobe takes each round for a "
				"call; --probe does not",
				plan->name);
	}
}

static struct error *add_plan(struct definer *definer, const struct plan *plan)
{
	for (const struct plan_site *site = plan->sites; site < plan->sites + plan->site_count; site++) {
		remark_on_loop(definer, plan, site);
		TRY(plan_site_call(site) ? add_call(definer, plan, site)
					 : add_line(definer, plan, site, site->address,
						    (struct kernel_recipe){ .role = ROLE_POINT }));
	}
	return NULL;
}

static struct error *address_at_offset(const struct object *object, uint64_t offset, uint64_t *address)
{
	size_t count;
	const struct object_segment *segments = object_segments(object, &count);
	for (size_t i = 0; i < count; i++) {
		*address = segments[i].address + offset - segments[i].file_offset;
		if (segments[i].is_executable && offset - segments[i].file_offset < segments[i].file_size)
			return NULL;
	}
	return error_new(ERROR_USAGE,
			 "offset 0x%" PRIx64
			 " is not in the code of %s; for an address that nm prints, write %s@0x%" PRIx64,
			 offset, object_path(object), object_path(object), offset);
}

/* Opens the file, and rewrites PATH:0xFILE_OFFSET as an address in it. */
static struct error *open_probed(struct probe *probe, struct object **object)
{
	struct place *place = &probe->place;
	const char *name = place->offset_path ?: probe->object;
	if (!name)
		return error_new(ERROR_USAGE, "a uprobe needs its file: write OBJECT@PLACE, as in "
					      "./a.out@main, or PATH:0xFILE_OFFSET");
	TRY(object_search(name, object));
	probe->object = NULL;
	if (!place->offset_path)
		return NULL;
	*place = (struct place){ PLACE_ADDRESS, .number = place->number, .at_return = place->at_return };
	return address_at_offset(*object, place->number, &place->number);
}

struct error *define_uprobes(struct definer *definer)
{
	struct probe probe = *definer->probe;
	scoped(object_destroy_at) struct object *object = NULL;
	TRY(open_probed(&probe, &object));
	definer->dialect = (struct dialect){ spell_value, spell_global, .kind = KERNEL_UPROBE };
	definer->scope.objects = &object;
	definer->scope.object_count = 1;
	struct plan_set *plans = &definer->definitions->plans;
	enum probe_use use = probe.place.kind == PLACE_EVENT ? PROBE_ON_EVENTS : definer->use;
	scoped_error struct error *error = resolve_probe(&probe, use, &definer->scope, plans);
	if (error && error->kind == ERROR_NOT_READY)
		return error_new(
			ERROR_UNSUPPORTED,
			"'%s' is an IFUNC, whose implementation each process chooses; put the uprobe on one "
			"that 'sonde probe -p PID --explain' names, or use --probe",
			probe.place.symbol);
	TRY(take(error));
	if (!plans->plans.count)
		return error_new(ERROR_NOT_FOUND,
				 "%s has no USDT probe '%s'; 'sonde probe -x %s --events' lists them",
				 object_path(object), probe.place.symbol, object_path(object));
	return definer_add_plans(definer, add_plan);
}
