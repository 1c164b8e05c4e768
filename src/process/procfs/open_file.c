#include "process/procfs/open_file.h"

#include <fcntl.h>
#include <linux/major.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include "base/buffer.h"
#include "base/linux.h"
#include "base/quantity.h"
#include "process/procfs/procfs.h"

/* PIDFD_THREAD, of Linux 6.9. Before that, only the first thread's descriptors can be copied. */
#define OF_THE_THREAD O_EXCL
#define PSEUDO_TERMINAL_MASTER makedev(TTYAUX_MAJOR, 2)

static bool describe(int folder, const char *path, struct statx *status)
{
	return !statx(folder, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, status);
}

static bool describe_in(pid_t tid, int number, struct statx *status)
{
	scoped_free char *path = xformat("/proc/%d/fd/%d", tid, number);
	return describe(AT_FDCWD, path, status);
}

int open_file_copy(pid_t pid, pid_t tid, int number)
{
	scoped_close int owner = (int)syscall(SYS_pidfd_open, tid, OF_THE_THREAD);
	if (owner < 0)
		owner = (int)syscall(SYS_pidfd_open, pid, 0);
	int copy = owner < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, owner, number, 0);
	struct statx taken;
	struct statx meant;
	/* The number could mean another file to a thread with a table of its own. */
	if (copy < 0 || (describe(copy, "", &taken) && describe_in(tid, number, &meant) &&
			 taken.stx_ino == meant.stx_ino))
		return copy;
	close(copy);
	return -1;
}

static enum open_file_kind kind_of_device(unsigned major, unsigned minor)
{
	/* Consoles, serial lines, /dev/tty, USB modems and adapters, and the consoles of hypervisors. */
	static const unsigned terminals[] = { TTY_MAJOR, TTYAUX_MAJOR, 166, 188, 204, 229 };
	bool is_terminal = major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
	for (size_t i = 0; i < COUNT_OF(terminals); i++)
		is_terminal |= major == terminals[i];
	if (major == MEM_MAJOR && (minor == 5 || (minor >= 7 && minor <= 9)))
		return OPEN_FILE_ENDLESS;
	return is_terminal ? OPEN_FILE_TERMINAL : OPEN_FILE_OTHER;
}

enum open_file_kind open_file_kind(pid_t tid, int number)
{
	struct statx status;
	switch (describe_in(tid, number, &status) ? status.stx_mode & S_IFMT : 0) {
	case S_IFREG:
		return OPEN_FILE_REGULAR;
	case S_IFIFO:
		return OPEN_FILE_PIPE;
	case S_IFSOCK:
		return OPEN_FILE_SOCKET;
	case S_IFCHR:
		return kind_of_device(status.stx_rdev_major, status.stx_rdev_minor);
	default:
		return OPEN_FILE_OTHER;
	}
}

bool open_file_blocks(pid_t tid, int number)
{
	scoped_free char *name = xformat("fdinfo/%d", number);
	scoped_free char *text = procfs_text(tid, name);
	const char *flags = strstr(text, "flags:");
	return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

/* The lines of /proc/TID/cgroup for net_cls and net_prio. The caller frees them. */
static char *traffic_class(pid_t tid)
{
	scoped_free char *text = procfs_text(tid, "cgroup");
	struct buffer lines = { 0 };
	for (const char *at = text; (at = strstr(at, ":net_")); at++)
		buffer_append(&lines, at, strcspn(at, "\n"));
	return buffer_take_text(&lines);
}

/* Copying a socket moves it to the traffic class of Sonde's control group, so the two must be the same. */
static int copy_socket(pid_t pid, pid_t tid, int number)
{
	scoped_free char *theirs = traffic_class(tid);
	scoped_free char *own = traffic_class(getpid());
	return strcmp(theirs, own) ? -1 : open_file_copy(pid, tid, number);
}

static int number_option(int socket, int name)
{
	int value = 0;
	getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	return value;
}

static uint64_t timeout_option(int socket, int name)
{
	struct timeval span = { 0 };
	getsockopt(socket, SOL_SOCKET, name, &span, &(socklen_t){ sizeof(span) });
	return span.tv_sec > LONGEST_TIMEOUT_S
		       ? 0
		       : (uint64_t)span.tv_sec * SECOND + (uint64_t)span.tv_usec * MICROSECOND;
}

static bool is_full(int socket)
{
	uint32_t memory[SK_MEMINFO_VARS] = { 0 };
	getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){ sizeof(memory) });
	return MAX(memory[SK_MEMINFO_WMEM_ALLOC], memory[SK_MEMINFO_WMEM_QUEUED]) >=
	       memory[SK_MEMINFO_SNDBUF];
}

bool open_file_socket(pid_t pid, pid_t tid, int number, struct socket_traits *traits)
{
	scoped_close int socket = copy_socket(pid, tid, number);
	if (socket < 0)
		return false;
	*traits = (struct socket_traits){
		.is_stream = number_option(socket, SO_TYPE) == SOCK_STREAM &&
			     number_option(socket, SO_PROTOCOL) != IPPROTO_SCTP,
		.is_local = number_option(socket, SO_DOMAIN) == AF_UNIX,
		.is_full = is_full(socket),
		.low_water = (uint64_t)number_option(socket, SO_RCVLOWAT),
		.receive_timeout = timeout_option(socket, SO_RCVTIMEO),
		.send_timeout = timeout_option(socket, SO_SNDTIMEO),
	};
	return true;
}

int open_file_take_error(pid_t pid, pid_t tid, int number)
{
	scoped_close int socket = copy_socket(pid, tid, number);
	return number_option(socket, SO_ERROR);
}

bool open_file_terminal(pid_t pid, pid_t tid, int number, struct terminal_traits *traits)
{
	scoped_close int terminal = open_file_copy(pid, tid, number);
	struct stat status;
	struct termios modes;
	/* A master tells the modes of its slave, but is itself read as soon as there is a byte. */
	if (fstat(terminal, &status) || status.st_rdev == PSEUDO_TERMINAL_MASTER ||
	    tcgetattr(terminal, &modes) || (modes.c_lflag & ICANON))
		return false;
	*traits = (struct terminal_traits){ modes.c_cc[VMIN], modes.c_cc[VTIME] * (SECOND / 10) };
	return true;
}
