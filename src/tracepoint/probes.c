/*
 * The program's own callbacks.
 *
 * A thread counts itself in before it reads a list of probes, in one of two sets of visitors. Whoever has
 * unlinked a probe sends newcomers to the other set and waits for the first to empty, and then does the same
 * the other way round. Every thread that could have seen the probe has then left, however busy the event is.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unwind.h>

#include "tracepoint/library.h"

#define NAP_NS 50000
#define SEAT_COUNT (sizeof(((struct visitors *)0)->seats) / sizeof(void *))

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
struct __attribute__((may_alias)) visit {
	void *cleanup[4];
	struct visit *outer;
	struct visitors *among; /* NULL once it has left */
	uint32_t standing_in;	/* the pid in which it is counted as standing, or 0 */
	int saved_errno;
};

_Static_assert(sizeof(struct visit) <= sizeof(struct sonde_ticket), "the ticket's size is in the ABI");

static struct point *points;
static unsigned current_set;
static per_thread struct visit *innermost;
static per_thread bool forked_inside;

/* Giving up a seat is right at whatever step a signal handler leaves by longjmp(). Counting cannot be. */
static void count_in(struct visit *visit)
{
	unsigned first = thread_stripe(PROBE_STRIPES);
	unsigned set = peek(&current_set);
	for (unsigned stripe = first; stripe < first + PROBE_STRIPES; stripe++) {
		struct visitors *visitors = &process.inside[stripe % PROBE_STRIPES][set];
		store(&visit->among, visitors);
		for (size_t i = 0; i < SEAT_COUNT; i++) {
			if (!peek(&visitors->seats[i]) && swap_if(&visitors->seats[i], NULL, visit))
				return;
		}
	}
	uint32_t pid = WRITER_PID(thread_writer());
	add(&visit->among->standing, 1);
	store(&visit->standing_in, pid);
}

static void count_out(void *data)
{
	struct visit *visit = data;
	struct visitors *visitors = visit->among;
	uint32_t standing_in = visit->standing_in;
	store(&innermost, visit->outer);
	store(&visit->standing_in, 0);
	if (standing_in && standing_in == peek(&process.pid))
		add(&visitors->standing, -1);
	for (size_t i = 0; visitors && i < SEAT_COUNT; i++) {
		if (peek(&visitors->seats[i]) == visit)
			store(&visitors->seats[i], NULL);
	}
	if (forked_inside && !visit->outer) {
		store(&process.forker_is_inside, false);
		store(&forked_inside, false);
	}
	store(&visit->among, NULL);
}

struct sonde_probe *sonde_probes_enter(const struct sonde_event *event, struct sonde_ticket *ticket)
{
	struct visit *visit = (struct visit *)ticket;
	visit->outer = innermost;
	visit->among = NULL;
	visit->standing_in = 0;
	visit->saved_errno = errno;
	_pthread_cleanup_push((void *)visit->cleanup, count_out, visit);
	count_in(visit);
	store(&innermost, visit);
	struct sonde_probe *const *list = load(&event->probes);
	return list ? __atomic_load_n(list, __ATOMIC_SEQ_CST) : NULL;
}

void sonde_probes_leave(struct sonde_ticket *ticket)
{
	struct visit *visit = (struct visit *)ticket;
	if (!visit->among)
		return;
	count_out(visit);
	_pthread_cleanup_pop((void *)visit->cleanup, 0);
	errno = visit->saved_errno;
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

static bool has_anyone(const struct visitors *visitors)
{
	bool found = __atomic_load_n(&visitors->standing, __ATOMIC_SEQ_CST);
	for (size_t i = 0; i < SEAT_COUNT; i++)
		found |= __atomic_load_n(&visitors->seats[i], __ATOMIC_SEQ_CST) != NULL;
	return found;
}

static void await_those_inside(void)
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

/* The visits are not looked at: a jump that the C library did not notice may have left them on a dead stack.
 */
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
	await_those_inside();
	free(probe);
	pthread_setcancelstate(cancellation, NULL);
	errno = saved_errno;
	return 0;
}
