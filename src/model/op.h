/*
 * The ops of a plan: a stack machine over 64-bit words, with forward jumps only.
 *
 * This is plain data that is copied into traced programs, so it depends on no library. src/eval/ is the
 * reference for its meaning. An op can *fail* with a `value_status`: inside an OP_TRY that makes one value
 * missing, and in a filter it makes the filter false.
 */
#pragma once

#include <stdint.h>

#define OP_STACK_DEPTH 16 /* words */
#define OP_TRY_DEPTH 6
#define OP_KEPT_LIMIT 8
#define EVENT_SIZE_LIMIT 32768 /* bytes of context and fields */

/* The byte before an optional value. These numbers are stored in traces: add, never renumber. */
enum value_status {
	VALUE_OK,
	VALUE_TRUNCATED, /* the last status that a value follows */
	VALUE_BAD_ADDRESS,
	VALUE_OPTIMIZED_OUT,
	VALUE_NOT_IN_SCOPE,  /* another copy of the place has this variable, and this one does not */
	VALUE_UNSUPPORTED,   /* Sonde cannot evaluate the location or the type */
	VALUE_UNWOUND,	     /* the call did not return */
	VALUE_TAIL_CALL,     /* the call went on in code that cannot be patched */
	VALUE_FORBIDDEN,     /* a seccomp filter forbids the system call that would read it */
	VALUE_NOT_ALLOCATED, /* the thread has not yet used this object's thread-local storage */
	VALUE_UNPAIRED,	     /* the call's exit cannot be told from that of another coroutine */
	VALUE_NOT_ASSIGNED,  /* no path to the place has given the variable a value */
	VALUE_NOT_STORED,    /* the optimiser has delayed its store past the place */
	VALUE_OUT_OF_BOUNDS, /* a computed index is outside its array */
	VALUE_BAD_LENGTH,    /* a computed count is negative, or more than its array has */
	VALUE_DIVISION_BY_ZERO,
	VALUE_EMPTY,	 /* an optional has no value, which is all there is to know of it */
	VALUE_NOT_HELD,	 /* an optional or a variant does not hold this part */
	VALUE_DESTROYED, /* its destructor has run */
	VALUE_STATUS_COUNT,
};

/* The `end` field of an exit event. Stored in traces. */
enum call_end {
	CALL_RETURNED,
	CALL_UNWOUND,
	CALL_TAIL_CALLED,
	CALL_UNPAIRED,
};
#define CALL_END_COUNT (CALL_UNPAIRED + 1)

/* The status of a call's results and of its duration. */
static inline enum value_status status_of_end(enum call_end end)
{
	static const uint8_t statuses[CALL_END_COUNT] = { [CALL_RETURNED] = VALUE_OK,
							  [CALL_UNWOUND] = VALUE_UNWOUND,
							  [CALL_TAIL_CALLED] = VALUE_TAIL_CALL,
							  [CALL_UNPAIRED] = VALUE_UNPAIRED };
	return (enum value_status)statuses[end];
}

enum context_kind {
	CONTEXT_PID, /* these two are the process's own, unless the op's value is CONTEXT_OUTER */
	CONTEXT_TID,
	CONTEXT_CPU,
	CONTEXT_THREAD_POINTER, /* which is pthread_self() in glibc and musl; fails before it is set */
	CONTEXT_SITE,		/* the probed address */
	CONTEXT_NAME,		/* the address of the thread's name: 16 bytes, trusted */
	CONTEXT_UID,
	CONTEXT_EUID,
	CONTEXT_GID,
	CONTEXT_EGID,
	CONTEXT_SUID,
	CONTEXT_SGID,
	CONTEXT_CGROUP_NAMESPACE, /* these are inode numbers, and fail where the process has no /proc */
	CONTEXT_IPC_NAMESPACE,
	CONTEXT_MOUNT_NAMESPACE,
	CONTEXT_NETWORK_NAMESPACE,
	CONTEXT_PID_NAMESPACE,
	CONTEXT_TIME_NAMESPACE,
	CONTEXT_USER_NAMESPACE,
	CONTEXT_UTS_NAMESPACE,
};

