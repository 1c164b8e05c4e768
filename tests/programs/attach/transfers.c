/*
 * Makes one call that blocks half done, the one that the first argument names, and checks what it gives. With
 * a second argument, in a thread. It prints a line before the call. Then a child, which is never traced,
 * moves the transfer on a little at each line of input, answers, and finishes it at the end of the input.
 */
#include <linux/aio_abi.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "ends.h"

#define LARGE (1 << 20)
#define MESSAGES 24

static unsigned char pattern[LARGE];
static unsigned char received[LARGE];
static struct ends ends;
static int sender; /* the child's copy of the near end */
static pid_t child;
static volatile sig_atomic_t signals;

__attribute__((noipa)) long work(long number)
{
	return number * 3 + 1;
}

static void announce(void)
{
	CHECK(write(STDOUT_FILENO, "\n", 1) == 1);
}

/* The child calls move() for each part. With no `total`, the end of the input closes its end. */
static void start_child(void (*move)(size_t at, size_t size), size_t first, size_t part, size_t total)
{
	child = fork();
	if (child) {
		/* A terminal that is hung up drops its input. */
		CHECK(isatty(ends.far) || !close(ends.far));
		announce();
		return;
	}
	size_t at = first;
	CHECK(!close(ends.near));
	for (char line; read(STDIN_FILENO, &line, 1) == 1; at += part) {
		if (part)
			move(at, part);
		announce();
	}
	if (total)
		move(at, total - at);
	_exit(0);
}

static void take(size_t at, size_t size)
{
	for (ssize_t got; size; at += (size_t)got, size -= (size_t)got) {
		got = read(ends.far, received, size);
		CHECK(got > 0 && !memcmp(received, pattern + at, (size_t)got));
	}
}

static void give(size_t at, size_t size)
{
	CHECK(write(ends.far, pattern + at, size) == (ssize_t)size);
}

static void start_taking(struct ends opened)
{
	ends = opened;
	start_child(take, 0, 100000, LARGE);
}

/* One byte is there from the start. */
static void start_giving(struct ends opened, size_t total)
{
	ends = opened;
	give(0, 1);
	start_child(give, 1, 3, total);
}

static void check_received(ssize_t result, size_t size)
{
	errno = (int)result;
	CHECK(result == (ssize_t)size && !memcmp(received, pattern, size));
}

/* Elements of several sizes, one of them empty. */
static struct msghdr message_over(unsigned char *bytes, size_t size)
{
	static struct iovec vector[5];
	size_t cuts[] = { 0, size / 50, size / 50, size / 4, size / 3, size };
	for (int i = 0; i < 5; i++)
		vector[i] = (struct iovec){ bytes + cuts[i], cuts[i + 1] - cuts[i] };
	return (struct msghdr){ .msg_iov = vector, .msg_iovlen = 5 };
}

/* The kernel changes no register but three, and compilers count on that. Nor is the red zone touched. */
static void write_keeps_registers(void)
{
	start_taking(open_pipe());
	long result = SYS_write;
	long kept[] = { ends.near, (long)pattern, LARGE, 11, 12, 13, 14 };
	register long fourth __asm__("r10") = 12;
	register long fifth __asm__("r8") = 13;
	register long sixth __asm__("r9") = 14;
	long red_zone;
	__asm__ volatile("movq $15, -128(%%rsp)\n syscall\n mov -128(%%rsp), %%rcx"
			 : "+a"(result), "+D"(kept[0]), "+S"(kept[1]), "+d"(kept[2]), "+b"(kept[3]),
			   "+r"(fourth), "+r"(fifth), "+r"(sixth), "=c"(red_zone)
			 :
			 : "r11", "memory");
	long others = (fourth != 12) + (fifth != 13) + (sixth != 14) + (red_zone != 15);
	CHECK(result == LARGE && kept[0] == ends.near && kept[1] == (long)pattern && kept[2] == LARGE);
	CHECK(kept[3] == 11 && !others);
}

