/* A function's parameters and result, from its debug information or its calling convention. */
#pragma once

#include "analyzer/probes/operand.h"
#include "analyzer/probes/sites.h"

struct parameter {
    const char *name; /* in the debug information; or NULL */
    struct operand operand;
};
typedef VEC(struct parameter) parameter_vec;

/* Appends them in the order of the source, as they are at `svma`, where the instance begins. */
void parameters_at(const struct binary *binary, struct site_instance instance, uint64_t svma,
                   parameter_vec *parameters);
/* For a function without debug information: the word that would be its argument `index`. */
struct operand parameter_by_convention(const struct binary *binary, uint64_t svma, size_t index);
struct operand result_of(const struct binary *binary, struct site_instance instance, uint64_t svma);
