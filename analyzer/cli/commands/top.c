#include <inttypes.h>
#include <poll.h>
#include <sys/resource.h>

#include "analyzer/cli/browser/browser.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/config.h"
#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/commands/top_recorder.h"
#include "analyzer/cli/views/payload.h"
#include "analyzer/cli/views/report.h"
#include "analyzer/live/live.h"
#include "common/cli/command_line.h"
#include "common/parallel.h"
#include "recorder/cli/jvms.h"

/* Of the samples, at each refresh. */
#define KEPT_SHARE 0.75
#define FIRST_REFRESH_NS (600 * NS_PER_MS)
enum { DEFAULT_ENTRIES = 20, CPUS_PER_READER = 8 };

struct top {
    struct option_defaults defaults;
    struct applied_options applied;
    struct record_options recorder;
    struct top_recorder child;
    struct jvms jvms;
    bool asks_jvms;
    struct live live;
    struct browser browser;
    uint64_t delay_ns, iterations, entries;
    enum choice children;
    bool as_text, zeroes, shows_idle;
    struct table_options table;
    struct sort_order keys; /* as given: the browser may regroup */
    size_t warnings_told;
};

static void top_deinit(struct top *top)
{
    browser_deinit(&top->browser);
    live_deinit(&top->live);
    jvms_deinit(&top->jvms);
    record_options_deinit(&top->recorder);
    applied_options_deinit(&top->applied);
    option_defaults_deinit(&top->defaults);
}

#define FIELD(name) offsetof(struct top, name)
static const struct option_spec display_options[] = {
    {"delay", 'd', OPTION_CALL, "SECONDS", "between refreshes (default: 2)", FIELD(delay_ns),
     option_parse_seconds},
    {"zero", 'z', OPTION_FLAG, NULL, "forget old samples at each refresh, not a quarter",
     FIELD(zeroes), NULL},
    {"idle", 0, OPTION_FLAG, NULL, "show idle time", FIELD(shows_idle), NULL},
    {"hide-kernel-symbols", 'K', OPTION_FLAG, NULL, "only samples in user space",
     FIELD(recorder.spaces.only_user), NULL},
    {"hide-user-symbols", 'U', OPTION_FLAG, NULL, "only samples in the kernel",
     FIELD(recorder.spaces.only_kernel), NULL},
    {"hide_kernel_symbols", 0, OPTION_FLAG, NULL, NULL, FIELD(recorder.spaces.only_user), NULL},
    {"hide_user_symbols", 0, OPTION_FLAG, NULL, NULL, FIELD(recorder.spaces.only_kernel), NULL},
    {"sort", 's', OPTION_CALL, "KEYS", "group by these keys of report (default: dso,symbol)",
     FIELD(browser.outline.options.order), sort_order_parse},
    {"children", 0, OPTION_SWITCH, NULL,
     "with stacks, order by time with callees (default: in\nprinted tables)", FIELD(children),
     NULL},
    {"percent-limit", 0, OPTION_CALL, "PERCENT", "hide lighter rows",
     FIELD(browser.outline.options.min_row_percent), option_parse_percent},
    {"comms", 0, OPTION_LIST, "LIST", "only threads with these names",
     FIELD(live.options.filter.comms), NULL},
    {"dsos", 0, OPTION_LIST, "LIST", "only samples in these objects",
     FIELD(live.options.filter.dsos), NULL},
    {"symbols", 0, OPTION_LIST, "LIST", "only samples in these functions",
     FIELD(live.options.filter.symbols), NULL},
    {"runtimes", 0, OPTION_FLAG, NULL, "ask running JVMs for the names of their code, with jcmd",
     FIELD(asks_jvms), NULL},
    {"kallsyms", 0, OPTION_STRING, "FILE", "kernel symbols, in place of /proc/kallsyms",
     FIELD(live.options.symbols.kallsyms), NULL},
    {"stdio", 0, OPTION_FLAG, NULL, "print tables, as it does without a terminal", FIELD(as_text),
     NULL},
    {"iterations", 0, OPTION_NUMBER, "N", "stop after N refreshes", FIELD(iterations), NULL},
    {"entries", 'E', OPTION_NUMBER, "N", "rows in each printed table (default: 20)", FIELD(entries),
     NULL},
    {"show-nr-samples", 'n', OPTION_FLAG, NULL, "add sample counts to each printed table",
     FIELD(table.show_samples), NULL},
    {"show-total-period", 0, OPTION_FLAG, NULL, "and the sums of their periods",
     FIELD(table.show_period), NULL},
    {"tui", 0, OPTION_IGNORED, NULL, "no-op: it is the default on a terminal", 0, NULL},
    {"no-bpf-event", 0, OPTION_IGNORED, NULL, "no-op: naming BPF programs costs nothing", 0, NULL},
    {0},
};

