/* The part of a filter that the kernel can apply, so that rejected events take no room in its buffers. */
#pragma once

#include "kernel/conversion.h"
#include "model/program.h"

/*
 * Takes a program from field_filter_compile(), and gives a filter in the kernel's language that accepts all
 * that it does, and perhaps more; or NULL where that could reject nothing. With `has_inner_ids`, the
 * program's thread ids are those of a PID namespace, and not the kernel's.
 */
const char *kernel_prefilter(struct program filter, const struct conversion *conversion, bool has_inner_ids,
			     struct arena *arena);
