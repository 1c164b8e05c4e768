/*
 * The one error type. A function that can fail returns NULL or an error that the caller owns, and gives its
 * results through parameters. A message says what failed, why, and what to do; it has no "sonde: " in front.
 */
#pragma once

#include "base/memory.h"

/* The exit status of `record` and `trace` when the failure is Sonde's own. */
#define EXIT_SONDE_FAILED 125

enum error_kind {
	ERROR_USAGE,	   /* what the user typed is malformed, ambiguous or past a limit */
	ERROR_NOT_FOUND,   /* no such symbol, line, file or process */
	ERROR_UNSUPPORTED, /* it exists, but cannot be done safely or rightly */
	ERROR_NOT_READY,   /* it may work later */
	ERROR_DENIED,	   /* rights are lacking */
	ERROR_DAMAGED,	   /* outside bytes are not what their format says */
	ERROR_GONE,	   /* the process ended meanwhile */
	ERROR_SYSTEM,
};

struct error {
	enum error_kind kind;
	int number; /* errno, where error_system() made it */
	char *message;
};

#define MAKES_ERROR __attribute__((returns_nonnull, warn_unused_result))

struct error *error_new(enum error_kind kind, const char *format, ...) PRINTF_LIKE(2) MAKES_ERROR;
/* Makes the error "MESSAGE: strerror(errno)". */
struct error *error_system(const char *format, ...) PRINTF_LIKE(1) MAKES_ERROR;
/* Puts "PREFIX: " before the message. NULL stays NULL. */
struct error *error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts "; HINT" after the message. NULL stays NULL. */
struct error *error_hint(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_destroy(struct error *error);
DEFINE_SCOPED(struct error, error_destroy)
#define scoped_error scoped(error_destroy_at)

/* Frees the error, if any. Returns whether there was one. */
bool error_drop(struct error *error);
/* Prints the error, if any, and drops it. Returns whether there was one. */
bool error_report(struct error *error);
/* Prints "sonde: MESSAGE" on stderr, with control characters other than newline and tab escaped. */
void say(const char *format, ...) PRINTF_LIKE(1);
/* Shows a status line on stderr, a terminal, until the next one or the next say(). "" erases it. */
void say_in_passing(const char *line);

#define TRY(call)                               \
	do {                                    \
		struct error *failure = (call); \
		if (failure)                    \
			return failure;         \
	} while (0)