static size_t count_readers(const struct record_options *recorder)
{
    if (!recorder->has_thread_level)
        return min_u64(MAX_THREADS, recorder->thread_count
                                        ? recorder->thread_count
                                        : 1 + parallel_default_threads() / CPUS_PER_READER);
    AUTO(idset_deinit) struct idset cpus = {0};
    AUTO(map64_deinit) struct map64 groups = {0};
    cpus_read("online", &cpus);
    VEC_EACH (cpu, &cpus) {
        struct cpu_place place = cpu_locate(*cpu);
        map64_number(&groups, cpu_group_key(&place, recorder->thread_level));
    }
    return min_u64(MAX_THREADS, max_u64(groups.count, 1));
}

static struct error *start(struct top *top)
{
    struct row_options *rows = &top->browser.outline.options;
    if (!rows->order.count)
        TRY(sort_order_parse(&rows->order, "dso,symbol"));
    if (sort_order_details(&rows->order) & DETAIL_DATA)
        return error_usage("top has no data addresses; use 'record -d' and 'report'");
    rows->zoom.hides_idle = !top->shows_idle;
    top->as_text |= !terminal_is_usable();
    top->live.environment = terminal_environment();
    top->live.environment.threads = count_readers(&top->recorder);
    top->live.environment.progress = NULL;
    top->keys = rows->order;
    top->live.keying.order = &top->keys;
    top->live.keying.speller = &payload_speller;
    top->live.details = BROWSER_DETAILS | DETAIL_NO_INLINED;
    top->browser.outline.stacks = &top->live.stacks;
    top->browser.locator = &top->live.session.locator;
    top->browser.warnings = &top->live.warnings;
    top->browser.is_live = true;
    TRY(top_recorder_start(&top->child, &top->recorder, &top->applied, &top->live.feed));
    struct rlimit files; /* each object that is being sampled stays open */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return NULL;
}

static struct error *print_table(struct top *top, uint64_t elapsed_ns)
{
    struct live *live = &top->live;
    for (; top->warnings_told < live->warnings.count; top->warnings_told++)
        notice("warning: %s", live->warnings.items[top->warnings_told].message);
    struct row_options options = top->browser.outline.options;
    options.with_children = live->profile.has_stacks && top->children != CHOICE_NO;
    AUTO(rows_deinit) struct rows rows;
    rows_build_from(&rows, &live->stacks, &options);
    size_t kept = 0, of_event = 0;
    for (size_t i = 0; i < rows.shown.count; i++) {
        of_event = kept && rows.shown.items[kept - 1]->event == rows.shown.items[i]->event
                       ? of_event + 1
                       : 0;
        if (of_event < top->entries)
            rows.shown.items[kept++] = rows.shown.items[i];
    }
    rows.shown.count = kept;
    struct output output;
    output_open(&output, &(struct output_options){.pager = CHOICE_NO}, &(struct warnings){0});
    buf_printf(&output.text,
               "# After %.1f s: %" PRIu64 " samples taken, %" PRIu64 " lost (%.1f%%)%s\n",
               (double)elapsed_ns / 1e9, live->samples, live->lost,
               percent_of(live->lost, live->lost + live->samples),
               options.zoom.hides_idle ? "; idle is hidden" : "");
    report_print_text(&rows, &top->table, &output);
    buf_add_char(&output.text, '\n');
    return output_close(&output);
}

/* Returns false if it is time to stop. */
static bool wait_until(struct top *top, int stop_fd, uint64_t until_ns)
{
    if (top->browser.terminal.screen) {
        browser_serve(&top->browser, stop_fd, top->live.feed.wake_fd, until_ns);
        return !top->browser.wants_to_quit;
    }
    struct pollfd watched[] = {{stop_fd, POLLIN, 0}, {top->live.feed.wake_fd, POLLIN, 0}};
    uint64_t left_ns = until_ns - min_u64(until_ns, clock_now_ns(CLOCK_MONOTONIC));
    poll(watched, ARRAY_SIZE(watched), (int)min_u64(left_ns / NS_PER_MS + 1, INT32_MAX));
    return !watched[0].revents;
}

