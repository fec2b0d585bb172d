#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/browser/browser.h"
#include "analyzer/cli/commands/mem.h"
#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/inventory.h"
#include "analyzer/cli/views/report.h"
#include "analyzer/cli/views/report_layout.h"
#include "analyzer/export/info.h"
#include "analyzer/input/folder.h"
#include "analyzer/profile/row_request.h"
#include "analyzer/profile/twins.h"
#include "analyzer/profile/whole.h"
#include "common/cli/command_line.h"

#include <unistd.h>

struct report_options {
    struct row_request request;
    struct table_options table;
    bool as_json, as_csv, as_text, browses, with_info, only_info, with_topology;
    bool as_hierarchy, as_counts, with_threads;
    enum choice is_absolute;
    const char *columns;
};

static struct error *parse_percentage(void *field, const char *value)
{
    *(enum choice *)field = !strcmp(value, "absolute") ? CHOICE_YES : CHOICE_NO;
    return !strcmp(value, "absolute") || !strcmp(value, "relative")
               ? NULL
               : error_usage("'%s' is not relative or absolute", value);
}

#define FIELD(name) offsetof(struct report_options, name)

static const struct option_spec specs[] = {
    {"group", 0, OPTION_FLAG, NULL, "show the events of a group side by side, with ratios",
     FIELD(request.rows.joins_groups), NULL},
    {"show-nr-samples", 'n', OPTION_FLAG, NULL, "add a column of sample counts",
     FIELD(table.show_samples), NULL},
    {"show-total-period", 0, OPTION_FLAG, NULL, "add a column of event counts",
     FIELD(table.show_period), NULL},
    {"show-cpu-utilization", 0, OPTION_FLAG, NULL, "add the shares in the kernel and in user space",
     FIELD(table.show_modes), NULL},
    {"fields", 'F', OPTION_STRING, "COLUMNS",
     "these columns, or after a + these too: keys, overhead\noverhead_children overhead_sys "
     "overhead_us sample period",
     FIELD(columns), NULL},
    {"column-widths", 'w', OPTION_CALL, "LIST", "the columns' widths; 0 is what one needs",
     FIELD(table.widths), report_parse_widths},
    {"verbose", 'v', OPTION_FLAG, NULL, "show objects by their whole paths",
     FIELD(table.show_paths), NULL},
    {"hierarchy", 0, OPTION_FLAG, NULL, "list each key's rows beneath those of the key before",
     FIELD(as_hierarchy), NULL},
    {"percentage", 0, OPTION_CALL, "WHAT",
     "shares of what passes the filters (relative), or of all\ntasks and code (absolute)",
     FIELD(is_absolute), parse_percentage},
    {"threads", 'T', OPTION_FLAG, NULL, "end with each thread's samples and event count",
     FIELD(with_threads), NULL},
    {"stats", 0, OPTION_FLAG, NULL, "print only how many records there are of each type",
     FIELD(as_counts), NULL},
    {"field-separator", 't', OPTION_STRING, "SEP", "separate columns with this, unpadded",
     FIELD(table.separator), NULL},
    {"quiet", 'q', OPTION_FLAG, NULL, "leave out the header lines", FIELD(table.no_header), NULL},
    {"header", 0, OPTION_FLAG, NULL, "first print what 'dotperf info' does, as # comments",
     FIELD(with_info), NULL},
    {"header-only", 0, OPTION_FLAG, NULL, "print only that", FIELD(only_info), NULL},
    {"show-info", 'I', OPTION_FLAG, NULL, "--header, with each CPU's core, socket and node",
     FIELD(with_topology), NULL},
    {"skip-empty", 0, OPTION_IGNORED, NULL, "no-op: an event without samples has no table", 0,
     NULL},
    {"json", 0, OPTION_FLAG, NULL, "print JSON", FIELD(as_json), NULL},
    {"csv", 0, OPTION_FLAG, NULL, "print CSV, with plain numbers", FIELD(as_csv), NULL},
    {"tui", 0, OPTION_FLAG, NULL, "browse it in the terminal", FIELD(browses), NULL},
    {"stdio", 0, OPTION_FLAG, NULL, "print text (the default), also after --tui", FIELD(as_text),
     NULL},
    {0},
};

