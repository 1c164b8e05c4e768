/*
 * The bundle is an archive that brings its own C library and loader, so that Sonde runs on any distribution.
 *
 * An executable names its loader by an absolute path, which an archive cannot know. So bin/sonde is a small
 * static launcher (packaging/bundle/launcher.c) that runs lib/ld.so with libexec/sonde as its argument. That
 * has two consequences. /proc/self/exe is the loader, so the launcher passes its own path in a last entry of
 * the environment. And variables such as LD_PRELOAD, which the user means for the system's programs, must not
 * reach the bundle's loader, so the launcher puts a prefix before them. bundle_enter() undoes both changes.
 */
#pragma once

#include <stdbool.h>

#define BUNDLE_LAUNCHER_ENTRY "SONDE_BUNDLE_LAUNCHER="
#define BUNDLE_HIDDEN_PREFIX "SONDE_BUNDLE_HIDDEN_"
#define BUNDLE_DEBUGINFOD "libsonde-debuginfod.so" /* packaging/bundle/debuginfod.c */

/* Restores the environment as the user gave it. Call it first in main(); outside a bundle it does nothing. */
void bundle_enter(void);
bool bundle_is_running(void);
/* Whether the path leads to the folder of the bundle's own libraries. */
bool bundle_is_library_folder(const char *path);
/* Returns the file to run to start Sonde again, whether or not it came in a bundle. */
const char *bundle_own_program(void);