static void write_vector(void)
{
	start_taking(open_pipe());
	CHECK(writev(ends.near, message_over(pattern, LARGE).msg_iov, 5) == LARGE);
}

static void write_terminal(void)
{
	start_taking(open_terminal(1, 0));
	CHECK(write(ends.near, pattern, LARGE) == LARGE);
}

static void send_local(void)
{
	start_taking(open_local(SOCK_STREAM));
	CHECK(send(ends.near, pattern, LARGE, 0) == LARGE);
}

static void send_message(void)
{
	start_taking(open_tcp());
	struct msghdr message = message_over(pattern, LARGE);
	CHECK(sendmsg(ends.near, &message, 0) == LARGE);
}

static void send_file(void)
{
	off_t offset = 0;
	int file = memfd_create("pattern", 0);
	CHECK(write(file, pattern, LARGE) == LARGE);
	start_taking(open_tcp());
	CHECK(sendfile(ends.near, file, &offset, LARGE) == LARGE && offset == LARGE);
}

static void receive_all(void)
{
	start_giving(open_local(SOCK_STREAM), 200);
	check_received(recv(ends.near, received, 200, MSG_WAITALL), 200);
}

static void receive_message(void)
{
	start_giving(open_tcp(), 200);
	struct msghdr message = message_over(received, 200);
	check_received(recvmsg(ends.near, &message, MSG_WAITALL), 200);
}

static void peek(void)
{
	start_giving(open_tcp(), 200);
	check_received(recv(ends.near, received, 200, MSG_WAITALL | MSG_PEEK), 200);
}

static void read_to_low_water(void)
{
	struct ends opened = open_local(SOCK_STREAM);
	set_number(opened.near, SO_RCVLOWAT, 50);
	start_giving(opened, 50);
	check_received(read(ends.near, received, 200), 50);
}

static void read_vector_to_low_water(void)
{
	struct ends opened = open_local(SOCK_STREAM);
	struct iovec vector[] = { { received, 30 }, { received + 30, 20 }, { received + 50, 100 } };
	set_number(opened.near, SO_RCVLOWAT, 50);
	CHECK(dup(opened.far) >= 0);
	start_giving(opened, 50);
	check_received(readv(ends.near, vector, 3), 50);
}

static void receive_before_empty_element(void)
{
	struct ends opened = open_local(SOCK_STREAM);
	struct iovec vector[] = { { received, 200 }, { received, 0 } };
	CHECK(dup(opened.far) >= 0);
	start_giving(opened, 200);
	check_received(
		recvmsg(ends.near, &(struct msghdr){ .msg_iov = vector, .msg_iovlen = 2 }, MSG_WAITALL), 200);
}

static void read_terminal(void)
{
	start_giving(open_terminal(50, 0), 50);
	check_received(read(ends.near, received, 60), 50);
}

static void read_terminal_with_timer(void)
{
	start_giving(open_terminal(50, 250), 50);
	check_received(read(ends.near, received, 60), 50);
}

static void give_each(size_t at, size_t count)
{
	for (size_t i = at; i < at + count; i++)
		give(i, 1);
}

static void take_each(size_t at, size_t count)
{
	for (size_t i = at; i < at + count; i++)
		take(i * 10000, 10000);
}

static struct mmsghdr *messages_over(unsigned char *bytes, size_t size)
{
	static struct iovec elements[MESSAGES];
	static struct mmsghdr messages[MESSAGES];
	for (size_t i = 0; i < MESSAGES; i++) {
		elements[i] = (struct iovec){ bytes + i * size, size };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &elements[i], .msg_iovlen = 1 };
	}
	return messages;
}

static void receive_messages(void)
{
	ends = open_local(SOCK_SEQPACKET);
	give(0, 1);
	start_child(give_each, 1, 2, MESSAGES);
	check_received(recvmmsg(ends.near, messages_over(received, 1), MESSAGES, 0, NULL), MESSAGES);
	CHECK(recv(ends.near, received, 1, MSG_DONTWAIT) == 0 || errno == EAGAIN);
}

