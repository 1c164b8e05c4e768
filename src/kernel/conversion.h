/*
 * Turns the raw records of a tracepoint or a system call into an event's fields. Tools written for LTTng
 * expect its names and values, which differ from the kernel's, and a path should be text where the kernel
 * gives a pointer. What to do for each field is worked out once from the event's format, and then run on each
 * record.
 */
#pragma once

#include "kernel/events.h"
#include "kernel/format.h"

enum conversion_kind {
	CONVERT_COPY, /* the first `size` bytes */
	CONVERT_TEXT,
	CONVERT_SEQUENCE,     /* of elements of `size` bytes */
	CONVERT_FETCHED_TEXT, /* by a probe */
	CONVERT_COPIED_TEXT,  /* by the system call's own event */
	CONVERT_PRIORITY,
	CONVERT_STATE,
	CONVERT_TO_PROCESS, /* from a thread's id */
};

struct field_converter {
	enum conversion_kind kind;
	uint32_t size;
	const struct kernel_field *raw;
};

struct conversion {
	const struct field *fields;
	const struct field_converter *converters; /* one for each field */
	size_t count;
	bool needs_copies; /* the instance must have the kernel copy system calls' arguments */
};

/* The most bytes of one argument that the kernel can copy. */
#define KERNEL_COPY_LIMIT 165

/*
 * The fetches of an event probe or a kprobe that records a system call's entry with its text, or NULL where
 * it has none, or the event brings it itself. The caller frees them.
 */
char *conversion_fetches(const struct kernel_event *event, const struct kernel_format *format,
			 enum kernel_probe_kind kind);
/* If the records come from such a probe, `probed` is its format; pass `format` to only learn the fields. */
struct conversion conversion_make(const struct kernel_event *event, const struct kernel_format *format,
				  const struct kernel_format *probed, struct arena *arena);

struct conversion_output {
	uint8_t *bytes; /* EVENT_SIZE_LIMIT of them */
	size_t size;
	const uint8_t **starts; /* gets where each field begins */
	/* Whether the thread's process is known. */
	bool (*find_process)(void *context, uint32_t tid, uint32_t *pid);
	void *context;
};

/* Returns false if the fields might not fit in one event. */
bool conversion_run(const struct conversion *conversion, struct kernel_record record,
		    struct conversion_output *output);
