/*
 * The sink that fills a folder.
 *
 * Nothing is buffered here, so what was reported as written is in the file. babeltrace2 refuses a whole trace
 * for one cut packet, and a kill can cut a long write() short: so a large packet first goes in as an empty
 * one with much padding, and its content size is set last.
 *
 * Where a stream is split, each part is a CTF stream of its own, whose count of losses starts at 0. So every
 * reader gets the same, exact counts from whichever parts remain.
 *
 * The metadata is locked until the trace is marked as closed. The kernel drops the lock of a recorder that
 * dies, so readers can tell a trace that is being written from one that was cut off.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"
#include "ctf/format.h"
#include "ctf/translate.h"
#include "ctf/writer.h"

#define LARGE_PACKET (32 << 10)
#define WRITE_BEHIND_CHUNK ((off_t)4 << 20)
#define CACHED_CHUNKS 2 /* the newest chunks stay in the page cache while the disk writes them */
/* This many older chunks are dropped from the cache again, in case the disk was behind. */
#define RETRIED_CHUNKS 16
#define SUBFOLDER "sonde-trace"

struct trace_file {
	char *path; /* NULL until it is created */
	int descriptor;
	off_t size;
	off_t sent_to_disk;
	struct buffer *copy; /* of the whole file, for the metadata alone; or NULL */
};

struct stream_files {
	char *name;
	struct trace_file file;
	uint64_t part_count;  /* how many files the stream has had so far */
	uint64_t lost;	      /* the count of lost events in the last packet */
	uint64_t lost_before; /* that count at the end of the previous file */
	uint64_t end;	      /* the time of the last packet */
};

struct folder {
	struct ctf_sink sink;
	char *path;
	int descriptor;
	string_list created_folders;
	struct trace_file metadata;
	struct buffer metadata_copy;
	bool is_closed;
	struct ctf_translator *translator; /* NULL for CTF 1.8 */
	struct buffer fragments;	   /* that are not written yet */
	size_t translated_size;		   /* of the text that those came from */
	off_t close_note; /* the offset of the "closed" or "opened" note in the metadata, or 0 */
	VEC(struct stream_files) streams;
	uint64_t part_size; /* 0 where streams are not split */
	uint64_t parts_kept;
	uint64_t written;
};

static struct error *create_file(const struct folder *folder, const char *name, struct trace_file *file)
{
	scoped_free char *path = xformat("%s/%s", folder->path, name);
	int descriptor =
		openat(folder->descriptor, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_FILE_MODE);
	if (descriptor < 0)
		return error_system("cannot create %s", path);
	*file = (struct trace_file){ .path = take(path), .descriptor = descriptor };
	return NULL;
}

/* Sets `error` if closing fails, unless it is set already. */
static void close_file(struct trace_file *file, struct error **error)
{
	if (file->path && close(file->descriptor) && !*error)
		*error = error_system("cannot write %s", file->path);
	free(take(file->path));
}

static char *part_name(const struct folder *folder, const struct stream_files *stream, uint64_t part)
{
	if (!folder->part_size)
		return xstrdup(stream->name);
	return xformat("%s_%" PRIu64, stream->name, folder->parts_kept ? part % folder->parts_kept : part);
}

static struct error *begin_part(const struct folder *folder, struct stream_files *stream)
{
	struct error *error = NULL;
	close_file(&stream->file, &error);
	TRY(error);
	scoped_free char *name = part_name(folder, stream, stream->part_count);
	if (folder->parts_kept && stream->part_count >= folder->parts_kept)
		unlinkat(folder->descriptor, name, 0);
	TRY(create_file(folder, name, &stream->file));
	stream->part_count++;
	stream->lost_before = stream->lost;
	return NULL;
}

