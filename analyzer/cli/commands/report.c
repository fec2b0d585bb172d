#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/browser/browser.h"
#include "analyzer/cli/commands/mem.h"
#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/report.h"
#include "analyzer/export/info.h"
#include "analyzer/profile/row_request.h"
#include "analyzer/profile/twins.h"
#include "common/cli/command_line.h"

#include <unistd.h>

struct report_options {
    struct row_request request;
    struct table_options table;
    bool as_json, as_csv, as_text, browses, with_info, only_info;
};

#define FIELD(name) offsetof(struct report_options, name)

static const struct option_spec specs[] = {
    {"group", 0, OPTION_FLAG, NULL, "show the events of a group side by side, with ratios",
     FIELD(request.rows.joins_groups), NULL},
    {"show-nr-samples", 'n', OPTION_FLAG, NULL, "add a column of sample counts",
     FIELD(table.show_samples), NULL},
    {"show-total-period", 0, OPTION_FLAG, NULL, "add a column of event counts",
     FIELD(table.show_period), NULL},
    {"field-separator", 't', OPTION_STRING, "SEP", "separate columns with this, unpadded",
     FIELD(table.separator), NULL},
    {"quiet", 'q', OPTION_FLAG, NULL, "leave out the header lines", FIELD(table.no_header), NULL},
    {"header", 0, OPTION_FLAG, NULL, "first print what 'dotperf info' does, as # comments",
     FIELD(with_info), NULL},
    {"header-only", 0, OPTION_FLAG, NULL, "print only that", FIELD(only_info), NULL},
    {"json", 0, OPTION_FLAG, NULL, "print JSON", FIELD(as_json), NULL},
    {"csv", 0, OPTION_FLAG, NULL, "print CSV, with plain numbers", FIELD(as_csv), NULL},
    {"tui", 0, OPTION_FLAG, NULL, "browse it in the terminal", FIELD(browses), NULL},
    {"stdio", 0, OPTION_FLAG, NULL, "print text (the default), also after --tui", FIELD(as_text),
     NULL},
    {0},
};

static struct error *check_group(const struct report_options *options)
{
    const struct row_request *request = &options->request;
    if (options->as_json || options->as_csv || (options->browses && !options->as_text))
        return error_usage("--group is a table of text; leave out --json, --csv and --tui, or "
                           "separate its columns with -t");
    if (request->tree.is_given && !request->tree.is_off)
        return error_usage("--group has no call trees; leave out -g, or count callees with "
                           "--children");
    if (request->keying.weight || request->keying.counts_branches)
        return error_usage("--group divides the events' own counts; leave out --weight and -b");
    return NULL;
}

static struct error *check(const void *argument)
{
    const struct report_options *options = argument;
    const struct table_options *table = &options->table;
    bool has_header = options->with_info || options->only_info;
    if (options->as_json && table->separator)
        return error_usage("--json and -t are two output forms; give one of them");
    if (options->as_csv && (options->as_json || table->separator))
        return error_usage("--csv, --json and -t are three output forms; give one of them");
    if (options->browses && !options->as_text &&
        (options->as_json || options->as_csv || table->separator || has_header ||
         table->show_samples || table->show_period))
        return error_usage("--tui has its own columns; leave out --json, --csv, -t, -n, "
                           "--show-total-period and --header");
    if ((options->as_json || options->as_csv) && has_header)
        return error_usage("%s has no comments for a header; use 'dotperf info --json'",
                           options->as_csv ? "CSV" : "JSON");
    if (options->as_csv && options->request.tree.is_given && !options->request.tree.is_off)
        return error_usage("CSV has no place for call trees; use --json, or 'dotperf fold'");
    return options->request.rows.joins_groups ? check_group(options) : NULL;
}

static void print_each_event(const struct profile *profile, const struct report_options *options,
                             const struct event_orders *orders, struct output *output)
{
    AUTO(function_stacks_deinit) struct function_stacks stacks;
    function_stacks_build(&stacks, profile);
    bool has_printed = false;
    for (uint32_t event = 0; event < orders->of_event.count; event++) {
        if (!profile->tally.events.items[event].samples)
            continue;
        struct row_options own = options->request.rows;
        own.order = orders->of_event.items[event];
        own.zoom = (struct zoom){.has_event = true, .event = event};
        AUTO(rows_deinit) struct rows rows;
        rows_build_from(&rows, &stacks, &own);
        buf_fill(&output->text, '\n', has_printed && rows.shown.count);
        has_printed |= rows.shown.count > 0;
        report_print_text(&rows, &options->table, output);
    }
}

