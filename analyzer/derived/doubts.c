/* The warnings about intervals that are missing, or that may not be what they seem. */
#include "analyzer/derived/deriving.h"

#include <inttypes.h>

static bool is_notable(uint64_t part, uint64_t whole)
{
    return part * 100 > whole;
}

static void judge_stacks(const struct deriving *deriving)
{
    struct recording *recording = deriving->recording;
    uint32_t stacks = deriving->sources.event_of[ROLE_SWITCH_STACK];
    uint64_t waits = deriving->counts[INTERVAL_OFF_CPU].made;
    if (stacks == NO_ID || !(writes(deriving, INTERVAL_OFF_CPU) || writes(deriving, INTERVAL_WALL)))
        return;
    if (recording->events.items[stacks].attr.exclude_kernel)
        warn(
            &recording->warnings, "off-cpu-no-stacks",
            "off-cpu has times for each thread but no stacks: a switch happens in the kernel, "
            "which this user may not sample; record as root, or with kernel.perf_event_paranoid=1");
    else if (is_notable(deriving->waits_without_stack, waits))
        warn(&recording->warnings, "off-cpu-no-stacks",
             "%.1f%% of waits lost their stacks; record with a larger -m",
             percent_of(deriving->waits_without_stack, waits));
}

/* The path and `wall` have the waits that off-cpu has, and show those that are dropped. */
static struct interval_counts counts_of(const struct deriving *deriving, enum interval_kind kind)
{
    bool has_waits = kind == INTERVAL_WALL || kind == INTERVAL_PATH;
    return (struct interval_counts){deriving->counts[kind].made,
                                    deriving->counts[has_waits ? INTERVAL_OFF_CPU : kind].dropped};
}

static void judge_drops(const struct deriving *deriving)
{
    struct warnings *warnings = &deriving->recording->warnings;
    AUTO(buf_deinit) struct buf list = {0};
    for (enum interval_kind kind = 0; kind <= INTERVAL_CALL; kind++) {
        struct interval_counts counts = counts_of(deriving, kind);
        const char *name = interval_event_name(kind);
        if (wants(deriving, kind) && counts.dropped &&
            (deriving->losses.count || is_notable(counts.dropped, counts.made)))
            buf_printf(&list, "%s%" PRIu64 " of %s (%.1f%%)", list.size ? ", " : "", counts.dropped,
                       name ? name : "calls",
                       percent_of(counts.dropped, counts.dropped + counts.made));
    }
    /* A listener builds no profile, which would tell of the loss. */
    if (!list.size && deriving->losses.count && deriving->request.adds_no_events)
        buf_add_string(&list, "their number is not known");
    if (!list.size)
        return;
    const char *code = deriving->has_switch_records && deriving->counts[INTERVAL_OFF_CPU].dropped
                           ? "off-cpu-uncertain"
                           : "intervals-dropped";
    warn(warnings, code,
         "some intervals are left out, as records of their time are missing: %s; %s",
         buf_string(&list),
         !deriving->losses.count            ? "record all CPUs, and every hit of each tracepoint"
         : deriving->recording->is_complete ? "record again, with a larger -m"
                                            : "the recording is not whole");
}

static void judge_lacks(const struct deriving *deriving)
{
    struct recording *recording = deriving->recording;
    const struct interval_counts *calls = &deriving->counts[INTERVAL_CALL];
    uint64_t requests = deriving->counts[INTERVAL_BLOCK_IO].made;
    if (deriving->calls_without_end)
        warn(&recording->warnings, "calls-unpaired",
             "%" PRIu64 " of %" PRIu64 " calls are left out: they began before the recording or a "
             "fork, outlasted it, or were left by an exception, longjmp, exec or exit",
             deriving->calls_without_end, deriving->calls_without_end + calls->made);
    if (deriving->calls_that_jumped)
        warn(&recording->warnings, "calls-jumped",
             "%" PRIu64 " of %" PRIu64 " calls ended by a jump that cannot be followed, and are "
             "timed until then; compile with -fno-optimize-sibling-calls",
             deriving->calls_that_jumped, calls->made);
    if (deriving->requests_of_others > requests / 10)
        warn(&recording->warnings, "block-io-of-others",
             "%" PRIu64 " more requests are left out, as other tasks made them; the kernel's "
             "workers write back and flush for the target, so record with -a to see those",
             deriving->requests_of_others);
}

void warn_of_doubts(struct deriving *deriving)
{
    judge_stacks(deriving);
    judge_drops(deriving);
    judge_lacks(deriving);
}
