#include "analyzer/profile/call_tree.h"

#include "common/sort.h"

/* The paths that share everything down to a node. */
struct bundle {
    struct call_node node;
    size_t begin, end;
};

struct builder {
    const struct naming *naming;
    struct call_path *paths;
    uint64_t min_period;
    VEC(struct bundle) pending; /* a stack, so that deep trees need no deep recursion */
    keyed_vec order, scratch;
    call_path_vec moved;
};

/* The name, and in the low bit whether it was inlined; UINT64_MAX past the path's end. */
static uint64_t key_at(const struct builder *builder, const struct call_path *path, uint32_t depth)
{
    if (depth >= path->length)
        return UINT64_MAX;
    const struct function *function =
        &builder->naming->functions.items[path->at[(ptrdiff_t)depth * path->step]];
    return (uint64_t)function->name << 1 | function->is_inlined;
}

/* Lightest first, as the last one pushed is the first one shown. */
static int compare_bundles(const void *a, const void *b, void *strings)
{
    const struct call_node *left = a, *right = b;
    int order = compare_u64(left->weight.period, right->weight.period);
    order =
        order ? order : strcmp(intern_text(strings, right->name), intern_text(strings, left->name));
    return order ? order : right->is_inlined - left->is_inlined;
}

/* Returns the weight of the paths that have no frame at `depth`. */
static struct weight push_children(struct builder *builder, size_t begin, size_t end,
                                   uint32_t depth)
{
    keyed_vec *order = &builder->order;
    struct weight ending = {0};
    order->count = builder->moved.count = 0;
    for (size_t i = begin; i < end; i++) {
        __builtin_prefetch(builder->paths[min_u64(i + 8, end - 1)].at);
        uint64_t key = key_at(builder, &builder->paths[i], depth);
        if (key != UINT64_MAX)
            vec_push(order, (struct keyed){key, i});
        else
            weight_add(&ending, builder->paths[i].weight);
    }
    sort_keyed(order, &builder->scratch);
    VEC_EACH (entry, order)
        vec_push(&builder->moved, builder->paths[entry->value]);
    size_t first_child = builder->pending.count;
    for (size_t at = 0; at < order->count;) {
        uint64_t key = order->items[at].key;
        struct bundle child = {
            .node = {.name = (uint32_t)(key >> 1), .depth = depth, .is_inlined = key & 1},
            .begin = begin + at};
        for (; at < order->count && order->items[at].key == key; at++) {
            builder->paths[begin + at] = builder->moved.items[at];
            weight_add(&child.node.weight, builder->moved.items[at].weight);
        }
        child.end = begin + at;
        if (child.node.weight.period >= builder->min_period)
            vec_push(&builder->pending, child);
    }
    if (builder->pending.count == first_child)
        return ending;
    struct bundle *children = builder->pending.items + first_child;
    qsort_r(children, builder->pending.count - first_child, sizeof(*children), compare_bundles,
            (void *)&builder->naming->strings);
    children->node.is_last = true;
    return ending;
}

void call_tree_build(call_tree *tree, call_path_vec *paths, const struct naming *naming,
                     uint64_t min_period)
{
    struct builder builder = {.naming = naming, .paths = paths->items, .min_period = min_period};
    push_children(&builder, 0, paths->count, 0);
    while (builder.pending.count) {
        struct bundle bundle = builder.pending.items[--builder.pending.count];
        bundle.node.ending =
            push_children(&builder, bundle.begin, bundle.end, bundle.node.depth + 1);
        vec_push(tree, bundle.node);
    }
    vec_deinit(&builder.pending);
    vec_deinit(&builder.order);
    vec_deinit(&builder.scratch);
    vec_deinit(&builder.moved);
    vec_deinit(paths);
}
