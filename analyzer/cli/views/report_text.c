#include "analyzer/cli/views/report.h"

#include "analyzer/export/report_json.h"
#include "common/parallel.h"
#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>

enum {
    MAX_COLUMNS = 4 * MAX_GROUP_EVENTS + MAX_SORT_KEYS,
    NARROWEST_NAME = 8,
    WIDEST_PADDING = 100, /* off a terminal, a longer name pushes its neighbours along */
    TREE_MARGIN = 12,
    ROWS_PER_JOB = 2048,
};

enum column_kind {
    COLUMN_CHILDREN,
    COLUMN_SELF,
    COLUMN_RATIO,
    COLUMN_DURATION,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    COLUMN_KEY
};

struct column {
    enum column_kind kind;
    const char *heading;
    size_t key; /* in the order; or a place in the group, or among its ratios */
    size_t width;
    bool is_number;
};

struct table {
    const struct rows *rows;
    const struct table_options *options;
    struct output *output;
    struct column columns[MAX_COLUMNS];
    size_t column_count;
    struct row *const *shown; /* these three are of the current event */
    size_t shown_count;
    uint64_t total_period;
    struct event_group group; /* these three only if the rows join groups */
    struct ratios ratios;
    string_vec headings;
    struct buf cell;
    char *reserved; /* characters that must not appear in a name */
};

static void add_column(struct table *table, enum column_kind kind, const char *heading, size_t key)
{
    bool is_number = kind != COLUMN_KEY || table->rows->options->order.keys[key].type == KEY_NUMBER;
    table->columns[table->column_count++] = (struct column){kind, heading, key, 0, is_number};
}

static bool counts_intervals(const struct table *table, uint32_t event)
{
    const struct profile *profile = table->rows->profile;
    return !profile->weight && event_is_interval(&profile->events.items[event]);
}

static void add_member_columns(struct table *table, enum column_kind kind, const char *suffix)
{
    for (size_t i = 0; i < table->group.count; i++) {
        struct buf heading = {0};
        text_add_inert(&heading, table->rows->profile->events.items[table->group.events[i]].name,
                       table->reserved);
        buf_add_string(&heading, suffix);
        vec_push(&table->headings, buf_string(&heading));
        add_column(table, kind, heading.data, i);
    }
}

static void add_group_columns(struct table *table, uint32_t leader)
{
    table->group = event_group_of(table->rows->profile, leader);
    table->ratios = group_ratios(table->rows->profile, &table->group);
    add_member_columns(table, COLUMN_SELF, "");
    for (size_t i = 0; i < table->ratios.count; i++)
        add_column(table, COLUMN_RATIO, table->ratios.items[i].heading, i);
    if (table->options->show_samples)
        add_member_columns(table, COLUMN_SAMPLES, " samples");
    if (table->options->show_period)
        add_member_columns(table, COLUMN_PERIOD, " period");
}

static void add_event_columns(struct table *table, uint32_t event)
{
    const struct row_options *options = table->rows->options;
    if (options->with_children)
        add_column(table, COLUMN_CHILDREN, "Children", 0);
    add_column(table, COLUMN_SELF, options->with_children ? "Self" : "Overhead", 0);
    if (counts_intervals(table, event) && table->output->is_terminal && !table->options->separator)
        add_column(table, COLUMN_DURATION, "Total", 0);
    if (table->options->show_samples)
        add_column(table, COLUMN_SAMPLES, "Samples", 0);
    if (table->options->show_period)
        add_column(table, COLUMN_PERIOD, "Period", 0);
}

static void choose_columns(struct table *table, uint32_t event)
{
    const struct row_options *options = table->rows->options;
    table->column_count = 0;
    if (options->joins_groups)
        add_group_columns(table, event);
    else
        add_event_columns(table, event);
    for (size_t i = 0; i < options->order.count; i++)
        add_column(table, COLUMN_KEY, sort_key_heading(&options->order.keys[i]), i);
}

static void add_name(const struct table *table, struct buf *out, const char *name)
{
    /* A spreadsheet would run it as a formula, and a script would skip it as a comment. */
    if (table->options->separator && *name && strchr("=+-@#", *name))
        buf_printf(out, "\\x%02x", *name++);
    text_add_inert(out, name, table->reserved);
}

