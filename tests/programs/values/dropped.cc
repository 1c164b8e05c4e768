// When it optimises, clang leaves a static function only the parts of its result that a caller uses.
#include <cstdio>

struct Pair {
	long left, right;
};

static __attribute__((noinline)) int ignored(int n)
{
	return printf("%d\n", n) * 0 + n + 100;
}

static __attribute__((noinline)) int wanted(int n)
{
	return printf("%d\n", n) * 0 + n + 200;
}

static __attribute__((noinline)) Pair halved(int n)
{
	return { printf("%d\n", n) * 0 + n + 300, n + 400 };
}

namespace
{
struct Local {
	__attribute__((noinline)) int method(int n)
	{
		return printf("%d\n", n) * 0 + n + 500;
	}
};
} // namespace

int main(int count, char **)
{
	ignored(count);
	Local().method(count);
	return !(wanted(count) + halved(count).right);
}
