#include "analyzer/export/arrow_sums.h"

#include "analyzer/export/info.h"
#include "common/text.h"

enum { MOST_COLUMNS = 17 };

struct column {
    struct buf values; /* numbers; or, for texts and lists, where each begins */
    struct buf items;
    const char *last_text; /* most texts are those of the row before */
    size_t last_bytes;
};

/* Values are put row by row, in the order of the columns. */
struct table {
    const struct layout *layout;
    const struct sums *sums;
    const struct recording *recording;
    struct column columns[MOST_COLUMNS], *next;
    bool is_done;
};

struct layout {
    const char *name;
    size_t (*fill)(struct table *table); /* returns the number of rows */
    struct arrow_column columns[MOST_COLUMNS + 1];
};

static struct column *next_column(struct table *table)
{
    if (!table->layout->columns[table->next - table->columns].name)
        table->next = table->columns;
    return table->next++;
}

static void put_u32(struct table *table, uint32_t value)
{
    buf_add(&next_column(table)->values, &value, sizeof(value));
}

static void put_u64(struct table *table, uint64_t value)
{
    buf_add(&next_column(table)->values, &value, sizeof(value));
}

static void add_offset(struct column *column, size_t item_bytes)
{
    uint32_t offset = (uint32_t)(column->items.size / item_bytes);
    buf_add(&column->values, &offset, sizeof(offset));
}

/* Two texts at one address must be equal. */
static void put_text(struct table *table, const char *text)
{
    struct column *column = next_column(table);
    struct buf *items = &column->items;
    size_t start = items->size;
    add_offset(column, 1);
    if (text != column->last_text) {
        text_add_utf8(items, text);
    } else if (column->last_bytes) {
        char *room = buf_room(items, column->last_bytes);
        memcpy(room, room - column->last_bytes, column->last_bytes);
        items->size += column->last_bytes;
    }
    column->last_text = text;
    column->last_bytes = items->size - start;
}

static void put_scope(struct table *table, uint32_t scope)
{
    for (size_t i = 0; i < SCOPE_NAMES; i++)
        put_text(table, table->sums->scopes.items[scope].names[i]);
}

static void put_weight(struct table *table, struct weight weight)
{
    put_u64(table, weight.samples);
    put_u64(table, weight.period);
}

static size_t fill_summary(struct table *table)
{
    const struct profile *profile = table->sums->profile;
    AUTO(buf_deinit) struct buf info = {0};
    info_add_json(profile, table->recording, &info);
    put_u64(table, table->recording->has_no_times ? 0 : profile->covered.wall_ns);
    put_u64(table, sums_fingerprint(table->sums));
    put_text(table, buf_string(&info));
    return 1;
}

static size_t fill_functions(struct table *table)
{
    const struct sums *sums = table->sums;
    AUTO(string_vec_deinit) string_vec build_ids = {0};
    VEC_EACH (object, &sums->profile->objects)
        vec_push(&build_ids, must_strdup(build_id_hex(&object->key.identity.build_id).text));
    VEC_EACH (sum, &sums->by_function) {
        const struct summed_function *summed = &sums->functions.items[sum->function];
        const struct function *function = summed->function;
        const struct object *object = &sums->profile->objects.items[function->object];
        put_scope(table, sum->scope);
        put_u64(table, summed->id);
        put_text(table, summed->name);
        put_u64(table, summed->object_id);
        put_text(table, object->name);
        put_text(table, object->path);
        put_text(table, build_ids.items[function->object]);
        put_text(table, summed->kind);
        put_u32(table, function->is_kernel);
        put_u32(table, function->is_inlined);
        put_weight(table, sum->self);
        put_weight(table, sum->children);
    }
    return sums->by_function.count;
}

static size_t fill_stacks(struct table *table)
{
    const struct sums *sums = table->sums;
    VEC_EACH (stack, &sums->list.stacks) {
        put_scope(table, stack->keys[0]);
        put_u32(table, (uint32_t)(stack - sums->list.stacks.items));
        put_u64(table, sums_stack_id(sums, stack));
        struct column *list = next_column(table);
        add_offset(list, sizeof(uint64_t));
        for (uint32_t i = 1; i < stack->length; i++)
            buf_add(&list->items, &sums->functions.items[stack->keys[i]].id, sizeof(uint64_t));
        put_weight(table, stack->weight);
    }
    return sums->list.stacks.count;
}

