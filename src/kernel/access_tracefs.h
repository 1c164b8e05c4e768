/* The parts of direct access. `root` is a descriptor of tracefs's top folder. */
#pragma once

#include "kernel/access_request.h"

/* Finds tracefs or mounts it, and checks that it can be used. ERROR_DENIED where root could do better. */
struct error *tracefs_open_root(int *root);
struct error *tracefs_locked_down(void);

struct error *tracefs_read(int root, const char *path, char **text);
/* `mode` is O_TRUNC or O_APPEND. Fails with errno set. */
bool tracefs_write(int root, const char *path, int mode, const char *text);
/* What the error log `log` says of the last command that holds `part`, or NULL. The caller frees it. */
char *tracefs_reason(int root, const char *log, const char *part);

/* One user of tracefs. Its probes are in the group `name`, and its instances are `name`_NUMBER. */
struct owner {
	int root;
	int lock;
	char name[40];
};

/* Takes a new name, and removes what dead owners have left. */
struct error *owner_init(struct owner *owner);
void owner_deinit(struct owner *owner);
/* Removes what is its own or a dead owner's, and returns whether all its own instances are gone. */
bool owner_sweep(const struct owner *owner);
/* These fail with errno set. An instance that is in use is left with no event enabled. */
bool owner_remove_instance(int root, const char *name);
bool owner_remove_probe(int root, const char *event);

struct error *probe_kind_check(const struct owner *owner, uint32_t kind);
struct error *probe_line_add(const struct owner *owner, const struct tracefs_request *request,
			     const char *event);
