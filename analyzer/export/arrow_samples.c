/*
 * Each window of the ordered cursor becomes pieces of columns, in which names are still numbers.
 * When there are enough rows for a batch, the pieces are spread into it. Both steps are parallel.
 *
 * Names are plain strings, which every reader can filter and join, or views, which polars takes
 * with no copy. They are no dictionaries, since polars hashes each row of those, and that takes
 * longer than all the rest.
 */
#include "analyzer/export/arrow_tables.h"

#include "common/parallel.h"

#include <stdio.h>

/* A piece ends with the row, and a batch with the piece, that reaches one of these. */
#define PIECE_TEXT_BYTES (16 * MIB)
#define BATCH_TEXT_BYTES (32 * MIB)
#define READ_BYTES (8 * MIB) /* of the recording, at a time */
enum { PIECE_ROWS = 1 << 16, BATCH_ROWS = 1 << 17 };

enum { BUFFER_ALIGNMENT = 64, PENDING_STACKS = 128 };

enum column { TIME, PID, TID, CPU, COMM, EVENT, PERIOD, SYMBOL, DSO, STACK_ID, COLUMNS };

#define COLUMNS_WITH(text)                                                             \
    {                                                                                  \
        [TIME] = {"time_ns", ARROW_INT64, false}, [PID] = {"pid", ARROW_INT32, false}, \
        [TID] = {"tid", ARROW_INT32, false}, [CPU] = {"cpu", ARROW_INT32, false},      \
        [COMM] = {"comm", text, false}, [EVENT] = {"event", text, false},              \
        [PERIOD] = {"period", ARROW_INT64, false}, [SYMBOL] = {"symbol", text, false}, \
        [DSO] = {"dso", text, false}, [STACK_ID] = {"stack_id", ARROW_INT32, false},   \
    }

static const struct arrow_column plain_columns[] = COLUMNS_WITH(ARROW_TEXT);
static const struct arrow_column view_columns[] = COLUMNS_WITH(ARROW_TEXT_VIEW);

struct piece {
    size_t rows;
    size_t text_bytes[COLUMNS], all_text_bytes; /* 0 with views */
    bool has_unknown_stack, is_constant[COLUMNS];
    uint64_t first[COLUMNS]; /* the bytes of the first row */
    uint64_t *times, *periods;
    uint32_t *pids, *tids, *cpus, *comms, *events, *leaves, *stack_ids;
    uint64_t room[];
};

/* A whole batch's worth of one value. Most recordings have one event, and many have one process. */
struct constant {
    struct arrow_block *block;
    uint64_t value;
};

struct table {
    struct ordered_cursor *cursor;
    const struct session *session;
    bool has_views;
    struct arrow_strings strings[COLUMNS]; /* those of SYMBOL and DSO are by frame */
    struct piece **prepared;               /* by worker, until it is delivered */
    VEC(struct piece *) pieces;            /* that are in no batch yet */
    size_t waiting_rows;
    struct constant constants[COLUMNS]; /* the latest, which batches share */

    /* The batch that is being filled, from the first of the pieces. */
    size_t batch_pieces;
    char *values[COLUMNS], *texts[COLUMNS]; /* NULL for a constant */
};

static bool is_name(enum column column)
{
    return column == COMM || column == EVENT || column == SYMBOL || column == DSO;
}

/* In the piece, where a name is its number. */
static size_t piece_width_of(enum column column)
{
    return column == TIME || column == PERIOD ? sizeof(uint64_t) : sizeof(uint32_t);
}

static size_t width_of(const struct table *table, enum column column)
{
    return is_name(column) && table->has_views ? sizeof(struct arrow_view) : piece_width_of(column);
}

/* A thread whose name is not known is called by its id. */
static struct arrow_view view_of_thread(uint32_t tid)
{
    struct arrow_view view = {0};
    char text[sizeof(view.text) + 1];
    view.length = (uint32_t)snprintf(text, sizeof(text), ":%d", (int32_t)tid);
    memcpy(view.text, text, view.length);
    return view;
}

static const void *values_of(const struct piece *piece, enum column column)
{
    const void *values[COLUMNS] = {
        [TIME] = piece->times,        [PID] = piece->pids,      [TID] = piece->tids,
        [CPU] = piece->cpus,          [COMM] = piece->comms,    [EVENT] = piece->events,
        [PERIOD] = piece->periods,    [SYMBOL] = piece->leaves, [DSO] = piece->leaves,
        [STACK_ID] = piece->stack_ids};
    return values[column];
}

static ALWAYS_INLINE struct arrow_view view_of(const struct arrow_strings *strings, uint32_t number,
                                               uint32_t tid)
{
    return LIKELY(number != NO_ID) ? strings->views.items[number] : view_of_thread(tid);
}

