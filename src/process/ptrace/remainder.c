#include "process/ptrace/remainder.h"

#include <string.h>
#include <time.h>

#include "base/quantity.h"

struct resume_call *remainder_add_call(struct remainder *remainder, const struct stopped_call *call)
{
	struct resume_call *resumed = &remainder->calls[remainder->call_count++];
	*resumed = (struct resume_call){ .number = call->number,
					 .special = RESUME_NEVER,
					 .expected = RESUME_NEVER };
	memcpy(resumed->arguments, call->arguments, sizeof(resumed->arguments));
	return resumed;
}

uint64_t remainder_add_data(struct remainder *remainder, const void *bytes, size_t size)
{
	remainder->data_size += size;
	memcpy(remainder->data + sizeof(remainder->data) - remainder->data_size, bytes, size);
	return remainder->state_address - remainder->data_size;
}

uint64_t remainder_add_timespec(struct remainder *remainder, uint64_t nanoseconds)
{
	struct timespec span = timespec_from_ns(nanoseconds);
	return remainder_add_data(remainder, &span, sizeof(span));
}

/* Nothing tells how long the call had waited before its first stop, so that time is waited once more. */
uint64_t remainder_time_left(struct remainder *remainder, uint64_t timeout)
{
	uint64_t now = monotonic_now();
	if (!remainder->state.deadline || remainder->state.deadline > now + timeout)
		remainder->state.deadline = now + timeout;
	return remainder->state.deadline - MIN(now, remainder->state.deadline);
}
