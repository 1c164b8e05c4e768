#pragma once

#include "arch/analysis/sweep.h"

/* Marks where indirect jumps lead, and makes their regions opaque where that is unknown. */
void jump_tables_recover(struct scan *scan);
