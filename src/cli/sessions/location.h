#pragma once

#include <stdbool.h>

/* Translates a location of LTTng's --userspace-probe to a PROBE, which the caller frees. Other text is passed
 * on as a PROBE, and so is text that could be either, unless `is_expected`. Returns an exit status. */
int location_to_probe(const char *text, bool is_expected, char **probe);
