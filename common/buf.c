#include "common/buf.h"

#include <endian.h>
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

/* Appends a padded field, and returns where its digits go. Sixteen bytes may be written there. */
static ALWAYS_INLINE char *number_field(struct buf *buf, size_t digits, size_t width, char padding)
{
    size_t size = max_u64(digits, width);
    char *field = buf_room(buf, size + 16);
    buf->size += size;
    if (LIKELY(size <= 16))
        memset(field, padding, 16); /* a constant size is one store */
    else
        memset(field, padding, size);
    return field + size - digits;
}

#define IN_EACH_BYTE UINT64_C(0x0101010101010101)

/* One in each byte, the first in the lowest. Each product divides all parts of the word at once. */
static ALWAYS_INLINE uint64_t eight_decimal_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x7f0000007f);
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return tens | (pairs - 10 * tens) << 8;
}

void buf_add_decimal(struct buf *buf, uint64_t value, size_t width, char padding)
{
    enum { NINE_DIGITS = 100000000 };
    if (UNLIKELY(value >= NINE_DIGITS)) {
        buf_add_decimal(buf, value / NINE_DIGITS, width - min_u64(width, 8), padding);
        value %= NINE_DIGITS;
        width = 8;
        padding = '0';
    }
    uint64_t digits = eight_decimal_digits((uint32_t)value);
    size_t zeros = (size_t)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    uint64_t text = htole64((digits + '0' * IN_EACH_BYTE) >> 8 * zeros);
    memcpy(number_field(buf, 8 - zeros, width, padding), &text, sizeof(text));
}

/* As they lie in memory. */
static ALWAYS_INLINE uint64_t eight_hex_digits(uint64_t value)
{
    value = (value | value << 16) & UINT64_C(0x0000ffff0000ffff);
    value = (value | value << 8) & UINT64_C(0x00ff00ff00ff00ff);
    value = (value | value << 4) & 0xf * IN_EACH_BYTE;
    uint64_t is_letter = (value + 6 * IN_EACH_BYTE) >> 4 & IN_EACH_BYTE;
    return htobe64(value + '0' * IN_EACH_BYTE + is_letter * ('a' - '0' - 10));
}

void buf_add_hex(struct buf *buf, uint64_t value, size_t width)
{
    size_t zeros = (size_t)__builtin_clzll(value | 1) / 4;
    char *at = number_field(buf, 16 - zeros, width, ' ');
    value <<= 4 * zeros;
    uint64_t high = eight_hex_digits(value >> 32), low = eight_hex_digits(value & UINT32_MAX);
    memcpy(at, &high, sizeof(high));
    memcpy(at + sizeof(high), &low, sizeof(low));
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
