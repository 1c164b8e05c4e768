/* Answers each line of input by calling the probed functions, whose statements begin within five bytes. */
#include <stdio.h>

volatile int seen;

__attribute__((noinline)) int twice(int value)
{
	int result = value * 2;
	seen = result;
	return result + 1;
}

__attribute__((noinline)) int constant(void)
{
	seen = 5;
	return 7;
}

__attribute__((noinline)) int both(int value)
{
	return twice(value) + constant() + value;
}

int main(void)
{
	for (char line[8]; fgets(line, sizeof(line), stdin);) {
		for (int i = 0; i < 3; i++)
			printf("%d%c", both(i), i < 2 ? ' ' : '\n');
		fflush(stdout);
	}
	return 0;
}
