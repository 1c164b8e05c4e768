/*
 * Finishes calls that move data, and others that wait on a socket. If such a call has moved some of its data,
 * a stop makes it return that short count. If it has moved none, a stop starts its timeout over.
 *
 * The kernel does not say whether a short count is the stop's doing. So the rest is asked for exactly where
 * the kernel itself would have gone on, which depends on the kind of file. If the call had in fact ended, by
 * an error or at the end of the data, the rest ends the same way, and the count stays as it was.
 *
 * Where possible, a ppoll() comes before the rest, and waits out what is left of a timeout. A signal handler
 * or a broken connection ends it as it would have ended the call: with the count, and no restart or SIGPIPE.
 */
#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "process/procfs/open_file.h"
#include "process/ptrace/ledger.h"
#include "process/ptrace/remainder.h"
#include "runtime/system.h"

/* The most that one call moves: MAX_RW_COUNT. */
#define LARGEST_TRANSFER (INT_MAX & ~(machine_page_size() - 1))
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
struct stopped_transfer {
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
struct continuation {
	uint64_t goal;	  /* the count at which the call would have returned */
	uint64_t timeout; /* 0 for none */
	bool is_timeout_renewed_by_data;
	bool can_poll;
	bool can_send;	       /* send() can stand in for write(), and raises no SIGPIPE */
	bool hides_a_shutdown; /* ppoll() would not notice one */
	short ending_events;   /* with all of these, it would have returned its count; 0 for none */
};

static void stopped_transfer_deinit(struct stopped_transfer *stopped)
{
	free(stopped->elements);
}

static const struct transfer *find(int64_t number)
{
	for (size_t i = 0; i < COUNT_OF(transfers); i++) {
		if (transfers[i].number == number)
			return &transfers[i];
	}
	return NULL;
}

/* A call that has moved nothing can only lose its timeout: a socket's, or that of a terminal's read. */
bool transfer_is_known(const struct stopped_call *call)
{
	const struct transfer *transfer = find(call->number);
	if (!transfer || call->result > 0)
		return transfer && transfer->shape != NO_DATA;
	return call->result == RESTART_UNLESS_HANDLED ||
	       (call->result == RESTART_IF_ASKED && (call->number == SYS_read || call->number == SYS_readv));
}

static uint64_t size_of_vector(struct stopped_transfer *stopped)
{
	size_t count = stopped->message.msg_iovlen;
	uint64_t size = 0;
	stopped->elements = xalloc(MIN(count, IOV_MAX), sizeof(struct iovec));
	if (count > IOV_MAX || !target_read(stopped->target, (uintptr_t)stopped->message.msg_iov,
					    stopped->elements, count * sizeof(struct iovec)))
		return 0;
	for (size_t i = 0; i < count; i++)
		size += MIN(stopped->elements[i].iov_len, LARGEST_TRANSFER);
	return size;
}

static uint64_t size_asked_for(struct stopped_transfer *stopped)
{
	const uint64_t *data = &stopped->call->arguments[stopped->transfer->data];
	switch (stopped->transfer->shape) {
	case VECTOR:
		stopped->message =
			(struct msghdr){ .msg_iov = (struct iovec *)data[0], .msg_iovlen = data[1] };
		return size_of_vector(stopped);
	case MESSAGE:
		return target_read(stopped->target, data[0], &stopped->message, sizeof(stopped->message))
			       ? size_of_vector(stopped)
			       : 0;
	case MESSAGES:
		return MIN((uint32_t)data[1], stopped->transfer->event == POLLOUT ? IOV_MAX : UINT32_MAX);
	case COPY:
		return data[0];
	default:
		return data[1];
	}
}

/* For recvmmsg(). Older kernels leave the interruption as the socket's pending error, so that is cleared. */
static bool was_receiving_more(const struct stopped_transfer *stopped)
{
	struct timespec left = { .tv_sec = 1 };
	if (stopped->call->arguments[4])
		target_read(stopped->target, stopped->call->arguments[4], &left, sizeof(left));
	if ((stopped->flags & MSG_WAITFORONE) || (!left.tv_sec && !left.tv_nsec))
		return false;
	int error = open_file_take_error(stopped->target->pid, stopped->call->tid, stopped->file);
	return !error || error == -RESTART_IF_ASKED || error == EINTR;
}

static uint64_t goal_on_socket(const struct stopped_transfer *stopped, const struct socket_traits *socket)
{
	bool sends = stopped->transfer->event == POLLOUT;
	if (stopped->flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE))
		return 0;
	/* On a stream, the last message may have gone only in part, and the next must not follow it. */
	if (stopped->transfer->shape == MESSAGES)
		return (sends ? !socket->is_stream : was_receiving_more(stopped)) ? stopped->size : 0;
	/* The rest might bring descriptors, but the kernel has overwritten the size of the room for them. */
	if (!socket->is_stream || (!sends && socket->is_local && stopped->message.msg_control))
		return 0;
	return sends || (stopped->flags & MSG_WAITALL) ? stopped->size
						       : MIN(socket->low_water, stopped->size);
}

