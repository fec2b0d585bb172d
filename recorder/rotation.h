/*
 * Rotation: a recorder's files become one segment of a folder after another, while its events and
 * rings stay as they are. The next segment gets its snapshot first, and then a copy of the sideband
 * since that began. The drain threads stop only while the files are exchanged.
 */
#pragma once

#include "recorder/history.h"
#include "recorder/retention.h"

struct recorder;

/* A zeroed one is that of a recorder that does not rotate. */
struct rotation {
    struct sink *folder;
    struct retention retention;
    struct history history;
    struct segment current;
    uint64_t run_wall_ns;
    struct buf modules;     /* as when kallsyms was read */
    struct summary counted; /* the running totals at the end of the last segment */
};

/* In the order of their calls. The first gives the recorder its first sink. */
MUST_CHECK struct error *rotation_prepare(struct recorder *recorder);
MUST_CHECK struct error *rotation_write_first_metadata(struct recorder *recorder);
MUST_CHECK struct error *rotation_commit(struct recorder *recorder);
/* Call it after each wake-up. It deletes what is over the limits. */
MUST_CHECK struct error *rotation_make_room(struct recorder *recorder);
/* Whether the size of the segment calls for the next. */
bool rotation_is_full(const struct recorder *recorder);
MUST_CHECK struct error *rotation_switch(struct recorder *recorder);
/* Turns the running totals in the summary into the segment's own, and writes it. */
MUST_CHECK struct error *rotation_finish(struct recorder *recorder);
void rotation_deinit(struct rotation *rotation);
