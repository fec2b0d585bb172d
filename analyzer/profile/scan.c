#include "analyzer/profile/scan_state.h"

#include "analyzer/profile/counted.h"
#include "common/parallel.h"

enum { MOST_WORKERS_FOR_LISTING = 8 };

static uint32_t number_context(const struct scan *scan, struct worker *worker,
                               const struct task *task, uint32_t event, int32_t cpu)
{
    if (!task->passes_filter || !filter_passes_cpu(scan->setup.filter, cpu) ||
        (scan->plan && !scan->plan->events.items[event].is_wanted))
        return NO_ID;
    struct context context = {.event = event, .is_outside = task->is_outside};
    if (scan->details & DETAIL_COMM)
        context.comm = task->name;
    if (scan->details & DETAIL_PID)
        context.pid = task->pid;
    if ((scan->details & DETAIL_TID) || context.comm == NO_ID)
        context.tid = task->tid;
    if (scan->details & DETAIL_CPU)
        context.cpu = cpu;
    if (scan->details & DETAIL_PROCESS)
        context.process =
            task->pid == task->tid
                ? task->name
                : machine_view(scan->setup.machine, task->pid, task->pid, task->from_ns).name;
    return number_of_context(&worker->contexts, &context);
}

static ALWAYS_INLINE struct timed_sample *add_to_timeline(const struct scan *scan,
                                                          struct worker *worker,
                                                          const struct task *task,
                                                          const struct sample *sample)
{
    return scan->details & DETAIL_TIMELINE
               ? timeline_add(&worker->timeline, task->context_event, task->timeline_thread, sample,
                              !task->pid && !task->is_outside)
               : NULL;
}

static ALWAYS_INLINE void add_stack(const struct scan *scan, struct worker *worker,
                                    const struct task *task, const struct sample *sample,
                                    const uint32_t *words, size_t length)
{
    struct timed_sample *kept = add_to_timeline(scan, worker, task, sample);
    if (kept)
        kept->stack =
            stacks_add(&worker->stacks, words, length, (struct weight){1, sample->period});
    else
        stack_queue_add(&worker->queue, &worker->stacks, words, length, sample->period);
}

static ALWAYS_INLINE size_t leaf_slot(uint64_t address, uint32_t tag, uint32_t context)
{
    return ((address + ((uint64_t)tag << 32)) * UINT64_C(0x9e3779b97f4a7c15) >>
            (64 - LEAF_CACHE_BITS)) ^
           (context & 0xff);
}

/* Returns the stack. */
static ALWAYS_INLINE uint32_t add_user_leaf(struct worker *worker, const struct task *task,
                                            const struct sample *sample)
{
    if (UNLIKELY(!worker->leaves))
        worker->leaves = must_alloc_table(1 << LEAF_CACHE_BITS, sizeof(*worker->leaves));
    uint32_t tag = task->user.tag;
    struct cached_leaf *leaf = &worker->leaves[leaf_slot(sample->ip, tag, task->context)];
    if (LIKELY(leaf->address == sample->ip && leaf->tag == tag && leaf->context == task->context)) {
        weight_add(&worker->stacks.weights.items[leaf->stack], (struct weight){1, sample->period});
        return leaf->stack;
    }
    const uint32_t words[] = {task->context, NO_ID, resolve_leaf(worker->resolver, task, sample)};
    uint32_t stack =
        stacks_add(&worker->stacks, words, ARRAY_SIZE(words), (struct weight){1, sample->period});
    /* The resolver keeps only answers that depend on nothing but the maps. */
    const struct cached_frame *frame = cache_entry(worker->resolver, sample->ip, tag);
    if (frame->address == sample->ip && frame->tag == tag)
        *leaf = (struct cached_leaf){sample->ip, tag, task->context, stack};
    return stack;
}

/*
 * Leaves the leaf, one frame that stands for each other object, and any [truncated]. That is all
 * that warnings need, and few such stacks are distinct. Returns the new depth.
 */
static size_t reduce_to_objects(struct worker *worker, uint32_t *frames, size_t depth)
{
    size_t kept = 1;
    uint64_t serial = ++worker->reduced_count;
    worker->objects[frame_of(&worker->frames, frames[0]).object].last_stack = serial;
    for (size_t i = 1; i < depth; i++) {
        uint32_t object = frame_of(&worker->frames, frames[i]).object;
        struct met_object *met = &worker->objects[object];
        if (LIKELY(met->last_stack == serial))
            continue;
        met->frame = met->frame && object != OBJECT_TRUNCATED ? met->frame : frames[i] + 1;
        met->last_stack = serial;
        frames[kept++] = met->frame - 1;
    }
    return kept;
}

