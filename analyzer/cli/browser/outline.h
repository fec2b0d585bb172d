/* What the browser lists: rows, and under those that are open their callers or callees. No I/O. */
#pragma once

#include "analyzer/profile/rows.h"

enum outline_order { BY_SELF, BY_CHILDREN, BY_NAME, OUTLINE_ORDERS };

struct outline_line {
    uint64_t id; /* of its names, so it outlasts a new profile */
    const struct row *row;
    const struct call_node *node; /* NULL for the row's own line */
    uint32_t indent;
    bool can_open, is_open;
};

/* Set `stacks` and `options.order` in a zeroed one. */
struct outline {
    const struct function_stacks *stacks;
    struct row_options options;
    uint32_t event;
    enum outline_order order;
    char *search; /* NULL: none */
    bool opens_all;
    struct map64 open;      /* by id: what the user has said of single lines */
    bool shows_light_nodes; /* a row was opened whose whole tree would be left out */
    struct rows rows;
    VEC(struct outline_line) lines;
};

/* After the profile, or anything above `rows`, has changed. */
void outline_build(struct outline *outline);
void outline_set_open(struct outline *outline, const struct outline_line *line, bool opens);
void outline_open_all(struct outline *outline, bool opens);
/* The text of a row's nth key, inert, for the caller to free. */
char *outline_cell(const struct rows *rows, const struct row *row, size_t nth);
/* The values that two more sort keys have in the heaviest part of a row. */
bool outline_heaviest(const struct outline *outline, const struct row *row, const char *first,
                      const char *second, uint32_t values[2]);
void outline_deinit(struct outline *outline);
