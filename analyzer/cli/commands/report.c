#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/browser/browser.h"
#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/info.h"
#include "analyzer/cli/views/report.h"
#include "common/cli/command_line.h"
#include "common/text.h"
#include "common/units.h"

#define DEFAULT_NODE_PERCENT 0.5

struct tree_choice {
    bool is_given, is_off, has_order;
    enum tree_order order;
    double min_percent; /* negative: not given */
};

struct report_options {
    struct row_options rows;
    struct table_options table;
    struct tree_choice tree;
    enum choice children;
    bool as_json, as_text, browses, with_info, only_info;
};

/* perf's "graph,0.5,caller,function,percent", of which each word may be left out. */
static struct error *parse_tree(void *field, const char *value)
{
    struct tree_choice *tree = field;
    AUTO(string_vec_deinit) string_vec words = {0};
    text_split(value ? value : "", ",", &words);
    tree->is_given = true;
    tree->is_off = false;
    VEC_EACH (word, &words) {
        if (!strcmp(*word, "none")) {
            tree->is_off = true;
        } else if (!strcmp(*word, "caller") || !strcmp(*word, "callee")) {
            tree->has_order = true;
            tree->order = !strcmp(*word, "caller") ? TREE_CALLER : TREE_CALLEE;
        } else if (strcmp(*word, "graph") != 0 && strcmp(*word, "function") != 0 &&
                   strcmp(*word, "percent") != 0 && !parse_percent(*word, &tree->min_percent)) {
            return error_usage(
                "'%s' is not supported; use none, caller or callee, and a least percentage "
                "such as caller,2 ('dotperf fold' gives folded stacks)",
                *word);
        }
    }
    return NULL;
}

static struct error *parse_inverted(void *field, const char *value)
{
    (void)value;
    return parse_tree(field, "caller");
}

#define FIELD(name) offsetof(struct report_options, name)

static const struct option_spec specs[] = {
    {"sort", 's', OPTION_CALL, "KEYS",
     "group by these (default: comm,dso,symbol): comm pid\ntid dso symbol srcline cpu core socket "
     "node"
     "\ndso_daddr symbol_daddr host",
     FIELD(rows.order), sort_order_parse},
    {"children", 0, OPTION_SWITCH, NULL, "count callees into their callers (default: yes)",
     FIELD(children), NULL},
    {"call-graph", 'g', OPTION_OPTIONAL, "ORDER",
     "trees: none, caller or callee, with an optional least\npercentage, such as callee,2 "
     "(default: 0.5)",
     FIELD(tree), parse_tree},
    {"inverted", 'G', OPTION_CALL, NULL, "the same as -g caller", FIELD(tree), parse_inverted},
    {"show-nr-samples", 'n', OPTION_FLAG, NULL, "add a column of sample counts",
     FIELD(table.show_samples), NULL},
    {"show-total-period", 0, OPTION_FLAG, NULL, "add a column of event counts",
     FIELD(table.show_period), NULL},
    {"percent-limit", 0, OPTION_CALL, "PERCENT", "hide lighter rows and tree branches",
     FIELD(rows.min_row_percent), reading_parse_percent},
    {"field-separator", 't', OPTION_STRING, "SEP", "separate columns with this, unpadded",
     FIELD(table.separator), NULL},
    {"quiet", 'q', OPTION_FLAG, NULL, "leave out the header lines", FIELD(table.no_header), NULL},
    {"header", 0, OPTION_FLAG, NULL, "first print what 'dotperf info' does, as # comments",
     FIELD(with_info), NULL},
    {"header-only", 0, OPTION_FLAG, NULL, "print only that", FIELD(only_info), NULL},
    {"json", 0, OPTION_FLAG, NULL, "print JSON", FIELD(as_json), NULL},
    {"tui", 0, OPTION_FLAG, NULL, "browse it in the terminal", FIELD(browses), NULL},
    {"stdio", 0, OPTION_FLAG, NULL, "print text (the default), also after --tui", FIELD(as_text),
     NULL},
    {0},
};

