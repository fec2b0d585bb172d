/* Keeps the model of a running machine level, where machine_retire() cannot. */
#pragma once

#include "analyzer/machine/machine.h"

/* What /proc showed of an address space, at a time that the model has yet to reach. */
struct map_listing {
    int32_t pid;
    uint64_t from_ns, until_ns; /* when it was being read */
    struct map_tree *present;
};

typedef VEC(struct map_listing) map_listings;

struct record_clock;

/*
 * Drops the maps that are gone from processes that have made thousands. It takes two calls: one
 * lists what a process has, and a later one prunes, once the model is whole up to then.
 * `clock` is that of the records, or NULL for the monotonic one.
 */
void forget_unmapped(map_listings *listings, struct machine *machine, uint64_t whole_until_ns,
                     const struct record_clock *clock);
void map_listings_deinit(map_listings *listings);

/* Drops the names that no thread has, and numbers the others afresh. */
void forget_unused_names(struct machine *machine);
