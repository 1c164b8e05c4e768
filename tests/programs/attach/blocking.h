/* The calls that a stop might cut short. */
#pragma once

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                          \
	do {                                                                                      \
		if (!(condition)) {                                                               \
			fprintf(stderr, "line %d: %s (errno %d)\n", __LINE__, #condition, errno); \
			abort();                                                                  \
		}                                                                                 \
	} while (0)

enum {
	IN_EPOLL_WAIT,
	IN_SIGTIMEDWAIT,
	IN_RECV,
	IN_NANOSLEEP,
	IN_PPOLL,
	IN_FUTEX,
	BLOCKING_CALLS
};

static struct timespec blocking_span;
static int empty_epoll;
static int quiet_sockets[2];

/* The kernel counts some timeouts in its ticks, so that they can be early by one. */
#define TICK_MS 11

static inline long milliseconds_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline void prepare_blocking(long milliseconds)
{
	struct timeval span = { milliseconds / 1000, milliseconds % 1000 * 1000 };
	blocking_span = (struct timespec){ span.tv_sec, span.tv_usec * 1000 };
	empty_epoll = epoll_create1(EPOLL_CLOEXEC);
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, quiet_sockets));
	CHECK(!setsockopt(quiet_sockets[0], SOL_SOCKET, SO_RCVTIMEO, &span, sizeof(span)));
}

static inline long make_blocking_call(long call)
{
	struct epoll_event event;
	sigset_t set;
	int word = 0;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	switch (call) {
	case IN_EPOLL_WAIT:
		return epoll_wait(empty_epoll, &event, 1,
				  (int)(blocking_span.tv_sec * 1000 + blocking_span.tv_nsec / 1000000));
	case IN_SIGTIMEDWAIT:
		return sigtimedwait(&set, NULL, &blocking_span);
	case IN_RECV:
		return recv(quiet_sockets[0], &word, 1, 0);
	case IN_NANOSLEEP:
		return nanosleep(&blocking_span, NULL);
	case IN_PPOLL:
		sigfillset(&set);
		return ppoll(NULL, 0, &blocking_span, &set);
	default:
		return syscall(SYS_futex, &word, 0 /* wait */, 0, &blocking_span);
	}
}

/* Whether the call was cut short. Otherwise it has run out of time. */
static inline int is_interrupted(long call)
{
	long result = make_blocking_call(call);
	CHECK(!result || (result == -1 && (errno == EINTR || errno == EAGAIN || errno == ETIMEDOUT)));
	return result && errno == EINTR;
}
