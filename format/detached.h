/*
 * When a task executes a program that changes its privileges, or that it may not read, the kernel
 * takes its events away. Its records then show an exec and an exit with no map between them.
 * Events on whole CPUs stay.
 */
#pragma once

#include "common/buf.h"
#include "common/intern.h"

enum detached_loss { DETACHED_SAMPLES, DETACHED_COUNTS };

/* The warning for so many processes, which ran these programs. */
void detached_describe_loss(enum detached_loss loss, size_t count, const struct intern *programs,
                            struct buf *out);

static inline void detached_describe(size_t count, const struct intern *programs, struct buf *out)
{
    detached_describe_loss(DETACHED_SAMPLES, count, programs, out);
}
