/* Self time for each stack of calls, as a tree of bounded size. */
#pragma once

#include "analyze/page/names.h"
#include "analyze/report/report.h"

#define FLAME_DEPTH_LIMIT 250

/* A zeroed one is empty. Nodes are numbered from 1, and 0 is the root. */
struct flame {
	VEC(struct flame_node) nodes;
	struct map children;
	uint32_t path[FLAME_DEPTH_LIMIT]; /* a cache: the node last seen at each depth */
};

void flame_deinit(struct flame *flame);
void flame_add(struct flame *flame, const struct report_call *call);
/* As a JSON array, which web/flame.js reads. */
void flame_print(const struct flame *flame, struct names *names, struct buffer *out);
