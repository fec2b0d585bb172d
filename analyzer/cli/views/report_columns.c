/* The options that choose a report's columns and their widths. */
#include "analyzer/cli/views/report.h"

#include "common/text.h"
#include "common/units.h"

enum { WIDEST_COLUMN = 1000 };

static enum column_kind kind_of(const char *name)
{
    static const char *const names[COLUMN_KEY] = {[COLUMN_CHILDREN] = "overhead_children",
                                                  [COLUMN_KERNEL] = "overhead_sys",
                                                  [COLUMN_USER] = "overhead_us",
                                                  [COLUMN_SELF] = "overhead",
                                                  [COLUMN_SAMPLES] = "sample",
                                                  [COLUMN_PERIOD] = "period"};
    enum column_kind kind = 0;
    while (kind < COLUMN_KEY && !(names[kind] && !strcasecmp(name, names[kind])))
        kind++;
    return kind;
}

/* Adds a key to the order, unless it is there, and tells its place. */
static struct error *place_key(struct sort_order *order, const char *name, size_t *place)
{
    struct sort_order alone = {0};
    TRY(sort_order_parse(&alone, name));
    TRY(sort_order_parse(order, name));
    *place = sort_order_add(order, alone.keys);
    return NULL;
}

struct error *report_choose_columns(struct table_options *options, struct row_request *request,
                                    const char *names)
{
    struct sort_order *order = &request->rows.order;
    AUTO(string_vec_deinit) string_vec words = {0};
    options->replaces_numbers = *names != '+';
    text_split(names + (*names == '+'), ", ", &words);
    if (!words.count || words.count > MAX_CHOSEN_COLUMNS)
        return error_usage("name from 1 to %d columns", MAX_CHOSEN_COLUMNS);
    bool has_children = false, has_weight = !options->replaces_numbers;
    VEC_EACH (word, &words) {
        struct chosen_column column = {kind_of(*word), 0};
        if (column.kind == COLUMN_KEY && !options->replaces_numbers && !order->count)
            sort_order_add_default(order);
        if (column.kind == COLUMN_KEY)
            TRY(place_key(order, *word, &column.key));
        if (column.kind != COLUMN_KEY || options->replaces_numbers)
            options->chosen[options->chosen_count++] = column;
        has_children |= column.kind == COLUMN_CHILDREN;
        request->rows.sorts_by_samples |= column.kind == COLUMN_SAMPLES && !has_weight;
        has_weight |= column.kind != COLUMN_KEY;
    }
    if (has_children && request->children == CHOICE_NO)
        return error_usage("overhead_children needs the children; leave out --no-children");
    /* Rows are in the order of a weight that is shown. */
    if (options->replaces_numbers && !has_children && !request->children)
        request->children = CHOICE_NO;
    return NULL;
}

struct error *report_parse_widths(void *widths, const char *text)
{
    AUTO(string_vec_deinit) string_vec words = {0};
    text_split(text, ",", &words);
    bool is_valid = words.count && words.count <= MAX_CHOSEN_COLUMNS;
    for (size_t i = 0; is_valid && i < words.count; i++) {
        uint64_t width = 0;
        is_valid = parse_decimal(words.items[i], &width) && width <= WIDEST_COLUMN;
        ((uint16_t *)widths)[i] = (uint16_t)width;
    }
    return is_valid ? NULL
                    : error_usage("'%s' is not a list of widths up to %d, such as 8,0,20", text,
                                  WIDEST_COLUMN);
}
