/* Writes out a hook as the runtime reads it (runtime/hook.h), with run-time addresses. */
#pragma once

#include "process/hooks/hook_set.h"

struct error *hook_serialize(const struct update *update, const struct module *module,
			     const struct hook_spec *spec, struct buffer *bytes);
