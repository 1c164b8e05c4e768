/* Names the addresses in the running kernel's stacks, and says what kind of code each is in. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "kernel/access.h"

enum kernel_code {
	KERNEL_CODE_PLAIN,
	KERNEL_CODE_UNKNOWN,
	KERNEL_CODE_TRACER,    /* it records events */
	KERNEL_CODE_DIVERTED,  /* the byte before a return probe's trampoline, which no call returns to */
	KERNEL_CODE_ROOT,      /* nothing in the kernel calls it: it begins a thread or a system call */
	KERNEL_CODE_INTERRUPT, /* a root, unless the kernel itself was interrupted */
};

struct kernel_place {
	enum kernel_code code;
	const char *function; /* "" if it is not known */
	const char *module;   /* "" in the kernel itself */
	uint64_t offset;
	bool is_noted; /* for the caller; it is cleared when the name changes */
	bool is_permanent;
	uint64_t generation;
};

typedef VEC(struct kernel_module_range) kernel_module_ranges;

struct kernel_places {
	struct kernel_access *access;
	struct arena arena;
	struct map by_address;
	kernel_module_ranges modules, former_modules;
	uint64_t generation; /* it rises when a module comes or goes */
	uint64_t checked_at; /* when the modules were last read */
	uint64_t changed_at; /* when they were last found changed */
};

/* Fails if the kernel hides the addresses of its symbols. */
struct error *kernel_places_init(struct kernel_places *places, struct kernel_access *access);
void kernel_places_deinit(struct kernel_places *places);
/* The code at an address, as it was at `time`. `now` is by the same clock, and is not earlier. */
struct kernel_place *kernel_place_at(struct kernel_places *places, uint64_t address, uint64_t time,
				     uint64_t now);
