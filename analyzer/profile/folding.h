/* Stacks as lists of labels, outermost first and sorted by name: what fold, flame and html show. */
#pragma once

#include "analyzer/profile/sort_keys.h"
#include "analyzer/profile/stack_list.h"

/* The page's script has the same list. */
enum label_kind {
    LABEL_USER,
    LABEL_KERNEL,
    LABEL_JIT,
    LABEL_INLINED,
    LABEL_TRUNCATED,
    LABEL_UNNAMED,
    LABEL_WAIT,
    LABEL_ROOT
};

/* Its texts are inert. */
struct label {
    const char *name, *object;
    enum label_kind kind;
};

struct folding_options {
    struct sort_order roots; /* keys of the context, with which each stack begins */
    const bool *is_included; /* by event; if NULL, each stack begins with its event's number */
    bool is_reversed;        /* the leaf first, and the roots last */
    bool is_plain;           /* labels are only names, with no semicolon */
    bool is_tracked;
    uint32_t old_input;
    struct stacks *used_up; /* as in a stack_list_request */
};

struct folding {
    struct stack_list list;
    VEC(struct label) labels; /* by key */
    struct intern texts;
};

enum label_kind label_kind_of(const struct function *function, const char *name);
/* As sort_order_parse(), for the keys that can be roots. */
MUST_CHECK struct error *folding_parse_roots(void *order, const char *text);
/* The profile must have DETAIL_CALLERS and the details of the roots. */
void folding_build(struct folding *folding, const struct profile *profile,
                   const struct folding_options *options);
void folding_deinit(struct folding *folding);
