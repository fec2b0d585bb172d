/* Counts in the forms of `perf stat`: a table, separated columns, or a JSON object to a line. */
#pragma once

#include "analyzer/cli/counting/results.h"
#include "common/buf.h"

struct count_format {
    const char *separator; /* NULL: none */
    const char *cgroup;
    bool as_json, has_spread;
    bool lists_runs;         /* with the time that each took */
    bool hides_zeros;        /* in the rows of threads */
    enum choice big_numbers; /* with commas */
};

/* The rows of one interval, which ended so long after the start. */
void counts_print_interval(const struct results *results, const struct count_format *format,
                           uint64_t time_ns, bool is_first, struct buf *out);
void counts_print_total(const struct results *results, const struct count_format *format,
                        const char *subject, struct buf *out);
