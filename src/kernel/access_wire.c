#include "kernel/access_wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/buffer.h"

struct header {
	uint32_t version;
	uint32_t kind;
	uint32_t number;
	uint32_t path_size;
	uint32_t text_size;
};

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

static struct error *gone(void)
{
	return error_new(ERROR_GONE, "the connection was closed");
}

static struct error *failure(const char *what)
{
	if (errno == EAGAIN)
		return error_new(ERROR_NOT_READY, "it has kept silent for too long, and may be stopped");
	return errno == EPIPE || errno == ECONNRESET ? gone() : error_system("cannot %s", what);
}

struct error *access_set_timeout(int socket, int option, int seconds)
{
	const struct timeval timeout = { seconds, 0 };
	return setsockopt(socket, SOL_SOCKET, option, &timeout, sizeof(timeout))
		       ? error_system("cannot set a socket's timeout")
		       : NULL;
}

struct error *access_send(int socket, const struct tracefs_request *request)
{
	struct header header = { ACCESS_VERSION, request->kind, request->number,
				 (uint32_t)strlen(request->path), (uint32_t)strlen(request->text) };
	scoped(buffer_deinit) struct buffer frame = { 0 };
	buffer_append(&frame, &header, sizeof(header));
	buffer_append_text(&frame, request->path);
	buffer_append_text(&frame, request->text);
	union rights rights = { .room = { 0 } };
	rights.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
					  .cmsg_level = SOL_SOCKET,
					  .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(&rights.header), &request->descriptor, sizeof(int));
	for (size_t done = 0; done < frame.size;) {
		struct msghdr message = { .msg_iov = &(struct iovec){ frame.bytes + done, frame.size - done },
					  .msg_iovlen = 1,
					  .msg_control = &rights,
					  .msg_controllen =
						  !done && request->descriptor >= 0 ? sizeof(rights) : 0 };
		ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
		if (sent < 0)
			return failure("send");
		done += (size_t)sent;
	}
	return NULL;
}

struct error *access_answer(int socket, const struct error *refusal, const struct access_message *result)
{
	if (refusal)
		return access_send(socket, &(struct tracefs_request){
						   (enum tracefs_request_kind)(refusal->kind + 1),
						   (uint32_t)refusal->number, "", refusal->message, -1 });
	return access_send(socket, &(struct tracefs_request){ 0, result->number, "", result->text ?: "",
							      result->descriptor });
}

/* A descriptor is taken only while `*descriptor` is -1. The kernel closes those that it has no room for. */
static struct error *receive(int socket, void *bytes, size_t size, int *descriptor)
{
	for (size_t done = 0; done < size;) {
		union rights rights;
		struct msghdr message = { .msg_iov = &(struct iovec){ (char *)bytes + done, size - done },
					  .msg_iovlen = 1,
					  .msg_control = &rights,
					  .msg_controllen = *descriptor < 0 ? CMSG_LEN(sizeof(int)) : 0 };
		ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
		if (got <= 0)
			return got ? failure("receive") : gone();
		const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
		if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof(int)))
			memcpy(descriptor, CMSG_DATA(header), sizeof(int));
		done += (size_t)got;
	}
	return NULL;
}

static struct error *receive_text(int socket, size_t size, size_t limit, char **text, int *descriptor)
{
	if (size > limit)
		return error_new(ERROR_DAMAGED, "a text of %zu bytes is past the limit of %zu", size, limit);
	*text = xalloc(size + 1, 1);
	TRY(receive(socket, *text, size, descriptor));
	return strlen(*text) == size ? NULL : error_new(ERROR_DAMAGED, "the message holds a NUL");
}

struct error *access_receive(int socket, size_t limit, struct access_message *message)
{
	struct header header;
	TRY(receive(socket, &header, sizeof(header), &message->descriptor));
	if (header.version != ACCESS_VERSION)
		return error_new(
			ERROR_UNSUPPORTED,
			"versions %u and %d of the tracing group's protocol have met; use the release of "
			"Sonde that root's daemon is",
			header.version, ACCESS_VERSION);
	message->kind = header.kind;
	message->number = header.number;
	TRY(receive_text(socket, header.path_size, limit, &message->path, &message->descriptor));
	return receive_text(socket, header.text_size, limit, &message->text, &message->descriptor);
}
