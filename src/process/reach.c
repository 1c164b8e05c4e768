/*
 * Which rules a process gets. A one-shot recording gives it all. A daemon gives those that select it, and
 * that may reach it: it came by `sonde run`, its executable is the probe's OBJECT, or the user has asked for
 * it.
 */
#include <elf.h>

#include "process/attributes.h"
#include "process/rules.h"
#include "process/users.h"

static bool may_reach(const struct rule *rule, struct visit *visit)
{
	const struct probe_rule *given = rule->given;
	if (!visit->probing->options.identity || visit->is_launched ||
	    selection_names_processes(&given->selection))
		return true;
	if (given->selection.all_processes && given->probe->object)
		return rule_has_candidates(rule, visit);
	return rule_names_program(rule, visit);
}

struct error *visit_choose_rules(struct visit *visit)
{
	struct attributes attributes = { .pid = visit->target.pid, .tid = visit->target.tid };
	TRY(users_choose(visit));
	scoped(map_deinit) struct map mapped = { 0 };
	for (uint32_t i = 0; ledger_is_ours(&visit->target) && i < visit->target.ledger.share_count; i++)
		map_put(&mapped, visit->target.ledger.shares[i].inode, true);
	struct buffer_owner owner = { visit->user,
				      visit->user && procfs_auxiliary(visit->target.tid, AT_SECURE) };
	visit->rules.count = 0;
	visit->has_foothold = false;
	vec_for_each(rule, &visit->probing->rules) {
		struct probe_rule *given = rule->given;
		if (!given->is_active || !selection_takes(&given->selection, &attributes) ||
		    !may_reach(rule, visit))
			continue;
		struct applied_rule applied = { .rule = rule };
		if (selection_names_processes(&given->selection))
			applied.only_pid = (uint32_t)attributes.values[ATTRIBUTE_VPID];
		TRY(given->buffers(given, owner, &mapped, &applied.buffers, &applied.former_buffers));
		vec_push(&visit->rules, applied);
	}
	return NULL;
}
