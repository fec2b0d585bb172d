/*
 * large SECONDS: regular expressions, trees, hash tables and streams, as deeply inlined as the
 * standard library is. It is compiled many times, with another UNIT and so other types each time.
 */
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <regex>
#include <sstream>
#include <unordered_map>
#include <vector>

using Job = size_t (*)(unsigned);
std::vector<Job> &jobs();

namespace
{
struct Text : std::char_traits<char> {
};
using String = std::basic_string<char, Text>;

struct Item {
    String name;
    unsigned rank;
    bool operator<(const Item &other) const
    {
        return std::tie(rank, name) < std::tie(other.rank, other.name);
    }
};

struct Traits : std::regex_traits<char> {
};

size_t work(unsigned seed)
{
    const std::basic_regex<char, Traits> pattern("([a-z]+)-([0-9]{2,})(x|y)*");
    std::vector<Item> items;
    std::map<Item, size_t> tree;
    std::unordered_map<unsigned, Item> table;
    for (int i = 0; i < 200; i++) {
        std::ostringstream text;
        text << "unit-" << (seed = seed * 1664525 + UNIT + 1) << "xy";
        items.push_back({text.str().c_str(), seed % 50});
    }
    std::stable_sort(items.begin(), items.end());
    for (const Item &item : items) {
        tree[item] += std::regex_match(item.name.c_str(), pattern);
        table[item.rank] = item;
    }
    return tree.size() + table.size();
}

const bool is_listed = (jobs().push_back(work), true);
} // namespace

#if UNIT == 0
std::vector<Job> &jobs()
{
    static std::vector<Job> all;
    return all;
}

int main(int argc, char **argv)
{
    using Clock = std::chrono::steady_clock;
    const auto end = Clock::now() + std::chrono::duration<double>(argc > 1 ? atof(argv[1]) : 1);
    size_t total = 0;
    while (Clock::now() < end)
        for (Job job : jobs())
            total += job(static_cast<unsigned>(total));
    return !total;
}
#endif
