#include "analyzer/cli/views/report_table.h"

#include "analyzer/export/report_json.h"
#include "analyzer/profile/task_names.h"
#include "common/parallel.h"
#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>

enum {
    NARROWEST_NAME = 8,
    WIDEST_PADDING = 100, /* off a terminal, a longer name pushes its neighbours along */
    ROWS_PER_JOB = 2048,
};

static void add_column(struct table *table, enum column_kind kind, const char *heading, size_t key)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].kind == kind && table->columns[i].key == key)
            return;
    bool is_number =
        kind < COLUMN_KEY ||
        (kind == COLUMN_KEY && table->rows->options->order.keys[key].type == KEY_NUMBER);
    table->columns[table->column_count++] =
        (struct column){kind, heading, key, .is_number = is_number};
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

/* Which key gets a column of names beside it, or NULL. */
static const char *key_to_name(const struct sort_order *order)
{
    return sort_order_has(order, "comm")  ? NULL
           : sort_order_has(order, "tid") ? "tid"
           : sort_order_has(order, "pid") ? "pid"
                                          : NULL;
}

uint32_t report_name_details(const struct sort_order *order)
{
    const char *key = key_to_name(order);
    return !key ? 0 : DETAIL_COMM | (!strcmp(key, "pid") ? DETAIL_PROCESS : 0);
}

static void add_key_column(struct table *table, size_t key)
{
    const struct sort_order *order = &table->rows->options->order;
    add_column(table, COLUMN_KEY, sort_key_heading(&order->keys[key]), key);
    const char *named = key_to_name(order);
    if (table->task_names.count && named && !strcmp(order->keys[key].name, named))
        add_column(table, COLUMN_TASK_NAME, "Command", key);
}

static void add_number_column(struct table *table, enum column_kind kind, uint32_t event)
{
    static const char *const headings[] = {
        [COLUMN_CHILDREN] = "Children", [COLUMN_KERNEL] = "sys",     [COLUMN_USER] = "usr",
        [COLUMN_SELF] = "Self",         [COLUMN_DURATION] = "Total", [COLUMN_SAMPLES] = "Samples",
        [COLUMN_PERIOD] = "Period"};
    bool with_children = table->rows->options->with_children;
    if (kind == COLUMN_DURATION && !(counts_intervals(table, event) && table->output->is_terminal &&
                                     !table->options->separator))
        return;
    add_column(table, kind, kind == COLUMN_SELF && !with_children ? "Overhead" : headings[kind], 0);
}

static void add_event_columns(struct table *table, uint32_t event)
{
    const struct table_options *options = table->options;
    if (!options->replaces_numbers) {
        if (table->rows->options->with_children)
            add_number_column(table, COLUMN_CHILDREN, event);
        add_number_column(table, COLUMN_SELF, event);
        add_number_column(table, COLUMN_DURATION, event);
    }
    for (size_t i = 0; i < options->chosen_count; i++) {
        if (options->chosen[i].kind == COLUMN_KEY)
            add_key_column(table, options->chosen[i].key);
        else
            add_number_column(table, options->chosen[i].kind, event);
    }
    if (options->show_modes) {
        add_number_column(table, COLUMN_KERNEL, event);
        add_number_column(table, COLUMN_USER, event);
    }
    if (options->show_samples)
        add_number_column(table, COLUMN_SAMPLES, event);
    if (options->show_period)
        add_number_column(table, COLUMN_PERIOD, event);
}

bool table_next_event(struct table *table)
{
    const struct rows *rows = table->rows;
    size_t first =
        table->shown ? (size_t)(table->shown - rows->shown.items) + table->shown_count : 0;
    if (first == rows->shown.count)
        return false;
    uint32_t event = rows->shown.items[first]->event;
    table->shown = rows->shown.items + first;
    table->shown_count = table->column_count = 0;
    while (first + table->shown_count < rows->shown.count &&
           table->shown[table->shown_count]->event == event)
        table->shown_count++;
    table->total_period = rows->totals.items[event].period;
    if (rows->options->joins_groups)
        add_group_columns(table, event);
    else
        add_event_columns(table, event);
    for (size_t i = 0; i < rows->options->order.count; i++)
        add_key_column(table, i);
    return true;
}