/* `data` is the frame of its data address. */
static void count_keyed_sample(const struct scan *scan, struct worker *worker,
                               const struct task *task, uint32_t data, const struct sample *sample,
                               struct record record)
{
    const struct cell_plan *plan = scan->plan;
    uint32_t event = task->context_event, *words = worker->words;
    struct keyed_sample keyed =
        cell_reader_read(&worker->cells, plan, &worker->contexts, task->context, event, sample);
    size_t depth = 1;
    words[STACK_CONTEXT] = keyed.context;
    words[STACK_DATA] = data;
    if ((scan->details & DETAIL_CALLERS) && plan->events.items[event].wants_callers &&
        sample_has_stack(sample))
        depth = resolve_stack(worker->resolver, task, sample, words + STACK_LEAF);
    else
        words[STACK_LEAF] = resolve_leaf(worker->resolver, task, sample);
    uint32_t stack =
        stacks_add(&worker->stacks, words, STACK_LEAF + depth, (struct weight){1, keyed.weight});
    if (plan->keying->measures_durations)
        durations_add(&worker->durations, stack, sample->origin.time_ns, sample->period,
                      keyed.is_error);
    if (!plan->keying->slowest_count)
        return;
    const struct filter *filter = scan->setup.filter;
    const struct slow_interval interval = {
        .duration_ns = sample->period,
        .origin = sample->origin,
        .event = event,
        .comm = task->name,
        .stack = stack,
        .is_by_stack = filter_chooses_by_frames(filter),
        .leaf = filter->dsos.count || filter->symbols.count ? words[STACK_LEAF] : NO_ID};
    slowest_offer(&worker->slowest, plan->keying->slowest_count, &interval, record);
}

/* Returns its task, if it was counted through the cache of leaves. */
static ALWAYS_INLINE const struct task *count_sample(const struct scan *scan, struct worker *worker,
                                                     uint32_t event, const struct sample *sample,
                                                     struct record record)
{
    struct resolver *resolver = worker->resolver;
    struct task *task = resolve_sampled_task(resolver, sample);
    if (UNLIKELY(task->context_event != event || task->context_cpu != sample->origin.cpu)) {
        task->context = number_context(scan, worker, task, event, sample->origin.cpu);
        task->context_event = event;
        task->context_cpu = sample->origin.cpu;
        if ((scan->details & DETAIL_TIMELINE) && task->context != NO_ID)
            task->timeline_thread = timeline_thread(
                &worker->timeline, &(struct timed_thread){event, task->name, task->pid, task->tid});
    }
    if (task->context == NO_ID || !filter_passes_time(scan->setup.filter, sample->origin.time_ns))
        return NULL;
    if (UNLIKELY(scan->details & (DETAIL_BRANCHES | DETAIL_BRANCH_FRAMES))) {
        if (scan->details & DETAIL_BRANCHES) {
            scan_branches(scan, worker, task, sample);
            return NULL;
        }
        for (size_t i = 0; i < sample->branch_count; i++) {
            const struct taken_branch branch = sample_branch(sample, i);
            resolve_branch_end(resolver, task, branch.from);
            resolve_branch_end(resolver, task, branch.to);
        }
    }
    uint32_t data = scan->details & DETAIL_DATA ? resolve_data(resolver, task, sample) : NO_ID;
    if (UNLIKELY(scan->plan)) {
        count_keyed_sample(scan, worker, task, data, sample, record);
    } else if (sample_has_stack(sample) &&
               (scan->details & (DETAIL_CALLERS | DETAIL_CALLER_FRAMES))) {
        worker->words[STACK_CONTEXT] = task->context;
        worker->words[STACK_DATA] = data;
        uint32_t *frames = worker->words + STACK_LEAF;
        size_t depth = resolve_stack(resolver, task, sample, frames);
        if (!(scan->details & DETAIL_CALLERS))
            depth = reduce_to_objects(worker, frames, depth);
        add_stack(scan, worker, task, sample, worker->words, STACK_LEAF + depth);
    } else if (!(scan->details & DETAIL_DATA) && sample->cpu_mode == PERF_RECORD_MISC_USER &&
               worker->stacks.weights.count < 2 << LEAF_CACHE_BITS && !task->user.skips_cache) {
        uint32_t stack = add_user_leaf(worker, task, sample);
        struct timed_sample *kept = add_to_timeline(scan, worker, task, sample);
        if (kept)
            kept->stack = stack;
        return task;
    } else {
        const uint32_t words[] = {task->context, data, resolve_leaf(resolver, task, sample)};
        add_stack(scan, worker, task, sample, words, ARRAY_SIZE(words));
    }
    return NULL;
}

