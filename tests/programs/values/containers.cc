/*
 * Holds each type of the C++ library that Sonde knows. Before every probed call it prints what a probe there
 * must record, as the library's own functions tell it: a line for each fetch, with the function's name, the
 * fetch and its JSON.
 */
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#define PROBED extern "C" __attribute__((noinline))
#define USE(value) ({ asm volatile("" : : "g"(value) : "memory"); })
#define PLAIN __attribute__((noinline, cold))

struct Point {
	int x, y, z;
};

struct Tree {
	int id;
	std::vector<Tree> children;
};

struct Closer {
	long calls;
	void operator()(Point *point)
	{
		delete point;
	}
};

/* It only has the name of a library type, and so stays a struct. */
namespace mine
{
template <class T> struct vector {
	T *_M_start, *_M_finish, *_M_end_of_storage;
};
} // namespace mine

using Either = std::variant<int, std::string, Point>;

struct All {
	std::string brief, wordy;
	std::u16string wide;
	std::vector<int> ints;
	std::vector<Point> points;
	std::vector<std::string> names;
	std::vector<std::vector<short>> rows;
	std::vector<bool> bits;
	std::array<long, 3> three;
	std::deque<int> queue;
	std::deque<Point> path;
	std::optional<int> maybe;
	std::optional<Point> where;
	std::optional<std::string> title;
	Either either;
	std::pair<int, std::string> pair;
	std::tuple<char, double, std::string> tuple;
	std::unique_ptr<Point> owned;
	std::unique_ptr<Point, Closer> closed;
	std::unique_ptr<int[]> block;
	std::shared_ptr<std::vector<int>> shared;
	std::atomic<int> counter;
	std::atomic<bool> flag;
	std::atomic<Point *> current;
	std::list<int> list;
	std::map<int, int> map;
	std::multiset<int> set;
	std::unordered_map<int, int> hashed;
	std::unordered_set<int> seen;
	Tree tree;
	mine::vector<int> fake;
};

PLAIN static void put(long number)
{
	printf("%ld", number);
}
PLAIN static void put(int number)
{
	printf("%d", number);
}
PLAIN static void put(size_t number)
{
	printf("%zu", number);
}
PLAIN static void put(double number)
{
	printf("%g", number);
}
PLAIN static void put(bool truth)
{
	printf(truth ? "true" : "false");
}
PLAIN static void put(std::nullptr_t)
{
	printf("null");
}
PLAIN static void put(const void *address)
{
	printf("\"%#zx\"", (size_t)address);
}
PLAIN static void put(std::string_view text)
{
	printf("\"%.*s\"", (int)text.size(), text.data());
}
PLAIN static void put(const std::string &text)
{
	put(std::string_view(text));
}
PLAIN static void put(const Point &p)
{
	printf("{\"x\":%d,\"y\":%d,\"z\":%d}", p.x, p.y, p.z);
}

template <class T> PLAIN static void put(const std::optional<T> &maybe)
{
	maybe ? put(*maybe) : put(nullptr);
}

template <class T> PLAIN static auto put(const T &items) -> decltype(items.begin(), void())
{
	const char *before = "";
	printf("[");
	for (const auto &item : items) {
		printf("%s", before);
		put(static_cast<typename T::value_type>(item));
		before = ",";
	}
	printf("]");
}

#define EXPECT(fetch, ...) (printf("%s\t%s\t", function, fetch), __VA_ARGS__, printf("\n"))
#define SAME(value) EXPECT(#value, put(value))
#define IF(condition, value) EXPECT(#value, (condition) ? put(value) : put(nullptr))
#define LENGTH(value) EXPECT("len(" #value ")", put((value).size()))

PROBED void look(All &a, size_t i)
{
	USE(&a);
	USE(i);
}