#define CONTEXT_OUTER 1 /* the id as Sonde sees it */

/* Flags of the ops that read memory. Without OP_TRUSTED the address may be anything. */
#define OP_TRUSTED 1 /* in the live frame, or in a segment of the probed object: read directly */
/* Flags of OP_PUT_TEXT and OP_MATCH. */
#define OP_COUNTED 2 /* the length is exact, not a bound: meeting a NUL before it cuts the text */
/* Flag of the ops marked (s) below. */
#define OP_SIGNED 4
/* Flags of the ops on text. Its length counts units of 2 or 4 bytes, and the op sees it as UTF-8. */
#define OP_UTF16 8
#define OP_UTF32 16
#define OP_WIDE (OP_UTF16 | OP_UTF32)
/* Flag of OP_PUT_TEXT and OP_PUT_ELEMENTS: it fails where it would cut. Its limit is rarely come near. */
#define OP_WHOLE 32
/* Flag of an OP_PUT_TEXT that is OP_WHOLE: it writes exactly `length` bytes, which are zeroes after the text.
 */
#define OP_PADDED 64
/* Flag of OP_PUT_MEMORY and OP_PUT_ELEMENTS: the bytes of each element of `size` bytes are turned round. */
#define OP_SWAPPED 128

/*
 * A bit in the length of a text that is tested, unless that is OP_COUNTED and not OP_TRUSTED: these bytes are
 * only the beginning of the text. The op fails if its answer depends on the rest. Only text that has been
 * recorded can be cut, so generated code never meets this bit.
 */
#define TEXT_CUT ((uint64_t)1 << 63)

/* Comments give the stack before and after, with its top on the right. */
enum op_code {
	/* Sources. In an exit program, OP_REGISTER and OP_VECTOR fail unless the call returned. */
	OP_CONSTANT, /* -- value */
	OP_ADDRESS,  /* -- value + the load bias of the plan's objects[index] */
	OP_REGISTER, /* -- the general register, or program counter, with the DWARF number `index` */
	OP_VECTOR,   /* -- 8 bytes at offset `value` (0 or 8) of the vector or x87 register `index` */
	OP_CONTEXT,  /* -- the enum context_kind `index` */
	OP_DURATION, /* -- the call's nanoseconds; exit programs only; fails unless it returned */
	OP_END,	     /* -- the enum call_end; exit programs only */
	OP_KEPT,     /* -- what the site's kept[index] gave at entry, or its failure; exit programs only */
	OP_LOAD,     /* address -- `size` bytes (1 to 8) at address + value, zero-extended */
	OP_FAIL,     /* fails with the status `index`; nothing follows it on its path */

	/* The stack. */
	OP_PICK,   /* -- a copy of the word `index` below the top; 0 duplicates */
	OP_DROP,   /* a -- */
	OP_SWAP,   /* a b -- b a */
	OP_ROTATE, /* a b c -- c a b */

	/* a -- result */
	OP_EXTEND, /* (s) the low `size` *bits* (1 to 64) of a, extended */
	OP_NEGATE,
	OP_INVERT,
	OP_IS_ZERO,

	/* a b -- result. Shifts by 64 or more give 0 or the sign. Dividing by 0 fails as unsupported. */
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,    /* (s) */
	OP_REMAINDER, /* (s) */
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,	  /* (s) */
	OP_COMPARE,	  /* (s) 1 if the outcome is among the OUTCOME_ bits in `index`, else 0 */
	OP_FLOAT_COMPARE, /* the same, for the bits of two doubles */

