#include "analyzer/samples/stack_numbers.h"

#include "common/parallel.h"

static uint64_t mix(uint64_t hash, uint64_t word)
{
    return hash_u64(hash_u64(hash + UINT64_C(0x632be59bd9b4e019)) ^ word);
}

/* A JIT frame's offset tells only which code the scan's threads had loaded first. */
static uint64_t hash_of_frame(const struct stack_numbers_request *request, uint32_t id)
{
    struct frame frame = frame_of(request->frames, id);
    uint64_t hash = frame_object_and_flags(frame);
    if (frame.object != OBJECT_JIT)
        return mix(hash, frame.offset);
    for (const char *at = name_of_function(request->naming, function_of_frame(request->naming, id));
         *at; at++)
        hash = mix(hash, (uint8_t)*at);
    return mix(hash, request->naming->frames[id].offset);
}

static ALWAYS_INLINE uint64_t hash_of_stack(const struct stack_numbers *numbers,
                                            const uint32_t *frames, size_t depth)
{
    uint64_t hash = numbers->seed;
    for (size_t i = 0; i < depth; i++)
        hash = ((hash << 23 | hash >> 41) ^
                (LIKELY(frames[i] != NO_ID) ? numbers->frame_hashes[frames[i]] : 0)) *
               UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

static const uint32_t *frames_at(const struct stack_numbers *numbers, uint64_t place, size_t *depth)
{
    const struct intern *table = &numbers->parts[place >> 32].table;
    *depth = intern_length(table, (uint32_t)place) - STACK_LEAF;
    return intern_key(table, (uint32_t)place) + STACK_LEAF;
}

const uint32_t *stack_numbers_frames(const struct stack_numbers *numbers, uint32_t number,
                                     size_t *depth)
{
    return frames_at(numbers, numbers->sorted.items[number].value, depth);
}

struct hashing {
    const struct stack_numbers *numbers;
    const struct stack_numbers_request *request;
    keyed_vec *sorted; /* by part */
};

static struct error *hash_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct hashing *hashing = argument;
    const struct stack_numbers_request *request = hashing->request;
    AUTO(keyed_vec_deinit) keyed_vec scratch = {0};
    keyed_vec sorted = {0};
    for (uint32_t id = 0; id < request->parts->items[index].weights.count; id++) {
        uint64_t place = (uint64_t)index << 32 | id;
        size_t depth;
        const uint32_t *frames = frames_at(hashing->numbers, place, &depth);
        if (request->passes_function[request->naming->frames[frames[0]].function])
            vec_push(&sorted,
                     (struct keyed){hash_of_stack(hashing->numbers, frames, depth), place});
    }
    sort_keyed(&sorted, &scratch);
    hashing->sorted[index] = sorted;
    return NULL;
}

static bool are_same(const struct stack_numbers *numbers, uint64_t place, uint64_t other_place)
{
    size_t depth, other_depth, at = 0;
    const uint32_t *frames = frames_at(numbers, place, &depth),
                   *others = frames_at(numbers, other_place, &other_depth);
    while (depth == other_depth && at < depth &&
           (frames[at] == others[at] ||
            numbers->frame_hashes[frames[at]] == numbers->frame_hashes[others[at]]))
        at++;
    return at == depth;
}

/* False if two different stacks have one hash. */
static bool sort_by_hash(struct stack_numbers *numbers, const struct stack_numbers_request *request)
{
    AUTO_FREE keyed_vec *of_part = must_calloc(request->parts->count, sizeof(*of_part));
    error_free(parallel_run(request->threads, request->parts->count, hash_part,
                            &(struct hashing){numbers, request, of_part}));
    keyed_vec *sorted = &numbers->sorted;
    sorted->count = 0;
    for (size_t i = 0; i < request->parts->count; keyed_vec_deinit(&of_part[i++]))
        VEC_EACH (stack, &of_part[i])
            vec_push(sorted, *stack);
    AUTO(keyed_vec_deinit) keyed_vec scratch = {0};
    sort_keyed(sorted, &scratch);
    size_t count = 0;
    VEC_EACH (stack, sorted) {
        if (!count || sorted->items[count - 1].key != stack->key)
            sorted->items[count++] = *stack;
        else if (!are_same(numbers, sorted->items[count - 1].value, stack->value))
            return false;
    }
    sorted->count = count;
    return true;
}

static ALWAYS_INLINE uint32_t find_hash(const struct stack_numbers *numbers, uint64_t hash)
{
    const uint32_t *bucket = &numbers->buckets.items[hash >> numbers->shift];
    for (uint32_t number = bucket[0]; number < bucket[1]; number++)
        if (numbers->sorted.items[number].key == hash)
            return number;
    return NO_ID;
}

void stack_numbers_build(struct stack_numbers *numbers, const struct stack_numbers_request *request)
{
    uint32_t frame_count = frames_count(request->frames);
    *numbers = (struct stack_numbers){.parts = request->parts->items,
                                      .frame_hashes = must_calloc(frame_count, sizeof(uint64_t)),
                                      .of_leaf = must_calloc(frame_count, sizeof(uint32_t))};
    for (uint32_t id = 0; id < frame_count; id++)
        numbers->frame_hashes[id] = hash_of_frame(request, id);
    while (!sort_by_hash(numbers, request))
        numbers->seed++;
    numbers->shift = (uint32_t)__builtin_clzll(numbers->sorted.count | 2) + 1;
    vec_extend(&numbers->buckets, (UINT64_MAX >> numbers->shift) + 2);
    VEC_EACH (stack, &numbers->sorted)
        numbers->buckets.items[(stack->key >> numbers->shift) + 1]++;
    for (size_t i = 1; i < numbers->buckets.count; i++)
        numbers->buckets.items[i] += numbers->buckets.items[i - 1];
    for (uint32_t id = 0; id < frame_count; id++)
        numbers->of_leaf[id] = find_hash(numbers, hash_of_stack(numbers, &id, 1));
}

uint32_t stack_numbers_find(const struct stack_numbers *numbers, const uint32_t *frames,
                            size_t depth)
{
    return depth == 1 && frames[0] != NO_ID
               ? numbers->of_leaf[frames[0]]
               : find_hash(numbers, hash_of_stack(numbers, frames, depth));
}

uint64_t stack_numbers_hash(const struct stack_numbers *numbers, const uint32_t *frames,
                            size_t depth)
{
    return hash_of_stack(numbers, frames, depth);
}

void stack_numbers_find_all(const struct stack_numbers *numbers, uint64_t *hashes, size_t count)
{
    const uint32_t *buckets = numbers->buckets.items;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&numbers->sorted.items[buckets[hashes[i] >> numbers->shift]]);
    for (size_t i = 0; i < count; i++)
        hashes[i] = find_hash(numbers, hashes[i]);
}

void stack_numbers_deinit(struct stack_numbers *numbers)
{
    free(numbers->frame_hashes);
    free(numbers->of_leaf);
    vec_deinit(&numbers->sorted);
    vec_deinit(&numbers->buckets);
    *numbers = (struct stack_numbers){0};
}
