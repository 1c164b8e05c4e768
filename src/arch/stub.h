/* Generates a stub: the machine code that a trampoline calls for one hook. */
#pragma once

#include "arch/fragment.h"
#include "runtime/hook.h"

/* A hook's bytes, and where the process has them. */
struct placed_hook {
	const struct hook *hook;
	uint64_t address;
};

struct stub_request {
	struct placed_hook own;
	/* At a function's exit: the hook whose calls are expected to end here, if there is just one. */
	struct placed_hook opener;
	uint64_t runtime_data; /* the address of struct runtime_data */
	uint64_t runtime_hit;  /* and of the runtime's entry */
	int64_t rseq_offset;   /* as in struct settings, where it never changes once it is known; or 0 */
	bool clock_is_counter;
	bool interprets; /* leave everything to the runtime */
};

/* The stub does the usual hit by itself, and hands any other, whole, to the runtime: see model/action.h. */
void stub_generate(const struct stub_request *request, struct fragment *fragment);
