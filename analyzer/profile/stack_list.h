/* The profile's stacks, rewritten as lists of a view's own keys: each distinct one once, in order.
 */
#pragma once

#include "analyzer/profile/profile.h"

struct listed_stack {
    const uint32_t *keys;
    uint32_t length, part;
    struct weight weight;
    struct weight old; /* of the input that is compared against */
};

struct stack_list_request {
    /* Appends a stack's keys; none leaves it out. Several threads call it at once. */
    void (*rewrite)(const void *context, const uint32_t *words, size_t length, u32_vec *keys);
    const void *context;
    uint32_t old_input; /* 0: there is none */
    bool is_tracked;
    bool stays_distinct;    /* few stacks become equal, so looking for those early does not pay */
    struct stacks *used_up; /* NULL, or the profile's parts, which are then left empty */
};

struct stack_list {
    VEC(struct listed_stack) stacks;
    VEC(struct stacks) storage;
    VEC(u32_vec) places; /* if tracked, by part and by stack of the profile: its index, or NO_ID */
};

/* Stacks that the filters refuse are left out. */
void stack_list_build(struct stack_list *list, const struct profile *profile,
                      const struct stack_list_request *request);
void stack_list_deinit(struct stack_list *list);

/* How many keys two stacks begin with alike. */
static inline uint32_t stacks_in_common(const struct listed_stack *a, const struct listed_stack *b)
{
    uint32_t count = 0, most = a->length < b->length ? a->length : b->length;
    while (count < most && a->keys[count] == b->keys[count])
        count++;
    return count;
}
