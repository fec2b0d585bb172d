/* One function's source lines and instructions, each with its share of the samples. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/instructions.h"

struct annotation_options {
    bool is_intel, hides_source;
    const struct event_group *group; /* the included events, to show side by side; or NULL */
};

/*
 * Of the events that `is_included` marks. What is missing or doubtful is said in the text.
 * Functions that share the name and the object follow each other.
 */
void annotation_print(struct locator *locator, const struct profile *profile,
                      const struct function *function, const bool *is_included,
                      struct annotation_options options, struct output *output);
