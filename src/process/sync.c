/*
 * One visit: read what the process has, work out what it should have, and change the difference. Attaching,
 * exec, dlopen, dlclose, a change of rules and clearing up after a killed Sonde are all this same step.
 */
#include "process/direct_reads.h"
#include "process/foothold.h"
#include "process/install.h"
#include "process/patched_text.h"
#include "process/review.h"
#include "process/settle.h"
#include "process/users.h"

/* The loader has yet to run, so where a probe belongs cannot be known. */
static bool is_before_loading(const struct visit *visit)
{
	bool is_loading = visit->occasion == ON_EXEC ||
			  (visit->occasion != ON_LOADER && ledger_is_ours(&visit->target) &&
			   visit->target.ledger.is_loading);
	vec_for_each(module, &visit->modules.list) {
		if (module->is_loader)
			return is_loading;
	}
	return false;
}

static struct error *look_around(struct visit *visit)
{
	visit->is_launched |= ledger_is_ours(&visit->target) && visit->target.ledger.is_launched;
	map_deinit(&visit->candidates);
	if (settle_has_runtime(&visit->target))
		target_read(&visit->target, TARGET_HOME(&visit->target, readable.code_mapped),
			    &visit->code_mapped, sizeof(visit->code_mapped));
	TRY(modules_find(&visit->target, &visit->probing->objects, &visit->modules));
	TRY(visit_choose_rules(visit));
	return visit->rules.count || visit->is_launched ? ledger_check_owner(&visit->target) : NULL;
}

static struct error *resolve_rules(struct visit *visit)
{
	vec_for_each(applied, &visit->rules) {
		applied->resolution = rule_resolve(applied->rule, visit);
		if (visit->trouble)
			return take(visit->trouble);
	}
	return NULL;
}

static struct error *verdict_on(const struct applied_rule *applied, struct visit *visit)
{
	if (!applied->resolution)
		return rule_check_ahead(applied->rule, visit);
	const struct error *error = applied->resolution->error;
	struct error *verdict = error ? error_new(error->kind, "%s", error->message) : NULL;
	if (error && error->kind == ERROR_NOT_FOUND && !applied->rule->given->probe->object)
		error_hint(verdict,
			   "for a program or library that comes later, write OBJECT@ before the place");
	return verdict;
}

struct error *visit_resolve(struct visit *visit, struct error **errors, bool *found)
{
	TRY(look_around(visit));
	TRY(resolve_rules(visit));
	vec_for_each(applied, &visit->rules) {
		size_t i = (size_t)(applied->rule - visit->probing->rules.items);
		found[i] |= applied->resolution && !applied->resolution->error;
		if (!errors[i])
			errors[i] = verdict_on(applied, visit);
	}
	return NULL;
}

