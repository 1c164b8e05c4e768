/*
 * Finds all that distant code and data may refer to in the text, without decoding: each byte is tried as the
 * opcode of a long branch, or of an instruction that takes an address. That finds all the true references and
 * some false ones, in a small part of the time that decoding takes.
 */
#pragma once

#include "arch/analysis/code_map.h"

/* Searches the text on first use. `code` owns the result. */
const struct references *code_references(struct code *code);
void references_destroy(struct references *references);
