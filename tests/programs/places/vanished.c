/*
 * Lines that leave no instruction on some of their paths. Those tagged "exact" must be right and not marked,
 * and those tagged "counted" must be right or marked.
 */
#include <stdbool.h>
#include <string.h>

#define APART __attribute__((noinline))

struct item {
	int kind;
	int size;
	const char *name;
};

volatile long sink;

APART int use(long value)
{
	sink = value;
	return value % 4 == 3;
}

/* Each outcome of the first test goes straight to its goal, past the test of `is_seen`. */
APART bool decided(const struct item *item, const char *text)
{
	bool is_seen = item->kind == 1 && !strcmp(item->name, text);
	if (is_seen) /* exact */
		use(item->size);
	return is_seen; /* exact */
}

/* The comparison is put off until it is needed, and so is skipped by a branch that is taken. */
APART void put_off(const struct item *item, const char *text)
{
	bool is_named = !strcmp(item->name, text); /* exact */
	if (item->kind == 2 && is_named)
		use(item->size);
	sink = 1;
}

/* A `continue` within a `switch` skips the line after it. */
APART void continued(const struct item *items, int count)
{
	for (int i = 0; i < count; i++) {
		switch (items[i].kind) {
		case 1:
			use(1);
			continue;
		case 2:
			use(2);
		}
		sink = i; /* exact */
	}
}

/* Where `kind` is not 2, neither test of it can hold, and the second is skipped. */
APART void chained(const struct item *item)
{
	if (item->kind == 2 && item->size > 4)
		use(1);
	else if (item->kind == 2 && item->name[0] == 'b') /* an else */
		sink = 2;
}

/* In unoptimised code, clang begins a range of cases with a jump that has the line before it. */
APART int ranged(int key)
{
	switch (key) {
	case 0:
		return use(0); /* exact */
	case 1 ... 100:
		return use(key) + 1;
	}
	return 0;
}

/* The caller that discards the result leaves no trace of the call. */
static inline int size_of(const struct item *item)
{
	return item->size; /* counted */
}

/* This one only computes too, but its one call is in place. */
static inline long mixed(long value)
{
	return (value ^ value >> 7) * 0x9e3779b1; /* exact */
}

APART void computed(const struct item *item)
{
	use(size_of(item));
	int unused = size_of(item);
	(void)unused;
	use(mixed(sink));
	sink = 0;
}

static inline bool is_same(const char *a, const char *b)
{
	if (!a)
		return false;
	return !strcmp(a, b);
}

/* If the name is null, the first call's test decides for the others. */
APART bool listed(const char *name)
{
	return is_same(name, "alpha") || /* the first test */
	       is_same(name, "beta") ||	 /* an operand */
	       is_same(name, "gamma");
}

int main(int count, char **words)
{
	(void)words;
	struct item items[7];
	for (int i = 0; i < 7; i++) {
		items[i] = (struct item){ (i + count) % 3, i, i % 2 ? "a" : "b" };
		sink = decided(&items[i], words[count] ? "" : "a");
		put_off(&items[i], words[count] ? "" : "a");
		continued(items, i + 1);
		chained(&items[i]);
		sink = ranged(i % 3 + count - 1);
		computed(&items[i]);
		sink = listed(words[count]);
	}
	return 0;
}
