#include "analyzer/profile/cells.h"

#include "analyzer/profile/callers.h"
#include "analyzer/profile/parents.h"
#include "analyzer/profile/scan.h"
#include "common/text.h"

#include <inttypes.h>

struct settling {
    struct profile *profile;
    struct session *session;
    const struct cell_plan *plan;
    struct intern raw_cells;
    VEC(struct context) raw_contexts;
    struct intern contexts;
    struct intern seen; /* a raw context, and the frame or function that each slot depends on */
    u32_vec context_of_seen;
    struct callers callers;
    struct parents parents;
    void *speller;
    struct decoded_fields fields;
    struct buf text;
};

static void add_number(struct buf *out, uint64_t number, bool is_signed)
{
    bool is_negative = is_signed && (int64_t)number < 0;
    buf_fill(out, '-', is_negative);
    buf_add_decimal(out, is_negative ? -number : number, 1, '0');
}

static void add_value(struct buf *out, const struct field_value *value)
{
    if (value->type == FIELD_SIGNED || value->type == FIELD_UNSIGNED) {
        add_number(out, value->number, value->type == FIELD_SIGNED);
    } else if (value->type == FIELD_TEXT) {
        buf_add(out, value->data, value->count);
    } else if (value->type == FIELD_BYTES) {
        text_add_hex_bytes(out, value->data, value->count);
    } else {
        buf_add_char(out, '[');
        for (size_t i = 0; i < value->count; i++) {
            buf_fill(out, ',', i > 0);
            add_number(out, load_u64((const uint8_t *)value->data + i * sizeof(uint64_t), false),
                       value->type == FIELD_SIGNED_ARRAY);
        }
        buf_add_char(out, ']');
    }
}

/* Takes the next raw cell. */
static struct field_value take_raw(const uint32_t **raw)
{
    size_t size = **raw >> RAW_CELL_SIZE_SHIFT;
    struct field_value value = {
        .type = (enum field_type)(uint8_t) * *raw, .data = *raw + 1, .count = size};
    if (value.type == FIELD_SIGNED || value.type == FIELD_UNSIGNED)
        value.number = load_u64(value.data, false);
    if (value.type == FIELD_SIGNED_ARRAY || value.type == FIELD_UNSIGNED_ARRAY)
        value.count /= sizeof(uint64_t);
    *raw += 1 + (size + 3) / 4;
    return value;
}

static void add_trace(struct settling *settling, struct cursor payload)
{
    const struct payload_speller *speller = settling->plan->keying->speller;
    if (speller) {
        settling->speller =
            settling->speller ? settling->speller : speller->create(settling->session);
        speller->spell(settling->speller, payload, &settling->text);
        return;
    }
    fields_decode(&settling->plan->formats, payload, &settling->fields);
    VEC_EACH (field, &settling->fields) {
        buf_printf(&settling->text, "%s%s=", field > settling->fields.items ? " " : "",
                   field->name);
        add_value(&settling->text, field);
    }
}

static void add_lock(struct buf *out, const struct naming *naming, uint32_t frame, uint64_t address)
{
    const struct function *variable = function_of_frame(naming, frame);
    if (variable->quality < NAME_UNCERTAIN) {
        buf_printf(out, "0x%" PRIx64, address);
        return;
    }
    buf_add_string(out, name_of_function(naming, variable));
    if (naming->frames[frame].offset)
        buf_printf(out, "+0x%" PRIx32, naming->frames[frame].offset);
}

static enum cell_kind add_processor_cell(struct buf *out, enum sample_part part, uint64_t number)
{
    static const char *const predictions[] = {"N/A", "Y", "N"};
    if (part == PART_CYCLES || part == PART_LATENCY || part == PART_LINE_OFFSET) {
        add_number(out, number, false);
        return CELL_NUMBER;
    }
    if (part == PART_PREDICTION)
        buf_add_string(out, predictions[number]);
    else if (part == PART_BRANCH_TYPE)
        buf_add_string(out, branch_type_name(&(struct taken_branch){.type = (uint8_t)number}));
    else if (part == PART_SHARING)
        buf_add_string(out, sharing_name((enum sharing)number));
    else if (part >= PART_OPERATION)
        access_describe(number, (enum access_facet)(part - PART_OPERATION), out);
    else if (number)
        buf_printf(out, "0x%" PRIx64, number);
    return out->size > 1 ? CELL_TEXT : CELL_EMPTY;
}

/* `named` is what named_part() gave. */
static enum cell_kind add_cell(struct settling *settling, enum sample_part part,
                               const struct field_value *raw, uint32_t named)
{
    const struct naming *naming = &settling->profile->naming;
    struct buf *out = &settling->text;
    if (part == PART_PARENT && named == NO_ID) {
        buf_add_string(out, NO_PARENT);
    } else if (part == PART_CALLER || part == PART_KERNEL_CALLER || part == PART_PARENT) {
        if (named == NO_ID)
            return CELL_ABSENT;
        buf_add_string(out, name_of_function(naming, &naming->functions.items[named]));
    } else if (!raw->type) {
        return CELL_ABSENT;
    } else if (part >= PART_PREDICTION) {
        return add_processor_cell(out, part, raw->number);
    } else if (part == PART_TRACE) {
        add_trace(settling, cursor_over(raw->data, raw->count, false));
    } else if (part == PART_LOCK) {
        add_lock(out, naming, named, raw->number);
    } else if (part == PART_CGROUP) {
        const char *path = recording_cgroup_path(&settling->session->recording, raw->number);
        if (path)
            buf_add_string(out, path);
        else
            buf_printf(out, "[cgroup %" PRIu64 "]", raw->number);
    } else if (part == PART_TIME) {
        buf_add_seconds(out, raw->number, 1, settling->plan->time_quantum_ns % 1000 != 0);
        return CELL_SECONDS;
    } else {
        add_value(out, raw);
        if (raw->type == FIELD_SIGNED || raw->type == FIELD_UNSIGNED)
            return CELL_NUMBER;
    }
    return out->size > 1 ? CELL_TEXT : CELL_EMPTY;
}