static struct weight weight_of(const struct table *table, const struct column *column,
                               const struct row *row)
{
    if (table->group.count)
        return row_group_weights(table->rows, row)->of[column->key];
    return column->kind == COLUMN_CHILDREN ? row->children : row->self;
}

static double share_of(const struct table *table, const struct column *column,
                       const struct row *row)
{
    return percent_of(weight_of(table, column, row).period,
                      table->group.count
                          ? table->rows->totals.items[table->group.events[column->key]].period
                          : table->total_period);
}

static const char *format_cell(struct table *table, const struct column *column,
                               const struct row *row)
{
    struct buf *cell = &table->cell;
    cell->size = 0;
    if (column->kind == COLUMN_CHILDREN || column->kind == COLUMN_SELF) {
        uint64_t hundredths = (uint64_t)(share_of(table, column, row) * 100 + 0.5);
        buf_add_decimal(cell, hundredths / 100, 1, '0');
        buf_add_char(cell, '.');
        buf_add_decimal(cell, hundredths % 100, 2, '0');
        buf_add_char(cell, '%');
    } else if (column->kind == COLUMN_RATIO) {
        ratio_add_value(&table->ratios.items[column->key], row_group_weights(table->rows, row),
                        cell);
    } else if (column->kind == COLUMN_DURATION) {
        buf_add_string(cell,
                       format_duration(table->rows->options->with_children ? row->children.period
                                                                           : row->self.period)
                           .text);
    } else if (column->kind != COLUMN_KEY) {
        struct weight weight = weight_of(table, column, row);
        buf_add_decimal(cell, column->kind == COLUMN_SAMPLES ? weight.samples : weight.period, 1,
                        '0');
    } else if (column->is_number) {
        buf_printf(cell, "%d", (int32_t)row_value(table->rows, row, column->key));
    } else {
        const struct sort_key *key = &table->rows->options->order.keys[column->key];
        if (!strcmp(key->name, "symbol"))
            buf_add_string(cell, !row->in_kernel ? "[.] " : row->in_user ? "[*] " : "[k] ");
        uint32_t value = row_value(table->rows, row, column->key);
        const char *text = sort_key_text(table->rows->profile, key, value);
        if (sort_key_kind(table->rows->profile, key, value) == CELL_TEXT)
            add_name(table, cell, text);
        else
            buf_add_string(cell, text);
        if (!strcmp(key->name, "symbol") && !row->has_own_code)
            buf_add_string(cell, INLINED_MARK);
    }
    return buf_string(cell);
}

/* Takes a character at a time from the widest name column; the last one counts as half. */
static void fit_columns(struct table *table)
{
    size_t total = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        column->width =
            min_u64(column->width, table->output->width ? table->output->width : WIDEST_PADDING);
        total += 2 + column->width;
    }
    for (; table->output->width && total > table->output->width; total--) {
        struct column *widest = NULL;
        size_t widest_claim = 0;
        for (size_t i = 0; i < table->column_count; i++) {
            struct column *column = &table->columns[i];
            size_t claim = column->width * (i + 1 < table->column_count ? 2 : 1);
            if (!column->is_number && column->width > NARROWEST_NAME && claim > widest_claim) {
                widest = column;
                widest_claim = claim;
            }
        }
        if (!widest)
            return;
        widest->width--;
    }
}

struct measuring {
    const struct table *table;
    size_t (*widths)[MAX_COLUMNS]; /* by job */
};

static struct error *measure_rows(void *argument, size_t job, size_t worker)
{
    (void)worker;
    const struct measuring *measuring = argument;
    struct table table = *measuring->table;
    table.cell = (struct buf){0};
    size_t first = job * ROWS_PER_JOB, end = min_u64(first + ROWS_PER_JOB, table.shown_count);
    for (size_t i = 0; i < table.column_count; i++) {
        const struct column *column = &table.columns[i];
        /* Thousands of rows may share a command or an object. */
        AUTO(map64_deinit) struct map64 seen = {0};
        bool repeats = column->kind == COLUMN_KEY &&
                       strcmp(table.rows->options->order.keys[column->key].name, "symbol") != 0;
        size_t width = 0;
        for (size_t n = first; column->kind > COLUMN_SELF && n < end; n++) {
            size_t known = seen.count;
            if (!repeats ||
                map64_number(&seen, row_value(table.rows, table.shown[n], column->key)) == known)
                width = max_u64(width, text_width(format_cell(&table, column, table.shown[n])));
        }
        measuring->widths[job][i] = width;
    }
    buf_deinit(&table.cell);
    return NULL;
}

