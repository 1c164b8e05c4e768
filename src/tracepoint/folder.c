/* The folder of registries: sweeping it, and the handshake with the recorders in it. It needs no heap. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "tracepoint/library.h"

#define RECORDER_LIMIT 32
#define FORKS_PER_SWEEP 16

/* What a program shares with all its forks. Any of them may write anything here. */
struct family {
	int32_t forks_until_sweep;
	uint32_t thread_count;
	uint32_t hung_count;
	uint64_t hung[RECORDER_LIMIT]; /* the stamps of the recorders' sockets that did not answer in time */
};

static struct family unshared;
static struct family *family = &unshared;

void folder_init(void)
{
	void *memory = mmap(NULL, sizeof(*family), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (memory != MAP_FAILED)
		family = memory;
}

uint32_t folder_count_thread(void)
{
	return add(&family->thread_count, 1);
}

int folder_open(const char *path)
{
	struct stat status;
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0 || (!fstat(folder, &status) && status.st_uid == geteuid() && !(status.st_mode & 077)))
		return folder;
	close(folder);
	return -1;
}

static void visit_names(int folder, const char *prefix,
			void (*visit)(int folder, const char *name, void *data), void *data)
{
	_Alignas(struct dirent) char names[2048];
	for (long size; (size = syscall(SYS_getdents64, folder, names, sizeof(names))) > 0;) {
		for (const struct dirent *entry = (void *)names; (const char *)entry < names + size;
		     entry = (const void *)((const char *)entry + entry->d_reclen)) {
			if (!strncmp(entry->d_name, prefix, strlen(prefix)))
				visit(folder, entry->d_name, data);
		}
	}
}

static void remove_if_unused(int folder, const char *name, void *kept)
{
	struct flock lock = { .l_type = F_WRLCK };
	int descriptor = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (descriptor < 0)
		return;
	if (!fcntl(descriptor, F_OFD_SETLK, &lock))
		unlinkat(folder, name, 0);
	else
		++*(int32_t *)kept;
	close(descriptor);
}

/* The more files are in use, the rarer the sweeps, so a fork pays for about one. */
void folder_sweep(int folder)
{
	if (add(&family->forks_until_sweep, -1) > 0)
		return;
	int32_t kept = 0;
	store(&family->forks_until_sweep, FORKS_PER_SWEEP);
	visit_names(folder, REGISTRY_PROGRAM_PREFIX, remove_if_unused, &kept);
	add(&family->forks_until_sweep, kept);
}

/* Identifies a socket until its recorder next accepts a connection, and so touches it. */
static uint64_t stamp_of(const struct stat *socket)
{
	return (socket->st_ino << 40) + socket->st_mtim.tv_sec * 1000000000ULL + socket->st_mtim.tv_nsec;
}

static bool is_hung(uint64_t stamp)
{
	for (size_t i = 0; i < RECORDER_LIMIT; i++) {
		if (peek(&family->hung[i]) == stamp)
			return true;
	}
	return false;
}

static void note_hung(uint64_t stamp)
{
	store(&family->hung[add(&family->hung_count, 1) % RECORDER_LIMIT], stamp);
}

struct handshake {
	struct registry_announcement announcement;
	struct pollfd recorders[RECORDER_LIMIT];
	uint64_t stamps[RECORDER_LIMIT];
	size_t count;
};

/* Announces the program at one socket, which must be `user`'s or root's. Returns false if it is dead. */
static bool greet(struct handshake *handshake, const char *start, const char *between, const char *end,
		  uid_t user)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat status;
	size_t length =
		(size_t)snprintf(address.sun_path, sizeof(address.sun_path), "%s%s%s", start, between, end);
	if (length >= sizeof(address.sun_path) || handshake->count == RECORDER_LIMIT ||
	    stat(address.sun_path, &status))
		return true;
	int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (connection < 0)
		return true;
	struct ucred peer;
	socklen_t size = sizeof(peer);
	bool is_connected = !connect(connection, (struct sockaddr *)&address, sizeof(address));
	bool is_dead = !is_connected && errno == ECONNREFUSED;
	if (is_connected && !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	    (!peer.uid || peer.uid == user) &&
	    send(connection, &handshake->announcement, sizeof(handshake->announcement), MSG_NOSIGNAL) > 0 &&
	    !is_hung(stamp_of(&status))) {
		handshake->stamps[handshake->count] = stamp_of(&status);
		handshake->recorders[handshake->count++] = (struct pollfd){ connection, POLLIN, 0 };
	} else {
		close(connection);
	}
	return !is_dead;
}

