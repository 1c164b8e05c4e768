/* vectors pick COUNT: calls pick() that many times, and prints the nanoseconds that it took. */
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define SIZE 1024

/* It reaches the vector's elements as C would. */
struct table {
	long *items;
};

static volatile long total;

extern "C" __attribute__((noipa)) void pick(const std::vector<long> &items, const table *plain, long i)
{
	total = items[i] + plain->items[0];
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	std::vector<long> *items = new std::vector<long>();
	for (long i = 0; i < SIZE; i++)
		items->push_back(3 * i);
	table *plain = new table{ items->data() };
	auto start = std::chrono::steady_clock::now();
	for (long i = 0, count = atol(argv[2]); i < count; i++)
		pick(*items, plain, i % SIZE);
	printf("%ld\n", (long)std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count());
	return 0;
}
