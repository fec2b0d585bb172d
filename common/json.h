/* The project's JSON conventions, on top of jansson. Getters take a missing or mistyped value. */
#pragma once

#include "common/buf.h"
#include "common/idset.h"

#include <jansson.h>

#define AUTO_JSON AUTO(json_release)
void json_release(json_t **value);

/* Makes jansson allocate as the rest of the program does. Call it once, before any thread. */
void json_setup(void);

/* A number, or a string of digits above 2^53, which JavaScript and jq would round. */
json_t *json_count(uint64_t value);
/* Always a string of digits: for times and addresses. */
json_t *json_wide(uint64_t value);
/* Any bytes as a string: those that are not UTF-8 become \xNN. NULL gives null. */
json_t *json_name(const char *name);
json_t *json_idset(const struct idset *set);

/* Takes either form of a number. */
uint64_t json_as_u64(const json_t *value, uint64_t fallback);
uint64_t json_get_u64(const json_t *object, const char *key, uint64_t fallback);
int32_t json_get_i32(const json_t *object, const char *key, int32_t fallback);
const char *json_get_string(const json_t *object, const char *key, const char *fallback);
bool json_get_bool(const json_t *object, const char *key);

/* Appends ASCII-only JSON, which is inert on a terminal. `flags` are jansson's. */
void json_add_text(struct buf *out, const json_t *value, size_t flags);
/* The caller releases `root`, also after an error. */
MUST_CHECK struct error *json_parse_object(const struct buf *text, json_t **root);
