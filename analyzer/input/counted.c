#include "analyzer/input/counted.h"

void counted_destroy(struct counted *counted)
{
    if (!counted)
        return;
    intern_deinit(&counted->strings);
    intern_deinit(&counted->functions);
    intern_deinit(&counted->contexts);
    intern_deinit(&counted->frames);
    intern_deinit(&counted->stacks);
    vec_deinit(&counted->counts);
    intern_deinit(&counted->field_names);
    free(counted);
}

struct error *counted_lacks(const char *name, const char *what)
{
    return error_new("%s holds folded stacks, which have no %s; use a recording for that, or "
                     "choose among their frames with 'dotperf report --focus'",
                     name, what);
}
