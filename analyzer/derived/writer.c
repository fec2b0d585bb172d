#include "analyzer/derived/writer.h"

#include "analyzer/derived/sources.h"
#include "format/synthesize.h"

#define PENDING_BYTES (256 * KIB)
/* No kernel has code here. The states lie above it, and other leaves below. */
#define FIRST_STATE_ADDRESS UINT64_C(0xffffffffffffe000)

enum { LEAF_BYTES = 16, MAX_LEAVES = 100000, MAX_INTERVAL_FIELDS = 6, LONGEST_TEXT = 255 };

static const struct {
    const char *name, *leaf;
} states[THREAD_STATES] = {
    [STATE_BLOCKED] = {"blocked", "[blocked]"},
    [STATE_PREEMPTED] = {"preempted", "[preempted]"},
    [STATE_BEGUN_EARLIER] = {"already waiting", "[already waiting]"},
    [STATE_RUNNABLE] = {"runnable", "[runnable]"},
    [STATE_RUNNING] = {"running", "[running]"},
    [STATE_LOST] = {"lost", "[lost]"},
};

struct field_spec {
    const char *name;
    size_t offset; /* in a struct interval */
    bool is_text;
};

#define TEXT(name, member)                            \
    {                                                 \
        name, offsetof(struct interval, member), true \
    }
#define NUMBER(name, member)                           \
    {                                                  \
        name, offsetof(struct interval, member), false \
    }
#define WAKER TEXT("waker", waker), NUMBER("waker_tid", waker_tid), NUMBER("guessed", is_guess)

static const struct {
    const char *name;
    bool has_address;
    struct field_spec fields[MAX_INTERVAL_FIELDS + 1];
} kinds[INTERVAL_KINDS] = {
    [INTERVAL_OFF_CPU] = {OFF_CPU_EVENT,
                          true,
                          {TEXT("state", state_name), TEXT("syscall", syscall), WAKER,
                           TEXT("cut", cut)}},
    [INTERVAL_RUNNABLE] = {"runnable", false, {TEXT("state", state_name), WAKER}},
    [INTERVAL_WALL] = {"wall", true, {TEXT("state", state_name), TEXT("syscall", syscall), WAKER}},
    [INTERVAL_PATH] = {CRITICAL_PATH_EVENT,
                       true,
                       {TEXT("state", state_name), TEXT("syscall", syscall), WAKER}},
    [INTERVAL_SYSCALL] = {"syscall",
                          true,
                          {TEXT("syscall", syscall), TEXT("errno", error), NUMBER("ret", result),
                           TEXT("cut", cut)}},
    [INTERVAL_LOCK] = {KERNEL_LOCK_EVENT, true, {TEXT("type", type)}},
    [INTERVAL_BLOCK_IO] = {"block-io",
                           false,
                           {TEXT("device", device), TEXT("operation", operation),
                            NUMBER("bytes", bytes), TEXT("errno", error)}},
};

const char *thread_state_name(enum thread_state state)
{
    return states[state].name;
}

bool is_thread_state(const char *function_name)
{
    for (size_t i = 0; *function_name == '[' && i < THREAD_STATES; i++)
        if (!strcmp(function_name, states[i].leaf))
            return true;
    return false;
}

const char *interval_event_name(enum interval_kind kind)
{
    return kinds[kind].name;
}

uint64_t leaf_of_state(enum thread_state state)
{
    return FIRST_STATE_ADDRESS + (uint64_t)LEAF_BYTES * state;
}

enum thread_state state_of_leaf(uint64_t address)
{
    return (enum thread_state)min_u64((address - FIRST_STATE_ADDRESS) / LEAF_BYTES, THREAD_STATES);
}

static void add_symbol(struct recording *recording, uint64_t address, const char *name)
{
    vec_push(&recording->derived_names, must_strdup(name));
    vec_push(&recording->derived_symbols,
             (struct ksymbol_record){address, LEAF_BYTES, PERF_RECORD_KSYMBOL_TYPE_OOL, 0,
                                     *vec_last(&recording->derived_names)});
}

void writer_add_states(struct writer *writer, size_t count)
{
    for (enum thread_state state = 0; state < count; state++)
        add_symbol(writer->recording, leaf_of_state(state), states[state].leaf);
}

uint64_t writer_add_leaf(struct writer *writer, const char *name)
{
    uint32_t count = intern_count(&writer->leaves), number = intern_string(&writer->leaves, name);
    uint64_t address = FIRST_STATE_ADDRESS - (uint64_t)LEAF_BYTES * (number + 1);
    if (number == count && number < MAX_LEAVES)
        add_symbol(writer->recording, address, name);
    return number < MAX_LEAVES ? address : 0;
}

