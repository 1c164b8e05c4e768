/* Fires a tracepoint, a marker and a USDT probe from two callers, once for each line of input. */
#include <sonde/tracepoint.h>
#include <stdio.h>
#include <sys/sdt.h>

#define FRAME __attribute__((noipa))

SONDE_EVENT(shop, tick, SONDE_LEVEL_INFO, SONDE_ARGS(int, n), SONDE_INTEGER(int, n, n));
SONDE_EVENT(till, last, SONDE_LEVEL_INFO, SONDE_ARGS(int, n), SONDE_INTEGER(int, n, n));

FRAME static void fire(int n)
{
	sonde_trace(shop, tick, n);
	sonde_mark(shop, note, "%d", n);
	STAP_PROBE1(shop, noted, n);
	__asm__ volatile("nop; nop; nop; nop; nop");
}

/* A compiler would make a tail call of this, if it could. */
FRAME static void fire_last(int n)
{
	sonde_trace(till, last, n);
}

FRAME static int parse_one(void)
{
	fire_last(1);
	fire(1);
	return 0;
}

FRAME static int print_one(void)
{
	fire(2);
	return 0;
}

int main(void)
{
	for (char line[16]; fgets(line, sizeof(line), stdin); fflush(stdout))
		printf("%d\n", parse_one() + print_one());
	return 0;
}
