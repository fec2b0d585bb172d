/* The forms of a report. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/row_request.h"

/* The shares come first. */
enum column_kind {
    COLUMN_CHILDREN,
    COLUMN_KERNEL,
    COLUMN_USER,
    COLUMN_SELF,
    COLUMN_RATIO,
    COLUMN_DURATION,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    COLUMN_KEY,
    COLUMN_TASK_NAME, /* of the thread or process that a key gives */
};

enum { MAX_CHOSEN_COLUMNS = MAX_SORT_KEYS + 8 };

/* A zeroed one is the usual table. */
struct table_options {
    bool show_samples, show_period, show_modes, show_paths, no_header;
    bool names_tasks;      /* the profile then needs report_name_details() */
    const char *separator; /* NULL: aligned columns */
    struct tree_form tree_form;
    /* These columns follow the usual numbers, or replace them. The other keys come last. */
    struct chosen_column {
        enum column_kind kind;
        size_t key;
    } chosen[MAX_CHOSEN_COLUMNS];
    size_t chosen_count;
    bool replaces_numbers;
    uint16_t widths[MAX_CHOSEN_COLUMNS]; /* by column; 0: what it needs */
};

/* Chooses columns by perf's names for them, and adds to `request` what they need. */
MUST_CHECK struct error *report_choose_columns(struct table_options *options,
                                               struct row_request *request, const char *names);
/* For the `widths`. */
MUST_CHECK struct error *report_parse_widths(void *widths, const char *text);
uint32_t report_name_details(const struct sort_order *order);

void report_print_text(const struct rows *rows, const struct table_options *options,
                       struct output *output);
/*
 * For each event, the `count` heaviest rows by self weight. With `joins_threads`, which needs
 * the default keys, rows that differ only in their `comm` are one, and a line lists those names.
 */
void report_print_summary(const struct rows *rows, const struct table_options *options,
                          size_t count, bool joins_threads, struct output *output);
/* Each key's rows beneath those of the key before it. `wanted` must be without children. */
void report_print_hierarchy(const struct function_stacks *stacks, const struct row_options *wanted,
                            const struct table_options *options, struct output *output);
void report_print_json(const struct rows *rows, struct output *output);
/* RFC 4180, with plain numbers. */
void report_print_csv(const struct rows *rows, bool with_header, struct output *output);
