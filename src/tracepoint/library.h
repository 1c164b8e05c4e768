/*
 * What libsonde's files offer each other.
 *
 * This code runs in other people's programs. It never prints, aborts or waits without a bound; what fails
 * leaves events off, or counts them as lost. A hit takes no lock and does not allocate from the heap.
 */
#pragma once

#include <pthread.h>
#include <sonde/tracepoint-abi.h>
#include <sys/types.h>

#include "model/registry.h"
#include "runtime/atomic.h"
#include "runtime/ring.h"
#include "tracepoint/format.h"
#include "tracepoint/quick.h"

/*
 * The C library calls such a handler when its thread is cancelled or exits, and glibc also when longjmp()
 * leaves its frame. The cleanup attribute alone would miss these in C, unless the program had -fexceptions.
 * Both glibc and musl export these; only musl declares them.
 */
#ifdef __GLIBC__
void _pthread_cleanup_push(void *buffer, void (*handler)(void *), void *data);
void _pthread_cleanup_pop(void *buffer, int executes);
#define JUMPS_CLEAN_UP true
#else
#define JUMPS_CLEAN_UP false
#endif

#pragma GCC visibility push(hidden)

/*
 * In glibc, the other models of thread-local storage may call malloc(), which a signal handler must not. musl
 * allocates in dlopen(), and refuses a library that uses this model. A thread-local then has no fixed offset.
 */
#ifdef __GLIBC__
#define per_thread __thread __attribute__((tls_model("initial-exec")))
#define HAS_STATIC_TLS true
#else
#define per_thread __thread
#define HAS_STATIC_TLS false
#endif
#define peek(place) __atomic_load_n(place, __ATOMIC_RELAXED)

/*
 * aggregate.c: how the usual hit of a kind is counted, while one slot's generation and binding last. It is a
 * private copy, since the slot's own may be read only by a hit that counts itself among its writers.
 */
struct counting {
	uint32_t version; /* odd while the rest changes */
	uint32_t generation;
	uint64_t owner; /* WRITER(pid, the slot's number), since a child's generations start again */
	uint64_t binding;
	struct registry_aggregate aggregate;
	/* The rest follows from that. */
	struct quick_form form;
	uint32_t size; /* of a row, without bytes */
	struct counted_number {
		uint16_t offset; /* of its field, or UINT16_MAX if that varies */
		uint8_t size;
		bool is_signed;
		uint8_t at;	   /* among the row's words */
		uint8_t bucket_at; /* or 0 */
	} numbers[2 * ROW_VALUE_LIMIT];
};

/* kind.c: all the events that are described alike. A kind is never freed, so a hit may outlast its event. */
struct kind {
	struct kind *next; /* in its bucket */
	struct registry_entry
		*own; /* a private copy, which nobody else can spoil; `users` is kept here too */
	struct registry_entry *shared; /* the entry in the registry; NULL if that had no room */
	struct argument *arguments;    /* a marker's */
	struct counting counting;
	bool is_left_out; /* it had no room, and has been counted in `left_out` */
};

/* Finds the event's kind, or makes it. NULL for a description that makes no sense, or with no memory. */
struct kind *kind_of(const struct sonde_event *event);
void kinds_visit(void (*visit)(struct kind *kind, void *data), void *data);

static inline const struct registry_field *kind_fields(const struct kind *kind)
{
	return (const void *)((const char *)kind->own + kind->own->fields);
}

/* What struct sonde_event's `library` holds. */
enum {
	EVENT_KIND,
	EVENT_NEXT,
	EVENT_LINK, /* the pointer that points to it; NULL unless it is registered */
};

/* file.c: the registry. What changes it is called with the events locked. */
struct file {
	struct registry_header *header; /* NULL if there is none */
	uint64_t channel_room;
	char folder[REGISTRY_FOLDER_SIZE];
	char name[sizeof(((struct registry_announcement *)0)->file)];
};

extern struct file file;

enum file_state {
	FILE_UNDECIDED, /* just after a fork */
	FILE_CHANGING,
	FILE_OWN,
	FILE_INHERITED, /* it is an ancestor's, which alone may add entries */
};

void file_create(void);
/* Gives a forked child a file of its own, with the header at the same address. */
bool file_replace(void);
/* Sets kind->shared, if there is room. */
void file_add(struct kind *kind);
/* These two are safe in a signal handler, but not in a sandbox. The first gives a descriptor, or -1. */
int file_open(void);
bool file_allocate(uint64_t offset, uint64_t size);

