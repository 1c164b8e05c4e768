/* Finds session files, and makes their sessions in the daemon. */
#pragma once

#include <sonde/ctl.h>

#include "cli/sessions/xml/session_file.h"

#define SYSTEM_SESSIONS "/etc/sonde/sessions"

struct loading {
	struct sonde_ctl *ctl;
	struct session_file_options file;
	const char *new_name; /* for the one session of `file.only`, or NULL */
	bool replaces;	      /* a session of the same name is destroyed first */
	size_t loaded;	      /* the count of sessions so far */
};

/* $SONDE_HOME/.sonde/sessions. The caller frees it. */
char *loading_own_folder(void);
/*
 * Loads a file, or the session files of a folder. A session that fails is left out whole, and the others are
 * still loaded. Returns the last error, and prints the earlier ones.
 */
struct error *loading_from(struct loading *loading, const char *path);
/* The same for the user's folder, `own`, and then the system's; or for "auto" in each. Neither need exist. */
struct error *loading_from_usual_folders(struct loading *loading, const char *own, bool is_automatic);
