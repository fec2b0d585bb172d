/* `lock contention` is `latency -e kernel-lock`, in perf's columns. */
#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/summaries.h"

enum column { WAIT_TOTAL, CONTENDED, WAIT_MAX, WAIT_MIN, AVG_WAIT, COLUMNS };

struct lock_options {
    enum column column;
    uint64_t entries;
    bool by_thread, by_lock;
};

static struct error *parse_column(void *field, const char *value)
{
    static const char *const names[COLUMNS] = {"wait_total", "contended", "wait_max", "wait_min",
                                               "avg_wait"};
    for (enum column column = 0; column < COLUMNS; column++) {
        *(enum column *)field = column;
        if (!strcmp(value, names[column]))
            return NULL;
    }
    return error_usage("'%s' is not wait_total, contended, wait_max, wait_min or avg_wait", value);
}

static uint64_t value_of(const struct latency_row *row, enum column column)
{
    const struct spread *spread = &row->spread;
    const uint64_t values[COLUMNS] = {spread->total_ns, spread->count, spread->max_ns,
                                      spread->min_ns, spread_mean_ns(spread)};
    return values[column];
}

static int compare_rows(const void *a, const void *b, void *argument)
{
    int order = 0;
    for (int i = -1; !order && i < COLUMNS; i++) {
        enum column column = i < 0 ? *(const enum column *)argument : (enum column)i;
        order = compare_u64(value_of(b, column), value_of(a, column));
    }
    return order;
}

#define FIELD(name) offsetof(struct lock_options, name)
static const struct option_spec specs[] = {
    {"key", 'k', OPTION_CALL, "KEY",
     "sort by wait_total (the default), contended, wait_max,\nwait_min or avg_wait", FIELD(column),
     parse_column},
    {"entries", 'E', OPTION_NUMBER, "N", "print only so many rows", FIELD(entries), NULL},
    {NULL, 't', OPTION_FLAG, NULL, "a row for each thread, and not for each caller",
     FIELD(by_thread), NULL},
    {"threads", 0, OPTION_FLAG, NULL, NULL, FIELD(by_thread), NULL},
    {"lock-addr", 'l', OPTION_FLAG, NULL, "a row for each lock", FIELD(by_lock), NULL},
    {0},
};

static struct error *check(const void *argument)
{
    const struct lock_options *options = argument;
    return options->by_thread && options->by_lock
               ? error_usage("give -t or -l; for both, use 'dotperf latency -s tid,lock'")
               : NULL;
}

struct error *command_lock_contention(int argc, char **argv)
{
    struct lock_options own = {0};
    const struct command_line line = {
        .command = "dotperf lock contention",
        .description = "Shows which functions of the kernel waited for locks, and how long.\n"
                       "'dotperf latency -e kernel-lock' adds percentiles and stacks.",
        .examples = "  dotperf lock contention -E 10\n",
    };
    AUTO(reading_deinit)
    struct reading reading = {.check_options = check, .only_event = KERNEL_LOCK_EVENT};
    TRY(reading_begin(&reading, line, (struct option_group){"Contention", specs, &own}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    struct latency_options options = {0};
    TRY(sort_order_parse(&options.order, own.by_thread ? "tid,comm"
                                         : own.by_lock ? "type,lock"
                                                       : "type,kernel_caller"));
    AUTO(latency_deinit) struct latency latency;
    TRY(latency_prepare(&latency, &reading.session, &options));
    TRY(profile_build_keyed(&reading.profile, &reading.session, latency.details, &latency.keying));
    latency_build(&latency, &reading.profile);
    /* Only a stack's first frames matter here, and perf records no more. */
    warnings_drop(&reading.profile.warnings, "stacks-");
    struct latency_table *table = latency.tables.items;
    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof(struct latency_row), compare_rows,
                &own.column);
    print_lock_contention(&latency, table->rows.items,
                          min_u64(table->rows.count, own.entries ? own.entries : UINT64_MAX),
                          reading_output(&reading));
    return output_close(&reading.output);
}