struct counted_run {
    uint64_t samples, first_ns, last_ns;
};

/*
 * A thread keeps its CPU for many samples. Those that follow `first` and differ from it only in
 * their address, time and period need no decoding, and are counted while the cache knows them.
 */
static struct counted_run count_alike(struct worker *worker, const struct task *task,
                                      const struct record_layout *layout, struct record first,
                                      uint64_t end)
{
    struct reader *reader = &worker->reader;
    const struct record_layout fields = *layout; /* copies, which no store can change */
    const struct cached_leaf *leaves = worker->leaves;
    struct weight *weights = worker->stacks.weights.items;
    const uint64_t from_ns = task->from_ns, length_ns = task->length_ns;
    const uint32_t tag = task->user.tag, context = task->context;
    const uint8_t *at = reader->at;
    size_t left = min_u64((size_t)(reader->limit - at), end - min_u64(end, reader_offset(reader)));
    struct counted_run run = {.first_ns = UINT64_MAX};
    for (; left >= first.size; left -= first.size, at += first.size, run.samples++) {
        /* An absent field has the header's offset. */
        if (memcmp(at, first.bytes, 8) != 0 ||
            memcmp(at + fields.at_tid, first.bytes + fields.at_tid, 8) != 0 ||
            memcmp(at + fields.at_id, first.bytes + fields.at_id, 8) != 0 ||
            memcmp(at + fields.at_cpu, first.bytes + fields.at_cpu, 8) != 0)
            break;
        uint64_t ip = load_u64(at + fields.at_ip, false),
                 time_ns = load_u64(at + fields.at_time, false),
                 period = fields.at_period ? load_u64(at + fields.at_period, false)
                                           : fields.fixed_period;
        const struct cached_leaf *leaf = &leaves[leaf_slot(ip, tag, context)];
        if (time_ns - from_ns >= length_ns || leaf->address != ip || leaf->tag != tag ||
            leaf->context != context)
            break;
        weight_add(&weights[leaf->stack], (struct weight){1, period});
        run.first_ns = min_u64(run.first_ns, time_ns);
        run.last_ns = max_u64(run.last_ns, time_ns);
    }
    reader->at = at;
    return run;
}

static bool may_count_alike(const struct scan *scan, const struct record_layout *layout)
{
    return !(scan->details & DETAIL_TIMELINE) && !scan->setup.filter->times.count &&
           !layout->swapped && !layout->has_variable_part && layout->at_ip && layout->at_time &&
           layout->at_id == scan->recording->layouts[0].at_id;
}

/* Returns whether the record has a time. */
static bool note_side_record(const struct scan *scan, struct worker *worker, struct job *job,
                             struct record record, uint64_t *time_ns)
{
    const struct stream *stream = &scan->recording->streams.items[job->stream];
    struct side_record side;
    bool is_malformed;
    if (!recording_decode_side(scan->recording, stream, record, &side, &is_malformed))
        return false;
    *time_ns = side.origin.time_ns;
    if (stream->kind != STREAM_SAMPLES)
        return true;
    if (side.type == PERF_RECORD_LOST && (scan->details & DETAIL_TIMELINE))
        vec_push(&job->losses, (struct lost_interval){stream->cpu < 0 ? *time_ns : job->last_ns,
                                                      *time_ns, side.lost, side.origin.cpu});
    if (side.type == PERF_RECORD_LOST)
        worker->totals.lost_in_records += side.lost;
    else if (side.type == PERF_RECORD_LOST_SAMPLES)
        worker->totals.lost_by_event += side.lost;
    else if (side.type == PERF_RECORD_THROTTLE || side.type == PERF_RECORD_UNTHROTTLE)
        vec_push(&worker->throttles,
                 (struct throttle){*time_ns, side.stream_id, side.type == PERF_RECORD_THROTTLE});
    return true;
}

