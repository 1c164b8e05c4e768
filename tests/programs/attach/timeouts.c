/*
 * Waits in every call that has a timeout, a thread for each, while the first thread loads and unloads the
 * library that the argument names, so that Sonde stops them all much more often than that. Ends once each has
 * run out, with the right result and not early.
 */
#include <dlfcn.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/sem.h>
#include <sys/un.h>

#include "ends.h"

#define TIMEOUT_MS 1000

static atomic_int waiting;
static unsigned char bytes[1 << 20];

static int with_timeout(int socket, int name)
{
	struct timeval span = { blocking_span.tv_sec, blocking_span.tv_nsec / 1000 };
	CHECK(!setsockopt(socket, SOL_SOCKET, name, &span, sizeof(span)));
	return socket;
}

static void in_common_call(long call)
{
	CHECK(!is_interrupted(call));
}

static void in_poll(long unused)
{
	CHECK(!poll(NULL, 0, TIMEOUT_MS));
}

static void in_epoll_pwait2(long unused)
{
	CHECK(!syscall(441, empty_epoll, &(struct epoll_event){ 0 }, 1, &blocking_span, NULL, 0));
}

static void in_semtimedop(long unused)
{
	int set = semget(IPC_PRIVATE, 1, 0600);
	int error = semtimedop(set, &(struct sembuf){ .sem_op = -1 }, 1, &blocking_span) ? errno : 0;
	CHECK(!semctl(set, 0, IPC_RMID) && error == EAGAIN);
}

static void in_io_getevents(long unused)
{
	aio_context_t context = 0;
	CHECK(!syscall(SYS_io_setup, 1, &context));
	CHECK(!syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){ 0 }, &blocking_span));
}

/* Containers often forbid io_uring. */
static void in_io_uring(long unused)
{
	uint64_t extension[3] = { 0, 0, (uintptr_t)&blocking_span };
	long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });
	if (ring < 0)
		in_poll(0);
	else
		CHECK(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | 8, extension, 24) <
			      0 &&
		      errno == ETIME);
}

static void in_accept(long unused)
{
	int listener = with_timeout(listen_on_loopback(&(struct sockaddr_in){ 0 }), SO_RCVTIMEO);
	CHECK(accept(listener, NULL, NULL) < 0 && errno == EAGAIN);
}

/* The first connection fills the listener's queue. */
static void connect_twice(const struct sockaddr *address, socklen_t size, int error)
{
	CHECK(!connect(socket(address->sa_family, SOCK_STREAM, 0), address, size));
	CHECK(connect(with_timeout(socket(address->sa_family, SOCK_STREAM, 0), SO_SNDTIMEO), address, size) <
	      0);
	CHECK(errno == error);
}

static void in_connect(long unused)
{
	struct sockaddr_in address;
	listen_on_loopback(&address);
	connect_twice((struct sockaddr *)&address, sizeof(address), EINPROGRESS);
}

static void in_local_connect(long unused)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(address);
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	CHECK(!bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)) && !listen(listener, 0));
	CHECK(!getsockname(listener, (struct sockaddr *)&address, &size));
	connect_twice((struct sockaddr *)&address, size, EAGAIN);
}

static void in_send(long is_local)
{
	int socket = with_timeout((is_local ? open_local(SOCK_STREAM) : open_tcp()).near, SO_SNDTIMEO);
	ssize_t sent = send(socket, bytes, sizeof(bytes), 0);
	CHECK(sent > 0 && sent < (ssize_t)sizeof(bytes));
}

static void in_receive_all(long unused)
{
	struct ends ends = open_tcp();
	CHECK(write(ends.far, bytes, 5) == 5);
	CHECK(recv(with_timeout(ends.near, SO_RCVTIMEO), (char[9]){ 0 }, 9, MSG_WAITALL) == 5);
}

static void *give_little(void *ends)
{
	CHECK(!poll(NULL, 0, TIMEOUT_MS / 4) && write(((struct ends *)ends)->far, bytes, 5) == 5);
	return NULL;
}

/* Too few bytes wake nobody, but are the result once the time is up. */
static void in_receive_below_low_water(long unused)
{
	pthread_t giver;
	struct ends ends = open_tcp();
	set_number(ends.near, SO_RCVLOWAT, 9);
	CHECK(!pthread_create(&giver, NULL, give_little, &ends));
	CHECK(recv(with_timeout(ends.near, SO_RCVTIMEO), (char[9]){ 0 }, 9, 0) == 5);
	CHECK(!pthread_join(giver, NULL));
}

static void in_terminal_read(long minimum)
{
	struct ends ends = open_terminal((int)minimum, TIMEOUT_MS / 100);
	CHECK(write(ends.far, bytes, (size_t)minimum / 2) == minimum / 2);
	CHECK(read(ends.near, (char[9]){ 0 }, 9) == minimum / 2);
}

static const struct wait {
	void (*run)(long argument);
	long argument;
} waits[] = {
	{ in_common_call, IN_EPOLL_WAIT },
	{ in_common_call, IN_SIGTIMEDWAIT },
	{ in_common_call, IN_RECV },
	{ in_common_call, IN_NANOSLEEP },
	{ in_common_call, IN_PPOLL },
	{ in_common_call, IN_FUTEX },
	{ in_poll, 0 },
	{ in_epoll_pwait2, 0 },
	{ in_semtimedop, 0 },
	{ in_io_getevents, 0 },
	{ in_io_uring, 0 },
	{ in_accept, 0 },
	{ in_connect, 0 },
	{ in_local_connect, 0 },
	{ in_send, 0 },
	{ in_send, 1 },
	{ in_receive_all, 0 },
	{ in_receive_below_low_water, 0 },
	{ in_terminal_read, 0 },
	{ in_terminal_read, 8 },
};

static void *run(void *argument)
{
	const struct wait *wait = argument;
	long start = milliseconds_now();
	wait->run(wait->argument);
	long waited = milliseconds_now() - start;
	CHECK(waited >= TIMEOUT_MS - TICK_MS);
	printf("wait %td: %ld ms\n", wait - waits, waited);
	waiting--;
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	int loads = 0;
	prepare_blocking(TIMEOUT_MS);
	for (size_t i = 0; i < sizeof(waits) / sizeof(*waits); i++) {
		waiting++;
		CHECK(!pthread_create(&thread, NULL, run, (void *)&waits[i]));
	}
	for (; waiting; loads++) {
		void *library = dlopen(argv[1], RTLD_NOW);
		CHECK(library && !dlclose(library) && !poll(NULL, 0, 10));
	}
	printf("%d loads\n", loads);
	return 0;
}
