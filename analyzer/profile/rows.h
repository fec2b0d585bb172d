/* The rows of a report: samples grouped by sort keys, with self and children weights and trees. */
#pragma once

#include "analyzer/profile/call_tree.h"
#include "analyzer/profile/function_stacks.h"
#include "analyzer/profile/groups.h"
#include "analyzer/profile/sort_keys.h"

enum tree_order {
    TREE_NONE,
    TREE_CALLER, /* callers above what they call */
    TREE_CALLEE, /* the row's function, then who called it */
};

/* Narrows the rows to some of the stacks. A zeroed one takes all. */
struct zoom {
    bool has_pid, has_tid, has_object, has_event, hides_idle;
    int32_t pid, tid;
    uint32_t object; /* of the sampled instruction */
    uint32_t event;
};

struct rows;
struct row;

struct row_options {
    struct sort_order order;
    bool with_children; /* list callers too, and sort by their inclusive weight */
    bool joins_groups;  /* one row for all events of a group; it needs TREE_NONE */
    enum tree_order tree_order;
    double min_row_percent, min_node_percent;
    bool has_finer_lines;  /* an inlined function has samples of its own, as with the key srcline */
    bool sorts_by_samples; /* and not by their periods */
    uint64_t max_depth;    /* frames of a stack that count, but for inlined ones; 0: all */
    struct zoom zoom;
    /* These two hide rows, and need the keys `symbol` and `parent`. */
    const char *symbol_part;
    bool hides_orphans;
    bool totals_skip_hidden;
    const struct weight *totals; /* by event, in place of the rows' sums; or NULL */
    bool (*wants_tree)(const void *context, const struct rows *rows,
                       const struct row *row); /* NULL: all */
    const void *context;
};

struct row {
    uint32_t event;
    uint32_t groups[3];                    /* by enum key_source: which values it has */
    struct weight self, children;          /* `children` includes `self` */
    uint64_t kernel_period;                /* of `self` */
    bool in_kernel, in_user, has_own_code; /* the last: it is not only ever inlined */
    call_tree tree;
};

struct rows {
    const struct row_options *options;
    const struct profile *profile;
    struct intern groups[3];   /* by enum key_source: the distinct values of that source's keys */
    VEC(struct weight) totals; /* by event */
    VEC(struct row) all;
    VEC(struct row *) shown;                 /* by event, then heaviest first */
    VEC(struct group_weights) group_weights; /* by row of `all`, with `joins_groups` */
};

/* The profile must have the order's details. It and the options must outlive the rows. */
void rows_build(struct rows *rows, const struct profile *profile,
                const struct row_options *options);
/* The same, for a caller that builds several from one profile. */
void rows_build_from(struct rows *rows, const struct function_stacks *stacks,
                     const struct row_options *options);
void rows_deinit(struct rows *rows);

/* Whether `symbol_part` or `hides_orphans` hides it. */
bool row_is_hidden(const struct rows *rows, const struct row *row);

/* A group is the event, for a context, and then a value for each key, which is 0 if not its own. */
enum { GROUP_EVENT, GROUP_FIRST_VALUE };

/* The value of the order's nth key. */
static inline uint32_t row_value(const struct rows *rows, const struct row *row, size_t nth)
{
    enum key_source source = rows->options->order.keys[nth].source;
    return intern_key(&rows->groups[source], row->groups[source])[GROUP_FIRST_VALUE + nth];
}

/* With `joins_groups`. They include the children if the rows do. */
static inline const struct group_weights *row_group_weights(const struct rows *rows,
                                                            const struct row *row)
{
    return &rows->group_weights.items[row - rows->all.items];
}
