#include "analyzer/symbols/demangle.h"
#include "analyzer/symbols/kallsyms.h"
#include "tests/unit/support/test.h"

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(table, address);
    return symbol ? symbol->name : "none";
}

TEST(aliases_nesting_and_labels)
{
    const struct symbol symbols[] = {
        {.start = 0x100, .end = 0x200, .name = "__libc_read", .binding = BINDING_GLOBAL},
        {.start = 0x100, .end = 0x200, .name = "read", .binding = BINDING_WEAK},
        {.start = 0x100, .end = 0x200, .name = "rd", .binding = BINDING_LOCAL},
        {.start = 0x120, .end = 0x130, .name = "inner"},
        {.start = 0x140, .end = 0x900, .name = "label", .is_open_ended = true},
        {.start = 0x300, .end = 0x900, .name = "assembly", .is_open_ended = true},
        {.start = 0x400, .end = 0x410, .name = "last"},
    };
    for (size_t first = 0; first < ARRAY_SIZE(symbols); first++) {
        struct symbol_table table = {0};
        for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
            vec_push(&table, symbols[(first + i) % ARRAY_SIZE(symbols)]);
        symbol_table_finish(&table);
        assert_string_equal(name_at(&table, 0xff), "none");
        assert_string_equal(name_at(&table, 0x12f), "inner");
        assert_string_equal(name_at(&table, 0x1ff), "read");
        assert_string_equal(name_at(&table, 0x200), "none");
        assert_string_equal(name_at(&table, 0x3ff), "assembly");
        assert_string_equal(name_at(&table, 0x410), "none");
        vec_deinit(&table);
    }
}

TEST(kallsyms_as_people_save_it)
{
    AUTO(kallsyms_deinit) struct kallsyms kallsyms = {0};
    buf_add_string(&kallsyms.text, "\xef\xbb\xbf"
                                   "FFFFFFFF81000000 T first\r\n\r\n# a note\n"
                                   "0000000000000000 t hidden\n"
                                   "ffffffffc0000000 t probe\t[driver]\r\n"
                                   "  0xffffffff81000100\tt\tsecond  \n"
                                   "ffffffff81000200 T _etext");
    kallsyms_parse(&kallsyms, false);
    assert_string_equal(name_at(&kallsyms.code, 0xffffffff810000ff), "first");
    assert_string_equal(name_at(&kallsyms.code, 0xffffffff810001ff), "second");
    assert_string_equal(name_at(&kallsyms.code, 0xffffffff81000200), "none");
    assert_string_equal(name_at(&kallsyms.code, 1), "none");
    assert_string_equal(
        intern_text(&kallsyms.groups, symbol_table_find(&kallsyms.code, 0xffffffffc0000010)->group),
        "[driver]");
}

TEST(names_are_demangled_without_clutter)
{
    static const char *const cases[][2] = {
        {"_ZN6shapes6CircleIlE4rollEl", "shapes::Circle<long>::roll"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvNtCs1234_7mycrate6shapes4roll", "mycrate::shapes::roll"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_Znonsense", "_Znonsense"},
        {"i", "i"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(buf_deinit) struct buf out = {0};
        demangle(&out, cases[i][0]);
        assert_string_equal(buf_string(&out), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aliases_nesting_and_labels),
        cmocka_unit_test(kallsyms_as_people_save_it),
        cmocka_unit_test(names_are_demangled_without_clutter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
