#include "analyzer/export/arrow.h"

#include "common/text.h"

#include <errno.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 * MIB)

enum { MOST_BUFFERS = 4 };

/* With small pages, the faults take longer than filling a batch does. */
static char *map_huge_pages(size_t size_bytes)
{
    char *start = mmap(NULL, size_bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        out_of_memory();
    size_t before = -(uintptr_t)start % HUGE_PAGE_BYTES;
    if (before)
        munmap(start, before);
    munmap(start + before + size_bytes, HUGE_PAGE_BYTES - before);
    madvise(start + before, size_bytes, MADV_HUGEPAGE);
    return start + before;
}

struct arrow_block *arrow_block_create(size_t size_bytes)
{
    struct arrow_block *block = must_malloc(sizeof(*block));
    *block = (struct arrow_block){NULL, size_bytes, 1, size_bytes >= HUGE_PAGE_BYTES};
    if (block->is_mapped)
        block->size_bytes += -size_bytes % HUGE_PAGE_BYTES;
    block->data = block->is_mapped ? map_huge_pages(block->size_bytes) : must_malloc(size_bytes);
    return block;
}

struct arrow_block *arrow_block_of(struct buf *buf)
{
    struct arrow_block *block = must_malloc(sizeof(*block));
    *block = (struct arrow_block){.size_bytes = buf->size, .references = 1};
    block->data = buf_take(buf);
    return block;
}

void arrow_block_drop(struct arrow_block *block)
{
    /* The last one must see all that the others did with it. */
    if (!block || __atomic_sub_fetch(&block->references, 1, __ATOMIC_ACQ_REL))
        return;
    if (block->is_mapped)
        munmap(block->data, block->size_bytes);
    else
        free(block->data);
    free(block);
}

struct array_parts {
    const void *buffers[MOST_BUFFERS];
    struct arrow_block *blocks[MOST_BUFFERS];
    int64_t text_bytes; /* a column of views ends with a buffer of its other buffers' sizes */
    struct ArrowArray *children[];
};

static void release_array(struct ArrowArray *array)
{
    struct array_parts *parts = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++) {
        if (parts->children[i]->release)
            parts->children[i]->release(parts->children[i]);
        free(parts->children[i]);
    }
    for (size_t i = 0; i < MOST_BUFFERS; i++)
        arrow_block_drop(parts->blocks[i]);
    free(parts);
    array->release = NULL;
}

void arrow_array_init(struct ArrowArray *array, size_t length, size_t child_count)
{
    struct array_parts *parts = must_calloc(1, sizeof(*parts) + child_count * sizeof(void *));
    for (size_t i = 0; i < child_count; i++)
        parts->children[i] = must_calloc(1, sizeof(struct ArrowArray));
    *array = (struct ArrowArray){.length = (int64_t)length,
                                 .n_buffers = 1,
                                 .n_children = (int64_t)child_count,
                                 .buffers = parts->buffers,
                                 .children = parts->children,
                                 .release = release_array,
                                 .private_data = parts};
}

void arrow_array_add(struct ArrowArray *array, struct arrow_block *block, size_t offset)
{
    struct array_parts *parts = array->private_data;
    __atomic_add_fetch(&block->references, 1, __ATOMIC_RELAXED);
    parts->blocks[array->n_buffers] = block;
    parts->buffers[array->n_buffers++] = block->data + offset;
}

void arrow_array_take(struct ArrowArray *array, struct buf *buf)
{
    struct arrow_block *block = arrow_block_of(buf);
    arrow_array_add(array, block, 0);
    arrow_block_drop(block);
}

void arrow_array_set_null(struct ArrowArray *array, size_t index)
{
    struct array_parts *parts = array->private_data;
    if (!parts->blocks[0]) {
        size_t size_bytes = ((size_t)array->length / 64 + 1) * 8;
        parts->blocks[0] = arrow_block_create(size_bytes);
        parts->buffers[0] = memset(parts->blocks[0]->data, 0xff, size_bytes);
    }
    ((uint8_t *)parts->blocks[0]->data)[index / 8] &= (uint8_t) ~(1U << index % 8);
    array->null_count++;
}

