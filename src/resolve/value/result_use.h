/* Tells whether LLVM has left a function its result. */
#pragma once

#include "arch/abi.h"
#include "resolve/value/site.h"

/* Whether LLVM knew all callers of the site's function, and so was free to change how it is called. */
bool result_may_be_rewritten(struct site *site);
/* Whether the registers of `where`, in which the calling convention has the result, certainly hold it. */
bool result_is_returned(struct site *site, const struct abi_place *where);
/* Whether a caller of the site's function is seen to read that register after the call. */
bool result_is_read(struct site *site, uint32_t number);
/* 63 for a unit that rustc 1.63 has made; 0 for another compiler's. */
long rustc_release(const char *producer);
