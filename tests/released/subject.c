/* The program in the traces of earlier releases. The tests expect its values, so they must not change. */
#include <sonde/tracepoint.h>
#include <stdbool.h>

#define APART __attribute__((noipa))

enum state {
	OPEN,
	PAID = 5
};

struct order {
	double price;
	bool is_gift;
	enum state state;
	short sizes[2];
	struct {
		int x, y;
	} shelf;
	const char *item;
	long (*on_done)(long);
};

SONDE_EVENT(shop, order, SONDE_LEVEL_INFO, SONDE_ARGS(int, id, const struct order *, order),
	    SONDE_INTEGER(int, id, id), SONDE_FLOAT(double, price, order->price),
	    SONDE_SEQUENCE(short, sizes, order->sizes, id), SONDE_STRING(shop, "north"));

APART static long square(long number)
{
	return number * number;
}

APART static long checkout(int id, const struct order *order)
{
	sonde_trace(shop, order, id, order);
	sonde_mark(shop, paid, "%d cents by %s", 100 * id, "card");
	return square(id) + 1;
}

APART static int tick(int number)
{
	return number;
}

int main(void)
{
	checkout(1, &(struct order){ 2.5, true, PAID, { 3, -4 }, { 5, 6 }, "caf\xc3\xa9", square });
	checkout(2, &(struct order){ -0.125, false, OPEN, { 7, 8 }, { -9, 0 }, (const char *)16, square });
	for (int number = 0; number < 5000; number++)
		tick(number);
	return 0;
}
