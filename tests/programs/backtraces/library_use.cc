// Allocates from deep inside the C++ library: streams, containers, callbacks and exceptions.
#include <functional>
#include <map>
#include <sstream>
#include <stdexcept>

extern "C" __attribute__((noinline)) int weigh(const std::string &word, int round)
{
	std::ostringstream text;
	text << word << ':' << round * 1.5;
	if (round % 3 == 0)
		throw std::runtime_error(text.str());
	return static_cast<int>(text.str().size());
}

int main()
{
	std::map<std::string, std::function<int(int)>> table;
	int total = 0;
	for (int round = 0; round < 8; round++) {
		std::istringstream text("the quick brown fox number " + std::to_string(round * 7919));
		for (std::string word; text >> word;)
			table[word] = [word](int n) { return weigh(word + word + word + word, n); };
		for (const auto &entry : table) {
			try {
				total += entry.second(round);
			} catch (const std::exception &error) {
				total += static_cast<int>(std::string(error.what()).size());
			}
		}
	}
	return total == 0;
}
