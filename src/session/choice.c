/* Checks what `--within`, `--depth`, `--sample` and `--rate` ask of a rule, and sets aside what they need. */
#include "session/skips.h"
#include "session/state.h"

struct error *engine_check_choice(const struct probe *probe, enum probe_use use,
				  const struct rule_choice *choice)
{
	if (choice->within && probe_use_is_kernel(use))
		return error_new(
			ERROR_UNSUPPORTED,
			"--within cannot apply to '%s', since the kernel does not know which calls a "
			"thread is in; record that without --within, and the call with --function",
			probe->text);
	if (choice->depth && (use == PROBE_ON_KERNEL_CALLS || use == PROBE_ON_UPROBE_CALLS))
		return error_new(
			ERROR_UNSUPPORTED,
			"--depth cannot apply to '%s', since the kernel does not count levels of calls; "
			"record that without --depth",
			probe->text);
	if (choice->depth > DEPTH_LIMIT)
		return error_new(ERROR_USAGE, "--depth can be %d at most", DEPTH_LIMIT);
	if (choice->sample > SAMPLING_LIMIT || choice->rate > SAMPLING_LIMIT)
		return error_new(ERROR_USAGE, "--%s can be %d at most",
				 choice->rate > SAMPLING_LIMIT ? "rate" : "sample", SAMPLING_LIMIT);
	return NULL;
}

/* Numbers are used in turn, since a process can still have open calls from a nest's last owner. */
struct error *engine_add_nest(struct recorder *recorder, uint32_t *nest)
{
	struct engine *engine = recorder->engine;
	scoped_lock(&engine->lock);
	for (uint32_t tried = 1; tried < NEST_LIMIT; tried++) {
		*nest = engine->last_nest = engine->last_nest % (NEST_LIMIT - 1) + 1;
		if (!engine->nest_owners[*nest]) {
			engine->nest_owners[*nest] = recorder;
			return NULL;
		}
	}
	return error_new(ERROR_USAGE,
			 "all sessions together can use --within and --depth %d times; destroy a session",
			 NEST_LIMIT - 1);
}

struct engine_rule *engine_add_scope(struct recorder *recorder, const struct probe *scope, uint32_t nest)
{
	struct engine_rule *rule = engine_add_rule(recorder, scope, PROBE_ON_CALLS);
	scoped_lock(&recorder->engine->lock);
	rule->rule.choice.nest = nest;
	return rule;
}

struct error *engine_add_sampler(struct recorder *recorder, struct rule_choice *choice)
{
	return choice->sample > 1 || choice->rate ? skips_add_sampler(&recorder->catalog, &choice->sampler)
						  : NULL;
}

void engine_choose_hits(struct engine_rule *rule, const struct rule_choice *wanted)
{
	struct recorder *recorder = rule->recorder;
	struct sampling sampling = { wanted->sample > 1 ? (uint32_t)wanted->sample : 0,
				     (uint32_t)wanted->rate, wanted->sampler, .weight = 1,
				     .second = recorder->clock.frequency };
	struct hit_choice choice = { wanted->within, .sampling = sampling };
	if (wanted->depth && rule->rule.use == PROBE_ON_CALLS) {
		choice.nest = wanted->depth_nest;
		choice.depth = (uint32_t)wanted->depth;
	}
	if (sampling_is_wanted(&sampling))
		skips_assign(&recorder->catalog, wanted->sampler, rule->source, rule->rule.probe->text,
			     recorder->options.is_kernel ? &rule->sampler : NULL);
	scoped_lock(&recorder->engine->lock);
	rule->rule.choice = choice;
}
