#include "format/compress.h"

#include "format/record.h"

void compress_frame(struct compressor *compressor, const void *bytes, size_t size, struct buf *out)
{
    if (!compressor->context) {
        if (!(compressor->context = ZSTD_createCCtx()))
            out_of_memory();
        ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, compressor->level);
        ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_checksumFlag, 1);
    }
    size_t bound = ZSTD_compressBound(size);
    size_t used = ZSTD_compress2(compressor->context, buf_room(out, bound), bound, bytes, size);
    if (ZSTD_isError(used)) /* with this much room, nothing else can fail */
        out_of_memory();
    out->size += used;
}

size_t whole_records_bytes(const void *bytes, size_t size, bool swapped, size_t frame_bytes)
{
    struct cursor rest = cursor_over(bytes, size, swapped);
    size_t used = 0;
    for (struct record record;
         cursor_record(&rest, &record) && (!used || used + record.size <= frame_bytes);)
        used += record.size;
    return used ? used : min_u64(size, frame_bytes);
}

size_t frame_bytes_for(size_t cpu_count)
{
    return cpu_count <= 64 ? 256 * KIB : cpu_count <= 256 ? 64 * KIB : 32 * KIB;
}

void compressor_deinit(struct compressor *compressor)
{
    ZSTD_freeCCtx(compressor->context);
    compressor->context = NULL;
}