	/* To the bits of a double, rounded to nearest. */
	OP_FLOAT_FROM_INTEGER,	/* (s) a -- double */
	OP_FLOAT_FROM_SINGLE,	/* a -- double */
	OP_FLOAT_FROM_EXTENDED, /* significand sign_and_exponent -- double */

	/* Control. `value` is the number of following ops to skip. */
	OP_SKIP,
	OP_SKIP_IF_ZERO,    /* a -- */
	OP_SKIP_IF_NONZERO, /* a -- */

	/*
	 * Text is (address, length), and ends at its first NUL or after `length` bytes.
	 * OP_MATCH is followed by OP_DATA_LENGTH(value) array items that hold the `value` bytes of a pattern
	 * (base/glob.h). A skip counts those items too.
	 */
	OP_MATCH,	 /* address length -- 1 if the whole text matches, else 0 */
	OP_TEXT_COMPARE, /* address length address length -- as OP_COMPARE, by unsigned bytes; see
			    COUNTED_LEFT */

	/* Output, which is packed and little-endian: see type.h. */
	OP_PUT,	       /* a -- ; writes its low `size` bytes (1 to 8) */
	OP_PUT_MEMORY, /* address -- ; writes `value` bytes from there */
	OP_PUT_TEXT, /* address length -- ; writes `value` bytes at most and a NUL; a cut marks the enclosing
			OP_TRY */
	OP_PUT_CARRIED, /* writes what the site's `record` wrote at entry; exit programs only */
	/*
	 * Writes a status byte for what the next `value` ops write. Those may read, but not pop, the words
	 * already on the stack, and leave it as they found it. On a failure their output is taken back.
	 */
	OP_TRY,

	/* libsonde runs ops that another version of Sonde has made, so new ones come last. */
	OP_TEXT_LENGTH, /* address length -- how many units the text has before its end */
	/*
	 * count address -- ; writes a 32-bit count, and that many elements of `size` bytes from the address.
	 * It cuts them after `value` elements, or where memory ends, and then marks the enclosing OP_TRY.
	 */
	OP_PUT_ELEMENTS,
	OP_MARK_CUT, /* gives the enclosing OP_TRY the status VALUE_TRUNCATED */
	/*
	 * These two walk the stack, and `ask` answers them (eval/eval.h). When a hook is written, `size`
	 * may become OP_AT_ENTRY or its kin, and the first one's `index` becomes the site's `inlined`.
	 */
	OP_PUT_BACKTRACE,  /* writes a backtrace of `value` frames at most */
	OP_CALLER_MATCHES, /* -- 1 if the caller's name matches the pattern whose hash is `value`, else 0 */
	OP_CODE_COUNT,
};

/* Bits in the `size` of an OP_TEXT_COMPARE, whose flags hold for both texts: this one is OP_COUNTED. */
#define COUNTED_LEFT 1
#define COUNTED_RIGHT 2

/* The `size` of an op that walks the stack: what is known of the first frame beforehand. */
enum op_frame {
	OP_FRAME_UNKNOWN,
	/* The registers are those of a function's entry or exit, so the first step needs no table. */
	OP_AT_ENTRY,
	/*
	 * Also for a CONTEXT_SITE: the hit is a receiver's (runtime/receivers.h). The site is then not the
	 * hook's, but the tracepoint that called the provider.
	 */
	OP_IN_RECEIVER,
	/* For OP_CALLER_MATCHES elsewhere: the frame ends `index` bytes above that register. */
	OP_FROM_STACK_POINTER,
	OP_FROM_FRAME_POINTER,
};

#define OUTCOME_LESS 1
#define OUTCOME_EQUAL 2
#define OUTCOME_GREATER 4
#define OUTCOME_UNORDERED 8

struct op {
	uint8_t code;
	uint8_t flags;
	uint16_t size;
	uint32_t index;
	int64_t value;
};

#define OP_DATA_LENGTH(bytes) (((uint64_t)(bytes) + sizeof(struct op) - 1) / sizeof(struct op))
