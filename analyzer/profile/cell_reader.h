/*
 * The scan's part in keys of the type KEY_CELL. It copies what they need of a sample into a run of
 * words, its *raw cells*, and gives each distinct run a context. Nothing becomes text until
 * cells.c.
 */
#pragma once

#include "analyzer/profile/keying.h"
#include "format/access.h"
#include "format/fields.h"

/* A raw cell is a word with an enum field_type or 0 and, above that, a size in bytes; then those.
 */
enum { RAW_CELL_SIZE_SHIFT = 8 };

/* Appends one, and returns where its bytes went. */
uint8_t *raw_cell_add(u32_vec *words, enum field_type type, const void *bytes, size_t size);

struct event_plan {
    bool is_wanted, has_payload, wants_callers;
    uint64_t sample_type;
    uint32_t slots; /* a bit for each that it needs */
};

/* NULL for what the format lacks. */
struct format_plan {
    const struct field *of_slot[MAX_SORT_KEYS], *weight, *error;
};

/* A keying, bound to one recording. All workers share it. */
struct cell_plan {
    const struct keying *keying;
    struct field_formats formats;
    const struct sort_key *keys[MAX_SORT_KEYS]; /* by slot */
    size_t slot_count;
    uint64_t time_quantum_ns;
    enum { WEIGHT_PERIOD, WEIGHT_SAMPLES, WEIGHT_FIELD, WEIGHT_LATENCY, WEIGHT_CYCLES } weight;
    bool has_cycles_key, has_sample_keys; /* the second are cells that are not of a branch */
    VEC(struct event_plan) events;
    VEC(struct format_plan) of_format;
};

/* Fails if the recording lacks what the keying names. Call cell_plan_deinit() even then. */
MUST_CHECK struct error *cell_plan_init(struct cell_plan *plan, const struct keying *keying,
                                        const struct session *session);
void cell_plan_deinit(struct cell_plan *plan);

/* Whether there is anything to take from the samples. */
static inline bool cell_plan_is_needed(const struct cell_plan *plan)
{
    const struct keying *keying = plan->keying;
    return plan->slot_count || keying->weight || keying->keys_of_event ||
           keying->measures_durations || keying->counts_branches;
}

/* For one worker. A zeroed one is ready. */
struct cell_reader {
    struct intern raw_cells;
    struct intern seen; /* a context without cells, and then raw cells */
    u32_vec context_of_seen, words;
    u64_vec elements;
    struct taken_branch branch; /* the one in hand, for its user to set */
};

struct keyed_sample {
    uint32_t context;
    uint64_t weight;
    bool is_error;
};

/* `context` is one of `contexts`, and so is the one that it returns. */
struct keyed_sample cell_reader_read(struct cell_reader *reader, const struct cell_plan *plan,
                                     struct intern *contexts, uint32_t context, uint32_t event,
                                     const struct sample *sample);
void cell_reader_deinit(struct cell_reader *reader);

/* The format of an event's payloads, or NO_ID. */
uint32_t format_of_event(const struct recording *recording, const struct field_formats *formats,
                         uint32_t event);
