#include "analyzer/symbols/jit_index.h"

#include "analyzer/symbols/range_index.h"
#include "common/file.h"
#include "common/sort.h"
#include "common/text.h"
#include "format/layout.h"

_Static_assert(MAX_JIT_BYTES <= UINT32_MAX, "the index has offsets of 32 bits");

/* Lines of a map share one range while they are this few, and their code follows on this closely.
 */
enum { MAX_JOINED_BYTES = 2048, MAX_GAP_BYTES = 256 };
/* As much of a record of a dump as has its fields. */
enum { RECORD_HEAD_BYTES = 64 };

struct jit_index {
    struct blob blob;
    int fd;
    struct jit_index_options options;
    struct buf header; /* of a dump */
    struct jit_dump_form form;
    struct range_index by_address;
    struct range_index by_number; /* a dump's loads, for the moves that refer to them */
};

/* The part of the log that one pass is at. */
struct window {
    const struct blob *blob;
    struct buf bytes;
    uint64_t offset;
};

/* What it has from `offset` on, which is at least `least_bytes` unless the log ends first. */
static struct cursor window_at(struct window *window, uint64_t offset, size_t least_bytes)
{
    const struct blob *blob = window->blob;
    struct buf *bytes = &window->bytes;
    uint64_t end = window->offset + bytes->size;
    if (offset + least_bytes > end && end < blob->size_bytes) {
        size_t kept = end - min_u64(end, offset);
        if (kept)
            memmove(bytes->data, bytes->data + bytes->size - kept, kept);
        bytes->size = kept;
        window->offset = offset;
        error_free(blob_load_range(blob, offset + kept,
                                   blob_piece_end(blob, offset + least_bytes, MIB) - offset - kept,
                                   bytes));
    }
    struct cursor rest = cursor_over(bytes->data, bytes->size, false);
    cursor_take(&rest, offset - window->offset);
    return rest;
}

/* Returns its size, with the newline; 0 at the end. `head` gets enough of it for the numbers. */
static uint64_t read_line(struct window *window, uint64_t offset, char *head, size_t head_bytes)
{
    uint64_t size_bytes = 0;
    for (const uint8_t *newline = NULL; !newline;) {
        struct cursor rest = window_at(window, offset + size_bytes, head_bytes);
        if (!rest.left)
            break;
        newline = memchr(rest.at, '\n', rest.left);
        size_t taken = newline ? (size_t)(newline + 1 - rest.at) : rest.left;
        if (!size_bytes) {
            memcpy(head, rest.at, min_u64(taken, head_bytes - 1));
            head[min_u64(taken, head_bytes - 1)] = '\0';
        }
        size_bytes += taken;
    }
    return size_bytes;
}

static bool index_map(struct jit_index *index, struct window *window)
{
    struct indexed_range joined = {0};
    char head[128];
    for (uint64_t offset = 0, size_bytes, start, code_bytes;
         (size_bytes = read_line(window, offset, head, sizeof(head))); offset += size_bytes) {
        if (!jit_parse_line(head + strspn(head, " \t\xef\xbb\xbf"), &start, &code_bytes) ||
            start + code_bytes <= start)
            continue;
        if (!joined.end || start - joined.end > MAX_GAP_BYTES ||
            offset - joined.offset > MAX_JOINED_BYTES) {
            if (joined.end)
                range_index_add(&index->by_address, joined);
            joined = (struct indexed_range){.start = start, .offset = (uint32_t)offset};
        }
        joined.start = min_u64(joined.start, start);
        joined.end = max_u64(joined.end, start + code_bytes);
        joined.size_bytes = (uint32_t)(offset + size_bytes - joined.offset);
    }
    if (joined.end)
        range_index_add(&index->by_address, joined);
    return joined.end;
}

/* A load's range in the file begins with its unwind table, if one came before it. */
static bool index_dump(struct jit_index *index, struct window *window, struct jit_log *outline)
{
    struct cursor start = window_at(window, 0, RECORD_HEAD_BYTES);
    if (!jit_parse_dump_header(start, index->options.use_times, &index->form) ||
        failed(blob_load_range(&index->blob, 0, min_u64(index->form.header_bytes, MIB),
                               &index->header)))
        return false;
    bool has_code = false;
    uint64_t offset = index->form.header_bytes, table_offset = 0;
    while (offset < index->blob.size_bytes) {
        struct jit_record record;
        struct cursor head = window_at(window, offset, RECORD_HEAD_BYTES);
        jit_parse_record(head, &index->form, &record);
        if (record.size_bytes < 8 || record.size_bytes > index->blob.size_bytes - offset)
            break;
        outline->until_ns = max_u64(outline->until_ns, record.time_ns);
        uint64_t first = record.kind == JIT_LOAD && table_offset ? table_offset : offset;
        table_offset = record.kind == JIT_TABLES ? offset
                       : record.kind == JIT_LOAD ? 0
                                                 : table_offset;
        offset += record.size_bytes;
        struct indexed_range range = {record.start, record.start + record.code_bytes,
                                      (uint32_t)first, (uint32_t)(offset - first)};
        if (range.end > range.start) {
            range_index_add(&index->by_address, range);
            has_code = true;
        }
        range.start = record.number;
        range.end = record.number + 1;
        if (record.kind == JIT_LOAD)
            range_index_add(&index->by_number, range);
    }
    outline->is_cut = offset != index->blob.size_bytes;
    return has_code;
}

