/* Whole reads and writes, and folders. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the file's content; works on /proc too. */
struct error *file_read(const char *path, struct buffer *content);
/* Appends all that can be read from a descriptor. Returns false, with errno set, on failure. */
bool file_read_all(int descriptor, struct buffer *content);
/* The first line of a small file, or NULL. The caller frees it. */
char *file_first_line(const char *path);
/* Writes everything, or fails with errno set. */
bool file_write_all(int descriptor, const void *bytes, size_t size);
/* What is recorded may be secret, so whatever holds it is for its owner alone. */
#define PRIVATE_FILE_MODE 0600
#define PRIVATE_FOLDER_MODE 0700

/*
 * Opens a file for writing, and creates it if need be. One that exists loses the rights of its group and of
 * others, and is refused if it is another user's. Pipes, devices and the standard output are left as they
 * are. An error gives the cause alone, for the caller to prefix.
 */
struct error *file_open_private(const char *path, bool truncates, int *descriptor);
/*
 * Gives a file new content, so that a reader sees all of the old or all of the new. A new file is private.
 * One that exists keeps its rights, as it is meant for another program, but is refused if it is another
 * user's. The second function only tries whether the first can work. Errors are as above.
 */
struct error *file_replace(const char *path, const struct buffer *content);
struct error *file_check_replaceable(const char *path);
/* Like `mkdir -p`; the folders that it makes are private. */
struct error *file_make_folders(const char *path);

/* Returns the part before the last '/', or "." if there is none. The caller frees it. */
char *path_folder(const char *path);
/* What follows the last '/'. */
const char *path_base_name(const char *path);
/* $SONDE_HOME/sonde-traces, where SONDE_HOME defaults to the user's home. The caller frees it. */
char *path_of_traces(void);
/* The path as seen from the working folder, with no '/' at its end; it need not exist. The caller frees it.
 */
char *path_absolute(const char *path);
/* The file that execvp() would run, or NULL. The caller frees it. */
char *path_find_program(const char *name);
