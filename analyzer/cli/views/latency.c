#include "analyzer/cli/views/latency.h"

#include "common/text.h"
#include "common/units.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    SUMMARY_ROWS = 15,
    SUMMARY_FRAMES = 8,
    TIME_WIDTH = 8,
    WIDEST_PADDING = 48,
    NARROWEST_NAME = 8,
    BAR_WIDTH = 40,
};

struct sheet {
    const struct latency *latency;
    const struct latency_table *table;
    struct output *output;
    bool is_brief;
    size_t row_count;
    int count_width, errors_width; /* the second is 0 if there is no such column */
    size_t widths[MAX_SORT_KEYS];  /* 0: left out */
    struct buf line;
};

static char *key_text(const struct sheet *sheet, size_t nth, uint32_t value)
{
    const struct sort_key *key = &sheet->table->order->keys[nth];
    return key->type == KEY_NUMBER ? must_asprintf("%d", (int32_t)value)
                                   : text_inert(sort_key_text(sheet->latency->profile, key, value));
}

static bool says_something(const struct sheet *sheet, size_t nth, uint32_t value)
{
    enum cell_kind kind =
        sort_key_kind(sheet->latency->profile, &sheet->table->order->keys[nth], value);
    return kind != CELL_ABSENT && kind != CELL_EMPTY;
}

static int width_of_count(const char *heading, uint64_t most)
{
    return (int)max_u64(strlen(heading), (uint64_t)snprintf(NULL, 0, "%" PRIu64, most));
}

/* Takes a character at a time from the widest. */
static void fit_keys(struct sheet *sheet)
{
    size_t count = sheet->table->order->count;
    size_t total = 4 * (TIME_WIDTH + 2) + sheet->count_width + 2 +
                   (sheet->errors_width ? sheet->errors_width + 2 : 0);
    for (size_t i = 0; i < count; i++)
        total += sheet->widths[i] ? sheet->widths[i] + 2 : 0;
    for (; sheet->output->width && total > sheet->output->width; total--) {
        size_t *widest = sheet->widths;
        for (size_t i = 1; i < count; i++)
            widest = sheet->widths[i] > *widest ? &sheet->widths[i] : widest;
        if (*widest <= NARROWEST_NAME)
            return;
        --*widest;
    }
}

static void measure(struct sheet *sheet, bool drops_empty)
{
    const struct latency_table *table = sheet->table;
    sheet->count_width = width_of_count("Count", table->all.count);
    sheet->errors_width =
        table->all.errors || table->has_errno ? width_of_count("Errors", table->all.errors) : 0;
    for (size_t i = 0; i < table->order->count; i++) {
        size_t width = strlen(sort_key_heading(&table->order->keys[i]));
        bool is_shown = !drops_empty;
        for (size_t n = 0; n < sheet->row_count; n++) {
            uint32_t value = latency_row_value(table, &table->rows.items[n], i);
            AUTO_FREE char *text = key_text(sheet, i, value);
            width = max_u64(width, text_width(text));
            is_shown |= says_something(sheet, i, value);
        }
        sheet->widths[i] = !is_shown ? 0
                                     : min_u64(width, sheet->output->width ? sheet->output->width
                                                                           : WIDEST_PADDING);
    }
    fit_keys(sheet);
}

/* `row` is NULL for the headings. */
static void print_keys(struct sheet *sheet, const struct latency_row *row)
{
    const struct latency_table *table = sheet->table;
    struct buf *out = &sheet->output->text;
    size_t padding = 0;
    for (size_t i = 0; i < table->order->count; i++) {
        if (!sheet->widths[i])
            continue;
        AUTO_FREE char *text = row ? key_text(sheet, i, latency_row_value(table, row, i))
                                   : must_strdup(sort_key_heading(&table->order->keys[i]));
        if (!row)
            text[0] = (char)toupper((unsigned char)text[0]);
        buf_fill(out, ' ', padding + 2);
        text_add_fitted(out, text, sheet->output->width ? sheet->widths[i] : SIZE_MAX);
        padding = sheet->widths[i] - min_u64(sheet->widths[i], text_width(text));
    }
}

