/*
 * Functions whose calls cannot be counted exactly, beside some that look alike and can. With -DLOADER it is
 * instead a program that loads the rest as a library.
 */
#include <dlfcn.h>

#define APART __attribute__((noinline))

#ifdef LOADER
int main(int count, char **words)
{
	int (*run)(int) = (int (*)(int))dlsym(dlopen(words[1], RTLD_NOW), "run");
	return run(count - 1);
}
#else
volatile int sink;

APART static int width(int size)
{
	sink = size; /* in a merged function */
	return size * 3 + sink;
}

APART static int height(int size)
{
	sink = size;
	return size * 3 + sink;
}

/* Each of these needs an address of its own. */
int left(int step)
{
	sink += step;
	return step * 5 - sink;
}

int right(int step)
{
	sink += step;
	return step * 5 - sink;
}

APART int original(int number)
{
	return sink ^ number;
}

int nickname(int number) __attribute__((alias("original"), weak));

struct link {
	struct link *next;
};

APART void descend(struct link *link)
{
	if (!link)
		return;
	sink++;
	descend(link->next);
}

APART void iterate(struct link *link)
{
	while (link) {
		sink--;
		link = link->next;
	}
}

APART void branch_out(int depth)
{
	sink += 2;
	for (int i = 0; i < depth; i++)
		branch_out(depth - 1);
	sink += 3;
}

static inline __attribute__((always_inline)) void sometimes_inlined(void)
{
	sink += 7;
}

void (*volatile not_inlined)(void) = sometimes_inlined;

static int copy_plainly(int number)
{
	return sink = number + 11;
}

static int copy_quickly(int number)
{
	return sink = number + 13;
}

static int fill_plainly(int number)
{
	return sink = number + 17;
}

static int fill_quickly(int number)
{
	return sink = number + 19;
}

static void *choose_copy(void)
{
	return sink ? copy_quickly : copy_plainly;
}

static void *choose_move(void)
{
	return sink > 1 ? fill_quickly : copy_plainly;
}

static void *choose_fill(void)
{
	return sink > 2 ? fill_quickly : fill_plainly;
}

int copy(int number) __attribute__((ifunc("choose_copy")));
int move(int number) __attribute__((ifunc("choose_move")));
int fill(int number) __attribute__((ifunc("choose_fill")));

int run(int one)
{
	struct link links[3] = { { links + 1 }, { links + 2 }, { 0 } };
	sink = width(one) + height(one + 1) + height(one + 2);
	sink = left(one) + right(one + 1);
	sink = original(one) + nickname(one + 1);
	descend(links);
	iterate(links);
	branch_out(one + 1);
	sometimes_inlined();
	if (one > 1)
		not_inlined();
	sink = copy(one) + move(one) + fill(one);
	return 0;
}

int main(int count, char **words)
{
	(void)words;
	return run(count);
}
#endif
