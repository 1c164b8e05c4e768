/*
 * Which rules a process gets. A one-shot recording gives it all. A daemon gives those that select it, and
 * that may reach it: it came by `sonde run`, its executable is the probe's OBJECT, or the user has asked for
 * it.
 */
#include <elf.h>

#include "process/hooks/rules.h"
#include "process/inject/users.h"
#include "process/procfs/attributes.h"

static bool applies_to(const struct rule *rule, struct update *update)
{
	const struct probe_rule *given = rule->given;
	if (!update->probing->options.identity || update->is_launched ||
	    selection_names_processes(&given->selection))
		return true;
	if (given->selection.all_processes && given->probe->object)
		return rule_has_candidates(rule, update);
	return rule_names_program(rule, update);
}

struct error *update_choose_rules(struct update *update)
{
	struct attributes attributes = { .pid = update->target.pid, .tid = update->target.tid };
	TRY(users_choose(update));
	scoped(map_deinit) struct map mapped = { 0 };
	for (uint32_t i = 0; ledger_is_ours(&update->target) && i < update->target.ledger.range_count; i++)
		map_put(&mapped, update->target.ledger.ranges[i].inode, true);
	struct buffer_owner owner = { update->user,
				      update->user && procfs_auxiliary(update->target.tid, AT_SECURE) };
	update->rules.count = 0;
	update->is_injected = false;
	vec_for_each(rule, &update->probing->rules) {
		struct probe_rule *given = rule->given;
		if (!given->is_active || !selection_takes(&given->selection, &attributes) ||
		    !applies_to(rule, update))
			continue;
		struct applied_rule applied = { .rule = rule };
		if (selection_names_processes(&given->selection))
			applied.only_pid = (uint32_t)attributes.values[ATTRIBUTE_VPID];
		TRY(given->buffers(given, owner, &mapped, &applied.buffers, &applied.former_buffers));
		vec_push(&update->rules, applied);
	}
	return NULL;
}
