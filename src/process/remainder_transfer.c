/*
 * Calls that move data, and the others that wait on a socket. A stop makes one that has moved some of its
 * data return that count, and starts the timeout of one that has moved none over.
 *
 * The kernel does not say whether a short count is the stop's doing. So the rest is asked for exactly where
 * the kernel itself would have gone on, which depends on the kind of file. If the call had in fact ended, by
 * an error or at the end of the data, the rest ends the same way, and the count stays as it was.
 *
 * Where it can, a ppoll() comes before the rest. It waits out what is left of a timeout. And it ends at a
 * signal handler or a broken connection as the call would have: with the count, and with no restart or
 * SIGPIPE.
 */
#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "process/open_file.h"
#include "process/remainder.h"
#include "runtime/system.h"

/* The most that one call moves: MAX_RW_COUNT. */
#define LARGEST_TRANSFER (INT_MAX & ~(PAGE - 1))
#define NO_ARGUMENT (-1)

enum shape {
	NO_DATA,
	BYTES,	  /* an address, and then a size */
	VECTOR,	  /* the address of some struct iovec, and then their number */
	MESSAGE,  /* a struct msghdr */
	MESSAGES, /* some struct mmsghdr, and then their number; the result counts them */
	COPY,	  /* only a size: the kernel moves the offsets on */
};

static const struct transfer {
	int number;
	short event;
	enum shape shape;
	/* Which arguments these are. */
	int file;
	int data;
	int flags;
} transfers[] = {
	{ SYS_read, POLLIN, BYTES, 0, 1, NO_ARGUMENT },
	{ SYS_pread64, POLLIN, BYTES, 0, 1, NO_ARGUMENT },
	{ SYS_readv, POLLIN, VECTOR, 0, 1, NO_ARGUMENT },
	{ SYS_preadv, POLLIN, VECTOR, 0, 1, NO_ARGUMENT },
	{ SYS_preadv2, POLLIN, VECTOR, 0, 1, NO_ARGUMENT },
	{ SYS_recvfrom, POLLIN, BYTES, 0, 1, 3 },
	{ SYS_recvmsg, POLLIN, MESSAGE, 0, 1, 2 },
	{ SYS_recvmmsg, POLLIN, MESSAGES, 0, 1, 3 },
	{ SYS_getrandom, POLLIN, BYTES, NO_ARGUMENT, 0, NO_ARGUMENT },
	{ SYS_accept, POLLIN, NO_DATA, 0, NO_ARGUMENT, NO_ARGUMENT },
	{ SYS_accept4, POLLIN, NO_DATA, 0, NO_ARGUMENT, NO_ARGUMENT },
	{ SYS_write, POLLOUT, BYTES, 0, 1, NO_ARGUMENT },
	{ SYS_writev, POLLOUT, VECTOR, 0, 1, NO_ARGUMENT },
	{ SYS_pwritev2, POLLOUT, VECTOR, 0, 1, NO_ARGUMENT },
	{ SYS_sendto, POLLOUT, BYTES, 0, 1, 3 },
	{ SYS_sendmsg, POLLOUT, MESSAGE, 0, 1, 2 },
	{ SYS_sendmmsg, POLLOUT, MESSAGES, 0, 1, 3 },
	{ SYS_sendfile, POLLOUT, COPY, 0, 3, NO_ARGUMENT },
	{ SYS_copy_file_range, POLLOUT, COPY, 2, 4, NO_ARGUMENT },
	{ SYS_connect, POLLOUT, NO_DATA, 0, NO_ARGUMENT, NO_ARGUMENT },
	/* Its counts are short by nature. Either end can be the socket. */
	{ SYS_splice, POLLIN, NO_DATA, 0, NO_ARGUMENT, NO_ARGUMENT },
	{ SYS_splice, POLLOUT, NO_DATA, 2, NO_ARGUMENT, NO_ARGUMENT },
};

/* One stopped call, and what has been learnt about it. */
struct inquiry {
	const struct target *target;
	const struct stopped_call *call;
	const struct transfer *transfer;
	struct remainder *remainder;
	int file;
	int flags;
	uint64_t size;		/* that the program asked for */
	struct msghdr message;	/* for MESSAGE; for VECTOR, only its vector */
	struct iovec *elements; /* a copy of that vector */
};

