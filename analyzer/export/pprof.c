/*
 * Messages that follow each other are read as one, and so are gzip members. So each batch of
 * samples is packed and compressed by itself, in parallel.
 */
#include "analyzer/export/pprof.h"

#include <ctype.h>
#include <libdeflate.h>
#include <limits.h>

#include "analyzer/profile/stack_list.h"
#include "common/parallel.h"
#include "common/sort.h"
#include "common/text.h"
#include "pprof.pb-c.h"

enum { BATCH = 8192, BATCHES_PER_THREAD = 8, MAX_VARINT_BYTES = 10 };
/* Each file gets a range of made-up addresses, in which an address is an offset in the file. */
enum { MAPPING_BITS = 40 };

/* What a sample says beside its stack. The first words are in the order of `label_names`. */
struct tags {
    uint32_t host, process, thread, pid, tid, column;
};
static const char *const label_names[] = {"host", "process", "thread", "pid", "tid"};
enum {
    LABELS = ARRAY_SIZE(label_names),
    TEXT_LABELS = 3,
    TAG_WORDS = sizeof(struct tags) / sizeof(uint32_t)
};

struct line_number {
    uint32_t function, number; /* the first is 0 until it is needed */
};

struct exporter {
    const struct profile *profile;
    struct intern strings, functions, tags;
    struct buf text, tables;
    u32_vec column_of_event, tags_of_context, location_of_frame, mapping_of_object;
    VEC(struct line_number) lines; /* by our function */
    uint32_t columns, label_count, label_keys[LABELS], id_unit;
    struct stack_list list;
    size_t first_batch;
    struct buf *packed;
};

static void exporter_deinit(struct exporter *exporter)
{
    intern_deinit(&exporter->strings);
    intern_deinit(&exporter->functions);
    intern_deinit(&exporter->tags);
    buf_deinit(&exporter->text);
    buf_deinit(&exporter->tables);
    vec_deinit(&exporter->column_of_event);
    vec_deinit(&exporter->tags_of_context);
    vec_deinit(&exporter->location_of_frame);
    vec_deinit(&exporter->mapping_of_object);
    vec_deinit(&exporter->lines);
    stack_list_deinit(&exporter->list);
}

/* pprof prints names as they are, so they are made inert here. */
static uint32_t add_string(struct exporter *exporter, const char *name)
{
    exporter->text.size = 0;
    text_add_inert(&exporter->text, name, "");
    return intern_string(&exporter->strings, buf_string(&exporter->text));
}

static void pack(const Pprof__Profile *message, struct buf *out)
{
    out->size += pprof__profile__pack(
        message, (uint8_t *)buf_room(out, pprof__profile__get_packed_size(message)));
}

#define PACK_ONE(out, field, message)                 \
    do {                                              \
        __typeof__(message) only = (message);         \
        Pprof__Profile holder = PPROF__PROFILE__INIT; \
        holder.n_##field = 1;                         \
        holder.field = &only;                         \
        pack(&holder, (out));                         \
    } while (0)

static Pprof__ValueType value_type(struct exporter *exporter, const char *type, const char *unit)
{
    Pprof__ValueType result = PPROF__VALUE_TYPE__INIT;
    result.type = add_string(exporter, type);
    result.unit = add_string(exporter, unit);
    return result;
}

/* Profile servers can query only names of letters, digits and underscores. The caller frees it. */
static char *type_name_of(const struct event *event, struct intern *taken)
{
    char *name = must_strdup(event->name);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) || (unsigned char)*at > SCHAR_MAX)
            *at = '_';
    size_t length = strlen(name);
    for (uint32_t count = intern_count(taken), nth = 2; intern_string(taken, name) < count; nth++) {
        AUTO_FREE char *rejected = name;
        name = must_asprintf("%.*s_%u", (int)length, rejected, nth);
    }
    return name;
}

/* Two values for each event: its samples and its period. Pyroscope looks for "samples" and "cpu".
 */
static void add_description(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    Pprof__Profile message = PPROF__PROFILE__INIT;
    Pprof__ValueType period_type;
    AUTO(intern_deinit) struct intern taken = {0};
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        const struct weight *total = &profile->tally.events.items[i];
        vec_push(&exporter->column_of_event, exporter->columns);
        if (!total->samples && (profile->tally.all.samples || exporter->columns))
            continue;
        bool is_cpu_time =
            !exporter->columns && event_counts_time(event) && !event_is_interval(event);
        AUTO_FREE char *name = type_name_of(event, &taken);
        AUTO_FREE char *counted =
            exporter->columns ? must_asprintf("%s_samples", name) : must_strdup("samples");
        Pprof__ValueType samples = value_type(exporter, counted, "count");
        Pprof__ValueType period = value_type(exporter, is_cpu_time ? "cpu" : name,
                                             event_counts_time(event) ? "nanoseconds" : "count");
        PACK_ONE(&exporter->tables, sample_type, &samples);
        PACK_ONE(&exporter->tables, sample_type, &period);
        if (!exporter->columns) {
            period_type = period;
            message.period_type = &period_type;
            message.period = (int64_t)(total->period / max_u64(total->samples, 1));
            message.default_sample_type = period.type;
        }
        exporter->columns += 2;
    }
    message.time_nanos = (int64_t)profile->covered.wall_ns;
    message.duration_nanos = (int64_t)profile->covered.length_ns;
    pack(&message, &exporter->tables);
    VEC_EACH (warning, &profile->warnings)
        PACK_ONE(&exporter->tables, comment, (int64_t)add_string(exporter, warning->message));
}

