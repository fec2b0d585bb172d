/* A growable run of bytes, with the number formatting that per-sample output needs to be fast. */
#pragma once

#include "common/base.h"

#include <stdarg.h>
#include <string.h>

/* A zeroed one is empty. */
struct buf {
    char *data;
    size_t size, capacity;
};

void buf_deinit(struct buf *buf);
void buf_grow(struct buf *buf, size_t extra_bytes);

/* Room for `extra_bytes` at the end. The caller adds what it used to `size`. */
static inline char *buf_room(struct buf *buf, size_t extra_bytes)
{
    if (UNLIKELY(!buf->data || buf->capacity - buf->size < extra_bytes))
        buf_grow(buf, extra_bytes);
    return buf->data + buf->size;
}

static inline void buf_add(struct buf *buf, const void *bytes, size_t size)
{
    if (size)
        memcpy(buf_room(buf, size), bytes, size);
    buf->size += size;
}

static inline void buf_add_char(struct buf *buf, char c)
{
    *buf_room(buf, 1) = c;
    buf->size++;
}

static inline void buf_add_string(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_fill(struct buf *buf, char c, size_t count);
/* Right-aligned in at least `width` columns. */
void buf_add_decimal(struct buf *buf, uint64_t value, size_t width, char padding);
void buf_add_hex(struct buf *buf, uint64_t value, size_t width);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);
void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* What follows the point in a time in seconds: six decimals, or all nine. */
static inline void buf_add_fraction(struct buf *buf, uint64_t time_ns, bool in_nanoseconds)
{
    uint64_t fraction_ns = time_ns % NS_PER_SECOND;
    buf_add_decimal(buf, in_nanoseconds ? fraction_ns : fraction_ns / 1000, in_nanoseconds ? 9 : 6,
                    '0');
}

/* The whole part is right-aligned. */
static inline void buf_add_seconds(struct buf *buf, uint64_t time_ns, size_t whole_width,
                                   bool in_nanoseconds)
{
    buf_add_decimal(buf, time_ns / NS_PER_SECOND, whole_width, ' ');
    buf_add_char(buf, '.');
    buf_add_fraction(buf, time_ns, in_nanoseconds);
}

/* Appends what the calling function's variable arguments give. */
#define FORMAT_ARGUMENTS(out, format)          \
    do {                                       \
        va_list arguments;                     \
        va_start(arguments, format);           \
        buf_vprintf((out), format, arguments); \
        va_end(arguments);                     \
    } while (0)

/* The contents with a NUL after them, valid until the next change. */
char *buf_string(struct buf *buf) NEVER_NULL;
/* The same, but the caller frees it, and `buf` is left empty. */
char *buf_take(struct buf *buf) NEVER_NULL;
