/* Two recordings side by side: matching their names, and telling a change from noise. */
#pragma once

#include "analyzer/profile/rows.h"

struct cost_pair {
    struct weight old, new;
};

struct change_in_cost {
    double percent;       /* of the old total; or, of shares, in points */
    double noise_percent; /* three standard deviations of that */
    bool is_noise;
};

/* `is_exact`: every occurrence was recorded, so that sampling added no noise. */
struct change_in_cost compare_costs(struct cost_pair pair, struct cost_pair totals, bool normalizes,
                                    bool is_exact);

/*
 * The last step of building a joined profile. Makes what a rebuild changes about names equal: the
 * compiler's suffixes, offsets in stripped code, and the files' identities and names. Unmarks the
 * events in `is_included` that one side lacks, and fails if that is all of them.
 */
MUST_CHECK struct error *comparison_prepare(struct profile *profile, uint32_t old_input,
                                            bool *is_included);

struct compared_row {
    const struct row *row; /* either side's, for its keys */
    struct cost_pair costs;
    struct change_in_cost change;
};

struct compared_event {
    const struct event *event;
    struct cost_pair totals;
    struct change_in_cost change;
    VEC(struct compared_row) rows; /* the biggest change first */
};

struct comparison {
    struct row_options options; /* the last key of its order is the input */
    struct rows rows;
    bool normalizes;
    VEC(struct compared_event) events;
};

/* Of a prepared profile whose first input is the old one. Set `options` and `normalizes` in a
 * zeroed one.
 */
MUST_CHECK struct error *comparison_build(struct comparison *comparison,
                                          const struct profile *profile, const bool *is_included);
void comparison_deinit(struct comparison *comparison);
