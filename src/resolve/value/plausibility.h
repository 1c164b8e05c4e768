/* Withholds a variable whose location at a line cannot be what the source gives it. */
#pragma once

#include "resolve/dwarf/accesses.h"
#include "resolve/value/describe.h"
#include "resolve/value/locals.h"

/* `index` is that of the site's instruction. */
void plausibility_check(struct site *site, const struct accesses *accesses, uint32_t index,
			const struct variable *variable, const struct described *described,
			struct value *value);
