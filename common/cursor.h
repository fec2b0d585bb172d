/*
 * The bounds-checked cursor through which binary input is read. A read past the end gives zero
 * and sets `overrun`, which stays set, so a parser reads all its fields and checks once.
 * Data may be unaligned, and in the other byte order.
 */
#pragma once

#include "common/base.h"

#include <string.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static ALWAYS_INLINE uint16_t load_u16(const void *at, bool swapped)
{
    uint16_t value;
    memcpy(&value, at, sizeof(value));
    return UNLIKELY(swapped) ? __builtin_bswap16(value) : value;
}

static ALWAYS_INLINE uint32_t load_u32(const void *at, bool swapped)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return UNLIKELY(swapped) ? __builtin_bswap32(value) : value;
}

static ALWAYS_INLINE uint64_t load_u64(const void *at, bool swapped)
{
    uint64_t value;
    memcpy(&value, at, sizeof(value));
    return UNLIKELY(swapped) ? __builtin_bswap64(value) : value;
}

struct cursor {
    const uint8_t *at;
    size_t left;
    bool swapped, overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool swapped)
{
    return (struct cursor){.at = bytes, .left = size, .swapped = swapped};
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (UNLIKELY(size > cursor->left || !cursor->at)) {
        cursor->overrun |= size > 0;
        cursor->left = 0;
        return NULL;
    }
    const uint8_t *start = cursor->at;
    cursor->at += size;
    cursor->left -= size;
    return start;
}

static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, size_t size)
{
    uint64_t total;
    return cursor_take(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return (struct cursor){start, start ? size : 0, cursor->swapped, cursor->overrun};
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *at = cursor_take(cursor, 1);
    return at ? *at : 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    const uint8_t *at = cursor_take(cursor, 2);
    return at ? load_u16(at, cursor->swapped) : 0;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    const uint8_t *at = cursor_take(cursor, 4);
    return at ? load_u32(at, cursor->swapped) : 0;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    const uint8_t *at = cursor_take(cursor, 8);
    return at ? load_u64(at, cursor->swapped) : 0;
}

/* A NUL-terminated string, in place; "" on overrun. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const uint8_t *start = cursor_take(cursor, length + 1);
    return start ? (const char *)start : "";
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    uint32_t shift = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(cursor);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}
