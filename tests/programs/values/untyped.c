/* Built without debug information: the same bits in a register are different numbers in different types. */
#include <stdbool.h>
#include <stdint.h>

#define APART __attribute__((noipa))

volatile long sink;

APART int status(int code)
{
	return code < 0 ? -1 : code;
}

APART long offset(long bytes)
{
	return bytes - 1;
}

APART bool is_set(long *flags)
{
	sink = (long)flags;
	return *(long *)sink == 1;
}

/* Its own code tells nothing of its types. */
APART long relay(long value)
{
	return offset(value);
}

APART int doubled(int number)
{
	return 2 * number;
}

/* Only its callee tells that it takes an int. */
APART int forward(int number)
{
	return doubled(number);
}

int main(void)
{
	static const long wide[] = { -4, 3000000001, 1L << 40, 8 };
	long flags = 2;
	sink = status(-5) + status(7) + is_set(&flags);
	for (int i = 0; i < 4; i++)
		sink = relay(wide[i]);
	/* A caller may leave anything in the upper half of an int's register. */
	sink = ((int (*volatile)(long))(void *)forward)((1L << 40) + 5);
}