static struct piece *piece_create(size_t most_rows)
{
    struct piece *piece = must_malloc(sizeof(*piece) + most_rows * (2 * 8 + 7 * 4));
    *piece = (struct piece){.times = piece->room, .periods = piece->room + most_rows};
    uint32_t **narrow[] = {&piece->pids,   &piece->tids,   &piece->cpus,     &piece->comms,
                           &piece->events, &piece->leaves, &piece->stack_ids};
    for (size_t i = 0; i < ARRAY_SIZE(narrow); i++)
        *narrow[i] = (uint32_t *)(piece->periods + most_rows) + i * most_rows;
    return piece;
}

static ALWAYS_INLINE void count_text(const struct table *table, struct piece *piece,
                                     enum column column, uint32_t number, uint32_t tid)
{
    size_t length = view_of(&table->strings[column], number, tid).length;
    piece->text_bytes[column] += length;
    piece->all_text_bytes += length;
}

/* Rows whose stacks have yet to be looked up. */
struct pending {
    size_t count;
    uint32_t rows[PENDING_STACKS];
    uint64_t hashes[PENDING_STACKS];
};

static void number_pending(const struct stack_numbers *numbers, struct pending *pending,
                           struct piece *piece)
{
    stack_numbers_find_all(numbers, pending->hashes, pending->count);
    for (size_t i = 0; i < pending->count; i++) {
        piece->stack_ids[pending->rows[i]] = (uint32_t)pending->hashes[i];
        piece->has_unknown_stack |= pending->hashes[i] == NO_ID;
    }
    pending->count = 0;
}

static ALWAYS_INLINE void number_stack(struct window *window, const struct entry *entry,
                                       struct pending *pending, struct piece *piece, size_t row)
{
    const struct stack_numbers *numbers = window->request->stack_numbers;
    if (UNLIKELY(entry->leaf == NO_ID) ||
        (!entry->sample.callchain_length && !entry->sample.has_stack_dump)) {
        piece->stack_ids[row] = window_stack_number(window, entry);
        if (UNLIKELY(piece->stack_ids[row] == NO_ID || entry->leaf == NO_ID))
            piece->has_unknown_stack = true;
        return;
    }
    pending->rows[pending->count] = (uint32_t)row;
    pending->hashes[pending->count++] =
        stack_numbers_hash(numbers, window->frames, window_stack(window, entry));
    if (pending->count == PENDING_STACKS)
        number_pending(numbers, pending, piece);
}

static void find_constants(struct piece *piece)
{
    for (enum column column = 0; piece->rows && column < COLUMNS; column++) {
        const char *values = values_of(piece, column);
        size_t width = piece_width_of(column);
        piece->is_constant[column] = memcmp(values, values + width, (piece->rows - 1) * width) == 0;
        memcpy(&piece->first[column], values, width);
    }
    piece->is_constant[COMM] &= piece->rows && piece->comms[0] != NO_ID;
}

static struct piece *read_piece(const struct table *table, struct window *window)
{
    size_t most_rows = min_u64(window->order.count - window->next, PIECE_ROWS), row = 0;
    struct piece *piece = piece_create(most_rows);
    struct pending pending = {0};
    for (struct entry entry;
         row < most_rows && piece->all_text_bytes < PIECE_TEXT_BYTES && window_next(window, &entry);
         row++) {
        const struct origin *origin = &entry.sample.origin;
        uint32_t tid = (uint32_t)origin->tid;
        piece->times[row] = origin->time_ns;
        piece->periods[row] = entry.sample.period;
        piece->pids[row] = (uint32_t)origin->pid;
        piece->tids[row] = tid;
        piece->cpus[row] = (uint32_t)origin->cpu;
        piece->comms[row] = entry.task->name;
        piece->events[row] = entry.event;
        piece->leaves[row] = entry.leaf;
        number_stack(window, &entry, &pending, piece, row);
        if (!table->has_views) {
            count_text(table, piece, COMM, entry.task->name, tid);
            count_text(table, piece, EVENT, entry.event, tid);
            count_text(table, piece, SYMBOL, entry.leaf, tid);
            count_text(table, piece, DSO, entry.leaf, tid);
        }
    }
    piece->rows = row;
    number_pending(window->request->stack_numbers, &pending, piece);
    find_constants(piece);
    return piece;
}

/* What is left of a large window comes back for another piece. */
static void prepare(void *context, struct window *window)
{
    struct table *table = context;
    free(table->prepared[window->worker]);
    table->prepared[window->worker] = read_piece(table, window);
}

