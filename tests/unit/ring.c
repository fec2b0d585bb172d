/* Draining a ring whose records run over its end, with the test in the kernel's place. */
#include "format/record.h"
#include "recorder/ring_writer.h"
#include "tests/unit/support/test.h"

enum { RING_BYTES = 1024, LARGEST_RECORD_BYTES = 200, FRAME_BYTES = 300 };

struct bench {
    struct sink sink; /* first, so that a file leads back here */
    struct sink_file file;
    struct ring ring;
    struct ring_scratch scratch;
    struct perf_event_mmap_page control;
    _Alignas(uint64_t) uint8_t data[RING_BYTES];
    struct buf produced, written;
    size_t wrapped_records;
    uint64_t seed;
};

/* Each append must be whole records, or one frame of them. */
static struct error *append(struct sink_file *file, struct iovec *parts, size_t count, size_t size)
{
    struct buf *written = &((struct bench *)file->sink)->written;
    size_t at = written->size;
    if (file->is_compressed) {
        uint8_t frame[FRAME_BYTES];
        size_t frame_size = ZSTD_decompress(frame, sizeof(frame), parts->iov_base, size);
        assert_false(ZSTD_isError(frame_size));
        buf_add(written, frame, frame_size);
    } else {
        for (size_t i = 0; i < count; i++)
            buf_add(written, parts[i].iov_base, parts[i].iov_len);
    }
    while (at < written->size)
        at += max_u64(record_at((const uint8_t *)written->data + at, false).size, 1);
    assert_int_equal(at, written->size);
    return NULL;
}

static void bench_init(struct bench *bench, uint64_t position)
{
    static const struct sink_operations operations = {.append = append};
    static char name[] = "raw.trace";
    *bench = (struct bench){.sink = {.operations = &operations},
                            .file = {.sink = &bench->sink, .name = name},
                            .ring = {.fd = -1,
                                     .control = &bench->control,
                                     .data = bench->data,
                                     .size_bytes = RING_BYTES,
                                     .tail = position},
                            .scratch = {.compressor.level = 1, .frame_bytes = FRAME_BYTES},
                            .control = {.data_head = position, .data_tail = position},
                            .seed = position + 1};
}

static void bench_deinit(struct bench *bench)
{
    ring_scratch_deinit(&bench->scratch);
    buf_deinit(&bench->produced);
    buf_deinit(&bench->written);
}

static void put_record(struct bench *bench, uint64_t position, uint16_t size)
{
    uint8_t record[LARGEST_RECORD_BYTES];
    for (size_t i = 0; i < size; i++)
        record[i] = (uint8_t)random_below(&bench->seed, 256);
    struct perf_event_header header = {.type = PERF_RECORD_SAMPLE, .size = size};
    memcpy(record, &header, sizeof(header));
    for (size_t i = 0; i < size; i++)
        bench->data[(position + i) % RING_BYTES] = record[i];
    bench->wrapped_records += position % RING_BYTES + size > RING_BYTES;
    buf_add(&bench->produced, record, size);
}

/* False if the ring has no room. */
static bool produce(struct bench *bench, uint16_t size)
{
    if (bench->control.data_head + size - bench->control.data_tail > RING_BYTES)
        return false;
    put_record(bench, bench->control.data_head, size);
    bench->control.data_head += size;
    return true;
}

static void drain_to(struct bench *bench, uint64_t head)
{
    assert_ok(ring_drain(&bench->ring, head, &bench->file, &bench->scratch));
    assert_int_equal(bench->control.data_tail, head);
}

static void assert_written(const struct bench *bench, size_t size)
{
    assert_int_equal(bench->written.size, size);
    assert_memory_equal(bench->written.data, bench->produced.data, size);
}

TEST(a_full_ring_comes_out_in_order_from_every_starting_place)
{
    for (uint64_t start = 0; start < 2 * (uint64_t)RING_BYTES; start += 8) {
        AUTO(bench_deinit) struct bench bench;
        bench_init(&bench, start);
        while (produce(&bench, 64))
            continue;
        drain_to(&bench, start + RING_BYTES);
        assert_written(&bench, RING_BYTES);
    }
}

TEST(many_laps_lose_and_repeat_nothing_with_or_without_compression)
{
    for (int is_compressed = 0; is_compressed <= 1; is_compressed++) {
        AUTO(bench_deinit) struct bench bench;
        bench_init(&bench, (UINT64_C(1) << 32) - 5000); /* positions outgrow 32 bits */
        bench.file.is_compressed = is_compressed;
        for (int round = 0; round < 500; round++) {
            uint64_t head = ring_head(&bench.ring); /* more arrives after it has been read */
            for (uint32_t left = random_below(&bench.seed, 12); left; left--)
                produce(&bench,
                        (uint16_t)(8 + 8 * random_below(&bench.seed, LARGEST_RECORD_BYTES / 8)));
            drain_to(&bench, head);
        }
        drain_to(&bench, ring_head(&bench.ring));
        assert_true(bench.wrapped_records > 100);
        assert_written(&bench, bench.produced.size);
        assert_int_equal(bench.file.content_bytes, bench.produced.size);
    }
}

TEST(a_size_limit_keeps_whole_records_across_the_end_and_counts_the_rest)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench, RING_BYTES - 120);
    bench.sink.allowance = &(struct allowance){.left_bytes = 300};
    for (int i = 0; i < 10; i++)
        produce(&bench, 80);
    produce(&bench, 8); /* it would fit, but must not follow a gap */
    drain_to(&bench, ring_head(&bench.ring));
    assert_written(&bench, 240);
    assert_int_equal(bench.file.unwritten, 8);
}

TEST(a_backward_ring_gives_the_newest_record_first)
{
    enum { SIZE = 72 };
    for (size_t count = 1; count < 50; count++) {
        AUTO(bench_deinit) struct bench bench;
        bench_init(&bench, 0);
        for (size_t i = 0; i < count; i++)
            put_record(&bench, bench.control.data_head -= SIZE, SIZE);
        struct buf *copy = &bench.written;
        ring_copy_backward(&bench.ring, copy);
        assert_int_equal(copy->size, min_u64(count * SIZE, RING_BYTES));
        for (size_t at = 0; at < copy->size; at += SIZE)
            assert_memory_equal(copy->data + at,
                                bench.produced.data + bench.produced.size - at - SIZE,
                                min_u64(SIZE, copy->size - at));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_ring_comes_out_in_order_from_every_starting_place),
        cmocka_unit_test(many_laps_lose_and_repeat_nothing_with_or_without_compression),
        cmocka_unit_test(a_size_limit_keeps_whole_records_across_the_end_and_counts_the_rest),
        cmocka_unit_test(a_backward_ring_gives_the_newest_record_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
