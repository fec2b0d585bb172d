/* Advice on permissions, for settings that a test may not make; and skipping within a glob. */
#include "recorder/events/refusal.h"
#include "tests/unit/support/test.h"

#include <errno.h>

TEST(advice_names_only_what_would_help)
{
    static const struct {
        struct privileges privileges;
        int needed;
        const char *wanted;
    } cases[] = {
        {{.paranoid = 2},
         0,
         "needs root, CAP_PERFMON or 'sysctl kernel.perf_event_paranoid=0' (it is 2)"},
        {{.paranoid = 3},
         2,
         "needs root, CAP_SYS_ADMIN or 'sysctl kernel.perf_event_paranoid=2' (it is 3)"},
        {{.paranoid = 4, .has_perfmon = true},
         0,
         "needs root, CAP_SYS_ADMIN or 'sysctl kernel.perf_event_paranoid=2' (it is 4)"},
        {{.paranoid = 2, .is_root = true},
         -1,
         "needs the host's CAP_PERFMON or 'sysctl kernel.perf_event_paranoid=-1' (it is 2)"},
        {{.paranoid = 2}, 2, "nothing"},
        {{.paranoid = 2, .has_perfmon = true}, 0, "nothing"},
        {{.paranoid = 4, .has_admin = true}, 0, "nothing"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *advice = privileges_advice(&cases[i].privileges, cases[i].needed);
        assert_string_equal(advice ? advice : "nothing", cases[i].wanted);
    }
}

TEST(skipping_keeps_groups_whole_and_never_takes_the_last_match)
{
    AUTO(event_list_deinit) struct event_list list = {0};
    assert_ok(event_list_parse(&list, "{cs,faults,migrations},{cpu-clock,task-clock}"));
    list.items[0].glob = list.items[1].glob = 1;
    list.items[0].attr.disabled = 1;
    const struct error refused = {.errnum = EPERM}, too_many_files = {.errnum = EMFILE};
    assert_false(event_list_skip(&list, 0, &too_many_files));
    assert_false(event_list_skip(&list, 2, &refused));
    assert_true(event_list_skip(&list, 0, &refused));
    assert_false(event_list_skip(&list, 0, &refused));
    assert_int_equal(list.count, 4);
    assert_string_equal(list.items[0].name, "faults");
    assert_true(list.items[0].attr.disabled);
    for (size_t i = 0; i < list.count; i++)
        assert_int_equal(list.items[i].leader, i / 2 * 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(advice_names_only_what_would_help),
        cmocka_unit_test(skipping_keeps_groups_whole_and_never_takes_the_last_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
