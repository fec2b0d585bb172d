/* The key `parent`: the function of a stack whose name matches an expression. */
#pragma once

#include "analyzer/profile/keying.h"

#include <regex.h>

/* A zeroed one is ready. For one thread, one naming and one keying. */
struct parents {
    regex_t expression;
    bool is_compiled;
    VEC(uint8_t) matches; /* an enum choice by function, as far as they have been looked at */
};

/* A function of the naming, or NO_ID. `frames` go outwards from the leaf. */
uint32_t parents_find(struct parents *parents, const struct naming *naming,
                      const struct keying *keying, const uint32_t *frames, size_t depth);
void parents_deinit(struct parents *parents);
