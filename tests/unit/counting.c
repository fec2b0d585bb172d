/* What needs hardware counters to happen for real: multiplexing, and the rates of their events. */
#include "analyzer/cli/views/counts.h"
#include "tests/unit/support/test.h"

/* The share that each event's row shows, when the events have these names and counts. */
static void check_shares(const char *const *names, const uint64_t *counts, size_t count,
                         const char *wanted)
{
    AUTO(event_list_deinit) struct event_list events = {0};
    struct counters counters = {.events = &events};
    for (uint32_t i = 0; i < count; i++) {
        vec_push(&events, (struct event){.name = must_strdup(names[i]),
                                         .attr.type = PERF_TYPE_RAW,
                                         .scale = strstr(names[i], "total") ? 2 : 0});
        vec_push(&counters.opened, (struct counter){.event = i, .latest = {counts[i], 1, 1}});
    }
    AUTO(results_deinit) struct results results = {.events = &events};
    results_init(&results, &(struct idset){(int32_t[]){0}, 1, 1});
    results_add(&results, &counters, 1);
    vec_deinit(&counters.opened);
    AUTO(buf_deinit) struct buf text = {0};
    for (size_t i = 0; i < count; i++) {
        struct rate rate = results_rate(&results, 0, i);
        buf_printf(&text, "%.0f %s;", rate.value, rate.unit ? rate.unit : "-");
    }
    assert_string_equal(buf_string(&text), wanted);
}

static void check_table(const char *names, const struct count *counts, bool is_unscaled,
                        const char *wanted)
{
    AUTO(event_list_deinit) struct event_list events = {0};
    assert_ok(event_list_parse(&events, names));
    struct counters counters = {.events = &events, .target = &(struct target){0}};
    for (uint32_t i = 0; i < events.count; i++)
        vec_push(&counters.opened, (struct counter){.event = i, .cpu = -1, .latest = counts[i]});
    AUTO(results_deinit) struct results results = {.events = &events, .is_unscaled = is_unscaled};
    results_init(&results, &(struct idset){(int32_t[]){0}, 1, 1});
    results_add(&results, &counters, 4000000);
    vec_deinit(&counters.opened);
    AUTO(buf_deinit) struct buf text = {0};
    counts_print_total(&results, &(struct count_format){.separator = ","}, "", &text);
    assert_string_equal(buf_string(&text), wanted);
}

TEST(a_multiplexed_count_is_scaled_by_the_time_that_it_ran)
{
    const struct count counts[] = {
        {2000000, 100, 100}, {1500000, 100, 25}, {6000000, 100, 50}, {0, 100, 0}};
    check_table("task-clock,cycles,instructions,branches", counts, false,
                "2.00,msec,task-clock,100,100.00,0.500,CPUs utilized\n"
                "6000000,,cycles,25,25.00,3.000,GHz\n"
                "12000000,,instructions,50,50.00,2.000,insn per cycle\n"
                "<not counted>,,branches,0,0.00,,\n");
    check_table("cycles", counts + 1, true, "1500000,,cycles,25,25.00,,\n");
}

TEST(a_ratio_is_of_events_with_the_same_privileges)
{
    const struct count counts[] = {{1000, 1, 1}, {200, 1, 1}, {50, 1, 1}, {400, 1, 1}, {4, 1, 1}};
    check_table("branches:k,branches:u,branch-misses:u,LLC-loads,LLC-load-misses", counts, false,
                "1000,,branches:k,1,100.00,,\n200,,branches:u,1,100.00,,\n"
                "50,,branch-misses:u,1,100.00,25.00,of all branches\n"
                "400,,LLC-loads,1,100.00,,\n4,,LLC-load-misses,1,100.00,1.00,of all accesses\n");
}

TEST(both_kinds_of_top_down_events_give_the_four_shares)
{
    const char *const direct[] = {"topdown-retiring", "topdown-bad-spec", "topdown-fe-bound",
                                  "topdown-be-bound"};
    const uint64_t slots[] = {400, 100, 200, 300};
    check_shares(direct, slots, 4,
                 "40 retiring;10 bad speculation;20 frontend bound;30 backend bound;");
    check_shares(direct, slots, 3, "0 -;0 -;0 -;");
    const char *const indirect[] = {"topdown-total-slots", "topdown-slots-retired",
                                    "topdown-recovery-bubbles", "topdown-fetch-bubbles",
                                    "topdown-slots-issued"};
    check_shares(indirect, (uint64_t[]){500, 400, 30, 200, 470}, 5,
                 "0 -;40 retiring;10 bad speculation;20 frontend bound;30 backend bound;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_multiplexed_count_is_scaled_by_the_time_that_it_ran),
        cmocka_unit_test(a_ratio_is_of_events_with_the_same_privileges),
        cmocka_unit_test(both_kinds_of_top_down_events_give_the_four_shares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
