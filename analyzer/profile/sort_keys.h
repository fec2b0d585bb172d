/* What a report can group by. Adding a key is adding a row to the table in sort_keys.c. */
#pragma once

#include "analyzer/profile/profile.h"

enum key_source { KEY_OF_CONTEXT, KEY_OF_CODE, KEY_OF_DATA };

enum key_type {
    KEY_NUMBER, /* an int32_t */
    KEY_STRING, /* in the naming's strings */
    KEY_OBJECT,
    KEY_CELL, /* in the naming's strings too: an enum cell_kind, and then the text */
};

/* A field may be a number in one event, text in another, and absent from a third. */
enum cell_kind {
    CELL_ABSENT = 'a',
    CELL_EMPTY = 'e',
    CELL_NUMBER = 'n',
    CELL_SECONDS = 's',
    CELL_TEXT = 't',
};

/* What a KEY_CELL takes from each sample. */
enum sample_part {
    PART_NONE,
    PART_FIELD,
    PART_TRACE,
    PART_TIME,
    PART_LOCK,
    PART_CGROUP,
    PART_CALLER,
    PART_KERNEL_CALLER,
    PART_PARENT,
    /* Of a branch. */
    PART_PREDICTION,
    PART_CYCLES,
    PART_BRANCH_TYPE,
    /* Of an access to memory. The last are in the order of enum access_facet. */
    PART_LATENCY,
    PART_CACHE_LINE,
    PART_LINE_OFFSET,
    PART_PHYSICAL_ADDRESS,
    PART_PHYSICAL_LINE,
    PART_SHARING,
    PART_OPERATION,
    PART_LEVEL,
    PART_SNOOP,
    PART_TLB,
    PART_LOCKED,
};

/* The `parent` of a stack in which no function matches. */
#define NO_PARENT "[other]"

enum { KEY_NAME_BYTES = 72 };

struct sort_key {
    char name[KEY_NAME_BYTES];
    const char *other_name;
    const char *heading; /* NULL: the name */
    enum key_source source;
    enum key_type type;
    uint32_t detail; /* what the scan must keep for it */
    /* `subject` is a struct context or a struct function, as `source` says. */
    uint32_t (*value)(const struct profile *profile, const void *subject);
    enum sample_part part;
    uint32_t slot; /* of a KEY_CELL, among a context's cells */
    bool is_bare;  /* a field without "field:", which may as well be a misspelt key */
};

/* Which of several recordings. It is not for users to name. */
extern const struct sort_key input_key;

enum { MAX_SORT_KEYS = 32 };

struct sort_order {
    struct sort_key keys[MAX_SORT_KEYS];
    size_t count;
};

/*
 * Adds comma-separated keys to a struct sort_order. After a "+", to the default ones. Any other
 * word is taken for a field, and building the profile tells whether there is one.
 */
MUST_CHECK struct error *sort_order_parse(void *order, const char *text);
void sort_order_add_default(struct sort_order *order);
bool sort_order_has(const struct sort_order *order, const char *name);
uint32_t sort_order_details(const struct sort_order *order);
/* Returns the key's place in the order, where it may have been already. There must be room. */
size_t sort_order_add(struct sort_order *order, const struct sort_key *key);
/* A field goes by its own name, unless a row has another column of that name, as this one. */
void sort_order_reserve(struct sort_order *order, const char *column);
/* Appends the names of the keys that are not fields. */
void sort_keys_list(string_vec *names);
/* Of a PART_FIELD. */
const char *sort_key_field(const struct sort_key *key);

static inline const char *sort_key_heading(const struct sort_key *key)
{
    return key->heading ? key->heading : key->name;
}

static inline uint32_t sort_key_value(const struct profile *profile, const struct sort_key *key,
                                      const void *subject)
{
    return key->type == KEY_CELL
               ? intern_key(&profile->cells, ((const struct context *)subject)->cells)[key->slot]
               : key->value(profile, subject);
}

/* Any key's value can be told apart in this way. */
enum cell_kind sort_key_kind(const struct profile *profile, const struct sort_key *key,
                             uint32_t value);
/* The text of any value but a KEY_NUMBER's. It is "-" for one that is absent or empty. */
const char *sort_key_text(const struct profile *profile, const struct sort_key *key,
                          uint32_t value);
int sort_key_compare(const struct profile *profile, const struct sort_key *key, uint32_t a,
                     uint32_t b);