struct jit_index *jit_index_create(struct blob *blob, int fd, struct jit_index_options options,
                                   struct jit_log *outline)
{
    struct jit_index *index = must_malloc(sizeof(*index));
    *index = (struct jit_index){.blob = *blob,
                                .fd = fd,
                                .options = options,
                                .by_address.spool.directory = options.temporary_folder,
                                .by_number.spool.directory = options.temporary_folder};
    *blob = (struct blob){0};
    struct window window = {.blob = &index->blob};
    if (options.is_dump ? index_dump(index, &window, outline) : index_map(index, &window))
        vec_push(&outline->versions, (struct jit_version){0});
    buf_deinit(&window.bytes);
    range_index_finish(&index->by_address);
    range_index_finish(&index->by_number);
    return index;
}

/* Appends where the ranges that hold a number are in the log: offsets and sizes. */
static void find_places(const struct range_index *ranges, uint64_t number, keyed_vec *places)
{
    range_vec found = {0};
    range_index_find(ranges, number, &found);
    VEC_EACH (range, &found)
        vec_push(places, (struct keyed){range->offset, range->size_bytes});
    vec_deinit(&found);
    vec_sort_by_key(places);
}

/* A map has no times, so only the last line about an address counts. */
static void excerpt_map(const struct jit_index *index, const keyed_vec *places, uint64_t address,
                        struct jit_log *log, struct jit_entries *entries)
{
    AUTO(buf_deinit) struct buf text = {0};
    for (size_t i = places->count; i-- && !log->versions.count; text.size = 0) {
        error_free(
            blob_load_range(&index->blob, places->items[i].key, places->items[i].value, &text));
        char *rest = buf_string(&text), *last = NULL;
        rest += strspn(rest, "\xef\xbb\xbf");
        uint64_t start, code_bytes;
        for (char *line; (line = text_next_line(&rest));)
            if (jit_parse_line(line, &start, &code_bytes) && start <= address &&
                address < start + code_bytes)
                last = line;
        if (last)
            jit_parse_map(log, entries, last, index->options.runtimes);
    }
}

static void excerpt_dump(const struct jit_index *index, keyed_vec *places, struct jit_log *log,
                         struct jit_entries *entries)
{
    AUTO(buf_deinit) struct buf bytes = {0};
    AUTO(keyed_vec_deinit) keyed_vec loads = {0};
    VEC_EACH (place, places) {
        struct jit_record record;
        error_free(blob_load_range(&index->blob, place->key, RECORD_HEAD_BYTES, &bytes));
        jit_parse_record(cursor_over(bytes.data, bytes.size, false), &index->form, &record);
        if (record.kind == JIT_MOVE)
            find_places(&index->by_number, record.number, &loads);
        bytes.size = 0;
    }
    VEC_EACH (load, &loads)
        vec_push(places, *load);
    vec_sort_by_key(places);
    buf_add(&bytes, index->header.data, index->header.size);
    uint64_t done = 0;
    VEC_EACH (place, places) {
        if (place->key < done)
            continue;
        error_free(blob_load_range(&index->blob, place->key, place->value, &bytes));
        done = place->key + place->value;
    }
    jit_parse_dump(log, entries, &bytes, index->options.runtimes, index->options.use_times);
}

void jit_index_excerpt(const struct jit_index *index, uint64_t address, struct jit_log *log,
                       struct jit_entries *entries)
{
    AUTO(keyed_vec_deinit) keyed_vec places = {0};
    find_places(&index->by_address, address, &places);
    if (index->options.is_dump)
        excerpt_dump(index, &places, log, entries);
    else
        excerpt_map(index, &places, address, log, entries);
}

void jit_index_destroy(struct jit_index *index)
{
    if (!index)
        return;
    blob_deinit(&index->blob);
    close_pointee(&index->fd);
    buf_deinit(&index->header);
    range_index_deinit(&index->by_address);
    range_index_deinit(&index->by_number);
    free(index);
}
