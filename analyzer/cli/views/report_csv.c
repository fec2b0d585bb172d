#include "analyzer/cli/views/csv.h"
#include "analyzer/cli/views/report.h"

#include <inttypes.h>

static void add_weight(struct buf *out, struct weight weight, struct weight total)
{
    buf_printf(out, ",%" PRIu64 ",%" PRIu64 ",%.4f", weight.samples, weight.period,
               percent_of(weight.period, total.period));
}

static bool tells_inlined(const struct row_options *options)
{
    return options->with_children && sort_order_has(&options->order, "symbol");
}

static void add_row(struct buf *out, const struct rows *rows, const struct row *row)
{
    const struct row_options *options = rows->options;
    csv_add_name(out, rows->profile->events.items[row->event].name);
    for (size_t i = 0; i < options->order.count; i++) {
        const struct sort_key *key = &options->order.keys[i];
        buf_add_char(out, ',');
        uint32_t value = row_value(rows, row, i);
        enum cell_kind kind = sort_key_kind(rows->profile, key, value);
        if (key->type == KEY_NUMBER)
            buf_printf(out, "%d", (int32_t)value);
        else if (kind == CELL_TEXT)
            csv_add_name(out, sort_key_text(rows->profile, key, value));
        else if (kind == CELL_NUMBER || kind == CELL_SECONDS)
            buf_add_string(out, sort_key_text(rows->profile, key, value));
    }
    add_weight(out, row->self, rows->totals.items[row->event]);
    if (options->with_children)
        add_weight(out, row->children, rows->totals.items[row->event]);
    if (tells_inlined(options))
        buf_add_string(out, row->has_own_code ? ",false" : ",true");
    buf_add_string(out, CSV_LINE_END);
}

void report_print_csv(const struct rows *rows, bool with_header, struct output *output)
{
    const struct row_options *options = rows->options;
    if (with_header) {
        buf_add_string(&output->text, "event");
        for (size_t i = 0; i < options->order.count; i++)
            buf_printf(&output->text, ",%s", options->order.keys[i].name);
        buf_printf(&output->text, ",samples,period,percent%s%s" CSV_LINE_END,
                   options->with_children ? ",children_samples,children_period,children_percent"
                                          : "",
                   tells_inlined(options) ? ",inlined" : "");
    }
    VEC_EACH (row, &rows->shown) {
        add_row(&output->text, rows, *row);
        output_spill(output);
    }
}
