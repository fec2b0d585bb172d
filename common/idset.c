#include "common/idset.h"

#include "common/file.h"
#include "common/text.h"
#include "common/units.h"

#include <fcntl.h>

static size_t count_below(const struct idset *set, int32_t id)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->items[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool idset_has(const struct idset *set, int32_t id)
{
    size_t at = count_below(set, id);
    return at < set->count && set->items[at] == id;
}

void idset_add(struct idset *set, int32_t id)
{
    size_t at = count_below(set, id);
    if (at < set->count && set->items[at] == id)
        return;
    vec_reserve(set, set->count + 1);
    memmove(set->items + at + 1, set->items + at, (set->count++ - at) * sizeof(id));
    set->items[at] = id;
}

struct error *idset_parse(struct idset *set, const char *list, int32_t limit)
{
    AUTO(string_vec_deinit) string_vec ranges = {0};
    text_split(list, ", \n", &ranges);
    if (!ranges.count)
        return error_usage("the list is empty; write numbers, such as 0,2-3");
    VEC_EACH (range, &ranges) {
        char *last_text = *range;
        const char *first_text = strsep(&last_text, "-");
        uint64_t first, last;
        if (!parse_decimal(first_text, &first) ||
            !parse_decimal(last_text ? last_text : first_text, &last) || first > last ||
            last >= (uint64_t)limit)
            return error_usage("'%s' is not a list of numbers below %d, such as 0,2-3", list,
                               limit);
        for (uint64_t id = first; id <= last; id++)
            idset_add(set, (int32_t)id);
    }
    return NULL;
}

void idset_format(const struct idset *set, struct buf *out)
{
    for (size_t first = 0, last = 0; first < set->count; first = ++last) {
        while (last + 1 < set->count && set->items[last + 1] == set->items[last] + 1)
            last++;
        buf_printf(out, "%s%d", first ? "," : "", set->items[first]);
        if (last > first)
            buf_printf(out, "-%d", set->items[last]);
    }
}

void idset_add_directory(struct idset *set, const char *path, const char *prefix)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    directory_list(AT_FDCWD, path, &names);
    VEC_EACH (name, &names) {
        uint64_t id;
        if (text_starts_with(*name, prefix) && parse_decimal(*name + strlen(prefix), &id) &&
            id <= INT32_MAX)
            idset_add(set, (int32_t)id);
    }
}

void idset_deinit(struct idset *set)
{
    vec_deinit(set);
}
