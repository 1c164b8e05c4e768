/* A process's address space, as /proc/PID/maps shows it. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"
#include "machine/machine.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	ino_t inode;
	bool is_readable;
	bool is_writable;
	bool is_executable;
	bool is_deleted;
	const char *path; /* "" if it has none */
};

struct maps {
	struct buffer text;
	VEC(struct mapping) list; /* by address */
};

/* Replaces what `maps` held. */
struct error *maps_read(pid_t tid, struct maps *maps);
void maps_deinit(struct maps *maps);
const struct mapping *maps_find(const struct maps *maps, uint64_t address);
bool maps_has_code(const struct maps *maps, uint64_t address);
/* Finds a free range within [low, high) that neither the heap nor the stack is about to grow into. It is as
 * close below `near` as possible, or else above. Returns 0 if there is none. */
uint64_t maps_find_room(const struct maps *maps, uint64_t size, uint64_t low, uint64_t near, uint64_t high);
