#include "analyzer/symbols/demangle.h"
#include "analyzer/symbols/kallsyms.h"
#include "common/text.h"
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
        {"_ZN3box4packIlTnNSt9enable_ifIXgtstT_Li4EEiE4typeELi0EEEvS2_", "box::pack<"},
        {"_ZN3box5CrateIcE4sealITkNS_5RoundEdEEvT_", "box::Crate<char>::seal<"},
        {"_Z4sealITk5RounddEvT_", "seal<"},
        {"_D3box5Crate4sealMxFiZv", "box.Crate.seal"},
        {"_DYNAMIC", "_DYNAMIC"},
        {"camlBox__Crate__$3e$3e$3d_271", "Box.Crate.>>=_271"},
        {"camlBox.seal_12", "Box.seal_12"},
        {"caml_alloc", "caml_alloc"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_Znonsense", "_Znonsense"},
        {"i", "i"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(buf_deinit) struct buf out = {0};
        demangle(&out, cases[i][0]);
        /* How much of the arguments is read depends on the age of libiberty. */
        if (text_ends_with(cases[i][1], "<"))
            out.size = min_u64(out.size, strlen(cases[i][1]));
        assert_string_equal(buf_string(&out), cases[i][1]);
    }
}

TEST(long_names_are_demangled_and_endless_ones_are_cut)
{
    AUTO(buf_deinit) struct buf symbol = {0}, out = {0};
    buf_add_string(&symbol, "_Z4wideI");
    buf_fill(&symbol, 'P', 100000);
    buf_add_string(&symbol, "iEvv");
    demangle(&out, buf_string(&symbol));
    assert_true(text_starts_with(buf_string(&out), "wide<"));

    symbol.size = out.size = 0;
    buf_add_string(&symbol, "_ZN");
    for (int i = 0; i < 300; i++)
        buf_add_string(&symbol, "5layer");
    buf_add_string(&symbol, "4coreEv");
    demangle(&out, buf_string(&symbol));
    assert_int_equal(out.size, 300 * strlen("layer::") + strlen("core"));

    /* Each argument is a pair of the one before. */
    symbol.size = out.size = 0;
    buf_add_string(&symbol, "_Z4grow"
                            "I1PIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
        buf_printf(&symbol, "S0_IS%c_S%c_E", *digit, *digit);
    buf_add_string(&symbol, "Evv");
    demangle(&out, buf_string(&symbol));
    assert_true(
        text_starts_with(buf_string(&out), "grow<P<int, int>, P<P<int, int>, P<int, int> >"));
    assert_true(text_ends_with(buf_string(&out), "...") && out.size < 2000);

    /* Each parameter is a map from the one before to the one before. */
    symbol.size = out.size = 0;
    buf_add_string(&symbol, "_D3box4growFHiiHQeQg");
    for (int i = 0; i < 60; i++)
        buf_add_string(&symbol, "HQgQi");
    buf_add_string(&symbol, "Zv");
    demangle(&out, buf_string(&symbol));
    assert_string_equal(buf_string(&out), "box.grow...");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aliases_nesting_and_labels),
        cmocka_unit_test(kallsyms_as_people_save_it),
        cmocka_unit_test(names_are_demangled_without_clutter),
        cmocka_unit_test(long_names_are_demangled_and_endless_ones_are_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
