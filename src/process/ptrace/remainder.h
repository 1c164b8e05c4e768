/* Works out what is left of a system call that a stop has cut short, as a list of calls that finish it. */
#pragma once

#include "process/ptrace/target.h"
#include "runtime/resume.h"

struct stopped_call {
	pid_t tid;
	int64_t number;
	uint64_t arguments[6];
	int64_t result;	   /* as it stands: a count, or one of the kernel's RESTART_ codes */
	uint64_t deadline; /* if an earlier stop has cut the same call short and it has a timeout; else 0 */
	bool has_moved_on; /* it has transferred something since that stop */
};

enum remainder_verdict {
	REMAINDER_NONE,	 /* the call has ended by itself, or the kernel starts it again rightly */
	REMAINDER_ENDED, /* it is to have `result` now */
	REMAINDER_CALLS,
};

#define REMAINDER_CALL_LIMIT 3
#define REMAINDER_DATA_LIMIT 160

/* Start with `state_address` and `state` set, and the rest zeroed. */
struct remainder {
	uint64_t state_address; /* in the process; the data lies just below */
	int64_t result;
	struct resume_state state;
	struct resume_call calls[REMAINDER_CALL_LIMIT];
	size_t call_count;
	uint8_t data[REMAINDER_DATA_LIMIT]; /* filled from its end */
	size_t data_size;
};

/* The two kinds of call. Each has a quick test, by which most stopped threads are passed over. */

bool transfer_is_known(const struct stopped_call *call);
enum remainder_verdict transfer_remainder(const struct target *target, const struct stopped_call *call,
					  struct remainder *remainder);
bool timed_wait_is_known(const struct stopped_call *call);
enum remainder_verdict timed_wait_remainder(const struct target *target, const struct stopped_call *call,
					    struct remainder *remainder);

/* Appends a call, which starts as a copy of the program's own. */
struct resume_call *remainder_add_call(struct remainder *remainder, const struct stopped_call *call);
/* These two give the address that the copy will have in the process. */
uint64_t remainder_add_data(struct remainder *remainder, const void *bytes, size_t size);
uint64_t remainder_add_timespec(struct remainder *remainder, uint64_t nanoseconds);
/* Sets the deadline, unless an earlier stop has done so, and returns the nanoseconds until then. */
uint64_t remainder_time_left(struct remainder *remainder, uint64_t timeout);
