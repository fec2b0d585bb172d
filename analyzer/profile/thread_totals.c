#include "analyzer/profile/thread_totals.h"

static struct spread *spread_of_syscall(struct thread_totals *totals, uint32_t number,
                                        const char *name)
{
    struct thread_total *thread = &totals->threads.items[number];
    uint64_t key = (uint64_t)number << 32 | map64_number(&totals->names, (uintptr_t)name);
    uint32_t slot = map64_get(&totals->syscall_slots, key);
    if (LIKELY(slot != NO_ID))
        return &thread->syscalls.items[slot].spread;
    /* A 32-bit program's calls have the same names at other addresses. */
    for (slot = 0; slot < thread->syscalls.count; slot++)
        if (!strcmp(thread->syscalls.items[slot].name, name))
            break;
    if (slot == thread->syscalls.count)
        vec_push(&thread->syscalls, (struct syscall_total){.name = must_strdup(name)});
    map64_set(&totals->syscall_slots, key, slot);
    return &thread->syscalls.items[slot].spread;
}

void thread_totals_hear(void *context, const struct interval *interval)
{
    struct thread_totals *totals = context;
    const struct origin *origin = &interval->origin;
    if (interval->is_idle)
        return;
    uint32_t number = map64_number(&totals->numbers, (uint32_t)origin->tid);
    if (UNLIKELY(number == totals->threads.count))
        vec_push(&totals->threads,
                 (struct thread_total){.tid = origin->tid, .last_cpu = -1, .merged = 1});
    struct thread_total *thread = &totals->threads.items[number];
    const struct spread one =
        spread_of_one(origin->time_ns, interval->duration_ns, interval->error != NULL);
    thread->pid = origin->pid;
    memcpy(thread->comm, interval->comm, COMM_BYTES);
    if (interval->kind == INTERVAL_SYSCALL) {
        spread_add(spread_of_syscall(totals, number, interval->syscall), &one);
        thread->syscall_events += interval->cut ? 1 : 2;
    } else if (interval->kind == INTERVAL_RUNNABLE) {
        spread_add(&thread->delays, &one);
    } else {
        spread_add(&thread->runs, &one);
        thread->migrations += thread->last_cpu >= 0 && thread->last_cpu != origin->cpu;
        thread->last_cpu = origin->cpu;
    }
}

static void thread_total_deinit(struct thread_total *thread)
{
    VEC_EACH (call, &thread->syscalls)
        free(call->name);
    vec_deinit(&thread->syscalls);
}

void thread_totals_merge_by_name(struct thread_totals *totals)
{
    AUTO(intern_deinit) struct intern names = {0};
    size_t count = 0;
    VEC_EACH (thread, &totals->threads) {
        struct thread_total *first = &totals->threads.items[intern_string(&names, thread->comm)];
        if (intern_count(&names) > count) {
            totals->threads.items[count++] = *thread;
            continue;
        }
        first->merged++;
        if (thread->runs.count)
            spread_add(&first->runs, &thread->runs);
        if (thread->delays.count)
            spread_add(&first->delays, &thread->delays);
        thread_total_deinit(thread);
    }
    totals->threads.count = count;
}

static uint64_t value_of(const struct thread_total *thread, enum total_key key)
{
    const uint64_t values[] = {[BY_MEAN_DELAY] = spread_mean_ns(&thread->delays),
                               [BY_LONGEST_DELAY] = thread->delays.max_ns,
                               [BY_SWITCHES] = thread->delays.count,
                               [BY_RUN_TIME] = thread->runs.total_ns,
                               [BY_SYSCALL_EVENTS] = thread->syscall_events,
                               [BY_TID] = UINT32_MAX - (uint32_t)thread->tid};
    return values[key];
}

static int compare_threads(const void *a, const void *b, void *argument)
{
    const u32_vec *keys = argument;
    int order = 0;
    for (size_t i = 0; !order && i <= keys->count; i++) {
        enum total_key key = i < keys->count ? keys->items[i] : BY_TID;
        order = compare_u64(value_of(b, key), value_of(a, key));
    }
    return order;
}

static int compare_syscalls(const void *a, const void *b)
{
    const struct syscall_total *left = a, *right = b;
    int order = compare_u64(right->spread.total_ns, left->spread.total_ns);
    return order ? order : strcmp(left->name, right->name);
}

void thread_totals_sort(struct thread_totals *totals, const u32_vec *keys)
{
    u32_vec borrowed = *keys;
    if (totals->threads.count)
        qsort_r(totals->threads.items, totals->threads.count, sizeof(struct thread_total),
                compare_threads, &borrowed);
    VEC_EACH (thread, &totals->threads)
        if (thread->syscalls.count)
            qsort(thread->syscalls.items, thread->syscalls.count, sizeof(struct syscall_total),
                  compare_syscalls);
}

void thread_totals_deinit(struct thread_totals *totals)
{
    VEC_EACH (thread, &totals->threads)
        thread_total_deinit(thread);
    vec_deinit(&totals->threads);
    map64_deinit(&totals->numbers);
    map64_deinit(&totals->names);
    map64_deinit(&totals->syscall_slots);
}
