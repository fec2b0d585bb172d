#include "format/fields.h"
#include "tests/unit/support/test.h"

struct bench {
    struct field_formats formats;
    struct decoded_fields fields;
};

static void bench_deinit(struct bench *bench)
{
    field_formats_deinit(&bench->formats);
    decoded_fields_deinit(&bench->fields);
}

/* The payload follows two bytes with the tracepoint's id, which reads the same in either order. */
static const struct field_value *decode(struct bench *bench, bool is_big_endian, uint8_t long_bytes,
                                        const char *lines, const char *payload, size_t size)
{
    struct tracing tracing = {.is_big_endian = is_big_endian, .long_bytes = long_bytes};
    struct tracepoint_format format = {.system = must_strdup("s")};
    buf_printf(&format.text,
               "name: n\nID: 257\nformat:\n"
               "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
               "%s\nprint fmt: \"\"\n",
               lines);
    vec_push(&tracing.formats, format);
    field_formats_deinit(&bench->formats);
    field_formats_init(&bench->formats, &tracing);
    tracing_deinit(&tracing);
    fields_decode(&bench->formats, cursor_over(payload, size, false), &bench->fields);
    return bench->fields.items;
}

#define PAYLOAD(bytes) "\1\1" bytes, sizeof(bytes) + 1
#define FIELD(declaration, offset, size, is_signed) \
    "\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

static void assert_data(const struct field_value *field, const char *name, enum field_type type,
                        const void *data, size_t count)
{
    assert_string_equal(field->name, name);
    assert_int_equal(field->type, type);
    assert_int_equal(field->count, count);
    assert_memory_equal(field->data, data, count * (type >= FIELD_SIGNED_ARRAY ? 8 : 1));
}

TEST(integers_have_their_size_sign_and_byte_order)
{
    AUTO(bench_deinit) struct bench bench = {0};
    const char *lines = FIELD("char a", 2, 1, 1) FIELD("u16 b", 2, 2, 0) FIELD("int c", 2, 4, 1)
        FIELD("const char *d", 2, 8, 0);
    const uint64_t wanted[2][4] = {{-2, 0x01fe, (int32_t)0x830201fe, 0x07060504830201fe},
                                   {-2, 0xfe01, (int32_t)0xfe010283, 0xfe01028304050607}};
    for (int is_big = 0; is_big < 2; is_big++) {
        const struct field_value *fields =
            decode(&bench, is_big, 8, lines, PAYLOAD("\xfe\1\2\x83\4\5\6\7"));
        assert_int_equal(bench.fields.count, 4);
        for (int i = 0; i < 4; i++) {
            assert_string_equal(fields[i].name, ((char[]){(char)('a' + i), 0}));
            assert_int_equal(fields[i].type, i % 2 ? FIELD_UNSIGNED : FIELD_SIGNED);
            assert_int_equal(fields[i].number, wanted[is_big][i]);
        }
    }
}

TEST(text_is_found_wherever_it_is_kept)
{
    AUTO(bench_deinit) struct bench bench = {0};
    const struct field_value *fields =
        decode(&bench, false, 8,
               FIELD("char full[TASK_COMM_LEN]", 2, 2, 1) FIELD("__data_loc char[] far", 4, 4, 1)
                   FIELD("__rel_loc char[] near", 8, 4, 1) FIELD("char rest", 15, 0, 1),
               PAYLOAD("ab\14\0\3\0\3\0\4\0cd\0efg\0"));
    assert_int_equal(bench.fields.count, 4);
    assert_data(&fields[0], "full", FIELD_TEXT, "ab", 2);
    assert_data(&fields[1], "far", FIELD_TEXT, "cd", 2);
    assert_data(&fields[2], "near", FIELD_TEXT, "efg", 3);
    assert_data(&fields[3], "rest", FIELD_TEXT, "efg", 3);
}

TEST(arrays_are_numbers_where_their_width_is_known_and_otherwise_bytes)
{
    AUTO(bench_deinit) struct bench bench = {0};
    const struct field_value *fields =
        decode(&bench, true, 4,
               FIELD("__data_loc unsigned long[] longs", 2, 4, 0) FIELD("mine_t pair[2]", 6, 4, 1)
                   FIELD("__u8 address[4]", 6, 4, 0) FIELD("__data_loc cpumask_t mask", 2, 4, 0)
                       FIELD("struct odd odd", 6, 3, 0) FIELD("u32 tail[]", 10, 0, 0),
               PAYLOAD("\0\10\0\6\xff\xfe\0\1\0\0\0\2"));
    assert_int_equal(bench.fields.count, 6);
    assert_data(&fields[0], "longs", FIELD_UNSIGNED_ARRAY, (uint64_t[]){0xfffe0001, 2}, 2);
    assert_data(&fields[1], "pair", FIELD_SIGNED_ARRAY, (int64_t[]){-2, 1}, 2);
    assert_data(&fields[2], "address", FIELD_BYTES, "\xff\xfe\0\1", 4);
    assert_data(&fields[3], "mask", FIELD_BYTES, "\xff\xfe\0\1\0\0\0\2", 8);
    assert_data(&fields[4], "odd", FIELD_BYTES, "\xff\xfe\0", 3);
    assert_data(&fields[5], "tail", FIELD_UNSIGNED_ARRAY, (uint64_t[]){2}, 1);
}

TEST(what_makes_no_sense_or_lies_outside_is_left_out)
{
    AUTO(bench_deinit) struct bench bench = {0};
    const char *const bad[] = {
        FIELD("int late", 3, 4, 1),
        FIELD("int negative", -1, 4, 1),
        FIELD("int wraps", 65538, 4, 1),
        FIELD("char tail[]", 7, 0, 1),
        FIELD("__data_loc char[] far", 2, 4, 1),
        FIELD("__rel_loc char[] near", 2, 4, 1),
        FIELD("__data_loc char[] cut", 4, 4, 1),
        FIELD("[]", 2, 4, 1),
        "\tfield:int bare\n",
        "\tfield:int unsized;\toffset:2;\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        AUTO_FREE char *lines = must_asprintf("%s" FIELD("u8 good", 2, 1, 0), bad[i]);
        const struct field_value *fields = decode(&bench, false, 8, lines, PAYLOAD("\5\0\2\0"));
        assert_int_equal(bench.fields.count, 1);
        assert_int_equal(fields[0].number, 5);
    }
    decode(&bench, false, 8, FIELD("u8 good", 2, 1, 0), "\2\2\2", 3);
    assert_int_equal(bench.fields.count, 0);
    decode(&bench, false, 8, FIELD("u8 good", 0, 1, 0), NULL, 0);
    assert_int_equal(bench.fields.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_have_their_size_sign_and_byte_order),
        cmocka_unit_test(text_is_found_wherever_it_is_kept),
        cmocka_unit_test(arrays_are_numbers_where_their_width_is_known_and_otherwise_bytes),
        cmocka_unit_test(what_makes_no_sense_or_lies_outside_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
