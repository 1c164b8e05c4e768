/*
 * An update reads what the process has, works out what it should have, and changes the difference. Attaching,
 * exec, dlopen, dlclose, a change of rules and cleaning up after a killed Sonde are all this same operation.
 * The ledger keeps a hash of all that the patches depend on, so that most updates find nothing to do.
 */
#include "process/hooks/update.h"

#include <string.h>

#include "process/hooks/choice.h"
#include "process/hooks/install.h"
#include "process/hooks/nest_hooks.h"
#include "process/hooks/outcome.h"
#include "process/hooks/patched_text.h"
#include "process/hooks/receivers.h"
#include "process/hooks/system_hooks.h"
#include "process/hooks/tail_targets.h"
#include "process/hooks/walk_tables.h"
#include "process/inject/direct_reads.h"
#include "process/inject/injection.h"
#include "process/inject/stack_use.h"
#include "process/inject/users.h"

/* The loader has yet to run, so where a probe belongs cannot be known. */
static bool is_before_loading(const struct update *update)
{
	bool is_loading =
		update->cause == ON_EXEC || (update->cause != ON_LOADER && ledger_is_ours(&update->target) &&
					     update->target.ledger.is_loading);
	vec_for_each(module, &update->modules.list) {
		if (module->is_loader)
			return is_loading;
	}
	return false;
}

static struct error *read_process(struct update *update)
{
	update->is_launched |= ledger_is_ours(&update->target) && update->target.ledger.is_launched;
	map_deinit(&update->candidates);
	if (target_has_runtime(&update->target))
		TARGET_GET(&update->target, readable.code_mapped, &update->code_mapped);
	TRY(modules_find(&update->target, &update->probing->objects, &update->modules));
	TRY(update_choose_rules(update));
	return update->rules.count || update->is_launched ? ledger_check_owner(&update->target) : NULL;
}

static struct error *resolve_rules(struct update *update)
{
	vec_for_each(applied, &update->rules) {
		applied->resolution = rule_resolve(applied->rule, update);
		if (update->ifunc_error)
			return take(update->ifunc_error);
	}
	return NULL;
}

static struct error *verdict_on(const struct applied_rule *applied, struct update *update)
{
	if (!applied->resolution)
		return rule_check_ahead(applied->rule, update);
	const struct error *error = applied->resolution->error;
	struct error *verdict = error ? error_new(error->kind, "%s", error->message) : NULL;
	if (error && error->kind == ERROR_NOT_FOUND && !applied->rule->given->probe->object)
		error_hint(verdict,
			   "for a program or library that comes later, write OBJECT@ before the place");
	return verdict;
}

struct error *update_resolve(struct update *update)
{
	TRY(read_process(update));
	TRY(resolve_rules(update));
	vec_for_each(applied, &update->rules) {
		applied->rule->is_found |= applied->resolution && !applied->resolution->error;
		if (!applied->rule->verdict)
			applied->rule->verdict = verdict_on(applied, update);
	}
	return NULL;
}

/* Returns a hash of all that the patches depend on. */
static uint64_t gather_placements(struct update *update, placement_list *placements)
{
	uint64_t hash = hash_number(system_hooks_hash(update), update->user);
	hash = hash_number(hash, nest_hooks_hash(update));
	hash = hash_bytes(hash, update->marks, sizeof(update->marks));
	hash = hash_number(hash, tail_targets_read_questions(update));
	vec_for_each(applied, &update->rules) {
		struct resolution *resolution = applied->resolution;
		for (size_t i = 0; resolution && i < resolution->plans.plans.count; i++) {
			struct bound_plan *bound = &resolution->bound[i];
			vec_for_each(module, &update->modules.list) {
				if (module->object != bound->plan->objects[0])
					continue;
				uint64_t traits[] = { bound->serial, bound->rule->generation, module->bias,
						      applied->buffers->inode, applied->only_pid };
				hash = hash_bytes(hash, traits, sizeof(traits));
				vec_push(placements, (struct placement){ .bound = bound,
									 .module = module,
									 .applied = applied });
			}
		}
	}
	return hash | 1;
}

static struct error *tell_of_missed_hooks(struct update *update, const struct hook_set *hooks)
{
	struct target *target = &update->target;
	if (hooks->misses_execs)
		probing_note_gap(update->probing, target->tid,
				 "cannot hook exec in process %d, so programs that it runs may go untraced",
				 target->pid);
	if (hooks->misses_user_changes && !geteuid())
		probing_notice(
			update->probing,
			"cannot hook setuid in process %d, so it keeps its buffers if it changes its user",
			target->pid);
	if (hooks->misses_loader)
		probing_note_gap(
			update->probing, target->tid,
			"cannot hook the loader of process %d, so libraries that it loads later go untraced",
			target->pid);
	TRY(TARGET_SET(target, settings.walks.sees_loader, &(uint64_t){ hooks->sees_loader }));
	if (!hooks->misses_clones)
		return NULL;
	return TARGET_SET(target, settings.distrust_threads, &(bool){ true });
}