static void send_messages(void)
{
	ends = open_local(SOCK_SEQPACKET);
	set_number(ends.near, SO_SNDBUF, 20000);
	start_child(take_each, 0, 3, MESSAGES);
	CHECK(sendmmsg(ends.near, messages_over(pattern, 10000), MESSAGES, 0) == MESSAGES);
}

/* One request is complete at once, and the other when the child closes its end. */
static void gather_completions(void)
{
	aio_context_t context = 0;
	struct io_event events[2];
	ends = open_local(SOCK_STREAM);
	struct iocb polls[] = { { .aio_data = 1, .aio_buf = POLLOUT }, { .aio_data = 2, .aio_buf = POLLIN } };
	CHECK(!syscall(SYS_io_setup, 2, &context));
	for (struct iocb *poll = polls; poll < polls + 2; poll++) {
		poll->aio_lio_opcode = IOCB_CMD_POLL;
		poll->aio_fildes = (unsigned)ends.near;
		CHECK(syscall(SYS_io_submit, context, 1, &poll) == 1);
	}
	start_child(NULL, 0, 0, 0);
	CHECK(syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2);
	CHECK(events[0].data == 1 && events[1].data == 2);
}

static void count_signal(int number)
{
	signals++;
}

static void signal_parent(size_t at, size_t size)
{
	CHECK(!kill(getppid(), SIGUSR1));
	CHECK(!poll(NULL, 0, 0) && poll(&(struct pollfd){ ends.far, 0, 0 }, 1, -1) == 1);
}

/* A handler ends the call with its count, even with SA_RESTART. */
static void end_by_signal(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = count_signal, .sa_flags = SA_RESTART }, NULL);
	pthread_sigmask(SIG_SETMASK, &set, NULL);
	ends = open_pipe();
	start_child(signal_parent, 0, 0, 1);
	CHECK(write(ends.near, pattern, LARGE) == fcntl(ends.near, F_GETPIPE_SZ) && signals == 1);
	CHECK(!close(ends.near));
}

static void end_by_closed_pipe(void)
{
	signal(SIGPIPE, count_signal);
	ends = open_pipe();
	start_child(NULL, 0, 0, 0);
	CHECK(write(ends.near, pattern, LARGE) == fcntl(ends.near, F_GETPIPE_SZ) && signals == 1);
}

/* The error is kept for the next call, and there is no SIGPIPE. */
static void end_by_reset(void)
{
	ends = open_tcp();
	start_child(NULL, 0, 0, 0);
	ssize_t sent = write(ends.near, pattern, LARGE);
	CHECK(sent > 0 && sent < LARGE && write(ends.near, pattern, 1) < 0 && errno == ECONNRESET);
}

static void end_by_end_of_data(void)
{
	ends = open_tcp();
	give(0, 7);
	start_child(NULL, 0, 0, 0);
	check_received(recv(ends.near, received, 200, MSG_WAITALL), 7);
}

static void refuse(size_t at, size_t size)
{
	CHECK(!close(ends.far) && write(sender, "", 1) == 1);
}

/* The error is kept for the next call. */
static void end_messages_by_error(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	ends = (struct ends){ socket(AF_INET, SOCK_DGRAM, 0), socket(AF_INET, SOCK_DGRAM, 0) };
	CHECK(!bind(ends.far, (struct sockaddr *)&address, sizeof(address)));
	CHECK(!getsockname(ends.far, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }));
	CHECK(!connect(ends.near, (struct sockaddr *)&address, sizeof(address)));
	CHECK(!getsockname(ends.near, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }));
	CHECK(!connect(ends.far, (struct sockaddr *)&address, sizeof(address)));
	sender = dup(ends.near);
	give(0, 1);
	start_child(refuse, 0, 0, 1);
	check_received(recvmmsg(ends.near, messages_over(received, 1), MESSAGES, 0, NULL), 1);
	CHECK(recv(ends.near, received, 1, MSG_DONTWAIT) < 0 && errno == ECONNREFUSED);
}

