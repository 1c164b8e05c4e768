/* Answers the programs that announce themselves by file, as they may make no socket: see model/registry.h. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/file.h"
#include "session/programs/state.h"

static void answer_file(struct programs *programs, const struct listener *listener, const char *name)
{
	const char *suffix = strrchr(name, '.');
	if (!suffix || strcmp(suffix, REGISTRY_ANNOUNCEMENT_SUFFIX) != 0)
		return;
	struct stat status;
	scoped_close int announcement = openat(
		listener->folder, name, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	/* A program that gave up has removed the file. Its forks wait again once the socket is touched. */
	bool gave_up = announcement < 0 && errno == ENOENT;
	if (!gave_up &&
	    (fstat(announcement, &status) || !S_ISREG(status.st_mode) || status.st_uid != listener->user))
		return;
	scoped_free char *registry = xstrndup(name, (size_t)(suffix - name));
	size_t known_before = programs->known.count;
	struct linked_program *program = programs_open(programs, listener->user, registry, 0);
	if (program && programs->known.count > known_before)
		program->was_running = gave_up;
	if (program)
		program_apply_if_changed(programs, program);
	listener_touch(listener);
	pid_t pid;
	if (!gave_up)
		file_write_all(announcement, &(char){ REGISTRY_GO }, 1);
	else if (!program && sscanf(name, REGISTRY_PROGRAM_PREFIX "%9d", &pid) == 1)
		programs_report_if_missed(programs, listener->user, pid);
}

void programs_answer_files(struct programs *programs, const struct listener *listener)
{
	_Alignas(struct inotify_event) char events[4096];
	ssize_t size = listener->inotify < 0 ? 0 : read(listener->inotify, events, sizeof(events));
	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(events + at);
		if (event->len)
			answer_file(programs, listener, event->name);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}
