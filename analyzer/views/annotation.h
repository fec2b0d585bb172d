/* One function's source lines and instructions, each with its share of the samples. */
#pragma once

#include "analyzer/profile/analysis.h"
#include "analyzer/views/output.h"

struct hot_spot {
    uint64_t offset; /* as in a frame */
    uint64_t from_start;
    struct weight weight;
};
typedef VEC(struct hot_spot) hot_spot_vec;

struct annotation_options {
    bool is_intel, hides_source;
};

struct annotation_request {
    struct locator *locator;
    const struct object *object;
    const char *name, *event;
    uint64_t event_period;
    hot_spot_vec spots; /* in any order */
    struct annotation_options options;
};

/* What is missing or doubtful is said in the text. Functions that share the name follow each other.
 */
void annotation_print(struct annotation_request *request, struct output *output);
