#include "analyzer/export/perf_export.h"

#include "format/perf_data.h"
#include "format/synthesize.h"

#include <limits.h>

/* The largest that perf 6.1 knows. */
enum { ATTR_BYTES = 128, UPDATE_NAME = 2 };

void perf_description_init(struct perf_description *description, const struct session *session)
{
    const struct recording *recording = &session->recording;
    *description = (struct perf_description){.session = session};
    uint64_t common = COMMON_SAMPLE_TYPE | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD;
    if (!recording->traits.lacks_cpu_streams || recording_has_field(recording, PERF_SAMPLE_CPU))
        common |= PERF_SAMPLE_CPU;
    VEC_EACH (event, &recording->events) {
        struct perf_event_attr attr = event->attr;
        attr.size = ATTR_BYTES;
        attr.sample_type =
            (attr.sample_type & (ENCODABLE_SAMPLE_TYPE | PROCESSOR_SAMPLE_TYPE)) | common;
        attr.read_format = PERF_FORMAT_ID;
        attr.branch_sample_type &= ENCODABLE_BRANCH_TYPE;
        attr.sample_regs_intr = 0;
        attr.sample_id_all = 1;
        if (event_is_interval(event) && attr.type != PERF_TYPE_TRACEPOINT) {
            attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_RAW | PERF_SAMPLE_ADDR);
            attr.config1 = attr.config2 = 0;
        }
        uint32_t number = (uint32_t)description->attrs.count;
        if (!number || !event->is_hidden || filter_passes_event(&session->filter, number)) {
            vec_push(&description->events, number);
            description->has_tracepoints |= attr.type == PERF_TYPE_TRACEPOINT;
        }
        if (event == recording->events.items) {
            attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.ksymbol =
                attr.build_id = 1;
            attr.mmap_data =
                recording_has_field(recording, PERF_SAMPLE_ADDR | PERF_SAMPLE_STACK_USER);
            attr.cgroup = recording_has_field(recording, PERF_SAMPLE_CGROUP);
            attr.context_switch = recording->features.has_switch_events;
        }
        vec_push(&description->attrs, attr);
    }
}

static void put_attr(struct buf *out, const struct perf_event_attr *attr)
{
    size_t size = min_u64(sizeof(*attr), ATTR_BYTES);
    buf_add(out, attr, size);
    buf_fill(out, '\0', ATTR_BYTES - size);
}

/* The table has one id for a path, so a path that was several files is left to its maps' own ids.
 */
static void put_build_ids(const struct session *session, struct buf *out)
{
    const struct build_id *kernel = &session->recording.features.kernel_build_id;
    if (kernel->size)
        perf_put_build_id(
            out, &(struct perf_build_id){KERNEL_MAP_NAME, *kernel, PERF_RECORD_MISC_KERNEL});
    AUTO(intern_deinit) struct intern paths = {0};
    AUTO(u32_vec_deinit) u32_vec uses = {0};
    VEC_EACH (object, &session->machine.objects) {
        uint32_t path = intern_string(&paths, object->path);
        vec_extend(&uses, path + 1);
        uses.items[path]++;
    }
    VEC_EACH (object, &session->machine.objects)
        if (object->key.kind == OBJECT_FILE && object->key.identity.build_id.size &&
            strlen(object->path) < PATH_MAX && uses.count &&
            uses.items[intern_string(&paths, object->path)] == 1)
            perf_put_build_id(out,
                              &(struct perf_build_id){object->path, object->key.identity.build_id,
                                                      PERF_RECORD_MISC_USER});
}

static void put_event_names(const struct perf_description *description, struct buf *out)
{
    put_u32(out, (uint32_t)description->events.count);
    put_u32(out, ATTR_BYTES);
    VEC_EACH (event, &description->events) {
        size_t i = *event;
        put_attr(out, &description->attrs.items[i]);
        put_u32(out, 1);
        perf_put_string(out, description->session->recording.events.items[i].name);
        put_u64(out, i + 1);
    }
}

