/* A process that is open for one update. Sonde remembers nothing about a process between updates. It reads
 * what it needs from the process itself, so fork, exec and dlclose cannot make its knowledge stale. */
#pragma once

#include "process/procfs/maps.h"
#include "process/procfs/procfs.h"
#include "process/ptrace/tracee.h"
#include "runtime/data.h"
#include "runtime/image.h"
#include "runtime/ledger.h"

#define BOOTSTRAP_SIZE_LIMIT 256

/* Where the bootstrap code lies until the runtime is loaded: see inject/spare_text.h. */
struct spare_text {
	uint64_t address; /* 0 if there is none */
	uint8_t original[BOOTSTRAP_SIZE_LIMIT];
	bool is_written;
	bool may_hold_threads; /* other than the held one */
};

struct target {
	pid_t pid;
	pid_t tid; /* a thread that lives; the first one need not */
	int memory;
	struct {
		pid_t tid;
		int memory;
	} writer; /* the other thread through whose /proc/TID/mem code was last written, if any */
	struct maps maps;

	uint64_t runtime_base; /* the address of the runtime's mapping (runtime/data.h), or 0 */
	uint64_t runtime_size; /* of that mapping, which another version may have made; the data follows */
	struct ledger ledger;
	uint64_t forbidden; /* as in struct settings */
	bool knows_locking;
	bool locks_future; /* mlockall(MCL_FUTURE) is in force, and Sonde can keep out of it */

	struct tracee held;    /* a thread that is stopped, if any */
	bool keeps_held;       /* that thread stays stopped until the update ends */
	uint64_t stop_timeout; /* how long to wait for a thread that cannot be stopped */

	/* The address of the bootstrap code (runtime/image.h): in the runtime, in spare text, or 0. */
	uint64_t bootstrap_code;
	struct spare_text spare_text;
};

#define TARGET_DATA(target, field) \
	((target)->runtime_base + (target)->runtime_size + offsetof(struct runtime_data, field))
#define TARGET_RUNTIME(target, entry) ((target)->runtime_base + RUNTIME_CODE_OFFSET + runtime_header()->entry)
/* Read and write one field of the process's struct runtime_data, as target_read() and target_write() do. */
#define TARGET_GET(target, field, to) target_read(target, TARGET_DATA(target, field), to, sizeof(*(to)))
#define TARGET_SET(target, field, from) \
	target_write(target, TARGET_DATA(target, field), from, sizeof(*(from)))
#define TARGET_INIT                               \
	{                                         \
		.memory = -1, .writer.memory = -1 \
	}

/* `tid` is any thread of the process. Remote calls run on it, unless another serves better. */
struct error *target_open(pid_t tid, bool will_write, struct target *target);
/* Lets go of any thread that is held. */
void target_deinit(struct target *target);

/* Sets `runtime_base` and `ledger` from `maps`. The base is 0 in a process that was never traced. */
struct error *target_find_ledger(struct target *target);
uint64_t ledger_address(const struct target *target);
/* Identifies this Sonde's runtime. A process may hold that of another version, which must not be used. */
uint64_t runtime_hash(void);
bool target_has_runtime(const struct target *target);

/* The mapping at an address. The maps are read again if they have none, as for a new thread's stack. */
const struct mapping *target_find_mapping(struct target *target, uint64_t address);
bool target_read(const struct target *target, uint64_t address, void *to, size_t size);
/* Writes to memory that the process itself can write; text_write.h is for the rest. Within one page the write
 * is all or nothing, even if Sonde is killed. */
struct error *target_write(const struct target *target, uint64_t address, const void *from, size_t size);
/* Whether so many bytes below a stopped thread's stack pointer are there to be written. */
bool target_has_stack_room(struct target *target, const struct tracee *thread, size_t size);
/* ERROR_NOT_READY if the process has run another program since it was opened. */
struct error *target_check_same_program(const struct target *target);
