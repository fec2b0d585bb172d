#include "format/synthesize.h"
#include "tests/unit/support/test.h"

#include <stdlib.h>

TEST(a_sample_with_every_field_decodes_and_no_shorter_one_does)
{
    const struct perf_event_attr attr = {.sample_type =
                                             PERF_SAMPLE_IDENTIFIER | (PERF_SAMPLE_WEIGHT - 1),
                                         .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
                                         .sample_regs_user = 0x5};
    const uint64_t words[] = {
        1,
        0xabc,
        0x700000007,
        99,
        0xda7a,
        1,
        2,
        0x300000003,
        500, /* the fixed fields */
        2,
        10,
        1,
        20,
        2, /* two counters */
        2,
        PERF_CONTEXT_USER,
        0xabc,       /* the call chain */
        0x400000004, /* four raw bytes */
        1,
        0,
        0,
        0, /* a branch */
        PERF_SAMPLE_REGS_ABI_64,
        11,
        12, /* registers */
        16,
        77,
        78,
        8, /* the stack, half filled */
    };
    AUTO(buf_deinit) struct buf bytes = {0};
    size_t start = record_begin(&bytes, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    buf_add(&bytes, words, sizeof(words));
    record_end(&bytes, start);
    const struct record_layout layout = record_layout_of(&attr, false);
    struct record record = record_at((const uint8_t *)bytes.data, false);
    struct sample sample = {0};
    assert_true(sample_decode(&layout, record, &sample));
    assert_true(sample.ip == 0xabc && sample.origin.pid == 7 && sample.origin.time_ns == 99 &&
                sample.origin.cpu == 3);
    assert_true(sample.data_address == 0xda7a && sample.period == 500 &&
                sample.callchain_length == 2);
    assert_true(sample.payload.left == 4 && sample.user_registers.left == 16 &&
                sample.user_stack.left == 8);
    assert_int_equal(cursor_u64(&sample.user_stack), 77);
    while (--record.size >= RECORD_HEADER_BYTES) {
        AUTO_FREE uint8_t *exact =
            must_malloc(record.size); /* so that ASan sees any read beyond it */
        record.bytes = memcpy(exact, bytes.data, record.size);
        assert_false(sample_decode(&layout, record, &sample));
    }
}

TEST(the_build_id_flag_counts_only_if_the_event_asked)
{
    const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
                                                        PERF_SAMPLE_TIME,
                                         .sample_id_all = 1};
    const struct record_layout layout = record_layout_of(&attr, false);
    AUTO(buf_deinit) struct buf bytes = {0};
    side_record_encode(&bytes, attr.sample_type, 0,
                       &(struct side_record){.type = PERF_RECORD_MMAP2,
                                             .origin = {1234, 5, 6, 0},
                                             .map = {.major = 8, .inode = 42, .path = "/a b"}});
    struct record record = record_at((const uint8_t *)bytes.data, false);
    record.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    struct side_record side;
    bool is_malformed;
    assert_true(side_record_decode(&layout, record, false, &side, &is_malformed));
    assert_true(side.map.inode == 42 && !side.map.build_id.size && side.origin.time_ns == 1234 &&
                side.origin.tid == 6);
    assert_string_equal(side.map.path, "/a b");
    record.size -= 8;
    assert_false(side_record_decode(&layout, record, false, &side, &is_malformed));
    assert_true(is_malformed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_with_every_field_decodes_and_no_shorter_one_does),
        cmocka_unit_test(the_build_id_flag_counts_only_if_the_event_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