static uint16_t free_format_id(const struct writer *writer)
{
    uint16_t id = UINT16_MAX;
    VEC_EACH (derived, &writer->streams)
        id = derived->format_id && derived->format_id < id ? derived->format_id : id;
    for (;;) {
        AUTO_FREE char *taken = tracing_name_of(&writer->recording->tracing, --id);
        if (!taken || id == 1)
            return id;
    }
}

static void add_format(struct tracing *tracing, enum interval_kind kind, uint16_t id)
{
    struct buf text = {0};
    AUTO(buf_deinit) struct buf pattern = {0}, arguments = {0};
    buf_printf(&text,
               "name: interval_%d\nID: %d\nformat:\n"
               "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
               "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
               "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
               "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
               id, id);
    int offset = PAYLOAD_HEADER_BYTES;
    for (const struct field_spec *field = kinds[kind].fields; field->name; field++) {
        int size = field->is_text ? sizeof(uint32_t) : sizeof(int64_t);
        buf_printf(&text, "\tfield:%s %s;\toffset:%d;\tsize:%d;\tsigned:%d;\n",
                   field->is_text ? "__data_loc char[]" : "s64", field->name, offset, size,
                   !field->is_text);
        buf_printf(&pattern, "%s%s=%s", pattern.size ? " " : "", field->name,
                   field->is_text ? "%s" : "%lld");
        buf_printf(&arguments, field->is_text ? ", __get_str(%s)" : ", REC->%s", field->name);
        offset += size;
    }
    buf_printf(&text, "\nprint fmt: \"%s\"%s\n", buf_string(&pattern), buf_string(&arguments));
    buf_string(&text);
    if (!tracing->formats.count) {
        tracing->is_big_endian = HOST_IS_BIG_ENDIAN;
        tracing->long_bytes = sizeof(long);
    }
    vec_push(&tracing->formats, (struct tracepoint_format){must_strdup("dotperf"), text});
}

static uint32_t append_event(struct recording *recording, struct event event)
{
    event.leader = recording->events.count;
    vec_push(&recording->events, event);
    recording->layouts =
        must_reallocarray(recording->layouts, recording->events.count, sizeof(*recording->layouts));
    recording->layouts[event.leader] = record_layout_of(&event.attr, false);
    return (uint32_t)event.leader;
}

static void make_interval(struct writer *writer, uint32_t event, enum interval_kind kind)
{
    struct recording *recording = writer->recording;
    struct perf_event_attr *attr = &recording->events.items[event].attr;
    uint16_t id = free_format_id(writer);
    add_format(&recording->tracing, kind, id);
    attr->config = attr->type == PERF_TYPE_TRACEPOINT ? id : attr->config;
    attr->config1 = INTERVAL_MARK;
    attr->config2 = id;
    attr->sample_type = (attr->sample_type & ENCODABLE_SAMPLE_TYPE) | COMMON_SAMPLE_TYPE |
                        PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW |
                        (kinds[kind].has_address ? PERF_SAMPLE_ADDR : 0);
    /* One stream holds the samples of all CPUs. */
    struct perf_event_attr written = *attr;
    written.sample_type |= PERF_SAMPLE_CPU;
    recording->layouts[event] = record_layout_of(&written, false);
    vec_extend(&writer->streams, event + 1);
    writer->streams.items[event].format_id = id;
}

uint32_t writer_add_event(struct writer *writer, enum interval_kind kind, const char *name,
                          uint32_t model)
{
    const struct perf_event_attr *like = &writer->recording->events.items[model].attr;
    const struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
                                         .size = sizeof(attr),
                                         .sample_period = 1,
                                         .sample_type =
                                             like->sample_type & ~(uint64_t)PERF_SAMPLE_ADDR,
                                         .sample_id_all = 1,
                                         .use_clockid = like->use_clockid,
                                         .clockid = like->clockid,
                                         .exclude_kernel = like->exclude_kernel,
                                         .exclude_callchain_user = like->exclude_callchain_user,
                                         .sample_regs_user = like->sample_regs_user,
                                         .sample_stack_user = like->sample_stack_user};
    uint32_t event =
        append_event(writer->recording, (struct event){.name = must_strdup(name), .attr = attr});
    make_interval(writer, event, kind);
    return event;
}

void writer_replace_switches(struct writer *writer)
{
    struct recording *recording = writer->recording;
    uint32_t event = (uint32_t)recording->events.count - 1;
    uint32_t moved = append_event(recording, (struct event){
                                                 .name = must_strdup(SWITCH_STACKS_EVENT),
                                                 .source_of = must_strdup(SOURCE_SCHED),
                                                 .attr = recording->events.items[event].attr,
                                             });
    const struct map64 *ids = &recording->event_by_id;
    for (size_t i = 0; ids->slots && i <= ids->mask; i++)
        if (ids->slots[i].value_plus_one == event + 1)
            ids->slots[i].value_plus_one = moved + 1;
    make_interval(writer, event, INTERVAL_OFF_CPU);
}

