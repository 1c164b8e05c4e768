/*
 * On some paths a line runs, as the statements around it show, but has no instruction and no marker. A
 * stand-in counts it there, at an instruction of some other line.
 */
#pragma once

#include "resolve/dwarf/passes.h"

/* Adds stand-ins until no pass is missed, and returns whether that succeeded. */
bool stand_ins_find(struct passes *passes);
