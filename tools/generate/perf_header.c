#include "tools/generate/perf_header.h"

#include "format/perf_data.h"
#include "format/synthesize.h"

/* A size that every perf since 4.1 knows. */
enum { ATTR_BYTES = PERF_ATTR_SIZE_VER5 };

void describe_perf_data(const struct features *features, struct perf_event_attr attr,
                        uint64_t streams, uint64_t data_bytes, struct buf *head, struct buf *tail)
{
    struct perf_file_header header = {.magic = PERF_MAGIC,
                                      .size = sizeof(header),
                                      .attr_entry_bytes = ATTR_BYTES + sizeof(struct perf_section)};
    const struct perf_section ids = {sizeof(header), streams * sizeof(uint64_t)};
    header.attrs = (struct perf_section){ids.offset + ids.size, header.attr_entry_bytes};
    header.data = (struct perf_section){header.attrs.offset + header.attrs.size, data_bytes};

    AUTO(buf_deinit) struct buf contents = {0};
    struct perf_section sections[FEATURE_CLOCK];
    size_t count = 0;
    for (enum perf_feature feature = FEATURE_HOSTNAME; feature <= FEATURE_CLOCK; feature++) {
        size_t start = contents.size;
        if (perf_feature_format(feature, features, &(string_vec){0}, &contents)) {
            header.features[0] |= UINT64_C(1) << feature;
            sections[count++] = (struct perf_section){start, contents.size - start};
        }
    }
    for (size_t i = 0; i < count; i++)
        sections[i].offset += header.data.offset + header.data.size + count * sizeof(*sections);
    buf_add(tail, sections, count * sizeof(*sections));
    buf_add(tail, contents.data, contents.size);

    attr.size = ATTR_BYTES;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.build_id = 1;
    buf_add(head, &header, sizeof(header));
    for (uint64_t i = 0; i < streams; i++)
        put_u64(head, id_of_stream(i));
    buf_add(head, &attr, ATTR_BYTES);
    buf_add(head, &ids, sizeof(ids));
}
