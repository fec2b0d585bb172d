#include "analyzer/profile/elapsed.h"

/* The start or the end of a thread's time in one state. */
struct state_edge {
    uint64_t time_ns, from_ns;
    int32_t pid, tid;
    uint32_t syscall;
    uint8_t use;
};

const enum time_use use_of_state[THREAD_STATES] = {
    [STATE_BLOCKED] = TIME_BLOCKED,    [STATE_BEGUN_EARLIER] = TIME_BLOCKED,
    [STATE_PREEMPTED] = TIME_RUNNABLE, [STATE_RUNNABLE] = TIME_RUNNABLE,
    [STATE_RUNNING] = TIME_RUNNING,    [STATE_LOST] = TIME_LOST,
};

static void hear(void *context, const struct interval *piece)
{
    struct elapsed *elapsed = context;
    const struct origin *origin = &piece->origin;
    enum time_use use = use_of_state[piece->state];
    if (piece->kind == INTERVAL_STEP) {
        elapsed->split_ns[use] += piece->duration_ns;
        elapsed->path_steps = piece->step->count;
        return;
    }
    elapsed->threads_ns[use] += piece->duration_ns;
    map64_number(&elapsed->threads, (uint32_t)origin->tid);
    if (elapsed->follows_path || !piece->duration_ns)
        return;
    uint32_t syscall = intern_string(&elapsed->syscalls, piece->syscall ? piece->syscall : "");
    struct state_edge edge = {origin->time_ns, origin->time_ns, origin->pid,
                              origin->tid,     syscall,         (uint8_t)use};
    vec_push(&elapsed->edges, edge);
    edge.time_ns += piece->duration_ns;
    vec_push(&elapsed->edges, edge);
}

struct derive_request elapsed_request(struct elapsed *elapsed, bool follows_path)
{
    elapsed->follows_path = follows_path;
    return (struct derive_request){.hear = hear,
                                   .context = elapsed,
                                   .heard_kinds = INTERVAL_BIT(INTERVAL_STATE) |
                                                  (follows_path ? INTERVAL_BIT(INTERVAL_STEP) : 0)};
}

/* The recording's end cuts many waits at once. The youngest is a child's, and not its parent's. */
static int compare_edges(const void *a, const void *b)
{
    const struct state_edge *left = a, *right = b;
    int order = compare_u64(left->time_ns, right->time_ns);
    return order ? order : compare_u64(right->from_ns, left->from_ns);
}

static int compare_waits(const void *a, const void *b)
{
    return compare_u64(((const struct blamed_wait *)b)->total_ns,
                       ((const struct blamed_wait *)a)->total_ns);
}

static void blame(struct elapsed *elapsed, struct map64 *numbers, struct blamed_wait wait)
{
    uint32_t number = map64_number(numbers, (uint64_t)wait.comm << 32 | wait.syscall);
    vec_extend(&elapsed->waits, (size_t)number + 1);
    wait.total_ns += elapsed->waits.items[number].total_ns;
    wait.count += elapsed->waits.items[number].count;
    elapsed->waits.items[number] = wait;
}

static enum time_use use_of_moment(const int64_t *threads_in)
{
    return threads_in[TIME_RUNNING]    ? TIME_RUNNING
           : threads_in[TIME_LOST]     ? TIME_LOST
           : threads_in[TIME_RUNNABLE] ? TIME_RUNNABLE
           : threads_in[TIME_BLOCKED]  ? TIME_BLOCKED
                                       : TIME_LOST;
}

void elapsed_finish(struct elapsed *elapsed, const struct machine *machine)
{
    AUTO(map64_deinit) struct map64 numbers = {0};
    int64_t threads_in[TIME_USES] = {0};
    uint64_t unblamed_ns = 0;
    vec_sort(&elapsed->edges, compare_edges);
    VEC_EACH (edge, &elapsed->edges) {
        uint64_t step_ns = edge > elapsed->edges.items ? edge->time_ns - edge[-1].time_ns : 0;
        enum time_use use = use_of_moment(threads_in);
        bool is_end = edge->time_ns != edge->from_ns;
        elapsed->split_ns[use] += step_ns;
        unblamed_ns += use == TIME_BLOCKED ? step_ns : 0;
        threads_in[edge->use] += is_end ? -1 : 1;
        if (!is_end || edge->use != TIME_BLOCKED || !unblamed_ns)
            continue;
        uint32_t comm = machine_view(machine, edge->pid, edge->tid, edge->from_ns).name;
        blame(elapsed, &numbers, (struct blamed_wait){unblamed_ns, 1, comm, edge->syscall});
        unblamed_ns = 0;
    }
    vec_deinit(&elapsed->edges);
    vec_sort(&elapsed->waits, compare_waits);
}

uint64_t elapsed_total_ns(const struct elapsed *elapsed)
{
    uint64_t total_ns = 0;
    for (enum time_use use = 0; use < TIME_USES; use++)
        total_ns += elapsed->split_ns[use];
    return total_ns;
}

void elapsed_deinit(struct elapsed *elapsed)
{
    map64_deinit(&elapsed->threads);
    vec_deinit(&elapsed->waits);
    intern_deinit(&elapsed->syscalls);
    vec_deinit(&elapsed->edges);
    *elapsed = (struct elapsed){0};
}