static bool seccomp_allows(const struct stopped_transfer *stopped, uint64_t calls)
{
	const struct target *target = stopped->target;
	uint64_t forbidden = SYSTEM_ALL;
	if (ledger_is_ours(target))
		TARGET_GET(target, settings.forbidden, &forbidden);
	return !(forbidden & calls) || procfs_status_number(stopped->call->tid, "Seccomp", 0) <= 0;
}

/* Whether ppoll() waits just as long as the call would. */
static bool can_poll_socket(const struct stopped_transfer *stopped, const struct socket_traits *socket)
{
	/* Below SO_RCVLOWAT a socket does not look ready, but a read returns those bytes at its timeout. */
	if (stopped->transfer->event == POLLIN)
		return socket->low_water <= 1;
	/* A copy can end, or be cut short, while there is room, though too little to look ready. */
	if (stopped->transfer->shape == COPY && stopped->call->result > 0)
		return socket->is_full;
	/* A local socket that waits to connect looks ready. */
	return stopped->call->number != SYS_connect || !socket->is_local;
}

/* A call that has moved data leaves an error for the next call, except on a local stream. */
static short ending_events_of(const struct stopped_transfer *stopped, const struct socket_traits *socket)
{
	if (stopped->transfer->event == POLLOUT)
		return POLLHUP;
	if (stopped->transfer->shape == MESSAGES)
		return POLLERR;
	return socket->is_local ? 0 : POLLHUP | POLLERR;
}

static struct continuation continuation_on_socket(const struct stopped_transfer *stopped)
{
	const struct stopped_call *call = stopped->call;
	bool sends = stopped->transfer->event == POLLOUT;
	/* Where the socket cannot be asked, only a stream takes a part of what is sent. */
	struct socket_traits socket = { .is_stream = sends };
	open_file_socket(stopped->target->pid, call->tid, stopped->file, &socket);
	struct continuation rest = {
		.timeout = sends ? socket.send_timeout : socket.receive_timeout,
		.is_timeout_renewed_by_data = !socket.is_stream || (sends && socket.is_local),
		.can_poll = can_poll_socket(stopped, &socket),
	};
	if (call->result > 0) {
		rest.goal = goal_on_socket(stopped, &socket);
		rest.ending_events = ending_events_of(stopped, &socket);
		rest.can_send = sends && seccomp_allows(stopped, SYSTEM_BIT(sendto) | SYSTEM_BIT(sendmsg));
		rest.hides_a_shutdown = sends && socket.is_stream && socket.is_local;
	}
	return rest;
}

/* ppoll() can stand in for the read only with both VMIN and VTIME. Otherwise it would wait for VMIN bytes, or
 * ignore SA_RESTART. */
static struct continuation continuation_of_terminal_read(const struct stopped_transfer *stopped)
{
	struct terminal_traits terminal;
	if (!open_file_terminal(stopped->target->pid, stopped->call->tid, stopped->file, &terminal))
		return (struct continuation){ 0 };
	if (stopped->call->result < 0)
		return (struct continuation){ .timeout = terminal.minimum ? 0 : terminal.timeout };
	return (struct continuation){ .goal = MIN(terminal.minimum, stopped->size),
				      .timeout = terminal.timeout,
				      .is_timeout_renewed_by_data = true,
				      .can_poll = terminal.timeout };
}

