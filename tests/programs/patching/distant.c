/* Calls each function of distant.S 20 times, and enters each 20 times from afar. */
#include <stdio.h>

int by_jump(int), by_address(int), by_table(int), from_afar(int, long way);

int main(void)
{
	int sum = 0;
	for (int round = 0; round < 20; round++) {
		sum += by_jump(round) + by_address(round) + by_table(round);
		for (long way = 0; way < 3; way++)
			sum += from_afar(round, way);
	}
	printf("sum %d\n", sum);
	return 0;
}
