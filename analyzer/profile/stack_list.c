#include "analyzer/profile/stack_list.h"

#include "common/parallel.h"
#include "common/sort.h"

enum { FEW_TO_SORT = 12 };

typedef VEC(struct listed_stack) stack_vec;

struct builder {
    struct stack_list *list;
    const struct profile *profile;
    const struct stack_list_request *request;
    VEC(stack_vec) sorted; /* by part */
    size_t stride;         /* between the two lists that a merge joins */
};

static int compare_stacks(const struct listed_stack *a, const struct listed_stack *b)
{
    uint32_t at = stacks_in_common(a, b);
    return at < a->length && at < b->length ? compare_u64(a->keys[at], b->keys[at])
                                            : compare_u64(a->length, b->length);
}

/* Stacks that begin with the same `depth` keys. */
struct range {
    size_t begin, end;
    uint32_t depth;
};

static void sort_few(const stack_vec *stacks, struct keyed *order, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct keyed entry = order[i];
        size_t at = i;
        for (; at &&
               compare_stacks(&stacks->items[order[at - 1].value], &stacks->items[entry.value]) > 0;
             at--)
            order[at] = order[at - 1];
        order[at] = entry;
    }
}

/* Two keys at a time, so that a long common beginning is read once and not in every comparison. */
static void sort_stacks(stack_vec *stacks)
{
    AUTO(keyed_vec_deinit) keyed_vec order = {0}, group = {0}, scratch = {0};
    VEC(struct range) pending = {0};
    vec_extend(&order, stacks->count);
    for (size_t i = 0; i < stacks->count; i++)
        order.items[i].value = i;
    vec_push(&pending, (struct range){0, stacks->count, 0});
    while (pending.count) {
        struct range range = pending.items[--pending.count];
        if (range.end - range.begin <= FEW_TO_SORT) {
            sort_few(stacks, order.items + range.begin, range.end - range.begin);
            continue;
        }
        group.count = 0;
        for (size_t i = range.begin; i < range.end; i++) {
            const struct listed_stack *stack = &stacks->items[order.items[i].value];
            uint64_t first = range.depth < stack->length ? stack->keys[range.depth] + 1 : 0;
            uint64_t second =
                range.depth + 1 < stack->length ? stack->keys[range.depth + 1] + 1 : 0;
            vec_push(&group, (struct keyed){first << 32 | second, order.items[i].value});
        }
        sort_keyed(&group, &scratch);
        memcpy(order.items + range.begin, group.items, group.count * sizeof(*group.items));
        for (size_t begin = 0, end = 0; begin < group.count; begin = end) {
            while (end < group.count && group.items[end].key == group.items[begin].key)
                end++;
            if (end - begin > 1 && (uint32_t)group.items[begin].key)
                vec_push(&pending,
                         (struct range){range.begin + begin, range.begin + end, range.depth + 2});
        }
    }
    stack_vec sorted = {0};
    vec_reserve(&sorted, stacks->count);
    VEC_EACH (entry, &order)
        vec_push(&sorted, stacks->items[entry->value]);
    vec_deinit(stacks);
    vec_deinit(&pending);
    *stacks = sorted;
}

