/*
 * Events that are made from other events. Each kind is a row of `derivers` in derived.c. All of
 * them follow one ordered cursor, and what they emit becomes more streams of the recording, which
 * every view then reads as it does any other.
 */
#pragma once

#include "analyzer/samples/ordered.h"

/* Before the model is built: tells the recording of the made-up code that derived samples are in.
 */
void derived_declare(struct recording *recording);
bool derived_are_any(const struct recording *recording);
/* `slices` are of all streams. */
MUST_CHECK struct error *derived_add(struct recording *recording, const slice_vec *slices);

/* The rest is for the kinds. */

struct derived_writer;

/* Samples may be emitted in any order. They get the fields that the event has. */
MUST_CHECK struct error *derived_emit(struct derived_writer *writer, uint32_t event,
                                      const struct sample *sample);

struct deriver {
    bool (*applies)(const struct recording *recording);
    const struct ksymbol_record *symbols;
    size_t symbol_count;
    /* Adds what it needs to `wants_event` and `side_types`. Returns its state, or NULL after a
     * warning. */
    void *(*begin)(struct recording *recording, struct derived_writer *writer, bool *wants_event,
                   uint64_t *side_types);
    /* It also gets what the other kinds asked for. */
    struct error *(*take)(void *state, const struct entry *entry);
    struct error *(*finish)(void *state);
    void (*destroy)(void *state);
};
