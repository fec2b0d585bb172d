/* The ordered cursor, a record at a time. A few windows are prepared in parallel, and then handed
 * out. */
#include "analyzer/library/record.h"
#include "analyzer/library/recording.h"

enum { WINDOWS_PER_THREAD = 4, MOST_WINDOWS = 64 };

/*
 * What is kept of an entry once its window is gone. After it comes a sample's payload, or a struct
 * side_record and its string, padded to the size of a word.
 */
struct kept_entry {
    uint64_t time_ns, period, ip, address;
    int32_t pid, tid, cpu;
    uint32_t event, name, function, stack;
    uint32_t extra_bytes;
};

struct dotperf_cursor {
    dotperf_recording *recording;
    const struct profile *profile;
    struct ordered_cursor *ordered;
    struct buf kept;
    size_t next; /* in `kept` */
    struct record_holder holder;
    struct map64 unnamed_numbers; /* by tid */
    string_vec unnamed;

    const struct naming *detailed;
    dotperf_frame *frames; /* by function of that */
    VEC(const dotperf_frame *) stack;
};

static size_t padded(size_t size_bytes)
{
    return size_bytes + -size_bytes % sizeof(uint64_t);
}

static const char **string_of(struct side_record *side)
{
    if (side->type == PERF_RECORD_COMM)
        return &side->comm.name;
    return side->type == PERF_RECORD_MMAP || side->type == PERF_RECORD_MMAP2 ? &side->map.path
                                                                             : NULL;
}

static void keep_side_record(struct entry *entry, struct buf *out)
{
    const char **string = string_of(&entry->side);
    size_t string_bytes = string ? strlen(*string) + 1 : 0,
           extra_bytes = sizeof(entry->side) + string_bytes;
    const struct kept_entry kept = {.tid = entry->side.origin.tid,
                                    .event = NO_ID,
                                    .name = entry->task->name,
                                    .extra_bytes = (uint32_t)extra_bytes};
    buf_add(out, &kept, sizeof(kept));
    buf_add(out, &entry->side, sizeof(entry->side));
    buf_add(out, string ? *string : "", string_bytes);
    buf_fill(out, '\0', padded(extra_bytes) - extra_bytes);
}

static void keep_sample(const struct profile *profile, struct window *window,
                        const struct entry *entry)
{
    const struct sample *sample = &entry->sample;
    size_t payload_bytes =
        event_has_fields(&profile->events.items[entry->event]) ? sample->payload.left : 0;
    const struct kept_entry kept = {
        sample->origin.time_ns,
        sample->period,
        sample->ip,
        sample->data_address,
        sample->origin.pid,
        sample->origin.tid,
        sample->origin.cpu,
        entry->event,
        entry->task->name,
        entry->leaf == NO_ID ? NO_ID : profile->naming.frames[entry->leaf].function,
        window_stack_number(window, entry),
        (uint32_t)payload_bytes};
    buf_add(&window->output, &kept, sizeof(kept));
    if (!payload_bytes)
        return;
    buf_add(&window->output, sample->payload.at, payload_bytes);
    buf_fill(&window->output, '\0', padded(payload_bytes) - payload_bytes);
}

static void keep_window(void *context, struct window *window)
{
    const dotperf_cursor *cursor = context;
    for (struct entry entry; window_next(window, &entry);) {
        if (LIKELY(entry.event != NO_ID))
            keep_sample(cursor->profile, window, &entry);
        else if (task_passes(&cursor->recording->session.filter, entry.task, &entry.side.origin))
            keep_side_record(&entry, &window->output);
    }
}

static struct error *append_window(void *context, struct window *window)
{
    buf_add(&((dotperf_cursor *)context)->kept, window->output.data, window->output.size);
    return NULL;
}

static struct error *open_cursor(dotperf_recording *recording, const char *const *options,
                                 dotperf_cursor **cursor)
{
    static const struct option_spec specs[] = {{.name = "side-records", .kind = OPTION_FLAG}, {0}};
    bool with_side_records = false;
    const struct profile *profile;
    TRY(options_apply(&(struct option_group){NULL, specs, &with_side_records}, 1, options));
    TRY(recording_ordered_profile(recording, &profile));
    struct ordered_request request = profile_in_order(profile, &recording->session);
    if (with_side_records)
        request.side_types = RECORD_TYPE_BIT(PERF_RECORD_FORK) | RECORD_TYPE_BIT(PERF_RECORD_COMM) |
                             RECORD_TYPE_BIT(PERF_RECORD_EXIT) | RECORD_TYPE_BIT(PERF_RECORD_MMAP) |
                             RECORD_TYPE_BIT(PERF_RECORD_MMAP2) |
                             RECORD_TYPE_BIT(PERF_RECORD_LOST) |
                             RECORD_TYPE_BIT(PERF_RECORD_LOST_SAMPLES);
    *cursor = must_malloc(sizeof(**cursor));
    **cursor = (dotperf_cursor){.recording = recording_retain(recording),
                                .profile = profile,
                                .ordered = ordered_open(&request)};
    return NULL;
}

dotperf_error *dotperf_cursor_open(dotperf_recording *recording, const char *const *options,
                                   dotperf_cursor **cursor)
{
    *cursor = NULL;
    return public_error(open_cursor(recording, options, cursor));
}

static const char *name_of_thread(dotperf_cursor *cursor, const struct kept_entry *kept)
{
    if (LIKELY(kept->name != NO_ID))
        return intern_text(&cursor->recording->session.machine.names, kept->name);
    uint32_t number = map64_number(&cursor->unnamed_numbers, (uint32_t)kept->tid);
    if (number == cursor->unnamed.count)
        vec_push(&cursor->unnamed, must_asprintf(":%d", kept->tid));
    return cursor->unnamed.items[number];
}