static int compare_contexts(const void *a, const void *b, void *argument)
{
    const struct profile *profile = argument;
    const struct intern *strings = &profile->naming.strings;
    struct context left = context_of(profile, *(const uint32_t *)a),
                   right = context_of(profile, *(const uint32_t *)b);
    int order = strcmp(intern_text(strings, left.comm), intern_text(strings, right.comm));
    order = order ? order
                  : strcmp(intern_text(strings, left.process), intern_text(strings, right.process));
    left.comm = left.process = right.comm = right.process = 0;
    return order ? order : memcmp(&left, &right, sizeof(left));
}

/* The scan numbers contexts and frames as its threads meet them. The output must not depend on
 * that. */
static uint32_t *sorted_ids(uint32_t count, int (*compare)(const void *, const void *, void *),
                            const struct profile *profile)
{
    uint32_t *ids = must_calloc(count, sizeof(*ids));
    for (uint32_t id = 0; id < count; id++)
        ids[id] = id;
    qsort_r(ids, count, sizeof(*ids), compare, (void *)profile);
    return ids;
}

static void add_tags(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    AUTO_FREE uint32_t *ids =
        sorted_ids((uint32_t)profile->contexts.count, compare_contexts, profile);
    vec_extend(&exporter->tags_of_context, (uint32_t)profile->contexts.count);
    for (size_t i = 0; i < exporter->label_count; i++)
        exporter->label_keys[i] = add_string(exporter, label_names[i]);
    exporter->id_unit = add_string(exporter, "id"); /* without a unit, pprof drops a label of 0 */
    for (size_t i = 0; i < exporter->tags_of_context.count; i++) {
        struct context context = context_of(profile, ids[i]);
        const struct intern *strings = &profile->naming.strings;
        struct tags tags = {.pid = (uint32_t)context.pid,
                            .tid = (uint32_t)context.tid,
                            .column = exporter->column_of_event.items[context.event]};
        tags.host =
            add_string(exporter, intern_text(strings, profile->inputs.items[context.input].host));
        tags.thread = add_string(exporter, intern_text(strings, context.comm));
        tags.process = add_string(exporter, intern_text(strings, context.process));
        exporter->tags_of_context.items[ids[i]] =
            intern_bytes(&exporter->tags, &tags, sizeof(tags));
    }
}

/* pprof takes the first mapping for the program, so the busiest file comes first. */
static void add_mappings(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    const struct objects *objects = &profile->objects;
    AUTO(keyed_vec_deinit) keyed_vec order = {0};
    vec_extend(&exporter->mapping_of_object, objects->count);
    VEC_EACH (function, &profile->naming.functions)
        exporter->mapping_of_object.items[function->object] = 1;
    for (size_t id = 0; id < objects->count; id++) {
        bool is_program =
            objects->items[id].key.kind == OBJECT_FILE && !strstr(objects->items[id].name, ".so");
        uint64_t samples =
            id < profile->tally.objects.count ? profile->tally.objects.items[id].samples : 0;
        if (exporter->mapping_of_object.items[id])
            vec_push(&order, (struct keyed){is_program ? ~(samples + 1) : UINT64_MAX, id});
    }
    vec_sort_by_key(&order);
    for (uint32_t i = 0; i < order.count; i++) {
        const struct object *object = &objects->items[order.items[i].value];
        const struct build_id *id = object->key.kind == OBJECT_KERNEL && profile->inputs.count == 1
                                        ? &profile->inputs.items[0].features.kernel_build_id
                                        : &object->key.identity.build_id;
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = exporter->mapping_of_object.items[order.items[i].value] = i + 1;
        mapping.memory_start = mapping.id << MAPPING_BITS;
        mapping.memory_limit = (mapping.id + 1) << MAPPING_BITS;
        mapping.filename = add_string(exporter, object->path);
        mapping.build_id = add_string(exporter, build_id_hex(id).text);
        mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers =
            mapping.has_inline_frames = true;
        PACK_ONE(&exporter->tables, mapping, &mapping);
    }
}

