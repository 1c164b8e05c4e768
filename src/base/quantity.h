/* Counts, sizes and durations as people type them, and the time now. */
#pragma once

#include <time.h>

#include "base/error.h"

#define MICROSECOND ((uint64_t)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

/* Decimal digits. */
struct error *parse_count(const char *text, uint64_t *count);
/* 4096, 64k, 128M, 1G. */
struct error *parse_size(const char *text, uint64_t *bytes);
/* 50ms, 1.5s, 2m, 1h; a bare number is seconds. */
struct error *parse_duration(const char *text, uint64_t *nanoseconds);

/* CLOCK_MONOTONIC, in nanoseconds. */
uint64_t monotonic_now(void);
struct timespec timespec_from_ns(uint64_t nanoseconds);
void sleep_for(uint64_t nanoseconds);
