/* One reading of the recording in time order, which hands each record to the part that needs it. */
#include "analyzer/derived/deriving.h"

#define BIT(kind) INTERVAL_BIT(INTERVAL_##kind)
#define WAITS (BIT(OFF_CPU) | BIT(WALL) | BIT(PATH) | BIT(STATE))
#define SCHEDULE (WAITS | BIT(RUNNABLE) | BIT(RUN))

static const struct {
    void (*take)(struct deriving *deriving, const struct hit *hit);
    uint32_t kinds; /* that need it */
} handlers[ROLES] = {
    [ROLE_SWITCH] = {schedule_take_switch, SCHEDULE},
    [ROLE_WAKING] = {schedule_take_waking, SCHEDULE},
    [ROLE_WAKEUP] = {schedule_take_waking, SCHEDULE},
    [ROLE_WAKEUP_NEW] = {schedule_take_waking, SCHEDULE},
    [ROLE_SEND] = {schedule_take_send, SCHEDULE},
    [ROLE_RENAME] = {threads_take_rename, SCHEDULE},
    [ROLE_SYSCALL_ENTRY] = {syscalls_take_entry, WAITS | BIT(SYSCALL)},
    [ROLE_SYSCALL_EXIT] = {syscalls_take_exit, WAITS | BIT(SYSCALL)},
    [ROLE_LOCK_BEGIN] = {locks_take_begin, BIT(LOCK)},
    [ROLE_LOCK_END] = {locks_take_end, BIT(LOCK)},
    [ROLE_IO_ISSUE] = {block_io_take_issue, BIT(BLOCK_IO)},
    [ROLE_IO_REQUEUE] = {block_io_take_requeue, BIT(BLOCK_IO)},
    [ROLE_IO_COMPLETE] = {block_io_take_completion, BIT(BLOCK_IO)},
    [ROLE_CALL_ENTRY] = {calls_take_entry, BIT(CALL)},
    [ROLE_CALL_EXIT] = {calls_take_exit, BIT(CALL)},
    [ROLE_SWITCH_STACK] = {NULL, SCHEDULE},
    [ROLE_CPU_SAMPLE] = {NULL, BIT(WALL) | BIT(PATH)},
};

static void take_sample(struct deriving *deriving, const struct entry *entry)
{
    const struct source *source = &deriving->sources.of_event.items[entry->event];
    const struct sample *sample = &entry->sample;
    if (!handlers[source->role].take) {
        schedule_take_sample(deriving, entry, source->role);
        return;
    }
    if (UNLIKELY(sample->payload.left < source->least_bytes))
        return;
    struct hit hit = {.entry = entry,
                      .source = source,
                      .payload = sample->payload.at,
                      .cpu = cpu_of(deriving, sample->origin.cpu),
                      .time_ns = sample->origin.time_ns};
    hit.thread = thread_of_hit(deriving, &hit);
    handlers[source->role].take(deriving, &hit);
}

static struct error *take_window(void *argument, struct window *window)
{
    struct deriving *deriving = argument;
    for (struct entry entry = {0}; window_next(window, &entry); entry.sample.user_abi = 0) {
        if (LIKELY(entry.event != NO_ID))
            take_sample(deriving, &entry);
        else if (entry.side.type == PERF_RECORD_SWITCH ||
                 entry.side.type == PERF_RECORD_SWITCH_CPU_WIDE)
            schedule_take_switch_record(deriving, &entry.side);
        else if (entry.stream->kind != STREAM_SNAPSHOT)
            threads_take_side(deriving, &entry.side);
    }
    struct error *error = deriving->writer.error;
    deriving->writer.error = NULL;
    return error;
}

struct error *pass_run(struct deriving *deriving, const slice_vec *slices)
{
    const struct recording *recording = deriving->recording;
    uint32_t kinds = deriving->path.is_searched ? BIT(RUN) : deriving->wanted;
    AUTO_FREE bool *wants_event = must_calloc(recording->events.count, sizeof(bool));
    for (size_t event = 0; event < deriving->sources.of_event.count; event++)
        wants_event[event] = handlers[deriving->sources.of_event.items[event].role].kinds & kinds;
    struct ordered_request request = {.recording = recording,
                                      .slices = slices,
                                      .wants_event = wants_event,
                                      .side_types = RECORD_TYPE_BIT(PERF_RECORD_FORK) |
                                                    RECORD_TYPE_BIT(PERF_RECORD_EXIT) |
                                                    RECORD_TYPE_BIT(PERF_RECORD_COMM)};
    if (deriving->has_switch_records && (kinds & SCHEDULE))
        request.side_types |=
            RECORD_TYPE_BIT(PERF_RECORD_SWITCH) | RECORD_TYPE_BIT(PERF_RECORD_SWITCH_CPU_WIDE);
    memset(deriving->counts, 0, sizeof(deriving->counts));
    TRY(threads_begin(deriving));
    TRY(ordered_read_all(&request, &(struct ordered_consumer){deriving, NULL, take_window}));
    if (kinds & SCHEDULE)
        schedule_finish(deriving);
    if (wants(deriving, INTERVAL_SYSCALL))
        syscalls_finish(deriving);
    calls_finish(deriving);
    return NULL;
}
