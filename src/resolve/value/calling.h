/* Applies the calling convention to a function that debug information describes. */
#pragma once

#include "arch/abi.h"
#include "resolve/value/site.h"

/* Whether the function's DIE tells its parameters and result, which assembly and -g1 leave out. */
bool calling_is_described(Dwarf_Die *function);
/* Whether callers pass even the parameters that the function does not use. clang may leave those out. */
bool calling_passes_unused(Dwarf_Die *function);
/* Whether it may be passed more arguments than it declares. */
bool calling_is_variadic(Dwarf_Die *function);
/* Where the caller has put a parameter, at the first instruction; false where that is not certain. */
bool calling_parameter(struct site *site, Dwarf_Die *parameter, struct location *location);
/* Places the result and all declared parameters, so that variadic ones can follow. False if uncertain. */
bool calling_after_parameters(struct site *site, struct abi_call *call);
/* Whether the function still returns its result. A clone may not, unless it only has constant arguments. */
bool calling_keeps_result(const struct site *site);
/* Where the result is at a return instruction; VALUE_OK, or why that is not known. */
enum value_status calling_result(struct site *site, struct abi_place *where, int *convention);
/* The register in which a caller says where a large result is to be written. */
uint32_t calling_result_pointer(int convention);
struct location calling_location(struct site *site, const struct abi_place *where);
