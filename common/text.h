/* Strings: making names from a recording safe to show, and splitting what people type. */
#pragma once

#include "common/buf.h"
#include "common/vec.h"

/* Appends `name` with each byte that is not valid UTF-8 written as \xNN. */
void text_add_utf8(struct buf *out, const char *name);

/*
 * The same, and also escapes what a terminal or a line-based reader would act on: control
 * characters, line separators, direction overrides, and every character in `reserved`.
 */
void text_add_inert(struct buf *out, const char *name, const char *reserved);
char *text_inert(const char *name) NEVER_NULL;

/* Terminal columns that inert text takes. */
size_t text_width(const char *inert);
/* Appends inert text, shortened with an ellipsis if it is wider than `width`. Returns its width. */
size_t text_add_fitted(struct buf *out, const char *inert, size_t width);

/* Appends inert text as lines of at most `width` bytes where it has spaces, the later ones
 * indented. */
void text_add_wrapped(struct buf *out, const char *inert, size_t width);

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *path_base(const char *path);

/* Strips white space from both ends, in place. */
char *text_trim(char *text);
/* Cuts the next line that is not blank out of `*rest`, trimmed; NULL at the end. */
char *text_next_line(char **rest);
/* Appends the trimmed, non-empty pieces between any of `separators`. */
void text_split(const char *text, const char *separators, string_vec *pieces);

void text_add_hex_bytes(struct buf *out, const uint8_t *bytes, size_t size);
/* False unless `hex` is whole pairs of digits that fit in `capacity` bytes. */
bool text_parse_hex_bytes(const char *hex, uint8_t *bytes, size_t capacity, size_t *size);

/* 0 to 15, or -1. */
static inline int hex_digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    int letter = (c | 0x20) - 'a';
    return letter >= 0 && letter < 6 ? letter + 10 : -1;
}

/* Reads up to 16 hex digits, after an optional 0x or 0X, and moves `*text` past them. */
bool text_take_hex(const char **text, uint64_t *value);