static uint32_t settle_context(struct settling *settling, uint32_t raw_context,
                               const uint32_t *named)
{
    struct profile *profile = settling->profile;
    const struct cell_plan *plan = settling->plan;
    struct context context = settling->raw_contexts.items[raw_context];
    const uint32_t *raw =
        context.cells ? intern_key(&settling->raw_cells, context.cells - 1) : NULL;
    uint32_t cells[MAX_SORT_KEYS];
    for (size_t slot = 0; slot < plan->slot_count; slot++) {
        struct buf *text = &settling->text;
        const struct field_value value = raw ? take_raw(&raw) : (struct field_value){0};
        text->size = 0;
        buf_add_char(text, '\0');
        enum cell_kind kind = add_cell(settling, plan->keys[slot]->part, &value, named[slot]);
        buf_fill(text, '-', text->size == 1);
        text->data[0] = (char)kind;
        cells[slot] = intern_bytes(&profile->naming.strings, text->data, text->size);
    }
    context.cells = intern_add(&profile->cells, cells, plan->slot_count);
    uint32_t number = number_of_context(&settling->contexts, &context);
    if (number == profile->contexts.count)
        vec_push(&profile->contexts, context);
    return number;
}

/* The data frame or the calling function that a key is about, or NO_ID. */
static uint32_t named_part(struct settling *settling, enum sample_part part, const uint32_t *words,
                           size_t length)
{
    if (part == PART_CALLER || part == PART_KERNEL_CALLER)
        return callers_find(&settling->callers, words + STACK_LEAF, length - STACK_LEAF,
                            part == PART_KERNEL_CALLER);
    if (part == PART_PARENT)
        return parents_find(&settling->parents, &settling->profile->naming, settling->plan->keying,
                            words + STACK_LEAF, length - STACK_LEAF);
    return part == PART_LOCK ? words[STACK_DATA] : NO_ID;
}

static void settle_stack(struct settling *settling, uint32_t *words, size_t length)
{
    const struct cell_plan *plan = settling->plan;
    uint32_t key[1 + MAX_SORT_KEYS] = {words[STACK_CONTEXT]};
    uint32_t slots = plan->events.items[settling->raw_contexts.items[key[0]].event].slots;
    for (size_t slot = 0; slot < plan->slot_count; slot++)
        key[1 + slot] =
            slots >> slot & 1 ? named_part(settling, plan->keys[slot]->part, words, length) : NO_ID;
    uint32_t seen = intern_add(&settling->seen, key, 1 + plan->slot_count);
    if (seen >= settling->context_of_seen.count)
        vec_push(&settling->context_of_seen, settle_context(settling, key[0], key + 1));
    words[STACK_CONTEXT] = settling->context_of_seen.items[seen];
}

void profile_settle_cells(struct profile *profile, struct session *session,
                          const struct cell_plan *plan)
{
    if (!plan->slot_count)
        return;
    struct settling settling = {.profile = profile,
                                .session = session,
                                .plan = plan,
                                .raw_cells = profile->cells,
                                .callers.profile = profile};
    profile->cells = (struct intern){0};
    VEC_EACH (context, &profile->contexts)
        vec_push(&settling.raw_contexts, *context);
    profile->contexts.count = 0;
    VEC_EACH (part, &profile->parts) {
        struct intern *table = &part->table;
        for (uint32_t id = 0; settling.raw_contexts.count && id < intern_count(table); id++)
            settle_stack(&settling, table->words.items + table->positions.items[id],
                         intern_length(table, id));
    }
    if (settling.speller)
        plan->keying->speller->destroy(settling.speller);
    intern_deinit(&settling.raw_cells);
    vec_deinit(&settling.raw_contexts);
    intern_deinit(&settling.contexts);
    intern_deinit(&settling.seen);
    vec_deinit(&settling.context_of_seen);
    callers_deinit(&settling.callers);
    parents_deinit(&settling.parents);
    decoded_fields_deinit(&settling.fields);
    buf_deinit(&settling.text);
}

uint32_t profile_adopt_cells(struct profile *profile, const struct profile *other, uint32_t cells)
{
    if (!intern_count(&other->cells))
        return 0;
    uint32_t own[MAX_SORT_KEYS] = {0}, count = intern_length(&other->cells, cells);
    for (size_t slot = 0; slot < count; slot++)
        own[slot] = intern_string(
            &profile->naming.strings,
            intern_text(&other->naming.strings, intern_key(&other->cells, cells)[slot]));
    return intern_add(&profile->cells, own, count);
}
