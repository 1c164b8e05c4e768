/*
 * A patch lives in the process's private copy of a page of code. MADV_DONTNEED would throw that copy away:
 * the probe would fall silent, or a short jump be left with nothing to lead to. The program cannot tell the
 * copy from the file's page, so the runtime leaves it out of the call. This is the list of such pages, which
 * Sonde writes beside its code and never changes.
 */
#pragma once

#include <stdint.h>

/* Neighbouring pages that have patches. */
struct patched_run {
	uint64_t start;
	uint64_t end;
	/* One patch, as a sample. If its bytes are there, the pages have not been unloaded or replaced. */
	uint64_t sample;
	uint64_t sample_size;
	uint64_t patched; /* 0 beyond that size */
	uint64_t original;
};

struct patched_text {
	uint64_t count;
	struct patched_run runs[]; /* by address */
};