/* mappings.c: the mappings of the slots. */
struct slot_mapping {
	char *start;	 /* the slot's ops, which its channel follows */
	uint64_t length; /* how much of the channel is mapped */
	unsigned slot;
};

/* Maps the start of each slot of a new file. */
bool mappings_map(int descriptor, struct slot_mapping fresh[REGISTRY_SLOTS]);
void mappings_unmap(struct slot_mapping fresh[REGISTRY_SLOTS]);
/* Puts those in the place of all earlier ones, which no thread may be using. */
void mappings_adopt(const struct slot_mapping fresh[REGISTRY_SLOTS]);
const struct slot_mapping *mapping_of(unsigned slot);
/* Returns the slot's mapping, widened to that length if it can be. Safe in a signal handler. */
const struct slot_mapping *mapping_widen(unsigned slot, uint64_t length);

/* sandbox.c: whether a seccomp filter that the program added since it started may punish our system calls. */
/* Gives the number of filters at the start, or UINT32_MAX. */
uint32_t sandbox_init(void);
/* Opens no file, and so cannot always tell. In doubt, it is true. */
bool may_be_sandboxed(void);
/* Call this only when the loader has just opened a file, which shows that we may open one too. */
bool is_sandboxed_at_load(void);
/* From what those two have found, with no system call. */
bool is_known_to_be_sandboxed(void);
/* Whether it started under a filter other than its container's. The loader makes no socket to try that. */
bool may_be_denied_sockets(void);

/* folder.c */
/* Gives a descriptor, or -1 unless the folder is the user's alone. */
int folder_open(const char *path);
/* Call this before either of the next two. */
void folder_init(void);
/* Removes the files that nobody uses: at the start, and after that at one fork in many. */
void folder_sweep(int folder);
/* Tells the recorders of the file, and waits for them. Returns whether any answered on its socket. */
bool folder_announce(enum registry_occasion occasion, uint32_t tid);
/* Counts a thread, among those of the program and all its forks. */
uint32_t folder_count_thread(void);

/* file_announcement.c: returns false unless `count` recorders have answered in time. */
bool announce_through_file(int folder, size_t count);

/* events.c */
/* False, with nothing done, if this thread has the lock: a signal handler has interrupted it. */
bool events_lock(void);
void events_unlock(void);
/* Points the event's gate at what now decides whether it is on. */
void event_refresh(struct sonde_event *event);
struct sonde_event *events_first(void);

/* probes.c */
/* The list of the event's probes, or NULL if it has none. */
struct sonde_probe *const *probes_of(const struct sonde_event *event);
void probes_after_fork(void);
/* Calls the marker's probes. Keeps errno. */
void probes_call_marker(const struct sonde_event *event, const char *format, va_list arguments);

/* outer_ids.c: this thread's ids as a slot's recorder sees them. It may wait for that, the first time. */
struct event_ids outer_ids_for(unsigned number);
void outer_ids_after_fork(void);

/* thread.c */
#define SHORTCUT_LIMIT 32
#define PROBE_STRIPES 16

/* The threads that are calling probes. Each takes a place in `sections`, or else counts in `overflow`. */
struct readers {
	_Alignas(64) const void *sections[7];
	unsigned overflow;
};

/* The kernel fills this with zeroes in a child, however that was forked. So no lock is ever inherited. */
struct process {
	_Alignas(MACHINE_MAX_PAGE) uint32_t pid;
	uint32_t file_state;
	/* For write.c. Each slot's route has a generation in its upper half, and its shortcut's offset. */
	uint64_t routes[REGISTRY_SLOTS];
	struct shortcut shortcuts[SHORTCUT_LIMIT]; /* the first stays empty */
	uint32_t is_routing;
	pthread_mutex_t events_lock;
	/* For probes.c. */
	pthread_mutex_t detaching;
	bool forker_is_inside; /* the thread that forked has not left the probe that it did so in */
	struct readers inside[PROBE_STRIPES][2];
};

