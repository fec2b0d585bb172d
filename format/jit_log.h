/*
 * Whether a file is the log of a process that generates code. Anyone may write to /tmp, and PIDs
 * are reused. The keeper and the analyzer both judge by this.
 */
#pragma once

#include "common/environment.h"

#include <sys/stat.h>

#define JIT_MAP_PATH "/tmp/perf-%d.map"
#define UNKNOWN_UID (-1)

enum jit_log_verdict { JIT_LOG_USABLE, JIT_LOG_STALE, JIT_LOG_FOREIGN, JIT_LOG_OVERSIZED };

/* `uid` and `born_wall_ns` are the process's. */
enum jit_log_verdict jit_log_judge(const struct stat *status, int64_t uid, uint64_t born_wall_ns,
                                   const struct environment *environment);
/* Why it is not used, as in "it is older than its process". */
const char *jit_log_reason(enum jit_log_verdict verdict);
