/*
 * The registry: the file through which a program that links libsonde and its recorders meet. The program has
 * no thread of ours, so a recorder does everything by writing here. Neither side believes what it reads.
 *
 * THE FOLDER is registry_folder(), with mode 0700. Either side makes it, and uses it only if it is no link,
 * is the user's own and is closed to others. It holds a file "program-PID-NUMBER" for each process (rarely
 * more: one for each static copy of the library), and a socket "recorder-ANYTHING" for each recorder.
 *
 * THE FILE is a struct registry_header, entries from REGISTRY_ENTRIES on, and REGISTRY_SLOTS slots from
 * REGISTRY_SLOTS_START on. It is sparse, and ends with the last page that anybody allocated: the program maps
 * past its end. Whoever first touches a page, even to read it, allocates it before: the program does so for
 * the header and the entries, and a recorder, with fallocate(fd, 0, ...), for its slot. Nobody shortens it.
 *
 * The program keeps only the start of each slot mapped: see `mapped`. It maps the rest of an open slot after
 * a handshake, or else at the first hit, with mremap(). A recorder must not make a program do that whose
 * seccomp filters have changed, and keeps the pages that it allocates within `mapped` instead.
 *
 * GROWTH. Within one version, members are only added: in place of `unused`, which is 0, or at the end of a
 * structure whose size is stored. A reader advances by the stored size, and skips what it does not know.
 * What a program must not skip gets a bit in `required_features`; what a recorder must not, a new shape.
 *
 * LOCKS (F_OFD_SETLK) say who lives. Such a lock lasts while its descriptor, or a mapping made from it, does.
 * The program holds a read lock on the byte REGISTRY_LOCK_PROGRAM until it ends or calls exec; a slot's owner
 * holds a write lock on the byte REGISTRY_LOCK_SLOT(slot). Anybody who gets a write lock on the whole file
 * may remove it, and each starting program does. A forked child makes a file of its own, with the same
 * entries, all off. One that cannot (after chroot, or under seccomp) goes on writing to its parent's.
 *
 * THE HANDSHAKE. After it has made its file, and after it has added entries, the program connects to each
 * recorder's socket (SOCK_SEQPACKET), and to REGISTRY_ROOT_SOCKET. It sends a struct registry_announcement,
 * and waits for the byte REGISTRY_GO or the end of the connection, for REGISTRY_WAIT_MS. Each
 * REGISTRY_HOLD_ON starts that time anew, up to REGISTRY_LONGEST_WAIT_MS in all. A recorder listens first and
 * then looks at the files that are there, so it misses none. A socket that refuses connections is removed:
 * bind under another name, listen, and rename. Once a recorder has let the time run out, the program and its
 * forks do not wait for it again until its socket's modification time changes: touch it at each connection.
 *
 * A program that may be killed for making a socket ANNOUNCES BY FILE: it makes an empty file, named like its
 * own with REGISTRY_ANNOUNCEMENT_SUFFIX, and changes its mode. Each recorder sees that through inotify, and
 * appends a byte when ready. The program waits REGISTRY_WAIT_MS for a byte from each, and removes the file.
 *
 * OUTER IDS. A recorder in another PID namespace sets its slot's `outer_pid`, and events must then carry the
 * ids that it sees. So each thread but the first announces REGISTRY_THREAD_BEGAN at its first hit, and the
 * recorder answers in its row of `outer_ids` (model/outer_ids.h). A thread that gets no answer, or may not
 * ask, goes by REGISTRY_UNSEEN_ID plus its own id, which no real thread has.
 *
 * TO RECORD, a recorder
 *  1. locks the lowest slot that it can. If a dead owner left it open, it retires it first.
 *  2. allocates, from registry_channel_offset() on, the pages from `consumer_sleeps` to the end of lane 0's
 *     rings, and with REGISTRY_NO_RSEQ those of all lanes. The pages must hold zeroes. `keys` is not used.
 *  3. fills in the struct registry_slot, and last makes its `generation` odd, and larger.
 *  4. for each event: allocates the page of the channel's `losses[id]`, writes any ops, stores the entry's
 *     `bindings[slot]`, and sets the slot's bit in `switches` with an atomic OR.
 * To change an id, a filter or the contexts, it writes new ops elsewhere and stores the binding again: a
 * hit uses the old word or the new. To disable an event, it clears the bit with an atomic AND.
 *
 * TO RETIRE a slot, it clears all its bits, makes `generation` even, and waits until registry_slot_is_quiet()
 * and for a millisecond more, in which the hits that rseq guards, and that are not counted, end. Then it
 * drains the rings, punches out the slot's pages and unlocks it. A stopped program may never become quiet:
 * drain and unlock, but leave the pages, and do not open a slot until it is quiet, or until what it
 * counts is known to be hits that were abandoned, as by longjmp(). Likewise, the room of
 * ops that no binding names any more may be used again once the slot has been quiet.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "model/channel.h"
#include "model/hit_choice.h"
#include "model/op.h"

#define REGISTRY_MAGIC 0x67657265646e6f73 /* "sondereg" */
#define REGISTRY_VERSION 1		  /* changes when an older reader would go wrong */

