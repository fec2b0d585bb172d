/* Filling a dotperf_record, for cursors and event lists alike. */
#pragma once

#include "analyzer/library/dotperf.h"
#include "format/fields.h"
#include "format/record.h"

/* A record, and the room for its fields, which are used again for each. A zeroed one is empty. */
struct record_holder {
    dotperf_record record;
    struct decoded_fields decoded;
    VEC(dotperf_field) fields;
    VEC(const dotperf_field *) pointers;
};

/* Sets only the fields of the record. They point into `payload` and `formats`. */
void record_holder_set_fields(struct record_holder *holder, const struct field_formats *formats,
                              struct cursor payload);
/*
 * Replaces the record, or returns false for a kind that dotperf.h lacks. Its strings are those of
 * `side`, and only a DOTPERF_COMM has a `comm`.
 */
bool record_holder_set_side(struct record_holder *holder, const struct side_record *side);
void record_holder_deinit(struct record_holder *holder);
