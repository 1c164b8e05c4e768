/* Memory that an optimiser keeps in registers, or writes out of turn; and variables that have no value yet.
 */
#include <setjmp.h>
#include <stddef.h>

#define APART __attribute__((noinline))

struct meter {
	long volume;
	int peak;
	int serial;
	char unit[4];
};

long grand_total;
__thread long thread_total;
volatile int sink;

APART void touch(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

APART void fill(int *number)
{
	*number = 9;
	touch(number);
}

APART void pour(struct meter *restrict meter, const unsigned char *restrict doses, int count)
{
	for (int i = 0; i < count; i++) {
		meter->volume += doses[i];
		grand_total += 2 * doses[i];
		thread_total += 3 * doses[i];
		sink = i; /* poured */
	}
	touch(meter);
	sink = 0; /* settled */
	touch(meter);
}

APART void calibrate(struct meter *meter, int peak, int serial)
{
	meter->peak = peak / serial;
	meter->volume = 7;
	meter->serial = serial;		       /* third */
	meter->unit[0] = (char)('a' + serial); /* fourth */
	meter->volume = peak;
	touch(meter);
}

APART void litter(void)
{
	int junk[64];
	for (int i = 0; i < 64; i++)
		junk[i] = 1234;
	touch(junk);
}

APART void declare(int rounds)
{
	int kept;
	int filled;
	struct meter half;
	int pair[2];
	half.peak = 5;
	pair[1] = 6;
	touch(NULL); /* declared */
	fill(&filled);
	for (int i = 0; i < rounds; i++) {
		int fresh;
		touch(NULL); /* round */
		fill(&fresh);
		kept = i + 20;
		touch(&kept);
	}
	touch(&half);
	touch(pair);
}

static jmp_buf again;

APART void rejoin(void)
{
	volatile int late;
	if (setjmp(again)) {
		touch(NULL); /* rejoined */
		return;
	}
	late = 4;
	longjmp(again, late);
}

int main(int argc, char **argv)
{
	struct meter meter = { 1, 2, 3, "ml" };
	pour(&meter, (const unsigned char[]){ 10, 20, 30 }, argc + 2);
	calibrate(&meter, 40 * argc, 4 * argc);
	litter();
	declare(argc + 1);
	rejoin();
	return !argv;
}