/* Scans records up to `end`, or to the end of the chunk. Returns whether there may be more. */
static bool scan_slice(const struct scan *scan, struct worker *worker, struct job *job,
                       uint64_t end, struct slice *slice)
{
    const struct stream *stream = &scan->recording->streams.items[job->stream];
    const bool *passes_event = scan->setup.filter->passes_event;
    struct reader *reader = &worker->reader;
    uint64_t first_ns = UINT64_MAX, last_ns = 0, samples = 0, dumps = 0;
    bool has_more = true;
    for (struct record record;
         reader_offset(reader) < end && (has_more = reader_next(reader, &record));) {
        struct sample sample;
        uint64_t time_ns;
        if (UNLIKELY(record.type != PERF_RECORD_SAMPLE)) {
            job->last_ns = max_u64(job->last_ns, last_ns);
            if (note_side_record(scan, worker, job, record, &time_ns)) {
                slice->first_ns = min_u64(slice->first_ns, time_ns);
                slice->last_ns = max_u64(slice->last_ns, time_ns);
            }
            continue;
        }
        uint32_t event = recording_decode_sample(scan->recording, stream, record, &sample);
        if (UNLIKELY(event == NO_ID)) {
            worker->totals.undecodable++;
            continue;
        }
        samples++;
        dumps += sample.has_stack_dump;
        first_ns = min_u64(first_ns, sample.origin.time_ns);
        last_ns = max_u64(last_ns, sample.origin.time_ns);
        if (UNLIKELY(passes_event) && !passes_event[event])
            continue;
        const struct record_layout *layout = &scan->recording->layouts[event];
        resolver_expect(worker->resolver, &worker->frames, layout, reader->at,
                        (size_t)(reader->limit - reader->at));
        const struct task *task = count_sample(scan, worker, event, &sample, record);
        if (task && may_count_alike(scan, layout)) {
            struct counted_run run = count_alike(worker, task, layout, record, end);
            samples += run.samples;
            first_ns = min_u64(first_ns, run.first_ns);
            last_ns = max_u64(last_ns, run.last_ns);
        }
    }
    job->last_ns = max_u64(job->last_ns, last_ns);
    worker->totals.samples += samples;
    worker->totals.derived += stream->is_derived ? samples : 0;
    worker->totals.dumps += stream->is_derived ? 0 : dumps;
    worker->totals.first_ns = min_u64(worker->totals.first_ns, first_ns);
    worker->totals.last_ns = max_u64(worker->totals.last_ns, last_ns);
    slice->first_ns = min_u64(slice->first_ns, first_ns);
    slice->last_ns = max_u64(slice->last_ns, last_ns);
    return has_more;
}

static struct worker *worker_create(const struct scan *scan)
{
    struct worker *worker = must_calloc(1, sizeof(*worker));
    worker->resolver = resolver_create(&scan->setup);
    worker->resolver->frames = &worker->frames;
    worker->totals.first_ns = UINT64_MAX;
    if (scan->details & DETAIL_CALLER_FRAMES)
        worker->objects = must_calloc(scan->setup.machine->objects.count, sizeof(*worker->objects));
    return worker;
}

static void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    resolver_destroy(worker->resolver);
    reader_deinit(&worker->reader);
    frames_deinit(&worker->frames);
    intern_deinit(&worker->contexts);
    stacks_deinit(&worker->stacks);
    cell_reader_deinit(&worker->cells);
    durations_deinit(&worker->durations);
    slowest_deinit(&worker->slowest);
    free(worker->leaves);
    free(worker->branches);
    free(worker->objects);
    timeline_deinit(&worker->timeline);
    vec_deinit(&worker->throttles);
    vec_deinit(&worker->frame_ids);
    vec_deinit(&worker->context_ids);
    free(worker);
}

static struct error *scan_chunk(void *argument, size_t job_index, size_t worker_index)
{
    const struct scan *scan = argument;
    /* Parsing kallsyms is the longest job of naming, and need not wait for the scan. */
    if (job_index == 0)
        return event_list_samples_kernel(&scan->recording->events)
                   ? kernel_symbols_load(scan->kernel)
                   : NULL;
    struct job *job = &scan->jobs.items[job_index - 1];
    const struct stream *stream = &scan->recording->streams.items[job->stream];
    if (!scan->workers.items[worker_index])
        scan->workers.items[worker_index] = worker_create(scan);
    struct worker *worker = scan->workers.items[worker_index];
    struct reader *reader = &worker->reader;
    reader_seek(reader, stream, job->span);
    for (bool has_more = true; has_more;) {
        struct slice slice = {
            .first_ns = UINT64_MAX, .offset = reader_offset(reader), .stream = job->stream};
        has_more =
            scan_slice(scan, worker, job,
                       blob_piece_end(&stream->blob, slice.offset, scan->slice_bytes), &slice);
        slice.size_bytes = (uint32_t)(reader_offset(reader) - slice.offset);
        if ((scan->details & DETAIL_SLICES) && slice.first_ns <= slice.last_ns)
            vec_push(&job->slices, slice);
    }
    stack_queue_flush(&worker->queue, &worker->stacks);
    TRY(reader->error);
    if (reader->end != READER_AT_END && stream->is_verified)
        return error_new("%s changed while it was being read; try again", stream->label);
    if (reader->end != READER_AT_END)
        atomic_store(&scan->is_misaligned[job->stream], true);
    return NULL;
}

