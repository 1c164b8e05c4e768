/* The handshake of a program that may not make a socket: see model/registry.h. */
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracepoint/library.h"

#define NAP_MS 2

static bool await_answers(int announcement, size_t count)
{
	struct stat status;
	for (int waited = 0; !fstat(announcement, &status); waited += NAP_MS) {
		if ((size_t)status.st_size >= count)
			return true;
		if (waited >= REGISTRY_WAIT_MS)
			break;
		poll(NULL, 0, NAP_MS);
	}
	return false;
}

bool announce_through_file(int folder, size_t count)
{
	char name[sizeof(file.name) + sizeof(REGISTRY_ANNOUNCEMENT_SUFFIX)];
	snprintf(name, sizeof(name), "%s" REGISTRY_ANNOUNCEMENT_SUFFIX, file.name);
	int announcement = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (announcement < 0)
		return true;
	/* The lock keeps it from being swept away. */
	fcntl(announcement, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
	bool is_answered = fchmod(announcement, 0600) || await_answers(announcement, count);
	unlinkat(folder, name, 0);
	close(announcement);
	return is_answered;
}
