/*
 * Empty functions, as people add to have something to probe. Each is reached 20 times in each way that its
 * name says. They are defined in the order that they lie in, with -fno-toplevel-reorder.
 */
#include <stdio.h>

#define ROUNDS 20
#define HOOK __attribute__((noipa))

HOOK void called(int round)
{
}

HOOK void called_and_jumped_to(int round)
{
}

HOOK void called_and_pointed_to(int round)
{
}

HOOK void jumps(int round)
{
	called_and_jumped_to(round);
}

void (*volatile pointer)(int) = called_and_pointed_to;
void last(int round);
void (*volatile pointer_to_last)(int) = last;

/* The compiler would put it in a section of its own, which some linkers put last. */
__attribute__((section(".text"))) int main(void)
{
	int sum = 0;
	for (int round = 0; round < ROUNDS; round++) {
		called(round);
		called_and_jumped_to(round);
		jumps(round);
		called_and_pointed_to(round);
		pointer(round);
		pointer_to_last(round);
		sum += round;
	}
	printf("sum %d\n", sum);
	return 0;
}

__attribute__((aligned(16))) HOOK void last(int round)
{
}
