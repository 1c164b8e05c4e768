/* Finds a program or a library by its name, where there is no process to ask. */
#pragma once

#include "resolve/elf/object.h"

/* A name without a '/' is a file here, else a command, else a library. */
struct error *object_search(const char *name, struct object **object);
/* The C library that this system's programs use. In a bundle, that is not Sonde's own. */
struct error *object_search_libc(struct object **object);
/* Opens this system's glibc loader, in the same way. */
struct error *object_search_loader(struct object **object);
