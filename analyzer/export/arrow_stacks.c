#include "analyzer/export/arrow_tables.h"

#include "common/text.h"

/* A batch ends with the stack that reaches either. */
#define BATCH_TEXT_BYTES (16 * MIB)
enum { BATCH_FRAMES = 1 << 18 };

enum column { STACK_ID, SYMBOLS, DSOS, FILES, LINES, COLUMNS };

static const struct arrow_column columns[COLUMNS] = {
    [STACK_ID] = {"stack_id", ARROW_INT32, false}, [SYMBOLS] = {"symbols", ARROW_TEXT, true},
    [DSOS] = {"dsos", ARROW_TEXT, true},           [FILES] = {"files", ARROW_TEXT, true},
    [LINES] = {"lines", ARROW_INT32, true},
};

/* What one function adds to each list. */
struct item {
    uint32_t names[FILES + 1], lengths[FILES + 1]; /* in the table's `names` */
    uint32_t line;
    bool has_line;
};

struct table {
    const struct profile *profile;
    const struct naming *naming;
    struct intern names; /* as UTF-8 */
    VEC(struct item) items;
    uint32_t next_stack;
};

static void add_u32(struct buf *buf, size_t value)
{
    buf_add(buf, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

/* Appends a stack's functions, and returns the bytes of their names. */
static size_t list_functions(const struct table *table, uint32_t stack, u32_vec *functions)
{
    size_t depth, size_bytes = 0;
    const uint32_t *frames = stack_numbers_frames(&table->profile->stack_numbers, stack, &depth);
    for (size_t i = 0; i < depth; i++) {
        for (uint32_t n = 0; n <= table->naming->frames[frames[i]].inlined_count; n++) {
            vec_push(functions, nth_function_of_frame(table->naming, frames[i], n));
            const uint32_t *lengths = table->items.items[*vec_last(functions)].lengths;
            size_bytes += (size_t)lengths[SYMBOLS] + lengths[DSOS] + lengths[FILES];
        }
    }
    return size_bytes;
}

static void fill_items(const struct table *table, enum column column, const u32_vec *functions,
                       struct ArrowArray *array)
{
    struct buf numbers = {0}, text = {0};
    arrow_array_init(array, functions->count, 0);
    if (column != LINES)
        add_u32(&numbers, 0);
    for (size_t i = 0; i < functions->count; i++) {
        const struct item *item = &table->items.items[functions->items[i]];
        if (column >= FILES && !item->has_line)
            arrow_array_set_null(array, i);
        if (column != LINES)
            buf_add(&text, intern_text(&table->names, item->names[column]), item->lengths[column]);
        add_u32(&numbers, column == LINES ? item->line : text.size);
    }
    arrow_array_take(array, &numbers);
    if (column != LINES)
        arrow_array_take(array, &text);
}

static struct error *next_batch(void *context, struct ArrowArray *batch)
{
    struct table *table = context;
    AUTO(u32_vec_deinit) u32_vec functions = {0};
    AUTO(buf_deinit) struct buf ids = {0}, starts = {0};
    size_t rows = 0, text_bytes = 0;
    uint32_t stack = table->next_stack, end = stack_numbers_count(&table->profile->stack_numbers);
    if (stack == end)
        return NULL;
    add_u32(&starts, 0);
    for (; stack < end && functions.count < BATCH_FRAMES && text_bytes < BATCH_TEXT_BYTES; rows++) {
        add_u32(&ids, stack);
        text_bytes += list_functions(table, stack++, &functions);
        add_u32(&starts, functions.count);
    }
    if (text_bytes > INT32_MAX)
        return error_new("the names in stack %u take more than 2 GiB; leave it out by a filter",
                         stack - 1);
    table->next_stack = stack;
    arrow_array_init(batch, rows, COLUMNS);
    arrow_array_init(batch->children[STACK_ID], rows, 0);
    arrow_array_take(batch->children[STACK_ID], &ids);
    struct arrow_block *shared_starts = arrow_block_of(&starts);
    for (enum column column = SYMBOLS; column < COLUMNS; column++) {
        arrow_array_init(batch->children[column], rows, 1);
        arrow_array_add(batch->children[column], shared_starts, 0);
        fill_items(table, column, &functions, batch->children[column]->children[0]);
    }
    arrow_block_drop(shared_starts);
    return NULL;
}

static void close_table(void *context)
{
    struct table *table = context;
    intern_deinit(&table->names);
    vec_deinit(&table->items);
    free(table);
}

void arrow_stacks_open(struct arrow_source *source, const struct profile *profile,
                       const struct naming *naming)
{
    struct table *table = must_malloc(sizeof(*table));
    *table = (struct table){.profile = profile, .naming = naming};
    AUTO(buf_deinit) struct buf text = {0};
    VEC_EACH (function, &naming->functions) {
        const char *file = file_of_function(naming, function);
        const char *names[] = {[SYMBOLS] = name_of_function(naming, function),
                               [DSOS] = profile->objects.items[function->object].name,
                               [FILES] = file ? file : ""};
        struct item item = {.line = function->line.number, .has_line = file != NULL};
        for (enum column column = SYMBOLS; column <= FILES; column++) {
            text.size = 0;
            text_add_utf8(&text, names[column]);
            item.names[column] = intern_string(&table->names, buf_string(&text));
            item.lengths[column] = (uint32_t)text.size;
        }
        vec_push(&table->items, item);
    }
    *source = (struct arrow_source){columns, COLUMNS, table, next_batch, close_table};
}