static struct continuation continuation_of(const struct stopped_transfer *stopped)
{
	const struct stopped_call *call = stopped->call;
	const struct transfer *transfer = stopped->transfer;
	enum open_file_kind kind =
		transfer->file == NO_ARGUMENT ? OPEN_FILE_ENDLESS : open_file_kind(call->tid, stopped->file);
	bool has_count = call->result > 0;
	bool has_flags = call->number == SYS_preadv2 || call->number == SYS_pwritev2;
	if (has_flags && (call->arguments[5] & RWF_NOWAIT))
		return (struct continuation){ 0 };
	if (kind == OPEN_FILE_ENDLESS || (kind == OPEN_FILE_REGULAR && transfer->shape == COPY))
		return (struct continuation){ .goal = stopped->size };
	if (kind == OPEN_FILE_OTHER || kind == OPEN_FILE_REGULAR ||
	    (has_count && !open_file_blocks(call->tid, stopped->file)))
		return (struct continuation){ 0 };
	if (kind == OPEN_FILE_SOCKET)
		return call->result == RESTART_IF_ASKED ? (struct continuation){ 0 }
							: continuation_on_socket(stopped);
	if (transfer->event == POLLIN)
		return kind == OPEN_FILE_TERMINAL ? continuation_of_terminal_read(stopped)
						  : (struct continuation){ 0 };
	/* A copy into a pipe ends when that is full. */
	return (struct continuation){ .goal = transfer->shape == COPY ? 0 : stopped->size, .can_poll = true };
}

static void add_poll(const struct stopped_transfer *stopped, const struct continuation *rest,
		     uint64_t time_left)
{
	struct remainder *remainder = stopped->remainder;
	bool looks_for_shutdown = rest->hides_a_shutdown && rest->can_send && !rest->timeout;
	if (looks_for_shutdown)
		time_left = RESUME_SHUTDOWN_PERIOD;
	remainder->state.poll = (struct pollfd){ stopped->file, stopped->transfer->event, 0 };
	*remainder_add_call(remainder, stopped->call) = (struct resume_call){
		.number = SYS_ppoll,
		.arguments = { remainder->state_address + offsetof(struct resume_state, poll), 1,
			       time_left != UINT64_MAX ? remainder_add_timespec(remainder, time_left) : 0 },
		.special = looks_for_shutdown ? RESUME_NEVER : 0,
		.substitute = remainder->result,
		.expected = rest->ending_events ? rest->ending_events : RESUME_NEVER,
	};
}

/* Appends the program's call again, without the flags and addresses that apply only to its beginning. */
static uint64_t *add_part(const struct stopped_transfer *stopped, int64_t expected)
{
	const struct transfer *transfer = stopped->transfer;
	struct resume_call *resumed = remainder_add_call(stopped->remainder, stopped->call);
	resumed->expected = expected;
	if (transfer->event == POLLOUT && transfer->flags != NO_ARGUMENT && transfer->shape != MESSAGES)
		resumed->arguments[transfer->flags] =
			(uint64_t)((stopped->flags & ~(MSG_FASTOPEN | MSG_ZEROCOPY)) | MSG_NOSIGNAL);
	if (resumed->number == SYS_sendto || resumed->number == SYS_recvfrom)
		resumed->arguments[4] = resumed->arguments[5] = 0;
	return &resumed->arguments[transfer->data];
}

static void add_vector_part(const struct stopped_transfer *stopped, uint64_t elements, size_t count,
			    int64_t expected)
{
	uint64_t *data = add_part(stopped, expected);
	struct msghdr message = { .msg_iov = (struct iovec *)elements, .msg_iovlen = count };
	if (stopped->transfer->shape == MESSAGE) {
		data[0] = remainder_add_data(stopped->remainder, &message, sizeof(message));
	} else {
		data[0] = elements;
		data[1] = count;
	}
}

/* The program's vector must not be changed, so the element that was begun is finished from a copy. */
static void add_rest_of_vector(const struct stopped_transfer *stopped, uint64_t done, uint64_t left)
{
	size_t index = 0;
	while (done >= stopped->elements[index].iov_len)
		done -= stopped->elements[index++].iov_len;
	struct iovec begun = { (uint8_t *)stopped->elements[index].iov_base + done,
			       MIN(stopped->elements[index].iov_len - done, left) };
	/* A read that is asked for more than is left, or for nothing, would wait for its minimum again. */
	size_t end = index + 1;
	uint64_t size = begun.iov_len;
	while (end < stopped->message.msg_iovlen && stopped->elements[end].iov_len <= left - size)
		size += stopped->elements[end++].iov_len;
	bool has_more = size > begun.iov_len;
	add_vector_part(stopped, remainder_add_data(stopped->remainder, &begun, sizeof(begun)), 1,
			has_more ? (int64_t)begun.iov_len : RESUME_NEVER);
	if (has_more)
		add_vector_part(stopped, (uintptr_t)(stopped->message.msg_iov + index + 1), end - index - 1,
				RESUME_NEVER);
}