static struct error *deliver(void *context, struct window *window)
{
    struct table *table = context;
    struct piece *piece = table->prepared[window->worker];
    if (piece->has_unknown_stack)
        return error_new("%s changed while it was being read; open it again",
                         table->session->recording.name);
    if (piece->rows) {
        table->prepared[window->worker] = NULL;
        table->waiting_rows += piece->rows;
        vec_push(&table->pieces, piece);
    }
    return NULL;
}

static struct error *read_ahead(struct table *table)
{
    const struct ordered_consumer consumer = {table, prepare, deliver};
    while (table->waiting_rows < BATCH_ROWS && !ordered_is_done(table->cursor))
        TRY(ordered_read(table->cursor, &consumer, ordered_windows_in(table->cursor, READ_BYTES)));
    return NULL;
}

static void spread_views(const struct arrow_strings *strings, const struct piece *piece,
                         const uint32_t *numbers, struct arrow_view *out)
{
    const struct arrow_strings own = *strings;
    const uint32_t *tids = piece->tids;
    for (size_t row = 0, rows = piece->rows; row < rows; row++)
        out[row] = view_of(&own, numbers[row], tids[row]);
}

/* `offsets` has where the first name begins. It may write past the last, by less than a view. */
static void spread_text(const struct arrow_strings *strings, const struct piece *piece,
                        const uint32_t *numbers, uint32_t *offsets, char *text)
{
    uint32_t at = offsets[0];
    for (size_t row = 0; row < piece->rows; row++) {
        struct arrow_view view = view_of(strings, numbers[row], piece->tids[row]);
        if (view.length <= sizeof(view.text))
            memcpy(text + at, view.text, sizeof(view.text));
        else
            memcpy(text + at, strings->block->data + view.offset, view.length);
        offsets[row + 1] = at += view.length;
    }
}

/* By column, so that two threads seldom wait for the same huge page to be cleared. */
static struct error *fill_column(void *context, size_t job, size_t worker)
{
    (void)worker;
    const struct table *table = context;
    enum column column = (enum column)job;
    size_t width = width_of(table, column);
    char *out = table->values[column];
    if (!out)
        return NULL;
    memset(out, 0, width);
    for (size_t i = 0; i < table->batch_pieces; i++) {
        const struct piece *piece = table->pieces.items[i];
        const void *values = values_of(piece, column);
        if (!is_name(column))
            memcpy(out, values, piece->rows * width);
        else if (table->has_views)
            spread_views(&table->strings[column], piece, values, (struct arrow_view *)out);
        else
            spread_text(&table->strings[column], piece, values, (uint32_t *)out,
                        table->texts[column]);
        out += piece->rows * width;
    }
    return NULL;
}

/* It leaves room for a view's size more, which also holds the last of a column's offsets. */
static size_t reserve(size_t *end, size_t size_bytes)
{
    size_t start = *end;
    *end += size_bytes + sizeof(struct arrow_view);
    *end += -*end % BUFFER_ALIGNMENT;
    return start;
}

/* NULL unless the column is the same throughout the batch. */
static struct arrow_block *share_constant(struct table *table, enum column column, size_t rows)
{
    uint64_t value = table->pieces.items[0]->first[column];
    if (is_name(column) && !table->has_views)
        return NULL;
    for (size_t i = 0; i < table->batch_pieces; i++)
        if (!table->pieces.items[i]->is_constant[column] ||
            table->pieces.items[i]->first[column] != value)
            return NULL;
    struct constant *constant = &table->constants[column];
    size_t width = width_of(table, column);
    if (constant->block && constant->value == value && constant->block->size_bytes >= rows * width)
        return constant->block;
    const void *bytes = values_of(table->pieces.items[0], column);
    if (is_name(column))
        bytes = &table->strings[column].views.items[*(const uint32_t *)bytes];
    size_t size_bytes = (rows + rows / 8) * width;
    arrow_block_drop(constant->block);
    *constant = (struct constant){arrow_block_create(size_bytes), value};
    size_bytes = constant->block->size_bytes;
    char *data = memcpy(constant->block->data, bytes, width);
    for (size_t done = width; done < size_bytes; done *= 2)
        memcpy(data + done, data, min_u64(done, size_bytes - done));
    return constant->block;
}

