#include "analyzer/profile/group_rows.h"

void rows_join_groups(struct rows *rows)
{
    const struct profile *profile = rows->profile;
    AUTO_FREE struct event_group *groups = must_calloc(profile->events.count, sizeof(*groups));
    AUTO(intern_deinit) struct intern numbers = {0};
    size_t key_count = rows->options->order.count;
    for (size_t i = 0; i < rows->all.count; i++) {
        const struct row row = rows->all.items[i];
        struct event_group *group = &groups[row.event];
        if (!group->count)
            *group = event_group_of(profile, row.event);
        size_t place = event_group_place(group, row.event);
        if (place == group->count)
            continue;
        uint32_t values[1 + MAX_SORT_KEYS] = {group->events[0]};
        for (size_t n = 0; n < key_count; n++)
            values[1 + n] = row_value(rows, &row, n);
        uint32_t number = intern_add(&numbers, values, 1 + key_count);
        struct row *joined = &rows->all.items[number];
        if (number == rows->group_weights.count) {
            vec_extend(&rows->group_weights, (size_t)number + 1);
            *joined = (struct row){.event = group->events[0]};
            memcpy(joined->groups, row.groups, sizeof(row.groups));
        }
        if (!place) {
            joined->self = row.self;
            joined->children = row.children;
        }
        joined->in_kernel |= row.in_kernel;
        joined->in_user |= row.in_user;
        joined->has_own_code |= row.has_own_code;
        rows->group_weights.items[number].of[place] =
            rows->options->with_children ? row.children : row.self;
    }
    rows->all.count = rows->group_weights.count;
}