static void stop_reading(size_t at, size_t size)
{
	CHECK(!shutdown(ends.far, SHUT_RD) && poll(&(struct pollfd){ ends.far, 0, 0 }, 1, -1) == 1);
}

/* No poll() tells of that. */
static void end_by_local_shutdown(void)
{
	ends = open_local(SOCK_STREAM);
	start_child(stop_reading, 0, 0, 1);
	ssize_t sent = write(ends.near, pattern, LARGE);
	CHECK(sent > 0 && sent < LARGE && !close(ends.near));
}

static void stop_writing(size_t at, size_t size)
{
	CHECK(!shutdown(ends.far, SHUT_WR));
}

/* There is no SIGPIPE. The child has the same socket, and nobody reads the other. */
static void end_by_own_shutdown(void)
{
	ends.near = open_tcp().near;
	ends.far = dup(ends.near);
	start_child(stop_writing, 0, 0, 1);
	ssize_t sent = writev(ends.near, message_over(pattern, LARGE).msg_iov, 5);
	CHECK(sent > 0 && sent < LARGE);
}

static void give_and_reset(size_t at, size_t size)
{
	give(at, size);
	CHECK(!close(ends.far));
}

/* On one processor and without preemption, the data and the reset are both there when the thread wakes. */
static void receive_all_before_reset(void)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(!sched_setaffinity(0, sizeof(one), &one));
	CHECK(!sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }));
	ends = open_local(SOCK_STREAM);
	give(0, 1);
	CHECK(write(ends.near, "unread", 6) == 6);
	start_child(give_and_reset, 1, 0, 200);
	check_received(recv(ends.near, received, 200, MSG_WAITALL), 200);
}

/* These never block, but look for signals as they go. */
static void read_long(void)
{
	int zero = open("/dev/zero", O_RDONLY);
	int random = open("/dev/urandom", O_RDONLY);
	ends = open_local(SOCK_STREAM);
	start_child(NULL, 0, 0, 0);
	while (!poll(&(struct pollfd){ ends.near, POLLIN, 0 }, 1, 0)) {
		received[LARGE - 1] = 1;
		CHECK(read(zero, received, LARGE) == LARGE && !received[LARGE - 1]);
		CHECK(readv(random, message_over(received, LARGE).msg_iov, 5) == LARGE);
		CHECK(syscall(SYS_getrandom, received, LARGE, 0) == LARGE);
	}
}

#define SCENE(name)         \
	{                   \
#name, name \
	}

static const struct scene {
	const char *name;
	void (*play)(void);
} scenes[] = {
	SCENE(write_keeps_registers),
	SCENE(write_vector),
	SCENE(write_terminal),
	SCENE(send_local),
	SCENE(send_message),
	SCENE(send_messages),
	SCENE(send_file),
	SCENE(receive_all),
	SCENE(receive_message),
	SCENE(receive_messages),
	SCENE(peek),
	SCENE(read_to_low_water),
	SCENE(read_vector_to_low_water),
	SCENE(receive_before_empty_element),
	SCENE(read_terminal),
	SCENE(read_terminal_with_timer),
	SCENE(read_long),
	SCENE(gather_completions),
	SCENE(end_by_signal),
	SCENE(end_by_closed_pipe),
	SCENE(end_by_reset),
	SCENE(end_by_end_of_data),
	SCENE(end_messages_by_error),
	SCENE(end_by_local_shutdown),
	SCENE(end_by_own_shutdown),
	SCENE(receive_all_before_reset),
};

static void *play(void *name)
{
	const struct scene *scene = scenes;
	int status;
	while (strcmp(scene->name, name) != 0)
		scene++;
	scene->play();
	CHECK(waitpid(child, &status, 0) == child && !status);
	exit(0);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	fill_pattern(pattern, LARGE);
	if (argc < 3)
		play(argv[1]);
	CHECK(!pthread_create(&thread, NULL, play, argv[1]));
	pthread_join(thread, NULL);
}
