/*
 * A thread's whole life, and the part of it that is on the critical path. Time on a CPU is exact,
 * and is dealt to the thread's samples, each of which takes about one period of it.
 */
#include "analyzer/derived/deriving.h"

/* After this many periods without a sample, there will be none for that time. */
enum { PATIENCE_PERIODS = 8 };
#define PERIOD_OF_OTHER_EVENTS_NS (10 * NS_PER_MS)

static uint64_t period_of(const struct deriving *deriving, uint32_t event)
{
    if (event == NO_ID)
        return 0;
    const struct event *own = &deriving->recording->events.items[event];
    if (own->attr.freq)
        return NS_PER_SECOND / max_u64(own->attr.sample_freq, 1);
    return event_counts_time(own) ? min_u64(own->attr.sample_period, NS_PER_SECOND)
                                  : PERIOD_OF_OTHER_EVENTS_NS;
}

/* The thread's first span that ends after this time, or NULL. Times must not go back. */
static const struct path_span *span_after(const struct deriving *deriving, struct followed *thread,
                                          uint64_t time_ns)
{
    while (thread->next_span != NO_ID) {
        const struct path_span *span = &deriving->path.spans.items[thread->next_span];
        if (span->until_ns > time_ns)
            return span;
        thread->next_span = span->next;
    }
    return NULL;
}

static void owe(struct ledger *ledger, const struct interval *piece)
{
    ledger->owed_from_ns = ledger->owed_ns ? ledger->owed_from_ns : piece->origin.time_ns;
    ledger->is_guess = (ledger->owed_ns && ledger->is_guess) || piece->is_guess;
    ledger->owed_ns += piece->duration_ns;
}

static void emit_step(struct deriving *deriving, const struct followed *thread,
                      struct interval piece, const struct path_span *span)
{
    const struct path *path = &deriving->path;
    piece.kind = INTERVAL_STEP;
    piece.step = &(struct path_step){(uint32_t)(span - path->spans.items),
                                     (uint32_t)path->spans.count,
                                     span->from_ns,
                                     span->until_ns,
                                     path->spans.items[0].from_ns,
                                     path->end.time_ns};
    emit(deriving, thread, &piece, 0, NULL);
}

static void add_to_path(struct deriving *deriving, struct followed *thread, struct interval piece,
                        const struct sample *stack)
{
    uint64_t from_ns = piece.origin.time_ns, until_ns = from_ns + piece.duration_ns;
    for (const struct path_span *span; (span = span_after(deriving, thread, from_ns)) &&
                                       span->from_ns < until_ns && from_ns < until_ns;) {
        piece.origin.time_ns = max_u64(from_ns, span->from_ns);
        from_ns = min_u64(until_ns, span->until_ns);
        piece.duration_ns = from_ns - piece.origin.time_ns;
        piece.is_guess = span->ends_in_guess;
        deriving->path.covered_ns += piece.duration_ns;
        if (wants(deriving, INTERVAL_STEP))
            emit_step(deriving, thread, piece, span);
        piece.kind = INTERVAL_PATH;
        if (piece.state == STATE_RUNNING)
            owe(&thread->path, &piece);
        else
            emit(deriving, thread, &piece, leaf_of_state(piece.state), stack);
        if (from_ns == until_ns)
            break; /* a sample at this very time is still in the span */
    }
}

static void emit_state(struct deriving *deriving, const struct followed *thread,
                       struct interval piece)
{
    piece.kind = INTERVAL_STATE;
    if (wants(deriving, INTERVAL_STATE))
        emit(deriving, thread, &piece, 0, NULL);
}

void wall_add_wait(struct deriving *deriving, struct followed *thread, struct interval piece,
                   const struct sample *stack)
{
    emit_state(deriving, thread, piece);
    piece.kind = INTERVAL_WALL;
    if (wants(deriving, INTERVAL_WALL) && piece.duration_ns)
        emit(deriving, thread, &piece, leaf_of_state(piece.state), stack);
    if (thread->next_span != NO_ID)
        add_to_path(deriving, thread, piece, stack);
}

void wall_add_run(struct deriving *deriving, struct followed *thread, uint64_t from_ns,
                  uint64_t until_ns)
{
    const struct interval piece = {.state = STATE_RUNNING,
                                   .origin = origin_of(thread, from_ns),
                                   .duration_ns = until_ns - from_ns};
    emit_state(deriving, thread, piece);
    if (wants(deriving, INTERVAL_WALL))
        owe(&thread->wall, &piece);
    if (thread->next_span != NO_ID)
        add_to_path(deriving, thread, piece, NULL);
}

/* It has the sample's own time, as its addresses mean something else before an exec. */
static void pay(struct deriving *deriving, const struct followed *thread, struct ledger *ledger,
                enum interval_kind kind, const struct entry *entry)
{
    uint64_t period_ns = period_of(deriving, entry->event);
    ledger->credit_ns = min_u64(ledger->credit_ns + period_ns, PATIENCE_PERIODS * period_ns);
    struct interval piece = {.kind = kind,
                             .state = STATE_RUNNING,
                             .origin = entry->sample.origin,
                             .duration_ns = min_u64(ledger->owed_ns, ledger->credit_ns),
                             .is_guess = ledger->is_guess};
    ledger->credit_ns -= piece.duration_ns;
    ledger->owed_ns -= piece.duration_ns;
    ledger->owed_from_ns = piece.origin.time_ns;
    if (piece.duration_ns)
        emit(deriving, thread, &piece, 0, &entry->sample);
}

void wall_take_sample(struct deriving *deriving, struct followed *thread, const struct entry *entry)
{
    uint64_t time_ns = entry->sample.origin.time_ns;
    const struct path_span *span = span_after(deriving, thread, time_ns - 1);
    if (wants(deriving, INTERVAL_WALL))
        pay(deriving, thread, &thread->wall, INTERVAL_WALL, entry);
    if (span && span->from_ns < time_ns)
        pay(deriving, thread, &thread->path, INTERVAL_PATH, entry);
    wall_settle(deriving, thread, false);
}

static void write_off(struct deriving *deriving, const struct followed *thread,
                      struct ledger *ledger, enum interval_kind kind, uint64_t patience_ns)
{
    if (ledger->owed_ns <= patience_ns)
        return;
    struct interval piece = {.kind = kind,
                             .state = STATE_RUNNING,
                             .origin = origin_of(thread, ledger->owed_from_ns),
                             .duration_ns = ledger->owed_ns,
                             .is_guess = ledger->is_guess};
    ledger->owed_ns = 0;
    emit(deriving, thread, &piece, leaf_of_state(STATE_RUNNING), NULL);
}

void wall_settle(struct deriving *deriving, struct followed *thread, bool is_last)
{
    if (!thread->wall.owed_ns && !thread->path.owed_ns)
        return;
    uint64_t patience_ns =
        is_last
            ? 0
            : PATIENCE_PERIODS * period_of(deriving, deriving->sources.event_of[ROLE_CPU_SAMPLE]);
    write_off(deriving, thread, &thread->wall, INTERVAL_WALL, patience_ns);
    write_off(deriving, thread, &thread->path, INTERVAL_PATH, patience_ns);
}
