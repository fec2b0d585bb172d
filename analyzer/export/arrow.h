/*
 * Producing Arrow streams. A consumer may move any array out of its batch, and release it whenever
 * and on whichever thread it likes, so each array holds a reference to the memory that it uses.
 */
#pragma once

#include "analyzer/export/arrow_abi.h"
#include "common/buf.h"
#include "common/error.h"
#include "common/vec.h"

#define ARROW_INT32 "i"
#define ARROW_INT64 "l"
#define ARROW_TEXT "u"
#define ARROW_TEXT_VIEW "vu"

/* Memory that arrays share. It is freed with its last reference. */
struct arrow_block {
    char *data;
    size_t size_bytes;
    size_t references;
    bool is_mapped;
};

/* Both have one reference. The first is not zeroed, and the second leaves `buf` empty. */
struct arrow_block *arrow_block_create(size_t size_bytes);
struct arrow_block *arrow_block_of(struct buf *buf);
void arrow_block_drop(struct arrow_block *block);

/* An array with no nulls, and with the first of its buffers, which is for those. */
void arrow_array_init(struct ArrowArray *array, size_t length, size_t child_count);
/* Adds the next buffer, and a reference to its block. */
void arrow_array_add(struct ArrowArray *array, struct arrow_block *block, size_t offset);
/* The same for the contents of `buf`, which is left empty. */
void arrow_array_take(struct ArrowArray *array, struct buf *buf);
void arrow_array_set_null(struct ArrowArray *array, size_t index);

/* A string in a column of views. A short one is all there, and a long one points into a buffer. */
struct arrow_view {
    uint32_t length;
    union {
        char text[12];
        struct {
            char prefix[4];
            uint32_t buffer, offset;
        };
    };
};

/* All the strings that a column can have, by number. A zeroed one is empty. */
struct arrow_strings {
    VEC(struct arrow_view) views;
    struct buf text;
    struct arrow_block *block; /* the text, once it is sealed */
};

/* The next number stands for `name`, with the bytes that are not UTF-8 as \xNN. */
void arrow_strings_add(struct arrow_strings *strings, const char *name);
MUST_CHECK struct error *arrow_strings_seal(struct arrow_strings *strings);
void arrow_strings_deinit(struct arrow_strings *strings);
/* Completes an array whose views have been added. */
void arrow_array_add_strings(struct ArrowArray *array, const struct arrow_strings *strings);

struct arrow_column {
    const char *name, *format;
    bool is_list; /* of that format */
};

struct arrow_source {
    const struct arrow_column *columns;
    size_t column_count;
    void *context;
    /* Makes an array with a child for each column, or at the end leaves `batch` zeroed. */
    struct error *(*next)(void *context, struct ArrowArray *batch);
    void (*close)(void *context);
};

/* Releasing the stream closes the source, and then releases the owner of what that reads. */
void arrow_stream_init(struct ArrowArrayStream *stream, struct arrow_source source, void *owner,
                       void (*release_owner)(void *owner));