/* How the kernel would have gone on. */
struct course {
	uint64_t goal;	  /* the count at which it would have been content */
	uint64_t timeout; /* 0 for none */
	bool is_timeout_renewed_by_data;
	bool can_poll;
	bool can_send;	       /* send() can stand in for write(), and raises no SIGPIPE */
	bool hides_a_shutdown; /* from ppoll() */
	short ending_events;   /* with all of these, it would have returned its count; 0 for none */
};

static void inquiry_deinit(struct inquiry *inquiry)
{
	free(inquiry->elements);
}

static const struct transfer *find(int64_t number)
{
	for (size_t i = 0; i < COUNT_OF(transfers); i++) {
		if (transfers[i].number == number)
			return &transfers[i];
	}
	return NULL;
}

/* With no count, only a timeout is at stake: a socket's, or that of a terminal's read. */
bool transfer_is_known(const struct stopped_call *call)
{
	const struct transfer *transfer = find(call->number);
	if (!transfer || call->result > 0)
		return transfer && transfer->shape != NO_DATA;
	return call->result == RESTART_UNLESS_HANDLED ||
	       (call->result == RESTART_IF_ASKED && (call->number == SYS_read || call->number == SYS_readv));
}

static uint64_t size_of_vector(struct inquiry *inquiry)
{
	size_t count = inquiry->message.msg_iovlen;
	uint64_t size = 0;
	inquiry->elements = xalloc(MIN(count, IOV_MAX), sizeof(struct iovec));
	if (count > IOV_MAX || !target_read(inquiry->target, (uintptr_t)inquiry->message.msg_iov,
					    inquiry->elements, count * sizeof(struct iovec)))
		return 0;
	for (size_t i = 0; i < count; i++)
		size += MIN(inquiry->elements[i].iov_len, LARGEST_TRANSFER);
	return size;
}

static uint64_t size_asked_for(struct inquiry *inquiry)
{
	const uint64_t *data = &inquiry->call->arguments[inquiry->transfer->data];
	switch (inquiry->transfer->shape) {
	case VECTOR:
		inquiry->message =
			(struct msghdr){ .msg_iov = (struct iovec *)data[0], .msg_iovlen = data[1] };
		return size_of_vector(inquiry);
	case MESSAGE:
		return target_read(inquiry->target, data[0], &inquiry->message, sizeof(inquiry->message))
			       ? size_of_vector(inquiry)
			       : 0;
	case MESSAGES:
		return MIN((uint32_t)data[1], inquiry->transfer->event == POLLOUT ? IOV_MAX : UINT32_MAX);
	case COPY:
		return data[0];
	default:
		return data[1];
	}
}

/* Older kernels leave their own code for the interruption as the socket's next error, which must go. */
static bool was_receiving_more(const struct inquiry *inquiry)
{
	struct timespec left = { .tv_sec = 1 };
	if (inquiry->call->arguments[4])
		target_read(inquiry->target, inquiry->call->arguments[4], &left, sizeof(left));
	if ((inquiry->flags & MSG_WAITFORONE) || (!left.tv_sec && !left.tv_nsec))
		return false;
	int error = open_file_take_error(inquiry->target->pid, inquiry->call->tid, inquiry->file);
	return !error || error == -RESTART_IF_ASKED || error == EINTR;
}

static uint64_t goal_on_socket(const struct inquiry *inquiry, const struct socket_traits *socket)
{
	bool sends = inquiry->transfer->event == POLLOUT;
	if (inquiry->flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE))
		return 0;
	/* On a stream, the last message may have gone only in part, and the next must not follow it. */
	if (inquiry->transfer->shape == MESSAGES)
		return (sends ? !socket->is_stream : was_receiving_more(inquiry)) ? inquiry->size : 0;
	/* Descriptors might come with the rest, and the kernel has overwritten the size of the room for them.
	 */
	if (!socket->is_stream || (!sends && socket->is_local && inquiry->message.msg_control))
		return 0;
	return sends || (inquiry->flags & MSG_WAITALL) ? inquiry->size
						       : MIN(socket->low_water, inquiry->size);
}

