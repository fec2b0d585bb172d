#include "common/buf.h"

#include <stdio.h>
#include <stdlib.h>

void buf_deinit(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_grow(struct buf *buf, size_t extra_bytes)
{
    if (extra_bytes > SIZE_MAX / 2 - buf->size)
        out_of_memory();
    buf->capacity = max_u64(max_u64(64, buf->size + extra_bytes), buf->capacity * 2);
    buf->data = must_reallocarray(buf->data, buf->capacity, 1);
}

void buf_fill(struct buf *buf, char c, size_t count)
{
    memset(buf_room(buf, count), c, count);
    buf->size += count;
}

/* Appends a padded field for `digits` digits, and returns its end, to be filled backwards. */
static ALWAYS_INLINE char *number_field(struct buf *buf, size_t digits, size_t width, char padding)
{
    size_t size = max_u64(digits, width);
    char *field = buf_room(buf, size + 16);
    if (size <= 16)
        memset(field, padding, 16); /* a constant size is one store */
    else
        memset(field, padding, size);
    buf->size += size;
    return field + size;
}

void buf_add_decimal(struct buf *buf, uint64_t value, size_t width, char padding)
{
    size_t digits = 1;
    for (uint64_t limit = 10; digits < 20 && value >= limit; limit *= 10)
        digits++;
    char *at = number_field(buf, digits, width, padding);
    for (; digits >= 2; digits -= 2, value /= 100) {
        uint32_t pair = (uint32_t)(value % 100);
        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    if (digits)
        *--at = (char)('0' + value);
}

void buf_add_hex(struct buf *buf, uint64_t value, size_t width)
{
    size_t digits = (size_t)(67 - __builtin_clzll(value | 1)) / 4;
    char *at = number_field(buf, digits, width, ' ');
    for (; digits--; value >>= 4)
        *--at = "0123456789abcdef"[value & 15];
}

void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *at = buf_room(buf, 64);
    size_t room = buf->capacity - buf->size;
    int length = vsnprintf(at, room, format, arguments);
    if (length >= 0 && (size_t)length >= room)
        vsnprintf(buf_room(buf, (size_t)length + 1), (size_t)length + 1, format, again);
    va_end(again);
    if (length < 0)
        out_of_memory();
    buf->size += (size_t)length;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(buf, format, arguments);
    va_end(arguments);
}

char *buf_string(struct buf *buf)
{
    *buf_room(buf, 1) = '\0';
    return buf->data;
}

char *buf_take(struct buf *buf)
{
    char *text = buf_string(buf);
    *buf = (struct buf){0};
    return text;
}