static struct error *tell_of_stack_use(struct update *update, const placement_list *placements)
{
	vec_for_each(placement, placements) {
		if (plan_site_call(placement->bound->plan->sites))
			return stack_use_tell(update);
	}
	return NULL;
}

static bool any_walks_stacks(const struct update *update, const placement_list *placements)
{
	vec_for_each(placement, placements) {
		bool is_new_rule =
			placement == placements->items || placement[-1].applied != placement->applied;
		if (is_new_rule && rule_walks_stacks(placement->bound->rule))
			return true;
	}
	return update->answers_library;
}

static struct error *apply(struct update *update, placement_list *placements)
{
	struct target *target = &update->target;
	scoped(code_store_deinit) struct code_store store = { 0 };
	scoped(editor_deinit) struct editor pristine = { .target = target };
	scoped(hook_set_deinit) struct hook_set hooks = { 0 };
	scoped(patch_set_deinit) struct patch_set set = { 0 };
	scoped_vec receiver_list receivers = { 0 };
	TRY(code_store_load(&store, target));
	editor_undo_all(&pristine, &store);
	TRY(hook_set_build(update, &pristine, placements, &hooks));
	TRY(modules_check_unchanged(&update->modules));
	TRY(outcome_check_refusals(update, placements));
	TRY(injection_ensure(update));
	TRY(tell_of_missed_hooks(update, &hooks));
	TRY(tell_of_stack_use(update, placements));
	if (any_walks_stacks(update, placements))
		TRY(walk_tables_supply(update));
	uint64_t tail_targets;
	TRY(tail_targets_store(&hooks, &store, &tail_targets));
	TRY(receivers_build(&hooks, &store, &receivers));
	TRY(install(&hooks, &store, &set));
	receivers_note_refused(update);
	TRY(receivers_withdraw(target, &receivers));
	TRY(direct_reads_disable(target));
	TRY(TARGET_SET(target, settings.patched_text, &set.patched_text));
	TRY(patches_switch(target, &store, &set, !target->ledger.applied));
	TRY(TARGET_SET(target, settings.tail_targets, &tail_targets));
	if (tail_targets)
		TRY(TARGET_SET(target, tail_recent, &(struct tail_recent){ 0 }));
	TRY(TARGET_SET(target, settings.has_loaded_unseen, &(bool){ false }));
	target->ledger.patched_text = set.patched_text;
	TRY(receivers_publish(update, &receivers));
	target->ledger.has_memory_hooks = update->wants_memory_hooks && !hooks.unhooked;
	if (target->ledger.has_memory_hooks)
		target->ledger.enable_id_address = TARGET_DATA(target, readable.state.enable_id);
	bool had_tables = false;
	if (!any_walks_stacks(update, placements))
		TRY(walk_tables_withdraw(target, &had_tables));
	return injection_release_unused(update, had_tables);
}

/* The functions that jumps have led to must not keep the probes themselves from being placed. */
static struct error *apply_what_fits(struct update *update, placement_list *placements)
{
	scoped_error struct error *error = apply(update, placements);
	if (!error || error->kind != ERROR_UNSUPPORTED || !update->tail_destinations.count ||
	    update->cause == ON_TAIL_CALL)
		return take(error);
	update->tail_destinations.count = update->followed_count = 0;
	TRY(apply(update, placements));
	probing_notice(update->probing, "some calls that end in a jump have no duration: %s", error->message);
	return NULL;
}

static bool any_reads_wild_memory(const placement_list *placements)
{
	vec_for_each(placement, placements) {
		if (placement->bound->plan->reads_wild_memory ||
		    rule_has_backtrace_context(placement->bound->rule))
			return true;
	}
	return false;
}

static struct error *finish_direct_reads(struct update *update, uint32_t fallbacks)
{
	if (update->target.ledger.has_memory_hooks)
		TRY(direct_reads_enable(update, &fallbacks));
	else if (update->wants_memory_hooks)
		fallbacks = FALLBACK(UNHOOKED);
	__atomic_fetch_or(&update->probing->control_page.control->mailbox.fallbacks, fallbacks,
			  __ATOMIC_RELAXED);
	return NULL;
}

