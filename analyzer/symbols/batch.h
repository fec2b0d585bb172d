/* One job of naming: all the frames that one source of symbols can name. */
#pragma once

#include "analyzer/machine/frame.h"
#include "analyzer/symbols/locate.h"
#include "common/sort.h"

/* In rising order of how much is known. */
enum name_quality {
    NAME_NONE,      /* [unknown] */
    NAME_STRIPPED,  /* [libfoo.so+0x1a2b0] */
    NAME_UNCERTAIN, /* [name?] */
    NAME_GOOD,
};

struct answer {
    struct frame frame;
    uint32_t frame_id;
    /* Filled in by the job; they start as the frame's object and no name. */
    uint32_t object;
    uint32_t name; /* in the batch's names */
    enum name_quality quality;
    uint64_t offset; /* from the start of the symbol */
    bool is_entry;   /* the program begins in this function */
};

struct batch {
    uint32_t object;            /* OBJECT_KERNEL stands for the modules too */
    VEC(struct answer) answers; /* by offset */
    struct intern names;
    keyed_vec folded; /* frames in folded code, and in `names` what else each may be */

    enum object_status status;
    char *source; /* where the symbols came from, or NULL */
};

/* An object's symbols, left open from one naming to the next. */
struct kept_names {
    struct elf_names *names;
    uint32_t idle_steps;
};

void kept_names_deinit(struct kept_names *kept);
/* `kept` may be NULL. */
void name_elf_frames(struct batch *batch, const struct object *object, struct locator *locator,
                     struct kept_names *kept);
MUST_CHECK struct error *name_kernel_frames(struct batch *batch, const struct objects *objects,
                                            struct kernel_symbols *symbols);
