/*
 * Gives every distinct frame its name, once. Objects are loaded in parallel, only if a frame lies
 * in them, and are closed again at once.
 */
#pragma once

#include "analyzer/symbols/batch.h"

/* Frames with the same name in the same object are one function. */
struct function {
    uint32_t name; /* in the naming's strings */
    uint32_t object;
    uint32_t is_kernel;
    enum name_quality quality;
};

struct frame_name {
    uint32_t function;
    uint32_t offset; /* from the start of the symbol */
};

struct object_outcome {
    enum object_status status;
    char *source; /* where its symbols came from, or NULL */
};

struct naming {
    struct intern strings;
    struct intern function_numbers;
    VEC(struct function) functions;
    struct frame_name *frames;           /* by frame */
    VEC(struct object_outcome) outcomes; /* by object */
};

MUST_CHECK struct error *naming_run(struct naming *naming, const struct intern *frames,
                                    const struct objects *objects, struct locator *locator,
                                    size_t threads);
void naming_deinit(struct naming *naming);

static inline const struct function *function_of_frame(const struct naming *naming, uint32_t frame)
{
    return &naming->functions.items[naming->frames[frame].function];
}

static inline const char *name_of_function(const struct naming *naming,
                                           const struct function *function)
{
    return intern_text(&naming->strings, function->name);
}
