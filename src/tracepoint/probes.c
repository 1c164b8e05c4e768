/*
 * The program's own callbacks. sonde_detach() must not return while a thread is in the callback, and a hit
 * may take no lock, so this works like sleepable RCU. A thread joins one of two sets of readers before it
 * reads a list of probes. The detacher sends newcomers to the other set and waits for the first to empty, and
 * then does the same the other way round. Every thread that could have seen the probe has then left.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unwind.h>

#include "tracepoint/library.h"

#define NAP_NS 50000
#define SECTION_COUNT (sizeof(((struct readers *)0)->sections) / sizeof(void *))

/* The probes for one name and signature. Never freed, as events point to it. */
struct point {
	struct point *next;
	struct sonde_probe *first;
	char *signature; /* NULL for markers */
	char name[];
};

struct attachment {
	struct sonde_probe probe;
	struct point *point;
};

/* What a struct sonde_ticket holds. */
struct __attribute__((may_alias)) read_section {
	void *cleanup[4];
	struct read_section *outer;
	struct readers *among; /* NULL once it has left */
	uint32_t overflow_pid; /* the pid in which it counts in `overflow`, or 0 */
	int saved_errno;
};

_Static_assert(sizeof(struct read_section) <= sizeof(struct sonde_ticket), "the ticket's size is in the ABI");

static struct point *points;
static unsigned current_set;
static per_thread struct read_section *innermost;
static per_thread bool forked_inside;

/* A place can be freed rightly wherever a signal handler leaves by longjmp(). A count cannot. */
static void count_in(struct read_section *section)
{
	unsigned first = thread_stripe(PROBE_STRIPES);
	unsigned set = peek(&current_set);
	for (unsigned stripe = first; stripe < first + PROBE_STRIPES; stripe++) {
		struct readers *readers = &process.inside[stripe % PROBE_STRIPES][set];
		store(&section->among, readers);
		for (size_t i = 0; i < SECTION_COUNT; i++) {
			if (!peek(&readers->sections[i]) && swap_if(&readers->sections[i], NULL, section))
				return;
		}
	}
	uint32_t pid = WRITER_PID(thread_writer());
	add(&section->among->overflow, 1);
	store(&section->overflow_pid, pid);
}

static void count_out(void *data)
{
	struct read_section *section = data;
	struct readers *readers = section->among;
	uint32_t overflow_pid = section->overflow_pid;
	store(&innermost, section->outer);
	store(&section->overflow_pid, 0);
	if (overflow_pid && overflow_pid == peek(&process.pid))
		add(&readers->overflow, -1);
	for (size_t i = 0; readers && i < SECTION_COUNT; i++) {
		if (peek(&readers->sections[i]) == section)
			store(&readers->sections[i], NULL);
	}
	if (forked_inside && !section->outer) {
		store(&process.forker_is_inside, false);
		store(&forked_inside, false);
	}
	store(&section->among, NULL);
}

struct sonde_probe *sonde_probes_enter(const struct sonde_event *event, struct sonde_ticket *ticket)
{
	struct read_section *section = (struct read_section *)ticket;
	section->outer = innermost;
	section->among = NULL;
	section->overflow_pid = 0;
	section->saved_errno = errno;
	_pthread_cleanup_push((void *)section->cleanup, count_out, section);
	count_in(section);
	store(&innermost, section);
	struct sonde_probe *const *list = load(&event->probes);
	return list ? __atomic_load_n(list, __ATOMIC_SEQ_CST) : NULL;
}

void sonde_probes_leave(struct sonde_ticket *ticket)
{
	struct read_section *section = (struct read_section *)ticket;
	if (!section->among)
		return;
	count_out(section);
	_pthread_cleanup_pop((void *)section->cleanup, 0);
	errno = section->saved_errno;
}

/*
 * Stands in for -fexceptions, which would make the library need libgcc. A thread that is cancelled has its
 * clean-up handlers run anyway.
 */
__attribute__((used)) static _Unwind_Reason_Code leave_on_throw(int version, _Unwind_Action actions)
{
	(void)version;
	if ((actions & _UA_CLEANUP_PHASE) && !(actions & _UA_FORCE_UNWIND))
		sonde_probes_leave((struct sonde_ticket *)innermost);
	return _URC_CONTINUE_UNWIND;
}

__attribute__((noinline)) static void call_marker_probe(const struct sonde_probe *probe, const char *format,
							va_list arguments)
{
	__asm__(".cfi_personality 0x1b, leave_on_throw"); /* 0x1b: a 4-byte offset from here */
	va_list list;
	va_copy(list, arguments);
	((sonde_marker_callback *)probe->callback)(probe->data, format, list);
	va_end(list);
}

void probes_call_marker(const struct sonde_event *event, const char *format, va_list arguments)
{
	int saved_errno = errno;
	SONDE_EACH_PROBE(probe, event) {
		call_marker_probe(probe, format, arguments);
		errno = saved_errno;
	}
}

