#include "analyzer/cli/web/flame_tree.h"

#include <math.h>

#include "analyzer/profile/comparison.h"

enum { MAX_BOXES = 1500000 };

/* Which boxes have a counterpart in the old recording. */
struct basis {
    bool lacks_callers; /* one side has them, and the other has not */
    bool *is_stranger;  /* by label: a root, such as a pid, that only the new side has */
};

void flame_tree_thin(struct flame_tree *tree, size_t max_boxes)
{
    while (tree->boxes.count > max_u64(max_boxes, 1)) {
        uint64_t smallest = UINT64_MAX;
        VEC_EACH (box, &tree->boxes)
            smallest = min_u64(smallest, flame_size(tree, box->weight));
        tree->dropped_size = smallest + min_u64(smallest / 2, UINT64_MAX - smallest);
        size_t kept = 0;
        VEC_EACH (box, &tree->boxes)
            if (!box->depth || flame_size(tree, box->weight) > tree->dropped_size)
                tree->boxes.items[kept++] = *box;
        tree->boxes.count = kept;
    }
}

static struct weight weight_since(struct weight now, struct weight before)
{
    return (struct weight){now.samples - before.samples, now.period - before.period};
}

/* Without callers, a stack is right only as far as its roots, or its leaf if it is reversed. */
static bool is_comparable(const struct flame_tree *tree, const struct basis *basis, uint32_t label,
                          size_t depth)
{
    size_t sure_depth = tree->stacks->is_reversed ? 1 : tree->stacks->roots.count;
    return !basis->is_stranger[label] && (!basis->lacks_callers || depth <= sure_depth);
}

/* While a box is open, its `weight` and `old` are the totals before it. */
static void merge_stacks(struct flame_tree *tree, const struct basis *basis)
{
    const struct stack_list *list = &tree->folding.list;
    VEC(struct flame_box) open = {0};
    struct weight sum = {0}, old_sum = {0};
    for (size_t i = 0; i <= list->stacks.count; i++) {
        const struct listed_stack *stack = i < list->stacks.count ? &list->stacks.items[i] : NULL;
        for (uint32_t common = i && stack ? stacks_in_common(stack - 1, stack) : 0;
             open.count > common;) {
            struct flame_box box = open.items[--open.count];
            box.weight = weight_since(sum, box.weight);
            box.old = weight_since(old_sum, box.old);
            if (flame_size(tree, box.weight) > tree->dropped_size)
                vec_push(&tree->boxes, box);
        }
        if (!stack)
            break;
        flame_tree_thin(tree, MAX_BOXES);
        while (open.count < stack->length) {
            uint32_t label = stack->keys[open.count], depth = (uint32_t)open.count + 1;
            vec_push(&open,
                     (struct flame_box){
                         label, depth, flame_size(tree, sum),
                         depth == stack->length ? flame_size(tree, stack->weight) : 0, sum, old_sum,
                         (!open.count || vec_last(&open)->is_compared) &&
                             is_comparable(tree, basis, label, depth)});
        }
        weight_add(&sum, stack->weight);
        weight_add(&old_sum, stack->old);
    }
    vec_push(&tree->boxes, (struct flame_box){tree->root_label, 0, 0, 0, sum, old_sum, true});
    vec_deinit(&open);
}

static bool has_callers(const struct folding *folding, bool is_old)
{
    VEC_EACH (stack, &folding->list.stacks) {
        size_t frames = 0;
        for (size_t i = 0; (is_old ? stack->old : stack->weight).samples && i < stack->length;
             i++) {
            enum label_kind kind = folding->labels.items[stack->keys[i]].kind;
            frames += kind != LABEL_ROOT && kind != LABEL_INLINED;
        }
        if (frames > 1)
            return true;
    }
    return false;
}

static const uint32_t *roots_of(const struct flame_tree *tree, const struct listed_stack *stack)
{
    return stack->keys +
           (tree->stacks->is_reversed ? stack->length - tree->stacks->roots.count : 0);
}

