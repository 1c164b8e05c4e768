/* Loads the libraries that its arguments name. */
#include <dlfcn.h>

#include "scene.h"

static void *kept;

static void *load(const char *name)
{
	void *library = dlopen(name, RTLD_NOW);
	CHECK(library);
	return library;
}

static void *call(void *library, const char *name, long n, long factor)
{
	long (*work)(long) = dlsym(library, name);
	CHECK(work && work(n) == n * n * factor + n + 1000);
	return work;
}

static void load_and_call(void)
{
	void *library = load(arguments[0]);
	long (*pick)(long) = dlsym(library, "plugin_pick");
	call(library, "plugin_work", 1, 3);
	CHECK(!pick || pick(2) == 2004);
}

static void load_in_child(void)
{
	pid_t child = fork();
	if (child)
		await_child(child);
	load_and_call();
}

static void load_in_namespaces(void)
{
	load_and_call();
#ifdef LM_ID_NEWLM
	call(dlmopen(LM_ID_NEWLM, arguments[0], RTLD_NOW), "plugin_work", 2, 3);
#endif
}

/* The other library comes to lie where the probed one was, and is there when Sonde leaves. */
static void reuse(void)
{
	int reused = 0;
	for (long round = 0; round < 4; round++) {
		void *library = load(arguments[0]);
		void *address = call(library, "plugin_work", round, 3);
		if (kept)
			CHECK(!dlclose(kept));
		CHECK(!dlclose(library));
		library = load(arguments[1]);
		reused += call(library, "other_work", round, 5) == address;
		if (round == 3) {
			pause_at("between\n");
			call(library, "other_work", round, 5);
		}
		CHECK(!dlclose(library));
	}
	CHECK(reused);
}

static void load_early(void)
{
	kept = load(arguments[0]);
}

static void call_loaded(void)
{
	hit(3);
	call(kept, "plugin_work", 1, 3);
	pause_at("between\n");
	call(kept, "plugin_work", 2, 3);
}

static void churn(void)
{
	for (;; usleep(300)) {
		void *library = dlopen(arguments[0], RTLD_NOW);
		CHECK(library);
		usleep(300);
		dlclose(library);
	}
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "churn", churn, NULL },
		{ "load", load_and_call },
		{ "load_in_child", load_in_child },
		{ "load_in_namespaces", load_in_namespaces },
		{ "reuse", reuse },
		{ "loaded", call_loaded, load_early },
	};
	return play(scenes, argv);
}
