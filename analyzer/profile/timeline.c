#include "analyzer/profile/timeline.h"

#include "common/idset.h"

enum {
    THREAD_WORDS = sizeof(struct timed_thread) / sizeof(uint32_t),
    MAX_RARITY = 40,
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

static void drop_common_samples(struct timeline *timeline)
{
    size_t count = 0;
    VEC_EACH (sample, &timeline->kept) {
        timeline->kept.items[count] = *sample;
        count += sample->rarity >= timeline->thinning;
    }
    timeline->kept.count = count;
}

static void thin(struct timeline *timeline)
{
    while (timeline->kept.count > MAX_KEPT_SAMPLES) {
        timeline->thinning++;
        drop_common_samples(timeline);
    }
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

    uint64_t hash = hash_u64(hash_u64(origin->time_ns + (uint32_t)origin->tid) + sample->ip);
    uint16_t rarity = (uint16_t)__builtin_ctzll(hash | UINT64_C(1) << MAX_RARITY);
    if (UNLIKELY(timeline->kept.count > MAX_KEPT_SAMPLES))
        thin(timeline);
    if (rarity < timeline->thinning)
        return NULL;
    vec_reserve(&timeline->kept, timeline->kept.count < FEW_SAMPLES ? 1 : MAX_KEPT_SAMPLES + 1);
    vec_push(&timeline->kept,
             (struct timed_sample){origin->time_ns, sample->period, 0, thread, cpu, 0, rarity});
    return vec_last(&timeline->kept);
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
    if (other->thinning > timeline->thinning) {
        timeline->thinning = other->thinning;
        drop_common_samples(timeline);
    }
    VEC_EACH (sample, &other->kept) {
        sample->thread = threads[sample->thread];
        if (sample->rarity >= timeline->thinning)
            vec_push(&timeline->kept, *sample);
        thin(timeline);
    }
    timeline_deinit(other);
}

void timeline_deinit(struct timeline *timeline)
{
    vec_deinit(&timeline->cells);
    map64_deinit(&timeline->cell_numbers);
    intern_deinit(&timeline->threads);
    vec_deinit(&timeline->thread_weights);
    vec_deinit(&timeline->kept);
    vec_deinit(&timeline->losses);
}
