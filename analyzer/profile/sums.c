#include "analyzer/profile/sums.h"

#include "analyzer/profile/folding.h"
#include "common/units.h"

struct summer {
    struct sums *sums;
    const struct profile *profile;
    const struct sort_order *order;
    u32_vec of_context, of_function; /* their places among the scopes and the summed functions */
};

/* Stores keep these hashes, so they are apart from those of hash tables, which may change. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) + UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
    return hash ^ hash >> 31;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    while (*text) {
        uint64_t word = 0;
        for (size_t i = 0; i < sizeof(word) && *text; i++)
            word = word << 8 | (uint8_t)*text++;
        hash = mix(hash, word);
    }
    return mix(hash, 0);
}

static uint64_t object_id_of(const struct object *object)
{
    const struct object_key *key = &object->key;
    const uint64_t words[] = {
        key->kind,  key->is_below_4g, key->identity.size_bytes, key->identity.mtime_ns,
        key->inode, key->generation,  key->zip_offset};
    uint64_t hash = mix_text(mix_text(0, object->path), build_id_hex(&key->identity.build_id).text);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        hash = mix(hash, words[i]);
    return hash;
}

uint64_t sums_stack_id(const struct sums *sums, const struct listed_stack *stack)
{
    uint64_t hash = 0;
    for (uint32_t i = 1; i < stack->length; i++)
        hash = mix(hash, sums->functions.items[stack->keys[i]].id);
    return hash;
}

uint64_t sums_fingerprint(const struct sums *sums)
{
    const struct profile *profile = sums->profile;
    uint64_t hash = mix(mix(0, profile->totals.first_ns), profile->totals.last_ns);
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        struct weight total = profile->tally.events.items[i];
        if (total.samples)
            hash = mix(
                mix(mix(mix_text(hash, event->name), attr_has_stacks(&event->attr)), total.samples),
                total.period);
    }
    return hash;
}

uint32_t sums_keying(const struct session *session, struct sort_order *order, struct keying *keying)
{
    const struct recording *recording = &session->recording;
    *order = (struct sort_order){0};
    error_free(sort_order_parse(order, "comm,pid"));
    if (recording_has_field(recording, PERF_SAMPLE_CGROUP))
        error_free(sort_order_parse(order, "cgroup"));
    bool has_times = recording->features.wall_ns && !recording->has_no_times;
    if (has_times)
        error_free(sort_order_parse(order, "time"));
    *keying = (struct keying){.order = order,
                              .time_quantum_ns = has_times ? NS_PER_SECOND : 0,
                              .time_offset_ns =
                                  recording->features.wall_ns - recording->features.clock_ns};
    return sort_order_details(order) | DETAIL_PROCESS | DETAIL_CALLERS;
}

static const char *cell_of(const struct summer *summer, const struct context *context,
                           enum sample_part part, const char *otherwise)
{
    for (size_t i = 0; i < summer->order->count; i++) {
        const struct sort_key *key = &summer->order->keys[i];
        if (key->part != part)
            continue;
        uint32_t value = sort_key_value(summer->profile, key, context);
        enum cell_kind kind = sort_key_kind(summer->profile, key, value);
        if (kind != CELL_ABSENT && kind != CELL_EMPTY)
            return sort_key_text(summer->profile, key, value);
    }
    return otherwise;
}

static int compare_scopes(const void *a, const void *b)
{
    const struct scope *left = a, *right = b;
    int order = 0;
    for (size_t i = 0; !order && i < SCOPE_NAMES; i++)
        order = left->names[i] == right->names[i] ? 0 : strcmp(left->names[i], right->names[i]);
    return order;
}

static void list_scopes(struct summer *summer, const char *cgroup)
{
    const struct profile *profile = summer->profile;
    struct sums *sums = summer->sums;
    for (uint32_t id = 0; id < profile->contexts.count; id++) {
        struct context context = context_of(profile, id);
        vec_push(&sums->scopes,
                 (struct scope){{profile->events.items[context.event].name,
                                 cell_of(summer, &context, PART_CGROUP, cgroup),
                                 intern_text(&profile->naming.strings, context.process),
                                 intern_text(&profile->naming.strings, context.comm)},
                                id});
    }
    if (sums->scopes.count)
        qsort(sums->scopes.items, sums->scopes.count, sizeof(struct scope), compare_scopes);
    vec_extend(&summer->of_context, sums->scopes.count);
    uint32_t count = 0;
    VEC_EACH (scope, &sums->scopes) {
        if (!count || compare_scopes(&sums->scopes.items[count - 1], scope))
            sums->scopes.items[count++] = *scope;
        summer->of_context.items[scope->context] = count - 1;
    }
    sums->scopes.count = count;
}

static int compare_functions(const void *a, const void *b)
{
    const struct summed_function *left = a, *right = b;
    int order = compare_u64(left->object_id, right->object_id);
    order = order ? order : strcmp(left->name, right->name);
    return order ? order : compare_u64(left->id, right->id);
}

static void list_functions(struct summer *summer)
{
    static const char *const kinds[] = {
        [LABEL_USER] = "user",       [LABEL_KERNEL] = "kernel",       [LABEL_JIT] = "jit",
        [LABEL_INLINED] = "inlined", [LABEL_TRUNCATED] = "truncated", [LABEL_UNNAMED] = "unnamed",
        [LABEL_WAIT] = "wait"};
    const struct naming *naming = &summer->profile->naming;
    struct sums *sums = summer->sums;
    const struct objects *objects = &summer->profile->objects;
    AUTO_FREE uint64_t *object_ids = must_calloc(objects->count, sizeof(uint64_t));
    for (size_t id = 0; id < objects->count; id++)
        object_ids[id] = object_id_of(&objects->items[id]);
    VEC_EACH (function, &naming->functions) {
        const char *name = name_of_function(naming, function);
        const char *kind = kinds[label_kind_of(function, name)];
        uint64_t object_id = object_ids[function->object];
        uint64_t id = mix(mix_text(mix_text(object_id, name), kind), function->is_inlined);
        vec_push(&sums->functions, (struct summed_function){mix(id, function->is_kernel), object_id,
                                                            name, kind, function, 0});
    }
    struct summed_function *all = sums->functions.items;
    if (sums->functions.count)
        qsort(all, sums->functions.count, sizeof(*all), compare_functions);
    vec_extend(&summer->of_function, sums->functions.count);
    uint32_t count = 0;
    VEC_EACH (each, &sums->functions) {
        const struct summed_function *last = count ? &all[count - 1] : NULL;
        if (!last || last->id != each->id) {
            bool is_like =
                last && last->object_id == each->object_id && !strcmp(last->name, each->name);
            each->symbol = is_like ? last->symbol : count;
            all[count++] = *each;
        }
        summer->of_function.items[each->function - naming->functions.items] = count - 1;
    }
    sums->functions.count = count;
}

static void rewrite_stack(const void *argument, const uint32_t *words, size_t length, u32_vec *keys)
{
    const struct summer *summer = argument;
    const struct naming *naming = &summer->profile->naming;
    vec_push(keys, summer->of_context.items[words[STACK_CONTEXT]]);
    for (size_t i = length; i-- > STACK_LEAF;)
        for (uint32_t n = naming->frames[words[i]].inlined_count + 1; n--;)
            vec_push(keys, summer->of_function.items[nth_function_of_frame(naming, words[i], n)]);
}

/* By function, as the stacks are gone over in order. */
struct function_marks {
    size_t row;       /* one more than its latest sum's */
    uint32_t seen_in; /* one more than the latest stack that counted for it as a symbol */
};

