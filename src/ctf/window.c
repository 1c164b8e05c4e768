#include "ctf/window.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "ctf/decode.h"

#define EVENT_BYTES_LIMIT ((size_t)64 << 20)

static void clear_slack(struct ctf_window *window)
{
	memset(buffer_reserve(&window->held, CTF_DECODE_SLACK), 0, CTF_DECODE_SLACK);
}

static struct error *fill(struct ctf_window *window, size_t wanted)
{
	if (wanted > EVENT_BYTES_LIMIT)
		return error_new(ERROR_UNSUPPORTED,
				 "%s: unsupported at offset %" PRIu64 ": an event takes over 64 MB",
				 window->path, window->offset);
	scoped_close int descriptor = open(window->path, O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return error_system("cannot open %s", window->path);
	buffer_reserve(&window->held, wanted + CTF_DECODE_SLACK);
	while (window->held.size < wanted) {
		ssize_t got = pread(descriptor, window->held.bytes + window->held.size,
				    wanted - window->held.size, (off_t)ctf_window_end(window));
		if (got > 0)
			window->held.size += got;
		else if (!got)
			return error_new(ERROR_DAMAGED, "%s shrank while it was read", window->path);
		else if (errno != EINTR)
			return error_system("cannot read %s at offset %" PRIu64, window->path,
					    ctf_window_end(window));
	}
	return NULL;
}

struct error *ctf_window_load(struct ctf_window *window, uint64_t offset)
{
	bool is_held = offset >= window->offset && offset < ctf_window_end(window);
	size_t wanted = MAX(window->read_size, is_held ? 2 * (ctf_window_end(window) - offset) : 0);
	window->offset = offset;
	window->held.size = 0;
	struct error *error = fill(window, MIN(wanted, window->size - offset));
	if (error)
		window->size = ctf_window_end(window);
	clear_slack(window);
	return error;
}

void ctf_window_feed(struct ctf_window *window, const void *bytes, size_t size, uint64_t needed)
{
	size_t spent = MIN(needed, window->size) - window->offset;
	if (spent > window->held.size / 2) {
		window->held.size -= spent;
		window->offset += spent;
		memmove(window->held.bytes, window->held.bytes + spent, window->held.size);
	}
	buffer_append(&window->held, bytes, size);
	window->size += size;
	clear_slack(window);
}