static bool wants_header(const struct report_options *options)
{
    return options->with_info || options->only_info || options->with_topology;
}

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

/* One of the options that shape a table of text, if any was given. */
static const char *text_option(const struct report_options *options)
{
    const struct table_options *table = &options->table;
    static const uint16_t no_widths[ARRAY_SIZE(table->widths)];
    return options->columns                                           ? "-F"
           : options->as_hierarchy                                    ? "--hierarchy"
           : options->as_counts                                       ? "--stats"
           : options->with_threads                                    ? "-T"
           : table->show_modes                                        ? "--show-cpu-utilization"
           : table->show_paths                                        ? "-v"
           : memcmp(table->widths, no_widths, sizeof(no_widths)) != 0 ? "-w"
                                                                      : NULL;
}

static struct error *check_shape(const struct report_options *options)
{
    const struct row_request *request = &options->request;
    bool browses = options->browses && !options->as_text;
    bool hides_rows = request->rows.symbol_part || request->rows.hides_orphans;
    if (options->as_json || options->as_csv || browses) {
        if (text_option(options))
            return error_usage("%s is for text; leave out --json, --csv and --tui",
                               text_option(options));
        TRY(row_request_refuse_forms(request));
    }
    if (options->is_absolute && (options->as_json || browses))
        return error_usage("--percentage is for text and CSV; leave out --json and --tui");
    if (request->rows.joins_groups &&
        (options->columns || options->as_hierarchy || options->table.show_modes))
        return error_usage(
            "--group has its own columns; leave out -F, --hierarchy and --show-cpu-utilization");
    if (options->as_hierarchy &&
        (options->columns || options->table.separator || options->table.widths[0] || hides_rows ||
         request->children == CHOICE_YES))
        return error_usage("--hierarchy adds up all of the rows beneath each; leave out -F, -t, "
                           "-w, -x, --symbol-filter and --children");
    return NULL;
}