/* Returns a hash of all that the patches depend on. */
static uint64_t gather_placements(struct visit *visit, placement_list *placements)
{
	uint64_t hash = hash_number(system_wants_hash(visit), visit->user);
	vec_for_each(applied, &visit->rules) {
		struct resolution *resolution = applied->resolution;
		for (size_t i = 0; resolution && i < resolution->plans.plans.count; i++) {
			struct bound_plan *bound = &resolution->bound[i];
			vec_for_each(module, &visit->modules.list) {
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

static struct error *tell_of_missed_hooks(struct visit *visit, const struct wants *wants)
{
	struct target *target = &visit->target;
	if (wants->misses_execs)
		probing_note_gap(visit->probing, target->tid,
				 "cannot hook exec in process %d, so programs that it runs may go untraced",
				 target->pid);
	if (wants->misses_user_changes && !geteuid())
		probing_notice(
			visit->probing,
			"cannot hook setuid in process %d, so it keeps its buffers if it changes its user",
			target->pid);
	if (wants->misses_loader)
		probing_note_gap(
			visit->probing, target->tid,
			"cannot hook the loader of process %d, so libraries that it loads later go untraced",
			target->pid);
	if (!wants->misses_clones)
		return NULL;
	return target_write(target, TARGET_HOME(target, settings.distrust_threads), &(bool){ true },
			    sizeof(bool));
}

static struct error *apply(struct visit *visit, placement_list *placements)
{
	struct target *target = &visit->target;
	scoped(code_store_deinit) struct code_store store = { 0 };
	scoped(editor_deinit) struct editor pristine = { .target = target };
	scoped(wants_deinit) struct wants wants = { 0 };
	scoped(diversion_set_deinit) struct diversion_set set = { 0 };
	TRY(code_store_load(&store, target));
	editor_undo_all(&pristine, &store);
	TRY(wants_work_out(visit, &pristine, placements, &wants));
	TRY(modules_check_unchanged(&visit->modules));
	TRY(review_refusals(visit, placements));
	TRY(foothold_take(visit));
	TRY(tell_of_missed_hooks(visit, &wants));
	TRY(install(&wants, &store, &set));
	TRY(direct_reads_withdraw(target));
	TRY(target_write(target, TARGET_HOME(target, settings.patched_text), &set.patched_text,
			 sizeof(set.patched_text)));
	TRY(divert(target, &store, &set, !target->ledger.applied));
	TRY(target_write(target, TARGET_HOME(target, settings.has_loaded_unseen), &(bool){ false },
			 sizeof(bool)));
	target->ledger.patched_text = set.patched_text;
	target->ledger.has_memory_hooks = visit->wants_memory_hooks && !wants.unhooked;
	if (target->ledger.has_memory_hooks)
		target->ledger.read_permit = TARGET_HOME(target, readable.state.permit);
	return foothold_release_unused(visit);
}

static bool any_reads_wild_memory(const placement_list *placements)
{
	vec_for_each(placement, placements) {
		if (plan_reads_wild_memory(placement->bound->plan))
			return true;
	}
	return false;
}

static struct error *settle_direct_reads(struct visit *visit, uint32_t objections)
{
	if (visit->target.ledger.has_memory_hooks)
		TRY(direct_reads_permit(visit, &objections));
	else if (visit->wants_memory_hooks)
		objections = OBJECTION(UNHOOKED);
	__atomic_fetch_or(&visit->probing->doorbell.control->mailbox.read_objections, objections,
			  __ATOMIC_RELAXED);
	return NULL;
}

static struct error *bring_in_line(struct visit *visit, placement_list *placements)
{
	struct target *target = &visit->target;
	bool is_loading = is_before_loading(visit);
	if (!is_loading)
		TRY(resolve_rules(visit));
	vec_for_each(applied, &visit->rules) {
		if (!is_loading && visit->is_strict && visit->occasion != ON_ATTACH)
			TRY(verdict_on(applied, visit));
	}
	/* Most libraries that come and go change nothing. */
	uint64_t hash = gather_placements(visit, placements);
	if (!is_loading)
		review_objects(visit, placements);
	bool reads_wild_memory = any_reads_wild_memory(placements);
	uint32_t objections = reads_wild_memory ? direct_reads_foresee(target, &visit->modules) : 0;
	visit->wants_memory_hooks = reads_wild_memory && !objections;
	if (visit->wants_memory_hooks)
		hash = hash_number(hash, memory_wants_hash(visit)) | 1;
	if (!patched_text_is_intact(visit) || users_lack_buffers(visit) || !ledger_is_ours(target) ||
	    target->ledger.applied != hash) {
		TRY(apply(visit, placements));
		target->ledger.applied =
			visit->unrelocated.count ? ~hash : hash; /* then there is more to do */
		target->ledger.is_launched = visit->is_launched;
		target->ledger.is_loading = is_loading;
		TRY(ledger_save(target));
	}
	TRY(users_confirm(visit));
	TRY(settle_direct_reads(visit, objections));
	if (visit->is_strict && !is_loading && !visit->unrelocated.count)
		visit->probing->starting = 0;
	return NULL;
}

static bool wants_shadow_stack(const struct target *target)
{
	bool is_wanted = false;
	return ledger_is_ours(target) &&
	       target_read(target, TARGET_HOME(target, settings.wants_shadow_stack), &is_wanted,
			   sizeof(is_wanted)) &&
	       is_wanted;
}

/* The thread that asks for one waits for this visit. */
static struct error *make_way_for_shadow_stack(struct visit *visit)
{
	probing_note_gap(visit->probing, visit->target.tid,
			 "process %d is switching on a shadow stack, which forbids moving a call, so its "
			 "probes come out; start it without one",
			 visit->target.pid);
	return visit_leave(visit);
}

struct error *visit_sync(struct visit *visit)
{
	scoped_vec placement_list placements = { 0 };
	if (wants_shadow_stack(&visit->target))
		return make_way_for_shadow_stack(visit);
	struct error *error = look_around(visit);
	if (!error && !visit->rules.count && !visit->is_launched)
		return ledger_is_ours(&visit->target) ? visit_leave(visit) : NULL;
	bool was_running =
		visit->occasion == ON_ATTACH && !visit->is_launched && !ledger_is_ours(&visit->target);
	if (!error)
		error = bring_in_line(visit, &placements);
	was_running |= visit->gave_up && __atomic_load_n(visit->gave_up, __ATOMIC_RELAXED);
	if (!error || (error->kind != ERROR_NOT_READY && error->kind != ERROR_GONE))
		review_report(visit, &placements, was_running, error);
	return error;
}

struct error *visit_leave(struct visit *visit)
{
	struct target *target = &visit->target;
	scoped(code_store_deinit) struct code_store store = { 0 };
	patched_text_is_intact(visit);
	TRY(code_store_load(&store, target));
	TRY(direct_reads_withdraw(target));
	/* From here on, a patch that is missing was taken out. */
	target->ledger.patched_text = 0;
	TRY(ledger_save(target));
	TRY(divert_back(target, &store));
	/* The ledger stays this Sonde's where the buffers cannot be taken out. */
	target->ledger.applied = 0;
	TRY(ledger_save(target));
	/* Only this Sonde's own runtime can be borrowed from. */
	return settle_has_runtime(target) ? foothold_give_up(target) : NULL;
}
