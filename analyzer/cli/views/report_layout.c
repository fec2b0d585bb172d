#include "analyzer/cli/views/report_layout.h"

#include "common/text.h"

enum {
    SUMMARY_ROWS = 12, /* with two warnings, they fit in 24 lines */
    FEWEST_SUMMARY_ROWS = 5,
    LONGEST_PLAIN_TABLE = 30,
    FEWEST_BROKEN = 20,
    BROKEN_PERCENT = 25,
};

/* The rows of one event, or of all if they share their keys. */
struct section {
    struct row_options options;
    struct rows rows;
    char *note; /* or NULL */
};

/* The share of an event's stacks that are broken, if its trees are left out for that; else 0. */
static double broken_percent(const struct tally *tally, const struct report_layout *layout,
                             size_t event)
{
    const struct event_stacks *stacks = &tally->event_stacks.items[event];
    double percent = portion_percent(stacks->broken, stacks->all);
    bool may_leave_out = layout->is_for_reader && !layout->request->tree.is_given &&
                         layout->request->rows.tree_order != TREE_NONE;
    return may_leave_out && stacks->broken.samples >= FEWEST_BROKEN &&
                   percent > (double)BROKEN_PERCENT
               ? percent
               : 0;
}

static bool is_any_broken(const struct tally *tally, const struct report_layout *layout)
{
    for (size_t event = 0; event < tally->event_stacks.count; event++)
        if (broken_percent(tally, layout, event) > 0)
            return true;
    return false;
}

/* Takes out of `options` what broken stacks would make wrong. Returns a note on it. */
static char *leave_out_broken(const struct tally *tally, const struct row_request *request,
                              double percent, struct row_options *options)
{
    options->tree_order = TREE_NONE;
    options->with_children &= request->children == CHOICE_YES;
    return must_asprintf(
        "No call trees, as %.0f%% of the stacks are broken; -g shows them anyway.%s", percent,
        tally->broken_chains.samples && portion_percent(tally->broken_chains, tally->stacks) <= 50
            ? " For whole ones, record with --call-graph unwind."
            : "");
}

static void print_note(const char *note, struct output *output)
{
    AUTO(buf_deinit) struct buf lines = {0};
    text_add_wrapped(&lines, note, output->width > 2 ? output->width - 2 : 0);
    char *rest = buf_string(&lines);
    for (const char *line; (line = text_next_line(&rest));)
        buf_printf(&output->text, "# %s\n", line);
}

/* Whether the heaviest rows by self weight are not what the first screen would show anyway. */
static bool needs_summary(const struct report_layout *layout, const struct section *section,
                          size_t events)
{
    const struct row_options *options = &section->options;
    return options->order.keys[0].part != PART_TIME &&
           (options->with_children || options->tree_order != TREE_NONE ||
            ((layout->has_usual_keys || events > 1) &&
             section->rows.shown.count > LONGEST_PLAIN_TABLE));
}

static void print_summaries(const struct report_layout *layout, const struct section *sections,
                            size_t count, struct output *output)
{
    size_t events = 0;
    VEC_EACH (weight, &sections->rows.profile->tally.events)
        events += weight->samples > 0;
    bool is_needed = false;
    for (size_t i = 0; i < count; i++)
        is_needed |= needs_summary(layout, &sections[i], events);
    for (size_t i = 0; is_needed && events && i < count; i++)
        report_print_summary(
            &sections[i].rows, layout->table, max_u64(SUMMARY_ROWS / events, FEWEST_SUMMARY_ROWS),
            layout->has_usual_keys && sort_order_has(&sections[i].options.order, "comm") &&
                sort_order_has(&sections[i].options.order, "symbol"),
            output);
}

static void print_sections(const struct function_stacks *stacks, const struct report_layout *layout,
                           const struct row_options *options, struct output *output)
{
    const struct tally *tally = &stacks->profile->tally;
    size_t orders = layout->orders->of_event.count, count = 0;
    bool is_by_event = orders || is_any_broken(tally, layout);
    size_t most = orders ? orders : is_by_event ? tally->events.count : 1;
    AUTO_FREE struct section *sections = must_calloc(most, sizeof(*sections));
    for (uint32_t event = 0; event < most; event++) {
        if (is_by_event && !tally->events.items[event].samples)
            continue;
        struct section *section = &sections[count++];
        section->options = *options;
        if (orders)
            section->options.order = layout->orders->of_event.items[event];
        if (is_by_event)
            section->options.zoom = (struct zoom){.has_event = true, .event = event};
        double percent = is_by_event ? broken_percent(tally, layout, event) : 0;
        if (percent > 0)
            section->note = leave_out_broken(tally, layout->request, percent, &section->options);
        rows_build_from(&section->rows, stacks, &section->options);
    }
    if (layout->may_summarize && count)
        print_summaries(layout, sections, count, output);
    bool has_printed = false;
    for (struct section *section = sections; section < sections + count; section++) {
        buf_fill(&output->text, '\n', has_printed && section->rows.shown.count);
        has_printed |= section->rows.shown.count > 0;
        if (section->note && !layout->table->no_header)
            print_note(section->note, output);
        free(section->note);
        report_print_text(&section->rows, layout->table, output);
        rows_deinit(&section->rows);
    }
}

static void print_threads(const struct function_stacks *stacks, const struct report_layout *layout,
                          struct output *output)
{
    struct row_options options = {.totals = layout->request->rows.totals};
    error_free(sort_order_parse(&options.order, "pid,tid,comm"));
    AUTO(rows_deinit) struct rows rows;
    rows_build_from(&rows, stacks, &options);
    buf_add_char(&output->text, '\n');
    report_print_text(&rows,
                      &(struct table_options){.show_samples = true,
                                              .show_period = true,
                                              .no_header = layout->table->no_header,
                                              .separator = layout->table->separator},
                      output);
}

void report_lay_out(struct profile *profile, const struct report_layout *layout,
                    struct output *output)
{
    AUTO(function_stacks_deinit) struct function_stacks stacks;
    /* The names beside pids and tids are found in the profile's own stacks. */
    if (layout->table->names_tasks &&
        (layout->orders->of_event.count || (profile->details & (DETAIL_PID | DETAIL_TID))))
        function_stacks_build(&stacks, profile);
    else
        function_stacks_take(&stacks, profile);
    struct row_options options = layout->request->rows;
    if (layout->as_hierarchy && is_any_broken(&profile->tally, layout))
        free(leave_out_broken(&profile->tally, layout->request, 0, &options));
    if (layout->as_hierarchy)
        report_print_hierarchy(&stacks, &options, layout->table, output);
    else
        print_sections(&stacks, layout, &options, output);
    if (layout->with_threads)
        print_threads(&stacks, layout, output);
}
