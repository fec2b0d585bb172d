#include "recorder/ring_writer.h"

struct error *write_records(struct sink_file *file, struct ring_span span,
                            struct ring_scratch *scratch)
{
    if (!file->is_compressed)
        return sink_append_parts(file, span.parts, ARRAY_SIZE(span.parts));
    scratch->packed.size = 0;
    compress_frame(&scratch->compressor, ring_span_bytes(&span, &scratch->joined), span.size_bytes,
                   &scratch->packed);
    TRY(sink_append(file, scratch->packed.data, scratch->packed.size));
    file->content_bytes += span.size_bytes;
    return NULL;
}

struct error *ring_drain(struct ring *ring, uint64_t head, struct sink_file *file,
                         struct ring_scratch *scratch)
{
    for (size_t most_bytes = file->is_compressed ? scratch->frame_bytes : ring->size_bytes;
         ring->tail < head;) {
        struct ring_span span = ring_take(ring, head, file->unwritten ? 0 : most_bytes);
        struct error *error = file->unwritten ? NULL : write_records(file, span, scratch);
        if (error && error->errnum != OVER_ALLOWANCE)
            return error;
        bool is_dropped =
            file->unwritten || (error && span.size_bytes == ring_take(ring, head, 0).size_bytes);
        if (failed(error) && !is_dropped) {
            most_bytes = span.size_bytes / 2;
            continue;
        }
        file->unwritten += is_dropped;
        ring_release(ring, span.size_bytes);
    }
    return NULL;
}

void ring_scratch_deinit(struct ring_scratch *scratch)
{
    compressor_deinit(&scratch->compressor);
    buf_deinit(&scratch->joined);
    buf_deinit(&scratch->packed);
}
