/*
 * A tracepoint's payload as typed fields. Neither the formats nor the payloads are trusted: a field
 * whose description makes no sense, or that lies outside its payload, is left out. So are the
 * common_ fields, which repeat what the sample says.
 */
#pragma once

#include "common/cursor.h"
#include "common/map64.h"
#include "format/tracing.h"

/* dotperf.h gives these numbers to its users. */
enum field_type {
    FIELD_SIGNED = 1,     /* `number`, as an int64_t */
    FIELD_UNSIGNED,       /* `number` */
    FIELD_TEXT,           /* `count` characters at `data`, with no NUL among or after them */
    FIELD_BYTES,          /* `count` bytes at `data` */
    FIELD_SIGNED_ARRAY,   /* `count` of int64_t at `data` */
    FIELD_UNSIGNED_ARRAY, /* `count` of uint64_t at `data` */
};

struct field_value {
    const char *name; /* lasts as long as the formats, at one address */
    enum field_type type;
    uint64_t number;
    const void *data;
    size_t count;
};

/* A zeroed one is empty. Any number of threads may decode with it at once. */
struct field_formats {
    bool swapped;
    struct map64 number_of_id;
    VEC(struct field_format) formats;
};

/* It keeps nothing of `tracing`. */
void field_formats_init(struct field_formats *formats, const struct tracing *tracing);
void field_formats_deinit(struct field_formats *formats);

/* Room that is used again for each payload. A zeroed one is empty. */
struct decoded_fields {
    struct field_value *items;
    size_t count, capacity;
    u64_vec elements;
};

/*
 * Replaces what `out` holds; an unknown tracepoint has no fields. Text and bytes point into the
 * payload, and arrays into `out`. The byte order is that of the formats, not of the cursor.
 */
void fields_decode(const struct field_formats *formats, struct cursor payload,
                   struct decoded_fields *out);
void decoded_fields_deinit(struct decoded_fields *fields);

/* For reading a few fields of many payloads. `format` is an index into `formats`. */
struct field;

/* NO_ID for an unknown tracepoint. */
static inline uint32_t fields_format_of(const struct field_formats *formats, struct cursor payload)
{
    return payload.left < sizeof(uint16_t)
               ? NO_ID
               : map64_get(&formats->number_of_id, load_u16(payload.at, formats->swapped));
}

/* NULL if there is none of that name. */
const struct field *fields_find(const struct field_formats *formats, uint32_t format,
                                const char *name);
/* A field that is always at one place, in payloads of this machine's byte order. */
struct fixed_field {
    uint16_t offset, size_bytes;
    bool is_signed;
};

/* Of an array of numbers, the first. The size is 0 if it has no fixed place. */
struct fixed_field field_as_fixed(const struct field *field);

/* 0 if it is no number. */
static inline uint64_t fixed_field_number(struct fixed_field field, const uint8_t *payload)
{
    const uint8_t *at = payload + field.offset;
    if (field.size_bytes == sizeof(uint32_t))
        return field.is_signed ? (uint64_t)(int32_t)load_u32(at, false) : load_u32(at, false);
    return field.size_bytes == sizeof(uint64_t)   ? load_u64(at, false)
           : field.size_bytes == sizeof(uint16_t) ? load_u16(at, false)
           : field.size_bytes == 1                ? *at
                                                  : 0;
}

/* Appends the names that `names` lacks. */
void fields_list(const struct field_formats *formats, uint32_t format, string_vec *names);
bool field_is_number(const struct field *field);
/* False if it lies outside the payload. An array is appended to `elements`. */
bool field_decode(const struct field_formats *formats, const struct field *field,
                  struct cursor payload, u64_vec *elements, struct field_value *value);