static struct error *list_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct builder *builder = argument;
    const struct profile *profile = builder->profile;
    const struct stack_list_request *request = builder->request;
    const struct stacks *part = &profile->parts.items[index];
    struct stacks *own = &builder->list->storage.items[index];
    AUTO(u32_vec_deinit) u32_vec keys = {0};
    bool is_old =
        request->old_input && part->weights.count &&
        context_of(profile, intern_key(&part->table, 0)[STACK_CONTEXT]).input == request->old_input;
    for (uint32_t id = 0; id < intern_count(&part->table); id++) {
        const uint32_t *words = intern_key(&part->table, id);
        if (request->used_up && id % STACKS_PER_DISCARD == 0)
            stacks_discard_before(&request->used_up[index], id);
        keys.count = 0;
        if (profile_passes(profile, words))
            request->rewrite(request->context, words, intern_length(&part->table, id), &keys);
        if (keys.count && request->stays_distinct) {
            intern_append(&own->table, keys.items, keys.count);
            vec_push(&own->weights, part->weights.items[id]);
            continue;
        }
        uint32_t place =
            keys.count ? stacks_add(own, keys.items, keys.count, part->weights.items[id]) : NO_ID;
        if (request->is_tracked)
            vec_push(&builder->list->places.items[index], place);
    }
    if (request->used_up)
        stacks_deinit(&request->used_up[index]);
    stack_vec *sorted = &builder->sorted.items[index];
    vec_extend(sorted, own->weights.count);
    for (uint32_t id = 0; id < own->weights.count; id++) {
        struct listed_stack *stack = &sorted->items[id];
        *stack = (struct listed_stack){.keys = intern_key(&own->table, id),
                                       .length = intern_length(&own->table, id),
                                       .part = (uint32_t)index};
        *(is_old ? &stack->old : &stack->weight) = own->weights.items[id];
    }
    vec_deinit(&own->weights);
    sort_stacks(sorted);
    return NULL;
}

static struct error *merge_pair(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct builder *builder = argument;
    stack_vec *left = &builder->sorted.items[2 * index * builder->stride],
              *right = left + builder->stride, merged = {0};
    vec_reserve(&merged, left->count + right->count);
    for (size_t l = 0, r = 0; l < left->count || r < right->count;) {
        bool takes_left =
            r == right->count ||
            (l < left->count && compare_stacks(&left->items[l], &right->items[r]) <= 0);
        merged.items[merged.count++] = takes_left ? left->items[l++] : right->items[r++];
    }
    vec_deinit(left);
    vec_deinit(right);
    *left = merged;
    return NULL;
}

/* Adds up equal neighbours, and turns the places from numbers in their parts into indexes. */
static void join_equals(struct stack_list *list, stack_vec *sorted, bool is_tracked)
{
    VEC(u32_vec) indexes = {0};
    vec_extend(&indexes, list->storage.count);
    for (size_t part = 0; is_tracked && part < indexes.count; part++)
        vec_extend(&indexes.items[part], intern_count(&list->storage.items[part].table));
    size_t count = 0;
    VEC_EACH (stack, sorted) {
        struct listed_stack *last = &sorted->items[count ? count - 1 : 0];
        if (count && last->length == stack->length && !compare_stacks(last, stack)) {
            weight_add(&last->weight, stack->weight);
            weight_add(&last->old, stack->old);
        } else {
            sorted->items[count++] = *stack;
        }
        if (is_tracked)
            indexes.items[stack->part].items[intern_number_of(stack->keys)] = (uint32_t)count - 1;
    }
    for (size_t part = 0; part < indexes.count; part++) {
        VEC_EACH (place, &list->places.items[part])
            *place = *place < indexes.items[part].count ? indexes.items[part].items[*place] : NO_ID;
        vec_deinit(&indexes.items[part]);
    }
    vec_deinit(&indexes);
    list->stacks.items = sorted->items;
    list->stacks.count = list->stacks.capacity = count;
}

void stack_list_build(struct stack_list *list, const struct profile *profile,
                      const struct stack_list_request *request)
{
    *list = (struct stack_list){0};
    struct builder builder = {.list = list, .profile = profile, .request = request};
    size_t parts = profile->parts.count;
    vec_extend(&list->storage, parts);
    vec_extend(&list->places, parts);
    vec_extend(&builder.sorted, max_u64(parts, 1));
    error_free(parallel_run(profile->threads, parts, list_part, &builder));
    for (builder.stride = 1; builder.stride < parts; builder.stride *= 2)
        error_free(parallel_run(profile->threads,
                                (parts + builder.stride - 1) / (2 * builder.stride), merge_pair,
                                &builder));
    join_equals(list, builder.sorted.items, request->is_tracked);
    vec_deinit(&builder.sorted);
}

void stack_list_deinit(struct stack_list *list)
{
    VEC_EACH (stacks, &list->storage)
        stacks_deinit(stacks);
    VEC_EACH (places, &list->places)
        vec_deinit(places);
    vec_deinit(&list->storage);
    vec_deinit(&list->places);
    vec_deinit(&list->stacks);
}