static void measure_columns(struct table *table)
{
    size_t jobs = (table->shown_count + ROWS_PER_JOB - 1) / ROWS_PER_JOB;
    struct measuring measuring = {table, must_calloc(jobs, sizeof(*measuring.widths))};
    error_free(parallel_run(table->rows->profile->threads, jobs, measure_rows, &measuring));
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        column->width = max_u64(text_width(column->heading),
                                column->kind <= COLUMN_SELF ? strlen("Children") : 0);
        for (size_t job = 0; job < jobs; job++)
            column->width = max_u64(column->width, measuring.widths[job][i]);
    }
    free(measuring.widths);
    fit_columns(table);
}

static void print_cell(struct table *table, size_t index, const char *text, const char *color)
{
    struct output *output = table->output;
    const struct column *column = &table->columns[index];
    if (table->options->separator) {
        buf_add_string(&output->text, index ? table->options->separator : "");
        buf_add_string(&output->text, text);
        return;
    }
    size_t padding = column->width - min_u64(column->width, text_width(text));
    buf_fill(&output->text, ' ', (index ? 2 : 0) + (column->is_number ? padding : 0));
    if (color)
        output_color(output, color);
    text_add_fitted(&output->text, text, output->width ? column->width : SIZE_MAX);
    if (color)
        output_color(output, NULL);
    if (!column->is_number && index + 1 < table->column_count)
        buf_fill(&output->text, ' ', padding);
}

static void print_row(struct table *table, const struct row *row)
{
    buf_fill(&table->output->text, ' ', table->options->separator ? 0 : 2);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        const char *color =
            column->kind <= COLUMN_SELF ? color_of_share(share_of(table, column, row)) : NULL;
        print_cell(table, i, format_cell(table, column, row), color);
    }
    buf_add_char(&table->output->text, '\n');
}

/* The rest of a line that has used `used` columns. */
static void print_fitted_line(struct table *table, size_t used, const char *inert)
{
    size_t width = table->output->width;
    text_add_fitted(&table->output->text, inert,
                    width ? max_u64(width - min_u64(width, used), 3) : SIZE_MAX);
    buf_add_char(&table->output->text, '\n');
}

static void print_totals(struct table *table, uint32_t event)
{
    const struct profile *profile = table->rows->profile;
    const struct weight *total = &table->rows->totals.items[event];
    struct buf *out = &table->output->text;
    AUTO_FREE char *name = text_inert(profile->events.items[event].name);
    AUTO_FREE char *title =
        must_asprintf("# Samples: %" PRIu64 " of event '%s'", total->samples, name);
    print_fitted_line(table, 0, title);
    buf_printf(out, "# Event count (approx.): %" PRIu64 "\n", total->period);
    if (profile->weight) {
        buf_add_string(out, "# Weight: ");
        text_add_inert(out, profile->weight, "");
        buf_add_char(out, '\n');
    }
    /* Programs read what a report of record --off-cpu prints, so that stays as it is. */
    if (counts_intervals(table, event) &&
        (table->output->is_terminal ||
         profile->events.items[event].attr.type != PERF_TYPE_SOFTWARE))
        buf_printf(out, "# Total time: %s\n", format_duration(total->period).text);
}

static void print_group_totals(struct table *table)
{
    struct buf *out = &table->output->text;
    struct group_weights totals = {0};
    for (size_t i = 0; i < table->group.count; i++) {
        print_totals(table, table->group.events[i]);
        totals.of[i] = table->rows->totals.items[table->group.events[i]];
    }
    for (size_t i = 0; i < table->ratios.count; i++) {
        buf_printf(out, "# Overall %s: ", table->ratios.items[i].heading);
        ratio_add_value(&table->ratios.items[i], &totals, out);
        buf_add_char(out, '\n');
    }
}

static void print_header(struct table *table, uint32_t event)
{
    struct buf *out = &table->output->text;
    if (table->group.count)
        print_group_totals(table);
    else
        print_totals(table, event);
    buf_add_string(out, "#\n# ");
    for (size_t i = 0; i < table->column_count; i++)
        print_cell(table, i, table->columns[i].heading, NULL);
    buf_add_char(out, '\n');
    if (table->options->separator)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        buf_add_string(out, i ? "  " : "# ");
        buf_fill(out, '.', table->columns[i].width);
    }
    buf_add_string(out, "\n#\n");
}