PLAIN static void tell(All &a, size_t i)
{
	const char *function = "look";
	SAME(a.brief), SAME(a.wordy), LENGTH(a.brief), LENGTH(a.wordy), LENGTH(a.wide);
	IF(i < a.wordy.size(), a.wordy[i]);
	EXPECT("a.wide", put(std::string(a.wide.begin(), a.wide.end())));
	SAME(a.ints), LENGTH(a.ints), IF(i < a.ints.size(), a.ints[i]);
	SAME(a.points), LENGTH(a.points), IF(i < a.points.size(), a.points[i].y);
	SAME(a.names), IF(i < a.names.size(), a.names[i]);
	SAME(a.rows), IF(i < a.rows.size() && a.rows[i].size() > 1, a.rows[i][1]);
	EXPECT("a.bits[i*33]", i * 33 < a.bits.size() ? put(bool(a.bits[i * 33])) : put(nullptr));
	LENGTH(a.bits);
	SAME(a.three), LENGTH(a.three), IF(i < 3, a.three[i]);
	LENGTH(a.queue), IF(i * 700 < a.queue.size(), a.queue[i * 700]);
	SAME(a.path), IF(i < a.path.size(), a.path[i].z);
	SAME(a.maybe), IF(a.maybe, *a.maybe), SAME(a.where), IF(a.where, a.where->y), SAME(a.title);
	EXPECT("a.either", printf("{\"%zu\":", a.either.index()),
	       std::visit([](auto &held) { put(held); }, a.either), printf("}"));
	EXPECT("a.either.index", put(a.either.index()));
	EXPECT("a.either.2.x", a.either.index() == 2 ? put(std::get<2>(a.either).x) : put(nullptr));
	EXPECT("a.pair", printf("{\"first\":%d,\"second\":\"%s\"}", a.pair.first, a.pair.second.c_str()));
	EXPECT("a.tuple", printf("{\"__0\":%d,\"__1\":%g,\"__2\":\"%s\"}", std::get<0>(a.tuple),
				 std::get<1>(a.tuple), std::get<2>(a.tuple).c_str()));
	EXPECT("a.tuple.1", put(std::get<1>(a.tuple)));
	EXPECT("a.owned", a.owned ? put((void *)a.owned.get()) : (void)printf("\"0x0\""));
	IF(a.owned, *a.owned), IF(a.owned, a.owned->z), IF(a.closed, a.closed->x), IF(a.block, a.block[1]);
	IF(a.shared, *a.shared), IF(a.shared, (*a.shared)[1]);
	EXPECT("a.counter", put(a.counter.load()));
	EXPECT("a.flag", put(a.flag.load()));
	EXPECT("a.current->y", a.current ? put(a.current.load()->y) : put(nullptr));
	LENGTH(a.list), LENGTH(a.map), LENGTH(a.set), LENGTH(a.hashed), LENGTH(a.seen);
	IF(a.tree.children.size(), a.tree.children[0].id);
	EXPECT("a.fake",
	       printf("{\"_M_start\":\"0x0\",\"_M_finish\":\"0x0\",\"_M_end_of_storage\":\"0x0\"}"));
	look(a, i);
}

PROBED std::optional<int> by_value(std::span<const int> span, std::string_view view, std::optional<int> maybe)
{
	USE(span.data()), USE(span.size()), USE(view.data()), USE(view.size());
	return maybe ? std::optional<int>(*maybe + 1) : std::nullopt;
}

PROBED void fixed(std::span<long, 3> span, const std::vector<bool> &bits)
{
	USE(span.data()), USE(&bits);
	span[0]++;
}

PLAIN static void pass(All &a, std::optional<int> maybe)
{
	const char *function = "by_value";
	std::span<const int> span = a.ints;
	std::string_view view = std::string_view(a.wordy).substr(0, 4);
	SAME(span), LENGTH(span), SAME(view), LENGTH(view), SAME(maybe);
	std::optional<int> result = by_value(span, view, maybe);
	EXPECT("$retval", put(result));
	function = "fixed";
	std::vector<bool> bits(a.ints.size());
	for (size_t i = 0; i < bits.size(); i++)
		bits[i] = a.ints[i] % 3;
	EXPECT("span", put(a.three));
	SAME(bits);
	fixed(a.three, bits);
}

