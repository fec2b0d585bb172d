#include "analyzer/profile/timeline.h"

#include "common/idset.h"
#include "common/sort.h"

enum {
    THREAD_WORDS = sizeof(struct timed_thread) / sizeof(uint32_t),
    ROOM_FOR_SAMPLES = MAX_KEPT_SAMPLES + MAX_KEPT_SAMPLES / 8, /* so that thinning is seldom */
    FEW_SAMPLES = 16384 /* past these, room for all is cheaper than growing */
};

uint32_t timeline_thread(struct timeline *timeline, const struct timed_thread *thread)
{
    uint32_t key[THREAD_WORDS];
    memcpy(key, thread, sizeof(key));
    uint32_t id = intern_add(&timeline->threads, key, THREAD_WORDS);
    vec_extend(&timeline->thread_weights, (size_t)id + 1);
    return id;
}

struct timed_thread timeline_thread_of(const struct timeline *timeline, uint32_t id)
{
    struct timed_thread thread;
    memcpy(&thread, intern_key(&timeline->threads, id), sizeof(thread));
    return thread;
}

static ALWAYS_INLINE void add_cell(struct timeline *timeline, struct timed_cell cell)
{
    uint64_t key = (uint64_t)cell.event << 32 | ((uint64_t)cell.cpu + 1) * MAX_TIME_BINS |
                   (cell.time_ns >> timeline->shift) % MAX_TIME_BINS;
    if (UNLIKELY(key != timeline->latest_key || !timeline->cells.count)) {
        timeline->latest_key = key;
        timeline->latest_cell = map64_number(&timeline->cell_numbers, key);
    }
    if (timeline->latest_cell >= timeline->cells.count) {
        vec_push(&timeline->cells, cell);
        return;
    }
    struct timed_cell *sum = &timeline->cells.items[timeline->latest_cell];
    weight_add(&sum->weight, cell.weight);
    sum->idle_period += cell.idle_period;
}

/* Widens the bins until they also cover these times. */
static void cover(struct timeline *timeline, uint64_t first_ns, uint64_t last_ns)
{
    size_t count = timeline->cells.count;
    timeline->first_ns = count ? min_u64(timeline->first_ns, first_ns) : first_ns;
    timeline->last_ns = max_u64(timeline->last_ns, last_ns);
    uint32_t shift = timeline->shift;
    while ((timeline->last_ns >> shift) - (timeline->first_ns >> shift) >= MAX_TIME_BINS)
        shift++;
    if (shift == timeline->shift)
        return;
    timeline->shift = shift;
    timeline->cells.count = 0;
    map64_deinit(&timeline->cell_numbers);
    for (size_t i = 0; i < count; i++)
        add_cell(timeline, timeline->cells.items[i]);
}

static uint64_t count_from(const struct thinning *thinning, uint32_t level)
{
    uint64_t count = 0;
    while (level < RARITIES)
        count += thinning->by_rarity[level++];
    return count;
}

/* How many samples each event may keep. What the small ones do not need goes to the others. */
static uint64_t allowance(const struct timeline *timeline)
{
    AUTO(u64_vec_deinit) u64_vec counts = {0};
    VEC_EACH (thinning, &timeline->thinning)
        vec_push(&counts, count_from(thinning, 0));
    vec_sort_by_key(&counts);
    uint64_t room = MAX_KEPT_SAMPLES;
    for (size_t i = 0; i < counts.count; room -= counts.items[i++])
        if (counts.items[i] > room / (counts.count - i))
            return room / (counts.count - i);
    return MAX_KEPT_SAMPLES;
}

/* More samples can only raise a level, so what a worker dropped is never missed later. */
static void thin(struct timeline *timeline)
{
    uint64_t most = allowance(timeline);
    VEC_EACH (thinning, &timeline->thinning)
        while (count_from(thinning, thinning->level) > most)
            thinning->level++;
    size_t count = 0;
    VEC_EACH (sample, &timeline->kept) {
        uint32_t event = timeline_thread_of(timeline, sample->thread).event;
        timeline->kept.items[count] = *sample;
        count += sample->rarity >= timeline->thinning.items[event].level;
    }
    timeline->kept.count = count;
}

/* The logarithm of its period over a number between 0 and 1 that its contents give. */
static uint16_t rarity_of(const struct sample *sample)
{
    uint64_t hash =
        hash_u64(hash_u64(sample->origin.time_ns + (uint32_t)sample->origin.tid) + sample->ip);
    double priority = (double)max_u64(sample->period, 1) * 0x1p53 / (double)((hash >> 11) + 1);
    return priority >= 0x1p63 ? RARITIES - 1 : (uint16_t)(63 - __builtin_clzll((uint64_t)priority));
}

