/*
 * Calls of a function. An entry and its return have the same stack pointer and return address, so
 * recursion, other stacks and longjmp cannot pair the wrong two.
 */
#include "analyzer/derived/deriving.h"

#include "format/call_events.h"

/* A return address may be signed above these bits. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/* Of an open interval. The second is when it jumped away, and the third whether to its own start.
 */
enum { RETURN_ADDRESS, LEFT_NS, REPEATS };

/* A goroutine changes threads, and its stack moves. */
static struct open_key key_of(const struct hit *hit)
{
    uint64_t goroutine = hit_number(hit, CALL_GOROUTINE), sp = hit_number(hit, CALL_SP),
             owner =
                 goroutine ? hash_u64(goroutine) ^ (uint32_t)hit->thread->pid : hit->thread->life;
    return (struct open_key){hash_u64(owner) << 16 ^ hit->source->derived,
                             goroutine ? hit_number(hit, CALL_STACK_TOP) - sp : sp};
}

static void end_call(struct deriving *deriving, struct open_interval *open, uint64_t until_ns)
{
    const struct sample stack = kept_sample_get(&open->start, deriving->recording);
    if (may_be_mispaired(deriving, stack.origin.time_ns, until_ns)) {
        deriving->counts[INTERVAL_CALL].dropped++;
    } else {
        deriving->counts[INTERVAL_CALL].made++;
        writer_emit(&deriving->writer, deriving->sources.of_event.items[open->start.event].derived,
                    &(struct interval){.kind = INTERVAL_CALL,
                                       .origin = stack.origin,
                                       .duration_ns = time_between(stack.origin.time_ns, until_ns)},
                    0, &stack);
    }
    open_table_remove(&deriving->calls, open);
}

static void end_without_return(struct deriving *deriving, struct open_interval *open)
{
    if (open->words[LEFT_NS]) {
        deriving->calls_that_jumped++;
        end_call(deriving, open, open->words[LEFT_NS]);
        return;
    }
    if (may_be_mispaired(deriving, open->start.origin.time_ns, deriving->end_ns))
        deriving->counts[INTERVAL_CALL].dropped++;
    else
        deriving->calls_without_end++;
    open_table_remove(&deriving->calls, open);
}

static bool is_same_call(const struct open_interval *open, const struct hit *hit)
{
    return open &&
           open->words[RETURN_ADDRESS] == (hit_number(hit, CALL_RETURN_ADDRESS) & ADDRESS_MASK);
}

static void take_step(struct deriving *deriving, struct open_interval *open, const struct hit *hit)
{
    uint64_t step = hit_number(hit, CALL_STEP);
    open->words[LEFT_NS] = step == CALL_LEAVES ? hit->time_ns : 0;
    open->words[REPEATS] = step == CALL_REPEATS;
    if (step == CALL_RETURNS || step == CALL_SHARED_RETURNS)
        end_call(deriving, open, hit->time_ns);
}

void calls_take_entry(struct deriving *deriving, const struct hit *hit)
{
    struct open_interval *open = open_table_find(&deriving->calls, key_of(hit));
    if (!is_same_call(open, hit) || !open->words[REPEATS]) {
        if (open)
            end_without_return(deriving, open);
        open = open_table_add(&deriving->calls, key_of(hit));
        open->words[RETURN_ADDRESS] = hit_number(hit, CALL_RETURN_ADDRESS) & ADDRESS_MASK;
        kept_sample_set(&open->start, hit->entry, true);
    }
    take_step(deriving, open, hit);
}

void calls_take_exit(struct deriving *deriving, const struct hit *hit)
{
    struct open_interval *open = open_table_find(&deriving->calls, key_of(hit));
    if (is_same_call(open, hit))
        take_step(deriving, open, hit);
    else if (hit_number(hit, CALL_STEP) != CALL_RETURNS)
        return;
    else if (may_be_mispaired(deriving, 0, hit->time_ns))
        deriving->counts[INTERVAL_CALL].dropped++;
    else
        deriving->calls_without_end++;
}

void calls_finish(struct deriving *deriving)
{
    VEC_EACH (open, &deriving->calls.items)
        if (open->is_used)
            end_without_return(deriving, open);
}
