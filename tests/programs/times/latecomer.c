/*
 * Calls that are under way when Sonde first hooks a function. recurse(1) waits for that with a later call of
 * its own unwound. learnt(1) is in the frame of an unwound call from the same place, and then returns.
 */
#include <setjmp.h>
#include <stdlib.h>

#define KEPT __attribute__((noipa))

static jmp_buf buffer;
static long (*volatile pointer)(long);

KEPT long dispatch(long id)
{
	return pointer(id);
}

KEPT long unwinds(long id)
{
	if (id)
		longjmp(buffer, 1);
	return id;
}

KEPT long learnt(long id)
{
	return id == 1 ? dispatch(2) + 100 : id;
}

KEPT long call(long (*function)(long))
{
	return function(1) + 1;
}

KEPT long recurse(long id)
{
	if (id == 2)
		longjmp(buffer, 1);
	if (!setjmp(buffer))
		return recurse(2) + 1;
	/* The unwound call stays open only if its frame is not used again. */
	char *volatile lower = __builtin_alloca(256 * id);
	return dispatch(3) + !lower;
}

int main(void)
{
	pointer = learnt;
	if (!setjmp(buffer))
		call(unwinds);
	if (call(learnt) != 103)
		return 1;
	pointer = labs;
	return recurse(1) != 3;
}
