/*
 * An IFUNC symbol names a resolver, which picks one of several implementations when the object is relocated.
 * A probe belongs on the one that this process uses. That is read from a relocated slot where there is one.
 * Otherwise a thread of the process is made to call the resolver.
 */
#pragma once

#include "process/state/state.h"

/* The `choose_ifunc` of a struct resolve_scope whose context is a struct update. */
struct error *update_choose_ifunc(void *context, struct object *object, uint64_t resolver, uint64_t *chosen);