static void add_rest(const struct stopped_transfer *stopped, uint64_t done, uint64_t left)
{
	enum shape shape = stopped->transfer->shape;
	if (shape == VECTOR || shape == MESSAGE) {
		add_rest_of_vector(stopped, done, left);
		return;
	}
	uint64_t *data = add_part(stopped, RESUME_NEVER);
	if (shape != COPY)
		*data++ += done * (shape == MESSAGES ? sizeof(struct mmsghdr) : 1);
	*data = left;
}

/* The rest of a write() as a send(), which can be told to raise no SIGPIPE. */
static void add_rest_as_send(const struct stopped_transfer *stopped, uint64_t done, uint64_t left)
{
	struct stopped_call call = *stopped->call;
	struct stopped_transfer send = *stopped;
	if (stopped->transfer->shape == BYTES)
		call.number = SYS_sendto;
	else if (stopped->transfer->shape == VECTOR)
		call.number = SYS_sendmsg;
	send.call = &call;
	send.transfer = find(call.number);
	add_rest(&send, done, left);
}

static void add_whole(const struct stopped_transfer *stopped)
{
	struct resume_call *resumed = remainder_add_call(stopped->remainder, stopped->call);
	/* A second connect() says EALREADY where the first would have said EINPROGRESS. */
	if (resumed->number == SYS_connect) {
		resumed->special = -EALREADY;
		resumed->substitute = -EINPROGRESS;
	}
}

static int64_t result_on_timeout(const struct stopped_transfer *stopped, const struct continuation *rest)
{
	const struct stopped_call *call = stopped->call;
	if (call->result != RESTART_UNLESS_HANDLED)
		return MAX(call->result, 0);
	return call->number == SYS_connect && rest->can_poll ? -EINPROGRESS : -EAGAIN;
}

static enum remainder_verdict add_continuation(const struct stopped_transfer *stopped,
					       const struct continuation *rest)
{
	const struct stopped_call *call = stopped->call;
	struct remainder *remainder = stopped->remainder;
	uint64_t done = (uint64_t)remainder->state.done;
	if (done ? done >= rest->goal : !rest->timeout)
		return REMAINDER_NONE;
	/* MSG_PEEK consumes nothing, so the whole call starts again. */
	if (done && (stopped->flags & MSG_PEEK)) {
		remainder->result = RESTART_IF_ASKED;
		return REMAINDER_ENDED;
	}
	if (call->has_moved_on && rest->is_timeout_renewed_by_data)
		remainder->state.deadline = 0;
	remainder->result = result_on_timeout(stopped, rest);
	uint64_t time_left = rest->timeout ? remainder_time_left(remainder, rest->timeout) : UINT64_MAX;
	if (!time_left)
		return REMAINDER_ENDED;
	if (rest->can_poll && seccomp_allows(stopped, SYSTEM_BIT(ppoll)))
		add_poll(stopped, rest, time_left);
	if (done)
		(rest->can_send ? add_rest_as_send : add_rest)(stopped, done, rest->goal - done);
	else
		add_whole(stopped);
	return REMAINDER_CALLS;
}

enum remainder_verdict transfer_remainder(const struct target *target, const struct stopped_call *call,
					  struct remainder *remainder)
{
	const struct transfer *transfer = find(call->number);
	if (call->number == SYS_splice &&
	    open_file_kind(call->tid, (int)call->arguments[0]) != OPEN_FILE_SOCKET)
		transfer++;
	scoped(stopped_transfer_deinit) struct stopped_transfer stopped = {
		.target = target,
		.call = call,
		.transfer = transfer,
		.remainder = remainder,
		.file = transfer->file == NO_ARGUMENT ? -1 : (int)call->arguments[transfer->file],
		.flags = transfer->flags == NO_ARGUMENT ? 0 : (int)call->arguments[transfer->flags],
	};
	if (call->result > 0) {
		stopped.size = MIN(size_asked_for(&stopped), LARGEST_TRANSFER);
		if ((uint64_t)call->result >= stopped.size)
			return REMAINDER_NONE;
	}
	struct continuation rest = continuation_of(&stopped);
	return add_continuation(&stopped, &rest);
}
