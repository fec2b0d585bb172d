#include "format/jit_log.h"

#include "common/file.h"
#include "common/place.h"
#include "format/layout.h"

#define CLOCK_SLACK_NS (100 * NS_PER_MS) /* file times and start times are both coarse */

_Static_assert(MAX_JIT_BYTES / MIB == 2048, "a reason below states the limit");

enum jit_log_verdict jit_log_judge(const struct stat *status, int64_t uid, uint64_t born_wall_ns,
                                   const struct environment *environment)
{
    if (timespec_ns(status->st_mtim) + CLOCK_SLACK_NS < born_wall_ns)
        return JIT_LOG_STALE;
    if (status->st_uid != uid && user_is_stranger(status->st_uid, sudo_user(environment)))
        return JIT_LOG_FOREIGN;
    return (uint64_t)status->st_size > MAX_JIT_BYTES ? JIT_LOG_OVERSIZED : JIT_LOG_USABLE;
}

const char *jit_log_reason(enum jit_log_verdict verdict)
{
    static const char *const reasons[] = {
        [JIT_LOG_STALE] = "it is older than its process",
        [JIT_LOG_FOREIGN] = "it belongs to another user, who is not known to have run the process",
        [JIT_LOG_OVERSIZED] = "it is larger than the limit of 2 GiB",
    };
    return reasons[verdict];
}