/* A command that is new is a new cost. A pid, a time or a host that is new says nothing. */
static void find_strangers(const struct flame_tree *tree, bool *is_stranger,
                           struct warnings *warnings)
{
    const struct sort_order *roots = &tree->stacks->roots;
    const struct stack_list *list = &tree->folding.list;
    AUTO_FREE bool *is_old = must_calloc(tree->folding.labels.count, sizeof(bool));
    VEC_EACH (stack, &list->stacks)
        for (size_t i = 0; stack->old.samples && i < roots->count; i++)
            is_old[roots_of(tree, stack)[i]] = true;
    for (size_t i = 0; i < roots->count; i++) {
        size_t place = tree->stacks->is_reversed ? roots->count - 1 - i : i;
        bool is_command = !strcmp(roots->keys[i].name, "comm");
        uint64_t size = 0;
        VEC_EACH (stack, &list->stacks) {
            uint32_t label = roots_of(tree, stack)[place];
            size += is_old[label] ? 0 : flame_size(tree, stack->weight);
            is_stranger[label] |= !is_old[label] && !is_command;
        }
        double percent = percent_of(size, flame_size(tree, tree->total));
        if (is_command && percent > 50)
            warn(warnings, "not-comparable",
                 "%.1f%% of the new recording is in commands that the old one lacks, so it is all "
                 "growth; if they were only renamed, 'dotperf diff' compares by function",
                 percent);
        else if (!is_command && size)
            warn(
                warnings, "not-comparable",
                "%.1f%% of the new recording has a %s that the old one lacks, and is not compared; "
                "leave %s out of -s",
                percent, roots->keys[i].name, roots->keys[i].name);
    }
}

static void find_basis(const struct flame_tree *tree, struct basis *basis,
                       struct warnings *warnings)
{
    bool old_has_callers = has_callers(&tree->folding, true);
    basis->lacks_callers = old_has_callers != has_callers(&tree->folding, false);
    if (basis->lacks_callers)
        warn(
            warnings, "not-comparable",
            "the %s recording has no call stacks, so stacks are not compared; record both with -g, "
            "or compare functions with 'dotperf diff'",
            old_has_callers ? "new" : "old");
    find_strangers(tree, basis->is_stranger, warnings);
}

/* Samples are a cost of their own only where each is an occurrence, such as a wait. */
static bool compares_samples(const struct flame_tree *tree)
{
    return tree->options->by_samples && tree->is_exact && tree->total.period != tree->total.samples;
}

static void warn_of_rates(const struct flame_tree *tree, struct warnings *warnings)
{
    if (!tree->options->by_samples || compares_samples(tree) || !tree->total.period ||
        !tree->old_total.period)
        return;
    double ratio = (double)tree->total.samples / (double)tree->total.period /
                   ((double)tree->old_total.samples / (double)tree->old_total.period);
    if (fabs(ratio - 1) > 0.05)
        warn(warnings, "rates-differ",
             "the new recording was sampled %.3g times as often as the old, so the colours compare "
             "%s, and not samples",
             ratio, tree->is_time ? "time" : tree->unit);
}

/* Two ways of unwinding end their stacks at different frames, and then no stack is in both. */
static void warn_of_unwinding(const struct flame_tree *tree, struct warnings *warnings)
{
    if (tree->stacks->is_reversed)
        return;
    uint64_t size = 0;
    bool is_root_old = false;
    for (size_t i = tree->boxes.count; i--;) {
        const struct flame_box *box = &tree->boxes.items[i];
        if (box->depth == tree->stacks->roots.count)
            is_root_old = box->old.samples;
        else if (box->depth == tree->stacks->roots.count + 1 && is_root_old && box->is_compared &&
                 !box->old.samples)
            size += flame_size(tree, box->weight) - box->self;
    }
    double percent = percent_of(size, flame_size(tree, tree->total));
    if (percent > 50)
        warn(warnings, "not-comparable",
             "%.1f%% of the new stacks begin with a function that no old one begins with; record "
             "both with the same --call-graph, or compare functions with 'dotperf diff'",
             percent);
}

void flame_tree_build(struct flame_tree *tree, struct profile *profile,
                      const struct folding_options *stacks, const struct flame_options *options)
{
    *tree = (struct flame_tree){.stacks = stacks,
                                .options = options,
                                .is_exact = true,
                                .is_time = true,
                                .is_difference = stacks->old_input,
                                .unit = profile->weight ? profile->weight : "events"};
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        if (!stacks->is_included[i])
            continue;
        buf_printf(&tree->events, "%s%s", tree->events.size ? " + " : "", event->name);
        tree->is_exact &= event_is_exhaustive(event);
        tree->is_time &= profile_counts_time(profile, event);
    }
    folding_build(&tree->folding, profile, stacks);
    tree->root_label = (uint32_t)tree->folding.labels.count;
    vec_push(&tree->folding.labels, (struct label){"all", "", LABEL_ROOT});
    VEC_EACH (stack, &tree->folding.list.stacks) {
        weight_add(&tree->total, stack->weight);
        weight_add(&tree->old_total, stack->old);
    }
    AUTO_FREE bool *is_stranger = must_calloc(tree->folding.labels.count, sizeof(bool));
    struct basis basis = {.is_stranger = is_stranger};
    if (tree->is_difference)
        find_basis(tree, &basis, &profile->warnings);
    merge_stacks(tree, &basis);
    if (tree->is_difference) {
        warn_of_rates(tree, &profile->warnings);
        warn_of_unwinding(tree, &profile->warnings);
    }
}

