#include "base/stray_signal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static _Atomic int writing_end = -1;

int stray_signals_open(void)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return -1;
	writing_end = ends[1];
	return ends[0];
}

bool stray_signal_keep(const siginfo_t *info)
{
	if (writing_end < 0 || info->si_code > 0 || info->si_code == SI_TIMER || info->si_pid == getpid())
		return false;
	int saved = errno;
	/* The pipe holds 512 signals. Further ones are dropped, since a handler cannot wait for room. */
	__attribute__((unused)) ssize_t written = write(writing_end, info, sizeof(*info));
	errno = saved;
	return true;
}