static struct cursor encode_fields(struct buf *out, uint16_t id, const struct interval *interval)
{
    const struct field_spec *fields = kinds[interval->kind].fields;
    out->size = 0;
    char *payload = buf_room(out, PAYLOAD_HEADER_BYTES + MAX_INTERVAL_FIELDS * (9 + LONGEST_TEXT));
    size_t at = PAYLOAD_HEADER_BYTES, end = at;
    for (const struct field_spec *field = fields; field->name; field++)
        end += field->is_text ? sizeof(uint32_t) : sizeof(int64_t);
    memset(payload, 0, PAYLOAD_HEADER_BYTES);
    memcpy(payload, &id, sizeof(id));
    memcpy(payload + PAYLOAD_PID, &interval->origin.tid, sizeof(interval->origin.tid));
    for (const struct field_spec *field = fields; field->name; field++) {
        const void *member = (const char *)interval + field->offset;
        if (!field->is_text) {
            memcpy(payload + at, member, sizeof(int64_t));
            at += sizeof(int64_t);
            continue;
        }
        const char *text = *(const char *const *)member;
        size_t start = end;
        while (text && *text && end - start < LONGEST_TEXT)
            payload[end++] = *text++;
        payload[end++] = '\0';
        uint32_t location = (uint32_t)((end - start) << 16 | start);
        memcpy(payload + at, &location, sizeof(location));
        at += sizeof(location);
    }
    return cursor_over(payload, end, false);
}

static void flush(struct writer *writer, struct derived_stream *derived)
{
    struct stream *stream = &derived->stream;
    struct span span = {stream->blob.size_bytes, stream->blob.size_bytes + derived->pending.size};
    if (derived->pending.size && !writer->error) {
        vec_push(&stream->chunks, span);
        writer->error = spool_append(&writer->recording->spool, derived->pending.data,
                                     derived->pending.size, &stream->blob);
    }
    derived->pending.size = 0;
}

static void add_leaf(struct buf *chain, uint64_t leaf, struct sample *sample)
{
    sample->cpu_mode = PERF_RECORD_MISC_KERNEL;
    sample->ip = leaf;
    chain->size = 0;
    put_u64(chain, PERF_CONTEXT_KERNEL);
    put_u64(chain, leaf);
    buf_add(chain, sample->callchain, sample->callchain_length * sizeof(uint64_t));
    sample->callchain = (const uint8_t *)chain->data;
    sample->callchain_length += 2;
}

void writer_emit(struct writer *writer, uint32_t event, const struct interval *interval,
                 uint64_t leaf, const struct sample *stack)
{
    const struct record_layout *layout = &writer->recording->layouts[event];
    struct derived_stream *derived = &writer->streams.items[event];
    struct sample sample = stack ? *stack : (struct sample){0};
    if (!sample.user_abi || sample.user_register_mask != layout->user_register_mask)
        sample_drop_dump(&sample);
    if (leaf)
        add_leaf(&writer->chain, leaf, &sample);
    sample.origin = interval->origin;
    sample.period = interval->duration_ns;
    sample.data_address = interval->address;
    sample.payload = encode_fields(&writer->payload, derived->format_id, interval);
    sample_encode(&derived->pending, layout->sample_type, 0, &sample);
    if (derived->pending.size >= PENDING_BYTES)
        flush(writer, derived);
}

struct error *writer_finish(struct writer *writer)
{
    struct recording *recording = writer->recording;
    for (uint32_t event = 0; event < writer->streams.count; event++) {
        struct stream *stream = &writer->streams.items[event].stream;
        flush(writer, &writer->streams.items[event]);
        if (!stream->chunks.count || writer->error)
            continue;
        stream->kind = STREAM_SAMPLES;
        stream->label = must_asprintf("the intervals of %s", recording->events.items[event].name);
        stream->cpu = -1;
        stream->is_derived = stream->is_verified = true;
        stream->derived_event = event;
        vec_push(&recording->streams, *stream);
        *stream = (struct stream){0};
    }
    struct error *error = writer->error;
    writer->error = NULL;
    return error;
}

void writer_deinit(struct writer *writer)
{
    VEC_EACH (derived, &writer->streams) {
        buf_deinit(&derived->pending);
        stream_deinit(&derived->stream);
    }
    vec_deinit(&writer->streams);
    intern_deinit(&writer->leaves);
    buf_deinit(&writer->chain);
    buf_deinit(&writer->payload);
    error_free(writer->error);
}
