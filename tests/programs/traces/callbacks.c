/*
 * Hands addresses to take(), each with the name that it should be shown with, or "-" for none. The arguments
 * say what to do. With -DPLUGIN=NAME, it is a library with a function of that name, and a variable NAME_data.
 */
#ifdef PLUGIN
#define JOINED(name, suffix) name##suffix
#define DATA_OF(name) JOINED(name, _data)

int DATA_OF(PLUGIN) = 1;

int PLUGIN(int n)
{
	return n + DATA_OF(PLUGIN);
}
#else
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef OWN
#define OWN on_done
#endif
#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)

#ifdef LINKED
#include <sonde/tracepoint.h>
SONDE_EVENT(app, take, SONDE_LEVEL_INFO, SONDE_ARGS(const void *, at, const char *, right),
	    SONDE_HEX(SONDE_INTEGER(unsigned long, at, (unsigned long)at)), SONDE_STRING(right, right));
#endif

static int data;
static jmp_buf landing;

__attribute__((noipa)) static int OWN(int n)
{
	return 3 * n + data;
}

__attribute__((noipa)) static void take(const void *at, const char *right)
{
#ifdef LINKED
	sonde_trace(app, take, at, right);
#endif
	__asm__ volatile("nop; nop; nop; nop; nop" : : "r"(at), "r"(right));
}

static void own(void)
{
	take(OWN, NAME_OF(OWN));
	take((char *)OWN + 2, NAME_OF(OWN) "+0x2");
	take(dlsym(RTLD_DEFAULT, "qsort"), "qsort");
	take(&data, "data");
	take((char *)&landing + 8, "landing+0x8");
	take(NULL, "-");
}

/* Afterwards, other memory lies where the function or variable was. */
static void visit(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW);
	char *function = dlsym(library, name);
	take(function, name);
	dlclose(library);
	char *page = function - (size_t)function % 4096;
	if (mmap(page, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != page)
		abort();
	take(function, "-");
	munmap(page, 1);
}

/* Puts another library in the place of the one that `old` points into. */
__attribute__((noipa)) static void *replace(const void *old, void *library, char **path_and_name)
{
	dlclose(library);
	void *new = dlsym(dlopen(path_and_name[0], RTLD_NOW), path_and_name[1]);
	if (new != old)
		abort();
	return new;
}

__attribute__((noipa)) static int inner(int n)
{
	if (n == 2)
		longjmp(landing, 1);
	return getppid() > 0 ? n : -1;
}

__attribute__((noipa)) static int outer(int n)
{
	return setjmp(landing) ? -1 : inner(n) + 10;
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (int n = 0; n < 4; n++)
		outer(n);
	usleep(1000);
	return unused;
}

int main(int count, char **words)
{
	pthread_t thread;
	for (int i = 1; i < count; i++) {
		if (!strcmp(words[i], "own")) {
			own();
		} else if (!strcmp(words[i], "visit")) {
			visit(words[i + 1], words[i + 2]);
			i += 2;
		} else if (!strcmp(words[i], "replace")) {
			void *library = dlopen(words[i + 1], RTLD_NOW);
			replace(dlsym(library, words[i + 2]), library, words + i + 3);
			i += 4;
		} else if (!strcmp(words[i], "fork") && fork()) {
			return wait(NULL) < 0;
		} else if (!strcmp(words[i], "exec")) {
			execv(words[i + 1], words + i + 1);
		} else if (!strcmp(words[i], "work")) {
			pthread_create(&thread, NULL, work, NULL);
			pthread_join(thread, NULL);
		}
	}
}
#endif
