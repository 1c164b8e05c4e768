/* Reaches `leaf` by several ways: through inlined functions, a signal handler, a child and generated code. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, weak))
#define INLINED static inline __attribute__((always_inline))

static volatile long sink;

KEPT void leaf(long size)
{
	sink += size;
}

INLINED void inner(long size)
{
	leaf(size); /* in inner */
	sink++;
}

KEPT void parse(long size)
{
	inner(size); /* in parse */
	sink++;
}

KEPT void render(long size)
{
	leaf(size); /* in render */
	sink++;
}

static void on_signal(int number)
{
	render(number);
	sink++;
}

/* Runs "push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret", and names it as a JIT compiler would. */
static void call_from_generated_code(void)
{
	static const char code[] = "\x55\x48\x89\xe5\xff\xd6\x5d\xc3";
	void *place = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(place, code, sizeof(code));
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx %zx JS:*draw \"a;b\".js:3\n", (long)place, sizeof(code));
	fclose(map);
	puts(path);
	((void (*)(long, void (*)(long)))place)(1, leaf);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "jit")) {
		call_from_generated_code();
		return 0;
	}
	signal(SIGUSR1, on_signal);
	pid_t child = fork();
	for (int i = 0; i < 3; i++)
		parse(100); /* in main */
	if (!child)
		return 0;
	wait(NULL);
	render(7);
	raise(SIGUSR1);
	return 0;
}
