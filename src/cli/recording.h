/* Runs a `record` or a `trace` from start to end. */
#pragma once

#include "cli/request.h"

struct recording_output {
	struct ctf_sink *sinks[CTF_DOMAIN_COUNT]; /* NULL for a domain that has no source */
	void (*discard)(
		/* Called in place of close() if the recording never began; may be NULL. */
		struct ctf_sink *sink);
	const char *folder; /* or NULL */
};

/* Gives each domain of the request a sink that is joined to `first`, a sink of analyze/live.h. */
void recording_output_live(struct recording_output *output, const struct request *request,
			   struct ctf_sink *first);
/* Closes the sink. Returns Sonde's exit status, or dies as the command did. */
int recording_run(const struct request *request, const struct recording_output *output);