static void settle(struct report_options *options, bool has_stacks)
{
    options->browses &= !options->as_text;
    struct row_options *rows = &options->rows;
    const struct tree_choice *tree = &options->tree;
    if (!rows->order.count)
        sort_order_add_default(&rows->order);
    rows->with_children = has_stacks && options->children != CHOICE_NO;
    bool is_for_programs = options->as_json || options->table.separator;
    if (has_stacks && !tree->is_off && (tree->is_given || !is_for_programs))
        rows->tree_order = tree->has_order       ? tree->order
                           : rows->with_children ? TREE_CALLER
                                                 : TREE_CALLEE;
    rows->min_node_percent = tree->min_percent >= 0      ? tree->min_percent
                             : rows->min_row_percent > 0 ? rows->min_row_percent
                                                         : DEFAULT_NODE_PERCENT;
}

static struct error *check(const struct report_options *options, struct analysis *analysis)
{
    if (options->as_json && options->table.separator)
        return error_usage("--json and -t are two output forms; give one of them");
    if (options->browses &&
        (options->as_json || options->table.separator || options->with_info || options->only_info ||
         options->table.show_samples || options->table.show_period))
        return error_usage("--tui has its own columns; leave out --json, -t, -n, "
                           "--show-total-period and --header");
    if (options->as_json && (options->with_info || options->only_info))
        return error_usage("JSON has no comments for a header; use 'dotperf info --json'");
    if ((sort_order_details(&options->rows.order) & DETAIL_DATA) &&
        !recording_has_field(&analysis->recording, PERF_SAMPLE_ADDR))
        return error_new("the recording has no data addresses; record with -d");
    if (!analysis_has_stacks(analysis) && options->tree.is_given && !options->tree.is_off)
        warn(&analysis->recording.warnings, "no-stacks",
             "the recording has no call stacks to draw; record with -g");
    return NULL;
}

struct error *command_report(int argc, char **argv)
{
    struct report_options options = {.tree.min_percent = -1};
    const struct command_line line = {
        .command = "dotperf report",
        .description = "Shows where the samples of a recording fell, heaviest first.",
        .examples = "  dotperf report\n"
                    "  dotperf report --no-children -s symbol --percent-limit 1\n"
                    "  dotperf report -i run1 --comms nginx -s cpu --json\n",
        .alternatives =
            (const char *const[]){"json field-separator tui stdio",
                                  "tui show-nr-samples show-total-period header header-only", NULL},
    };
    AUTO(reading_deinit) struct reading reading = {.merges = true};
    TRY(reading_begin(&reading, line, (struct option_group){"Report", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    struct analysis *analysis = &reading.analysis;
    settle(&options, analysis_has_stacks(analysis));
    TRY(check(&options, analysis));
    if (reading.inputs.count > 1 && (options.with_info || options.only_info))
        return error_usage("a header is of one recording; run 'dotperf info' on each");
    if (options.browses) {
        TRY(reading_run(&reading, sort_order_details(&options.rows.order) | BROWSER_DETAILS));
        return browse_recording(analysis, &options.rows, options.rows.with_children);
    }
    bool needs_callers =
        options.rows.with_children || options.rows.tree_order != TREE_NONE || options.as_json;
    TRY(reading_run(&reading, sort_order_details(&options.rows.order) |
                                  (needs_callers ? DETAIL_CALLERS : 0)));
    if (options.only_info) {
        info_print_comments(analysis, reading_output(&reading));
        return output_close(&reading.output);
    }
    AUTO(rows_deinit) struct rows rows;
    rows_build(&rows, analysis, &options.rows);
    struct output *output = reading_output(&reading);
    if (options.with_info)
        info_print_comments(analysis, output);
    if (options.as_json)
        report_print_json(&rows, output);
    else
        report_print_text(&rows, &options.table, output);
    return output_close(output);
}
