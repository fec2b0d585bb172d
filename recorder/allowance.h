/* What is left of --max-size. The drain threads and the keeper all draw on it, without a lock. */
#pragma once

#include "common/base.h"

#include <errno.h>
#include <stdatomic.h>

/* The errnum of an append that does not fit. */
#define OVER_ALLOWANCE EMSGSIZE
/* What a folder takes, and what a file may be rounded up by. */
#define DISK_BLOCK_BYTES (4 * KIB)

/* It lives in shared memory. NULL is no limit. */
struct allowance {
    _Atomic uint64_t left_bytes;
    uint64_t reserve_bytes; /* the last of them are for the records that explain the samples */
};

static inline bool allowance_take(struct allowance *allowance, uint64_t size_bytes,
                                  bool may_use_reserve)
{
    if (!allowance)
        return true;
    uint64_t left = atomic_load(&allowance->left_bytes),
             needed = size_bytes + (may_use_reserve ? 0 : allowance->reserve_bytes);
    while (left >= needed)
        if (atomic_compare_exchange_weak(&allowance->left_bytes, &left, left - size_bytes))
            return true;
    return false;
}