#define REGISTRY_PARENT "/dev/shm"
#define REGISTRY_FOLDER_SIZE 64
#define REGISTRY_PROGRAM_PREFIX "program-"
#define REGISTRY_RECORDER_PREFIX "recorder-"
#define REGISTRY_ANNOUNCEMENT_SUFFIX ".knock"
/* Appended to root's folder's path: a socket open to all, for programs whose folder root has not seen yet. */
#define REGISTRY_ROOT_SOCKET ".recorder"

#define REGISTRY_SLOTS 8
#define REGISTRY_ENTRIES 8192
#define REGISTRY_SLOTS_START ((uint64_t)16 << 20)
#define REGISTRY_OPS_SIZE ((uint32_t)1 << 20)

#define REGISTRY_LOCK_PROGRAM 0
#define REGISTRY_LOCK_SLOT(slot) (1 + (slot))

/* "/dev/shm/sonde-UID-HASH". The hash is of the variable's text, and 0 if neither is set. */
static inline void registry_folder(char path[REGISTRY_FOLDER_SIZE], unsigned user)
{
	const char *text = secure_getenv("SONDE_RUNDIR");
	if (!text || !*text)
		text = secure_getenv("SONDE_HOME");
	unsigned long long hash = 0;
	for (; text && *text; text++)
		hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
	snprintf(path, REGISTRY_FOLDER_SIZE, REGISTRY_PARENT "/sonde-%u-%llx", user, hash);
}

#define REGISTRY_GO 'g'
#define REGISTRY_HOLD_ON 'h'
#define REGISTRY_WAIT_MS 500
#define REGISTRY_LONGEST_WAIT_MS 10000

enum registry_occasion {
	REGISTRY_STARTED, /* before main(), unless dlopen() brought the library in */
	REGISTRY_FORKED,
	REGISTRY_GREW, /* another object of the program added entries, before main() or later */
	REGISTRY_THREAD_BEGAN,
};

/* SO_PEERCRED says who sent it, and so whose folder holds the file. Later versions may be longer. */
struct registry_announcement {
	uint32_t version;
	uint32_t occasion;
	char file[56]; /* its name in the folder, and a NUL */
	uint32_t tid;  /* the thread's own id, for REGISTRY_THREAD_BEGAN; version 0.1.0 ends before this */
};

#define REGISTRY_OUTER_IDS 32
#define REGISTRY_UNSEEN_ID (1U << WRITER_PID_SHIFT)

#define REGISTRY_WRITER_COUNTS 8

struct registry_slot {
	/* Odd while the slot is open, and then only `beat`, `mapped` and the counts change. */
	_Alignas(64) uint32_t generation;
	struct channel_geometry geometry; /* whose channel_size() is at most the header's `channel_room` */
	uint32_t clock_is_counter;	  /* as in struct trace_clock */
	uint32_t event_size_limit;	  /* an event with more bytes of context and fields is lost */
	uint32_t has_all_lanes; /* they are allocated; otherwise a thread that needs one tries to do that */
	/* CHANNEL_BLOCKING: writers stop waiting when neither this nor `tail` has changed for a second. */
	uint32_t beat;
	uint32_t required_features; /* none yet; with an unknown one, a program loses every hit */
	uint32_t outer_pid; /* the program's pid as the recorder sees it; 0 in the same PID namespace */
	uint32_t unused[4];
	uint64_t mapped; /* the program's: how many bytes of the channel it can reach with no system call */
	/* The program's: how many hits are using the slot. A recorder never resets them. */
	struct {
		_Alignas(64) uint32_t count;
	} writers[REGISTRY_WRITER_COUNTS];
};