/* `sum` has the sizes of the batch's pieces. */
static void lay_out(struct table *table, struct ArrowArray *batch, const struct piece *sum)
{
    size_t values[COLUMNS], texts[COLUMNS], end = 0;
    struct arrow_block *constants[COLUMNS];
    for (enum column column = 0; column < COLUMNS; column++) {
        constants[column] = share_constant(table, column, sum->rows);
        values[column] = constants[column] ? 0 : reserve(&end, sum->rows * width_of(table, column));
        texts[column] = reserve(&end, sum->text_bytes[column]);
    }
    struct arrow_block *block = arrow_block_create(end);
    arrow_array_init(batch, sum->rows, COLUMNS);
    for (enum column column = 0; column < COLUMNS; column++) {
        struct ArrowArray *array = batch->children[column];
        table->values[column] = constants[column] ? NULL : block->data + values[column];
        table->texts[column] = block->data + texts[column];
        arrow_array_init(array, sum->rows, 0);
        arrow_array_add(array, constants[column] ? constants[column] : block, values[column]);
        if (is_name(column) && table->has_views)
            arrow_array_add_strings(array, &table->strings[column]);
        else if (is_name(column))
            arrow_array_add(array, block, texts[column]);
    }
    arrow_block_drop(block);
}

static struct error *next_batch(void *context, struct ArrowArray *batch)
{
    struct table *table = context;
    TRY(read_ahead(table));
    struct piece sum = {0};
    size_t count = 0;
    while (count < table->pieces.count && sum.rows < BATCH_ROWS &&
           sum.all_text_bytes < BATCH_TEXT_BYTES) {
        const struct piece *piece = table->pieces.items[count++];
        sum.rows += piece->rows;
        sum.all_text_bytes += piece->all_text_bytes;
        for (enum column column = 0; column < COLUMNS; column++)
            sum.text_bytes[column] += piece->text_bytes[column];
    }
    if (!count)
        return NULL;
    table->batch_pieces = count;
    lay_out(table, batch, &sum);
    struct error *error =
        parallel_run(session_threads(table->session), COLUMNS, fill_column, table);
    if (error) {
        batch->release(batch);
        return error;
    }
    for (size_t i = 0; i < count; i++)
        free(table->pieces.items[i]);
    vec_drop_first(&table->pieces, count);
    table->waiting_rows -= sum.rows;
    return NULL;
}

static void close_table(void *context)
{
    struct table *table = context;
    ordered_close(table->cursor);
    for (size_t i = 0; i < session_threads(table->session); i++)
        free(table->prepared[i]);
    free(table->prepared);
    VEC_EACH (piece, &table->pieces)
        free(*piece);
    vec_deinit(&table->pieces);
    for (enum column column = 0; column < COLUMNS; column++) {
        arrow_strings_deinit(&table->strings[column]);
        arrow_block_drop(table->constants[column].block);
    }
    free(table);
}

/* `seen` has the first number that stood for each `key`. */
static void add_once(struct arrow_strings *strings, struct map64 *seen, uint32_t key,
                     const char *name)
{
    uint32_t first = map64_get(seen, key);
    if (first == NO_ID) {
        map64_set(seen, key, (uint32_t)strings->views.count);
        arrow_strings_add(strings, name);
    } else {
        vec_push(&strings->views, strings->views.items[first]);
    }
}

static struct error *gather_names(struct table *table, const struct profile *profile)
{
    const struct intern *comms = &table->session->machine.names;
    for (uint32_t comm = 0; comm < intern_count(comms); comm++)
        arrow_strings_add(&table->strings[COMM], intern_text(comms, comm));
    VEC_EACH (event, &profile->events)
        arrow_strings_add(&table->strings[EVENT], event->name);
    AUTO(map64_deinit) struct map64 symbols = {0}, objects = {0};
    for (uint32_t frame = 0; frame < frames_count(&profile->frames); frame++) {
        const struct function *function = function_of_frame(&profile->naming, frame);
        add_once(&table->strings[SYMBOL], &symbols, function->name,
                 name_of_function(&profile->naming, function));
        add_once(&table->strings[DSO], &objects, function->object,
                 profile->objects.items[function->object].name);
    }
    for (enum column column = 0; column < COLUMNS; column++)
        if (is_name(column))
            TRY(arrow_strings_seal(&table->strings[column]));
    return NULL;
}

struct error *arrow_samples_open(struct arrow_source *source, const struct profile *profile,
                                 const struct session *session, bool has_views)
{
    struct ordered_request request = profile_in_order(profile, session);
    struct table *table = must_malloc(sizeof(*table));
    *table = (struct table){.cursor = ordered_open(&request),
                            .session = session,
                            .has_views = has_views,
                            .prepared = must_calloc(session_threads(session), sizeof(void *))};
    struct error *error = gather_names(table, profile);
    if (error)
        close_table(table);
    else
        *source = (struct arrow_source){has_views ? view_columns : plain_columns, COLUMNS, table,
                                        next_batch, close_table};
    return error;
}
