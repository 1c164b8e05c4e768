/* A channel's rules. */
#pragma once

#include "daemon/call.h"

/* Makes the rule that an enable_event request describes, and checks it. That can take long: hold no lock. */
struct error *rules_read(struct call *call, struct daemon_rule **made);
/* Refuses a glob that fits none of the kernel's events, or a filter that suits none. Hold no lock. */
struct error *rules_match_kernel(const struct call *call, const struct daemon_rule *rule);
struct error *rules_read_type(const struct call *call, enum sonde_ctl_rule_type *type);
/* Sets its `running`, and those of its scopes. They begin inactive. */
struct error *rules_add_to_engine(struct recorder *recorder, struct daemon_rule *rule);
/* Its recorder, if it had one, must have been destroyed. */
void rules_destroy(struct daemon_rule *rule);
DEFINE_SCOPED(struct daemon_rule, rules_destroy)
