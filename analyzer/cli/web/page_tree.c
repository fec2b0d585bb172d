#include "analyzer/cli/web/page_tree.h"

enum { MAX_NODES = 200000, MAX_NAME_BYTES = 2000000 };
#define RARE NO_ID

struct branch {
    uint32_t parent, label;
    uint64_t samples; /* with those of its descendants */
};

struct pruner {
    const struct folding *folding;
    struct page_tree *tree;
    VEC(struct branch) whole;
    u32_vec ends;      /* by stack: its last branch */
    u64_vec as_leaf;   /* by label: samples */
    u32_vec numbers;   /* by label: one more than the page's number for it, or 0 */
    struct map64 rare; /* nodes by parent and label */
    size_t name_bytes;
};

/* In samples. One long wait is worth as many as it outweighs. */
static uint64_t worth_of(const struct listed_stack *stack, struct weight total)
{
    uint64_t mean_period = max_u64(1, total.period / max_u64(total.samples, 1));
    return max_u64(
        stack->weight.samples + stack->old.samples,
        min_u64((stack->weight.period + stack->old.period) / mean_period, total.samples));
}

static void grow_whole_tree(struct pruner *pruner, const struct weight *totals)
{
    const struct stack_list *list = &pruner->folding->list;
    AUTO(u32_vec_deinit) u32_vec path = {0};
    vec_reserve(&pruner->whole, list->stacks.count + 1);
    vec_extend(&pruner->as_leaf, pruner->folding->labels.count);
    VEC_EACH (stack, &list->stacks) {
        vec_reserve(&path, stack->length);
        for (path.count = stack > list->stacks.items ? stacks_in_common(stack - 1, stack) : 0;
             path.count < stack->length;) {
            vec_push(&pruner->whole, (struct branch){path.count ? *vec_last(&path) : NO_ID,
                                                     stack->keys[path.count], 0});
            vec_push(&path, (uint32_t)pruner->whole.count - 1);
        }
        vec_push(&pruner->ends, *vec_last(&path));
        uint64_t worth = worth_of(stack, totals[stack->keys[0]]);
        pruner->whole.items[*vec_last(&path)].samples = worth;
        pruner->as_leaf.items[stack->keys[stack->length - 1]] += worth;
    }
    for (size_t i = pruner->whole.count; i--;)
        if (pruner->whole.items[i].parent != NO_ID)
            pruner->whole.items[pruner->whole.items[i].parent].samples +=
                pruner->whole.items[i].samples;
}

static uint32_t add_node(struct pruner *pruner, uint32_t parent, uint32_t label)
{
    struct page_tree *tree = pruner->tree;
    if (parent != NO_ID) {
        uint32_t *number =
            &pruner->numbers.items[label == RARE ? pruner->numbers.count - 1 : label];
        if (!*number) {
            vec_push(&tree->labels, label);
            *number = (uint32_t)tree->labels.count;
            pruner->name_bytes +=
                label == RARE ? 0 : 16 + strlen(pruner->folding->labels.items[label].name);
        }
        label = *number - 1;
    }
    vec_push(&tree->nodes, (struct page_node){.parent = parent, .label = label});
    return (uint32_t)tree->nodes.count - 1;
}

static uint32_t rare_child(struct pruner *pruner, uint32_t parent, uint32_t label)
{
    uint64_t key = (uint64_t)parent << 32 | label;
    uint32_t node = map64_get(&pruner->rare, key);
    if (node == NO_ID)
        map64_set(&pruner->rare, key, node = add_node(pruner, parent, label));
    return node;
}

/* A rare path keeps its common beginning and, unless that is rare everywhere, its leaf. */
static bool prune(struct pruner *pruner, uint32_t *node_of_branch)
{
    struct page_tree *tree = pruner->tree;
    tree->nodes.count = tree->labels.count = tree->node_of_stack.count = pruner->numbers.count =
        pruner->name_bytes = tree->rare_samples = 0;
    vec_extend(&pruner->numbers, pruner->folding->labels.count + 1);
    map64_deinit(&pruner->rare);
    for (size_t i = 0; i < pruner->whole.count; i++) {
        const struct branch *branch = &pruner->whole.items[i];
        uint32_t parent = branch->parent == NO_ID ? NO_ID : node_of_branch[branch->parent];
        node_of_branch[i] = parent == NO_ID || branch->samples >= tree->least_samples
                                ? add_node(pruner, parent, branch->label)
                                : parent;
    }
    for (size_t i = 0; i < pruner->ends.count && tree->nodes.count <= MAX_NODES; i++) {
        const struct branch *end = &pruner->whole.items[pruner->ends.items[i]];
        const struct listed_stack *stack = &pruner->folding->list.stacks.items[i];
        uint32_t node = node_of_branch[pruner->ends.items[i]];
        if (end->samples < tree->least_samples) {
            node = rare_child(pruner, node, RARE);
            node = pruner->as_leaf.items[end->label] < tree->least_samples
                       ? node
                       : rare_child(pruner, node, end->label);
            tree->rare_samples += stack->weight.samples;
        }
        weight_add(&tree->nodes.items[node].self, stack->weight);
        weight_add(&tree->nodes.items[node].old, stack->old);
        vec_push(&tree->node_of_stack, node);
    }
    return tree->nodes.count <= MAX_NODES && pruner->name_bytes <= MAX_NAME_BYTES;
}

/* The least power of two that leaves room for the rare leaves too, or 0 if all fits. */
static uint64_t first_threshold(const struct pruner *pruner)
{
    size_t by_magnitude[64] = {0}, left = pruner->whole.count, magnitude = 0;
    if (left <= MAX_NODES)
        return 0;
    VEC_EACH (branch, &pruner->whole)
        by_magnitude[63 - __builtin_clzll(branch->samples | 1)]++;
    while (left > MAX_NODES / 2 && magnitude < 63)
        left -= by_magnitude[magnitude++];
    return UINT64_C(1) << magnitude;
}

void page_tree_build(struct page_tree *tree, const struct folding *folding,
                     const struct weight *totals)
{
    *tree = (struct page_tree){0};
    struct pruner pruner = {.folding = folding, .tree = tree};
    grow_whole_tree(&pruner, totals);
    AUTO_FREE uint32_t *node_of_branch = must_calloc(pruner.whole.count, sizeof(*node_of_branch));
    for (tree->least_samples = first_threshold(&pruner); !prune(&pruner, node_of_branch);)
        tree->least_samples = max_u64(2, 2 * tree->least_samples);
    vec_deinit(&pruner.whole);
    vec_deinit(&pruner.ends);
    vec_deinit(&pruner.as_leaf);
    vec_deinit(&pruner.numbers);
    map64_deinit(&pruner.rare);
}

void page_tree_deinit(struct page_tree *tree)
{
    vec_deinit(&tree->nodes);
    vec_deinit(&tree->node_of_stack);
    vec_deinit(&tree->labels);
}
