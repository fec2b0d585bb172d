#include "analyzer/profile/durations.h"

static uint32_t shift_of(uint32_t bucket)
{
    return (uint32_t)max_u64(bucket >> BUCKET_PRECISION_BITS, 1) - 1;
}

uint64_t bucket_floor_ns(uint32_t bucket)
{
    uint32_t shift = shift_of(bucket);
    return (uint64_t)(bucket - (shift << BUCKET_PRECISION_BITS)) << shift;
}

uint64_t bucket_middle_ns(uint32_t bucket)
{
    return bucket_floor_ns(bucket) + (UINT64_C(1) << shift_of(bucket)) / 2;
}

void durations_add(struct durations *durations, uint32_t stack, uint64_t start_ns,
                   uint64_t duration_ns, bool is_error)
{
    if (UNLIKELY(stack >= durations->of_stack.count))
        vec_extend(&durations->of_stack, (size_t)stack + 1);
    const struct spread one = spread_of_one(start_ns, duration_ns, is_error);
    spread_add(&durations->of_stack.items[stack], &one);
    uint64_t key = (uint64_t)stack << BUCKET_NUMBER_BITS | bucket_of(duration_ns);
    uint32_t number = map64_get(&durations->buckets, key);
    if (UNLIKELY(number == NO_ID)) {
        number = map64_number(&durations->buckets, key);
        vec_push(&durations->counts, 0);
    }
    durations->counts.items[number]++;
}

void durations_deinit(struct durations *durations)
{
    vec_deinit(&durations->of_stack);
    map64_deinit(&durations->buckets);
    vec_deinit(&durations->counts);
}

static void slow_interval_deinit(struct slow_interval *interval)
{
    buf_deinit(&interval->record);
    vec_deinit(&interval->frames);
}

static int compare_intervals(const void *a, const void *b)
{
    const struct slow_interval *left = a, *right = b;
    int order = compare_u64(left->event, right->event);
    order = order ? order : compare_u64(right->duration_ns, left->duration_ns);
    order = order ? order : compare_u64(left->origin.time_ns, right->origin.time_ns);
    order = order ? order : compare_u64((uint32_t)left->origin.tid, (uint32_t)right->origin.tid);
    return order ? order : compare_u64((uint32_t)left->origin.cpu, (uint32_t)right->origin.cpu);
}

static uint32_t number_group(struct map64 *groups, const struct slow_interval *interval)
{
    return map64_number(groups, interval->is_by_stack
                                    ? (uint64_t)interval->part << 32 | interval->stack
                                    : (uint64_t)interval->event << 32 | interval->leaf);
}

void slowest_offer(struct slowest *slowest, size_t most, const struct slow_interval *interval,
                   struct record record)
{
    uint32_t number = number_group(&slowest->groups, interval);
    vec_extend(&slowest->of_group, (size_t)number + 1);
    slow_interval_vec *kept = &slowest->of_group.items[number];
    if (LIKELY(kept->count == most && compare_intervals(interval, vec_last(kept)) >= 0))
        return;
    vec_extend(kept, min_u64(kept->count + 1, most));
    struct buf copy = vec_last(kept)->record;
    size_t at = kept->count - 1;
    for (; at && compare_intervals(interval, &kept->items[at - 1]) < 0; at--)
        kept->items[at] = kept->items[at - 1];
    copy.size = 0;
    buf_add(&copy, record.bytes, record.size);
    kept->items[at] = *interval;
    kept->items[at].record = copy;
}

void slowest_hand_over(struct slowest *slowest, uint32_t part, const uint32_t *frame_ids,
                       slow_interval_vec *all)
{
    VEC_EACH (kept, &slowest->of_group) {
        VEC_EACH (interval, kept) {
            interval->part = part;
            interval->leaf = interval->leaf == NO_ID ? NO_ID : frame_ids[interval->leaf];
            vec_push(all, *interval);
        }
        kept->count = 0;
    }
}

void slowest_deinit(struct slowest *slowest)
{
    VEC_EACH (kept, &slowest->of_group)
        slow_intervals_deinit(kept);
    vec_deinit(&slowest->of_group);
    map64_deinit(&slowest->groups);
}

static void resolve_interval(struct slow_interval *interval, const struct record_layout *layout,
                             struct resolver *resolver, uint32_t *frames)
{
    struct sample sample;
    if (!sample_decode(layout, record_at((const uint8_t *)interval->record.data, layout->swapped),
                       &sample))
        return;
    sample.origin = interval->origin;
    size_t depth =
        resolve_stack(resolver, resolve_sampled_task(resolver, &sample), &sample, frames);
    for (size_t i = 0; i < depth; i++)
        vec_push(&interval->frames, frames[i]);
    buf_deinit(&interval->record);
}

void slow_intervals_settle(slow_interval_vec *all, size_t most, const struct recording *recording,
                           const struct resolver_setup *setup, struct frames *frames)
{
    if (!all->count)
        return;
    vec_sort(all, compare_intervals);
    AUTO(map64_deinit) struct map64 groups = {0};
    AUTO_FREE size_t *counts = must_calloc(all->count, sizeof(size_t));
    AUTO_FREE uint32_t *stack = must_calloc(MAX_STACK_FRAMES, sizeof(uint32_t));
    struct resolver *resolver = resolver_create(setup);
    resolver->frames = frames;
    size_t kept = 0;
    VEC_EACH (interval, all) {
        if (counts[number_group(&groups, interval)]++ >= most) {
            slow_interval_deinit(interval);
            continue;
        }
        resolve_interval(interval, &recording->layouts[interval->event], resolver, stack);
        all->items[kept++] = *interval;
    }
    all->count = kept;
    resolver_destroy(resolver);
}

void slow_intervals_deinit(slow_interval_vec *all)
{
    VEC_EACH (interval, all)
        slow_interval_deinit(interval);
    vec_deinit(all);
}
