/* What the text forms of a report share: one event's columns, and the text of their cells. */
#pragma once

#include "analyzer/cli/views/report.h"
#include "common/map64.h"
#include "common/text.h"

enum { MAX_COLUMNS = 4 * MAX_GROUP_EVENTS + MAX_CHOSEN_COLUMNS };

struct column {
    enum column_kind kind;
    const char *heading;
    size_t key; /* in the order; or a place in the group, or among its ratios */
    size_t width;
    bool is_number, is_fixed;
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
    struct map64 task_names;
    struct buf cell;
    char *reserved; /* characters that must not appear in a name */
};

void table_init(struct table *table, const struct rows *rows, const struct table_options *options,
                struct output *output);
void table_deinit(struct table *table);
/* Turns to the event of the next shown rows, and chooses its columns. False after the last. */
bool table_next_event(struct table *table);
/* Gives the columns their widths. */
void table_measure(struct table *table);

/* Valid until the next call. */
const char *table_cell(struct table *table, const struct column *column, const struct row *row);
const char *table_color(const struct table *table, const struct column *column,
                        const struct row *row);
/* Appends a name from the recording. */
static inline void table_add_name(const struct table *table, struct buf *out, const char *name)
{
    /* A spreadsheet would run it as a formula, and a script would skip it as a comment. */
    if (table->options->separator && *name && strchr("=+-@#", *name))
        buf_printf(out, "\\x%02x", *name++);
    text_add_inert(out, name, table->reserved);
}

void table_print_totals(struct table *table, uint32_t event);
void table_print_headings(struct table *table);
void table_print_row(struct table *table, const struct row *row);
/* Prints nothing for a row whose tree says no more than the row. */
void table_print_tree(struct table *table, const struct row *row);
