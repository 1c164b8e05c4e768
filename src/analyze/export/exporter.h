/* What `sonde export` needs of a format. */
#pragma once

#include "ctf/reader.h"

struct export_request {
	const struct ctf_reader *reader; /* its traces are open */
	int descriptor;			 /* for a format that makes a file */
	const char *destination;	 /* that file's name, or a URL */
	bool omits_classes; /* --event hides some classes, so an entry's exit may never be given */
	const struct clickhouse_options *clickhouse;
};

/* An exporter embeds this as its first member. */
struct exporter {
	/* Events and losses come in order. One that --filter rejects comes too, as it may be half of a call.
	 */
	struct error *(*add)(struct exporter *exporter, const struct ctf_event *event, bool is_selected);
	struct error *(*finish)(struct exporter *exporter);
	void (*destroy)(struct exporter *exporter);
};

struct error *perfetto_exporter_create(const struct export_request *request, struct exporter **exporter);
