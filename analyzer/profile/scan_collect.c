#include "analyzer/profile/scan_state.h"

#include "common/parallel.h"
#include "common/sort.h"

/* An event is released at the next timer tick; any longer, and its task was not running. */
#define LONGEST_THROTTLE_NS (10 * NS_PER_MS)

static void adopt_contexts(struct profile *profile, struct intern *numbers, struct worker *worker)
{
    for (uint32_t id = 0; id < intern_count(&worker->contexts); id++) {
        struct context context;
        memcpy(&context, intern_key(&worker->contexts, id), sizeof(context));
        const struct intern *raw = &worker->cells.raw_cells;
        if (context.cells)
            context.cells = 1 + intern_add(&profile->cells, intern_key(raw, context.cells - 1),
                                           intern_length(raw, context.cells - 1));
        vec_push(&worker->context_ids, number_of_context(numbers, &context));
        if (intern_count(numbers) > profile->contexts.count)
            vec_push(&profile->contexts, context);
    }
}

static struct error *renumber_stacks(void *argument, size_t index, size_t unused)
{
    (void)unused;
    struct worker *worker = ((struct scan *)argument)->workers.items[index];
    if (worker)
        stacks_renumber(&worker->stacks, worker->context_ids.items, worker->frame_ids.items);
    return NULL;
}

static int compare_throttles(const void *a, const void *b)
{
    const struct throttle *left = a, *right = b;
    int order = compare_u64(left->stream_id, right->stream_id);
    order = order ? order : compare_u64(left->time_ns, right->time_ns);
    return order ? order : right->begins - left->begins;
}

static uint64_t throttled_time(const struct scan *scan)
{
    VEC(struct throttle) all = {0};
    VEC_EACH (worker, &scan->workers)
        for (size_t i = 0; *worker && i < (*worker)->throttles.count; i++)
            vec_push(&all, (*worker)->throttles.items[i]);
    vec_sort(&all, compare_throttles);
    uint64_t total_ns = 0;
    for (size_t i = 1; i < all.count; i++) {
        const struct throttle *before = &all.items[i - 1], *after = &all.items[i];
        if (before->begins && !after->begins && before->stream_id == after->stream_id)
            total_ns += min_u64(after->time_ns - before->time_ns, LONGEST_THROTTLE_NS);
    }
    vec_deinit(&all);
    return total_ns;
}

/* A loss lasts from its stream's last record. One at the very end has no record of its own. */
static void collect_losses(const struct scan *scan, lost_interval_vec *losses)
{
    const struct recording *recording = scan->recording;
    size_t next = 0;
    for (uint32_t i = 0; i < recording->streams.count; i++) {
        const struct stream *stream = &recording->streams.items[i];
        uint64_t last_ns = 0, reported = 0;
        for (; next < scan->jobs.count && scan->jobs.items[next].stream == i; next++) {
            VEC_EACH (loss, &scan->jobs.items[next].losses) {
                loss->from_ns = loss->from_ns ? loss->from_ns : last_ns;
                reported += loss->records;
                vec_push(losses, *loss);
            }
            last_ns = max_u64(last_ns, scan->jobs.items[next].last_ns);
        }
        const struct cpu_summary *summary = summary_of_cpu(&recording->summary, stream->cpu);
        uint64_t lost = summary ? summary->lost + summary->lost_switches : 0,
                 unreported = lost - min_u64(lost, reported);
        if (stream->kind == STREAM_SAMPLES && !stream->is_derived &&
            (unreported || stream->is_incomplete))
            vec_push(losses, (struct lost_interval){last_ns, UINT64_MAX, unreported, stream->cpu});
    }
}

static void collect_durations(const struct scan *scan, struct profile *profile)
{
    VEC_EACH (worker, &scan->workers) {
        if (!*worker)
            continue;
        slowest_hand_over(&(*worker)->slowest, (uint32_t)profile->durations.count,
                          (*worker)->frame_ids.items, &profile->slowest);
        vec_push(&profile->durations, (*worker)->durations);
        (*worker)->durations = (struct durations){0};
    }
    slow_intervals_settle(&profile->slowest, scan->plan->keying->slowest_count, scan->recording,
                          &scan->setup, &profile->frames);
}

struct error *scan_collect(struct scan *scan, struct profile *profile)
{
    struct scan_totals *totals = &profile->totals;
    AUTO(intern_deinit) struct intern context_numbers = {0};
    VEC_EACH (each, &scan->workers) {
        struct worker *worker = *each;
        if (!worker)
            continue;
        frames_absorb(&profile->frames, &worker->frames, &worker->frame_ids);
        adopt_contexts(profile, &context_numbers, worker);
        totals->samples += worker->totals.samples;
        totals->derived += worker->totals.derived;
        totals->dumps += worker->totals.dumps;
        totals->undecodable += worker->totals.undecodable;
        totals->lost_in_records += worker->totals.lost_in_records;
        totals->lost_by_event += worker->totals.lost_by_event;
        totals->first_ns = min_u64(totals->first_ns, worker->totals.first_ns);
        totals->last_ns = max_u64(totals->last_ns, worker->totals.last_ns);
    }
    if (scan->plan && scan->plan->keying->measures_durations)
        collect_durations(scan, profile);
    if (!(scan->details & DETAIL_SLICES))
        frames_drop_index(&profile->frames);
    TRY(parallel_run(min_u64(scan->recording->environment.threads, scan->jobs.count),
                     scan->workers.count, renumber_stacks, scan));
    VEC_EACH (worker, &scan->workers) {
        if (*worker) {
            timeline_absorb(&profile->timeline, &(*worker)->timeline,
                            (uint32_t)profile->parts.count);
            vec_push(&profile->parts, (*worker)->stacks);
            (*worker)->stacks = (struct stacks){0};
        }
    }
    VEC_EACH (job, &scan->jobs)
        VEC_EACH (slice, &job->slices)
            vec_push(&profile->slices, *slice);
    if (scan->details & DETAIL_TIMELINE)
        collect_losses(scan, &profile->timeline.losses);
    profile->throttled_ns = throttled_time(scan);
    return NULL;
}