PROBED void damaged(std::vector<int> &ints, std::string &text, std::deque<int> &queue,
		    std::vector<bool> &bits, std::optional<int> &maybe, Either &either)
{
	USE(&ints), USE(&text), USE(&queue), USE(&bits), USE(&maybe), USE(&either);
}

PROBED void large(std::vector<int> &ints, std::vector<std::string> &names, std::deque<int> &queue)
{
	USE(&ints), USE(&names), USE(&queue);
}

/* Memory in which nothing was constructed. Its words are wild, descend, or leap. */
PLAIN static void damage()
{
	for (long step : { -1L, -24L, 1L << 50 }) {
		alignas(16) static long words[16];
		for (int i = 0; i < 16; i++)
			words[i] = (step == -1 ? 0x5555555555555555 : (long)words + 0x55) + i * i * step;
		void *raw = words;
		damaged(*(std::vector<int> *)raw, *(std::string *)raw, *(std::deque<int> *)raw,
			*(std::vector<bool> *)raw, *(std::optional<int> *)raw, *(Either *)raw);
	}
}

struct Owner {
	std::vector<int> items;
	int id;
	__attribute__((noinline)) Owner(int id) : items(3, id), id(id)
	{
		USE(this);
	}
	__attribute__((noinline)) ~Owner()
	{
		USE(this);
	}
};

struct Counter {
	int base = 40;
	__attribute__((noinline)) int count(int step, std::vector<int> &ints)
	{
		std::string label = "sum";
		auto add = [ this, step, &ints, label ](int more) __attribute__((noinline))
		{
			USE(&label), USE(&ints), USE(&step); /* captures */
			return base + step + ints[1] + more;
		};
		USE(&add);
		return add(step + 1);
	}
};

int main(int count, char **)
{
	All &a = *new All();
	tell(a, 0);
	pass(a, std::nullopt);

	a.brief = "short", a.wordy = "a text that is too long to lie in its own object",
	a.wide = u"sixteen bits";
	for (int i = 0; i < 5; i++) {
		a.ints.push_back(10 * i - 7);
		a.points.push_back({ i, -i, i * i });
		a.names.push_back(std::string(7 * i, 'a' + i));
		a.rows.emplace_back(i, short(i - 2));
		a.path.push_front({ i, i + 1, i + 2 });
		a.list.push_back(i), a.map[i % 4] = i, a.set.insert(i % 2), a.hashed[i % 3] = i,
					       a.seen.insert(i % 2);
	}
	for (int i = 0; i < 3000; i++) {
		i % 3 ? a.queue.push_back(i) : a.queue.push_front(-i);
		if (i < 100)
			a.bits.push_back(i % 66 == 33);
	}
	a.three = { 1, -2, 1L << 40 }, a.maybe = 0, a.where = Point{ 4, 5, 6 }, a.title = "a title";
	a.either = "held", a.pair = { 3, "three" }, a.tuple = { 'c', 2.5, "last" };
	a.owned.reset(new Point{ 7, 8, 9 }), a.closed.reset(new Point{ 1, 2, 3 }),
		a.block.reset(new int[2]{ 5, 6 });
	a.shared = std::make_shared<std::vector<int>>(a.ints);
	a.counter = -12, a.flag = true, a.current = a.owned.get();
	a.tree.children.push_back({ 2, {} });
	for (size_t i : { 1, 3, 5 })
		tell(a, i);
	pass(a, 6);

	/* What these held is still in their memory. */
	a.maybe = 77;
	USE(&a);
	a.maybe.reset(), a.where.reset(), a.title.reset(), a.ints.resize(2), a.wordy.resize(2),
		a.path.pop_front();
	a.either = Point{ 3, 2, 1 };
	tell(a, 2);

	damage();
	a.ints.assign(100000, 7), a.names.resize(1000, "name");
	large(a.ints, a.names, a.queue);
	a.ints = { 1, 2 };
	delete new Owner(count);
	return Counter().count(count + 1, a.ints) != 47;
}