static bool has_anyone(const struct readers *readers)
{
	bool found = __atomic_load_n(&readers->overflow, __ATOMIC_SEQ_CST);
	for (size_t i = 0; i < SECTION_COUNT; i++)
		found |= __atomic_load_n(&readers->sections[i], __ATOMIC_SEQ_CST) != NULL;
	return found;
}

static void wait_for_readers(void)
{
	pthread_mutex_lock(&process.detaching);
	while (load(&process.forker_is_inside))
		nanosleep(&(struct timespec){ 0, NAP_NS }, NULL);
	for (int round = 0; round < 2; round++) {
		unsigned set = __atomic_fetch_xor(&current_set, 1, __ATOMIC_SEQ_CST);
		for (size_t i = 0; i < PROBE_STRIPES; i++) {
			while (has_anyone(&process.inside[i][set]))
				nanosleep(&(struct timespec){ 0, NAP_NS }, NULL);
		}
	}
	pthread_mutex_unlock(&process.detaching);
}

/* The sections are not read: a jump that the C library missed may have left them on a dead stack. */
void probes_after_fork(void)
{
	process.forker_is_inside = forked_inside = innermost;
}

static bool is_called(const struct sonde_event *event, const char *name)
{
	size_t length = strlen(event->provider);
	return !strncmp(name, event->provider, length) && name[length] == ':' &&
	       !strcmp(name + length + 1, event->name);
}

static bool are_same(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static bool accepts(const struct sonde_event *event, const char *signature)
{
	if (event->abi != SONDE_TRACEPOINT_ABI)
		return false;
	return event->format ? !signature : signature && are_same(event->signature, signature);
}

struct sonde_probe *const *probes_of(const struct sonde_event *event)
{
	for (struct point *point = points; point; point = point->next) {
		if (point->first && is_called(event, point->name) && accepts(event, point->signature))
			return &point->first;
	}
	return NULL;
}

static void refresh_events(const char *name)
{
	for (struct sonde_event *event = events_first(); event; event = event->library[EVENT_NEXT]) {
		if (is_called(event, name))
			event_refresh(event);
	}
}

static bool is_refused(const char *name, const char *signature)
{
	bool is_known = false;
	for (struct sonde_event *event = events_first(); event; event = event->library[EVENT_NEXT]) {
		if (!is_called(event, name))
			continue;
		if (accepts(event, signature))
			return false;
		is_known = true;
	}
	return is_known;
}

static struct point *point_for(const char *name, const char *signature)
{
	for (struct point *point = points; point; point = point->next) {
		if (!strcmp(point->name, name) && are_same(point->signature, signature))
			return point;
	}
	struct point *point =
		calloc(1, sizeof(*point) + strlen(name) + (signature ? strlen(signature) : 0) + 2);
	if (!point)
		return NULL;
	char *end = stpcpy(point->name, name);
	point->signature = signature ? strcpy(end + 1, signature) : NULL;
	point->next = points;
	store(&points, point);
	return point;
}

/* The pointer that points to the probe; for NULL, that is the end of the list. */
static struct sonde_probe **link_to(struct point *point, const struct sonde_probe *probe)
{
	struct sonde_probe **link = &point->first;
	while (*link != probe)
		link = &(*link)->next;
	return link;
}

static struct sonde_probe *attach(const char *name, const char *signature, void (*callback)(void), void *data)
{
	if (!name || !strchr(name, ':') || !callback) {
		errno = EINVAL;
		return NULL;
	}
	if (!events_lock()) {
		errno = EDEADLK;
		return NULL;
	}
	bool refused = is_refused(name, signature);
	struct point *point = refused ? NULL : point_for(name, signature);
	struct attachment *attachment = point ? malloc(sizeof(*attachment)) : NULL;
	if (attachment) {
		*attachment = (struct attachment){ { NULL, callback, data }, point };
		store(link_to(point, NULL), &attachment->probe);
		refresh_events(name);
	}
	events_unlock();
	if (attachment)
		return &attachment->probe;
	errno = refused ? EPROTOTYPE : ENOMEM;
	return NULL;
}

struct sonde_probe *sonde_attach_callback(const char *name, const char *signature, void (*callback)(void),
					  void *data)
{
	return attach(signature ? name : NULL, signature, callback, data);
}

struct sonde_probe *sonde_attach_marker(const char *name, sonde_marker_callback *callback, void *data)
{
	return attach(name, NULL, (void (*)(void))callback, data);
}

int sonde_detach(struct sonde_probe *probe)
{
	if (!probe)
		return 0;
	if (innermost || !events_lock())
		return EDEADLK;
	int saved_errno = errno;
	int cancellation;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	struct point *point = ((struct attachment *)probe)->point;
	store(link_to(point, probe), probe->next);
	refresh_events(point->name);
	events_unlock();
	wait_for_readers();
	free(probe);
	pthread_setcancelstate(cancellation, NULL);
	errno = saved_errno;
	return 0;
}