static void sum_stack(struct sums *sums, uint32_t number, size_t first_row,
                      struct function_marks *marks)
{
    const struct listed_stack *stack = &sums->list.stacks.items[number];
    bool has_self = false;
    for (uint32_t i = stack->length; --i;) {
        uint32_t key = stack->keys[i];
        const struct summed_function *function = &sums->functions.items[key];
        if (marks[key].row <= first_row) {
            vec_push(&sums->by_function,
                     (struct function_sum){.function = key, .scope = stack->keys[0]});
            marks[key].row = sums->by_function.count;
        }
        struct function_sum *sum = &sums->by_function.items[marks[key].row - 1];
        if (!has_self && (!function->function->is_inlined || i == 1)) {
            weight_add(&sum->self, stack->weight);
            has_self = true;
        }
        if (marks[function->symbol].seen_in != number + 1)
            weight_add(&sum->children, stack->weight);
        marks[function->symbol].seen_in = number + 1;
    }
}

static void sum_functions(struct sums *sums)
{
    AUTO_FREE struct function_marks *marks = must_calloc(sums->functions.count, sizeof(*marks));
    const struct listed_stack *stacks = sums->list.stacks.items;
    size_t first_row = 0;
    for (uint32_t number = 0; number < sums->list.stacks.count; number++) {
        sum_stack(sums, number, first_row, marks);
        if (number + 1 < sums->list.stacks.count &&
            stacks[number + 1].keys[0] == stacks[number].keys[0])
            continue;
        sort_by_key(sums->by_function.items + first_row, sums->by_function.count - first_row,
                    sizeof(struct function_sum));
        first_row = sums->by_function.count;
    }
}

