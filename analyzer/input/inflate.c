#include "analyzer/input/inflate.h"

#include "common/units.h"
#include "format/layout.h"

#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define STEP_BYTES (256 * KIB)

enum { MAGIC_BYTES = 4 };

/* A codec's step moves the two positions on. */
struct decoder {
    ZSTD_inBuffer in;
    ZSTD_outBuffer out;
    bool is_at_end; /* of a frame, member or stream; another may follow */
    const char *problem;
    ZSTD_DCtx *zstd;
    z_stream gzip;
    lzma_stream xz;
};

static void decoder_deinit(struct decoder *decoder)
{
    ZSTD_freeDCtx(decoder->zstd);
    inflateEnd(&decoder->gzip);
    lzma_end(&decoder->xz);
}

static void step_zstd(struct decoder *decoder)
{
    if (!decoder->zstd && !(decoder->zstd = ZSTD_createDCtx()))
        out_of_memory();
    if (decoder->is_at_end)
        ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    size_t result = ZSTD_decompressStream(decoder->zstd, &decoder->out, &decoder->in);
    decoder->is_at_end = result == 0;
    decoder->problem = ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static void step_gzip(struct decoder *decoder)
{
    z_stream *gzip = &decoder->gzip;
    if (decoder->is_at_end &&
        (gzip->state ? inflateReset(gzip) : inflateInit2(gzip, 16 + MAX_WBITS)) != Z_OK)
        out_of_memory();
    gzip->next_in = (const uint8_t *)decoder->in.src + decoder->in.pos;
    gzip->avail_in = (uInt)(decoder->in.size - decoder->in.pos);
    gzip->next_out = decoder->out.dst;
    gzip->avail_out = (uInt)decoder->out.size;
    int result = inflate(gzip, Z_NO_FLUSH);
    decoder->in.pos = decoder->in.size - gzip->avail_in;
    decoder->out.pos = decoder->out.size - gzip->avail_out;
    decoder->is_at_end = result == Z_STREAM_END;
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        decoder->problem = gzip->msg ? gzip->msg : zError(result);
}

static void step_xz(struct decoder *decoder)
{
    lzma_stream *xz = &decoder->xz;
    if (decoder->is_at_end && lzma_stream_decoder(xz, UINT64_MAX, 0) != LZMA_OK)
        out_of_memory();
    xz->next_in = (const uint8_t *)decoder->in.src + decoder->in.pos;
    xz->avail_in = decoder->in.size - decoder->in.pos;
    xz->next_out = decoder->out.dst;
    xz->avail_out = decoder->out.size;
    lzma_ret result = lzma_code(xz, LZMA_RUN);
    decoder->in.pos = decoder->in.size - xz->avail_in;
    decoder->out.pos = decoder->out.size - xz->avail_out;
    decoder->is_at_end = result == LZMA_STREAM_END;
    if (result != LZMA_OK && result != LZMA_STREAM_END && result != LZMA_BUF_ERROR)
        decoder->problem = "it does not decode as xz";
}

static const struct codec {
    const char *magic;
    void (*step)(struct decoder *decoder);
} codecs[] = {
    {"\037\213", step_gzip},
    {"\3757zX", step_xz},
    {"\050\265\057\375", step_zstd},
    {"\120\052\115\030", step_zstd}, /* pzstd begins with a skippable frame */
};

static const struct codec *codec_of(const struct blob *stored)
{
    char start[MAGIC_BYTES];
    if (failed(blob_read(stored, 0, sizeof(start), start)))
        return NULL;
    for (const struct codec *codec = codecs; codec < codecs + ARRAY_SIZE(codecs); codec++)
        if (!memcmp(start, codec->magic, strlen(codec->magic)))
            return codec;
    return NULL;
}

bool inflate_knows(const struct blob *stored)
{
    return codec_of(stored) != NULL;
}

/* Tape archivers pad what they compress with zeros. */
static bool has_input(struct decoder *decoder)
{
    ZSTD_inBuffer *in = &decoder->in;
    while (decoder->is_at_end && in->pos < in->size && !((const char *)in->src)[in->pos])
        in->pos++;
    return in->pos < in->size;
}

struct error *inflate_blob(const struct environment *environment, const struct blob *stored,
                           struct spool *spool, struct blob *plain, const char **problem)
{
    const struct codec *codec = codec_of(stored);
    AUTO(buf_deinit) struct buf input = {0}, output = {0};
    AUTO(decoder_deinit)
    struct decoder decoder = {.is_at_end = true, .problem = codec ? NULL : "it is not compressed"};
    for (uint64_t at = 0; at < stored->size_bytes && !decoder.problem; at += STEP_BYTES) {
        TRY(environment_progress(environment, NULL, 0));
        input.size = 0;
        TRY(blob_load_range(stored, at, STEP_BYTES, &input));
        uint64_t promised_bytes = at ? 0 : ZSTD_getFrameContentSize(input.data, input.size);
        decoder.in = (ZSTD_inBuffer){input.data, input.size, 0};
        for (bool has_output = false; !decoder.problem && (has_input(&decoder) || has_output);) {
            if (max_u64(plain->size_bytes,
                        promised_bytes < ZSTD_CONTENTSIZE_ERROR ? promised_bytes : 0) >
                inflation_limit(stored->size_bytes))
                return inflation_error(stored->size_bytes);
            decoder.out = (ZSTD_outBuffer){buf_room(&output, STEP_BYTES), STEP_BYTES, 0};
            codec->step(&decoder);
            has_output = decoder.out.pos == decoder.out.size && !decoder.is_at_end;
            TRY(spool_append(spool, decoder.out.dst, decoder.out.pos, plain));
        }
    }
    *problem = decoder.problem || decoder.is_at_end ? decoder.problem
                                                    : "its compressed data ends too early";
    return NULL;
}

uint64_t inflation_limit(uint64_t stored_bytes)
{
    return max_u64(MIN_INFLATION_LIMIT_BYTES, stored_bytes * MAX_INFLATION);
}

struct error *inflation_error(uint64_t stored_bytes)
{
    return error_new(
        "it inflates past the limit of %s (%d times its size); if you trust it, unpack it "
        "yourself",
        format_size(inflation_limit(stored_bytes)).text, MAX_INFLATION);
}
