/*
 * The scan of `report -b`. Each branch counts as a sample whose leaf is its source, and whose data
 * frame is its target.
 */
#include "analyzer/profile/scan_state.h"

enum { BRANCH_CACHE_BITS = 15 };

/* A loop's few branches fill most records. */
struct cached_branch {
    uint64_t from, to;
    uint32_t tag, context, traits, stack;
};

/* Returns whether the frame depends on nothing but the maps. */
static bool resolve_end(struct resolver *resolver, const struct task *task, uint64_t address,
                        uint32_t *frame)
{
    const struct space *space = space_of_address(task, address);
    *frame = resolve_address(resolver, task, space, address, false);
    const struct cached_frame *cached = cache_entry(resolver, address, space->tag);
    return cached->address == address && cached->tag == space->tag;
}

static uint32_t add_branch(const struct scan *scan, struct worker *worker, const struct task *task,
                           const struct sample *sample, const struct taken_branch *branch,
                           bool *may_be_cached)
{
    uint32_t words[STACK_LEAF + 1];
    worker->cells.branch = *branch;
    words[STACK_CONTEXT] = cell_reader_read(&worker->cells, scan->plan, &worker->contexts,
                                            task->context, task->context_event, sample)
                               .context;
    *may_be_cached = resolve_end(worker->resolver, task, branch->from, &words[STACK_LEAF]);
    *may_be_cached &= resolve_end(worker->resolver, task, branch->to, &words[STACK_DATA]);
    return stacks_add(&worker->stacks, words, ARRAY_SIZE(words), (struct weight){0, 0});
}

void scan_branches(const struct scan *scan, struct worker *worker, const struct task *task,
                   const struct sample *sample)
{
    const struct cell_plan *plan = scan->plan;
    if (!worker->branches)
        worker->branches = must_alloc_table(1 << BRANCH_CACHE_BITS, sizeof(*worker->branches));
    for (size_t i = 0; i < sample->branch_count; i++) {
        const struct taken_branch branch = sample_branch(sample, i);
        if (!branch.from && !branch.to) /* a slot that the processor had not filled */
            continue;
        uint32_t traits = 1 | branch.prediction << 1 | (uint32_t)branch.type << 3 |
                          (plan->has_cycles_key ? (uint32_t)branch.cycles << 8 : 0);
        struct cached_branch *cached =
            &worker->branches[(branch.from + (branch.to << 21) +
                               ((uint64_t)(traits + (task->context << 12)) << 38)) *
                                  UINT64_C(0x9e3779b97f4a7c15) >>
                              (64 - BRANCH_CACHE_BITS)];
        if (UNLIKELY(cached->from != branch.from || cached->to != branch.to ||
                     cached->traits != traits || cached->context != task->context ||
                     cached->tag != task->user.tag)) {
            bool is_lasting;
            uint32_t stack = add_branch(scan, worker, task, sample, &branch, &is_lasting);
            is_lasting &= !plan->has_sample_keys && !task->user.skips_cache;
            *cached = (struct cached_branch){
                branch.from, branch.to, task->user.tag, task->context, is_lasting ? traits : 0,
                stack};
        }
        weight_add(&worker->stacks.weights.items[cached->stack],
                   (struct weight){1, plan->weight == WEIGHT_CYCLES ? branch.cycles : 1});
    }
}
