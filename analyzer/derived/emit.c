/* Handing a finished interval to the writer and the listener, as far as the filters let it. */
#include "analyzer/derived/deriving.h"

static bool passes_filter(const struct deriving *deriving, const struct followed *thread,
                          const struct interval *interval)
{
    const struct filter *filter = &deriving->session->filter;
    const struct origin *origin = &interval->origin;
    return !(thread && thread->is_left_out) && filter_passes_cpu(filter, origin->cpu) &&
           filter_passes_time(filter, origin->time_ns) &&
           (!(filter->pids.count || filter->tids.count || filter->comms.count) ||
            filter_passes_task(filter, origin->pid, origin->tid, interval->comm));
}

static ALWAYS_INLINE void deliver(struct deriving *deriving, const struct followed *thread,
                                  const struct interval *interval, uint64_t leaf,
                                  const struct sample *stack)
{
    const struct derive_request *request = &deriving->request;
    if (deriving->event_of[interval->kind] != NO_ID)
        writer_emit(&deriving->writer, deriving->event_of[interval->kind], interval, leaf, stack);
    if ((request->heard_kinds & INTERVAL_BIT(interval->kind)) &&
        (interval->step || passes_filter(deriving, thread, interval)))
        request->hear(request->context, interval);
}

/* Of the ranges that end at this time or later, the one that begins first; or NULL. */
static const struct time_range *next_range(const struct filter *filter, uint64_t time_ns)
{
    const struct time_range *next = NULL;
    VEC_EACH (range, &filter->times)
        if (range->to_ns >= time_ns && (!next || range->from_ns < next->from_ns))
            next = range;
    return next;
}

static void deliver_clipped(struct deriving *deriving, const struct followed *thread,
                            struct interval part, uint64_t leaf, const struct sample *stack)
{
    uint64_t at_ns = part.origin.time_ns,
             last_ns = at_ns + min_u64(part.duration_ns - 1, UINT64_MAX - 1 - at_ns);
    for (const struct time_range *range; at_ns <= last_ns &&
                                         (range = next_range(&deriving->session->filter, at_ns)) &&
                                         range->from_ns <= last_ns;) {
        part.origin.time_ns = max_u64(at_ns, range->from_ns);
        at_ns = min_u64(last_ns, range->to_ns) + 1;
        part.duration_ns = time_between(part.origin.time_ns, at_ns);
        deliver(deriving, thread, &part, leaf, stack);
    }
}

void emit(struct deriving *deriving, const struct followed *thread, struct interval *interval,
          uint64_t leaf, const struct sample *stack)
{
    const struct filter *filter = &deriving->session->filter;
    deriving->counts[interval->kind].made++;
    interval->state_name = thread_state_name(interval->state);
    static const char no_comm[COMM_BYTES];
    interval->comm = thread ? thread->comm : no_comm;
    if (UNLIKELY(filter->clips) && filter->times.count && interval->duration_ns &&
        interval->origin.time_ns < UINT64_MAX)
        deliver_clipped(deriving, thread, *interval, leaf, stack);
    else
        deliver(deriving, thread, interval, leaf, stack);
}
