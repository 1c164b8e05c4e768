/*
 * A backtrace as an event stores it: a struct backtrace_head, and then one word for each frame, innermost
 * first. The runtime and libsonde include this, so it depends on no library.
 *
 * The first word is the address of the probed instruction. The rest are return addresses, but for
 * BACKTRACE_SIGNAL, after which comes the address of the instruction that the signal interrupted.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define BACKTRACE_USUAL_DEPTH 64
#define BACKTRACE_DEPTH_LIMIT 1024
/* A caller is stored as a backtrace of this depth, since it may be a function that the probed one is inlined
 * in, or else the one at the return address. */
#define CALLER_DEPTH 2

/* Stands for the kernel's frame between a signal handler and the code that it interrupted. */
#define BACKTRACE_SIGNAL 0

/* Why no more frames follow. These numbers are stored in traces: add, never renumber. */
enum backtrace_end {
	BACKTRACE_COMPLETE,
	BACKTRACE_DEPTH,       /* it has as many frames as were asked for */
	BACKTRACE_NO_TABLE,    /* the last frame's code has no tables, nor a frame pointer that holds up */
	BACKTRACE_UNSUPPORTED, /* its tables have a rule that Sonde cannot follow */
	BACKTRACE_BAD_ADDRESS, /* the stack leads to memory that cannot be read */
	BACKTRACE_NO_RETURN_ADDRESS, /* the stack holds something else where one should be */
	BACKTRACE_COROUTINE,	     /* the last frame was not called, but begins a stack of its own */
	BACKTRACE_FORBIDDEN,	     /* a seccomp filter forbids the system call that would read the stack */
	BACKTRACE_NOT_FOLLOWED,	     /* Sonde has given the process no tables for what it has loaded now */
	BACKTRACE_CALL_GONE,	     /* the end of a call was noticed only when its frames had gone */
	BACKTRACE_LOST,		     /* the kernel had no room for its record of the stack */
	BACKTRACE_END_COUNT,
};

/* For `inlined`: the probed function is the innermost one at the first address. */
#define BACKTRACE_INNERMOST 255

struct __attribute__((packed)) backtrace_head {
	uint8_t end; /* an enum backtrace_end */
	/*
	 * An instruction can belong to several functions that are inlined in each other. This says which of
	 * them at the first address was probed: 0 is the out-of-line one, and 1 is inlined in that.
	 */
	uint8_t inlined;
	uint32_t count;
};

/* Writes a backtrace that has only its first frame, and returns its size. */
static inline size_t backtrace_put_first(uint8_t *to, struct backtrace_head head, uint64_t first)
{
	head.count = 1;
	__builtin_memcpy(to, &head, sizeof(head));
	__builtin_memcpy(to + sizeof(head), &first, sizeof(first));
	return sizeof(head) + sizeof(first);
}

static inline size_t backtrace_size(size_t frames)
{
	return sizeof(struct backtrace_head) + frames * sizeof(uint64_t);
}

/*
 * libsonde has no tables, so it asks the runtime. It passes this to a function that is alone in the section
 * below, and on which Sonde puts a hook. The two may be of different versions: add members only at the end.
 */
struct stack_question {
	uint64_t site;	  /* the return address at which the backtrace begins */
	uint64_t pattern; /* a caller_pattern_hash() to judge the caller by; or 0, to write a backtrace */
	uint64_t depth;
	uint64_t to;
	uint64_t answer; /* 1 if the caller matches and else 0; or the size of what was written */
	uint64_t is_answered;
};

#define STACK_QUESTION_SECTION "sonde_stack_question"

/* Readers know the two types by the name of their first member. */
#define BACKTRACE_FIRST_MEMBER "backtrace_end"
#define CALLER_FIRST_MEMBER "caller_end"

/* backtrace.c: the types of `$backtrace` and `$caller`, which need no arena. */
const struct type *type_backtrace(void);
const struct type *type_caller(void);
/* How ops and tables name the pattern of a filter on the caller. It is never 0. */
uint64_t caller_pattern_hash(const char *pattern);