static bool write_at(int descriptor, const void *bytes, size_t size, off_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			pwrite(descriptor, (const uint8_t *)bytes + done, size - done, offset + done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

static bool write_as_padding_first(const struct trace_file *file, const struct ctf_packet_start *start,
				   const uint8_t *events, size_t size)
{
	struct ctf_packet_start empty = *start;
	off_t at = file->size + sizeof(empty);
	empty.content_bits = sizeof(empty) * 8;
	return write_at(file->descriptor, &empty, sizeof(empty), file->size) &&
	       !ftruncate(file->descriptor, at + size) && write_at(file->descriptor, events, size, at) &&
	       write_at(file->descriptor, start, sizeof(*start), file->size);
}

/* Adds the bytes just written to the file's size, or cuts off what a failed write left. */
static struct error *finish_write(struct trace_file *file, size_t size, bool succeeded)
{
	if (succeeded) {
		file->size += size;
		return NULL;
	}
	struct error *error = error_system("cannot write %s", file->path);
	if (ftruncate(file->descriptor, file->size))
		return error_hint(error, "the file's end is damaged");
	return error;
}

/* Starts writing full chunks to disk, and drops older ones from the page cache, without waiting. Reusing a
 * few pages is far quicker than filling the cache, and evicts nobody's data. */
static void write_behind(struct trace_file *file)
{
	off_t whole = ALIGN_DOWN(file->size, WRITE_BEHIND_CHUNK);
	if (whole == file->sent_to_disk)
		return;
	sync_file_range(file->descriptor, file->sent_to_disk, whole - file->sent_to_disk,
			SYNC_FILE_RANGE_WRITE);
	file->sent_to_disk = whole;
	off_t end = whole - CACHED_CHUNKS * WRITE_BEHIND_CHUNK;
	off_t begin = MAX(0, end - RETRIED_CHUNKS * WRITE_BEHIND_CHUNK);
	if (end > 0)
		posix_fadvise(file->descriptor, begin, end - begin, POSIX_FADV_DONTNEED);
}

static struct error *append_text(struct trace_file *file, const void *text, size_t size)
{
	TRY(finish_write(file, size, write_at(file->descriptor, text, size, file->size)));
	if (file->copy)
		buffer_append(file->copy, text, size);
	return NULL;
}

static struct error *append_metadata(struct ctf_sink *sink, const char *text, size_t size)
{
	struct folder *folder = (struct folder *)sink;
	if (!folder->translator)
		return append_text(&folder->metadata, text, size);
	/* Text that could not be written is offered again with more after it, and is translated only once. */
	size_t known = MIN(folder->translated_size, size);
	folder->translated_size = size;
	TRY(ctf_translate(folder->translator, text + known, size - known, &folder->fragments));
	TRY(append_text(&folder->metadata, folder->fragments.bytes, folder->fragments.size));
	folder->translated_size = folder->fragments.size = 0;
	return NULL;
}

/* Locks or unlocks the metadata. If the file system has no locks, readers call the trace incomplete. */
static void set_being_written(const struct folder *folder, bool is_being_written)
{
	fcntl(folder->metadata.descriptor, F_OFD_SETLK,
	      &(struct flock){ .l_type = is_being_written ? F_WRLCK : F_UNLCK,
			       .l_start = CTF_LOCKED_BYTE,
			       .l_len = 1 });
}

/* The one note is overwritten in place, so that reopening a trace works even when the disk is full. */
static struct error *mark_closed(struct ctf_sink *sink, bool is_closed)
{
	struct folder *folder = (struct folder *)sink;
	const char *note = is_closed ? CTF_NOTE_CLOSED : CTF_NOTE_OPENED;
	_Static_assert(sizeof(CTF_NOTE_CLOSED) == sizeof(CTF_NOTE_OPENED), "either note replaces the other");
	scoped(buffer_deinit) struct buffer fragment = { 0 };
	if (folder->translator) {
		ctf_translate_mark(note, &fragment);
		note = buffer_text(&fragment);
	}
	if (!is_closed)
		set_being_written(folder, true);
	struct error *error = NULL;
	folder->is_closed = is_closed;
	if (folder->close_note) {
		if (folder->metadata.copy)
			memcpy(folder->metadata_copy.bytes + folder->close_note, note, strlen(note));
		if (!write_at(folder->metadata.descriptor, note, strlen(note), folder->close_note))
			error = error_system("cannot write %s", folder->metadata.path);
	} else if (is_closed) {
		off_t end = folder->metadata.size;
		error = append_text(&folder->metadata, note, strlen(note));
		folder->close_note = error ? 0 : end;
	}
	if (is_closed)
		set_being_written(folder, false);
	return error;
}

/* Adjusts a packet's header for the stream's newest file, which is a CTF stream of its own. */
static struct error *enter_part(struct stream_files *stream, struct ctf_packet_start *start)
{
	start->stream |= (stream->part_count - 1) << 32;
	start->lost -= stream->lost_before;
	if (stream->file.size || !start->lost)
		return NULL;
	/* A loss is the difference between two packets, so the first must say 0. */
	struct ctf_packet_start first = *start;
	first.begin = first.end = MIN(stream->end, start->begin);
	first.content_bits = first.packet_bits = sizeof(first) * 8;
	first.lost = 0;
	return finish_write(&stream->file, sizeof(first),
			    write_at(stream->file.descriptor, &first, sizeof(first), 0));
}

static struct error *append_packet(struct ctf_sink *sink, size_t number, const char *name, const void *packet,
				   size_t size, uint64_t event_count)
{
	(void)event_count;
	struct folder *folder = (struct folder *)sink;
	while (folder->streams.count <= number)
		vec_push(&folder->streams, (struct stream_files){ 0 });
	struct stream_files *stream = &folder->streams.items[number];
	struct trace_file *file = &stream->file;
	if (!stream->name)
		stream->name = xstrdup(name);
	if (!file->path || (folder->part_size && file->size && file->size + size > folder->part_size))
		TRY(begin_part(folder, stream));
	struct ctf_packet_start start;
	memcpy(&start, packet, sizeof(start));
	if (folder->part_size)
		TRY(enter_part(stream, &start));
	bool succeeded =
		size >= LARGE_PACKET || folder->part_size
			? write_as_padding_first(file, &start, (const uint8_t *)packet + sizeof(start),
						 size - sizeof(start))
			: write_at(file->descriptor, packet, size, file->size);
	TRY(finish_write(file, size, succeeded));
	stream->lost = stream->lost_before + start.lost;
	stream->end = start.end;
	__atomic_fetch_add(&folder->written, size, __ATOMIC_RELAXED);
	write_behind(file);
	return NULL;
}

void ctf_folder_limit(struct ctf_sink *sink, uint64_t size, uint64_t count)
{
	struct folder *folder = (struct folder *)sink;
	folder->part_size = size;
	folder->parts_kept = size ? count : 0;
}

uint64_t ctf_folder_written(const struct ctf_sink *sink)
{
	return __atomic_load_n(&((const struct folder *)sink)->written, __ATOMIC_RELAXED);
}

static struct error *advance(struct ctf_sink *sink, uint64_t time)
{
	(void)sink, (void)time;
	return NULL;
}

static struct error *close_folder(struct ctf_sink *sink)
{
	struct folder *folder = (struct folder *)sink;
	struct error *error = NULL;
	close_file(&folder->metadata, &error);
	if (folder->translator)
		ctf_translator_deinit(folder->translator);
	free(folder->translator);
	buffer_deinit(&folder->fragments);
	buffer_deinit(&folder->metadata_copy);
	vec_for_each(stream, &folder->streams) {
		close_file(&stream->file, &error);
		free(stream->name);
	}
	scoped_close_at(&folder->descriptor);
	vec_deinit(&folder->streams);
	string_list_deinit(&folder->created_folders);
	free(folder->path);
	free(folder);
	return error;
}

void ctf_folder_discard(struct ctf_sink *sink)
{
	struct folder *folder = (struct folder *)sink;
	vec_for_each(stream, &folder->streams) {
		uint64_t count =
			MIN(stream->part_count, folder->parts_kept ? folder->parts_kept : UINT64_MAX);
		for (uint64_t part = 0; part < count; part++) {
			scoped_free char *name = part_name(folder, stream, part);
			unlinkat(folder->descriptor, name, 0);
		}
	}
	if (folder->metadata.path)
		unlinkat(folder->descriptor, CTF_METADATA_FILE, 0);
	for (size_t i = folder->created_folders.count; i-- > 0;)
		rmdir(folder->created_folders.items[i]);
	error_drop(close_folder(sink));
}

static struct error *make_folders(struct folder *folder)
{
	for (size_t length = 1; length <= strlen(folder->path); length++) {
		if (folder->path[length] && folder->path[length] != '/')
			continue;
		scoped_free char *path = xstrndup(folder->path, length);
		if (!mkdir(path, PRIVATE_FOLDER_MODE))
			vec_push(&folder->created_folders, take(path));
		else if (errno != EEXIST)
			return error_system("cannot create %s", path);
	}
	return NULL;
}

static bool holds_other_files(const char *path)
{
	DIR *listing = opendir(path);
	if (!listing)
		return false;
	bool found = false;
	for (const struct dirent *entry; !found && (entry = readdir(listing));)
		found = entry->d_name[0] != '.';
	closedir(listing);
	scoped_free char *metadata = xformat("%s/" CTF_METADATA_FILE, path);
	return found && access(metadata, F_OK) != 0;
}

struct error *ctf_folder_refusal(const char *path)
{
	struct error *error =
		error_new(ERROR_USAGE, "%s already holds a trace; choose another folder, or remove it", path);
	error->number = EEXIST;
	return error;
}

/* Creates the folder and its metadata file. O_EXCL keeps two recorders from sharing one folder. */
static struct error *claim(struct folder *folder, const char *path)
{
	if (!*path)
		return error_new(ERROR_USAGE, "the name of the trace's folder is empty");
	/* CTF takes every file beside the metadata for a stream. */
	folder->path = holds_other_files(path) ? xformat("%s/" SUBFOLDER, path) : xstrdup(path);
	TRY(make_folders(folder));
	folder->descriptor = open(folder->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder->descriptor < 0)
		return error_system("cannot create %s/" CTF_METADATA_FILE, folder->path);
	struct error *error = create_file(folder, CTF_METADATA_FILE, &folder->metadata);
	if (!error)
		set_being_written(folder, true);
	if (!error || error->number != EEXIST)
		return error;
	error_destroy(error);
	return ctf_folder_refusal(folder->path);
}

struct error *ctf_version_parse(const char *name, enum ctf_version *version)
{
	*version = !strcmp(name, "ctf-2") ? CTF_VERSION_2 : CTF_VERSION_1_8;
	if (*version == CTF_VERSION_2 || !strcmp(name, "ctf-1.8") || !strcmp(name, "default"))
		return NULL;
	return error_new(ERROR_USAGE, "unknown trace format '%s'; use ctf-1.8 or ctf-2", name);
}

void ctf_folder_choose_version(struct ctf_sink *sink, enum ctf_version version)
{
	if (version == CTF_VERSION_2)
		((struct folder *)sink)->translator = xalloc(1, sizeof(struct ctf_translator));
}

void ctf_folder_keep_metadata(struct ctf_sink *sink)
{
	struct folder *folder = (struct folder *)sink;
	folder->metadata.copy = &folder->metadata_copy;
}

/* The file is opened by its name again, since it may have been deleted or replaced. */
struct error *ctf_folder_rewrite_metadata(struct ctf_sink *sink)
{
	struct folder *folder = (struct folder *)sink;
	struct trace_file *file = &folder->metadata;
	scoped_close int descriptor =
		openat(folder->descriptor, CTF_METADATA_FILE,
		       O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, PRIVATE_FILE_MODE);
	if (descriptor < 0 || !write_at(descriptor, file->copy->bytes, file->copy->size, 0) ||
	    ftruncate(descriptor, file->size))
		return error_system("cannot write %s", file->path);
	close(file->descriptor);
	file->descriptor = take_descriptor(&descriptor);
	set_being_written(folder, !folder->is_closed);
	return NULL;
}

struct error *ctf_folder_create(const char *path, struct ctf_sink **sink)
{
	struct folder *folder = xalloc(1, sizeof(*folder));
	folder->sink =
		(struct ctf_sink){ append_metadata, append_packet, advance, close_folder, NULL, mark_closed };
	folder->descriptor = -1;
	struct error *error = claim(folder, path);
	if (error)
		ctf_folder_discard(&folder->sink);
	else
		*sink = &folder->sink;
	return error;
}
