/* Reaches leaf() by three ways, one of them through an inlined function, and each a known number of times. */
#define FRAME __attribute__((noinline))

static volatile int sink;

FRAME void leaf(int n)
{
	sink += n;
}

FRAME void other(void)
{
	for (int i = 0; i < 1000; i++)
		sink++;
}

__attribute__((always_inline)) static inline void helper(void)
{
	leaf(2); /* LINE: helper */
}

FRAME void outer(void)
{
	helper(); /* LINE: outer */
	other();
	leaf(1);
}

int main(void)
{
	for (int i = 0; i < 3; i++)
		outer(); /* LINE: main */
	leaf(0);
	return 0;
}