static struct line_number line_of(struct exporter *exporter, uint32_t id)
{
    struct line_number *line = &exporter->lines.items[id];
    if (line->function)
        return *line;
    const struct naming *naming = &exporter->profile->naming;
    const struct function *own = &naming->functions.items[id];
    const char *path = file_of_function(naming, own);
    line->number = own->line.number;
    uint32_t key[3], known = intern_count(&exporter->functions);
    key[0] = add_string(exporter, name_of_function(naming, own));
    key[1] = add_string(exporter, path ? path : "");
    key[2] = own->line.function_start;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = line->function = intern_add(&exporter->functions, key, ARRAY_SIZE(key)) + 1;
    function.name = key[0];
    function.filename = key[1];
    function.start_line = key[2]; /* Go's compiler finds a call by its distance from this */
    if (function.id > known)
        PACK_ONE(&exporter->tables, function, &function);
    return *line;
}

static void add_location(struct exporter *exporter, uint32_t frame, uint64_t id, uint64_t offset)
{
    const struct naming *naming = &exporter->profile->naming;
    const struct frame_name *name = &naming->frames[frame];
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id =
        exporter->mapping_of_object.items[function_of_frame(naming, frame)->object];
    location.address =
        location.mapping_id << MAPPING_BITS | (offset & ((UINT64_C(1) << MAPPING_BITS) - 1));
    location.n_line = (size_t)name->inlined_count + 1;
    AUTO_FREE Pprof__Line *lines = must_calloc(location.n_line, sizeof(*lines));
    AUTO_FREE Pprof__Line **pointers = location.line =
        must_calloc(location.n_line, sizeof(Pprof__Line *));
    for (size_t i = 0; i < location.n_line; i++) {
        struct line_number line =
            line_of(exporter, nth_function_of_frame(naming, frame, (uint32_t)i));
        pprof__line__init(pointers[i] = &lines[i]);
        lines[i].function_id = line.function;
        lines[i].line = line.number;
    }
    PACK_ONE(&exporter->tables, location, &location);
}

/* A JIT frame's offset tells only which code the scan's threads had loaded first. */
static uint64_t stable_offset(const struct profile *profile, uint32_t id)
{
    struct frame frame = frame_of(&profile->frames, id);
    return frame.object == OBJECT_JIT ? profile->naming.frames[id].offset : frame.offset;
}

static int compare_frames(const void *a, const void *b, void *argument)
{
    const struct profile *profile = argument;
    const struct naming *naming = &profile->naming;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    const struct function *first = function_of_frame(naming, left),
                          *second = function_of_frame(naming, right);
    int order = compare_u64(first->object, second->object);
    order =
        order ? order : compare_u64(stable_offset(profile, left), stable_offset(profile, right));
    order =
        order ? order : strcmp(name_of_function(naming, first), name_of_function(naming, second));
    order = order ? order
                  : compare_u64(naming->frames[left].inlined_count,
                                naming->frames[right].inlined_count);
    return order ? order
                 : strcmp(intern_text(&naming->strings, first->srcline),
                          intern_text(&naming->strings, second->srcline));
}

static void add_locations(struct exporter *exporter)
{
    const struct frames *frames = &exporter->profile->frames;
    AUTO_FREE uint32_t *ids = sorted_ids(frames_count(frames), compare_frames, exporter->profile);
    vec_extend(&exporter->location_of_frame, frames_count(frames));
    vec_extend(&exporter->lines, exporter->profile->naming.functions.count);
    for (uint32_t i = 0, location = 0; i < frames_count(frames); i++) {
        if (!i || compare_frames(&ids[i - 1], &ids[i], (void *)exporter->profile))
            add_location(exporter, ids[i], ++location, stable_offset(exporter->profile, ids[i]));
        exporter->location_of_frame.items[ids[i]] = location;
    }
}

static void rewrite_stack(const void *argument, const uint32_t *words, size_t length, u32_vec *keys)
{
    const struct exporter *exporter = argument;
    vec_push(keys, exporter->tags_of_context.items[words[STACK_CONTEXT]]);
    for (size_t i = length; i-- > STACK_LEAF;)
        vec_push(keys, exporter->location_of_frame.items[words[i]]);
}

static void pack_labels(const struct exporter *exporter, const uint32_t *tags, struct buf *out)
{
    Pprof__Label label[LABELS], *pointers[LABELS];
    for (size_t i = 0; i < LABELS; i++) {
        pprof__label__init(pointers[i] = &label[i]);
        label[i].key = exporter->label_keys[i];
        *(i < TEXT_LABELS ? &label[i].str : &label[i].num) = (int32_t)tags[i];
        label[i].num_unit = i < TEXT_LABELS ? 0 : exporter->id_unit;
    }
    const Pprof__SampleLabels labels = {PROTOBUF_C_MESSAGE_INIT(&pprof__sample_labels__descriptor),
                                        exporter->label_count, pointers};
    out->size = 0;
    out->size = pprof__sample_labels__pack(
        &labels, (uint8_t *)buf_room(out, pprof__sample_labels__get_packed_size(&labels)));
}