/* Where a tree stands at one depth. */
struct level {
    size_t margin_size; /* of the text before its children's lines */
    uint64_t period;
};

/* On a terminal, the outermost rails of a deep tree give way, so that names stay in view. */
static size_t print_margin(struct table *table, const struct buf *margin, size_t size)
{
    size_t width = table->output->width;
    size_t hidden =
        width && TREE_MARGIN + size > width / 2 ? min_u64(size, TREE_MARGIN + size - width / 2) : 0;
    buf_fill(&table->output->text, ' ', TREE_MARGIN - 1);
    buf_add_char(&table->output->text, hidden ? '<' : ' ');
    buf_add(&table->output->text, margin->data + hidden, size - hidden);
    return TREE_MARGIN + size - hidden;
}

/* A node with all of its parent's weight goes straight below it; any other opens a branch. */
static void print_tree(struct table *table, const struct row *row)
{
    struct output *output = table->output;
    VEC(struct level) levels = {0};
    AUTO(buf_deinit) struct buf margin = {0};
    buf_room(&margin, 1);
    vec_push(&levels, (struct level){0, table->rows->options->with_children ? row->children.period
                                                                            : row->self.period});
    VEC_EACH (node, &row->tree) {
        struct level level = levels.items[node->depth];
        levels.count = node->depth + 1;
        margin.size = level.margin_size;
        size_t used = print_margin(table, &margin, margin.size);
        if (node->weight.period != level.period || !node->is_last) {
            double percent = percent_of(node->weight.period, table->total_period);
            buf_add_string(&output->text, node->is_last ? "`--" : "|--");
            output_color(output, color_of_share(percent));
            size_t start = output->text.size;
            buf_printf(&output->text, "%.2f%%", percent);
            size_t size = output->text.size - start;
            output_color(output, NULL);
            buf_add_string(&output->text, "--");
            buf_add_string(&margin, node->is_last ? "   " : "|  ");
            level = (struct level){margin.size, node->weight.period};
            used += size + 5;
        }
        vec_push(&levels, level);
        table->cell.size = 0;
        add_name(table, &table->cell,
                 intern_text(&table->rows->profile->naming.strings, node->name));
        buf_add_string(&table->cell, node->is_inlined ? INLINED_MARK : "");
        print_fitted_line(table, used, buf_string(&table->cell));
    }
    buf_add_char(&output->text, '\n');
    vec_deinit(&levels);
}

static size_t names_in_row(const void *argument, size_t index)
{
    const struct table *table = argument;
    return table->column_count + table->shown[index]->tree.count;
}

static void print_rows(const void *argument, size_t first, size_t end, struct output *output)
{
    struct table table = *(const struct table *)argument;
    table.output = output;
    table.cell = (struct buf){0};
    for (size_t i = first; i < end; i++) {
        print_row(&table, table.shown[i]);
        if (table.shown[i]->tree.count > 1)
            print_tree(&table, table.shown[i]);
    }
    buf_deinit(&table.cell);
}

void report_print_text(const struct rows *rows, const struct table_options *options,
                       struct output *output)
{
    struct table table = {.rows = rows, .options = options, .output = output};
    table.reserved =
        options->separator ? must_asprintf("%s\"", options->separator) : must_strdup("");
    for (size_t first = 0, end = 0; first < rows->shown.count; first = end) {
        uint32_t event = rows->shown.items[first]->event;
        while (end < rows->shown.count && rows->shown.items[end]->event == event)
            end++;
        choose_columns(&table, event);
        table.total_period = rows->totals.items[event].period;
        table.shown = rows->shown.items + first;
        table.shown_count = end - first;
        if (!options->separator)
            measure_columns(&table);
        buf_fill(&output->text, '\n', first > 0);
        if (!options->no_header)
            print_header(&table, event);
        output_in_parallel(output,
                           &(struct printout){&table, table.shown_count, names_in_row, print_rows},
                           rows->profile->threads);
    }
    free(table.reserved);
    string_vec_deinit(&table.headings);
}

static void spill(void *output)
{
    output_spill(output);
}

void report_print_json(const struct rows *rows, struct output *output)
{
    report_add_json(rows, &output->text, spill, output);
}
