#include "session/regenerate.h"

#include "session/kernel/state.h"

struct error *recorder_rewrite_metadata(struct recorder *recorder)
{
	scoped_lock(&recorder->lock);
	return ctf_folder_rewrite_metadata(recorder->sink);
}

void recorder_dump_state(struct recorder *recorder)
{
	if (!recorder->options.is_kernel)
		return;
	scoped_lock(&recorder->engine->lock);
	scoped_lock(&recorder->lock);
	/* The dump is dated at the end of what has been drained. */
	recorder_drain(recorder, false);
	if (recorder->kernel->is_recording)
		kernel_dump(recorder);
}
