/* The functions that Sonde makes a held thread run (process/ptrace/remote_call.c), on a spare stack and with
 * signals blocked. Each runs to its end whether or not Sonde lives, so it leaves no descriptor behind. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "runtime/image.h"
#include "runtime/runtime.h"

/* Sonde takes the other end of the pair, and sends the file, while the thread is held at the recvmsg(). */
static int64_t receive_file(void)
{
	int pair[2];
	int64_t result = system_call(socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, (uintptr_t)pair);
	if (result)
		return result;
	/* A struct cmsghdr and one descriptor, which stays -EMFILE if the process has no room for it. */
	_Alignas(struct cmsghdr) int rights[CMSG_SPACE(sizeof(int)) / sizeof(int)] = { 0 };
	int *descriptor = &rights[CMSG_LEN(0) / sizeof(int)];
	*descriptor = -EMFILE;
	struct msghdr message = { .msg_control = rights, .msg_controllen = sizeof(rights) };
	/* The fourth argument means nothing to the kernel, and tells Sonde the other end. */
	result = system_call(recvmsg, pair[0], (uintptr_t)&message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC, pair[1]);
	system_call(close, pair[0]);
	system_call(close, pair[1]);
	return result < 0 ? result : *descriptor;
}

static int64_t map_shared(uint64_t address, uint64_t size, uint64_t path, bool is_writable)
{
	int64_t file =
		path ? system_call(openat, AT_FDCWD, path, (is_writable ? O_RDWR : O_RDONLY) | O_CLOEXEC)
		     : receive_file();
	if (file < 0)
		return file;
	int64_t mapped = runtime_mmap(address, size, PROT_READ | (is_writable ? PROT_WRITE : 0),
				      MAP_SHARED | MAP_FIXED, file);
	system_call(close, file);
	return mapped;
}

int64_t remote_call_run(uint64_t function, uint64_t first, uint64_t second, uint64_t third)
{
	if (function == REMOTE_RESOLVE)
		return (int64_t)machine_call(first);
	if (function == REMOTE_UNMAP)
		return release_unmap(first);
	if (function == REMOTE_MAP_TABLE)
		return lazy_map_inherited(first, second);
	if (function == REMOTE_WIDEN)
		return release_widen(first, second);
	return map_shared(first, second, third, function == REMOTE_MAP_SHARED);
}
