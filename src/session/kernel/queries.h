#pragma once

#include "resolve/resolve.h"

/* engine_check_probe(), for the kernel's uses. */
struct error *kernel_check_probe(const struct probe *probe, enum probe_use use,
				 const struct resolve_options *options);
