/* The last resort for a site with room for a short jump only, and no dead padding in its reach. */
#pragma once

#include "arch/patch.h"

/* Adds patches, unsorted, for as many as it can of the sites that have a refusal. */
void hosts_serve(const struct code *code, const struct patch_site *sites, size_t site_count,
		 patch_list *patches);