static struct error *bring_in_line(struct update *update, placement_list *placements)
{
	struct target *target = &update->target;
	bool is_loading = is_before_loading(update);
	if (!is_loading)
		TRY(resolve_rules(update));
	vec_for_each(applied, &update->rules) {
		if (!is_loading && update->is_strict && update->cause != ON_ATTACH)
			TRY(verdict_on(applied, update));
	}
	/* Most libraries that come and go change nothing. */
	uint64_t hash = gather_placements(update, placements);
	if (!is_loading)
		outcome_report_objects(update, placements);
	bool reads_wild_memory = any_reads_wild_memory(placements) || update->answers_library;
	uint32_t fallbacks = reads_wild_memory ? direct_reads_check_code(target, &update->modules) : 0;
	update->wants_memory_hooks = reads_wild_memory && !fallbacks;
	if (update->wants_memory_hooks)
		hash = hash_number(hash, memory_hooks_hash(update)) | 1;
	if (!patched_text_is_intact(update) || users_lack_buffers(update) || !ledger_is_ours(target) ||
	    target->ledger.applied != hash) {
		TRY(apply_what_fits(update, placements));
		target->ledger.applied = update->unrelocated.count
						 ? ~hash
						 : hash; /* so that the next update does not skip the work */
		target->ledger.is_launched = update->is_launched;
		target->ledger.is_loading = is_loading;
		memcpy(target->ledger.marks, update->marks, sizeof(update->marks));
		TRY(ledger_save(target));
	} else {
		TRY(tell_of_stack_use(update, placements));
		if (any_walks_stacks(update, placements))
			TRY(walk_tables_supply(update));
	}
	TRY(walk_tables_confirm(update));
	TRY(users_confirm(update));
	TRY(finish_direct_reads(update, fallbacks));
	if (update->is_strict && !is_loading && !update->unrelocated.count)
		update->probing->starting = 0;
	return NULL;
}

static bool wants_shadow_stack(const struct target *target)
{
	bool is_wanted = false;
	return ledger_is_ours(target) && TARGET_GET(target, settings.wants_shadow_stack, &is_wanted) &&
	       is_wanted;
}

/* Removes all probes, while the thread that asks for a shadow stack waits. */
static struct error *make_way_for_shadow_stack(struct update *update)
{
	probing_note_gap(update->probing, update->target.tid,
			 "process %d is switching on a shadow stack, which forbids moving a call, so its "
			 "probes come out; start it without one",
			 update->target.pid);
	return update_restore(update);
}

struct error *update_process(struct update *update)
{
	scoped_vec placement_list placements = { 0 };
	/* A thread that did not wait may be running another program by now. */
	if (update->cause == ON_TAIL_CALL && !ledger_is_ours(&update->target))
		return NULL;
	if (wants_shadow_stack(&update->target))
		return make_way_for_shadow_stack(update);
	struct error *error = read_process(update);
	if (!error && !update->rules.count && !update->is_launched)
		return ledger_is_ours(&update->target) ? update_restore(update) : NULL;
	bool was_running =
		update->cause == ON_ATTACH && !update->is_launched && !ledger_is_ours(&update->target);
	if (!error)
		error = bring_in_line(update, &placements);
	if (!error || error->kind == ERROR_UNSUPPORTED)
		tail_targets_confirm(update);
	was_running |= update->gave_up && __atomic_load_n(update->gave_up, __ATOMIC_RELAXED);
	if (!error || (error->kind != ERROR_NOT_READY && error->kind != ERROR_GONE))
		outcome_report(update, &placements, was_running, error);
	return error;
}

struct error *update_attach(struct update *update)
{
	TRY(update_process(update));
	scoped(modules_deinit) struct modules now = { 0 };
	TRY(maps_read(update->target.tid, &update->target.maps));
	TRY(modules_find(&update->target, &update->probing->objects, &now));
	if (modules_hash(&now) != modules_hash(&update->modules)) {
		modules_deinit(&update->modules);
		TRY(update_process(update));
	}
	/* Only now is the loader hooked, and every receiver's provider known to be where Sonde found it. */
	if (ledger_is_ours(&update->target)) {
		receivers_settle_process(update);
		receivers_note_refused(update);
	}
	return NULL;
}

struct error *update_restore(struct update *update)
{
	struct target *target = &update->target;
	scoped(code_store_deinit) struct code_store store = { 0 };
	patched_text_is_intact(update);
	TRY(code_store_load(&store, target));
	receivers_note_refused(update);
	TRY(receivers_withdraw(target, &(receiver_list){ 0 }));
	receivers_settle_process(update);
	TRY(direct_reads_disable(target));
	/* From here on, a patch that is missing was taken out. */
	target->ledger.patched_text = 0;
	TRY(ledger_save(target));
	TRY(patches_remove(target, &store));
	/* The ledger stays this Sonde's where the buffers cannot be taken out. */
	target->ledger.applied = 0;
	TRY(ledger_save(target));
	/* Remote calls work only with this Sonde's own version of the runtime. */
	if (!target_has_runtime(target))
		return NULL;
	bool had_tables;
	TRY(walk_tables_withdraw(target, &had_tables));
	return injection_remove(target);
}
