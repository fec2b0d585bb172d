/*
 * Generated code, as the recorder can know it. A runtime's logs may be written long after its code
 * has run, so Python's trampolines are told by their bytes in the running process.
 */
#pragma once

#include "analyzer/samples/resolver.h"

/* The offset of a frame in OBJECT_JIT whose rule only a log can give. */
#define CODE_AWAITS_LOG UINT64_MAX

/* For a resolver's setup. Code that it does not recognize is unwound by frame pointer. */
bool current_code_recognize(const struct task *task, const struct map *map, uint64_t address,
                            uint64_t *frame_offset);
/* The rule of a frame that it gave, or NULL. */
const struct unwind_rule *current_code_rule(const struct architecture *architecture,
                                            uint64_t frame_offset);

/* Whether any frame of the task can await a log. */
static inline bool current_code_may_await_log(const struct task *task)
{
    return lineage_may_have_tables(&task->lineage) ||
           runtimes_have(task->lineage.runtimes, RUNTIME_PYTHON);
}
