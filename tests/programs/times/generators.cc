// Each coroutine is called twice, and resumed and destroyed besides.
#include <coroutine>
#include <cstdio>

struct Generator {
	struct promise_type {
		Generator get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}
		std::suspend_always initial_suspend()
		{
			return {};
		}
		std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		std::suspend_always yield_value(int)
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<promise_type> handle;
};

__attribute__((noinline)) Generator numbers(int from)
{
	for (int i = 0; i < 3; i++)
		co_yield printf("%d\n", from + i);
}

struct Shop {
	Generator orders(int from)
	{
		for (int i = 0; i < 3; i++)
			co_yield printf("%d\n", from + i);
	}
};

static void drain(Generator generator)
{
	for (int i = 0; i < 3; i++)
		generator.handle.resume();
	generator.handle.destroy();
}

int main(int count, char **)
{
	Shop shop;
	for (int i = 0; i < 2 * count; i++) {
		drain(numbers(i));
		drain(shop.orders(i));
	}
}
