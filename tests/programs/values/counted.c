/* Pointers with lengths, computed indexes and casts. Each function is a place for probes. */
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <uchar.h>
#include <wchar.h>

#ifdef __clang__
#define PLACE __attribute__((noinline, optnone))
#else
#define PLACE __attribute__((noipa))
#endif

struct slice {
	size_t len;
	const unsigned char *data;
};

struct item {
	char tag;
	int price;
	const char *label;
};

struct square {
	int kind;
	long side;
};

typedef struct square square_t;

struct packet {
	char name[4];
	short count;
	short samples[];
};

int table[4] = { 10, 11, 12, 13 };
int calls;

PLACE void send_slice(const struct slice *slice)
{
	calls += slice != 0;
}

PLACE int fill(char *buffer, int size, int *status)
{
	calls++;
	*status = size;
	errno = size;
	if (size < 4)
		return -1;
	memcpy(buffer, "a\0\xc3\xa9", 4); /* NOLINT(bugprone-not-null-terminated-result) */
	return 4;
}

PLACE void compute(const int *start, const int *end, int n, unsigned u, unsigned char small, void *shape)
{
	calls += start < end && n && u && small && shape;
}

PLACE void list(const struct item *items, const char *const *names, long n, const struct packet *packet)
{
	calls += items && names && n && packet;
}

PLACE void wide(const wchar_t *w, const char16_t *s, const char32_t (*array)[4])
{
	calls += w && s && array;
}

PLACE void use(const int *numbers)
{
	calls += *numbers;
}

__attribute__((noinline)) void variable(int n)
{
	int squares[n];
	for (int i = 0; i < n; i++)
		squares[i] = i * i;
	use(squares); /* filled */
	calls += n;
}

int main(void)
{
	char *page = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(page, 'x', 4096);
	munmap(page + 4096, 4096);
	const unsigned char *text = (const unsigned char *)"/api\0\xff\"secret";
	const struct slice slices[] = { { 4, text },
					{ 7, text },
					{ 0, 0 },
					{ 3, 0 },
					{ (size_t)-5, text },
					{ (size_t)1 << 40, (unsigned char *)page },
					{ 100, (unsigned char *)page + 4093 } };
	square_t square = { 1, 42 };
	const struct item items[70] = { { 'a', 5, "tea" }, { 'b', 7, 0 } };
	const char *const names[70] = { "one", "two" };
	static const struct packet packet = { "pkt", 3, { -1, 2, 3 } };
	static const char32_t array[4] = U"abc\u20ac";
	/* The first round makes the pages known, so that generated code reads them in the second. */
	for (int round = 0; round < 2; round++) {
		char buffer[8] = "oldtext";
		int status = 0;
		for (size_t i = 0; i < sizeof(slices) / sizeof(*slices); i++)
			send_slice(&slices[i]);
		fill(buffer, 8, &status);
		fill(buffer, 2, &status);
		compute(table, table + 3, 3, 1, 200, &square);
		compute(table + 3, table, 0, 7, 1, &square);
		compute(table, table, -7, 2, 1, 0);
		list(items, names, 2, &packet);
		list(items, names, 70, &packet);
		wide(L"plain", u"ascii", &array);
		wide(L"na\u00efve \U0001f600", (const char16_t[]){ 0xd83d, 0xde00, 'x', 0xd800, 'y', 0 },
		     &array);
		variable(4 + round);
	}
	return 0;
}