extern struct process process;
extern bool has_rseq;
/* From the thread pointer to the thread's struct rseq, or else to one that is on no CPU. */
extern ptrdiff_t rseq_offset;
/* WRITER() of this thread; right only if its pid is process.pid. */
extern per_thread uint64_t known_writer;
/* The same with the thread's WRITER_SERIAL(), which is how a ring knows its last writer. */
extern per_thread uint64_t ring_writer;
/* How many calls of ring_write() and its like this thread is in. */
extern per_thread unsigned hits_under_way;

void process_init(void);
void process_after_fork(void);
uint64_t thread_writer(void);
/* A number below `count` that is the same for one thread, and spreads threads over counters. */
unsigned thread_stripe(unsigned count);

static inline char *own_thread_pointer(void)
{
	return (char *)machine_own_thread_pointer();
}

static inline struct rseq *thread_rseq(void)
{
	return has_rseq ? (void *)(own_thread_pointer() + rseq_offset) : NULL;
}

/* write.c */
#define HIT_HEADROOM (RING_HEADROOM + REGISTRY_CONTEXT_LIMIT)

struct hit {
	const struct kind *kind;
	const void *site;
	uint8_t *fields;       /* with HIT_HEADROOM before it; NULL if the event could not be put together */
	size_t size;	       /* of the recorded fields */
	size_t whole_size;     /* with the filter-only ones, which follow them */
	size_t backtrace_room; /* before the fields, besides HIT_HEADROOM */
};

/* Gives the hit to each of these slots. */
void hit_deliver(const struct hit *hit, uint32_t slots);
/* The most bytes that any of these slots accepts. */
size_t slots_size_limit(uint32_t slots);
/* Forgets what was known of the slots, for a new file, whose generations start again. */
void slots_forget(void);
/* Maps the open slots now, so that no hit has to. */
void slots_prepare(void);

/* serialize.c */
/* Delivers fields that are packed already. */
void serialize_bytes(const struct sonde_event *event, const void *bytes, size_t size, const void *site);

/* scratch.c */
struct scratch {
	void *cleanup[4];
	unsigned index; /* of the last static buffer that it tried to get */
	bool is_nested;
	void *mapped;
	size_t size;
};

/* Returns a buffer, or NULL. `scratch` is on the caller's stack, and needs scratch_put() either way. */
uint8_t *scratch_get(struct scratch *scratch, size_t size);
void scratch_put(struct scratch *scratch);
/* Frees what the other threads held. */
void scratch_after_fork(void);

/* filter.c */
enum verdict {
	VERDICT_RECORD,
	VERDICT_REJECT,
	VERDICT_LOSE,
};

/* Where a field lies in a hit's `fields`. */
struct stored_field {
	uint64_t offset;
	uint64_t size;
};

/* `index` counts filter-only fields too. False if the hit has no such field. */
bool hit_find_field(const struct hit *hit, uint32_t index, struct stored_field *field);
/* How many bytes the backtraces among the contexts at that offset in the slot may take. */
size_t filter_backtrace_room(const struct slot_mapping *mapping, uint32_t offset);
/* Runs the filter and contexts at that offset in the slot, and puts the contexts just before the fields. */
enum verdict filter_run(const struct hit *hit, const struct slot_mapping *mapping, uint32_t offset,
			size_t *context_size);

/* backtrace.c: answers an op that op_walks_stack(), as `ask` does in struct eval_input. */
enum value_status backtrace_ask(const struct hit *hit, const struct op *op, uint64_t *value);

/* choice.c: the same, for ops that come after a struct registry_choice. */
enum verdict choice_run(const struct hit *hit, const struct slot_mapping *mapping, uint32_t offset,
			const struct ring_entry *entry, size_t *context_size);

/* aggregate.c: after filter_run(). The entry has its writer. False if the hit is to be recorded instead. */
bool aggregate_hit(const struct hit *hit, const struct slot_mapping *mapping, uint32_t offset,
		   size_t context_size, struct ring_entry *entry);
/* After that, for a binding whose hits are not chosen: lets later hits take the next function. */
void aggregate_remember(const struct hit *hit, const struct slot_mapping *mapping, unsigned slot,
			uint32_t generation, uint64_t binding);
/* The usual hit, which is one rseq section. False, with nothing done, for any other. */
bool aggregate_quickly(const struct hit *hit, unsigned slot);
/* serialize_bytes() for a hit that only slot 0 wants. If that counts it, the bytes are seldom copied. */
void aggregate_or_serialize(const struct sonde_event *event, const void *bytes, size_t size,
			    const void *site);

#pragma GCC visibility pop