void flame_tree_deinit(struct flame_tree *tree)
{
    folding_deinit(&tree->folding);
    vec_deinit(&tree->boxes);
    buf_deinit(&tree->events);
}

struct flame_look flame_look_of_kind(enum label_kind kind)
{
    static const struct flame_look looks[] = {
        [LABEL_USER] = {"user", 0xfaa050},
        [LABEL_KERNEL] = {"kernel", 0x7dafeb},
        [LABEL_JIT] = {"JIT", 0x7dcd78},
        [LABEL_INLINED] = {"inlined", 0xfadc82},
        [LABEL_TRUNCATED] = {"truncated", 0xf06e96},
        [LABEL_UNNAMED] = {"unnamed", 0xcdb9a5},
        [LABEL_WAIT] = {"waiting", 0xb99be6},
        [LABEL_ROOT] = {"root", 0xcdd0d6},
    };
    return looks[kind];
}

uint32_t flame_colour_of_label(const struct label *label)
{
    uint32_t hash = 0;
    for (const char *at = label->name; *at; at++)
        hash = hash * 31 + (uint8_t)*at;
    int shade = label->kind == LABEL_ROOT ? 0 : (int)(hash_u64(hash) % 41) - 20;
    return flame_look_of_kind(label->kind).colour + (uint32_t)(shade * 0x100 + shade / 2);
}

void flame_add_origin(struct buf *out, const struct label *label)
{
    if (label->kind == LABEL_ROOT)
        return;
    buf_printf(out, ", %s", flame_look_of_kind(label->kind).name);
    if (label->kind != LABEL_TRUNCATED && label->kind != LABEL_WAIT)
        buf_printf(out, ", in %s", label->object);
}

struct flame_look flame_look_of_verdict(const struct flame_tree *tree, enum flame_verdict verdict)
{
    bool of_shares = tree->options->normalizes, of_time = tree->is_time && !compares_samples(tree);
    const struct flame_look looks[] = {
        [VERDICT_MORE] = {of_shares ? "larger share"
                          : of_time ? "slower"
                                    : "more",
                          0xff8282},
        [VERDICT_LESS] = {of_shares ? "smaller share"
                          : of_time ? "faster"
                                    : "fewer",
                          0x8296ff},
        [VERDICT_NOISE] = {tree->is_exact ? "the same" : "noise", 0xe1e1e1},
        [VERDICT_NOT_COMPARED] = {"not compared", 0xeadfa8},
    };
    return looks[verdict];
}

struct flame_change flame_change_of(const struct flame_tree *tree, const struct flame_box *box)
{
    struct cost_pair pair = {box->old, box->weight}, totals = {tree->old_total, tree->total};
    struct weight *const weights[] = {&pair.old, &pair.new, &totals.old, &totals.new};
    for (size_t i = 0; compares_samples(tree) && i < ARRAY_SIZE(weights); i++)
        weights[i]->period = weights[i]->samples;
    bool normalizes = tree->options->normalizes;
    struct change_in_cost change = compare_costs(pair, totals, normalizes, tree->is_exact);
    if (!box->is_compared || change.is_noise) {
        enum flame_verdict verdict = box->is_compared ? VERDICT_NOISE : VERDICT_NOT_COMPARED;
        return (struct flame_change){verdict, box->is_compared ? change.percent : 0,
                                     flame_look_of_verdict(tree, verdict).colour};
    }
    double width = percent_of(pair.new.period, (normalizes ? totals.new : totals.old).period);
    uint32_t pale = 215 - (uint32_t)(120 * fmin(1, fabs(change.percent) / fmax(width, 1e-9)));
    return change.percent > 0
               ? (struct flame_change){VERDICT_MORE, change.percent, 0xff0000 + pale * 0x101}
               : (struct flame_change){VERDICT_LESS, change.percent, 0x0014ff + pale * 0x10100};
}
