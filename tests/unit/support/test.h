/* cmocka, and what every unit test needs beside it. */
#pragma once

#include "common/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline void assert_ok(struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

static inline void assert_fails_with(struct error *error, const char *part)
{
    if (!error || !strstr(error->message, part))
        fail_msg("wanted an error with '%s', and got '%s'", part, error ? error->message : "none");
    error_free(error);
}

/* A number below `limit` from a seeded sequence, the same on every machine. */
static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*seed >> 33) % limit;
}
