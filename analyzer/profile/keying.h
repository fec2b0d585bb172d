/*
 * What a profile takes from each sample itself, beyond who ran and where: the values of the keys
 * whose type is KEY_CELL, a weight, and durations.
 */
#pragma once

#include "analyzer/profile/sort_keys.h"

/* Writes payloads as their formats say, for the key `trace`. */
struct payload_speller {
    void *(*create)(struct session *session);
    void (*spell)(void *state, struct cursor payload, struct buf *out);
    void (*destroy)(void *state);
};

/* A zeroed one takes nothing. */
struct keying {
    const struct sort_order *order;
    /* By event, a bit for each key of the order that it needs; 0 leaves it out. NULL: all do. */
    const uint32_t *keys_of_event;
    uint64_t time_quantum_ns; /* 0: the default */
    uint64_t time_offset_ns;  /* added to times first */
    const char *weight;       /* in place of the period, as --weight takes it; or NULL */
    bool counts_branches;
    bool hides_unnamed; /* as the filter on symbols would */
    const char *parent; /* the expression for the key `parent`; NULL: system calls and faults */
    bool parent_is_outermost;              /* of the functions that match */
    const struct payload_speller *speller; /* NULL: `trace` is the fields, as name=value */
    bool measures_durations; /* then only the events with a key that needs it get stacks */
    size_t slowest_count;    /* of each event, to keep with the durations */
};

/* For a struct keying. */
extern const struct option_spec time_quantum_specs[];
/* For its `weight`. */
MUST_CHECK struct error *keying_parse_weight(void *weight, const char *text);

/* For its `parent`. */
MUST_CHECK struct error *keying_parse_parent(void *parent, const char *text);

/* An order for each event of one recording, and what lets one scan serve them all. */
struct event_orders {
    VEC(struct sort_order) of_event; /* an event without keys is left out */
    struct sort_order all;
    u32_vec keys_of_event;
};

/* Call it once `of_event` is filled in. `keying` then points into `orders`. */
void event_orders_join(struct event_orders *orders, struct keying *keying);
void event_orders_deinit(struct event_orders *orders);

/* Adds the keys that say most about an interval event, as far as the recording has them. */
void sort_order_add_for_interval(struct sort_order *order, const struct session *session,
                                 uint32_t event);
/* Appends the names of an event's fields that `names` lacks. */
void list_event_fields(const struct recording *recording, uint32_t event, string_vec *names);
