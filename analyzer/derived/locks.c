/* Waits for locks of the kernel. A thread may wait for several at once, as interrupts nest. */
#include "analyzer/derived/deriving.h"

/* Of contention_begin's flags. */
enum { SPIN = 1, READ = 2, WRITE = 4, REAL_TIME = 8, PER_CPU = 16, MUTEX = 32 };

static const char *type_of(uint64_t flags)
{
    static const struct {
        uint64_t flags;
        const char *name;
    } types[] = {
        {0, "semaphore"},
        {SPIN, "spinlock"},
        {SPIN | READ, "rwlock:R"},
        {SPIN | WRITE, "rwlock:W"},
        {READ, "rwsem:R"},
        {WRITE, "rwsem:W"},
        {REAL_TIME, "rtmutex"},
        {REAL_TIME | READ, "rwlock-rt:R"},
        {REAL_TIME | WRITE, "rwlock-rt:W"},
        {PER_CPU | READ, "pcpu-sem:R"},
        {PER_CPU | WRITE, "pcpu-sem:W"},
        {MUTEX, "mutex"},
        {MUTEX | SPIN, "mutex"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (types[i].flags == flags)
            return types[i].name;
    return "unknown";
}

static struct open_key key_of(const struct hit *hit)
{
    return (struct open_key){hit->thread->life, hit_number(hit, LOCK_ADDRESS)};
}

/* A mutex is first spun on and then slept on. That is one wait, with two beginnings. */
void locks_take_begin(struct deriving *deriving, const struct hit *hit)
{
    struct open_interval *open = open_table_find(&deriving->locks, key_of(hit));
    uint64_t flags = hit_number(hit, LOCK_FLAGS);
    if (open && (open->words[0] & flags & MUTEX))
        return;
    deriving->counts[INTERVAL_LOCK].dropped += open != NULL;
    open = open ? open : open_table_add(&deriving->locks, key_of(hit));
    open->words[0] = flags;
    kept_sample_set(&open->start, hit->entry, true);
}

void locks_take_end(struct deriving *deriving, const struct hit *hit)
{
    struct open_interval *open = open_table_find(&deriving->locks, key_of(hit));
    if (!open || may_be_mispaired(deriving, open->start.origin.time_ns, hit->time_ns)) {
        deriving->counts[INTERVAL_LOCK].dropped += deriving->losses.count > 0;
    } else {
        const struct sample stack = kept_sample_get(&open->start, deriving->recording);
        emit(deriving, hit->thread,
             &(struct interval){.kind = INTERVAL_LOCK,
                                .origin = stack.origin,
                                .duration_ns = time_between(stack.origin.time_ns, hit->time_ns),
                                .address = open->key.place,
                                .type = type_of(open->words[0])},
             0, &stack);
    }
    if (open)
        open_table_remove(&deriving->locks, open);
}
