/* Work that a thread of its own does in order, so that whoever hands it in need not wait for it. */
#pragma once

#include "base/error.h"

struct backlog;

/* The start of a piece of work, which is one allocation. */
struct backlog_item {
	struct error *(*run)(struct backlog_item *item);
	size_t size;
	struct backlog_item *next;
};

/* `limit` is the most bytes that wait. The thread starts with the first item, and has its caller's signal
 * mask. */
struct backlog *backlog_create(size_t limit);
/*
 * Takes the item, and waits only while the backlog is full. Once an item has failed, the rest are dropped,
 * and each call of these two returns that error again.
 */
struct error *backlog_add(struct backlog *backlog, struct backlog_item *item);
/* Waits until all is done. */
struct error *backlog_finish(struct backlog *backlog);
/* Call backlog_finish() first. NULL is ignored. */
void backlog_destroy(struct backlog *backlog);
