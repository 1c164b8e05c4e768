#include "base/error.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

struct error *error_new(enum error_kind kind, const char *format, ...)
{
	struct error *error = xalloc(1, sizeof(*error));
	error->kind = kind;
	error->message = xformat_arguments(format);
	return error;
}

static enum error_kind kind_of_number(int number)
{
	switch (number) {
	case ENOENT:
		return ERROR_NOT_FOUND;
	case ESRCH:
		return ERROR_GONE;
	case EACCES:
	case EPERM:
		return ERROR_DENIED;
	default:
		return ERROR_SYSTEM;
	}
}

struct error *error_system(const char *format, ...)
{
	int number = errno;
	scoped_free char *what = xformat_arguments(format);
	struct error *error = error_new(kind_of_number(number), "%s: %s", what, strerror(number));
	error->number = number;
	return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	scoped_free char *prefix = xformat_arguments(format);
	scoped_free char *old = error->message;
	error->message = xformat("%s: %s", prefix, old);
	return error;
}

struct error *error_hint(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	scoped_free char *hint = xformat_arguments(format);
	scoped_free char *old = error->message;
	error->message = xformat("%s; %s", old, hint);
	return error;
}

void error_destroy(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}

bool error_drop(struct error *error)
{
	bool failed = error;
	error_destroy(error);
	return failed;
}

bool error_report(struct error *error)
{
	if (error)
		say("%s", error->message);
	return error_drop(error);
}

#define ERASE_LINE "\r\033[K"

static _Atomic bool has_passing_line;

void say_in_passing(const char *line)
{
	has_passing_line = *line;
	fprintf(stderr, ERASE_LINE "%s", line);
}

void say(const char *format, ...)
{
	scoped_free char *message = xformat_arguments(format);
	scoped_free char *line = text_printable(message, "\n\t");
	fprintf(stderr, "%ssonde: %s\n", has_passing_line ? ERASE_LINE : "", line);
}
