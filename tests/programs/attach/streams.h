/* Two transfers that are nearly always blocked half done, for the soak. They abort on a wrong byte. */
#pragma once

#include <sys/uio.h>

#include "ends.h"

#define STREAM_PART 4096
#define STREAM_SIZE (4 * STREAM_PART)

enum {
	IN_WRITEV,
	IN_WAITALL,
	STREAMS
};

static struct ends streams[STREAMS];
static unsigned char stream_pattern[STREAM_SIZE];

static void prepare_streams(void)
{
	fill_pattern(stream_pattern, STREAM_SIZE);
	streams[IN_WRITEV] = open_pipe();
	streams[IN_WAITALL] = open_local(SOCK_STREAM);
	CHECK(fcntl(streams[IN_WRITEV].near, F_SETPIPE_SZ, STREAM_PART) == STREAM_PART);
}

/* The other end of both. It never blocks. */
static void move_streams_on(void)
{
	static size_t taken;
	static size_t given;
	unsigned char part[STREAM_PART];
	if (poll(&(struct pollfd){ streams[IN_WRITEV].far, POLLIN, 0 }, 1, 0) == 1) {
		ssize_t got = read(streams[IN_WRITEV].far, part, STREAM_PART - taken % STREAM_PART);
		CHECK(got > 0 && !memcmp(part, stream_pattern + taken, (size_t)got));
		taken = (taken + (size_t)got) % STREAM_SIZE;
	}
	ssize_t sent = send(streams[IN_WAITALL].far, stream_pattern + given,
			    STREAM_PART - given % STREAM_PART, MSG_DONTWAIT);
	CHECK(sent > 0 || errno == EAGAIN);
	given = (given + (size_t)(sent > 0 ? sent : 0)) % STREAM_SIZE;
}

/* Moves the whole pattern, and tells whether that took more than one call. */
static int is_stream_cut_short(long stream)
{
	unsigned char received[STREAM_SIZE];
	int calls = 0;
	for (size_t done = 0; done < STREAM_SIZE; calls++) {
		size_t half = (STREAM_SIZE - done) / 2;
		struct iovec halves[] = { { stream_pattern + done, half },
					  { stream_pattern + done + half, STREAM_SIZE - done - half } };
		ssize_t moved = stream == IN_WRITEV ? writev(streams[stream].near, halves, 2)
						    : recv(streams[stream].near, received + done,
							   STREAM_SIZE - done, MSG_WAITALL);
		CHECK(moved > 0);
		done += (size_t)moved;
	}
	CHECK(stream == IN_WRITEV || !memcmp(received, stream_pattern, STREAM_SIZE));
	return calls > 1;
}
