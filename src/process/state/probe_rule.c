#include "process/state/probe_rule.h"

static bool names_stack(const struct expression *tree)
{
	return tree && (expression_is_stack(tree) || names_stack(tree->left) || names_stack(tree->right));
}

bool rule_has_backtrace_context(const struct probe_rule *rule)
{
	for (size_t at = 0; at < rule->context.count; at += op_length(&rule->context.ops[at])) {
		if (op_walks_stack(&rule->context.ops[at]))
			return true;
	}
	return false;
}

bool rule_walks_stacks(const struct probe_rule *rule)
{
	bool walks = names_stack(rule->probe->filter) || rule_has_backtrace_context(rule);
	for (size_t i = 0; i < rule->probe->fetch_count; i++)
		walks |= names_stack(rule->probe->fetches[i].value);
	return walks;
}
