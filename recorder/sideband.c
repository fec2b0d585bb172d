#include "recorder/sideband.h"

#include "common/file.h"
#include "format/layout.h"

enum { CHUNK_BYTES = MAX_RECORD_BYTES + 1 };

void sideband_read_bytes(struct sideband_reader *reader, const void *bytes, size_t size,
                         uint64_t *offset)
{
    const struct record_layout layout = record_layout_of(
        &(struct perf_event_attr){.sample_type = COMMON_SAMPLE_TYPE, .sample_id_all = 1}, false);
    struct cursor rest = cursor_over(bytes, size, false);
    for (struct record record; cursor_record(&rest, &record); *offset += record.size) {
        struct side_record side;
        bool is_malformed;
        reader->has_seen_loss |= record.type == PERF_RECORD_LOST;
        if ((record.type == PERF_RECORD_MMAP2 || !reader->wants_only_maps) &&
            side_record_decode(&layout, record, reader->trusts_build_ids, &side, &is_malformed) &&
            !reader->visit(reader->context, &side, *offset, record.size))
            return;
    }
}

/* From `file`, or else from `fd`. A record that is caught half written is read again next time. */
static void follow(struct sideband_reader *reader, struct sink_file *file, int fd, uint64_t *offset,
                   uint64_t end)
{
    _Alignas(uint64_t) uint8_t bytes[CHUNK_BYTES];
    for (bool has_more = true; has_more;) {
        uint64_t start = *offset;
        size_t most_bytes = min_u64(sizeof(bytes), end - start);
        int64_t got = file ? (int64_t)file->sink->operations->read(file, bytes, most_bytes, start)
                           : read_fully_at(fd, bytes, most_bytes, start);
        sideband_read_bytes(reader, bytes, got > 0 ? (size_t)got : 0, offset);
        has_more = got == sizeof(bytes) && *offset > start;
    }
}

void sideband_read_fd(struct sideband_reader *reader, int fd, uint64_t *offset, uint64_t end)
{
    follow(reader, NULL, fd, offset, end);
}

void sideband_read_sink(struct sideband_reader *reader, struct sink_file *file)
{
    follow(reader, file, -1, &file->followed_bytes, UINT64_MAX);
}