/* Prints `line`, which is inert, and empties it. */
static void print_line(struct sheet *sheet, const char *color)
{
    struct output *output = sheet->output;
    if (color)
        output_color(output, color);
    text_add_fitted(&output->text, buf_string(&sheet->line),
                    output->width ? output->width : SIZE_MAX);
    if (color)
        output_color(output, NULL);
    buf_add_char(&output->text, '\n');
    sheet->line.size = 0;
}

static void print_headings(struct sheet *sheet)
{
    struct buf *out = &sheet->output->text;
    buf_printf(out, "# %*s  %*s", TIME_WIDTH, "Total", sheet->count_width, "Count");
    if (sheet->errors_width)
        buf_printf(out, "  %*s", sheet->errors_width, "Errors");
    buf_printf(out, "  %*s  %*s  %*s", TIME_WIDTH, "p50", TIME_WIDTH, "p99", TIME_WIDTH, "Max");
    print_keys(sheet, NULL);
    buf_add_char(out, '\n');
}

static void print_row(struct sheet *sheet, const struct latency_row *row)
{
    struct buf *out = &sheet->output->text;
    const struct spread *spread = &row->spread;
    output_color(sheet->output,
                 color_of_share(percent_of(spread->total_ns, sheet->table->all.total_ns)));
    buf_printf(out, "  %*s", TIME_WIDTH, format_duration(spread->total_ns).text);
    output_color(sheet->output, NULL);
    buf_printf(out, "  %*" PRIu64, sheet->count_width, spread->count);
    if (sheet->errors_width)
        buf_printf(out, "  %*" PRIu64, sheet->errors_width, spread->errors);
    buf_printf(out, "  %*s  %*s  %*s", TIME_WIDTH,
               format_duration(latency_percentile_ns(row, 50)).text, TIME_WIDTH,
               format_duration(latency_percentile_ns(row, 99)).text, TIME_WIDTH,
               format_duration(spread->max_ns).text);
    print_keys(sheet, row);
    buf_add_char(out, '\n');
}

static void print_histogram(struct sheet *sheet, const struct latency_row *row)
{
    struct histogram histogram = latency_histogram(row);
    uint64_t most = 1;
    for (size_t bin = histogram.first; bin < histogram.end; bin++)
        most = max_u64(most, histogram.counts[bin]);
    for (size_t bin = histogram.first; bin < histogram.end; bin++) {
        buf_printf(&sheet->line, "      %*s .. %*s  %*" PRIu64 " |", TIME_WIDTH,
                   format_duration(histogram_floor_ns(bin)).text, TIME_WIDTH,
                   format_duration(histogram_floor_ns(bin + 1)).text, sheet->count_width,
                   histogram.counts[bin]);
        buf_fill(&sheet->line, '#', (histogram.counts[bin] * BAR_WIDTH + most - 1) / most);
        print_line(sheet, NULL);
    }
    print_line(sheet, NULL);
}

/* In brief, the kernel's frames give way to the program's, but for the leaf. */
static void print_stack(struct sheet *sheet, const u32_vec *frames)
{
    const struct profile *profile = sheet->latency->profile;
    const struct naming *naming = &profile->naming;
    bool hides_kernel = sheet->is_brief && frames->count > SUMMARY_FRAMES &&
                        !function_of_frame(naming, *vec_last(frames))->is_kernel &&
                        !sort_order_has(sheet->table->order, "kernel_caller");
    size_t shown = 0;
    VEC_EACH (frame, frames) {
        bool is_hidden = hides_kernel && shown && function_of_frame(naming, *frame)->is_kernel;
        if (is_hidden || (sheet->is_brief && shown == SUMMARY_FRAMES))
            continue;
        shown++;
        for (uint32_t n = 0; n <= naming->frames[*frame].inlined_count; n++) {
            const struct function *function =
                &naming->functions.items[nth_function_of_frame(naming, *frame, n)];
            buf_fill(&sheet->line, ' ', TIME_WIDTH + 6);
            text_add_inert(&sheet->line, name_of_function(naming, function), "");
            buf_add_string(&sheet->line, function->is_inlined ? INLINED_MARK " (" : " (");
            text_add_inert(&sheet->line, profile->objects.items[function->object].name, "");
            buf_add_char(&sheet->line, ')');
            print_line(sheet, function->is_kernel ? ANSI_DIM : NULL);
        }
    }
    if (shown == frames->count)
        return;
    buf_printf(&sheet->line, "%*s... and %zu more", TIME_WIDTH + 6, "", frames->count - shown);
    print_line(sheet, ANSI_DIM);
}

