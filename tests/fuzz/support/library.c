#include "analyzer/export/arrow_abi.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdlib.h>

static bool succeeds(dotperf_error *error)
{
    bool has_failed = error;
    if (has_failed && (!*dotperf_error_message(error) || !dotperf_error_code(error)))
        abort();
    dotperf_error_free(error);
    return !has_failed;
}

/* What is given out is copied to `seen`, so that a sanitizer checks it. */
static void read_rows(dotperf_recording *recording, const char *const *options, struct buf *seen)
{
    dotperf_rows *rows;
    if (!succeeds(dotperf_rows_open(recording, options, &rows)))
        return;
    free(dotperf_rows_json(rows));
    for (const dotperf_row *row; (row = dotperf_rows_next(rows));)
        for (size_t i = 0; i < row->key_count; i++)
            buf_printf(seen, "%s%s", row->event, row->keys[i]);
    dotperf_rows_close(rows);
}

static void read_records(dotperf_cursor *cursor, struct buf *seen)
{
    for (const dotperf_record *record; succeeds(dotperf_cursor_next(cursor, &record)) && record;) {
        const dotperf_frame *const *frames;
        size_t depth;
        seen->size = 0;
        if (record->type != DOTPERF_SAMPLE)
            continue;
        buf_printf(seen, "%s%s%s%s", record->comm, record->event, record->symbol, record->dso);
        for (uint32_t i = 0; i < record->field_count; i++)
            buf_add(seen, record->fields[i]->data, record->fields[i]->count);
        if (succeeds(dotperf_cursor_stack(cursor, record->stack_id, &frames, &depth)))
            while (depth--)
                buf_printf(seen, "%s%s", frames[depth]->symbol, frames[depth]->dso);
    }
}

static void read_table(dotperf_error *error, struct ArrowArrayStream *stream)
{
    if (!succeeds(error))
        return;
    struct ArrowSchema schema;
    if (stream->get_schema(stream, &schema) == 0)
        schema.release(&schema);
    for (struct ArrowArray batch; stream->get_next(stream, &batch) == 0 && batch.release;)
        batch.release(&batch);
    stream->release(stream);
}

void fuzz_library(const dotperf_context *context, const char *path, const char *const *options,
                  const char *const *later)
{
    dotperf_recording *recording;
    if (!succeeds(dotperf_open(context, path, options, &recording)))
        return;
    AUTO(buf_deinit) struct buf seen = {0};
    AUTO_FREE char *info = NULL;
    succeeds(dotperf_info(recording, &info));
    read_rows(recording, later, &seen);
    struct ArrowArrayStream stream;
    read_table(dotperf_samples_table(recording, later, &stream), &stream);
    read_table(dotperf_stacks_table(recording, &stream), &stream);
    static const char *const sums[] = {"functions", "stacks", "samples", "summary"};
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
        read_table(dotperf_sums_table(recording, sums[i], &stream), &stream);
    dotperf_cursor *cursor;
    bool has_cursor = succeeds(dotperf_cursor_open(recording, later, &cursor));
    dotperf_close(recording); /* which a cursor outlives */
    if (has_cursor)
        read_records(cursor, &seen);
    dotperf_cursor_close(cursor);
}
