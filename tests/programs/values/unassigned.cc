// Variables that are assigned although no store on a plain path names them.
#include <stdexcept>

struct Range {
	long low, middle, high;
};

__attribute__((noinline)) Range measure(int fails)
{
	if (fails)
		throw std::runtime_error("no range");
	return { 1, 2, 3 };
}

int main()
{
	int stage;
	int never;
	auto [low, middle, high] = measure(0);
	try {
		stage = 7;
		measure(1);
	} catch (const std::exception &) {
		measure(0); /* caught */
	}
	never = 0;
	return never + stage + static_cast<int>(low + middle + high) - 13;
}
