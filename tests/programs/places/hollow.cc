// gcc gives some lines of templates a row in the line table, and no instruction.
struct Listener {
	virtual ~Listener()
	{
	}
};

template <typename T> struct Matcher {
	bool (*explain)(T, Listener *);
	bool matches(T value) const
	{
		Listener listener;
		return explain(value, &listener);
	}
	T same(T value) const
	{
		T copy = value;
		return copy;
	}
};

Matcher<int> matcher;

bool check(int value)
{
	return matcher.matches(matcher.same(value));
}

int main()
{
}
