/* `sched latency` and `sched timehist`. Each listens to one pass, and keeps nothing of an interval.
 */
#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/summaries.h"
#include "common/text.h"

struct sched {
    struct reading reading;
    struct thread_totals totals;
    struct timehist timehist;
    u32_vec keys;
    bool per_thread, only_summary, with_summary;
    size_t warnings_said;
};

static void sched_deinit(struct sched *sched)
{
    reading_deinit(&sched->reading);
    thread_totals_deinit(&sched->totals);
    timehist_deinit(&sched->timehist);
    vec_deinit(&sched->keys);
}

static struct error *parse_keys(void *field, const char *value)
{
    static const char *const names[] = {[BY_MEAN_DELAY] = "avg",
                                        [BY_LONGEST_DELAY] = "max",
                                        [BY_SWITCHES] = "switch",
                                        [BY_RUN_TIME] = "runtime",
                                        [BY_TID] = "pid"};
    AUTO(string_vec_deinit) string_vec words = {0};
    text_split(value, ", ", &words);
    VEC_EACH (word, &words) {
        uint32_t key = 0;
        while (key < ARRAY_SIZE(names) && (!names[key] || strcmp(names[key], *word) != 0))
            key++;
        if (key == ARRAY_SIZE(names))
            return error_usage("'%s' is not avg, max, switch, runtime or pid", *word);
        vec_push((u32_vec *)field, key);
    }
    return words.count ? NULL : error_usage("the value is empty");
}

#define FIELD(name) offsetof(struct sched, name)

struct error *command_sched_latency(int argc, char **argv)
{
    static const struct option_spec specs[] = {
        {"sort", 's', OPTION_CALL, "KEYS",
         "avg, max, switch, runtime or pid\n(default: the first four)", FIELD(keys), parse_keys},
        {"pids", 'p', OPTION_FLAG, NULL, "a row for each thread, and not for each name",
         FIELD(per_thread), NULL},
        {"CPU", 0, OPTION_CPUS, "LIST", NULL, FIELD(reading.options.filter.cpus), NULL},
        {0},
    };
    const struct command_line line = {
        .command = "dotperf sched latency",
        .description = "Shows how long each task ran, and how long it waited for a CPU.\n"
                       "'dotperf latency -e runnable' adds percentiles and stacks.",
        .examples = "  dotperf sched latency -s max\n",
    };
    AUTO(sched_deinit)
    struct sched sched = {.reading = {.takes = TAKES_TASK_FILTERS,
                                      .derive = {.counts_like_perf = true,
                                                 .hear = thread_totals_hear,
                                                 .context = &sched.totals,
                                                 .heard_kinds = INTERVAL_BIT(INTERVAL_RUN) |
                                                                INTERVAL_BIT(INTERVAL_RUNNABLE),
                                                 .adds_no_events = true}}};
    TRY(reading_begin(&sched.reading, line, (struct option_group){"Latency", specs, &sched}, argc,
                      argv));
    if (sched.reading.is_done)
        return NULL;
    TRY(parse_keys(&sched.keys, "avg,max,switch,runtime"));
    if (!sched.per_thread)
        thread_totals_merge_by_name(&sched.totals);
    thread_totals_sort(&sched.totals, &sched.keys);
    print_sched_latency(&sched.totals, reading_output(&sched.reading));
    return output_close(&sched.reading.output);
}

static void begin_output(struct sched *sched)
{
    if (LIKELY(sched->timehist.output))
        return;
    sched->warnings_said = reading_warnings(&sched->reading)->count;
    sched->timehist.output = reading_output(&sched->reading);
    if (!sched->only_summary)
        timehist_print_headings(&sched->timehist);
}

static void hear_run(void *context, const struct interval *run)
{
    struct sched *sched = context;
    if (sched->only_summary || sched->with_summary)
        thread_totals_hear(&sched->totals, run);
    if (sched->only_summary)
        return;
    begin_output(sched);
    timehist_print_run(&sched->timehist, run);
}

struct error *command_sched_timehist(int argc, char **argv)
{
    static const struct option_spec specs[] = {
        {"state", 0, OPTION_FLAG, NULL, "add the state that the task left the CPU in",
         FIELD(timehist.with_state), NULL},
        {"summary", 's', OPTION_FLAG, NULL, "print only each thread's totals", FIELD(only_summary),
         NULL},
        {"with-summary", 'S', OPTION_FLAG, NULL, "add them at the end", FIELD(with_summary), NULL},
        {NULL, 'p', OPTION_PIDS, "LIST", "the same as --pid", FIELD(reading.options.filter.pids),
         NULL},
        {NULL, 't', OPTION_PIDS, "LIST", "the same as --tid", FIELD(reading.options.filter.tids),
         NULL},
        {0},
    };
    const struct command_line line = {
        .command = "dotperf sched timehist",
        .description = "Prints each turn on a CPU as it ends: how long the task had been off the "
                       "CPU,\nhow much of that it was runnable, and how long it ran.",
        .examples = "  dotperf sched timehist --state\n",
    };
    AUTO(sched_deinit)
    struct sched sched = {.reading = {.takes = TAKES_TASK_FILTERS,
                                      .derive = {.counts_like_perf = true,
                                                 .hear = hear_run,
                                                 .context = &sched,
                                                 .heard_kinds = INTERVAL_BIT(INTERVAL_RUN),
                                                 .adds_no_events = true}}};
    TRY(reading_begin(&sched.reading, line, (struct option_group){"History", specs, &sched}, argc,
                      argv));
    if (sched.reading.is_done)
        return NULL;
    begin_output(&sched);
    if (sched.only_summary || sched.with_summary) {
        thread_totals_sort(&sched.totals, &sched.keys);
        print_run_summary(&sched.totals, &sched.reading.output);
    }
    TRY(output_close(&sched.reading.output));
    const struct warnings *warnings = reading_warnings(&sched.reading);
    for (size_t i = sched.warnings_said; i < warnings->count; i++)
        notice("warning: %s", warnings->items[i].message);
    return NULL;
}
