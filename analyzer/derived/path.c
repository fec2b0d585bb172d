/*
 * Finds the critical path. It goes back from the end: it follows a thread until that was woken or
 * forked by another, and goes on in that one.
 */
#include "analyzer/derived/deriving.h"

#include <inttypes.h>

/* A thread that outlives its process's first by more than this has ended by itself. */
#define JOINT_EXIT_NS (100 * NS_PER_MS)

/* Here, --tid and --time say where the path ends. It then leads through any threads. */
struct error *path_take_filter(struct deriving *deriving)
{
    struct filter *filter = &deriving->session->filter;
    struct path *path = &deriving->path;
    if (filter->tids.count && filter->events.count > 1)
        return error_usage("for critical-path, --tid names the thread at its end, and for other "
                           "events it is a filter; give -e only that one");
    if (filter->times.count > 1 && !filter->clips)
        return error_usage("critical-path has one end; give --time one range");
    path->last_threads = filter->tids;
    filter->tids = (struct idset){0};
    path->within = filter->times.count && !filter->clips ? filter->times.items[0]
                                                         : (struct time_range){.to_ns = UINT64_MAX};
    return NULL;
}

/* With -p and one process, that stands for the command. */
static int32_t process_at_end(const struct deriving *deriving)
{
    const char *target = deriving->recording->features.target;
    int32_t only = 0;
    if (deriving->command_pid || !target || strcmp(target, "tasks") != 0)
        return deriving->command_pid;
    VEC_EACH (each, &deriving->threads.all) {
        const struct followed *thread = *each;
        if (!thread->is_target || thread->is_new)
            continue;
        if (only && thread->pid != only)
            return 0;
        only = thread->pid;
    }
    return only;
}

/* A process's exit also ends threads that are running, and so need no wake-up. */
static void note_joint_exit(struct deriving *deriving, const struct followed *thread,
                            uint64_t time_ns)
{
    uint32_t number = map64_get(&deriving->threads.numbers, (uint32_t)thread->pid);
    const struct followed *first = number == NO_ID ? thread : deriving->threads.all.items[number];
    if (first != thread && first->is_target && first->exit_ns && first->exit_ns < time_ns &&
        thread->exit_ns && thread->exit_ns < first->exit_ns + JOINT_EXIT_NS)
        vec_push(&deriving->path.handovers,
                 (struct handover){0, first->exit_ns, first->life, thread->life & INT32_MAX, 0});
}

/* The last to end counts, and of those that outlast the path, a process's first thread. */
void path_offer_end(struct deriving *deriving, const struct followed *thread, uint64_t time_ns)
{
    struct path *path = &deriving->path;
    if (!idset_has(&path->last_threads, thread->tid))
        note_joint_exit(deriving, thread, time_ns);
    if (!path->last_threads.count && !path->is_process_known && thread->is_target &&
        !thread->is_new) {
        path->process = process_at_end(deriving);
        path->is_process_known = true;
    }
    int32_t process = deriving->command_pid ? deriving->command_pid : path->process;
    if (!thread->is_target || !thread->tid ||
        (path->last_threads.count ? !idset_has(&path->last_threads, thread->tid)
                                  : thread->pid != process))
        return;
    time_ns = min_u64(min_u64(time_ns, deriving->end_ns), path->within.to_ns);
    if (time_ns > path->end.time_ns || (time_ns == path->end.time_ns && thread->tid == thread->pid))
        path->end = (struct path_end){time_ns, thread->life, thread->pid, thread->tid};
}

static uint64_t start_of_path(const struct deriving *deriving)
{
    bool is_of_command =
        !deriving->path.last_threads.count || deriving->target == TARGET_IS_SIDEBAND;
    return max_u64(max_u64(deriving->begin_ns, deriving->path.within.from_ns),
                   is_of_command ? deriving->command_since_ns : 0);
}

static void add_span(struct path *path, uint32_t life, struct path_span span)
{
    if (span.from_ns >= span.until_ns)
        return;
    span.next = life;
    vec_push(&path->spans, span);
}

/* The spans were found from the last to the first, and `next` has each one's thread. */
static void link_spans(struct path *path, uint32_t lives)
{
    struct path_span *spans = path->spans.items;
    size_t count = path->spans.count;
    vec_extend(&path->first_span, (size_t)lives + 1);
    memset(path->first_span.items, 0xff, path->first_span.count * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        uint32_t *first = &path->first_span.items[spans[i].next];
        spans[i].next = *first;
        *first = (uint32_t)(count - 1 - i);
    }
    for (size_t i = 0; i < count / 2; i++) {
        struct path_span later = spans[i];
        spans[i] = spans[count - 1 - i];
        spans[count - 1 - i] = later;
    }
}

/* A waker ran before the thread that it woke, so its own wait is earlier in the list. */
struct error *path_search(struct deriving *deriving)
{
    struct path *path = &deriving->path;
    if (!path->end.life)
        return path->last_threads.count
                   ? error_as(ERROR_NOT_FOUND,
                              error_new("--tid names no thread of the recording's target; "
                                        "'dotperf report -e wall -s tid,comm' lists them"))
                   : error_usage("the recording is not of one command or process, so the critical "
                                 "path has no end; name a thread with --tid");
    uint64_t start_ns = start_of_path(deriving);
    uint32_t life = path->end.life;
    struct path_span span = {.until_ns = path->end.time_ns};
    for (size_t i = path->handovers.count; i-- && span.until_ns > start_ns;) {
        const struct handover *handover = &path->handovers.items[i];
        if (handover->woken != life || handover->waited_from_ns >= span.until_ns)
            continue;
        span.from_ns = max_u64(min_u64(handover->woken_ns, span.until_ns), start_ns);
        add_span(path, life, span);
        span = (struct path_span){.until_ns = span.from_ns, .ends_in_guess = handover->is_guess};
        life = handover->waker;
    }
    span.from_ns = start_ns;
    add_span(path, life, span);
    vec_deinit(&path->handovers);
    link_spans(path, deriving->threads.last_life);
    return NULL;
}

void path_finish(struct deriving *deriving)
{
    const struct path *path = &deriving->path;
    if (!path->spans.count)
        return;
    uint64_t from_ns = path->spans.items[0].from_ns, length_ns = path->end.time_ns - from_ns;
    struct interval rest = {.kind = INTERVAL_PATH,
                            .state = STATE_LOST,
                            .origin = {from_ns, path->end.pid, path->end.tid, -1},
                            .duration_ns = time_between(path->covered_ns, length_ns)};
    if (rest.duration_ns)
        emit(deriving, NULL, &rest, leaf_of_state(STATE_LOST), NULL);
    uint64_t guesses = 0;
    VEC_EACH (span, &path->spans)
        guesses += span->ends_in_guess;
    if (guesses)
        warn(&deriving->recording->warnings, "path-guessed",
             "%" PRIu64 " of the critical path's %zu steps are guesses: the kernel woke a thread "
             "just after another sent a packet to this machine; '-s guessed' tells them apart",
             guesses, path->spans.count);
}

void path_deinit(struct path *path)
{
    idset_deinit(&path->last_threads);
    vec_deinit(&path->handovers);
    vec_deinit(&path->spans);
    vec_deinit(&path->first_span);
}