/* Sorts the contexts by second and process, as `moments`, and gives each its rank. */
static void rank_moments(const struct summer *summer, keyed_vec *moments, u32_vec *ranks)
{
    const struct profile *profile = summer->profile;
    for (uint32_t id = 0; id < profile->contexts.count; id++) {
        struct context context = context_of(profile, id);
        uint64_t time_s = strtoull(cell_of(summer, &context, PART_TIME, "0"), NULL, 10);
        vec_push(moments, (struct keyed){time_s << 32 | (uint32_t)context.pid, id});
    }
    vec_sort_by_key(moments);
    vec_extend(ranks, moments->count);
    for (uint32_t i = 0, rank = 0; i < moments->count; i++) {
        rank = moments->items[i].key == moments->items[rank].key ? rank : i;
        ranks->items[moments->items[i].value] = rank;
    }
}

static void sum_seconds(const struct summer *summer)
{
    const struct profile *profile = summer->profile;
    struct sums *sums = summer->sums;
    AUTO(keyed_vec_deinit) keyed_vec moments = {0}, order = {0}, scratch = {0};
    AUTO(u32_vec_deinit) u32_vec ranks = {0};
    rank_moments(summer, &moments, &ranks);
    if (!moments.items)
        return;
    for (uint64_t part = 0; part < profile->parts.count; part++) {
        const u32_vec *places = &sums->list.places.items[part];
        for (uint32_t id = 0; id < places->count; id++) {
            const uint32_t *words = intern_key(&profile->parts.items[part].table, id);
            uint64_t key = (uint64_t)places->items[id] << 32 | ranks.items[words[STACK_CONTEXT]];
            if (places->items[id] != NO_ID)
                vec_push(&order, (struct keyed){key, part << 32 | id});
        }
    }
    sort_keyed(&order, &scratch);
    VEC_EACH (entry, &order) {
        uint64_t moment = moments.items[(uint32_t)entry->key].key;
        if (entry == order.items || entry->key != entry[-1].key)
            vec_push(&sums->by_second, (struct second_sum){.stack = (uint32_t)(entry->key >> 32),
                                                           .pid = (int32_t)moment,
                                                           .time_s = moment >> 32});
        weight_add(&vec_last(&sums->by_second)->weight,
                   profile->parts.items[entry->value >> 32].weights.items[(uint32_t)entry->value]);
    }
}

void sums_build(struct sums *sums, const struct profile *profile, const struct session *session,
                const struct sort_order *order)
{
    *sums = (struct sums){.profile = profile};
    struct summer summer = {.sums = sums, .profile = profile, .order = order};
    const char *cgroup = session->recording.features.cgroup;
    list_scopes(&summer, cgroup ? cgroup : "");
    list_functions(&summer);
    stack_list_build(&sums->list, profile,
                     &(struct stack_list_request){
                         .rewrite = rewrite_stack, .context = &summer, .is_tracked = true});
    sum_functions(sums);
    sum_seconds(&summer);
    vec_deinit(&summer.of_context);
    vec_deinit(&summer.of_function);
}

void sums_deinit(struct sums *sums)
{
    vec_deinit(&sums->scopes);
    vec_deinit(&sums->functions);
    stack_list_deinit(&sums->list);
    vec_deinit(&sums->by_function);
    vec_deinit(&sums->by_second);
}