static void update_browser(struct top *top)
{
    struct browser *browser = &top->browser;
    browser->samples = top->live.samples;
    browser->lost = top->live.lost;
    bool is_unmatched = false;
    VEC_EACH (warning, &top->live.profile.warnings)
        is_unmatched |= !strcmp(warning->code, "filter-unmatched");
    if (!is_unmatched) /* the function has run since */
        warnings_drop(&top->live.warnings, "filter-unmatched");
    if (!browser->has_profile && top->live.profile.has_stacks && top->children == CHOICE_YES)
        browser->outline.order = BY_CHILDREN;
    if (!browser->is_paused)
        browser_update(browser);
}

static struct error *follow(struct top *top, int stop_fd)
{
    struct live *live = &top->live;
    uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC), refreshes = 0;
    uint64_t due_ns =
        start_ns + (top->as_text ? top->delay_ns : min_u64(top->delay_ns, FIRST_REFRESH_NS));
    for (double keep = 1; !live->has_ended && (!top->iterations || refreshes < top->iterations) &&
                          wait_until(top, stop_fd, due_ns);) {
        TRY(live_advance(live, keep, top->browser.is_paused));
        if (live->is_open)
            top_recorder_take_warnings(&top->child, &live->warnings);
        if (live->is_open && !live->has_ended && !top->as_text && !top->browser.terminal.screen)
            TRY(terminal_open(&top->browser.terminal));
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        bool is_due = now_ns >= due_ns || live->has_ended;
        keep = !is_due ? 1 : top->zeroes ? 0 : KEPT_SHARE;
        if (live->is_ready && !top->as_text)
            update_browser(top);
        else if (live->is_ready && is_due)
            TRY(print_table(top, now_ns - start_ns));
        refreshes += is_due && live->is_ready;
        if (is_due)
            due_ns =
                max_u64(due_ns + (live->is_ready ? top->delay_ns : 0), now_ns + 20 * NS_PER_MS);
    }
    return NULL;
}

struct error *command_top(int argc, char **argv)
{
    const struct environment recorder_environment = terminal_environment();
    AUTO(top_deinit)
    struct top top = {.recorder = record_options_initial(&recorder_environment),
                      .delay_ns = 2 * NS_PER_SECOND,
                      .entries = DEFAULT_ENTRIES};
    top.recorder.argv = argv;
    const struct option_group groups[] = {
        {"Sampling, as in record", target_option_specs, &top.recorder.target},
        {NULL, top_recorder_specs, &top.recorder},
        {NULL, event_option_specs, &top.recorder.events},
        {NULL, rate_option_specs, &top.recorder},
        {NULL, ring_option_specs, &top.recorder},
        {"Display", display_options, &top},
        {NULL, frame_filter_option_specs, &top.live.options},
        {NULL, time_quantum_specs, &top.live.keying},
    };
    struct command_line line = {
        .command = "dotperf top",
        .description = "Shows a live profile. In it, h lists the keys.",
        .examples = "  dotperf top -g\n"
                    "  dotperf top -p 1234 --stdio --iterations 5 -d 10 >> profile.log\n",
        .groups = groups,
        .group_count = ARRAY_SIZE(groups),
        .alternatives = (const char *const[]){RECORD_ALTERNATIVES, NULL},
        .applied = &top.applied,
    };
    TRY(config_parse(&top.defaults, &line, argc, argv));
    if (line.showed_help)
        return NULL;
    TRY(start(&top));
    AUTO_CLOSE int stop_fd = stop_signals_open();
    if (top.asks_jvms) {
        jvms_ask(&top.jvms, &top.recorder.target, false);
        TRY(jvms_keep_asking(&top.jvms));
    }
    TRY(follow(&top, stop_fd));
    TRY(feed_stop(&top.live.feed));
    /* The tasks have ended, and their last profile stays to be read. */
    top.browser.has_ended = top.live.has_ended;
    if (top.browser.terminal.screen && top.live.has_ended && !top.iterations)
        browser_serve(&top.browser, stop_fd, -1, UINT64_MAX);
    return NULL;
}
