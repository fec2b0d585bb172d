/* A report as JSON, and the pieces of it that other JSON shares. */
#pragma once

#include "analyzer/profile/rows.h"
#include "common/json.h"

/* After each row it calls `spill`, unless that is NULL, which may take what is in `out`. */
void report_add_json(const struct rows *rows, struct buf *out, void (*spill)(void *context),
                     void *context);

json_t *key_value_to_json(const struct profile *profile, const struct sort_key *key,
                          uint32_t value);
json_t *warnings_to_json(const struct warnings *warnings);
/* Sets KEY, KEY_path and, under `build_id_key`, the build-id or null. */
void json_set_object(json_t *row, const char *key, const char *build_id_key,
                     const struct object *object);
/* Sets what a row says of one key. */
void json_set_key(json_t *row, const struct profile *profile, const struct sort_key *key,
                  uint32_t value);
/* Appends `before` and then the value, which it releases. */
void json_add_after(struct buf *out, const char *before, json_t *value);
