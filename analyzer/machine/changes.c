#include "analyzer/machine/changes.h"

#include "common/map64.h"
#include "common/sort.h"

/* What live changes have shown so far of one id, as a process and as a thread. */
struct history {
    uint64_t image_since_ns;
    struct map_tree *maps; /* each with the first moment after it as `seen_ns` */
    uint64_t name_since_ns;
    bool was_renamed;
};

struct histories {
    struct map64 numbers;
    VEC(struct history) list;
};

static struct history *history_of(struct histories *histories, int32_t id)
{
    uint32_t number = map64_number(&histories->numbers, (uint32_t)id);
    vec_extend(&histories->list, number + 1);
    return &histories->list.items[number];
}

static void note_live(struct histories *histories, const struct change *change)
{
    uint64_t after_ns = change->time_ns + 1;
    struct history *process = history_of(histories, change->pid);
    if (change->kind == CHANGE_MAP) {
        struct map map = change->map;
        map.seen_ns = after_ns;
        process->maps = map_tree_insert(process->maps, &map);
        return;
    }
    if (change->kind == CHANGE_EXEC ||
        (change->kind == CHANGE_FORK && change->pid == change->tid)) {
        map_tree_release(process->maps);
        process->maps = NULL;
        process->image_since_ns = after_ns;
    }
    struct history *thread = history_of(histories, change->tid);
    thread->name_since_ns = after_ns;
    thread->was_renamed = change->kind != CHANGE_FORK;
}

static uint64_t holds_since(struct histories *histories, const struct change *change)
{
    if (change->kind == CHANGE_MAP) {
        const struct history *process = history_of(histories, change->pid);
        return max_u64(process->image_since_ns,
                       map_tree_latest_in(process->maps, change->map.start, change->map.end));
    }
    const struct history *thread = history_of(histories, change->tid);
    return thread->was_renamed ? change->time_ns : thread->name_since_ns;
}

void changes_order(change_vec *changes)
{
    vec_sort_by_key(changes);
    size_t end = changes->count;
    while (end && !changes->items[end - 1].is_snapshot)
        end--;
    struct histories histories = {0};
    for (uint64_t i = 0, break_ns = 0; i < end; i++) {
        struct change *change = &changes->items[i];
        if (change->kind == CHANGE_BREAK)
            break_ns = change->time_ns;
        else if (change->is_snapshot)
            change->time_ns =
                min_u64(change->time_ns, max_u64(break_ns, holds_since(&histories, change)));
        else if (change->kind != CHANGE_KERNEL_MAP && change->kind != CHANGE_EXIT)
            note_live(&histories, change);
    }
    VEC_EACH (history, &histories.list)
        map_tree_release(history->maps);
    vec_deinit(&histories.list);
    map64_deinit(&histories.numbers);
    sort_by_key(changes->items, end, sizeof(struct change));
}
