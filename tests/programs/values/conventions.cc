// Functions whose results and parameters are not where their types alone would suggest.

#include <cstdio>
#include <type_traits>

#define APART __attribute__((noinline, used))
#define MICROSOFT __attribute__((ms_abi))

template <class T> struct Maybe {
	T value;
	~Maybe() requires(!std::is_trivially_destructible_v<T>)
	{
	}
	~Maybe() = default;
};

template <class T> struct Guarded {
	T value;
	~Guarded() requires(sizeof(T) == 1) = default;
	~Guarded()
	{
	}
};

struct Moved {
	int value;
	Moved(int given) : value(given)
	{
	}
	Moved &operator=(Moved &&) = default;
};

struct Shifted {
	int value;
	Shifted(int given) : value(given)
	{
	}
	Shifted(const Shifted &other, int by) : value(other.value + by)
	{
	}
};

struct Copied {
	int value;
	Copied(int given) : value(given)
	{
	}
	Copied(const Copied &other, int by = 0) : value(other.value + by)
	{
	}
};

struct Floats {
	float x, y;
};

struct Pair {
	long left, right;
};

volatile int sink = 1;

APART Maybe<int> maybe(int n)
{
	return { n + sink };
}

APART Maybe<int> maybe_alone()
{
	return { 41 + sink };
}

APART Guarded<int> guarded(int n)
{
	return { n + sink };
}

APART Guarded<int> guarded_alone()
{
	return { 41 + sink };
}

APART Moved moved(int n)
{
	return n + sink;
}

APART Shifted shifted(int n)
{
	return n + sink;
}

APART Copied copied(int n)
{
	return n + sink;
}

APART int unwrap(Maybe<int> first, Guarded<int> second, Moved third, int last)
{
	return first.value + second.value + third.value + last + sink;
}

APART int seventh(long a, long b, long c, long d, long e, long f, Copied last)
{
	asm volatile("" : : "r"(&last) : "memory");
	return (int)(a + b + c + d + e + f) + last.value;
}

struct Three {
	long first, second, third;
};

// Only one of its paths makes a frame.
APART long wrapped(int n, Three three)
{
	if (n < 0)
		return 0;
	asm volatile("" : : "r"(&three) : "memory");
	return puts("") + n;
}

APART MICROSOFT long slots(int a, double b, Pair pair, Floats floats, short e)
{
	return a + (long)b + pair.right + (long)floats.y + e + sink;
}

APART MICROSOFT Floats floats(int n)
{
	return { 0.5f * (float)n, (float)sink };
}

APART MICROSOFT Pair pair(int n)
{
	return { n, sink };
}

APART MICROSOFT Pair pair_alone()
{
	return { 41, sink };
}

struct Named {
	int id = 1, name = 2, count = 3;
};

template <int N> struct Numbered {
	int id = N;
};

struct Shared {
	int once = 5, hidden = 6;
};

struct Left : virtual Shared, Numbered<10> {
	int hidden = 7;
};

struct Right : virtual Shared, Numbered<20> {
};

struct Joined : Named, Left, Right {
	static int count;
	APART int look()
	{
		return Named::id + count;
	}
};

int Joined::count = 9;

int main(int count, char **)
{
	int n = 40 + count;
	long sum = maybe(n).value + maybe_alone().value + guarded(n).value + guarded_alone().value;
	sum += moved(n).value + shifted(n).value + copied(n).value;
	sum += wrapped(n, { 1, 2, 3 }) + seventh(n, n, n, n, n, n, n + 1) +
	       unwrap({ count }, { count + 1 }, count + 2, count + 3);
	sum += slots(count, count + 1.5, { count + 2, count + 3 }, { count + 4.0f, count + 5.0f },
		     (short)-count);
	sum += (long)floats(n).x + pair(n).left + pair_alone().left;
	return !(sum + Joined().look());
}
