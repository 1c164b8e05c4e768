/*
 * `--snapshot-on`. The first snapshot always stays, since it shows how the trouble began, and so do the
 * newest. A snapshot is written under a hidden name, so whoever watches for it finds it complete.
 */
#include <errno.h>
#include <inttypes.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "session/channel.h"
#include "session/unattended/state.h"

/* The first, the newest, and the one being written must fit together, with their metadata. */
#define SNAPSHOT_SHARE 4
#define SNAPSHOTS_ANNOUNCED 10

struct error *snapshots_prepare(struct unattended *unattended, struct recorder_options *options)
{
	struct channel_geometry geometry;
	options->mode = CHANNEL_OVERWRITE;
	options->flush_period = 0;
	TRY(channel_geometry_for(options, &geometry));
	uint64_t buffers = unattended->recorder_count * (uint64_t)get_nprocs() << geometry.ring_shift;
	uint64_t limit = unattended->options->max_size ?: MAX(SNAPSHOTS_SIZE, SNAPSHOT_SHARE * buffers);
	unattended->retention = (struct retention){ limit, unattended->options->max_size ? 0 : SNAPSHOTS_KEPT,
						    .keeps_first = true };
	unattended->snapshot_size = options->snapshot_size =
		limit / SNAPSHOT_SHARE / unattended->recorder_count;
	return file_make_folders(unattended->options->folder);
}

static struct error *write_traces(const struct unattended *unattended, const char *folder,
				  const struct hit *cause)
{
	struct hit unwritten = *cause;
	for (enum ctf_domain domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		if (!unattended->recorders[domain])
			continue;
		scoped_free char *path = unattended->recorder_count > 1
						 ? xformat("%s/%s", folder, domain_folders[domain])
						 : xstrdup(folder);
		TRY(archive_snapshot(unattended->recorders[domain], path, unattended->options->version,
				     unattended->snapshot_size, &unwritten));
		unwritten.event = NULL;
	}
	return NULL;
}

static struct error *give_name(struct unattended *unattended, const char *staging, char **path)
{
	*path = xformat("%s/" SNAPSHOT_PREFIX "%" PRIu64, unattended->options->folder,
			unattended->totals.snapshots + 1);
	if (rename(staging, *path))
		return error_system("cannot move a snapshot to %s", *path);
	unattended->totals.snapshots++;
	return NULL;
}

struct error *snapshots_take(struct unattended *unattended, const struct hit *cause)
{
	scoped_free char *staging =
		xformat("%s/.snapshot-%" PRIu64, unattended->options->folder, monotonic_now());
	scoped_free char *path = NULL;
	struct error *error =
		write_traces(unattended, staging, cause) ?: give_name(unattended, staging, &path);
	if (error) {
		remove_trace_folder(staging);
		return error;
	}
	if (unattended->totals.snapshots <= SNAPSHOTS_ANNOUNCED)
		say("a snapshot is in %s", path);
	/* Room for the next is made now, since its events are being overwritten from the moment of its hit.
	 */
	uint64_t size = retention_add(&unattended->retention, path, 0);
	unattended_make_room(unattended, MAX(size, unattended->snapshot_size * unattended->recorder_count) +
						 unattended->snapshot_size / 2);
	return NULL;
}
