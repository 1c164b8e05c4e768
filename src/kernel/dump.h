/* The threads that exist when tracing starts, as LTTng's state dump, in the form of raw records. */
#pragma once

#include "kernel/format.h"

enum kernel_dump_event {
	KERNEL_DUMP_START,
	KERNEL_DUMP_THREAD,
	KERNEL_DUMP_END,
	KERNEL_DUMP_EVENT_COUNT,
};

struct kernel_dump_record {
	uint32_t tid;
	uint32_t pid;
	uint32_t ppid;
	char name[16];
	int32_t type;
	int32_t mode;
	int32_t submode;
	int32_t status;
	uint32_t cpu;
};

const char *kernel_dump_name(enum kernel_dump_event event);
/* Returns the format of the records of the event that kernel_dump_name() calls `name`. */
struct kernel_format kernel_dump_format(const char *name);
