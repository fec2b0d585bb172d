#include "analyzer/profile/cell_reader.h"

#include "analyzer/profile/counted.h"
#include "analyzer/profile/scan.h"
#include "common/suggest.h"
#include "common/text.h"

#include <fnmatch.h>

#define DEFAULT_TIME_QUANTUM_NS (100 * NS_PER_MS)

uint32_t format_of_event(const struct recording *recording, const struct field_formats *formats,
                         uint32_t event)
{
    const struct event *own = &recording->events.items[event];
    return event_has_fields(own)
               ? map64_get(&formats->number_of_id,
                           event_is_interval(own) ? own->attr.config2 : own->attr.config)
               : NO_ID;
}

static void add_list(struct buf *out, const string_vec *names)
{
    VEC_EACH (name, names)
        buf_printf(out, "%s%s", name > names->items ? ", " : "", *name);
}

/* What to use for a sort key that only perf has, or NULL. */
static const char *instead_of_key(const char *name)
{
    static const char *const rows[][2] = {
        {"@(period|sample|overhead|overhead_children|overhead_sys|overhead_us)",
         "that is a column; choose it with 'dotperf report -F'"},
        {"overhead_guest_*", "a guest's samples are the row [guest] of -s dso"},
        {"@(weight|weight?|*ins_lat|*p_stage_cyc|*retire_lat)",
         "use -s latency on a recording from 'dotperf mem record'"},
        {"@(addr|symoff)", "use -s srcline, or 'dotperf annotate' for each address"},
        {"@(addr_from|addr_to)", "use srcline_from and srcline_to"},
        {"@(dso_size|symbol_size)", "use -s dso or -s symbol; 'nm -S' gives the sizes"},
        {"cgroup_id", "use -s cgroup"},
        {"tgid", "use -s pid, which is the process; -s tid is the thread"},
        {"trace_fields", "use -s trace, or name the fields"},
        {"@(transaction|in_tx|abort)",
         "transactions are not decoded; 'dotperf list' shows any events that count them"},
        {"@(*_page_size|blocked)", "use -s mem, -s tlb or -s phys_daddr for accesses to memory"},
        {"symbol_iaddr", "use -s symbol"},
        {"@(type|typeoff|typecln)",
         "use -s symbol_daddr or -s line_offset for the data that was accessed"},
        {"@(ipc_lbr|ipc_null)",
         "use 'dotperf report --group' on a group of cycles and instructions"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        if (fnmatch(rows[i][0], name, FNM_EXTMATCH) == 0)
            return rows[i][1];
    return NULL;
}

static struct error *unknown_field(struct error *error, const char *name, bool may_be_key,
                                   const string_vec *fields)
{
    AUTO(string_vec_deinit) string_vec known = {0};
    AUTO(buf_deinit) struct buf advice = {0};
    if (may_be_key) {
        sort_keys_list(&known);
        buf_add_string(&advice, "use ");
        add_list(&advice, &known);
    }
    if (!fields->count && !may_be_key)
        return error_advise(error,
                            "only tracepoints and intervals have fields, and there are none here");
    if (fields->count)
        buf_add_string(&advice, may_be_key ? ", or a field: " : "the fields are ");
    add_list(&advice, fields);
    VEC_EACH (field, fields)
        vec_push(&known, must_strdup(*field));
    return error_suggest(error, name, &known, buf_string(&advice));
}

static bool is_listed(const string_vec *names, const char *name)
{
    return names->count && filter_admits(names, name);
}

/* The fields of a sample of which a part needs one, or 0. */
static uint64_t fields_for(enum sample_part part)
{
    if (part >= PART_SHARING)
        return PERF_SAMPLE_DATA_SRC;
    if (part >= PART_PHYSICAL_ADDRESS)
        return PERF_SAMPLE_PHYS_ADDR;
    return part >= PART_CACHE_LINE ? PERF_SAMPLE_ADDR
           : part == PART_LATENCY  ? SAMPLE_ANY_WEIGHT
                                   : 0;
}

static bool has_branches(const struct recording *recording)
{
    VEC_EACH (event, &recording->events)
        if ((event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
            !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
            return true;
    return false;
}

static struct error *check_processor_keys(const struct cell_plan *plan,
                                          const struct recording *recording)
{
    const struct keying *keying = plan->keying;
    if (keying->counts_branches && !has_branches(recording))
        return error_new("the recording has no branches; record with -b");
    for (size_t i = 0; keying->order && i < keying->order->count; i++) {
        const struct sort_key *key = &keying->order->keys[i];
        uint64_t needed = fields_for(key->part);
        if ((key->detail & DETAIL_BRANCHES) && !keying->counts_branches)
            return error_usage("'%s' is a key of branches; use it with 'dotperf report -b'",
                               key->name);
        if (keying->counts_branches && (needed || (key->detail & (DETAIL_DATA | DETAIL_CALLERS))))
            return error_usage("a branch has no '%s'; leave out that key, or -b", key->name);
        if (needed && !recording_has_field(recording, needed))
            return error_new("the samples have no '%s'; record with 'dotperf mem record%s'",
                             key->name, needed == PERF_SAMPLE_PHYS_ADDR ? " --phys-data" : "");
    }
    return NULL;
}

static struct error *choose_weight(struct cell_plan *plan, const struct recording *recording,
                                   const string_vec *fields)
{
    const struct keying *keying = plan->keying;
    const char *name = keying->weight;
    plan->weight = !name                      ? WEIGHT_PERIOD
                   : !strcmp(name, "samples") ? WEIGHT_SAMPLES
                   : is_listed(fields, name)  ? WEIGHT_FIELD
                   : !strcmp(name, "latency") ? WEIGHT_LATENCY
                   : !strcmp(name, "cycles")  ? WEIGHT_CYCLES
                                              : WEIGHT_FIELD;
    if (plan->weight > WEIGHT_SAMPLES && keying->counts_branches != (plan->weight == WEIGHT_CYCLES))
        return error_usage("cycles are the weight of branches, and their only one; give --weight "
                           "cycles with -b");
    return plan->weight == WEIGHT_LATENCY && !recording_has_field(recording, SAMPLE_ANY_WEIGHT)
               ? error_new("the samples have no latencies; record with 'dotperf mem record'")
               : NULL;
}

static struct error *check_keys(const struct cell_plan *plan, const struct session *session,
                                const string_vec *fields)
{
    const struct recording *recording = &session->recording;
    bool has_time = false;
    for (size_t slot = 0; slot < plan->slot_count; slot++) {
        const struct sort_key *key = plan->keys[slot];
        const char *name = sort_key_field(key);
        has_time |= key->part == PART_TIME;
        bool is_missing = key->part == PART_FIELD && !is_listed(fields, name);
        if (is_missing && key->is_bare && instead_of_key(name))
            return error_usage("perf's sort key '%s' is left out here; %s", name,
                               instead_of_key(name));
        if (is_missing)
            return unknown_field(
                error_usage("unknown %s '%s'", key->is_bare ? "sort key" : "field", name), name,
                key->is_bare, fields);
        if (key->part == PART_TRACE && !fields->count)
            return error_new("'trace' is a tracepoint's payload, and there is none here; record a "
                             "tracepoint with -e");
        if ((key->detail & DETAIL_CALLERS) && !session_has_stacks(session))
            return error_new(
                "'%s' is found in call stacks, and the recording has none; record with -g", name);
        if (key->part == PART_TIME && recording->has_no_times)
            return error_new("the samples have no times; record with -T");
        if (key->part == PART_CGROUP && !recording_has_field(recording, PERF_SAMPLE_CGROUP))
            return error_new("the samples have no cgroups; record with --all-cgroups");
        if (key->part == PART_LOCK && !recording_has_field(recording, PERF_SAMPLE_ADDR))
            return error_new("the recording has no addresses of locks; record with --sched, "
                             "--syscalls, --locks or -d");
    }
    const struct sort_order *order = plan->keying->order;
    if (order && (sort_order_details(order) & DETAIL_DATA) &&
        !recording_has_field(recording, PERF_SAMPLE_ADDR))
        return error_new("the recording has no data addresses; record with -d");
    return plan->keying->time_quantum_ns && !has_time
               ? error_usage("--time-quantum is for the key 'time'; add that to -s")
               : NULL;
}

/* Leaves out the events that lack the field. */
static struct error *bind_weight(struct cell_plan *plan, const struct recording *recording,
                                 const string_vec *fields)
{
    const char *name = plan->keying->weight;
    name += text_starts_with(name, "field:") ? strlen("field:") : 0;
    if (!is_listed(fields, name))
        return unknown_field(error_usage("the weight '%s' is not period, samples or a field", name),
                             name, false, fields);
    for (uint32_t format = 0; format < plan->of_format.count; format++) {
        const struct field *field = fields_find(&plan->formats, format, name);
        plan->of_format.items[format].weight = field && field_is_number(field) ? field : NULL;
    }
    bool has_any = false;
    for (uint32_t event = 0; event < plan->events.count; event++) {
        uint32_t format = format_of_event(recording, &plan->formats, event);
        plan->events.items[event].is_wanted &=
            format != NO_ID && plan->of_format.items[format].weight;
        has_any |= plan->events.items[event].is_wanted;
    }
    return has_any
               ? NULL
               : error_usage(
                     "the field '%s' is no number, so it cannot be a weight; group by it with -s",
                     name);
}

static struct event_plan plan_event(const struct keying *keying, const struct session *session,
                                    uint32_t event)
{
    uint32_t needed = keying->keys_of_event ? keying->keys_of_event[event] : UINT32_MAX;
    struct event_plan plan = {
        .is_wanted = needed && filter_passes_event(&session->filter, event),
        .has_payload = session->recording.events.items[event].attr.sample_type & PERF_SAMPLE_RAW,
        .sample_type = session->recording.events.items[event].attr.sample_type,
        .wants_callers = !keying->measures_durations || filter_has_patterns(&session->filter)};
    for (size_t i = 0; keying->order && i < keying->order->count; i++) {
        const struct sort_key *key = &keying->order->keys[i];
        if (key->type != KEY_CELL || !(needed >> i & 1))
            continue;
        plan.slots |= UINT32_C(1) << key->slot;
        plan.wants_callers |= (key->detail & DETAIL_CALLERS) != 0;
    }
    return plan;
}

struct error *cell_plan_init(struct cell_plan *plan, const struct keying *keying,
                             const struct session *session)
{
    const struct recording *recording = &session->recording;
    *plan =
        (struct cell_plan){.keying = keying,
                           .time_quantum_ns = keying->time_quantum_ns ? keying->time_quantum_ns
                                                                      : DEFAULT_TIME_QUANTUM_NS};
    for (size_t i = 0; keying->order && i < keying->order->count; i++)
        if (keying->order->keys[i].type == KEY_CELL)
            plan->keys[plan->slot_count++] = &keying->order->keys[i];
    for (size_t slot = 0; slot < plan->slot_count; slot++) {
        plan->has_cycles_key |= plan->keys[slot]->part == PART_CYCLES;
        plan->has_sample_keys |= !(plan->keys[slot]->detail & DETAIL_BRANCHES);
    }
    if (cell_plan_is_needed(plan))
        field_formats_init(&plan->formats, &recording->tracing);
    AUTO(string_vec_deinit) string_vec fields = {0};
    if (recording->counted)
        TRY(counted_check_keying(recording, keying, &fields));
    for (uint32_t event = 0; event < recording->events.count; event++) {
        vec_push(&plan->events, plan_event(keying, session, event));
        uint32_t format = format_of_event(recording, &plan->formats, event);
        if (vec_last(&plan->events)->is_wanted && format != NO_ID)
            fields_list(&plan->formats, format, &fields);
    }
    for (uint32_t format = 0; format < plan->formats.formats.count; format++) {
        struct format_plan own = {.error = keying->measures_durations
                                               ? fields_find(&plan->formats, format, "errno")
                                               : NULL};
        for (size_t slot = 0; slot < plan->slot_count; slot++)
            if (plan->keys[slot]->part == PART_FIELD)
                own.of_slot[slot] =
                    fields_find(&plan->formats, format, sort_key_field(plan->keys[slot]));
        vec_push(&plan->of_format, own);
    }
    TRY(check_keys(plan, session, &fields));
    TRY(check_processor_keys(plan, recording));
    TRY(choose_weight(plan, recording, &fields));
    return plan->weight == WEIGHT_FIELD ? bind_weight(plan, recording, &fields) : NULL;
}

void cell_plan_deinit(struct cell_plan *plan)
{
    field_formats_deinit(&plan->formats);
    vec_deinit(&plan->events);
    vec_deinit(&plan->of_format);
}

/* Returns where the bytes are. */
uint8_t *raw_cell_add(u32_vec *words, enum field_type type, const void *bytes, size_t size)
{
    size_t length = 1 + (size + 3) / 4;
    vec_reserve(words, words->count + length);
    uint32_t *cell = words->items + words->count;
    cell[length - 1] = 0;
    cell[0] = (uint32_t)type | (uint32_t)size << RAW_CELL_SIZE_SHIFT;
    if (size)
        memcpy(cell + 1, bytes, size);
    words->count += length;
    return (uint8_t *)(cell + 1);
}

static bool read_field(struct cell_reader *reader, const struct cell_plan *plan,
                       const struct field *field, const struct sample *sample,
                       struct field_value *value)
{
    reader->elements.count = 0;
    return field && field_decode(&plan->formats, field, sample->payload, &reader->elements, value);
}

static void add_field(u32_vec *words, const struct field_value *value)
{
    if (value->type == FIELD_SIGNED || value->type == FIELD_UNSIGNED)
        raw_cell_add(words, value->type, &value->number, sizeof(value->number));
    else if (value->type == FIELD_TEXT || value->type == FIELD_BYTES)
        raw_cell_add(words, value->type, value->data, value->count);
    else
        raw_cell_add(words, value->type, value->data, value->count * sizeof(uint64_t));
}

/* The flags and the task, which follow the id in every payload, are no part of its text. */
static void add_payload(u32_vec *words, struct cursor payload)
{
    enum { ID_BYTES = 2, COMMON_BYTES = 8 };
    uint8_t *copy = raw_cell_add(words, FIELD_BYTES, payload.at, payload.left);
    memset(copy + ID_BYTES, 0, min_u64(payload.left, COMMON_BYTES) - ID_BYTES);
}

static uint64_t number_of_part(enum sample_part part, const struct taken_branch *branch,
                               uint64_t sample_type, const struct sample *sample)
{
    switch (part) {
    case PART_PREDICTION:
        return branch->prediction;
    case PART_CYCLES:
        return branch->cycles;
    case PART_BRANCH_TYPE:
        return branch->type;
    case PART_LATENCY:
        return latency_in_weight(sample_type, sample->weight);
    case PART_CACHE_LINE:
        return sample->data_address / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
    case PART_LINE_OFFSET:
        return sample->data_address % CACHE_LINE_BYTES;
    case PART_PHYSICAL_ADDRESS:
        return sample->physical_address;
    case PART_PHYSICAL_LINE:
        return sample->physical_address / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
    case PART_SHARING:
        return access_sharing(sample->data_source);
    default:
        return access_facet_bits(sample->data_source, (enum access_facet)(part - PART_OPERATION));
    }
}

static void copy_cells(struct cell_reader *reader, const struct cell_plan *plan,
                       const struct event_plan *own, const struct format_plan *format,
                       const struct sample *sample)
{
    u32_vec *words = &reader->words;
    for (size_t slot = 0; slot < plan->slot_count; slot++) {
        enum sample_part part = own->slots >> slot & 1 ? plan->keys[slot]->part : PART_NONE;
        struct field_value value;
        if (part >= PART_PREDICTION &&
            (part < PART_LATENCY || (own->sample_type & fields_for(part)))) {
            uint64_t number = number_of_part(part, &reader->branch, own->sample_type, sample);
            raw_cell_add(words, FIELD_UNSIGNED, &number, sizeof(number));
        } else if (part == PART_FIELD && format &&
                   read_field(reader, plan, format->of_slot[slot], sample, &value)) {
            add_field(words, &value);
        } else if (part == PART_TRACE && format) {
            add_payload(words, sample->payload);
        } else if (part == PART_TIME) {
            uint64_t time_ns = sample->origin.time_ns + plan->keying->time_offset_ns;
            time_ns -= time_ns % plan->time_quantum_ns;
            raw_cell_add(words, FIELD_UNSIGNED, &time_ns, sizeof(time_ns));
        } else if (part == PART_LOCK && sample->data_address) {
            raw_cell_add(words, FIELD_UNSIGNED, &sample->data_address,
                         sizeof(sample->data_address));
        } else if (part == PART_CGROUP && sample->cgroup_id) {
            raw_cell_add(words, FIELD_UNSIGNED, &sample->cgroup_id, sizeof(sample->cgroup_id));
        } else {
            vec_push(words, 0);
        }
    }
}

static uint32_t context_with_cells(struct cell_reader *reader, struct intern *contexts)
{
    const u32_vec *words = &reader->words;
    uint32_t seen = intern_add(&reader->seen, words->items, words->count);
    if (UNLIKELY(seen == reader->context_of_seen.count)) {
        struct context context;
        memcpy(&context, intern_key(contexts, words->items[0]), sizeof(context));
        context.cells = 1 + intern_add(&reader->raw_cells, words->items + 1, words->count - 1);
        vec_push(&reader->context_of_seen, number_of_context(contexts, &context));
    }
    return reader->context_of_seen.items[seen];
}

struct keyed_sample cell_reader_read(struct cell_reader *reader, const struct cell_plan *plan,
                                     struct intern *contexts, uint32_t context, uint32_t event,
                                     const struct sample *sample)
{
    const struct event_plan *own = &plan->events.items[event];
    uint32_t number = own->has_payload ? fields_format_of(&plan->formats, sample->payload) : NO_ID;
    const struct format_plan *format = number == NO_ID ? NULL : &plan->of_format.items[number];
    struct keyed_sample keyed = {
        context, plan->weight ? plan->weight == WEIGHT_SAMPLES : sample->period, false};
    /* Most processors give a store no latency. */
    if (plan->weight == WEIGHT_LATENCY)
        keyed.weight = own->sample_type & SAMPLE_ANY_WEIGHT
                           ? max_u64(latency_in_weight(own->sample_type, sample->weight), 1)
                           : 1;
    struct field_value value;
    if (format && read_field(reader, plan, format->weight, sample, &value))
        keyed.weight = value.type == FIELD_SIGNED && (int64_t)value.number < 0 ? 0 : value.number;
    if (format && read_field(reader, plan, format->error, sample, &value))
        keyed.is_error = value.count || value.number;
    if (!own->slots)
        return keyed;
    reader->words.count = 0;
    vec_push(&reader->words, context);
    copy_cells(reader, plan, own, format, sample);
    keyed.context = context_with_cells(reader, contexts);
    return keyed;
}

void cell_reader_deinit(struct cell_reader *reader)
{
    intern_deinit(&reader->raw_cells);
    intern_deinit(&reader->seen);
    vec_deinit(&reader->context_of_seen);
    vec_deinit(&reader->words);
    vec_deinit(&reader->elements);
}
