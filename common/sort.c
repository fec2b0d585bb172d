#include "common/sort.h"

#include "common/cursor.h"

/* Below this many runs, merging them takes fewer passes than sorting by digits does. */
enum { MANY_RUNS = 256, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

static size_t run_end(const struct keyed *items, size_t start, size_t count)
{
    size_t end = min_u64(start + 1, count);
    while (end < count && items[end - 1].key <= items[end].key)
        end++;
    return end;
}

static void merge(const struct keyed *from, size_t left, size_t middle, size_t end,
                  struct keyed *to)
{
    size_t right = middle, out = left;
    while (left < middle && right < end) {
        bool take_right = from[right].key < from[left].key;
        to[out++] = from[take_right ? right : left];
        right += take_right;
        left += !take_right;
    }
    size_t rest = left < middle ? left : right;
    memcpy(to + out, from + rest, (end - out) * sizeof(*to));
}

/* Merges neighbouring runs, and returns how many merged runs it wrote. */
static size_t merge_pass(const struct keyed *from, struct keyed *to, size_t count)
{
    size_t runs = 0;
    for (size_t start = 0; start < count; runs++) {
        size_t middle = run_end(from, start, count), end = run_end(from, middle, count);
        merge(from, start, middle, end, to);
        start = end;
    }
    return runs;
}

static void digit_pass(const struct keyed *from, struct keyed *to, size_t count, uint32_t shift)
{
    size_t starts[DIGITS] = {0}, total = 0;
    for (size_t i = 0; i < count; i++)
        starts[from[i].key >> shift & (DIGITS - 1)]++;
    for (size_t digit = 0; digit < DIGITS; digit++) {
        total += starts[digit];
        starts[digit] = total - starts[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[starts[from[i].key >> shift & (DIGITS - 1)]++] = from[i];
}

static void exchange(keyed_vec *items, keyed_vec *scratch)
{
    keyed_vec sorted = *scratch;
    sorted.count = items->count;
    *scratch = *items;
    *items = sorted;
}

void sort_keyed(keyed_vec *items, keyed_vec *scratch)
{
    size_t count = items->count, runs = 1;
    uint64_t varying_bits = 0;
    for (size_t i = 1; i < count; i++) {
        runs += items->items[i].key < items->items[i - 1].key;
        varying_bits |= items->items[i].key ^ items->items[0].key;
    }
    if (runs == 1)
        return;
    vec_reserve(scratch, count);
    if (runs < MANY_RUNS) {
        for (; runs > 1; exchange(items, scratch))
            runs = merge_pass(items->items, scratch->items, count);
        return;
    }
    for (uint32_t shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (varying_bits >> shift & (DIGITS - 1)) {
            digit_pass(items->items, scratch->items, count, shift);
            exchange(items, scratch);
        }
    }
}

void sort_by_key(void *items, size_t count, size_t item_bytes)
{
    char *bytes = items;
    size_t in_order = 1;
    while (in_order < count && load_u64(bytes + (in_order - 1) * item_bytes, false) <=
                                   load_u64(bytes + in_order * item_bytes, false))
        in_order++;
    if (in_order >= count)
        return;
    AUTO(keyed_vec_deinit) keyed_vec order = {0}, scratch = {0};
    vec_reserve(&order, count);
    for (; order.count < count; order.count++) {
        memcpy(&order.items[order.count].key, bytes + order.count * item_bytes, sizeof(uint64_t));
        order.items[order.count].value = order.count;
    }
    sort_keyed(&order, &scratch);
    vec_deinit(&scratch);
    AUTO_FREE char *sorted = must_reallocarray(NULL, count, item_bytes);
    for (size_t i = 0; i < count; i++)
        memcpy(sorted + i * item_bytes, bytes + order.items[i].value * item_bytes, item_bytes);
    memcpy(bytes, sorted, count * item_bytes);
}
