/* What probes in the kernel's own code and on its events share. */
#pragma once

#include "kernel/probes/lines.h"
#include "resolve/kernel/image.h"

/* The running kernel's symbols, which all share. Hold them while you use or refresh them. */
const struct kernel_symbols *kernel_symbols_hold(void);
void kernel_symbols_release(const struct kernel_symbols **symbols);
/* Reads them, through `access` if that is not NULL, unless they are up to date. */
struct error *kernel_symbols_refresh(struct kernel_access *access);

/* The kernel that the options name. The running one's symbols are read through `access`, if not NULL. */
struct kernel_lookup {
	struct kernel_image image;
	bool holds_symbols;
};

/* For the running kernel, this holds a lock on its symbols until kernel_lookup_deinit(). */
struct error *kernel_lookup_init(struct kernel_lookup *lookup, const struct resolve_options *options,
				 struct kernel_access *access, struct arena *output);
void kernel_lookup_deinit(struct kernel_lookup *lookup);

/* The kernel's own registers and variables. */
struct dialect kernel_dialect(const struct kernel_image *image, enum kernel_probe_kind kind);

struct event_prototypes {
	const struct prototype *fields;
	const struct prototype *arguments; /* of its tracepoint; NULL where BTF does not tell them */
};

/* event.c: what can be named at GROUP:EVENT. It lasts as long as the image. */
struct error *kernel_event_prototype(struct kernel_image *image, struct kernel_access *access,
				     const char *event, struct event_prototypes *prototypes);
