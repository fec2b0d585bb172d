#include "recorder/events/event.h"
#include "tests/unit/support/test.h"

#include <linux/hw_breakpoint.h>

#define LIST(name) AUTO(event_list_deinit) struct event_list name = {.pmu_root = "tests/data/pmus"}

TEST(each_kind_of_event_gets_its_type_and_config)
{
    static const struct {
        const char *text;
        uint32_t type;
        uint64_t config, config1;
    } cases[] = {
        {"instructions", PERF_TYPE_HARDWARE, 1, 0},
        {"cs", PERF_TYPE_SOFTWARE, 3, 0},
        {"LLC-store-misses", PERF_TYPE_HW_CACHE, 0x10102, 0},
        {"dTLB-loads:u", PERF_TYPE_HW_CACHE, 3, 0},
        {"r1a8", PERF_TYPE_RAW, 0x1a8, 0},
        {"cpu/event=0x1c0,umask=2,inv/", 4, 0x1008002c0, 0},
        {"cpu/mem-loads,ldlat=30/pp", 4, 0x1cd, 30},
        {"mem-loads:p", 4, 0x1cd, 3},
        {"cpu/config=5,config1=0x10/", 4, 5, 16},
        {"mem:0x1000/8:w", PERF_TYPE_BREAKPOINT, 0, 0x1000},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        LIST(list);
        assert_ok(event_list_parse(&list, cases[i].text));
        assert_int_equal(list.count, 1);
        assert_string_equal(list.items[0].name, cases[i].text);
        assert_int_equal(list.items[0].attr.type, cases[i].type);
        assert_int_equal(list.items[0].attr.config, cases[i].config);
        assert_int_equal(list.items[0].attr.config1, cases[i].config1);
    }
}

TEST(groups_terms_and_modifiers_combine)
{
    LIST(list);
    assert_ok(event_list_parse(
        &list, "mem:0x20/2:w:k, {cycles:pp,cpu/event=1,umask=2/}:u,faults/period=7,name=f/"));
    assert_int_equal(list.count, 4);
    const struct event *events = list.items;
    assert_true(events[0].attr.bp_len == 2 && events[0].attr.bp_type == HW_BREAKPOINT_W);
    assert_true(events[0].attr.exclude_user && !events[0].attr.exclude_kernel);
    assert_true(events[1].leader == 1 && events[2].leader == 1 && events[3].leader == 3);
    assert_true(events[1].attr.precise_ip == 2 && events[2].attr.exclude_kernel &&
                !events[2].attr.exclude_user);
    assert_true(events[3].has_rate && events[3].attr.sample_period == 7 &&
                !events[3].attr.exclude_kernel);
    assert_string_equal(events[3].name, "f");
}

TEST(mistakes_are_named_with_their_fix)
{
    static const char *const cases[][2] = {
        {"cycels", "did you mean cycles"},
        {"page-fault", "did you mean page-faults"},
        {"cpu/umsk=1/", "did you mean umask"},
        {"cpuu/event=1/", "did you mean cpu"},
        {"cpu/umask=0x100/", "the most is 0xff"},
        {"cpu/event=x/", "needs a number"},
        {"cpu/event=1", "closing '/'"},
        {"{cycles,cs", "closing '}'"},
        {"{cycles,{cs}}", "group"},
        {"cycles,,cs", "empty"},
        {"cycles:z", "unknown modifier"},
        {"cycles:pppp", "ppp"},
        {"mem:here", "mem:ADDRESS"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        LIST(list);
        assert_fails_with(event_list_parse(&list, cases[i][0]), cases[i][1]);
    }
    LIST(list);
    assert_ok(event_list_parse(&list, "cycles"));
    assert_fails_with(event_list_filter(&list, "fd == 1"), "tracepoint");
}

TEST(a_hybrid_processor_gets_each_group_once_for_each_kind_of_core)
{
    AUTO(event_list_deinit) struct event_list list = {.pmu_root = "tests/data/hybrid"};
    assert_ok(event_list_parse(&list, "{cycles,instructions}:u,cs,r1a8,cpu_core/event=3/"));
    event_list_split_hybrid(&list);
    static const struct {
        const char *name;
        uint32_t type;
        uint64_t config;
        size_t leader;
        bool runs_on_0, runs_on_7;
    } wanted[] = {
        {"cpu_atom/cycles/", PERF_TYPE_HARDWARE, UINT64_C(10) << 32, 0, false, true},
        {"cpu_atom/instructions/", PERF_TYPE_HARDWARE, UINT64_C(10) << 32 | 1, 0, false, true},
        {"cpu_core/cycles/", PERF_TYPE_HARDWARE, UINT64_C(4) << 32, 2, true, false},
        {"cpu_core/instructions/", PERF_TYPE_HARDWARE, UINT64_C(4) << 32 | 1, 2, true, false},
        {"cs", PERF_TYPE_SOFTWARE, 3, 4, true, true},
        {"cpu_atom/r1a8/", 10, 0x1a8, 5, false, true},
        {"cpu_core/r1a8/", 4, 0x1a8, 6, true, false},
        {"cpu_core/event=3/", 4, 3, 7, true, false},
    };
    assert_int_equal(list.count, ARRAY_SIZE(wanted));
    for (size_t i = 0; i < list.count; i++) {
        const struct event *event = &list.items[i];
        assert_string_equal(event->name, wanted[i].name);
        assert_int_equal(event->attr.type, wanted[i].type);
        assert_int_equal(event->attr.config, wanted[i].config);
        assert_int_equal(event->leader, wanted[i].leader);
        assert_int_equal(event_runs_on(event, 0), wanted[i].runs_on_0);
        assert_int_equal(event_runs_on(event, 7), wanted[i].runs_on_7);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_event_gets_its_type_and_config),
        cmocka_unit_test(groups_terms_and_modifiers_combine),
        cmocka_unit_test(mistakes_are_named_with_their_fix),
        cmocka_unit_test(a_hybrid_processor_gets_each_group_once_for_each_kind_of_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
