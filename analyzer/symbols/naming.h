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
    uint32_t name; /* in the naming's strings */
    struct source_line line;
    uint32_t object;
    uint8_t is_kernel, is_inlined;
    uint16_t is_entry; /* the program begins here; wide, as the struct is hashed whole */
    enum name_quality quality;
    uint32_t
        srcline; /* the line as reports show it, in the strings; naming_add_function() sets it */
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
    keyed_vec folded; /* frames in folded code, and in `strings` what else each may be */
};

struct naming_request {
    const struct frames *frames;
    const struct objects *objects;
    struct locator *locator;
    struct jit *jit;
    struct source_options sources;
    struct kept_names *kept; /* by object, for a live view; or NULL */
};

MUST_CHECK struct error *naming_run(struct naming *naming, const struct naming_request *request);
uint32_t naming_add_function(struct naming *naming, struct function function);
/* Adds a function of another naming, whose object has the number `object` here. */
uint32_t naming_adopt_function(struct naming *naming, const struct naming *other, uint32_t id,
                               uint32_t object);
/* Says which debug information could not be used or fetched. */
void naming_warn(const struct naming *naming, const struct objects *objects,
                 const struct locator *locator, struct warnings *warnings);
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

/* NULL if the line is not known. */
static inline const char *file_of_function(const struct naming *naming,
                                           const struct function *function)
{
    return function->line.file == NO_ID ? NULL : intern_text(&naming->strings, function->line.file);
}

/* The nth function at a frame, from 0 for the innermost to `inlined_count` for the one with the
 * symbol. */
static inline uint32_t nth_function_of_frame(const struct naming *naming, uint32_t frame,
                                             uint32_t nth)
{
    const struct frame_name *name = &naming->frames[frame];
    return nth < name->inlined_count ? naming->inlined.items[name->first_inlined + nth]
                                     : name->function;
}
