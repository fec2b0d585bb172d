/*
 * Gives every distinct frame its name, once. Objects are loaded in parallel, only if a frame lies
 * in them, and are closed again at once.
 */
#pragma once

#include "analyzer/symbols/batch.h"
#include "analyzer/symbols/jit.h"
#include "analyzer/symbols/sources.h"

/* Frames with the same name in the same object, and on the same line if lines are wanted. */
struct function {
    uint32_t name, line; /* in the naming's strings */
    uint32_t object;
    uint8_t is_kernel, is_inlined;
    uint16_t is_entry; /* the program begins here; wide, as the struct is hashed whole */
    enum name_quality quality;
};

struct frame_name {
    uint32_t function;                     /* the one with the symbol */
    uint32_t offset;                       /* from the start of that symbol */
    uint32_t first_inlined, inlined_count; /* those inlined into it here, innermost first */
};

struct object_outcome {
    enum object_status status;
    char *source;  /* where its symbols came from, or NULL */
    char *problem; /* with its debug information, or NULL */
};

struct naming {
    struct intern strings;
    struct intern function_numbers;
    VEC(struct function) functions;
    struct frame_name *frames;           /* by frame */
    u32_vec inlined;                     /* functions */
    VEC(struct object_outcome) outcomes; /* by object */
};

struct naming_request {
    const struct frames *frames;
    const struct objects *objects;
    struct locator *locator;
    struct jit *jit;
    struct source_options sources;
    size_t threads;
    struct kept_names *kept; /* by object, for a live view; or NULL */
};

MUST_CHECK struct error *naming_run(struct naming *naming, const struct naming_request *request);
uint32_t naming_add_function(struct naming *naming, struct function function);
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
