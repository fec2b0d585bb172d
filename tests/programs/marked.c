/* Markers and functions whose arguments are known. With an argument, it goes on for ever. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/sdt.h>
#include <unistd.h>

#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short
#define KEPT __attribute__((noinline))

SEMAPHORE shop_order_semaphore, shop_guarded_semaphore, shop_stock_semaphore, shop_price_semaphore;

struct stock {
    int spare, count;
} stock = {1, -40};
volatile long sink;
volatile int three = 3;

enum color { RED = 1, BLUE = 200 };
struct pair {
    long first, second;
};

KEPT short mixed(signed char tiny, double ratio, unsigned short small, int negative, bool flag,
                 enum color color, const char *label, uint64_t huge, long stacked)
{
    sink = tiny + (long)ratio + small + negative + flag + color + *label + (long)huge + stacked;
    return (short)(negative - 1);
}

KEPT long after_pair(struct pair pair, int last)
{
    return sink = pair.first + pair.second + last;
}

static inline void folded(int number)
{
    sink = number;
}

KEPT void mark(const struct stock *shelf, int8_t tiny, const char *label)
{
    STAP_PROBE3(shop, order, tiny, shelf->count, label);
    STAP_PROBE3(shop, order, (int8_t)-2, 7, label);
    STAP_PROBE1(shop, stock, stock.count);
    STAP_PROBE2(shop, price, (double)tiny / 2, UINT32_MAX);
    if (shop_guarded_semaphore) {
        STAP_PROBE(shop, guarded);
        puts("guarded");
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    int n = three;
    sink = mixed((signed char)-n, n, (unsigned short)(65532 + n), -100 * n, n, BLUE, "tea",
                 UINT64_MAX - (uint64_t)n, -2L * n);
    sink = after_pair((struct pair){n, n}, n + 6);
    folded(three);
    folded(11);
    do
        mark(&stock, (int8_t)-n, "tea");
    while (argc > 1 && usleep(1000) == 0);
}
