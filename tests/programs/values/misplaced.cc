/* Variables whose locations an optimiser gets wrong: too early, too long, frozen or not yet written. */
#include <cstddef>
#include <cstdlib>
#include <cstring>

#define APART __attribute__((noinline))

volatile long sink;

APART void touch(const void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

APART int count_escapes(const char *text)
{
	int count = 0;
	bool escaped = false;
	for (size_t i = 0; text[i]; i++) {
		if (escaped) {
			escaped = false; /* unescaped */
			if (text[i] == 'n')
				touch(&text[count++]);
		} else {
			escaped = text[i] == '\\';
		}
	}
	return count;
}

const char *openers = "(<[";
const char *closers = ")>]";

APART int nesting(const char *text)
{
	size_t depth = 0;
	for (; *text; text++) {
		if (strchr(openers, *text)) {
			depth++;
		} else if (strchr(closers, *text)) {
			if (!depth--) /* advanced */
				return -1;
		}
		touch(text);
	}
	return (int)depth;
}

static inline bool runs_on(int shards, int index, int id)
{
	return id % shards == index;
}

APART int select_tests(const bool *enabled, int count, bool is_sharded)
{
	int shards = is_sharded ? atoi(getenv("A")) : -1;
	int index = is_sharded ? atoi(getenv("B")) : -1;
	int runnable = 0;
	int selected = 0;
	for (int suite = 0; suite < count; suite += 2) {
		for (int i = suite; i < suite + count / 2; i++) {
			touch(enabled); /* counted */
			bool is_runnable = enabled[i] && sink >= 0;
			bool is_elsewhere = is_sharded && !runs_on(shards, index, runnable);
			runnable += is_runnable;
			selected += is_runnable && !is_elsewhere;
		}
	}
	return selected;
}

struct span {
	const long *items;
	size_t count;
};

/* gcc now and then overlooks a write to a register of a struct parameter. Here it is not told of one. */
__attribute__((noipa)) APART long first_of(span from)
{
	__asm__ volatile("add $100, %rsi");
	sink = 1;
	return from.items[0]; /* clobbered */
}

APART long parse_all(const char *const *texts, int count)
{
	long sum = 0;
	for (int i = 0; i < count; i++) {
		char *rest;
		touch(nullptr);
		sum += strtol(texts[i], &rest, 0); /* unparsed */
		sum += *rest;
	}
	return sum;
}

struct stack {
	unsigned short depth;
	long words[8];
};

static inline long pop(stack *machine)
{
	return machine->words[--machine->depth];
}

__attribute__((const)) APART long twice(long value)
{
	return 2 * value;
}

APART long run(const char *code)
{
	stack machine;
	machine.depth = 0;
	for (; *code; code++) {
		long value = *code;
		if (*code == '+') {
			value = pop(&machine);
			sink = twice(value);
			sink = value; /* popped */
			value += pop(&machine);
		}
		machine.words[machine.depth++] = value;
		touch(&machine);
	}
	return machine.words[0];
}

struct point {
	int x;
	APART explicit point(int first) /* constructed */
	    : x(first)
	{
		touch(this); /* initialised */
	}
};

int main(int argc, char **argv)
{
	static const bool enabled[] = { true, true, false, true };
	static const long numbers[] = { 4, 5, 6, 7, 8 };
	static const char *const texts[] = { "1a", "2b" };
	sink = count_escapes("a\\nb\\t") + nesting("(a)") + select_tests(enabled, argc + 3, argc - 1);
	sink = first_of({ numbers, (size_t)argc + 4 });
	sink = parse_all(texts, argc + 1) + run("12+");
	point origin(argc + 6);
	return !argv;
}
