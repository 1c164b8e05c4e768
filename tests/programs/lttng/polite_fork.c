/* For each line, prepares LTTng-UST for a fork in a way that its file does not show, forks, and answers. */
#include <assert.h>
#include <dlfcn.h>
#include <lttng/tracef.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void take_step(const char *name, sigset_t *mask)
{
	((void (*)(sigset_t *))dlsym(dlopen(NULL, RTLD_NOW), name))(mask);
}

int main(void)
{
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		sigset_t mask;
		take_step("lttng_ust_before_fork", &mask);
		pid_t child = fork();
		if (!child)
			_exit(0);
		take_step("lttng_ust_after_fork_parent", &mask);
		assert(waitpid(child, NULL, 0) == child);
		lttng_ust_tracef("forked");
		puts("forked");
		fflush(stdout);
	}
	return 0;
}
