/* Finds where a Rust function returns its result. */
#pragma once

#include "arch/abi.h"
#include "resolve/value/site.h"

/* Returns false where the place is not certain. */
bool rust_place_result(struct site *site, const struct source_type *type, struct abi_place *where);