static struct error *check(const void *argument)
{
    const struct report_options *options = argument;
    const struct table_options *table = &options->table;
    bool has_header = wants_header(options);
    TRY(check_shape(options));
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

static struct error *print_rows(struct reading *reading, const struct report_options *options,
                                const struct report_layout *layout, struct output *output)
{
    if (options->as_counts)
        return inventory_add_counts(&reading->profile, &reading->session.recording, &output->text);
    if (!options->as_json && !options->as_csv) {
        report_lay_out(&reading->profile, layout, output);
        return NULL;
    }
    AUTO(rows_deinit) struct rows rows = {0};
    rows_build(&rows, &reading->profile, &options->request.rows);
    if (options->as_json)
        report_print_json(&rows, output);
    else
        report_print_csv(&rows, !options->table.no_header, output);
    return NULL;
}

static struct error *print(struct reading *reading, const struct report_options *options,
                           const struct report_layout *layout)
{
    struct output *output = reading_output(reading);
    if (wants_header(options))
        info_add_comments(&reading->profile, &reading->session.recording, &output->text);
    if (options->with_topology)
        inventory_add_topology(&reading->session.recording, &output->text);
    if (!options->as_json && !options->as_csv && !options->as_counts)
        profile_merge_twins(&reading->profile, &reading->session.filter);
    if (!options->only_info)
        TRY(print_rows(reading, options, layout, output));
    return output_close(output);
}

/* Works out what follows from the options for this recording. */
static struct error *settle(struct report_options *options, struct reading *reading,
                            struct report_layout *layout, struct event_orders *orders)
{
    struct row_request *request = &options->request;
    if (options->browses && request->keying.counts_branches)
        return error_usage("--tui does not show branches; leave it out");
    if (wants_header(options) || options->as_counts || options->is_absolute == CHOICE_YES)
        TRY(recording_refuse_parts(&reading->session.recording));
    if (reading->inputs.count > 1 && (wants_header(options) || options->as_counts))
        return error_usage(
            "a header is of one recording, and so is --stats; run 'dotperf info' on each");
    if (reading->inputs.count > 1 && options->is_absolute == CHOICE_YES)
        return error_usage("--percentage absolute is for one recording; give one -i");
    if (request->rows.joins_groups) {
        request->tree.is_off = true;
        request->children = request->children == CHOICE_YES ? CHOICE_YES : CHOICE_NO;
    }
    if (options->as_hierarchy) {
        request->tree.is_off |= !request->tree.is_given;
        request->children = CHOICE_NO;
    }
    reading->merges_twins = options->browses;
    bool is_for_programs = options->as_json || options->as_csv || options->table.separator;
    bool is_for_reader = !is_for_programs && !options->browses && isatty(STDOUT_FILENO);
    bool has_usual_keys =
        !request->rows.order.count && !request->keying.parent && !request->rows.hides_orphans;
    bool has_usual_form =
        !request->rows.joins_groups && !options->as_hierarchy && !options->columns;
    row_request_settle(request, &reading->session, is_for_programs);
    if (is_for_reader && has_usual_keys && has_usual_form && !request->rows.symbol_part &&
        reading->inputs.count <= 1)
        row_request_suit_events(request, &reading->session, orders);
    request->rows.totals_skip_hidden = options->is_absolute == CHOICE_NO;
    options->table.tree_form = request->tree.form;
    options->table.names_tasks = is_for_reader && !options->columns;
    *layout = (struct report_layout){.request = request,
                                     .orders = orders,
                                     .table = &options->table,
                                     .is_for_reader = is_for_reader,
                                     .may_summarize = is_for_reader && has_usual_form &&
                                                      !options->table.no_header,
                                     .has_usual_keys = has_usual_keys,
                                     .as_hierarchy = options->as_hierarchy,
                                     .with_threads = options->with_threads};
    return NULL;
}

static uint32_t details_of(const struct report_options *options)
{
    return row_request_details(&options->request, options->as_json) |
           (options->browses ? BROWSER_DETAILS : 0) |
           (options->table.names_tasks ? report_name_details(&options->request.rows.order) : 0) |
           (options->with_threads ? DETAIL_PID | DETAIL_TID | DETAIL_COMM : 0) |
           (options->as_counts ? DETAIL_SIDEBAND_SLICES : 0);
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
    if (options.columns)
        TRY(error_context(report_choose_columns(&options.table, request, options.columns), "-F"));
    if (preset)
        preset(request, &reading.session.recording);
    struct report_layout layout;
    AUTO(event_orders_deinit) struct event_orders orders = {0};
    TRY(settle(&options, &reading, &layout, &orders));
    AUTO(profile_deinit) struct profile whole = {0};
    if (options.is_absolute == CHOICE_YES)
        TRY(profile_build_whole(&whole, &reading.session, &request->keying, !options.as_csv));
    request->rows.totals = whole.tally.events.items;
    TRY(reading_run(&reading, details_of(&options)));
    row_request_judge(request, &reading.profile);
    return options.browses
               ? browse_recording(&reading.session.locator, &reading.profile, &request->rows,
                                  request->rows.with_children && request->children == CHOICE_YES)
               : print(&reading, &options, &layout);
}

struct error *command_report(int argc, char **argv)
{
    const struct command_line line = {
        .command = "dotperf report",
        .description = "Shows where the samples of a recording fell, heaviest first.",
        .examples = "  dotperf report\n"
                    "  dotperf report --no-children -s symbol --percent-limit 1\n"
                    "  dotperf report --hierarchy -s comm,symbol\n"
                    "  dotperf report --no-children -g folded,count -F overhead,sample,symbol\n"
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