static void scan_reset(struct scan *scan)
{
    VEC_EACH (job, &scan->jobs) {
        vec_deinit(&job->slices);
        vec_deinit(&job->losses);
    }
    VEC_EACH (worker, &scan->workers)
        worker_destroy(*worker);
    vec_deinit(&scan->jobs);
    vec_deinit(&scan->workers);
}

static void scan_deinit(struct scan *scan)
{
    scan_reset(scan);
    free(scan->is_misaligned);
}

static struct error *verify_stream(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct scan *scan = argument;
    return scan->is_misaligned[index] ? stream_verify(&scan->recording->streams.items[index])
                                      : NULL;
}

/* Walks the streams whose chunks are not to be trusted, and tells whether there were any. */
static struct error *verify_streams(struct scan *scan, bool *found_any)
{
    struct recording *recording = scan->recording;
    *found_any = false;
    for (size_t i = 0; i < recording->streams.count; i++) {
        const struct stream *stream = &recording->streams.items[i];
        if (!stream->is_verified && !stream->chunks.count)
            scan->is_misaligned[i] = true;
        *found_any |= scan->is_misaligned[i];
    }
    struct error *error = *found_any ? parallel_work(&recording->environment, "Checking records",
                                                     recording->streams.count, verify_stream, scan)
                                     : NULL;
    for (size_t i = 0; i < recording->streams.count; i++)
        if (atomic_exchange(&scan->is_misaligned[i], false) &&
            recording->streams.items[i].is_verified)
            recording_note_skipped(recording, &recording->streams.items[i]);
    return error;
}

static struct error *run_jobs(struct scan *scan)
{
    scan_reset(scan);
    for (uint32_t i = 0; i < scan->recording->streams.count; i++) {
        const struct stream *stream = &scan->recording->streams.items[i];
        if (stream->kind == STREAM_SAMPLES ||
            (stream->kind != STREAM_EXTRACT && (scan->details & DETAIL_SIDEBAND_SLICES)))
            VEC_EACH (chunk, &stream->chunks)
                if (chunk->begin < chunk->end)
                    vec_push(&scan->jobs, (struct job){.stream = i, .span = *chunk});
    }
    struct environment environment = scan->recording->environment;
    /* Each worker has its own table of frames, and what follows waits for one output anyway. */
    if ((scan->details & DETAIL_SLICES) && (scan->details & DETAIL_CALLER_FRAMES))
        environment.threads = min_u64(environment.threads, MOST_WORKERS_FOR_LISTING);
    vec_extend(&scan->workers, environment.threads);
    return parallel_work(&environment, "Reading samples", 1 + scan->jobs.count, scan_chunk, scan);
}

static struct error *run_scan(struct profile *profile, struct session *session,
                              const struct filter *filter, uint32_t details,
                              const struct cell_plan *plan)
{
    struct recording *recording = &session->recording;
    *profile = (struct profile){
        .details = details, .threads = session_threads(session), .totals.first_ns = UINT64_MAX};
    if (recording->counted)
        return counted_scan(profile, session, filter, plan);
    AUTO(scan_deinit)
    struct scan scan = {
        .recording = recording,
        .kernel = &session->locator.kernel,
        .setup = session->resolver_setup,
        .details = details,
        .plan = plan,
        /* The ordered cursor holds a few slices of every stream at once. */
        .slice_bytes = recording->features.sampled_cpus.count > 32 ? 4 * KIB : 16 * KIB,
        .is_misaligned = must_calloc(recording->streams.count, sizeof(atomic_bool)),
    };
    scan.setup.filter = filter;
    /* If an index led us astray, all that was counted is suspect, so we count again. */
    bool must_repeat;
    TRY(verify_streams(&scan, &must_repeat));
    do {
        TRY(run_jobs(&scan));
        TRY(verify_streams(&scan, &must_repeat));
    } while (must_repeat);
    return scan_collect(&scan, profile);
}

struct error *profile_scan(struct profile *profile, struct session *session,
                           const struct filter *filter, uint32_t details)
{
    return run_scan(profile, session, filter, details, NULL);
}

struct error *profile_scan_keyed(struct profile *profile, struct session *session, uint32_t details,
                                 const struct cell_plan *plan)
{
    return run_scan(profile, session, &session->filter, details,
                    cell_plan_is_needed(plan) ? plan : NULL);
}
