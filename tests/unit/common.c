#include "common/idset.h"
#include "common/json.h"
#include "common/sort.h"
#include "common/text.h"
#include "common/units.h"
#include "tests/unit/support/test.h"

TEST(names_become_inert)
{
    static const char *const cases[][2] = {
        {"naïve 名", "naïve 名"},
        {"a\nb\033[m\x7f", "a\\x0ab\\x1b[m\\x7f"},
        {"cut\xe5\x90", "cut\\xe5\\x90"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xc0\x80\xed\xa0\x80", "\\xc0\\x80\\xed\\xa0\\x80"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *inert = text_inert(cases[i][0]);
        assert_string_equal(inert, cases[i][1]);
    }
    AUTO(buf_deinit) struct buf out = {0};
    assert_int_equal(text_add_fitted(&out, "éééééééé", 5), 5);
    assert_string_equal(buf_string(&out), "éé...");
    assert_int_equal(text_width("a解析e\xcc\x81"), 6);
    assert_int_equal(text_add_fitted(&out, "解析配置", 6), 6);
    assert_string_equal(buf_string(&out), "éé...解....");
}

TEST(numbers_are_exact_or_refused)
{
    uint64_t value;
    assert_true(parse_seconds("1234567.000000001", &value) && value == 1234567000000001);
    assert_true(parse_seconds(".5", &value) && value == 500000000);
    assert_true(parse_size("3m", &value) && value == 3 * MIB);
    assert_false(parse_seconds("1e3", &value) || parse_seconds("", &value) ||
                 parse_size("17179869184G", &value));
    assert_false(parse_decimal("18446744073709551616", &value) || parse_number("-1", &value));
    AUTO(buf_deinit) struct buf out = {0};
    buf_add_decimal(&out, UINT64_MAX, 1, ' ');
    buf_add_decimal(&out, 0, 3, '0');
    buf_add_hex(&out, 0xf00, 5);
    assert_string_equal(buf_string(&out), "18446744073709551615000  f00");
    AUTO_JSON json_t *small = json_count(UINT64_C(1) << 53),
                     *large = json_count((UINT64_C(1) << 53) + 1);
    assert_true(json_is_integer(small));
    assert_string_equal(json_string_value(large), "9007199254740993");
}

TEST(numbers_of_every_length_are_written_as_printf_writes_them)
{
    AUTO(buf_deinit) struct buf ours = {0}, theirs = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        seed = seed * 6364136223846793005U + 1;
        unsigned long long value = seed >> i % 64;
        value -= i % 3 ? 0 : value % 100000000;
        int width = i % 23;
        ours.size = theirs.size = 0;
        buf_add_decimal(&ours, value, (size_t)width, ' ');
        buf_add_decimal(&ours, value, (size_t)width, '0');
        buf_add_hex(&ours, value, (size_t)width);
        buf_printf(&theirs, "%*llu%0*llu%*llx", width, value, width, value, width, value);
        assert_string_equal(buf_string(&ours), buf_string(&theirs));
    }
}

TEST(cpu_lists_round_trip)
{
    AUTO(idset_deinit) struct idset set = {0};
    AUTO(buf_deinit) struct buf out = {0};
    assert_ok(idset_parse(&set, "8,0-2,1023,3\n", MAX_CPUS));
    idset_format(&set, &out);
    assert_string_equal(buf_string(&out), "0-3,8,1023");
    assert_fails_with(idset_parse(&set, "3-1", MAX_CPUS), "3-1");
    assert_fails_with(idset_parse(&set, "0-99999999999", MAX_CPUS), "below");
}

TEST(sorting_is_stable_for_few_runs_and_for_many)
{
    for (uint64_t round = 0; round < 60; round++) {
        uint64_t seed = round, key = 0, sum = 0;
        uint32_t count = random_below(&seed, 4000),
                 run_length = 1 + random_below(&seed, round % 2 ? 3 : 900);
        AUTO(keyed_vec_deinit) keyed_vec items = {0}, scratch = {0};
        for (uint32_t i = 0; i < count; i++) {
            key = i % run_length ? key + random_below(&seed, 3)
                                 : (uint64_t)random_below(&seed, 50) << round % 58;
            vec_push(&items, (struct keyed){key, i});
            sum += key * i;
        }
        sort_keyed(&items, &scratch);
        VEC_EACH (item, &items) {
            sum -= item->key * item->value;
            if (item > items.items)
                assert_true(item[-1].key < item->key ||
                            (item[-1].key == item->key && item[-1].value < item->value));
        }
        assert_true(items.count == count && sum == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_become_inert),
        cmocka_unit_test(numbers_of_every_length_are_written_as_printf_writes_them),
        cmocka_unit_test(numbers_are_exact_or_refused),
        cmocka_unit_test(cpu_lists_round_trip),
        cmocka_unit_test(sorting_is_stable_for_few_runs_and_for_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