_Static_assert(offsetof(struct registry_slot, writers) == 64, "a slot grows only into `unused`");

#define REGISTRY_NO_RSEQ 1     /* every hit takes a locked lane */
#define REGISTRY_HAS_TABLES 2  /* a geometry may have a `table_shift`, and a binding REGISTRY_AGGREGATES */
#define REGISTRY_HAS_CHOICES 4 /* a binding may have REGISTRY_CHOOSES */

struct registry_header {
	uint64_t magic; /* stored last; until then, pass the file over: an announcement will follow */
	uint32_t version;
	uint32_t flags;
	uint64_t channel_room;	/* a multiple of the page size */
	uint64_t pid_namespace; /* its inode number, or 0 if that is unknown */
	uint32_t pid;		/* as the process sees it */
	uint32_t entries_end;	/* the offset after the last whole entry; it only grows */
	uint32_t left_out;	/* how many events found no room, made no sense, or were of a newer ABI */
	char name[20];		/* of the process when it registered, and a NUL */
	struct registry_slot slots[REGISTRY_SLOTS];
	uint32_t size; /* of this structure, up to the end of the last member that the program knows */
	uint32_t seccomp_filters; /* how many it had at its start; UINT32_MAX if unknown */
	uint64_t outer_ids[REGISTRY_SLOTS][REGISTRY_OUTER_IDS];
};

_Static_assert(sizeof(struct registry_header) <= REGISTRY_ENTRIES, "the entries follow the header");

/* A slot is REGISTRY_OPS_SIZE bytes for ops, and then a channel. */
static inline uint64_t registry_ops_offset(uint64_t channel_room, unsigned slot)
{
	return REGISTRY_SLOTS_START + slot * (REGISTRY_OPS_SIZE + channel_room);
}

static inline uint64_t registry_channel_offset(uint64_t channel_room, unsigned slot)
{
	return registry_ops_offset(channel_room, slot) + REGISTRY_OPS_SIZE;
}

static inline uint64_t registry_size(uint64_t channel_room)
{
	return registry_ops_offset(channel_room, REGISTRY_SLOTS);
}

/* True if every hit that began before the call has ended, but for the `leaked` ones, which never will. */
static inline bool registry_slot_is_quiet(const struct registry_slot *slot,
					  const uint32_t leaked[REGISTRY_WRITER_COUNTS])
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (unsigned i = 0; i < REGISTRY_WRITER_COUNTS; i++) {
		if (__atomic_load_n(&slot->writers[i].count, __ATOMIC_ACQUIRE) > leaked[i])
			return false;
	}
	return true;
}

/* How a field is stored: packed and little-endian, whatever its byte order in the program. */
enum registry_shape {
	REGISTRY_SCALAR,   /* one element */
	REGISTRY_STRING,   /* bytes up to and including a NUL */
	REGISTRY_ARRAY,	   /* `count` elements */
	REGISTRY_SEQUENCE, /* a 32-bit count, and then that many elements */
};

/* An element is an unsigned integer, unless these say otherwise. */
#define REGISTRY_SIGNED 1
#define REGISTRY_HEX 2
#define REGISTRY_FLOAT 4
#define REGISTRY_TEXT 8 /* an array or a sequence of bytes that are text, up to a NUL if there is one */
#define REGISTRY_FILTER_ONLY 16 /* filters see it, but it is not in the record */

/* All offsets in a description count from the start of its entry. Text ends with a NUL; 0 is for none. */
struct registry_field {
	uint32_t name;
	uint8_t shape;
	uint8_t element_size; /* 1, 2, 4 or 8 */
	uint16_t flags;
	uint32_t count;
	uint32_t enumerators; /* the offset of an array; an integer that has any is an enum */
	uint32_t enumerator_count;
};

