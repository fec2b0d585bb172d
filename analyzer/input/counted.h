/*
 * What an input holds in place of records, if its stacks were named and counted before we got them.
 * It has no times and no addresses. Once it is filled, any number of threads may read it.
 */
#pragma once

#include "common/error.h"
#include "common/intern.h"

/* The words of a function. All but the flags are in `strings`, and may be NO_ID but for the name.
 */
enum {
    COUNTED_NAME,
    COUNTED_OBJECT,
    COUNTED_BUILD_ID,
    COUNTED_INSTANCE, /* tells apart objects that are otherwise alike */
    COUNTED_FLAGS,
    COUNTED_FUNCTION_WORDS
};
/* A stack that ends in an elided function counts only as children of the others in it. */
enum { COUNTED_IN_KERNEL = 1 << 0, COUNTED_INLINED = 1 << 1, COUNTED_ELIDED = 1 << 2 };

/* The words of a context. Any field's name and value follow, in `strings`. NO_ID is "not known". */
enum { COUNTED_EVENT, COUNTED_COMM, COUNTED_PID, COUNTED_FIELDS };

struct count {
    uint64_t samples, period;
};

struct counted {
    struct intern strings, functions, contexts;
    struct intern frames;     /* a function, and then those inlined into it, outermost first */
    struct intern stacks;     /* a context, and then at least one frame, outermost first */
    VEC(struct count) counts; /* by stack */
    struct intern field_names;
    bool has_comms, has_pids, has_objects, has_elided;
};

void counted_destroy(struct counted *counted);
/* Says that the input called `name` has no `what`, such as "times". */
MUST_CHECK struct error *counted_lacks(const char *name, const char *what);