static void greet_or_remove(int folder, const char *name, void *handshake)
{
	if (!greet(handshake, file.folder, "/", name, geteuid()))
		unlinkat(folder, name, 0);
}

static int64_t now_in_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Hangs up on the recorders that have finished. True if one asks for more time. */
static bool take_answers(struct handshake *handshake)
{
	bool holds_on = false;
	for (size_t i = handshake->count; i--;) {
		char answer = 0;
		if (!handshake->recorders[i].revents)
			continue;
		if (recv(handshake->recorders[i].fd, &answer, 1, 0) == 1 && answer == REGISTRY_HOLD_ON) {
			holds_on = true;
			continue;
		}
		close(handshake->recorders[i].fd);
		handshake->recorders[i] = handshake->recorders[--handshake->count];
		handshake->stamps[i] = handshake->stamps[handshake->count];
	}
	return holds_on;
}

static void await_answers(struct handshake *handshake)
{
	int64_t now = now_in_ms();
	int64_t latest = now + REGISTRY_LONGEST_WAIT_MS;
	for (int64_t end = now + REGISTRY_WAIT_MS; handshake->count && now < end;) {
		int ready = poll(handshake->recorders, handshake->count, (int)(end - now));
		if (ready < 0 && errno != EINTR)
			break;
		now = now_in_ms();
		if (ready > 0 && take_answers(handshake))
			end = now + REGISTRY_WAIT_MS < latest ? now + REGISTRY_WAIT_MS : latest;
	}
	for (size_t i = 0; i < handshake->count; i++) {
		note_hung(handshake->stamps[i]);
		close(handshake->recorders[i].fd);
	}
}

static void count_unless_hung(int folder, const char *name, void *data)
{
	struct handshake *handshake = data;
	struct stat status;
	if (handshake->count < RECORDER_LIMIT && !fstatat(folder, name, &status, 0) &&
	    !is_hung(stamp_of(&status)))
		handshake->stamps[handshake->count++] = stamp_of(&status);
}

/* The recorders that do answer touch their sockets, and so do not stay on the list of hung ones. */
static void announce_without_sockets(int folder, struct handshake *handshake)
{
	visit_names(folder, REGISTRY_RECORDER_PREFIX, count_unless_hung, handshake);
	if (!handshake->count || announce_through_file(folder, handshake->count))
		return;
	for (size_t i = 0; i < handshake->count; i++)
		note_hung(handshake->stamps[i]);
}

bool folder_announce(enum registry_occasion occasion, uint32_t tid)
{
	struct handshake handshake = { .announcement = { REGISTRY_VERSION, occasion, "", tid } };
	memcpy(handshake.announcement.file, file.name, sizeof(file.name));
	int folder = folder_open(file.folder);
	if (folder < 0)
		return false;
	if (may_be_denied_sockets()) {
		announce_without_sockets(folder, &handshake);
		close(folder);
		return false;
	}
	visit_names(folder, REGISTRY_RECORDER_PREFIX, greet_or_remove, &handshake);
	close(folder);
	/* The hash is that of the start, as the environment may have changed since. */
	greet(&handshake, REGISTRY_PARENT "/sonde-0", strrchr(file.folder, '-'), REGISTRY_ROOT_SOCKET, 0);
	size_t greeted = handshake.count;
	await_answers(&handshake);
	return handshake.count < greeted;
}
