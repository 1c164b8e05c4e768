/*
 * `--rotate` and `--max-size`. The open chunk is DIR/ust and DIR/kernel, and the rest are archives.
 *
 * A size is kept by rotating too, and removing the oldest archives. To drop a trace's oldest files would not
 * do, since its metadata grows with each process. A recorder writes no more to a chunk that is full, and
 * leaves its events in the buffers until it has the next. So room can be made before it is needed, and the
 * size holds however late this thread is.
 */
#include "session/unattended/state.h"

/* --max-size is divided into this many chunks, or with --rotate SIZE, at least the second number. */
#define USUAL_CHUNK_COUNT 12
#define LEAST_CHUNK_COUNT 6
/* What a trace may take beyond its limit: the last packet, and files that end in the middle of a block. */
#define TRACE_SLACK (64 << 10)

static char *folder_of(const struct unattended *unattended, enum ctf_domain domain)
{
	return xformat("%s/%s", unattended->options->folder, domain_folders[domain]);
}

static struct error *create_trace(const struct unattended *unattended, enum ctf_domain domain,
				  struct ctf_sink **sink)
{
	scoped_free char *folder = folder_of(unattended, domain);
	TRY(ctf_folder_create(folder, sink));
	ctf_folder_choose_version(*sink, unattended->options->version);
	return NULL;
}

struct error *chunks_prepare(struct unattended *unattended, struct recorder_options *options,
			     struct ctf_sink **sink)
{
	const struct unattended_options *asked = unattended->options;
	uint64_t size = asked->rotation_size;
	if (asked->max_size)
		size = size ? MIN(size, asked->max_size / LEAST_CHUNK_COUNT)
			    : asked->max_size / USUAL_CHUNK_COUNT;
	unattended->rotation_size = options->rotation_size = size / unattended->recorder_count;
	unattended->rotation_due =
		asked->rotation_period ? monotonic_now() + asked->rotation_period : UINT64_MAX;
	unattended->retention.size_limit = asked->max_size;
	unattended->chunk_begin = time(NULL);
	options->rotation_descriptor = unattended->must_look;
	options->keeps_history = true;
	/* If the disk is too slow, it is still the newest events that are wanted. */
	if (asked->max_size && options->mode == CHANNEL_DISCARD)
		options->mode = CHANNEL_OVERWRITE;
	enum ctf_domain domain = options->is_kernel ? CTF_DOMAIN_KERNEL : CTF_DOMAIN_USER;
	TRY(create_trace(unattended, domain, &unattended->sinks[domain]));
	*sink = unattended->sinks[domain];
	return NULL;
}

/* A trace that could not be written is archived as far as it goes, and the recording then ends. */
static struct error *switch_traces(void *context)
{
	struct unattended *unattended = context;
	struct ctf_sink *next[CTF_DOMAIN_COUNT] = { 0 };
	for (enum ctf_domain domain = 0; domain < CTF_DOMAIN_COUNT && !unattended->is_last_chunk; domain++) {
		struct error *error =
			unattended->sinks[domain] ? create_trace(unattended, domain, &next[domain]) : NULL;
		if (error && domain && next[0])
			ctf_folder_discard(next[0]);
		TRY(error);
	}
	for (enum ctf_domain domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		struct ctf_sink *sink = unattended->sinks[domain];
		if (!sink)
			continue;
		scoped_error struct error *error =
			recorder_switch(unattended->recorders[domain], false, next[domain]);
		scoped_error struct error *closing = sink->close(sink);
		unattended->failure = unattended->failure ?: take(error) ?: take(closing);
		unattended->sinks[domain] = next[domain];
	}
	return NULL;
}

/* Keeps room for the open chunk and the next, so that nothing needs removing while a recorder waits. */
static void retain(struct unattended *unattended, const char *archive)
{
	uint64_t events = 0;
	uint64_t metadata = 0;
	for (enum ctf_domain domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		if (!unattended->recorders[domain])
			continue;
		struct chunk_status status = recorder_chunk(unattended->recorders[domain], false);
		events += status.events_before;
		metadata += status.first_metadata;
	}
	retention_add(&unattended->retention, archive, events - unattended->archived_events);
	uint64_t growth = unattended->metadata_size ? metadata - MIN(metadata, unattended->metadata_size) : 0;
	uint64_t chunk = metadata + unattended->recorder_count *
					    (full_chunk_size(unattended->rotation_size) + TRACE_SLACK);
	unattended->archived_events = events;
	unattended->metadata_size = metadata;
	unattended_make_room(unattended, unattended->is_last_chunk ? 0 : 2 * chunk + 2 * growth);
}

static struct error *archive(struct unattended *unattended)
{
	scoped(string_list_deinit) string_list folders = { 0 };
	struct open_trace traces[CTF_DOMAIN_COUNT];
	for (enum ctf_domain domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		if (!unattended->sinks[domain])
			continue;
		vec_push(&folders, folder_of(unattended, domain));
		traces[folders.count - 1] = (struct open_trace){ *vec_last(&folders), domain, NULL };
	}
	struct chunk chunk = {
		unattended->options->folder,  traces,	     folders.count, unattended->chunk_begin,
		&unattended->totals.archives, switch_traces, unattended
	};
	scoped_free char *path = NULL;
	TRY(archive_chunk(&chunk, &path));
	unattended->chunk_begin = time(NULL);
	retain(unattended, path);
	return take(unattended->failure);
}

static bool is_large_enough(const struct unattended *unattended, bool flushes)
{
	bool is_due = false;
	for (enum ctf_domain domain = 0; domain < CTF_DOMAIN_COUNT && unattended->rotation_size; domain++)
		is_due |= unattended->recorders[domain] &&
			  recorder_chunk(unattended->recorders[domain], flushes).size >=
				  unattended->rotation_size;
	return is_due;
}

struct error *chunks_rotate(struct unattended *unattended)
{
	uint64_t period = unattended->options->rotation_period;
	bool is_time = monotonic_now() >= unattended->rotation_due;
	if (!is_time && !is_large_enough(unattended, false))
		return NULL;
	TRY(archive(unattended));
	if (is_time)
		unattended->rotation_due =
			MAX(unattended->rotation_due + period, monotonic_now() + SHORTEST_ROTATION);
	/* What has waited in the buffers may fill the next chunk at once, which then asks for another look.
	 */
	is_large_enough(unattended, true);
	return NULL;
}

/* As in a session, the last chunk is archived only if others were. */
struct error *chunks_finish(struct unattended *unattended)
{
	scoped_error struct error *error = NULL;
	while (!error && is_large_enough(unattended, true))
		error = archive(unattended);
	unattended->is_last_chunk = true;
	if (!error && unattended->totals.archives)
		error = archive(unattended);
	error_drop(switch_traces(unattended));
	return take(error) ?: take(unattended->failure);
}
