/* Does not link libsonde, which comes with the plugin. Fires before, in and after another thread. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void (*plugin_fire)(int number);

static void *fire(void *unused)
{
	plugin_fire(1);
	return unused;
}

int main(int count, char **arguments)
{
	void *plugin = dlopen(arguments[count - 1], RTLD_NOW);
	if (!plugin) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	plugin_fire = dlsym(plugin, "plugin_fire");
	plugin_fire(0);
	pthread_t thread;
	if (pthread_create(&thread, NULL, fire, NULL) || pthread_join(thread, NULL))
		return 1;
	plugin_fire(2);
	return 0;
}
