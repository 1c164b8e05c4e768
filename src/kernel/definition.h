/*
 * A plan as lines of tracefs, each of which defines one kprobe, event probe or uprobe. The kernel only
 * fetches raw values, named v0, v1 and so on, and Sonde makes the event's fields from them as it drains.
 */
#pragma once

#include "base/vec.h"
#include "kernel/access.h"
#include "resolve/resolve.h"

/* One fetch of a line, in a raw event. Text has its NUL, and a size of 0 where the kernel met a fault. */
struct kernel_value {
	const uint8_t *bytes;
	size_t size;
};

struct kernel_hit {
	const struct kernel_value *values; /* in the order of the line's fetches */
	size_t value_count;
	uint32_t tid;
	uint64_t time_ns; /* only differences count */
	/* Unless NULL, says whether to record a hit that passed the filter, and stands for so many events. */
	bool (*is_sampled)(void *context, uint32_t weight);
	void *context;
};

struct kernel_recipe;

struct kernel_definition {
	struct kernel_line line;
	const char *filter; /* in the kernel's language, or NULL; it may accept more than the probe's does */
	const struct event_description *event; /* with no contexts; NULL if the line only opens calls */
	const struct kernel_recipe *recipe;
	/* It is one site of many: if the kernel refuses it, it is skipped and listed, unless all are. */
	bool is_optional;
	bool is_loss_counter; /* it counts another line's hits, since the kernel drops large ones silently */

	/* These are only for showing the line to the user. */
	const char *label;
	const char *readable_fetches; /* named and typed like the event's fields, with no guards */
	const struct plan *plan;      /* without its objects */
	const struct plan_site *site;
};

/* The lines of one probe, and the calls that are open. */
struct kernel_definitions {
	struct arena arena;
	struct plan_set plans;
	VEC(struct kernel_definition) lines;
	struct kernel_calls *calls; /* or NULL */
	bool has_backtraces;	    /* some line has an OP_PUT_BACKTRACE */
};

/*
 * For the uses from PROBE_IN_KERNEL on. It reads /proc/kallsyms and events' formats through `access`.
 * `definitions` must be zeroed, and must be deinitialised even after an error. A uprobe needs its OBJECT.
 */
struct error *kernel_define(const struct probe *probe, enum probe_use use,
			    const struct resolve_options *options, struct kernel_access *access,
			    struct kernel_definitions *definitions);
void kernel_definitions_deinit(struct kernel_definitions *definitions);

enum kernel_verdict {
	KERNEL_WRITTEN,
	KERNEL_SKIPPED, /* by the filter, or an exit whose entry was not seen */
	KERNEL_LOST,
};

/*
 * Writes the fields of the line's event to `fields`, which has EVENT_SIZE_LIMIT bytes. Where `calls` is set,
 * hits must come in time order across CPUs, and kernel_forget_calls() must follow every loss.
 * `contexts` answers OP_CONTEXT and OP_PUT_BACKTRACE.
 */
struct eval_input;
enum kernel_verdict kernel_translate(struct kernel_definitions *definitions, size_t line,
				     const struct kernel_hit *hit, struct eval_input *contexts,
				     uint8_t *fields, size_t *size);
void kernel_forget_calls(struct kernel_definitions *definitions);
/* Forgets the open calls where recording begins anew, so that an exit without an entry is no loss. */
void kernel_restart_calls(struct kernel_definitions *definitions);