static struct error *print(struct reading *reading, const struct report_options *options,
                           const struct event_orders *orders)
{
    AUTO(buf_deinit) struct buf info = {0};
    if (options->with_info || options->only_info)
        info_add_comments(&reading->profile, &reading->session.recording, &info);
    if (!options->as_json && !options->as_csv)
        profile_merge_twins(&reading->profile, &reading->session.filter);
    AUTO(rows_deinit) struct rows rows = {0};
    if (!options->only_info && !orders->of_event.count)
        rows_build(&rows, &reading->profile, &options->request.rows);
    struct output *output = reading_output(reading);
    buf_add_string(&output->text, buf_string(&info));
    if (options->as_json)
        report_print_json(&rows, output);
    else if (options->as_csv)
        report_print_csv(&rows, !options->table.no_header, output);
    else if (!options->only_info && orders->of_event.count)
        print_each_event(&reading->profile, options, orders, output);
    else if (!options->only_info)
        report_print_text(&rows, &options->table, output);
    return output_close(output);
}

/* `preset` may be NULL, or completes what the user has not chosen. */
static struct error *report_as(struct command_line line,
                               void (*preset)(struct row_request *, const struct recording *),
                               int argc, char **argv)
{
    struct report_options options = {.request = ROW_REQUEST_INITIAL};
    line.alternatives =
        (const char *const[]){"json csv field-separator tui stdio",
                              "tui show-nr-samples show-total-period header header-only", NULL};
    AUTO(reading_deinit)
    struct reading reading = {.check_options = check,
                              .merges = true,
                              .keying = &options.request.keying,
                              .more_options = {NULL, row_request_specs, &options.request}};
    TRY(reading_begin(&reading, line, (struct option_group){"Report", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    struct row_request *request = &options.request;
    options.browses &= !options.as_text;
    if (preset && request->rows.joins_groups)
        return error_usage("--group divides the events' own counts; use 'dotperf report --group'");
    if (preset)
        preset(request, &reading.session.recording);
    if (options.browses && request->keying.counts_branches)
        return error_usage("--tui does not show branches; leave it out");
    if (request->rows.joins_groups) {
        request->tree.is_off = true;
        request->children = request->children == CHOICE_YES ? CHOICE_YES : CHOICE_NO;
    }
    reading.merges_twins = options.browses;
    bool is_for_programs = options.as_json || options.as_csv || options.table.separator;
    bool may_choose_keys = !request->rows.order.count && !is_for_programs && !options.browses &&
                           !request->rows.joins_groups && reading.inputs.count <= 1 &&
                           isatty(STDOUT_FILENO);
    row_request_settle(request, &reading.session, is_for_programs);
    AUTO(event_orders_deinit) struct event_orders orders = {0};
    if (may_choose_keys)
        row_request_suit_events(request, &reading.session, &orders);
    if (reading.inputs.count > 1 && (options.with_info || options.only_info))
        return error_usage("a header is of one recording; run 'dotperf info' on each");
    TRY(reading_run(&reading, row_request_details(request, options.as_json) |
                                  (options.browses ? BROWSER_DETAILS : 0)));
    row_request_judge(request, &reading.profile);
    return options.browses
               ? browse_recording(&reading.session.locator, &reading.profile, &request->rows,
                                  request->rows.with_children && request->children == CHOICE_YES)
               : print(&reading, &options, &orders);
}

struct error *command_report(int argc, char **argv)
{
    const struct command_line line = {
        .command = "dotperf report",
        .description = "Shows where the samples of a recording fell, heaviest first.",
        .examples = "  dotperf report\n"
                    "  dotperf report --no-children -s symbol --percent-limit 1\n"
                    "  dotperf report --group -s symbol\n"
                    "  dotperf report -i run1 --comms nginx -s cpu --json\n"};
    return report_as(line, NULL, argc, argv);
}

struct error *command_mem_report(int argc, char **argv)
{
    const struct command_line line = {
        .command = "dotperf mem report",
        .description =
            "Shows which accesses to memory cost most. It is 'dotperf report', weighed "
            "by latency,\nwith the keys mem,symbol,dso,symbol_daddr,dso_daddr,snoop,tlb.",
        .examples = "  dotperf mem report -s mem,symbol\n"};
    return report_as(line, row_request_suit_memory, argc, argv);
}