static void print_interval(struct sheet *sheet, const struct slow_interval *interval)
{
    const struct sort_order *order = sheet->table->order;
    const struct origin *origin = &interval->origin;
    buf_printf(&sheet->line, "  %*s  at ", TIME_WIDTH, format_duration(interval->duration_ns).text);
    buf_add_seconds(&sheet->line, origin->time_ns, 1, false);
    buf_add_string(&sheet->line, "  ");
    text_add_inert(&sheet->line,
                   intern_text(&sheet->latency->profile->naming.strings, interval->comm), "");
    buf_printf(&sheet->line, " %d", origin->tid);
    for (size_t i = 0; i < order->count; i++) {
        uint32_t value = latency_interval_value(sheet->latency, sheet->table, interval, i);
        AUTO_FREE char *text = key_text(sheet, i, value);
        if (says_something(sheet, i, value) &&
            !(order->keys[i].detail & (DETAIL_COMM | DETAIL_TID)))
            buf_printf(&sheet->line, "  %s=%s", order->keys[i].name, text);
    }
    print_line(sheet, NULL);
    if (interval->frames.count > 1)
        print_stack(sheet, &interval->frames);
}

static void print_table(struct sheet *sheet, const struct latency_view *view)
{
    const struct latency_table *table = sheet->table;
    buf_add_string(&sheet->line, "# ");
    text_add_inert(&sheet->line, sheet->latency->profile->events.items[table->event].name, "");
    buf_printf(&sheet->line, ": %" PRIu64 " interval%s, %s in all", table->all.count,
               table->all.count == 1 ? "" : "s", format_duration(table->all.total_ns).text);
    print_line(sheet, ANSI_BOLD);
    if (!table->rows.count)
        return;
    measure(sheet, view->is_summary);
    print_headings(sheet);
    for (size_t n = 0; n < sheet->row_count; n++) {
        print_row(sheet, &table->rows.items[n]);
        if (view->with_histograms)
            print_histogram(sheet, &table->rows.items[n]);
        output_spill(sheet->output);
    }
    if (sheet->row_count < table->rows.count) {
        buf_printf(&sheet->line, "# %zu lighter rows are left out; -s or a pipe shows all",
                   table->rows.count - sheet->row_count);
        print_line(sheet, ANSI_DIM);
    }
    if (table->slowest.count)
        buf_add_string(&sheet->output->text, "#\n# The slowest:\n");
    VEC_EACH (interval, &table->slowest)
        print_interval(sheet, *interval);
}

void latency_print_text(const struct latency *latency, const struct latency_view *view,
                        struct output *output)
{
    bool is_brief = view->is_summary && output->is_terminal;
    VEC_EACH (table, &latency->tables) {
        struct sheet sheet = {.latency = latency,
                              .table = table,
                              .output = output,
                              .is_brief = is_brief,
                              .row_count =
                                  min_u64(table->rows.count, is_brief ? SUMMARY_ROWS : SIZE_MAX)};
        buf_fill(&output->text, '\n', table > latency->tables.items);
        print_table(&sheet, view);
        buf_deinit(&sheet.line);
    }
}
