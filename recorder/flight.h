/*
 * The flight recorder. Samples stay in rings that overwrite themselves. Sideband is drained as
 * usual, and kept bounded by generations, each of which begins with a snapshot: the current one is
 * in the usual files, and the one before it in files that end in ".old".
 */
#pragma once

#include "recorder/background.h"
#include "recorder/drain.h"
#include "recorder/keeper/keeper.h"

struct generation {
    uint64_t since_ns; /* when its snapshot was complete */
    u64_vec lost;      /* sideband records that each CPU had lost before it */
};

/* Set the first four fields of a zeroed one. */
struct flight {
    struct drain *drain;
    struct background *background;
    struct keeper *keeper;
    uint64_t tasks_bytes;
    struct generation current, previous;
    bool has_previous;
    uint32_t saved_count;
};

/* Starts a new generation if the current one is large. */
MUST_CHECK struct error *flight_rotate_if_due(struct flight *flight);
/* Writes DIR.N while the capture goes on. If only that fails, it is said, and is no error. */
MUST_CHECK struct error *flight_save(struct flight *flight, uint64_t start_ns);
/* After the last drain, and with no one following the files: makes DIR itself whole. */
MUST_CHECK struct error *flight_finish(struct flight *flight, struct capture *capture,
                                       struct summary *summary);
void flight_deinit(struct flight *flight);
