/* Allocation, and release by scope. Running out of memory ends Sonde, which harms no traced program. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* Each argument is evaluated once: it may read a clock, or memory that another process changes. */
#define MIN(a, b) CHOOSE(a, <, b, __COUNTER__)
#define MAX(a, b) CHOOSE(a, >, b, __COUNTER__)
#define CHOOSE(a, order, b, number) CHOOSE_NUMBERED(a, order, b, number)
#define CHOOSE_NUMBERED(a, order, b, number)                                         \
	({                                                                           \
		__typeof__((a) + (b)) first##number = (a);                           \
		__typeof__((a) + (b)) second##number = (b);                          \
		first##number order second##number ? first##number : second##number; \
	})
#define ALIGN_DOWN(value, unit) ((value) / (unit) * (unit))
#define ALIGN_UP(value, unit) ALIGN_DOWN((value) + (unit)-1, unit)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* None of these returns NULL. xalloc() zeroes. */
void *xalloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
/* Returns what a library has allocated, unless that is NULL. */
void *checked_allocation(void *memory) __attribute__((returns_nonnull));
void *xresize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull, malloc));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull, malloc));
char *xformat(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull, malloc));
char *xvformat(const char *format, va_list arguments) __attribute__((returns_nonnull, malloc));

/* In a function whose parameters end with `format, ...`: xformat() of those. */
#define xformat_arguments(format)                              \
	({                                                     \
		va_list arguments;                             \
		va_start(arguments, format);                   \
		char *formatted = xvformat(format, arguments); \
		va_end(arguments);                             \
		formatted;                                     \
	})

/* `scoped(buffer_deinit) struct buffer text = { 0 };` calls buffer_deinit(&text) when the scope ends. */
#define scoped(function) __attribute__((cleanup(function)))
#define scoped_free scoped(scoped_free_at)
#define scoped_close scoped(scoped_close_at)

/* Defines `destroy`_at, for use as `scoped(thing_destroy_at) struct thing *thing = NULL;`. */
#define DEFINE_SCOPED(type, destroy)                   \
	static inline void destroy##_at(type **holder) \
	{                                              \
		if (*holder)                           \
			destroy(*holder);              \
	}

/* Hands ownership out of a scoped variable. */
#define take(pointer)                                \
	({                                           \
		__typeof__(pointer) taken = pointer; \
		(pointer) = NULL;                    \
		taken;                               \
	})

static inline int take_descriptor(int *descriptor)
{
	int taken = *descriptor;
	*descriptor = -1;
	return taken;
}

static inline void scoped_free_at(void *holder)
{
	free(*(void **)holder);
}

static inline void scoped_close_at(const int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
}
