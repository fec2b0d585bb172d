/* What a flame graph shows: stacks merged into boxes, and what can be said of each. */
#pragma once

#include "analyzer/cli/web/flame.h"

/* A size is in samples or in the event's unit, as the options say. */
struct flame_box {
    uint32_t label, depth;
    uint64_t start, self; /* sizes; a box's own comes before its children's */
    struct weight weight, old;
    bool is_compared; /* the old recording could have had this stack */
};

struct flame_tree {
    struct folding folding;
    const struct folding_options *stacks;
    const struct flame_options *options;
    /* Each comes after its children, so the root is the last. Its label is `root_label`. */
    VEC(struct flame_box) boxes;
    uint32_t root_label;
    uint64_t dropped_size; /* boxes of up to this size are left out */
    struct weight total, old_total;
    bool is_exact, is_time, is_difference;
    const char *unit; /* of what is not time */
    struct buf events;
};

/* An entry of the legend. */
struct flame_look {
    const char *name;
    uint32_t colour; /* 0xRRGGBB */
};

enum flame_verdict { VERDICT_MORE, VERDICT_LESS, VERDICT_NOISE, VERDICT_NOT_COMPARED, VERDICTS };

struct flame_change {
    enum flame_verdict verdict;
    double percent;
    uint32_t colour;
};

/* It adds to the profile's warnings. */
void flame_tree_build(struct flame_tree *tree, struct profile *profile,
                      const struct folding_options *stacks, const struct flame_options *options);
void flame_tree_deinit(struct flame_tree *tree);
/* Drops the smallest boxes until at most so many are left. The root stays. */
void flame_tree_thin(struct flame_tree *tree, size_t max_boxes);

static inline uint64_t flame_size(const struct flame_tree *tree, struct weight weight)
{
    return tree->options->by_samples ? weight.samples : weight.period;
}

struct flame_look flame_look_of_kind(enum label_kind kind);
uint32_t flame_colour_of_label(const struct label *label);
/* Appends what a tooltip says of a label, such as ", user, in libc.so.6". */
void flame_add_origin(struct buf *out, const struct label *label);

struct flame_look flame_look_of_verdict(const struct flame_tree *tree, enum flame_verdict verdict);
struct flame_change flame_change_of(const struct flame_tree *tree, const struct flame_box *box);
