/* One function's source lines and instructions, each with its share of the samples. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/instructions.h"

/* An instruction that was printed. */
struct annotated {
    size_t text_offset; /* of its line, in an output that only collects text */
    uint64_t from_start, period;
    char *target; /* of a call or jump: "NAME", "NAME+0x10", or "+0x10" in this function; or NULL */
};

typedef VEC(struct annotated) annotated_vec;

void annotated_vec_deinit(annotated_vec *instructions);

struct annotation_options {
    bool is_intel, hides_source, has_full_paths;
    bool shows_samples, shows_period; /* after each share; not with `group` */
    const struct event_group *group;  /* the included events, to show side by side; or NULL */
    annotated_vec *instructions;      /* to append them to; or NULL */
    uint64_t start_offset; /* of the function in its file, to list it even without samples; or 0 */
};

/*
 * Of the events that `is_included` marks. What is missing or doubtful is said in the text.
 * Functions that share the name and the object follow each other.
 */
void annotation_print(struct locator *locator, const struct profile *profile,
                      const struct function *function, const bool *is_included,
                      struct annotation_options options, struct output *output);
