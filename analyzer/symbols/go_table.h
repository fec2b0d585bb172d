/*
 * The table of functions and lines that Go's runtime needs for its tracebacks, and that stripping
 * therefore leaves. This reads the forms of Go 1.18 and later. It does no I/O, borrows its bytes,
 * and takes any bytes without harm.
 */
#pragma once

#include "common/cursor.h"

enum { GO_MAX_INLINED = 256 };

struct go_table {
    uint64_t text_svma; /* what the functions' addresses count from */
    uint32_t function_count;
    uint8_t instruction_bytes;
    bool is_before_1_20;
    struct cursor names, unit_files, paths, values, functions;
    struct cursor function_data; /* holds the inlined calls; empty until it is adopted */
};

/* One function at an address, and the line that it is at. */
struct go_frame {
    const char *name, *path; /* either may be "" */
    uint32_t line;
    uint32_t start_line; /* of the function; 0 before Go 1.20 */
};

/* `bytes` begin with the table's header, and may go on past its end. */
bool go_table_open(struct go_table *table, struct cursor bytes, uint64_t text_svma);
/* Takes `bytes` as the functions' data, if the inlined calls that would be in them make sense. */
bool go_table_adopt_function_data(struct go_table *table, struct cursor bytes);

/* With `function_count` for an index, it is where the last one ends. */
uint64_t go_function_svma(const struct go_table *table, uint32_t index);
const char *go_function_name(const struct go_table *table, uint32_t index);
/* Fills in the frames at an address, the innermost first, and returns how many there are. */
size_t go_table_frames(const struct go_table *table, uint64_t svma,
                       struct go_frame frames[static GO_MAX_INLINED]);
