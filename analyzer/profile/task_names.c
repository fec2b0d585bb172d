#include "analyzer/profile/task_names.h"

struct naming_of_task {
    uint32_t id, name;
    uint64_t period;
};

/* The heaviest last. */
static int compare_namings(const void *a, const void *b, void *strings)
{
    const struct naming_of_task *left = a, *right = b;
    int order = compare_u64(left->period, right->period);
    return order ? order
                 : strcmp(intern_text(strings, right->name), intern_text(strings, left->name));
}

void task_names_find(const struct profile *profile, bool of_processes, struct map64 *names)
{
    AUTO(map64_deinit) struct map64 numbers = {0};
    VEC(struct naming_of_task) namings = {0};
    VEC_EACH (part, &profile->parts) {
        for (uint32_t stack = 0; stack < part->weights.count; stack++) {
            struct context context =
                context_of(profile, intern_key(&part->table, stack)[STACK_CONTEXT]);
            uint32_t id = (uint32_t)(of_processes ? context.pid : context.tid);
            uint32_t name = of_processes ? context.process : context.comm;
            uint32_t number = map64_number(&numbers, (uint64_t)id << 32 | name);
            if (number >= namings.count)
                vec_push(&namings, (struct naming_of_task){id, name, 0});
            namings.items[number].period += part->weights.items[stack].period;
        }
    }
    if (namings.count)
        qsort_r(namings.items, namings.count, VEC_ITEM_BYTES(&namings), compare_namings,
                (void *)&profile->naming.strings);
    VEC_EACH (naming, &namings)
        map64_set(names, naming->id, naming->name);
    vec_deinit(&namings);
}
