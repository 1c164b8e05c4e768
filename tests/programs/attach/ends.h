/* Pairs of connected descriptors, and data that shows whether it has passed between them whole and in order.
 */
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <termios.h>

#include "blocking.h"

struct ends {
	int near; /* for the call that is being tested */
	int far;
};

static inline struct ends open_pipe(void)
{
	int pair[2];
	CHECK(!pipe2(pair, O_CLOEXEC));
	return (struct ends){ pair[1], pair[0] };
}

static inline struct ends open_local(int type)
{
	int pair[2];
	CHECK(!socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair));
	return (struct ends){ pair[0], pair[1] };
}

static inline void set_number(int socket, int name, int value)
{
	CHECK(!setsockopt(socket, SOL_SOCKET, name, &value, sizeof(value)));
}

static inline int listen_on_loopback(struct sockaddr_in *address)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	*address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	set_number(listener, SO_RCVBUF, 1 << 16);
	CHECK(!bind(listener, (struct sockaddr *)address, sizeof(*address)) && !listen(listener, 0));
	CHECK(!getsockname(listener, (struct sockaddr *)address, &(socklen_t){ sizeof(*address) }));
	return listener;
}

static inline struct ends open_tcp(void)
{
	struct sockaddr_in address;
	int listener = listen_on_loopback(&address);
	struct ends ends = { socket(AF_INET, SOCK_STREAM, 0), -1 };
	set_number(ends.near, SO_SNDBUF, 1 << 16);
	CHECK(!connect(ends.near, (struct sockaddr *)&address, sizeof(address)));
	ends.far = accept(listener, NULL, NULL);
	CHECK(ends.far >= 0 && !close(listener));
	return ends;
}

static inline struct ends open_terminal(int minimum, int tenths)
{
	struct termios modes;
	int master = posix_openpt(O_RDWR | O_NOCTTY);
	CHECK(master >= 0 && !unlockpt(master));
	int slave = open(ptsname(master), O_RDWR | O_NOCTTY);
	CHECK(!tcgetattr(slave, &modes));
	cfmakeraw(&modes);
	modes.c_cc[VMIN] = (cc_t)minimum;
	modes.c_cc[VTIME] = (cc_t)tenths;
	CHECK(!tcsetattr(slave, TCSANOW, &modes));
	return (struct ends){ slave, master };
}

static inline void fill_pattern(unsigned char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = (unsigned char)(i % 251);
}
