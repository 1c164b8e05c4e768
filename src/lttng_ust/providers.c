/* Registers providers' events, and links them to the sites that have dynamic linkage. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/lock.h"
#include "sonde-lttng/abi.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sonde_lttng_provider *providers;
static struct sonde_lttng_site *waiting_sites;

/* The lock's holder is not in a forked child, which needs the lock to exit. Each change is one store. */
static void free_lock(void)
{
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, free_lock);
}

/* Takes the loader's lock, so ours must not be held. */
static void keep_loaded(const struct sonde_lttng_provider *provider)
{
	int saved_errno = errno;
	Dl_info object;
	if (dladdr(provider, &object) && !dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
		dlerror();
	errno = saved_errno;
}

static void register_events(struct sonde_lttng_provider *provider)
{
	size_t count = 0;
	for (const struct sonde_lttng_probe *probe = provider->probes; probe; probe = probe->next)
		count++;
	provider->events = count ? calloc(count, sizeof(*provider->events)) : NULL;
	if (!provider->events)
		return;
	for (struct sonde_lttng_probe *probe = provider->probes; probe; probe = probe->next) {
		/* The compiler could not count the fields of another provider's class. */
		struct sonde_event *event = &probe->event;
		for (event->field_count = 0; event->fields[event->field_count].name;)
			event->field_count++;
		provider->events[provider->count++] = event;
	}
	sonde_register_events(provider->events, provider->count);
}

/* Adds the provider to the list, and returns whether any site was waiting for it. */
static bool list_provider(struct sonde_lttng_provider *provider)
{
	bool has_sites = false;
	scoped_lock(&lock);
	provider->next = providers;
	__atomic_store_n(&providers, provider, __ATOMIC_RELEASE);
	for (struct sonde_lttng_site **site = &waiting_sites; *site;) {
		if (sonde_lttng_link(*site, provider)) {
			*site = (*site)->next;
			has_sites = true;
		} else {
			site = &(*site)->next;
		}
	}
	return has_sites;
}

/* Nothing of a later layout can be read, so one event that libsonde cannot use stands for it all. */
static void report_newer_abi(void)
{
	static struct sonde_event unknown = { &unknown.zero, &unknown.zero, .abi = UINT32_MAX, .provider = "",
					      .name = "" };
	sonde_register_events(&(struct sonde_event *){ &unknown }, 1);
}

void sonde_lttng_add_provider(struct sonde_lttng_provider *provider)
{
	if (provider->abi != SONDE_LTTNG_ABI) {
		report_newer_abi();
		return;
	}
	register_events(provider);
	if (list_provider(provider))
		keep_loaded(provider);
}

void sonde_lttng_remove_provider(struct sonde_lttng_provider *provider)
{
	if (provider->abi != SONDE_LTTNG_ABI)
		return;
	sonde_unregister_events(provider->events, provider->count);
	free(provider->events);
	provider->events = NULL;
	provider->count = 0;
	scoped_lock(&lock);
	struct sonde_lttng_provider **link = &providers;
	while (*link && *link != provider)
		link = &(*link)->next;
	if (*link)
		*link = provider->next;
}

/* Returns the provider that the site was linked to, or NULL if it has to wait for one. */
static struct sonde_lttng_provider *link_site(struct sonde_lttng_site *site)
{
	scoped_lock(&lock);
	for (struct sonde_lttng_provider *provider = providers; provider; provider = provider->next) {
		if (sonde_lttng_link(site, provider))
			return provider;
	}
	/* Two objects that define one site share it. */
	struct sonde_lttng_site **link = &waiting_sites;
	while (*link && *link != site)
		link = &(*link)->next;
	if (!*link) {
		site->next = NULL;
		__atomic_store_n(link, site, __ATOMIC_RELEASE);
	}
	return NULL;
}

void sonde_lttng_add_site(struct sonde_lttng_site *site)
{
	if (site->abi != SONDE_LTTNG_ABI) {
		report_newer_abi();
		return;
	}
	struct sonde_lttng_provider *provider = link_site(site);
	if (provider)
		keep_loaded(provider);
}

void sonde_lttng_remove_site(struct sonde_lttng_site *site)
{
	scoped_lock(&lock);
	struct sonde_lttng_site **link = &waiting_sites;
	while (*link && *link != site)
		link = &(*link)->next;
	if (*link)
		*link = site->next;
}
