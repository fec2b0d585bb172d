#include "analyzer/cli/views/diff.h"

#include <inttypes.h>
#include <math.h>

#include "analyzer/export/report_json.h"
#include "common/text.h"
#include "common/units.h"

enum { WIDEST_KEY = 32 };

static size_t key_count(const struct comparison *comparison)
{
    return comparison->options.order.count - 1;
}

static char *key_text(const struct comparison *comparison, const struct row *row, size_t nth)
{
    const struct sort_key *key = &comparison->options.order.keys[nth];
    if (!row)
        return must_strdup(sort_key_heading(key));
    uint32_t value = row_value(&comparison->rows, row, nth);
    return key->type == KEY_NUMBER
               ? must_asprintf("%d", (int32_t)value)
               : text_inert(sort_key_text(comparison->rows.profile, key, value));
}

void diff_add_keys(struct buf *out, const struct comparison *comparison, const struct row *row,
                   const size_t *widths)
{
    for (size_t i = 0; i < key_count(comparison); i++) {
        AUTO_FREE char *text = key_text(comparison, row, i);
        buf_add_string(out, text);
        if (i + 1 < key_count(comparison))
            buf_fill(out, ' ', widths ? 2 + widths[i] - min_u64(widths[i], text_width(text)) : 1);
    }
}

static struct short_text format_cost(const struct event *event, double cost, bool has_sign)
{
    struct short_text result;
    bool is_time = event_counts_time(event);
    snprintf(result.text, sizeof(result.text), has_sign ? "%+.*f%s" : "%.*f%s", is_time ? 2 : 0,
             is_time ? cost / 1e6 : cost, is_time ? " ms" : "");
    return result;
}

static void print_row(const struct comparison *comparison, const struct compared_event *event,
                      const struct compared_row *row, const struct diff_view *view,
                      const size_t *widths, struct output *output)
{
    struct buf *out = &output->text;
    const struct cost_pair *costs = &row->costs;
    output_color(output, row->change.is_noise      ? ANSI_DIM
                         : row->change.percent > 0 ? ANSI_RED
                                                   : ANSI_GREEN);
    buf_printf(out, "  %+8.2f%% %c", row->change.percent, row->change.is_noise ? '~' : ' ');
    output_color(output, NULL);
    if (comparison->normalizes)
        buf_printf(out, " %13.2f%% %13.2f%%  ",
                   percent_of(costs->old.period, event->totals.old.period),
                   percent_of(costs->new.period, event->totals.new.period));
    else
        buf_printf(
            out, " %14s %14s %14s  ",
            format_cost(event->event, (double)costs->new.period - (double)costs->old.period, true)
                .text,
            costs->old.samples ? format_cost(event->event, (double)costs->old.period, false).text
                               : "-",
            costs->new.samples ? format_cost(event->event, (double)costs->new.period, false).text
                               : "-");
    if (view->with_ratio && costs->old.period)
        buf_printf(out, "%9.3f  ", (double)costs->new.period / (double)costs->old.period);
    else if (view->with_ratio)
        buf_printf(out, "%9s  ", "-");
    diff_add_keys(out, comparison, row->row, widths);
    buf_add_char(out, '\n');
    output_spill(output);
}

static void print_header(const struct comparison *comparison, const struct compared_event *event,
                         const struct diff_view *view, const size_t *widths, struct buf *out)
{
    buf_add_string(out, "# Event '");
    text_add_inert(out, event->event->name, "");
    buf_printf(out, "': %s (%" PRIu64 " samples) -> %s (%" PRIu64 " samples), %+.2f%%%s\n",
               format_cost(event->event, (double)event->totals.old.period, false).text,
               event->totals.old.samples,
               format_cost(event->event, (double)event->totals.new.period, false).text,
               event->totals.new.samples, event->change.percent,
               event->change.is_noise ? " ~" : "");
    buf_printf(out, "# Change is %s; ~ marks one within sampling noise.\n#\n# %9s  ",
               comparison->normalizes ? "in points of the share" : "a share of the old total",
               "Change");
    if (!comparison->normalizes)
        buf_printf(out, " %14s", "Difference");
    buf_printf(out, " %14s %14s  ", "Old", "New");
    if (view->with_ratio)
        buf_printf(out, "%9s  ", "New/Old");
    diff_add_keys(out, comparison, NULL, widths);
    buf_add_char(out, '\n');
}

static bool is_shown(const struct diff_view *view, const struct compared_row *row)
{
    return fabs(row->change.percent) >= view->min_percent &&
           (!view->only_old || row->costs.old.samples);
}

/* `row` is NULL for the headings. */
static void widen(const struct comparison *comparison, const struct row *row, size_t *widths)
{
    for (size_t i = 0; i + 1 < key_count(comparison); i++) {
        AUTO_FREE char *text = key_text(comparison, row, i);
        widths[i] = max_u64(widths[i], min_u64(text_width(text), WIDEST_KEY));
    }
}

static void print_event(const struct comparison *comparison, const struct compared_event *event,
                        const struct diff_view *view, struct output *output)
{
    size_t widths[MAX_SORT_KEYS] = {0};
    widen(comparison, NULL, widths);
    VEC_EACH (row, &event->rows)
        if (is_shown(view, row))
            widen(comparison, row->row, widths);
    if (!view->no_header)
        print_header(comparison, event, view, widths, &output->text);
    VEC_EACH (row, &event->rows)
        if (is_shown(view, row))
            print_row(comparison, event, row, view, widths, output);
}

void diff_print_text(const struct comparison *comparison, const struct diff_view *view,
                     struct output *output)
{
    VEC_EACH (event, &comparison->events) {
        buf_fill(&output->text, '\n', event > comparison->events.items);
        print_event(comparison, event, view, output);
    }
}

static json_t *set_costs(json_t *object, const struct cost_pair *costs,
                         const struct change_in_cost *change)
{
    AUTO_JSON json_t *fields = json_pack(
        "{so so so so sf sf sb}", "old_samples", json_count(costs->old.samples), "old_period",
        json_count(costs->old.period), "new_samples", json_count(costs->new.samples), "new_period",
        json_count(costs->new.period), "change_percent", change->percent, "noise_percent",
        change->noise_percent, "within_noise", change->is_noise);
    json_object_update(object, fields);
    return object;
}

static json_t *row_to_json(const struct comparison *comparison, const struct compared_row *row)
{
    json_t *object = json_object();
    for (size_t i = 0; i < key_count(comparison); i++) {
        const struct sort_key *key = &comparison->options.order.keys[i];
        json_object_set_new(object, key->name,
                            key_value_to_json(comparison->rows.profile, key,
                                              row_value(&comparison->rows, row->row, i)));
    }
    return set_costs(object, &row->costs, &row->change);
}

void diff_print_json(const struct comparison *comparison, const struct diff_view *view,
                     struct output *output)
{
    json_t *events = json_array();
    VEC_EACH (event, &comparison->events) {
        json_t *rows = json_array(),
               *object = set_costs(json_pack("{so}", "name", json_name(event->event->name)),
                                   &event->totals, &event->change);
        VEC_EACH (row, &event->rows)
            if (is_shown(view, row))
                json_array_append_new(rows, row_to_json(comparison, row));
        json_object_set_new(object, "rows", rows);
        json_array_append_new(events, object);
    }
    AUTO_JSON json_t *root =
        json_pack("{sb so so}", "normalized", comparison->normalizes, "events", events, "warnings",
                  warnings_to_json(&comparison->rows.profile->warnings));
    json_add_text(&output->text, root, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
    buf_add_char(&output->text, '\n');
}
