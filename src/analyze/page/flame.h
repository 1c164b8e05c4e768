/* A weight for each stack of names, as a tree of bounded size. */
#pragma once

#include "analyze/page/names.h"

#define FLAME_DEPTH_LIMIT 250

/* A zeroed one is empty. Nodes are numbered from 1, and 0 is the root. */
struct flame {
	VEC(struct flame_node) nodes;
	struct map children;
	uint32_t path[FLAME_DEPTH_LIMIT]; /* a cache: the node last seen at each depth */
};

void flame_deinit(struct flame *flame);
/* Returns the node's child of that name, which must stay where it is; or one for all that is past a limit. */
uint32_t flame_descend(struct flame *flame, uint32_t node, const char *name);
/* Counts one call or event at a node. `self` is the part of its duration that gives the node its width. */
void flame_add(struct flame *flame, uint32_t node, uint64_t duration, uint64_t self);
/* As a JSON array, which web/flame.js reads. */
void flame_print(const struct flame *flame, struct names *names, struct buffer *out);
