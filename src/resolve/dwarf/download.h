/* Fetches debug files from the debuginfod servers in $DEBUGINFOD_URLS. Without that variable it does nothing.
 */
#pragma once

#include <stdbool.h>

bool download_has_servers(void);
/* The path of the file in debuginfod's cache, or NULL. Progress goes to stderr. The caller frees the result.
 */
char *download_debug_file(const char *build_id, const char *for_path);