static bool seccomp_allows(const struct inquiry *inquiry, uint64_t calls)
{
	const struct target *target = inquiry->target;
	uint64_t forbidden = SYSTEM_ALL;
	if (ledger_is_ours(target))
		target_read(target, TARGET_HOME(target, settings.forbidden), &forbidden, sizeof(forbidden));
	return !(forbidden & calls) || procfs_status_number(inquiry->call->tid, "Seccomp", 0) <= 0;
}

/* Whether ppoll() waits just as long as the call would. */
static bool can_poll_socket(const struct inquiry *inquiry, const struct socket_traits *socket)
{
	/* With too few bytes a socket does not look ready, but they count when the time is up. */
	if (inquiry->transfer->event == POLLIN)
		return socket->low_water <= 1;
	/* A copy can end, or be cut short, while there is room, though too little to look ready. */
	if (inquiry->transfer->shape == COPY && inquiry->call->result > 0)
		return socket->is_full;
	/* A local socket that waits to connect looks ready. */
	return inquiry->call->number != SYS_connect || !socket->is_local;
}

/* A call that has a count leaves an error for the next one, except on a local stream. */
static short ending_events_of(const struct inquiry *inquiry, const struct socket_traits *socket)
{
	if (inquiry->transfer->event == POLLOUT)
		return POLLHUP;
	if (inquiry->transfer->shape == MESSAGES)
		return POLLERR;
	return socket->is_local ? 0 : POLLHUP | POLLERR;
}

static struct course course_on_socket(const struct inquiry *inquiry)
{
	const struct stopped_call *call = inquiry->call;
	bool sends = inquiry->transfer->event == POLLOUT;
	/* Where the socket cannot be asked, only a stream takes a part of what is sent. */
	struct socket_traits socket = { .is_stream = sends };
	open_file_socket(inquiry->target->pid, call->tid, inquiry->file, &socket);
	struct course course = {
		.timeout = sends ? socket.send_timeout : socket.receive_timeout,
		.is_timeout_renewed_by_data = !socket.is_stream || (sends && socket.is_local),
		.can_poll = can_poll_socket(inquiry, &socket),
	};
	if (call->result > 0) {
		course.goal = goal_on_socket(inquiry, &socket);
		course.ending_events = ending_events_of(inquiry, &socket);
		course.can_send = sends && seccomp_allows(inquiry, SYSTEM_BIT(sendto) | SYSTEM_BIT(sendmsg));
		course.hides_a_shutdown = sends && socket.is_stream && socket.is_local;
	}
	return course;
}

/* Only with both VMIN and VTIME can ppoll() stand in for the read: else it waits for VMIN, or ignores
 * SA_RESTART. */
static struct course course_of_terminal_read(const struct inquiry *inquiry)
{
	struct terminal_traits terminal;
	if (!open_file_terminal(inquiry->target->pid, inquiry->call->tid, inquiry->file, &terminal))
		return (struct course){ 0 };
	if (inquiry->call->result < 0)
		return (struct course){ .timeout = terminal.minimum ? 0 : terminal.timeout };
	return (struct course){ .goal = MIN(terminal.minimum, inquiry->size),
				.timeout = terminal.timeout,
				.is_timeout_renewed_by_data = true,
				.can_poll = terminal.timeout };
}

