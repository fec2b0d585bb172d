/* Events that are shown side by side, and the ratios between them. */
#pragma once

#include "analyzer/profile/profile.h"

enum { MAX_GROUP_EVENTS = 12 };

/* The first one leads. */
struct event_group {
    uint32_t events[MAX_GROUP_EVENTS];
    size_t count;
};

/* By place in a group. */
struct group_weights {
    struct weight of[MAX_GROUP_EVENTS];
};

static inline void group_weights_add(struct group_weights *total, const struct group_weights *more)
{
    for (size_t i = 0; i < MAX_GROUP_EVENTS; i++)
        weight_add(&total->of[i], more->of[i]);
}

/*
 * The group of an event that has samples: those with samples that were recorded in its group, or
 * all with samples if the recording has no groups. One that is too large is split.
 */
struct event_group event_group_of(const struct profile *profile, uint32_t event);
/* The group's `count` if the event is not in it. */
size_t event_group_place(const struct event_group *group, uint32_t event);

/* So many of one event for each `unit` of another. Both are places in a group. */
struct ratio {
    size_t counted, per;
    double unit;
    char heading[64]; /* safe to print */
};

struct ratios {
    struct ratio items[MAX_GROUP_EVENTS];
    size_t count;
};

/* Instructions for each cycle, and the rest for each instruction; or else for each of the leader.
 */
struct ratios group_ratios(const struct profile *profile, const struct event_group *group);
/* Appends its value, or "-" if there is nothing to divide by. */
void ratio_add_value(const struct ratio *ratio, const struct group_weights *weights,
                     struct buf *out);
