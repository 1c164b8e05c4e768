/* A time as the user gives it to --begin or --end. */
#pragma once

#include "base/error.h"

/*
 * A duration since `start`, such as 1.5s; a local time of day, as the text view prints it; or a date and
 * time, as JSON has it. What the HTML page shows is accepted too, as in "1.905 µs". Times are in nanoseconds
 * since 1970.
 */
struct error *moment_parse(const char *text, int64_t start, int64_t *time);
