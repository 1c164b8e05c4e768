/* locks BEFORE AFTER: calls mlockall() with each of those flags, unless 0, and prints what came of it. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "footprint.h"

#define PAGE 4096L
#define PAGES 64

static long status_kb(const char *field)
{
	char line[256];
	long value = -1;
	FILE *status = fopen("/proc/self/status", "r");
	while (fgets(line, sizeof(line), status)) {
		if (!strncmp(line, field, strlen(field)))
			value = strtol(line + strlen(field), NULL, 10);
	}
	fclose(status);
	return value;
}

static char *new_pages(long count)
{
	return mmap(NULL, (size_t)(count * PAGE), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int resident(char *pages)
{
	unsigned char states[PAGES];
	int count = 0;
	CHECK(!mincore(pages, PAGES * PAGE, states));
	for (int i = 0; i < PAGES; i++)
		count += states[i] & 1;
	return count;
}

static int lock(const char *flags)
{
	int number = (int)strtol(flags, NULL, 10);
	if (!number)
		return 0;
	return (getenv("BY_NUMBER") ? syscall(SYS_mlockall, number) : mlockall(number)) ? errno : 0;
}

int main(int count, char **arguments)
{
	CHECK(count == 3);
	char *earlier = new_pages(PAGES);
	CHECK(!mprotect(earlier + 3 * PAGE, 9 * PAGE, PROT_NONE));
	if (getenv("TOO_LARGE"))
		new_pages(4096);
	setvbuf(stdin, NULL, _IONBF, 0);
	status_kb("VmLck:");
	printf("lock %d\n", lock(arguments[1]));
	pause_at("ready");
	work("a");
	printf("lock %d\n", lock(arguments[2]));
	work("b");
	printf("resident %d %d\n", resident(earlier), resident(new_pages(PAGES)));
	printf("locked %ld\n", status_kb("VmLck:"));
	pause_at("between");
	printf("locked %ld\n", status_kb("VmLck:"));
}