static struct course course_of(const struct inquiry *inquiry)
{
	const struct stopped_call *call = inquiry->call;
	const struct transfer *transfer = inquiry->transfer;
	enum open_file_kind kind =
		transfer->file == NO_ARGUMENT ? OPEN_FILE_ENDLESS : open_file_kind(call->tid, inquiry->file);
	bool has_count = call->result > 0;
	bool has_flags = call->number == SYS_preadv2 || call->number == SYS_pwritev2;
	if (has_flags && (call->arguments[5] & RWF_NOWAIT))
		return (struct course){ 0 };
	if (kind == OPEN_FILE_ENDLESS || (kind == OPEN_FILE_REGULAR && transfer->shape == COPY))
		return (struct course){ .goal = inquiry->size };
	if (kind == OPEN_FILE_OTHER || kind == OPEN_FILE_REGULAR ||
	    (has_count && !open_file_blocks(call->tid, inquiry->file)))
		return (struct course){ 0 };
	if (kind == OPEN_FILE_SOCKET)
		return call->result == RESTART_IF_ASKED ? (struct course){ 0 } : course_on_socket(inquiry);
	if (transfer->event == POLLIN)
		return kind == OPEN_FILE_TERMINAL ? course_of_terminal_read(inquiry) : (struct course){ 0 };
	/* A copy into a pipe ends when that is full. */
	return (struct course){ .goal = transfer->shape == COPY ? 0 : inquiry->size, .can_poll = true };
}

static void add_poll(const struct inquiry *inquiry, const struct course *course, uint64_t time_left)
{
	struct remainder *remainder = inquiry->remainder;
	bool looks_for_shutdown = course->hides_a_shutdown && course->can_send && !course->timeout;
	if (looks_for_shutdown)
		time_left = RESUME_SHUTDOWN_PERIOD;
	remainder->state.poll = (struct pollfd){ inquiry->file, inquiry->transfer->event, 0 };
	*remainder_add_step(remainder, inquiry->call) = (struct resume_step){
		.number = SYS_ppoll,
		.arguments = { remainder->state_address + offsetof(struct resume_state, poll), 1,
			       time_left != UINT64_MAX ? remainder_add_timespec(remainder, time_left) : 0 },
		.special = looks_for_shutdown ? RESUME_NEVER : 0,
		.substitute = remainder->result,
		.expected = course->ending_events ? course->ending_events : RESUME_NEVER,
	};
}

/* The program's call again, without what belongs only to its beginning. */
static uint64_t *add_part(const struct inquiry *inquiry, int64_t expected)
{
	const struct transfer *transfer = inquiry->transfer;
	struct resume_step *step = remainder_add_step(inquiry->remainder, inquiry->call);
	step->expected = expected;
	if (transfer->event == POLLOUT && transfer->flags != NO_ARGUMENT && transfer->shape != MESSAGES)
		step->arguments[transfer->flags] =
			(uint64_t)((inquiry->flags & ~(MSG_FASTOPEN | MSG_ZEROCOPY)) | MSG_NOSIGNAL);
	if (step->number == SYS_sendto || step->number == SYS_recvfrom)
		step->arguments[4] = step->arguments[5] = 0;
	return &step->arguments[transfer->data];
}

static void add_vector_part(const struct inquiry *inquiry, uint64_t elements, size_t count, int64_t expected)
{
	uint64_t *data = add_part(inquiry, expected);
	struct msghdr message = { .msg_iov = (struct iovec *)elements, .msg_iovlen = count };
	if (inquiry->transfer->shape == MESSAGE) {
		data[0] = remainder_add_data(inquiry->remainder, &message, sizeof(message));
	} else {
		data[0] = elements;
		data[1] = count;
	}
}

/* The program's vector is not ours to change: the element that was begun is finished from a copy. */
static void add_rest_of_vector(const struct inquiry *inquiry, uint64_t done, uint64_t left)
{
	size_t index = 0;
	while (done >= inquiry->elements[index].iov_len)
		done -= inquiry->elements[index++].iov_len;
	struct iovec begun = { (uint8_t *)inquiry->elements[index].iov_base + done,
			       MIN(inquiry->elements[index].iov_len - done, left) };
	/* A read that is asked for more than is left, or for nothing, would wait for its minimum again. */
	size_t end = index + 1;
	uint64_t size = begun.iov_len;
	while (end < inquiry->message.msg_iovlen && inquiry->elements[end].iov_len <= left - size)
		size += inquiry->elements[end++].iov_len;
	bool has_more = size > begun.iov_len;
	add_vector_part(inquiry, remainder_add_data(inquiry->remainder, &begun, sizeof(begun)), 1,
			has_more ? (int64_t)begun.iov_len : RESUME_NEVER);
	if (has_more)
		add_vector_part(inquiry, (uintptr_t)(inquiry->message.msg_iov + index + 1), end - index - 1,
				RESUME_NEVER);
}