struct registry_enumerator {
	uint64_t first; /* both are included, and sign-extended in a signed field */
	uint64_t last;
	uint32_t name;
	uint32_t unused;
};

/* `id` is below CHANNEL_EVENT_LIMIT. `ops` is the offset of a struct registry_ops in the slot, or 0. */
#define REGISTRY_BINDING(id, ops) ((uint64_t)(ops) << 32 | (id))
/* A bit beside the id: a struct registry_aggregate follows the ops. */
#define REGISTRY_AGGREGATES ((uint32_t)1 << 31)
/* Another: a struct registry_choice lies just before the struct registry_ops. */
#define REGISTRY_CHOOSES ((uint32_t)1 << 30)

/*
 * One kind of event. Entries are never moved or removed, and their descriptions never change.
 *
 * Events that are described alike share one entry, so a provider that is registered twice shows once, and a
 * library that is loaded again finds its switches as they were. Events that differ have an entry each, even
 * under one name.
 *
 * A marker has a `format`, and a field "argN" for each argument that it takes, in order: a `*` is a signed
 * 4-byte integer, an integer has the size that its modifier says, %c has 1 byte and %lc 4, %p and %n are hex,
 * every float is a double, %s and %ls are strings already cut to their precision, and %m is errno in 4 bytes.
 * The fields end before the first conversion that is none of these, such as %1$d.
 */
struct registry_entry {
	uint32_t switches; /* a bit for each slot; this is the word that sites test */
	uint32_t users;	   /* how many loaded objects have it; with 0, it is not listed, but may be enabled */
	uint64_t bindings[REGISTRY_SLOTS];
	/* The description. */
	uint32_t size; /* up to the next entry: a multiple of 8 */
	uint32_t name; /* "provider:event" */
	uint32_t format;
	uint32_t level;	 /* from 0, emergency, to 14, debug, as in LTTng */
	uint32_t fields; /* the offset of an array */
	uint32_t field_count;
	/* The sizes of this structure, and of the elements of its arrays. */
	uint16_t head_size;
	uint16_t field_size;
	uint16_t enumerator_size;
	uint16_t unused;
};

#define REGISTRY_CONTEXT_LIMIT 256 /* bytes that the context ops may write, backtraces aside */

/*
 * A filter, and the ops that write the context fields, as context_append() makes them. It lies at a
 * multiple of 8. An empty filter accepts.
 *
 * In both, OP_REGISTER gives the address of the field number `index`, filter-only ones counted, in its stored
 * form: for a sequence, that of its count. Read it with OP_LOAD, OP_MATCH and OP_TEXT_COMPARE. Addresses are
 * not the program's: they reach only the fields and CONTEXT_NAME, with or without OP_TRUSTED, and any other
 * fails. An index is not checked against a sequence's count, unless the ops do it. OP_CONTEXT works as
 * ever. Each op is checked as it runs. One that is bad, or that this program does not know, loses the
 * event. Where a good op fails, as in a division by zero, a filter rejects, and a context loses the event.
 */
struct registry_ops {
	uint32_t filter_count;
	uint32_t context_count;
	struct op ops[]; /* the filter's, and then the context's */
};

/*
 * How to count a hit that the filter accepts, in the slot's tables. The row's bytes are the contexts, and
 * then the fields in `byte_fields`. Fields are numbered as for OP_REGISTER. A hit whose row would be too
 * large, or whose description makes no sense, is recorded as an event, with the binding's own id.
 */
struct registry_aggregate {
	uint32_t id;
	struct row_shape shape;
	uint32_t byte_field_count;
	uint16_t byte_fields[ROW_VALUE_LIMIT];
	uint16_t numbers[2 * ROW_VALUE_LIMIT]; /* the fields of the words, and then of the measures */
};

/* The scope is judged before the filter. The sampler, which the recorder has allocated, comes after it. */
struct registry_choice {
	uint32_t within; /* a nest, or 0 */
	uint32_t unused;
	struct sampling sampling;
};
