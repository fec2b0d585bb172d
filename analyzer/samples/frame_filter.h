/*
 * What --focus, --ignore, --hide and --show make of each frame. Every name is matched once, so a
 * stack is judged by looking its frames up. Profiles and the ordered cursor share one, and any
 * number of threads may read it.
 */
#pragma once

#include "analyzer/input/warnings.h"
#include "analyzer/samples/filter.h"
#include "analyzer/symbols/naming.h"

enum frame_mark {
    MARK_FOCUSED = 1 << PATTERN_FOCUS,
    MARK_IGNORED = 1 << PATTERN_IGNORE,
    MARK_HIDDEN = 1 << PATTERN_HIDE, /* of a frame: every function in it is */
    MARK_SHOWN = 1 << PATTERN_SHOW,
    MARK_REFUSED_AS_LEAF = 1 << PATTERN_KINDS, /* by --dsos or --symbols */
};

/* A zeroed one is not in use. */
struct frame_filter {
    uint8_t *of_frame, *of_function; /* enum frame_mark */
    /* Made-up frames: all that is left of a stack that has no other, and of one that is refused. */
    uint32_t hidden_frame, refused_frame;
};

enum { MADE_UP_FRAMES = 2 };

/* Appends the two made-up frames. It must come before the frames are named. */
void frame_filter_reserve(struct frames *frames);
/* Matches, and names those two. Expressions that match nothing go to `warnings`, unless NULL. */
struct frame_filter_request {
    const struct filter *filter;
    const struct frames *frames;
    const struct objects *objects;
    struct warnings *warnings;
    bool is_live;
};
MUST_CHECK struct error *frame_filter_build(struct frame_filter *marks, struct naming *naming,
                                            const struct frame_filter_request *request);
/*
 * Takes the hidden functions out of the frames that keep any. The outermost that is left is then
 * no longer called inlined; without `keeps_inlined` it is the only one. It may add functions.
 */
void frame_filter_rename(const struct frame_filter *marks, struct naming *naming,
                         bool keeps_inlined);
void frame_filter_deinit(struct frame_filter *marks);

/* Whether a stack passes, before anything is hidden. A frame may be NO_ID. */
bool frame_filter_passes(const struct frame_filter *marks, const uint32_t *frames, size_t depth);
/* Closes up the frames that are shown, and any `addresses`. Returns the new depth, never 0. */
size_t frame_filter_hide(const struct frame_filter *marks, uint32_t *frames, uint64_t *addresses,
                         size_t depth);
