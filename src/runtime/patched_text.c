#include "runtime/patched_text.h"

#include <linux/mman.h>

#include "runtime/runtime.h"

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

static bool is_in_force(const struct patched_run *run)
{
	struct thread thread;
	uint64_t bytes = 0;
	thread_identify(&thread);
	return read_safely(WRITER_TID(thread.writer), run->sample, &bytes, run->sample_size) == VALUE_OK &&
	       bytes == run->patched;
}

static int64_t advise(uint64_t start, uint64_t end, uint64_t advice)
{
	return start < end ? memory_call(madvise, start, end - start, advice) : 0;
}

bool patched_text_advise(uint64_t start, uint64_t size, uint32_t advice)
{
	const struct patched_text *text =
		at_address(struct patched_text, load(&runtime.settings.patched_text));
	uint64_t end = start + size;
	uint64_t done = start;
	if (!text || (advice != MADV_DONTNEED && advice != MADV_DONTNEED_LOCKED) ||
	    start % machine_page_size() || end <= start)
		return false;
	for (const struct patched_run *run = text->runs; run < text->runs + text->count && run->start < end;
	     run++) {
		if (run->end <= start || !is_in_force(run))
			continue;
		if (advise(done, run->start, advice))
			return false;
		done = run->end;
	}
	return done != start && !advise(done, end, advice);
}
