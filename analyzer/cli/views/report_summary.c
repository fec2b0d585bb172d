/* The short table by self weight with which a report begins on a terminal. */
#include "analyzer/cli/views/report_table.h"

#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>

enum { MOST_IN_SPLIT = 4 };

/* Copies of rows, without their trees. */
typedef VEC(struct row) row_vec;

struct ranking {
    const struct rows *rows;
    size_t first_key, end_key; /* those that the rows still differ in */
};

static int compare_rows(const void *a, const void *b, void *argument)
{
    const struct ranking *ranking = argument;
    const struct rows *rows = ranking->rows;
    const struct row *left = a, *right = b;
    int order = compare_u64(right->self.period, left->self.period);
    for (size_t i = ranking->first_key; !order && i < ranking->end_key; i++)
        order = sort_key_compare(rows->profile, &rows->options->order.keys[i],
                                 row_value(rows, left, i), row_value(rows, right, i));
    return order;
}

static void add_row(struct row *sum, const struct row *row)
{
    weight_add(&sum->self, row->self);
    weight_add(&sum->children, row->children);
    sum->kernel_period += row->kernel_period;
    sum->in_kernel |= row->in_kernel;
    sum->in_user |= row->in_user;
    sum->has_own_code |= row->has_own_code;
}

/* The first keys of a report whose threads can be joined. */
enum { KEY_COMM, KEY_DSO };

/* An event's rows that have weight of their own, heaviest first. If it `joins`, equal ones are one.
 */
static row_vec rank(struct ranking ranking, uint32_t event, bool joins)
{
    const struct rows *rows = ranking.rows;
    AUTO(intern_deinit) struct intern numbers = {0};
    row_vec sums = {0};
    VEC_EACH (row, &rows->all) {
        if (row->event != event || row_is_hidden(rows, row))
            continue;
        uint32_t values[MAX_SORT_KEYS] = {0};
        for (size_t i = ranking.first_key; joins && i < ranking.end_key; i++)
            values[i - ranking.first_key] = row_value(rows, row, i);
        size_t number =
            joins ? intern_add(&numbers, values, ranking.end_key - ranking.first_key) : sums.count;
        if (number < sums.count)
            add_row(&sums.items[number], row);
        else
            vec_push(&sums, *row);
    }
    size_t kept = 0;
    VEC_EACH (row, &sums)
        if (row->self.samples)
            sums.items[kept++] = *row;
    sums.count = kept;
    if (kept)
        qsort_r(sums.items, kept, sizeof(*sums.items), compare_rows, &ranking);
    return sums;
}

/* One line of the heaviest values of a key. */
static void print_split(const struct rows *rows, uint32_t event, size_t key, const char *title,
                        struct output *output)
{
    row_vec sums = rank((struct ranking){rows, key, key + 1}, event, true);
    AUTO(buf_deinit) struct buf line = {0};
    buf_printf(&line, "# %s: ", title);
    size_t told = 0;
    for (; told < min_u64(sums.count, MOST_IN_SPLIT); told++) {
        const struct row *row = &sums.items[told];
        AUTO_FREE char *name = text_inert(sort_key_text(
            rows->profile, &rows->options->order.keys[key], row_value(rows, row, key)));
        if (told && output->width &&
            line.size + strlen(name) + strlen(", 99.9% and 999 more") > output->width)
            break;
        buf_printf(&line, "%s%s %.1f%%", told ? ", " : "", name,
                   percent_of(row->self.period, rows->totals.items[event].period));
    }
    if (told < sums.count)
        buf_printf(&line, " and %zu more", sums.count - told);
    output_fitted_line(output, 0, buf_string(&line));
    vec_deinit(&sums);
}

static void print_title(const struct rows *rows, uint32_t event, struct output *output)
{
    const struct profile *profile = rows->profile;
    const struct event *own = &profile->events.items[event];
    const struct weight *total = &rows->totals.items[event];
    AUTO(buf_deinit) struct buf line = {0};
    buf_printf(&line, "# Heaviest by self %s: %" PRIu64 " samples of '",
               profile->weight                     ? profile->weight
               : profile_counts_time(profile, own) ? "time"
                                                   : "count",
               total->samples);
    text_add_inert(&line, own->name, "");
    buf_add_char(&line, '\'');
    if (profile_counts_time(profile, own))
        buf_printf(&line, ", %s in all", format_duration(total->period).text);
    output_color(output, ANSI_BOLD);
    output_fitted_line(output, 0, buf_string(&line));
    output_color(output, NULL);
}

/* `top` has the rows of one event. */
static void print_table(const struct rows *top, const struct table_options *given,
                        bool joins_threads, struct output *output)
{
    struct table_options options = *given;
    options.replaces_numbers = true;
    options.chosen[options.chosen_count++].kind = COLUMN_SELF;
    options.chosen[options.chosen_count++].kind = COLUMN_DURATION;
    if (top->options->with_children)
        options.chosen[options.chosen_count++].kind = COLUMN_CHILDREN;
    AUTO(table_deinit) struct table table;
    table_init(&table, top, &options, output);
    if (!table_next_event(&table))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < table.column_count; i++)
        if (!joins_threads || table.columns[i].kind != COLUMN_KEY ||
            table.columns[i].key != KEY_COMM)
            table.columns[kept++] = table.columns[i];
    table.column_count = kept;
    table.columns[0].heading = "Self";
    table_measure(&table);
    table_print_headings(&table);
    VEC_EACH (row, &top->shown)
        table_print_row(&table, *row);
}

static void summarize_event(const struct rows *rows, uint32_t event,
                            const struct table_options *options, size_t count, bool joins_threads,
                            struct output *output)
{
    row_vec ranked =
        rank((struct ranking){rows, joins_threads ? KEY_DSO : 0, rows->options->order.count}, event,
             joins_threads);
    struct rows top = *rows;
    memset(&top.shown, 0, sizeof(top.shown));
    uint64_t total = rows->totals.items[event].period, rest = 0;
    VEC_EACH (row, &ranked) {
        if (top.shown.count < count &&
            percent_of(row->self.period, total) >= rows->options->min_row_percent)
            vec_push(&top.shown, row);
        else
            rest += row->self.period;
    }
    if (top.shown.count) {
        print_title(rows, event, output);
        if (joins_threads) {
            print_split(rows, event, KEY_COMM, "Threads", output);
            print_split(rows, event, KEY_DSO, "Objects", output);
        }
        print_table(&top, options, joins_threads, output);
        AUTO_FREE char *others = must_asprintf("  %7.2f%%  in %zu more", percent_of(rest, total),
                                               ranked.count - top.shown.count);
        if (ranked.count > top.shown.count)
            output_fitted_line(output, 0, others);
        buf_add_char(&output->text, '\n');
    }
    vec_deinit(&top.shown);
    vec_deinit(&ranked);
}

void report_print_summary(const struct rows *rows, const struct table_options *options,
                          size_t count, bool joins_threads, struct output *output)
{
    for (uint32_t event = 0; event < rows->totals.count; event++)
        if (rows->profile->tally.events.items[event].samples)
            summarize_event(rows, event, options, count, joins_threads, output);
}
