/* What to do at one site, as the runtime reads it. Read-only, and followed in memory by its programs. */
#pragma once

#include <stdbool.h>

#include "model/channel.h"
#include "model/op.h"

/* At one instruction they run in this order. */
enum hook_kind {
	HOOK_ARRIVE, /* a function begins: calls still open in its frame were unwound, or tail-called it */
	HOOK_OPEN,
	HOOK_POINT,
	HOOK_RETURN,
	HOOK_JUMP, /* a tail call, or what may be one */
	HOOK_AFTER_SYSTEM_CALL,
	HOOK_SYSTEM_CALL,
	HOOK_LOADER,
	HOOK_MEMORY_CALL, /* makes the system call in the program's stead, if that can take memory away */
};

struct hook_program {
	uint32_t offset; /* from the hook */
	uint32_t count;
};

struct hook_event {
	uint32_t id;
	uint32_t key; /* 0 where there is no such event */
	uint32_t max_size;
	struct hook_program record;
};

struct hook_range {
	uint64_t start;
	uint64_t end;
};

struct hook {
	uint32_t kind;
	uint64_t site;
	union {
		/* HOOK_POINT and HOOK_OPEN: see struct plan_site. */
		struct {
			uint64_t channel;
			struct channel_geometry geometry;
			uint32_t loss_counter; /* the channel's, in the mailbox */
			struct hook_program filter;
			struct hook_event event; /* with no key, its program writes what the call carries */
			struct hook_program frame;
			struct hook_program exit_filter;
			struct hook_event exit_event;
			struct hook_event early_event;
			struct hook_program kept; /* an array of struct hook_program */
			bool reports_unwound;
			bool arrives;	/* it does the work of a HOOK_ARRIVE first */
			bool is_inside; /* not at the function's first instruction, so a call may pass it
					   twice */
		};
		/* HOOK_JUMP */
		struct {
			struct hook_program destination; /* empty for a direct jump */
			uint64_t followed; /* the destination whose exits are hooked too, or 0 */
			uint64_t unbound;  /* what the destination is until the loader binds it */
			struct hook_program
				own_parts; /* an array of struct hook_range: a jump there is no exit */
		};
		int64_t system_call;   /* HOOK_AFTER_SYSTEM_CALL: its number */
		bool is_in_loader;     /* HOOK_MEMORY_CALL */
		uint64_t loader_state; /* HOOK_LOADER: the address of r_debug.r_state, or 0 */
	};
};

static inline const void *hook_array(const struct hook *hook, struct hook_program array)
{
	return (const uint8_t *)hook + array.offset;
}

/* Whether the calls that it opens keep anything from their entry. */
static inline bool hook_carries(const struct hook *hook)
{
	return hook->kept.count || (!hook->event.key && hook->event.record.count);
}
