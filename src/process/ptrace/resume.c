/*
 * The only way to stop a thread that is blocked in the kernel is to interrupt its call, as a signal does. The
 * kernel starts most calls again by itself. But a write that has moved half of its bytes returns that count,
 * and a timeout starts over. Starting the call again with other arguments is not enough, as the program must
 * see its own arguments afterwards, and the sum as the result.
 *
 * So the thread's registers are parked on its stack, with a list of the calls that make up the rest
 * (remainder.h), and the thread is sent to code that makes those and returns to the program
 * (runtime/resume.h). When a later stop finds it there, Sonde turns its state back into that of the program's
 * own call, and works out the rest afresh. So frames never pile up, and a timeout keeps the deadline of its
 * first stop.
 */
#include "process/ptrace/resume.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/quantity.h"
#include "process/ptrace/remainder.h"
#include "process/ptrace/text_write.h"

#define FRAME_LIMIT                                                                 \
	(REMAINDER_CALL_LIMIT * sizeof(struct resume_call) + REMAINDER_DATA_LIMIT + \
	 sizeof(struct resume_state))

/* Where an entry point lies in the bootstrap code. */
#define OFFSET_OF(entry) (runtime_header()->entry - runtime_header()->system_call)

static bool is_at(const struct target *target, const struct tracee *thread, uint64_t offset)
{
	uint64_t start = thread_pc(&thread->registers) - offset;
	return start == target->bootstrap_code || start == target->spare_text.address;
}

static struct stopped_call call_of(const struct tracee *thread)
{
	struct stopped_call call = { .tid = thread->tid,
				     .number = thread_system_call(&thread->registers),
				     .result = thread_result(&thread->registers) };
	for (unsigned i = 0; i < COUNT_OF(call.arguments); i++)
		call.arguments[i] = thread_argument(&thread->registers, i);
	return call;
}

/* A call that seccomp has trapped was never made, and has its own number for a result. */
static bool is_trapped(const struct tracee *thread)
{
	if (thread_result(&thread->registers) != thread_system_call(&thread->registers))
		return false;
	scoped_free char *pending = procfs_status(thread->tid, "SigPnd");
	return pending && (strtoull(pending, NULL, 16) & (1ULL << (SIGSYS - 1)));
}

static bool has_result(const struct target *target, const struct tracee *thread)
{
	uint8_t code[THREAD_CODE_AROUND];
	return target_read(target, thread_pc(&thread->registers) - sizeof(code) / 2, code, sizeof(code)) &&
	       thread_has_result(&thread->registers, code) && !is_trapped(thread);
}

/* The kernel starts a ppoll() again with the time that is left, but does not count the time of the stop. */
static void correct_poll(const struct target *target, const struct stopped_call *call, uint64_t deadline)
{
	struct timespec span = timespec_from_ns(deadline - MIN(deadline, monotonic_now()));
	if (call->arguments[2] && call->result == RESTART_UNLESS_HANDLED)
		error_drop(target_write(target, call->arguments[2], &span, sizeof(span)));
}

/* For a thread that an earlier stop sent to the resume code: puts it back at the end of the program's own
 * call. Returns false if it is best left to go on as it is. */
static bool turn_back(const struct target *target, struct tracee *thread, struct stopped_call *call)
{
	struct resume_state state;
	struct parked_registers parked = { .address = thread_resume_frame(&thread->registers) };
	int64_t result = call->result;
	bool will_restart = result <= RESTART_IF_ASKED && result >= RESTART_WHERE_IT_WAS;
	if (!target_read(target, parked.address - sizeof(state), &state, sizeof(state)))
		return false;
	if (call->number == SYS_ppoll)
		correct_poll(target, call, state.deadline);
	if (call->number == SYS_ppoll || result == RESTART_WHERE_IT_WAS ||
	    !(will_restart || result > 0 || timed_wait_is_known(call)) ||
	    !target_read(target, parked.address, parked.words, sizeof(parked.words)))
		return false;
	struct tracee program = *thread;
	thread_unpark(&program.registers, &parked, state.number,
		      state.done ? state.done + MAX(result, 0) : result);
	/* The registers are set first, so that the frame is out of use when it is overwritten. */
	if (!thread_registers_set(program.tid, &program.registers))
		return false;
	*thread = program;
	*call = call_of(thread);
	call->deadline = state.deadline;
	call->has_moved_on = result > 0;
	return true;
}

static size_t append(uint8_t *frame, size_t size, const void *bytes, size_t count)
{
	memcpy(frame + size, bytes, count);
	return size + count;
}

static void send_to_resume(struct target *target, struct tracee *thread,
			   const struct parked_registers *parked, const struct remainder *remainder)
{
	uint8_t frame[FRAME_LIMIT + sizeof(parked->words)];
	size_t size = append(frame, 0, remainder->calls, remainder->call_count * sizeof(*remainder->calls));
	size = append(frame, size, remainder->data + sizeof(remainder->data) - remainder->data_size,
		      remainder->data_size);
	size = append(frame, size, &remainder->state, sizeof(remainder->state));
	uint64_t start = parked->address - size;
	size = append(frame, size, parked->words, parked->size);
	if (!target_has_stack_room(target, thread, thread_stack_pointer(&thread->registers) - start) ||
	    error_drop(text_write_bootstrap(target, thread->tid)) ||
	    error_drop(target_write(target, start, frame, size)))
		return;
	struct thread_registers sent = thread->registers;
	thread_send_to_resume(&sent, target->bootstrap_code + OFFSET_OF(resume), parked->address, start);
	if (thread_registers_set(thread->tid, &sent))
		thread->registers = sent;
	target->spare_text.may_hold_threads |= target->bootstrap_code == target->spare_text.address;
}

void resume_prepare(struct target *target, struct tracee *thread)
{
	struct stopped_call call = call_of(thread);
	if (call.number < 0 || is_at(target, thread, OFFSET_OF(resume)) ||
	    (is_at(target, thread, OFFSET_OF(resume_call_end)) && !turn_back(target, thread, &call)) ||
	    !(transfer_is_known(&call) || timed_wait_is_known(&call)) || !has_result(target, thread))
		return;
	struct parked_registers parked;
	thread_park_after_call(&thread->registers, &parked);
	struct remainder remainder = {
		.state_address = parked.address - sizeof(struct resume_state),
		.state = { .done = MAX(call.result, 0), .deadline = call.deadline, .number = call.number }
	};
	enum remainder_verdict verdict = timed_wait_is_known(&call)
						 ? timed_wait_remainder(target, &call, &remainder)
						 : transfer_remainder(target, &call, &remainder);
	if (verdict == REMAINDER_CALLS) {
		send_to_resume(target, thread, &parked, &remainder);
	} else if (verdict == REMAINDER_ENDED) {
		thread_set_result(&thread->registers, remainder.result);
		thread_registers_set(thread->tid, &thread->registers);
	}
}
