/*
 * A recording added up for a fleet's store: by function, by stack and by second. Ids and the order
 * of rows follow from the names alone, and not from which thread met what first. The tables are
 * specified in docs/store.md.
 */
#pragma once

#include "analyzer/profile/keying.h"
#include "analyzer/profile/stack_list.h"

/* What is kept apart in every sum. */
enum { SCOPE_EVENT, SCOPE_CGROUP, SCOPE_PROCESS, SCOPE_COMM, SCOPE_NAMES };

struct scope {
    const char *names[SCOPE_NAMES];
    uint32_t context; /* one that has them */
};

struct summed_function {
    uint64_t id, object_id;
    const char *name, *kind;
    const struct function *function;
    uint32_t symbol; /* the first that has its object and name */
};

struct function_sum {
    uint64_t function;
    uint32_t scope;
    struct weight self, children;
};

struct second_sum {
    uint32_t stack;
    int32_t pid;
    uint64_t time_s;
    struct weight weight;
};

/* A zeroed one is empty. It points into its profile and session. */
struct sums {
    const struct profile *profile;
    VEC(struct scope) scopes;
    VEC(struct summed_function) functions;
    struct stack_list list; /* the keys are a scope, and then functions, outermost first */
    VEC(struct function_sum) by_function;
    VEC(struct second_sum) by_second;
};

/* Fills in what the profile must be built with, and returns its details. */
uint32_t sums_keying(const struct session *session, struct sort_order *order,
                     struct keying *keying);
void sums_build(struct sums *sums, const struct profile *profile, const struct session *session,
                const struct sort_order *order);
uint64_t sums_stack_id(const struct sums *sums, const struct listed_stack *stack);
/* A hash of what is the same however the samples are named. It must never change. */
uint64_t sums_fingerprint(const struct sums *sums);
void sums_deinit(struct sums *sums);
