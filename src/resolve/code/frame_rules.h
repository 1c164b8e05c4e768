/* Runs the instructions of a frame description entry, and gives the rules that a backtrace needs. */
#pragma once

#include "resolve/code/unwind_tables.h"
#include "runtime/walk_tables.h"

/* The rule holds from that address of the entry's on. Addresses only rise. */
typedef void frame_rule_visitor(void *context, uint64_t address, const struct walk_rule *rule);

/* From an instruction that is unknown or damaged on, the rule is RULE_UNSUPPORTED. */
void frame_rules_visit(const struct frame_entry *function, frame_rule_visitor *visit, void *context);
