/*
 * Speaks to root's daemon as src/kernel/access_wire.h describes, with none of Sonde's code. Each line of the
 * input is a request, KIND|NUMBER|PATH|TEXT|FILE, in which '~' stands for a newline; FILE is opened and sent
 * along. Each answer is printed as a line.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void replace(char *text, char old, char new)
{
	for (; (text = strchr(text, old)); text++)
		*text = new;
}

static void print_answer(int line)
{
	uint32_t header[5];
	if (recv(line, header, sizeof(header), MSG_WAITALL) != sizeof(header)) {
		puts("closed");
		return;
	}
	char *text = calloc(header[4] + 1, 1);
	if (header[4])
		recv(line, text, header[4], MSG_WAITALL);
	replace(text, '\n', '~');
	printf("%s %s\n", header[1] ? "refused" : "done", text);
	free(text);
}

static void send_request(int line, char *request)
{
	char *parts[5];
	for (int i = 0; i < 5; i++)
		parts[i] = strsep(&request, "|") ?: "";
	uint32_t header[] = { getenv("VERSION") ? atoi(getenv("VERSION")) : 1, atoi(parts[0]), atoi(parts[1]),
			      strlen(parts[2]),
			      getenv("SIZE") ? strtoul(getenv("SIZE"), NULL, 0) : strlen(parts[3]) };
	struct iovec pieces[] = { { header, sizeof(header) },
				  { parts[2], header[3] },
				  { parts[3], strlen(parts[3]) } };
	_Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(int))] = { 0 };
	struct cmsghdr *rights = (struct cmsghdr *)room;
	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	int file = open(parts[4], O_RDONLY);
	memcpy(CMSG_DATA(rights), &file, sizeof(file));
	struct msghdr message = { NULL, 0, pieces, 3, room, file < 0 ? 0 : sizeof(room), 0 };
	sendmsg(line, &message, MSG_NOSIGNAL);
	close(file);
}

int main(int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[argc - 1]);
	if (connect(line, (struct sockaddr *)&address, sizeof(address)))
		return 1;
	print_answer(line);
	for (char request[4096]; fgets(request, sizeof(request), stdin);) {
		request[strcspn(request, "\n")] = '\0';
		replace(request, '~', '\n');
		send_request(line, request);
		print_answer(line);
		fflush(stdout);
	}
	/* The daemon hangs up when it has cleared up. */
	shutdown(line, SHUT_WR);
	return recv(line, &address, 1, 0) > 0;
}