/* Samples with the same labels are neighbours, so those are packed once. */
static void pack_samples(const struct exporter *exporter, const struct listed_stack *stacks,
                         size_t count, struct buf *out)
{
    AUTO(u64_vec_deinit) u64_vec locations = {0};
    AUTO_FREE int64_t *values = must_calloc(exporter->columns, sizeof(*values));
    AUTO_FREE ProtobufCBinaryData *samples = must_calloc(count, sizeof(*samples));
    AUTO(buf_deinit) struct buf labels = {0}, bytes = {0};
    for (size_t n = 0; n < count; n++) {
        const uint32_t *tags = intern_key(&exporter->tags, stacks[n].keys[0]);
        if (!n || stacks[n].keys[0] != stacks[n - 1].keys[0])
            pack_labels(exporter, tags, &labels);
        locations.count = 0;
        for (uint32_t i = stacks[n].length; --i;)
            vec_push(&locations, stacks[n].keys[i]);
        int64_t *own = values + tags[TAG_WORDS - 1];
        own[0] = (int64_t)stacks[n].weight.samples;
        own[1] = (int64_t)stacks[n].weight.period;
        const Pprof__Sample sample = {PROTOBUF_C_MESSAGE_INIT(&pprof__sample__descriptor),
                                      locations.count, locations.items, exporter->columns, values};
        size_t size = pprof__sample__pack(
            &sample, (uint8_t *)buf_room(&bytes, MAX_VARINT_BYTES *
                                                     (locations.count + exporter->columns + 4)));
        bytes.size += size;
        buf_add(&bytes, labels.data, labels.size);
        samples[n].len = size + labels.size;
        own[0] = own[1] = 0;
    }
    for (size_t n = 0, at = 0; n < count; at += samples[n++].len)
        samples[n].data = (uint8_t *)bytes.data + at;
    Pprof__Profile message = PPROF__PROFILE__INIT;
    message.n_sample = count;
    message.sample = samples;
    pack(&message, out);
}

static void add_gzipped(struct buf *out, const struct buf *bytes)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    if (!compressor)
        out_of_memory();
    size_t room = libdeflate_gzip_compress_bound(compressor, bytes->size);
    out->size +=
        libdeflate_gzip_compress(compressor, bytes->data, bytes->size, buf_room(out, room), room);
    libdeflate_free_compressor(compressor);
}

/* The first batch is the tables. */
static struct error *pack_batch(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct exporter *exporter = argument;
    size_t batch = exporter->first_batch + index;
    AUTO(buf_deinit) struct buf samples = {0};
    if (batch)
        pack_samples(exporter, exporter->list.stacks.items + (batch - 1) * BATCH,
                     min_u64(BATCH, exporter->list.stacks.count - (batch - 1) * BATCH), &samples);
    add_gzipped(&exporter->packed[index], batch ? &samples : &exporter->tables);
    return NULL;
}

struct error *pprof_export(const struct profile *profile, bool with_ids,
                           struct destination *destination)
{
    AUTO(exporter_deinit)
    struct exporter exporter = {.profile = profile, .label_count = with_ids ? LABELS : TEXT_LABELS};
    add_string(&exporter, "");
    add_description(&exporter);
    add_tags(&exporter);
    add_mappings(&exporter);
    add_locations(&exporter);
    for (uint32_t id = 0; id < intern_count(&exporter.strings); id++)
        PACK_ONE(&exporter.tables, string_table, (char *)intern_text(&exporter.strings, id));
    stack_list_build(&exporter.list, profile,
                     &(struct stack_list_request){
                         .rewrite = rewrite_stack, .context = &exporter, .stays_distinct = true});

    size_t batches = 1 + (exporter.list.stacks.count + BATCH - 1) / BATCH,
           most = profile->threads * BATCHES_PER_THREAD;
    AUTO_FREE struct buf *packed = exporter.packed = must_calloc(most, sizeof(*packed));
    struct error *error = NULL;
    for (; !error && exporter.first_batch < batches; exporter.first_batch += most) {
        size_t count = min_u64(most, batches - exporter.first_batch);
        error = parallel_run(profile->threads, count, pack_batch, &exporter);
        for (size_t i = 0; i < count; i++) {
            error = error ? error : destination_write(destination, packed[i].data, packed[i].size);
            buf_deinit(&packed[i]);
        }
    }
    return error;
}