static void add_rest(const struct inquiry *inquiry, uint64_t done, uint64_t left)
{
	enum shape shape = inquiry->transfer->shape;
	if (shape == VECTOR || shape == MESSAGE) {
		add_rest_of_vector(inquiry, done, left);
		return;
	}
	uint64_t *data = add_part(inquiry, RESUME_NEVER);
	if (shape != COPY)
		*data++ += done * (shape == MESSAGES ? sizeof(struct mmsghdr) : 1);
	*data = left;
}

/* The rest of a write() as a send(), which can be told to raise no SIGPIPE. */
static void add_rest_as_send(const struct inquiry *inquiry, uint64_t done, uint64_t left)
{
	struct stopped_call call = *inquiry->call;
	struct inquiry send = *inquiry;
	if (inquiry->transfer->shape == BYTES)
		call.number = SYS_sendto;
	else if (inquiry->transfer->shape == VECTOR)
		call.number = SYS_sendmsg;
	send.call = &call;
	send.transfer = find(call.number);
	add_rest(&send, done, left);
}

static void add_whole(const struct inquiry *inquiry)
{
	struct resume_step *step = remainder_add_step(inquiry->remainder, inquiry->call);
	/* To the kernel, this is a second connect(). */
	if (step->number == SYS_connect) {
		step->special = -EALREADY;
		step->substitute = -EINPROGRESS;
	}
}

static int64_t result_on_timeout(const struct inquiry *inquiry, const struct course *course)
{
	const struct stopped_call *call = inquiry->call;
	if (call->result != RESTART_UNLESS_HANDLED)
		return MAX(call->result, 0);
	return call->number == SYS_connect && course->can_poll ? -EINPROGRESS : -EAGAIN;
}

static enum remainder_verdict follow_course(const struct inquiry *inquiry, const struct course *course)
{
	const struct stopped_call *call = inquiry->call;
	struct remainder *remainder = inquiry->remainder;
	uint64_t done = (uint64_t)remainder->state.done;
	if (done ? done >= course->goal : !course->timeout)
		return REMAINDER_NONE;
	/* A look at the data takes none, so it begins again. */
	if (done && (inquiry->flags & MSG_PEEK)) {
		remainder->result = RESTART_IF_ASKED;
		return REMAINDER_ENDED;
	}
	if (call->has_moved_on && course->is_timeout_renewed_by_data)
		remainder->state.deadline = 0;
	remainder->result = result_on_timeout(inquiry, course);
	uint64_t time_left = course->timeout ? remainder_time_left(remainder, course->timeout) : UINT64_MAX;
	if (!time_left)
		return REMAINDER_ENDED;
	if (course->can_poll && seccomp_allows(inquiry, SYSTEM_BIT(ppoll)))
		add_poll(inquiry, course, time_left);
	if (done)
		(course->can_send ? add_rest_as_send : add_rest)(inquiry, done, course->goal - done);
	else
		add_whole(inquiry);
	return REMAINDER_STEPS;
}

enum remainder_verdict transfer_remainder(const struct target *target, const struct stopped_call *call,
					  struct remainder *remainder)
{
	const struct transfer *transfer = find(call->number);
	if (call->number == SYS_splice &&
	    open_file_kind(call->tid, (int)call->arguments[0]) != OPEN_FILE_SOCKET)
		transfer++;
	scoped(inquiry_deinit) struct inquiry inquiry = {
		.target = target,
		.call = call,
		.transfer = transfer,
		.remainder = remainder,
		.file = transfer->file == NO_ARGUMENT ? -1 : (int)call->arguments[transfer->file],
		.flags = transfer->flags == NO_ARGUMENT ? 0 : (int)call->arguments[transfer->flags],
	};
	if (call->result > 0) {
		inquiry.size = MIN(size_asked_for(&inquiry), LARGEST_TRANSFER);
		if ((uint64_t)call->result >= inquiry.size)
			return REMAINDER_NONE;
	}
	struct course course = course_of(&inquiry);
	return follow_course(&inquiry, &course);
}
