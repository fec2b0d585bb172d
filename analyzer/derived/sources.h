/* The recorded events that intervals are made of, and quick access to their fields. */
#pragma once

#include "analyzer/input/recording.h"
#include "format/fields.h"

enum role {
    ROLE_NONE,
    ROLE_SWITCH,
    ROLE_WAKING,
    ROLE_WAKEUP, /* it comes later than that, and not always in the waker */
    ROLE_WAKEUP_NEW,
    ROLE_SEND,
    ROLE_RENAME,
    ROLE_SYSCALL_ENTRY,
    ROLE_SYSCALL_EXIT,
    ROLE_LOCK_BEGIN,
    ROLE_LOCK_END,
    ROLE_IO_ISSUE,
    ROLE_IO_REQUEUE,
    ROLE_IO_COMPLETE,
    ROLE_CALL_ENTRY,
    ROLE_CALL_EXIT,
    /* The rest are no tracepoints. */
    ROLE_SWITCH_STACK,
    ROLE_CPU_SAMPLE,
    ROLES,
};

/* The fields of each role, in the order of the table in sources.c. */
enum { SWITCH_PREV_STATE, SWITCH_PREV_COMM, SWITCH_NEXT_PID, SWITCH_NEXT_COMM };
enum { WAKING_PID };
enum { RENAME_NEW_COMM, RENAME_PID };
enum { SYSCALL_ID, SYSCALL_VALUE }; /* the first argument, or the result */
enum { LOCK_ADDRESS, LOCK_FLAGS };
enum { IO_DEVICE, IO_SECTOR, IO_SECTORS, IO_FLAGS, IO_ERROR };
enum { CALL_SP, CALL_RETURN_ADDRESS, CALL_STEP, CALL_GOROUTINE, CALL_STACK_TOP };
enum { MAX_SOURCE_FIELDS = 5 };

struct source {
    enum role role;
    struct fixed_field fields[MAX_SOURCE_FIELDS]; /* one that is absent has the size 0 */
    size_t least_bytes;                           /* of a payload that has them all */
    uint32_t derived;                             /* for the ends of a call, its event or NO_ID */
};

struct sources {
    VEC(struct source) of_event;
    uint32_t event_of[ROLES]; /* the first, or NO_ID */
};

void sources_find(struct sources *sources, const struct recording *recording);
void sources_deinit(struct sources *sources);

static inline bool sources_have(const struct sources *sources, enum role role)
{
    return sources->event_of[role] != NO_ID;
}

/* What every payload begins with. */
enum { PAYLOAD_FLAGS = 2, PAYLOAD_PID = 4, PAYLOAD_HEADER_BYTES = 8 };
enum { IN_HARD_INTERRUPT = 0x08 | 0x40, IN_SOFT_INTERRUPT = 0x10 };
