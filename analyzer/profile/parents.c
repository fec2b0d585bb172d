#include "analyzer/profile/parents.h"

#define KERNEL_ENTRIES "^(__[a-z0-9]+_)?sys_|^(do|exc)_page_fault$"

static bool matches(struct parents *parents, const struct naming *naming, uint32_t function)
{
    uint8_t *match = &parents->matches.items[function];
    if (*match == CHOICE_DEFAULT) {
        const char *name = name_of_function(naming, &naming->functions.items[function]);
        *match = regexec(&parents->expression, name, 0, NULL, 0) ? CHOICE_NO : CHOICE_YES;
    }
    return *match == CHOICE_YES;
}

uint32_t parents_find(struct parents *parents, const struct naming *naming,
                      const struct keying *keying, const uint32_t *frames, size_t depth)
{
    if (!parents->is_compiled)
        parents->is_compiled =
            !regcomp(&parents->expression, keying->parent ? keying->parent : KERNEL_ENTRIES,
                     REG_EXTENDED | REG_NOSUB);
    vec_extend(&parents->matches, naming->functions.count);
    uint32_t found = NO_ID;
    for (size_t i = 0; parents->is_compiled && i < depth; i++) {
        for (uint32_t nth = 0; nth <= naming->frames[frames[i]].inlined_count; nth++) {
            uint32_t function = nth_function_of_frame(naming, frames[i], nth);
            if (!matches(parents, naming, function))
                continue;
            if (!keying->parent_is_outermost)
                return function;
            found = function;
        }
    }
    return found;
}

void parents_deinit(struct parents *parents)
{
    if (parents->is_compiled)
        regfree(&parents->expression);
    vec_deinit(&parents->matches);
}
