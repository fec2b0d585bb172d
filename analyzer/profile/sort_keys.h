/* What a report can group by. Adding a key is adding a row to the table in sort_keys.c. */
#pragma once

#include "analyzer/profile/profile.h"

enum key_source { KEY_OF_CONTEXT, KEY_OF_CODE, KEY_OF_DATA };

enum key_type {
    KEY_NUMBER, /* an int32_t */
    KEY_STRING, /* in the naming's strings */
    KEY_OBJECT,
};

struct sort_key {
    const char *name, *other_name;
    const char *heading;
    enum key_source source;
    enum key_type type;
    uint32_t detail; /* what the scan must keep for it */
    /* `subject` is a struct context or a struct function, as `source` says. */
    uint32_t (*value)(const struct profile *profile, const void *subject);
};

/* Which of several recordings. It is not for users to name. */
extern const struct sort_key input_key;

enum { MAX_SORT_KEYS = 16 };

struct sort_order {
    const struct sort_key *keys[MAX_SORT_KEYS];
    size_t count;
};

/* Adds comma-separated keys to a struct sort_order. After a "+", to the default ones. */
MUST_CHECK struct error *sort_order_parse(void *order, const char *text);
void sort_order_add_default(struct sort_order *order);
bool sort_order_has(const struct sort_order *order, const char *name);
uint32_t sort_order_details(const struct sort_order *order);

/* The text of a KEY_STRING or KEY_OBJECT value. */
const char *sort_key_text(const struct profile *profile, const struct sort_key *key,
                          uint32_t value);
int sort_key_compare(const struct profile *profile, const struct sort_key *key, uint32_t a,
                     uint32_t b);
