/* Buffers with lengths and indexes, for the kernel's probes. With an argument, it also writes some. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

#define PROBED __attribute__((noipa))
#define PAGE 4096L

struct point {
	int x, y;
};

struct shape {
	long count;
	struct point *points;
	char names[3][6];
	const char *labels[3];
};

short grid[4][5] = { [2] = { 1, 2, 3, -4, 5 } };

PROBED long carry(const char *data, long size)
{
	return data ? size : 0;
}

PROBED long pick(const void *shape, const long *numbers, int index, const wchar_t *title)
{
	return shape && numbers && title ? index : 0;
}

int main(int argc, char **argv)
{
	(void)argv;
	char *pages = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *end = pages + 3 * PAGE;
	munmap(end, PAGE);
	for (int i = 0; i < 3 * PAGE; i++)
		pages[i] = (char)('a' + i % 26);
	carry("GET /\0rest", 8);
	carry(pages, 3 * PAGE);
	carry(end - 3900, 700);
	carry(pages + PAGE - 3, 10);
	carry(end - 16, 16);
	carry(end - 16, 40);
	carry(end, 4);
	carry(NULL, 0);
	carry(pages, -1);

	struct point points[] = { { 1, -2 }, { 3, -4 }, { 5, -6 } };
	struct shape shape = { 3, points, { "one", "two", "three" }, { "a", "b", "c" } };
	static long numbers[200];
	for (int i = 0; i < 200; i++)
		numbers[i] = i * i;
	pick(&shape, numbers, 1, L"th\u00e9");
	pick(&shape, numbers, 2, L"tea");
	pick(NULL, numbers, 150, NULL);

	if (argc == 1)
		return 0;
	/* The kernel drops an event with so long a text. */
	if (write(1, pages, 8) < 0)
		return 1;
	memset(pages, 0, 3 * PAGE);
	memcpy(pages + PAGE - 3, "x\0y\0z\0", 6);
	memcpy(end - 16, "the very\0\0\0 end.", 16);
	return write(1, pages + PAGE - 3, 5) < 0 || write(1, end - 16, 16) < 0 ||
	       write(1, end - 16, 40) < 0 || write(1, end, 4) < 0;
}
