/* Finds the files that have the DWARF of a kernel and of its modules. */
#pragma once

#include "resolve/scope.h"

/* Each gives NULL where there is none. For the running kernel, only a file with its build ID will do. */
struct object *kernel_find_vmlinux(const struct resolve_options *options);
struct object *kernel_find_module(const struct resolve_options *options, const char *module);
/* Returns advice on how to get the running kernel's DWARF. The caller frees it. */
char *kernel_dwarf_advice(void);

/* module.c: a .ko file as if it had been linked, with a segment for each section that is loaded. */
struct error *kernel_module_open(const char *path, struct object **object);
