#include "base/memory.h"

#include <string.h>

#include "base/error.h"

void *checked_allocation(void *memory)
{
	if (!memory) {
		fputs("sonde: out of memory\n", stderr);
		_exit(EXIT_SONDE_FAILED);
	}
	return memory;
}

void *xalloc(size_t count, size_t size)
{
	return checked_allocation(calloc(count ? count : 1, size ? size : 1));
}

void *xresize(void *memory, size_t count, size_t size)
{
	return checked_allocation(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return checked_allocation(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return checked_allocation(strndup(text, length));
}

char *xvformat(const char *format, va_list arguments)
{
	char *text;
	return checked_allocation(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
	return xformat_arguments(format);
}
