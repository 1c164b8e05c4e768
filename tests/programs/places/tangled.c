/*
 * Lines that an optimiser reaches without their marker, or through two, or runs for several rounds at once.
 * Those tagged "counted" must be right or marked, and those tagged "exact" must be right and not marked.
 */
#include <stdlib.h>

#define APART __attribute__((noinline))
#define CHECK(call)                     \
	do {                            \
		int failure = (call);   \
		if (failure)            \
			return failure; \
	} while (0)

volatile long sink;
int cells[256];
char flags[64];

APART int use(long value)
{
	sink = value;
	return value % 4 == 3;
}

/* Where `has_room` is known, the test of it is skipped, and with it gcc's marker. */
APART int threaded(long *limit, long wanted)
{
	int has_room;
	if (wanted < 100)
		has_room = 1;
	else
		has_room = use(wanted);
	if (has_room && *limit < wanted * 2) /* exact with gcc */
		*limit = wanted * 2;
	return has_room;
}

/* Its first instruction is the top of a loop. */
static inline void visit_flags(void)
{
	for (int i = 0; i < 40; i++) /* exact */
		if (flags[i])
			use(i);
}

APART void headers(const char *text)
{
	while (*text == ' ') { /* exact */
		use(*text++);  /* exact */
	}
	for (int round = 0; round < 50; round++) { /* exact */
		use(round);			   /* exact */
	}
}

static inline int check_range(long value)
{
	sink = value;
	if (value < 0)
		return use(value);
	return value > 1000 ? use(value) : 0;
}

APART int checked(long value)
{
	if (value & 1) {
		CHECK(check_range(value)); /* counted */
	}
	CHECK(use(value)); /* exact */
	sink = value;	   /* exact */
	return 0;
}

/* What follows the call of abort() is the next case, which does not go on from this one. */
APART void chosen(int key)
{
	switch (key) {
	case 100:
		abort();
	case 1:
		use(1); /* exact */
		break;
	default:
		sink = key; /* exact */
	}
}

APART long speculated(long a, long b, int wants_product)
{
	long result = a;
	if (wants_product) {
		result = a * b + 3; /* counted */
	}
	return result;
}

APART long looped(int count)
{
	long sum = 0;
	for (int i = 0; i < count; i++) {
		cells[i] = 0; /* counted */
	}
	use(count);
	for (int i = 0; i < 256; i++) {
		cells[i] += count; /* counted */
	}
	use(count);
	for (int i = 0; i < count; i++) {
		sum += cells[i] ^ i; /* counted */
	}
	use(sum);
	for (int i = 0; i < count; i++) {
		sum += i; /* counted */
	}
	return sum;
}

int main(int count, char **words)
{
	(void)words;
	long limit = 0;
	for (int i = 0; i < 7; i++) {
		threaded(&limit, i * 30 + count);
		headers(&"   text"[i % 3]);
		checked(i * 301);
		chosen(i % 3 + count - 1);
		sink = speculated(i, count, i % 3 == 0);
		sink = looped(i * 20 + count);
	}
	visit_flags();
	return 0;
}