/* Appends nothing for a feature that we do not have. */
static void put_feature(const struct perf_description *description, enum perf_feature feature,
                        struct buf *out)
{
    const struct recording *recording = &description->session->recording;
    if (feature == FEATURE_TRACING_DATA && recording->tracing.formats.count &&
        description->has_tracepoints)
        tracing_format(&recording->tracing, out);
    else if (feature == FEATURE_BUILD_IDS)
        put_build_ids(description->session, out);
    else if (feature == FEATURE_EVENT_NAMES)
        put_event_names(description, out);
    else
        perf_feature_format(feature, &recording->features, &recording->command_line, out);
}

static void put_feature_record(enum perf_feature feature, struct buf *section, struct buf *out)
{
    buf_fill(section, '\0', -section->size % 8);
    if (feature == FEATURE_TRACING_DATA) {
        size_t start = record_begin(out, RECORD_TRACING_DATA, 0);
        put_u32(out, (uint32_t)section->size);
        put_u32(out, 0);
        record_end(out, start);
        buf_add(out, section->data, section->size);
    } else if (feature == FEATURE_BUILD_IDS) { /* its entries are records already */
        buf_add(out, section->data, section->size);
    } else if (section->size + 16 <= MAX_RECORD_BYTES) {
        size_t start = record_begin(out, RECORD_FEATURE, 0);
        put_u64(out, feature);
        buf_add(out, section->data, section->size);
        record_end(out, start);
    }
}

void perf_describe_pipe(const struct perf_description *description, struct buf *out)
{
    put_u64(out, PERF_MAGIC);
    put_u64(out, PERF_PIPE_HEADER_BYTES);
    VEC_EACH (event, &description->events) {
        size_t i = *event;
        size_t start = record_begin(out, RECORD_ATTR, 0);
        put_attr(out, &description->attrs.items[i]);
        put_u64(out, i + 1);
        record_end(out, start);
        start = record_begin(out, RECORD_EVENT_UPDATE, 0);
        put_u64(out, UPDATE_NAME);
        put_u64(out, i + 1);
        put_string(out, description->session->recording.events.items[i].name);
        record_end(out, start);
    }
    for (enum perf_feature feature = FEATURE_TRACING_DATA; feature <= FEATURE_CLOCK; feature++) {
        AUTO(buf_deinit) struct buf section = {0};
        put_feature(description, feature, &section);
        if (section.size)
            put_feature_record(feature, &section, out);
    }
}

void perf_describe_file(const struct perf_description *description, uint64_t data_bytes,
                        struct buf *head, struct buf *tail)
{
    size_t count = description->events.count;
    struct perf_file_header header = {.magic = PERF_MAGIC,
                                      .size = sizeof(header),
                                      .attr_entry_bytes = ATTR_BYTES + sizeof(struct perf_section)};
    header.attrs = (struct perf_section){sizeof(header) + count * sizeof(uint64_t),
                                         count * header.attr_entry_bytes};
    header.data = (struct perf_section){header.attrs.offset + header.attrs.size, data_bytes};
    AUTO(buf_deinit) struct buf contents = {0};
    struct perf_section sections[FEATURE_CLOCK];
    size_t section_count = 0;
    for (enum perf_feature feature = FEATURE_TRACING_DATA; feature <= FEATURE_CLOCK; feature++) {
        size_t start = contents.size;
        put_feature(description, feature, &contents);
        if (contents.size > start) {
            header.features[0] |= UINT64_C(1) << feature;
            sections[section_count++] = (struct perf_section){start, contents.size - start};
        }
    }
    for (size_t i = 0; i < section_count; i++) {
        put_u64(tail, header.data.offset + data_bytes + section_count * sizeof(*sections) +
                          sections[i].offset);
        put_u64(tail, sections[i].size);
    }
    buf_add(tail, contents.data, contents.size);
    buf_add(head, &header, sizeof(header));
    for (size_t i = 0; i < count; i++)
        put_u64(head, description->events.items[i] + 1);
    for (size_t i = 0; i < count; i++) {
        put_attr(head, &description->attrs.items[description->events.items[i]]);
        put_u64(head, sizeof(header) + i * sizeof(uint64_t));
        put_u64(head, sizeof(uint64_t));
    }
}

void perf_description_deinit(struct perf_description *description)
{
    vec_deinit(&description->attrs);
    vec_deinit(&description->events);
}
