/* Tells the user how to get an object's debug information. */
#pragma once

#include "resolve/elf/object.h"

/* Adds the package to install, or the compiler's flag. It may read the package database, so it is slow. */
struct error *advise_on_debug_information(const struct object *object, struct error *error);
