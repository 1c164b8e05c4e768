/*
 * The list of registered events, and what happens to it at the start and at a fork.
 *
 * Nothing is locked before a fork, as that could deadlock with a signal handler or with the program's own
 * fork handlers. So a child may find another thread's change half made. Each change therefore takes effect
 * with one store, and the child puts the rest right.
 */
#include <dlfcn.h>
#include <errno.h>
#include <sys/auxv.h>

#include "tracepoint/library.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static void *first_event;
static bool has_started;
static bool watches_forks;
static bool is_changing;
static per_thread volatile bool has_lock;

static void announce(enum registry_occasion occasion)
{
	folder_announce(occasion, 0);
	slots_prepare();
}

static void after_fork_in_child(void)
{
	int saved_errno = errno;
	int cancellation;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	process_after_fork();
	outer_ids_after_fork();
	probes_after_fork();
	scratch_after_fork();
	/* A signal handler that forks returns to what it interrupted, which needs the old file. */
	if (!hits_under_way && events_lock()) {
		bool has_file = file_replace();
		events_unlock();
		if (has_file)
			announce(REGISTRY_FORKED);
	}
	pthread_setcancelstate(cancellation, NULL);
	errno = saved_errno;
}

static void begin(void)
{
	process_init();
	watches_forks = !pthread_atfork(NULL, NULL, after_fork_in_child);
}

static void mend_list(void)
{
	for (void **link = &first_event; *link;) {
		struct sonde_event *event = *link;
		event->library[EVENT_LINK] = link;
		event_refresh(event);
		link = &event->library[EVENT_NEXT];
	}
}

bool events_lock(void)
{
	if (has_lock)
		return false;
	has_lock = true;
	pthread_once(&once, begin);
	pthread_mutex_lock(&process.events_lock);
	if (__atomic_exchange_n(&is_changing, true, __ATOMIC_SEQ_CST))
		mend_list();
	return true;
}

void events_unlock(void)
{
	store(&is_changing, false);
	pthread_mutex_unlock(&process.events_lock);
	has_lock = false;
}

struct sonde_event *events_first(void)
{
	return first_event;
}

void event_refresh(struct sonde_event *event)
{
	static const uint32_t always = 1;
	const struct kind *kind = event->library[EVENT_KIND];
	bool is_registered = event->library[EVENT_LINK];
	const uint32_t *switches =
		is_registered && kind && kind->shared ? &kind->shared->switches : &event->zero;
	struct sonde_probe *const *probes = is_registered ? probes_of(event) : NULL;
	store(&event->switches, switches);
	store(&event->probes, probes);
	store(&event->gate, probes ? &always : switches);
}

static void count_user(struct kind *kind, int change)
{
	if (!kind)
		return;
	kind->own->users += (uint32_t)change;
	if (kind->shared && process.file_state == FILE_OWN)
		store(&kind->shared->users, kind->own->users);
}

static void link_event(struct sonde_event *event)
{
	struct sonde_event *next = first_event;
	event->library[EVENT_NEXT] = next;
	store(&first_event, event);
	store(&event->library[EVENT_LINK], &first_event);
	if (next)
		next->library[EVENT_LINK] = &event->library[EVENT_NEXT];
}

static void unlink_event(struct sonde_event *event)
{
	struct sonde_event *next = event->library[EVENT_NEXT];
	void **link = event->library[EVENT_LINK];
	event->library[EVENT_LINK] = NULL;
	store(link, next);
	if (next)
		next->library[EVENT_LINK] = link;
}

/* An event of a later ABI passes too, so that it is listed, and counted only once as left out. */
static bool is_usable(const struct sonde_event *event)
{
	return event && event->abi && event->provider && event->name;
}

/* True if the registry has a new entry, or has had to leave one out. */
static bool register_event(struct sonde_event *event)
{
	struct kind *kind = kind_of(event);
	bool is_new = !kind || !kind->shared;
	count_user(kind, 1);
	if (kind && is_new)
		file_add(kind);
	if (file.header && (!kind || (!kind->shared && !kind->is_left_out)))
		add(&file.header->left_out, 1);
	if (kind)
		kind->is_left_out = !kind->shared;
	store(&event->library[EVENT_KIND], kind);
	link_event(event);
	event_refresh(event);
	return is_new;
}

/*
 * A static copy of the library must stay loaded, as the shared one does: each new copy would make another
 * registry. It cannot let go of its own, since exit() runs the same destructors while threads still fire.
 */
static void stay_loaded(void)
{
	Dl_info own;
	Dl_info program;
	if (!dladdr(&once, &own) || !dladdr((void *)getauxval(AT_PHDR), &program) ||
	    own.dli_fbase == program.dli_fbase)
		return;
	/* Naming dlopen() would make the linker warn of every static executable. */
	void *(*open_library)(const char *, int) = dlsym(RTLD_DEFAULT, "dlopen");
	if (!open_library || !open_library(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
		dlerror();
}

/* Call this with the events locked. It unlocks them. */
static void register_all(struct sonde_event *const *events, size_t count)
{
	bool is_first = !has_started;
	has_started = true;
	if (is_first && watches_forks)
		file_create();
	bool has_news = is_first;
	for (size_t i = 0; i < count; i++) {
		if (is_usable(events[i]) && !events[i]->library[EVENT_LINK])
			has_news |= register_event(events[i]);
	}
	events_unlock();
	if (is_first)
		stay_loaded();
	if (has_news && peek(&process.file_state) == FILE_OWN && (is_first || !is_sandboxed_at_load()))
		announce(is_first ? REGISTRY_STARTED : REGISTRY_GREW);
}

void sonde_register_events(struct sonde_event *const *events, size_t count)
{
	int saved_errno = errno;
	int cancellation;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	if (events_lock())
		register_all(events, count);
	pthread_setcancelstate(cancellation, NULL);
	errno = saved_errno;
}

void sonde_unregister_events(struct sonde_event *const *events, size_t count)
{
	/* Only a signal handler that calls exit() is refused, and nothing is unloaded then. */
	if (!events_lock())
		return;
	for (size_t i = 0; i < count; i++) {
		if (!is_usable(events[i]) || !events[i]->library[EVENT_LINK])
			continue;
		unlink_event(events[i]);
		event_refresh(events[i]);
		count_user(events[i]->library[EVENT_KIND], -1);
	}
	events_unlock();
}
