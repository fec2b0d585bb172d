/* Growable typed arrays. A zeroed one is empty; growth moves the items. */
#pragma once

#include "common/base.h"

#include <stdlib.h>
#include <string.h>

#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(char *) string_vec; /* owns its strings */

static inline void *vec_with_room(void *items, size_t *capacity, size_t wanted, size_t item_bytes)
{
    if (LIKELY(items && wanted <= *capacity))
        return items;
    *capacity = max_u64(wanted, *capacity * 2);
    return must_reallocarray(items, *capacity, item_bytes);
}

#define VEC_ITEM_BYTES(vec) sizeof(__typeof__(*(vec)->items))

#define vec_reserve(vec, wanted) \
    ((vec)->items = vec_with_room((vec)->items, &(vec)->capacity, (wanted), VEC_ITEM_BYTES(vec)))

/* The item is evaluated first, so it may refer to the vector. */
#define vec_push(vec, ...)                               \
    do {                                                 \
        __typeof__(*(vec)->items) pushed_ = __VA_ARGS__; \
        vec_reserve((vec), (vec)->count + 1);            \
        (vec)->items[(vec)->count++] = pushed_;          \
    } while (0)

/* Grows to at least `wanted` items; the new ones are zero. */
#define vec_extend(vec, wanted)                                     \
    do {                                                            \
        size_t wanted_ = (wanted);                                  \
        vec_reserve((vec), wanted_);                                \
        if (wanted_ > (vec)->count) {                               \
            memset((vec)->items + (vec)->count, 0,                  \
                   (wanted_ - (vec)->count) * VEC_ITEM_BYTES(vec)); \
            (vec)->count = wanted_;                                 \
        }                                                           \
    } while (0)

#define vec_drop_first(vec, number)                                                             \
    do {                                                                                        \
        size_t dropped_ = (number);                                                             \
        (vec)->count -= dropped_;                                                               \
        if (dropped_)                                                                           \
            memmove((vec)->items, (vec)->items + dropped_, (vec)->count * VEC_ITEM_BYTES(vec)); \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_deinit(vec)                     \
    do {                                    \
        free((vec)->items);                 \
        (vec)->items = NULL;                \
        (vec)->count = (vec)->capacity = 0; \
    } while (0)

#define vec_sort(vec, compare)                                                 \
    do {                                                                       \
        if ((vec)->count > 1)                                                  \
            qsort((vec)->items, (vec)->count, VEC_ITEM_BYTES(vec), (compare)); \
    } while (0)

/* `item` points at each item in turn. The vector must not grow meanwhile. */
#define VEC_EACH(item, vec)                                           \
    for (__typeof__(*(vec)->items) *item = (vec)->items; /* NOLINT */ \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

static inline void u32_vec_deinit(u32_vec *numbers)
{
    vec_deinit(numbers);
}

static inline void u64_vec_deinit(u64_vec *numbers)
{
    vec_deinit(numbers);
}

static inline void string_vec_deinit(string_vec *strings)
{
    VEC_EACH (string, strings)
        free(*string);
    vec_deinit(strings);
}
