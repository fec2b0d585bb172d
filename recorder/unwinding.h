/*
 * What turns stack dumps into call chains on their way from a ring to its file. The recorder reads
 * no sample itself, so a host that offers --call-graph unwind brings one of these.
 */
#pragma once

#include "common/buf.h"
#include "common/error.h"

struct capture;
struct capture_cpu;
struct record_clock;

/* The host's own. */
struct unwinding;

struct unwinding_operations {
    /* The events are open. Set `*unwinding` even on failure. */
    struct error *(*create)(const struct capture *capture, const struct record_clock *clock,
                            struct unwinding **unwinding);
    /* Comes before the first sample, with the records of tasks.trace, which it takes. */
    void (*begin)(struct unwinding *unwinding, struct buf *snapshot);
    /*
     * Whether sideband may have been lost since the last snapshot. If so, nothing is unwound until
     * `begin` brings one that was read after this call.
     */
    bool (*await_snapshot)(struct unwinding *unwinding);

    /* These two are called by the thread that drains the CPU. */

    /* Reads the sideband ring, and returns the position up to which that may be released. */
    uint64_t (*follow)(struct unwinding *unwinding, const struct capture_cpu *cpu);
    /*
     * Moves records from the sample ring to the CPU's `unwound`; if `is_last`, all of them. Returns
     * whether it has left some that are waiting for a file, and so should be called again soon.
     */
    bool (*unwind)(struct unwinding *unwinding, struct capture_cpu *cpu, bool is_last);

    void (*destroy)(struct unwinding *unwinding);
};
