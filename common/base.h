/* Attributes, small macros and allocation: what nearly every file needs. */
#pragma once

#include "common/compatibility.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

/* Scope-bound cleanup: `AUTO(buf_deinit) struct buf text = {0};` */
#define AUTO(deinit) __attribute__((cleanup(deinit)))
#define AUTO_FREE AUTO(free_pointee)
#define AUTO_CLOSE AUTO(close_pointee)

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* The answer to a question that need not be answered. */
enum choice { CHOICE_DEFAULT, CHOICE_YES, CHOICE_NO };

/* "No such entry" wherever entries are numbered. */
#define NO_ID UINT32_MAX

/* Allocation never fails: it calls out_of_memory(), which each program and the library define. */
void *must_malloc(size_t size_bytes) NEVER_NULL;
void *must_calloc(size_t count, size_t size_bytes) NEVER_NULL;
/* Zeroed memory that will soon be used all over, in no order. */
void *must_alloc_table(size_t count, size_t size_bytes) NEVER_NULL;
void *must_reallocarray(void *old, size_t count, size_t size_bytes) NEVER_NULL;
char *must_strdup(const char *text) NEVER_NULL;
char *must_strndup(const char *text, size_t length) NEVER_NULL;
char *must_asprintf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
_Noreturn void out_of_memory(void);

void free_pointee(void *address_of_pointer);
void close_pointee(int *fd);

uint64_t clock_now_ns(int clock_id);

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* -1, 0 or 1, for comparison functions. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0.0;
}
