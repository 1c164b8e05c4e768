/* What a descriptor of another process is, and how calls on it wait. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A longer timeout never runs out. */
#define LONGEST_TIMEOUT_S ((time_t)1 << 32)

/* A copy of a thread's descriptor, or -1 where the kernel gives none. The caller closes it. */
int open_file_copy(pid_t pid, pid_t tid, int number);

enum open_file_kind {
	OPEN_FILE_OTHER,
	OPEN_FILE_REGULAR,
	OPEN_FILE_PIPE,
	OPEN_FILE_SOCKET,
	OPEN_FILE_TERMINAL,
	OPEN_FILE_ENDLESS, /* /dev/zero, /dev/urandom and their kin */
};

/* This makes no request of a file system, since a thread that Sonde has stopped may be serving it (FUSE). */
enum open_file_kind open_file_kind(pid_t tid, int number);
bool open_file_blocks(pid_t tid, int number);

struct socket_traits {
	bool is_stream; /* of bytes, with no boundaries */
	bool is_local;
	bool is_full;		  /* not one more byte can be sent without waiting */
	uint64_t low_water;	  /* a read waits for so many bytes */
	uint64_t receive_timeout; /* in nanoseconds; 0 for none */
	uint64_t send_timeout;
};

bool open_file_socket(pid_t pid, pid_t tid, int number, struct socket_traits *traits);
/* Takes the socket's pending error, which the process then no longer sees. 0 if there is none. */
int open_file_take_error(pid_t pid, pid_t tid, int number);

/* VMIN, and VTIME in nanoseconds. */
struct terminal_traits {
	uint64_t minimum;
	uint64_t timeout;
};

/* False on failure, and for a terminal in canonical mode, which is read by the line. */
bool open_file_terminal(pid_t pid, pid_t tid, int number, struct terminal_traits *traits);