struct timed_sample *timeline_add(struct timeline *timeline, uint32_t event, uint32_t thread,
                                  const struct sample *sample, bool is_idle)
{
    const struct origin *origin = &sample->origin;
    const struct weight weight = {1, sample->period};
    int32_t cpu = origin->cpu >= 0 && origin->cpu < MAX_CPUS ? origin->cpu : -1;
    if (origin->time_ns > timeline->last_ns || origin->time_ns < timeline->first_ns)
        cover(timeline, origin->time_ns, origin->time_ns);
    add_cell(timeline, (struct timed_cell){origin->time_ns, event, cpu, weight,
                                           is_idle ? sample->period : 0});
    weight_add(&timeline->thread_weights.items[thread], weight);

    if (UNLIKELY(timeline->kept.count >= ROOM_FOR_SAMPLES))
        thin(timeline);
    uint16_t rarity = rarity_of(sample);
    vec_extend(&timeline->thinning, (size_t)event + 1);
    timeline->thinning.items[event].by_rarity[rarity]++;
    if (rarity < timeline->thinning.items[event].level)
        return NULL;
    if (UNLIKELY(timeline->kept.count == FEW_SAMPLES))
        vec_reserve(&timeline->kept, ROOM_FOR_SAMPLES);
    vec_push(&timeline->kept,
             (struct timed_sample){origin->time_ns, sample->period, 0, thread, cpu, 0, rarity});
    return vec_last(&timeline->kept);
}

static void add_thinning(struct thinning *sum, const struct thinning *more)
{
    for (size_t i = 0; i < RARITIES; i++)
        sum->by_rarity[i] += more->by_rarity[i];
    sum->level = (uint32_t)max_u64(sum->level, more->level);
}

void timeline_absorb(struct timeline *timeline, struct timeline *other, uint32_t part)
{
    if (!other->cells.count)
        return;
    VEC_EACH (sample, &other->kept)
        sample->part = (uint16_t)part;
    if (!timeline->cells.count) {
        *timeline = *other;
        *other = (struct timeline){0};
        thin(timeline);
        return;
    }
    cover(timeline, other->first_ns, other->last_ns);
    VEC_EACH (cell, &other->cells)
        add_cell(timeline, *cell);
    AUTO_FREE uint32_t *threads = must_calloc(other->thread_weights.count, sizeof(*threads));
    for (uint32_t id = 0; id < other->thread_weights.count; id++) {
        struct timed_thread thread = timeline_thread_of(other, id);
        threads[id] = timeline_thread(timeline, &thread);
        weight_add(&timeline->thread_weights.items[threads[id]], other->thread_weights.items[id]);
    }
    vec_extend(&timeline->thinning, other->thinning.count);
    for (size_t event = 0; event < other->thinning.count; event++)
        add_thinning(&timeline->thinning.items[event], &other->thinning.items[event]);
    VEC_EACH (sample, &other->kept) {
        sample->thread = threads[sample->thread];
        vec_push(&timeline->kept, *sample);
    }
    thin(timeline);
    timeline_deinit(other);
}

void timeline_move_events(struct timeline *timeline, const uint32_t *targets)
{
    if (!timeline->thread_weights.count)
        return;
    struct timeline moved = {0};
    AUTO(u32_vec_deinit) u32_vec numbers = {0};
    for (uint32_t id = 0; id < timeline->thread_weights.count; id++) {
        struct timed_thread thread = timeline_thread_of(timeline, id);
        thread.event = targets[thread.event];
        uint32_t number = timeline_thread(&moved, &thread);
        vec_push(&numbers, number);
        weight_add(&moved.thread_weights.items[number], timeline->thread_weights.items[id]);
    }
    intern_deinit(&timeline->threads);
    vec_deinit(&timeline->thread_weights);
    timeline->threads = moved.threads;
    timeline->thread_weights = moved.thread_weights;
    for (size_t i = 0; numbers.count && i < timeline->kept.count; i++)
        timeline->kept.items[i].thread = numbers.items[timeline->kept.items[i].thread];
    VEC_EACH (cell, &timeline->cells)
        cell->event = targets[cell->event];
    for (uint32_t event = 0; event < timeline->thinning.count; event++) {
        const struct thinning own = timeline->thinning.items[event];
        timeline->thinning.items[event] = (struct thinning){0};
        add_thinning(&timeline->thinning.items[targets[event]], &own);
    }
    thin(timeline);
}

void timeline_deinit(struct timeline *timeline)
{
    vec_deinit(&timeline->cells);
    map64_deinit(&timeline->cell_numbers);
    intern_deinit(&timeline->threads);
    vec_deinit(&timeline->thread_weights);
    vec_deinit(&timeline->kept);
    vec_deinit(&timeline->thinning);
    vec_deinit(&timeline->losses);
}