void arrow_strings_add(struct arrow_strings *strings, const char *name)
{
    size_t start = strings->text.size;
    text_add_utf8(&strings->text, name);
    const char *text = buf_string(&strings->text) + start;
    struct arrow_view view = {.length = (uint32_t)(strings->text.size - start)};
    if (view.length <= sizeof(view.text)) {
        memcpy(view.text, text, view.length);
        strings->text.size = start;
    } else {
        memcpy(view.prefix, text, sizeof(view.prefix));
        view.offset = (uint32_t)start;
    }
    vec_push(&strings->views, view);
}

struct error *arrow_strings_seal(struct arrow_strings *strings)
{
    if (strings->text.size > GIB)
        return error_new("a column's names take more than 1 GiB; choose fewer samples by a filter");
    strings->block = arrow_block_of(&strings->text);
    return NULL;
}

void arrow_strings_deinit(struct arrow_strings *strings)
{
    vec_deinit(&strings->views);
    buf_deinit(&strings->text);
    arrow_block_drop(strings->block);
}

void arrow_array_add_strings(struct ArrowArray *array, const struct arrow_strings *strings)
{
    struct array_parts *parts = array->private_data;
    arrow_array_add(array, strings->block, 0);
    parts->text_bytes = (int64_t)strings->block->size_bytes;
    parts->buffers[array->n_buffers++] = &parts->text_bytes;
}

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++) {
        if (schema->children[i]->release)
            schema->children[i]->release(schema->children[i]);
        free(schema->children[i]);
    }
    free(schema->children);
    schema->release = NULL;
}

static void schema_init(struct ArrowSchema *schema, const char *name, const char *format,
                        size_t child_count)
{
    *schema = (struct ArrowSchema){.format = format,
                                   .name = name,
                                   .flags = ARROW_FLAG_NULLABLE,
                                   .n_children = (int64_t)child_count,
                                   .children = must_calloc(child_count, sizeof(void *)),
                                   .release = release_schema};
    for (size_t i = 0; i < child_count; i++)
        schema->children[i] = must_calloc(1, sizeof(*schema));
}

struct stream_state {
    struct arrow_source source;
    void *owner;
    void (*release_owner)(void *owner);
    struct error *error;
};

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    const struct arrow_source *source = &((struct stream_state *)stream->private_data)->source;
    schema_init(schema, "", "+s", source->column_count);
    for (size_t i = 0; i < source->column_count; i++) {
        const struct arrow_column *column = &source->columns[i];
        schema_init(schema->children[i], column->name, column->is_list ? "+l" : column->format,
                    column->is_list);
        if (column->is_list)
            schema_init(schema->children[i]->children[0], "item", column->format, 0);
    }
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    struct stream_state *state = stream->private_data;
    *batch = (struct ArrowArray){0};
    error_free(state->error);
    state->error = state->source.next(state->source.context, batch);
    if (!state->error)
        return 0;
    char *message = text_inert(state->error->message); /* Arrow wants UTF-8 */
    free(state->error->message);
    state->error->message = message;
    return state->error->code == ERROR_CANCELLED ? ECANCELED : EIO;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    const struct error *error = ((struct stream_state *)stream->private_data)->error;
    return error ? error->message : NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    struct stream_state *state = stream->private_data;
    state->source.close(state->source.context);
    state->release_owner(state->owner);
    error_free(state->error);
    free(state);
    stream->release = NULL;
}

void arrow_stream_init(struct ArrowArrayStream *stream, struct arrow_source source, void *owner,
                       void (*release_owner)(void *owner))
{
    struct stream_state *state = must_malloc(sizeof(*state));
    *state = (struct stream_state){source, owner, release_owner, NULL};
    *stream =
        (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, state};
}
