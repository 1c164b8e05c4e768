/* Types and prototypes from BTF: what a kernel knows about itself without a debug package. */
#pragma once

#include "resolve/value/prototype.h"

struct btf_reader;

/*
 * Reads the ELF file `vmlinux` or, for NULL, the running kernel and its modules, each on first use. The
 * trace's types go to `output`; all else lasts as long as the reader.
 */
struct btf_reader *btf_reader_create(const char *vmlinux, struct arena *output);
void btf_reader_destroy(struct btf_reader *reader);

/* Whether the module, or for NULL the kernel itself, has BTF. */
bool btf_reader_knows(struct btf_reader *reader, const char *module);
/* Fills in the result and the parameters; false if the function is not described, or not by one prototype. */
bool btf_read_function(struct btf_reader *reader, const char *module, const char *name,
		       struct prototype *prototype);
/* A type as C spells it, like "const struct page *", looked for in the module and the kernel; or NULL. */
const struct source_type *btf_read_spelled_type(struct btf_reader *reader, const char *module,
						const char *spelling);