static size_t fill_samples(struct table *table)
{
    VEC_EACH (sum, &table->sums->by_second) {
        put_u32(table, sum->stack);
        put_u64(table, sum->time_s);
        put_u32(table, (uint32_t)sum->pid);
        put_weight(table, sum->weight);
    }
    return table->sums->by_second.count;
}

#define TEXT(name)              \
    {                           \
        name, ARROW_TEXT, false \
    }
#define INT32(name)              \
    {                            \
        name, ARROW_INT32, false \
    }
#define INT64(name)              \
    {                            \
        name, ARROW_INT64, false \
    }
#define SCOPE TEXT("event"), TEXT("cgroup"), TEXT("process"), TEXT("comm")
#define WEIGHT(prefix) INT64(prefix "samples"), INT64(prefix "period")

static const struct layout layouts[] = {
    {"summary", fill_summary, {INT64("start_ns"), INT64("fingerprint"), TEXT("info")}},
    {"functions",
     fill_functions,
     {SCOPE, INT64("function_id"), TEXT("symbol"), INT64("object_id"), TEXT("dso"),
      TEXT("dso_path"), TEXT("build_id"), TEXT("kind"), INT32("kernel"), INT32("inlined"),
      WEIGHT(""), WEIGHT("children_")}},
    {"stacks",
     fill_stacks,
     {SCOPE,
      INT32("stack_number"),
      INT64("stack_id"),
      {"function_ids", ARROW_INT64, true},
      WEIGHT("")}},
    {"samples", fill_samples, {INT32("stack_number"), INT64("time_s"), INT32("pid"), WEIGHT("")}},
};

static size_t count_columns(const struct layout *layout)
{
    size_t count = 0;
    while (layout->columns[count].name)
        count++;
    return count;
}

static void finish_column(struct column *column, const struct arrow_column *type, size_t rows,
                          struct ArrowArray *array)
{
    bool is_text = !strcmp(type->format, ARROW_TEXT);
    if (is_text || type->is_list)
        add_offset(column, is_text ? 1 : sizeof(uint64_t));
    arrow_array_init(array, rows, type->is_list);
    arrow_array_take(array, &column->values);
    if (type->is_list)
        arrow_array_init(array->children[0], column->items.size / sizeof(uint64_t), 0);
    if (is_text || type->is_list)
        arrow_array_take(is_text ? array : array->children[0], &column->items);
}

static struct error *next_batch(void *context, struct ArrowArray *batch)
{
    struct table *table = context;
    if (table->is_done)
        return NULL;
    table->is_done = true;
    size_t rows = table->layout->fill(table), count = count_columns(table->layout);
    for (size_t i = 0; i < count; i++)
        if (table->columns[i].items.size > INT32_MAX)
            return error_new("its column %s takes more than 2 GiB; record in shorter pieces",
                             table->layout->columns[i].name);
    arrow_array_init(batch, rows, count);
    for (size_t i = 0; i < count; i++)
        finish_column(&table->columns[i], &table->layout->columns[i], rows, batch->children[i]);
    return NULL;
}

static void close_table(void *context)
{
    struct table *table = context;
    for (size_t i = 0; i < MOST_COLUMNS; i++) {
        buf_deinit(&table->columns[i].values);
        buf_deinit(&table->columns[i].items);
    }
    free(table);
}

struct error *arrow_sums_open(struct arrow_source *source, const char *name,
                              const struct sums *sums, const struct recording *recording)
{
    for (const struct layout *layout = layouts; layout < layouts + ARRAY_SIZE(layouts); layout++) {
        if (strcmp(layout->name, name) != 0)
            continue;
        struct table *table = must_malloc(sizeof(*table));
        *table = (struct table){
            .layout = layout, .sums = sums, .recording = recording, .next = table->columns};
        *source = (struct arrow_source){layout->columns, count_columns(layout), table, next_batch,
                                        close_table};
        return NULL;
    }
    return error_usage("there is no table '%s'; use summary, functions, stacks or samples", name);
}
