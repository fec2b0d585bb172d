/* The returns and jumps in a range of machine code. */
#pragma once

#include "analyzer/probes/binary.h"

struct branch {
    enum { BRANCH_NONE, BRANCH_RETURN, BRANCH_DIRECT, BRANCH_INDIRECT } kind;
    bool is_conditional;
    uint64_t svma, next_svma;
    uint64_t target_svma; /* of a direct one */
};
typedef VEC(struct branch) branch_vec;

/*
 * Appends them, but for the jumps that are plainly those of a switch. It is false unless all of the
 * range reads as instructions, as a probe in data or inside an instruction would damage the
 * program.
 */
bool branches_find(const struct binary *binary, uint64_t start_svma, uint64_t end_svma,
                   branch_vec *branches);
