#include "format/detached.h"

enum { MAX_NAMED = 5 };

void detached_describe_loss(enum detached_loss loss, size_t count, const struct intern *programs,
                            struct buf *out)
{
    buf_printf(out, "%zu %s (", count, count == 1 ? "process" : "processes");
    for (uint32_t id = 0; id < min_u64(intern_count(programs), MAX_NAMED); id++)
        buf_printf(out, "%s%s", id ? ", " : "", intern_text(programs, id));
    buf_printf(out,
               "%s) and any children of %s %s a process "
               "that runs a program which is setuid, setgid, unreadable or has capabilities; to "
               "include them, %s with -a as root",
               intern_count(programs) > MAX_NAMED ? " and others" : "", count == 1 ? "it" : "them",
               loss == DETACHED_COUNTS ? "are not counted, as the kernel stops counting"
                                       : "have no samples, as the kernel stops recording",
               loss == DETACHED_COUNTS ? "count" : "record");
}
