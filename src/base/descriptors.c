#include "base/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>

bool descriptors_note(descriptor_list *inherited)
{
	int spare;
	while ((spare = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && spare <= STDERR_FILENO)
		continue;
	scoped_close_at(&spare);

	DIR *folder = opendir("/proc/self/fd");
	if (!folder)
		return false;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		int descriptor = (int)strtol(entry->d_name, NULL, 10);
		if (descriptor > STDERR_FILENO && descriptor != dirfd(folder))
			vec_push(inherited, descriptor);
	}
	closedir(folder);
	return true;
}

void descriptors_let_go(const descriptor_list *inherited)
{
	scoped_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	vec_for_each(descriptor, inherited)
		close(*descriptor);
}

void descriptors_raise_limit(void)
{
	struct rlimit limit;
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

size_t descriptors_share(size_t most)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) ? most : MIN(limit.rlim_cur / 8, most);
}