static struct weight weight_of(const struct table *table, const struct column *column,
                               const struct row *row)
{
    if (table->group.count)
        return row_group_weights(table->rows, row)->of[column->key];
    if (column->kind == COLUMN_KERNEL || column->kind == COLUMN_USER)
        return (struct weight){.period = column->kind == COLUMN_KERNEL
                                             ? row->kernel_period
                                             : row->self.period - row->kernel_period};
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

const char *table_cell(struct table *table, const struct column *column, const struct row *row)
{
    struct buf *cell = &table->cell;
    cell->size = 0;
    if (column->kind <= COLUMN_SELF) {
        uint64_t hundredths = (uint64_t)(share_of(table, column, row) * 100 + 0.5);
        buf_add_decimal(cell, hundredths / 100, 1, '0');
        buf_add_char(cell, '.');
        buf_add_decimal(cell, hundredths % 100, 2, '0');
        buf_add_char(cell, '%');
    } else if (column->kind == COLUMN_RATIO) {
        ratio_add_value(&table->ratios.items[column->key], row_group_weights(table->rows, row),
                        cell);
    } else if (column->kind == COLUMN_DURATION) {
        buf_add_string(cell, format_duration(weight_of(table, table->columns, row).period).text);
    } else if (column->kind == COLUMN_TASK_NAME) {
        uint32_t name = map64_get(&table->task_names, row_value(table->rows, row, column->key));
        table_add_name(table, cell,
                       name == NO_ID ? ""
                                     : intern_text(&table->rows->profile->naming.strings, name));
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
        const char *text = key->type == KEY_OBJECT && table->options->show_paths
                               ? table->rows->profile->objects.items[value].path
                               : sort_key_text(table->rows->profile, key, value);
        if (sort_key_kind(table->rows->profile, key, value) == CELL_TEXT)
            table_add_name(table, cell, text);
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
        column->is_fixed = i < MAX_CHOSEN_COLUMNS && table->options->widths[i];
        if (column->is_fixed)
            column->width = table->options->widths[i];
        total += 2 + column->width;
    }
    for (; table->output->width && total > table->output->width; total--) {
        struct column *widest = NULL;
        size_t widest_claim = 0;
        for (size_t i = 0; i < table->column_count; i++) {
            struct column *column = &table->columns[i];
            size_t claim = column->width * (i + 1 < table->column_count ? 2 : 1);
            if (!column->is_number && !column->is_fixed && column->width > NARROWEST_NAME &&
                claim > widest_claim) {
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
                width = max_u64(width, text_width(table_cell(&table, column, table.shown[n])));
        }
        measuring->widths[job][i] = width;
    }
    buf_deinit(&table.cell);
    return NULL;
}

void table_measure(struct table *table)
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
    text_add_fitted(&output->text, text,
                    (output->width || column->is_fixed) && !column->is_number ? column->width
                                                                              : SIZE_MAX);
    if (color)
        output_color(output, NULL);
    if (!column->is_number && index + 1 < table->column_count)
        buf_fill(&output->text, ' ', padding);
}

const char *table_color(const struct table *table, const struct column *column,
                        const struct row *row)
{
    return column->kind <= COLUMN_SELF ? color_of_share(share_of(table, column, row)) : NULL;
}

void table_print_row(struct table *table, const struct row *row)
{
    buf_fill(&table->output->text, ' ', table->options->separator ? 0 : 2);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        print_cell(table, i, table_cell(table, column, row), table_color(table, column, row));
    }
    buf_add_char(&table->output->text, '\n');
}

void table_print_totals(struct table *table, uint32_t event)
{
    const struct profile *profile = table->rows->profile;
    const struct weight *total = &table->rows->totals.items[event];
    struct buf *out = &table->output->text;
    AUTO_FREE char *name = text_inert(profile->events.items[event].name);
    AUTO_FREE char *title =
        must_asprintf("# Samples: %" PRIu64 " of event '%s'", total->samples, name);
    output_fitted_line(table->output, 0, title);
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
        table_print_totals(table, table->group.events[i]);
        totals.of[i] = table->rows->totals.items[table->group.events[i]];
    }
    for (size_t i = 0; i < table->ratios.count; i++) {
        buf_printf(out, "# Overall %s: ", table->ratios.items[i].heading);
        ratio_add_value(&table->ratios.items[i], &totals, out);
        buf_add_char(out, '\n');
    }
}

void table_print_headings(struct table *table)
{
    buf_add_string(&table->output->text, "# ");
    for (size_t i = 0; i < table->column_count; i++)
        print_cell(table, i, table->columns[i].heading, NULL);
    buf_add_char(&table->output->text, '\n');
}

static void print_header(struct table *table, uint32_t event)
{
    struct buf *out = &table->output->text;
    if (table->group.count)
        print_group_totals(table);
    else
        table_print_totals(table, event);
    buf_add_string(out, "#\n");
    table_print_headings(table);
    if (table->options->separator)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        buf_add_string(out, i ? "  " : "# ");
        buf_fill(out, '.', table->columns[i].width);
    }
    buf_add_string(out, "\n#\n");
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
        table_print_row(&table, table.shown[i]);
        table_print_tree(&table, table.shown[i]);
    }
    buf_deinit(&table.cell);
}

void table_init(struct table *table, const struct rows *rows, const struct table_options *options,
                struct output *output)
{
    *table = (struct table){.rows = rows, .options = options, .output = output};
    table->reserved =
        options->separator ? must_asprintf("%s\"", options->separator) : must_strdup("");
    const char *named = options->names_tasks ? key_to_name(&rows->options->order) : NULL;
    if (named)
        task_names_find(rows->profile, !strcmp(named, "pid"), &table->task_names);
}

void table_deinit(struct table *table)
{
    free(table->reserved);
    string_vec_deinit(&table->headings);
    map64_deinit(&table->task_names);
    buf_deinit(&table->cell);
}

void report_print_text(const struct rows *rows, const struct table_options *options,
                       struct output *output)
{
    AUTO(table_deinit) struct table table;
    table_init(&table, rows, options, output);
    while (table_next_event(&table)) {
        if (!options->separator)
            table_measure(&table);
        buf_fill(&output->text, '\n', table.shown > rows->shown.items);
        if (!options->no_header)
            print_header(&table, table.shown[0]->event);
        output_in_parallel(output,
                           &(struct printout){&table, table.shown_count, names_in_row, print_rows},
                           rows->profile->threads);
    }
}

static void spill(void *output)
{
    output_spill(output);
}

void report_print_json(const struct rows *rows, struct output *output)
{
    report_add_json(rows, &output->text, spill, output);
}