static void set_side_record(dotperf_cursor *cursor, const struct kept_entry *kept,
                            const char *extra)
{
    struct side_record side;
    memcpy(&side, extra, sizeof(side));
    const char **string = string_of(&side);
    if (string)
        *string = extra + sizeof(side);
    record_holder_set_side(&cursor->holder, &side);
    if (!cursor->holder.record.comm)
        cursor->holder.record.comm = name_of_thread(cursor, kept);
}

static void set_sample(dotperf_cursor *cursor, const struct kept_entry *kept, const char *payload)
{
    const struct profile *profile = cursor->profile;
    const struct function *function = &profile->naming.functions.items[kept->function];
    cursor->holder.record = (dotperf_record){.type = DOTPERF_SAMPLE,
                                             .pid = kept->pid,
                                             .tid = kept->tid,
                                             .cpu = kept->cpu,
                                             .time_ns = kept->time_ns,
                                             .comm = name_of_thread(cursor, kept),
                                             .event = profile->events.items[kept->event].name,
                                             .period = kept->period,
                                             .ip = kept->ip,
                                             .symbol = name_of_function(&profile->naming, function),
                                             .dso = profile->objects.items[function->object].name,
                                             .stack_id = kept->stack,
                                             .address = kept->address};
    if (kept->extra_bytes)
        record_holder_set_fields(&cursor->holder, &cursor->recording->field_formats,
                                 cursor_over(payload, kept->extra_bytes, false));
}

bool dotperf_cursor_is_ready(const dotperf_cursor *cursor)
{
    return cursor->next < cursor->kept.size || ordered_is_done(cursor->ordered);
}

static struct error *next_record(dotperf_cursor *cursor, const dotperf_record **record)
{
    while (UNLIKELY(!dotperf_cursor_is_ready(cursor))) {
        cursor->next = cursor->kept.size = 0;
        TRY(ordered_read(cursor->ordered,
                         &(struct ordered_consumer){cursor, keep_window, append_window},
                         min_u64(cursor->profile->threads * WINDOWS_PER_THREAD, MOST_WINDOWS)));
    }
    if (cursor->next == cursor->kept.size)
        return NULL;
    struct kept_entry kept;
    memcpy(&kept, cursor->kept.data + cursor->next, sizeof(kept));
    const char *extra = cursor->kept.data + cursor->next + sizeof(kept);
    if (UNLIKELY(kept.function == NO_ID || kept.stack == NO_ID))
        return error_new("%s changed while it was being read; open it again",
                         cursor->recording->session.recording.name);
    cursor->next += sizeof(kept) + padded(kept.extra_bytes);
    (kept.event == NO_ID ? set_side_record : set_sample)(cursor, &kept, extra);
    *record = &cursor->holder.record;
    return NULL;
}

dotperf_error *dotperf_cursor_next(dotperf_cursor *cursor, const dotperf_record **record)
{
    *record = NULL;
    return public_error(next_record(cursor, record));
}

uint32_t dotperf_cursor_stack_count(const dotperf_cursor *cursor)
{
    return stack_numbers_count(&cursor->profile->stack_numbers);
}

static struct error *describe_functions(dotperf_cursor *cursor)
{
    TRY(recording_detailed_naming(cursor->recording, &cursor->detailed));
    const struct naming *naming = cursor->detailed;
    dotperf_frame *frame = cursor->frames = must_calloc(naming->functions.count, sizeof(*frame));
    VEC_EACH (function, &naming->functions)
        *frame++ = (dotperf_frame){.symbol = name_of_function(naming, function),
                                   .dso = cursor->profile->objects.items[function->object].name,
                                   .file = file_of_function(naming, function),
                                   .line = function->line.number,
                                   .is_inlined = function->is_inlined,
                                   .is_kernel = function->is_kernel};
    return NULL;
}

static struct error *list_stack(dotperf_cursor *cursor, uint32_t stack_id)
{
    cursor->stack.count = 0;
    if (stack_id >= dotperf_cursor_stack_count(cursor))
        return error_usage("there is no stack %u; use the stack_id of a sample", stack_id);
    if (!cursor->frames)
        TRY(describe_functions(cursor));
    size_t depth;
    const uint32_t *frames =
        stack_numbers_frames(&cursor->profile->stack_numbers, stack_id, &depth);
    for (size_t i = 0; i < depth; i++)
        for (uint32_t n = 0; n <= cursor->detailed->frames[frames[i]].inlined_count; n++)
            vec_push(&cursor->stack,
                     &cursor->frames[nth_function_of_frame(cursor->detailed, frames[i], n)]);
    return NULL;
}

dotperf_error *dotperf_cursor_stack(dotperf_cursor *cursor, uint32_t stack_id,
                                    const dotperf_frame *const **frames, size_t *depth)
{
    struct error *error = list_stack(cursor, stack_id);
    *frames = error ? NULL : cursor->stack.items;
    *depth = cursor->stack.count;
    return public_error(error);
}

void dotperf_cursor_close(dotperf_cursor *cursor)
{
    if (!cursor)
        return;
    ordered_close(cursor->ordered);
    buf_deinit(&cursor->kept);
    record_holder_deinit(&cursor->holder);
    map64_deinit(&cursor->unnamed_numbers);
    string_vec_deinit(&cursor->unnamed);
    free(cursor->frames);
    vec_deinit(&cursor->stack);
    dotperf_close(cursor->recording);
    free(cursor);
}
