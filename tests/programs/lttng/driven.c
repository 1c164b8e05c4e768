/* driven PROVIDER: obeys a word on each line, and answers whether shop:order_placed is on. */
#define TRACEPOINT_DEFINE
#define TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "shop.h"

static const char *path;
static void *provider;
static int count;

static void load(void)
{
	provider = dlopen(path, RTLD_NOW);
	if (!provider)
		abort();
}

static void unload(void)
{
	if (dlclose(provider) || dlopen(path, RTLD_NOW | RTLD_NOLOAD))
		abort();
}

__attribute__((noinline)) void fire(void)
{
	tracepoint(shop, order_placed, ++count, "tea");
}

/* The second is too long for a probe's event. */
static void fire_long(void)
{
	static char text[40001];
	memset(text, 'x', sizeof(text) - 1);
	tracepoint(shop, order_paid, 1, text + 20000);
	tracepoint(shop, order_paid, 2, text);
}

static void fire_floats(void)
{
	static const float reals[] = {
		0.0F, -0.0F, 0x1p-149F, 0x1.8p-127F, FLT_MIN, -FLT_MAX, 0.1F, INFINITY
	};
	for (size_t i = 0; i < sizeof(reals) / sizeof(*reals); i++)
		tracepoint(shop, numbers, 0, reals[i]);
}

/* The child's destructors take the library's locks. If it hangs there, it has every signal blocked. */
static void fork_once(void)
{
	int status;
	pid_t child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		exit(0);
	}
	alarm(30);
	if (waitpid(child, &status, 0) != child || status)
		abort();
	alarm(0);
}

static void reload(void)
{
	unload();
	load();
}

static void *repeat(void *work)
{
	for (;; usleep(200))
		((void (*)(void))work)();
}

static void start(void (*work)(void))
{
	pthread_create(&(pthread_t){ 0 }, NULL, repeat, (void *)work);
}

static void *fire_for_ever(void *unused)
{
	for (;;)
		fire();
	return unused;
}

static void fork_beside_hits(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, fire_for_ever, NULL);
	for (int i = 0; i < 20; i++)
		fork_once();
}

static void keep_reloading(void)
{
	start(fire);
	start(reload);
}

static void keep_forking(void)
{
	start(fork_once);
}

/* The child, which has none of the library's threads, obeys from here on. */
static void become_child(void)
{
	int status;
	pid_t child = fork();
	if (child)
		_exit(waitpid(child, &status, 0) != child || status);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *word;
		void (*work)(void);
	} commands[] = { { "load", load },
			 { "unload", unload },
			 { "fire", fire },
			 { "long", fire_long },
			 { "floats", fire_floats },
			 { "reloading", keep_reloading },
			 { "forking", keep_forking },
			 { "child", become_child },
			 { "forks", fork_beside_hits } };
	path = argv[argc - 1];
	for (char word[32]; scanf("%31s", word) == 1;) {
		for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
			if (!strcmp(word, commands[i].word))
				commands[i].work();
		}
		/* A child would write out its copy of a buffered answer. */
		const char *answer = tracepoint_enabled(shop, order_placed) ? "on\n" : "off\n";
		if (write(STDOUT_FILENO, answer, strlen(answer)) < 0)
			abort();
	}
	_exit(0);
}
