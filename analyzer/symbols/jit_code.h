/* What perf maps and jitdumps say of generated code. No I/O. */
#pragma once

#include "analyzer/machine/map_tree.h"
#include "common/buf.h"
#include "common/cursor.h"
#include "common/intern.h"
#include "format/runtime.h"

enum { JIT_ENTRY_BITS = 23 };

/* The pieces of code that some logs tell of, each once. A zeroed one is empty. */
struct jit_entries {
    struct intern entries, tables;
    uint32_t first; /* the number of the first entry */
};

struct jit_entry {
    uint32_t trampoline;                /* which of Python's it is, or NO_ID */
    uint32_t table;                     /* its .eh_frame, or NO_ID */
    uint32_t table_offset, table_bytes; /* the first: from the start of the code */
    char name[];
};

/* One log's code through time. */
struct jit_log {
    VEC(struct jit_version {
        uint64_t since_ns;
        struct map_tree *tree; /* a map's `object` is its entry */
    })
    versions;
    bool is_cut;       /* it ends in the middle of a record */
    uint64_t until_ns; /* the time of its last whole one */
};

/* What the header of a jitdump says. */
struct jit_dump_form {
    uint32_t header_bytes;
    bool is_swapped, has_times;
};

enum { JIT_LOAD = 0, JIT_MOVE = 1, JIT_TABLES = 4 };

struct jit_record {
    uint32_t kind, size_bytes;
    uint64_t time_ns;
    uint64_t start, code_bytes, number; /* of the code that is loaded or moved */
    struct cursor rest;
};

/* "START SIZE NAME", in hex. Returns the name, or NULL if it is no such line. */
const char *jit_parse_line(const char *line, uint64_t *start, uint64_t *code_bytes);
/* False if it is no jitdump. */
bool jit_parse_dump_header(struct cursor bytes, bool use_times, struct jit_dump_form *form);
/* Reads the record that `bytes` begin with, or as much of it as they have. */
void jit_parse_record(struct cursor bytes, const struct jit_dump_form *form,
                      struct jit_record *record);

/* `text` is cut up. `runtimes` are those of the process that wrote it. */
void jit_parse_map(struct jit_log *log, struct jit_entries *entries, char *text,
                   runtime_set runtimes);
/* Without `use_times`, the last name of an address holds for all time. */
void jit_parse_dump(struct jit_log *log, struct jit_entries *entries, const struct buf *bytes,
                    runtime_set runtimes, bool use_times);

/* The code that was at an address at some time, if it was logged at most `delay_ns` after that. */
const struct map *jit_log_find(const struct jit_log *log, uint64_t address, uint64_t time_ns,
                               uint64_t delay_ns);

static inline const struct jit_entry *jit_entry_of(const struct jit_entries *entries, uint32_t id)
{
    return (const struct jit_entry *)intern_key(&entries->entries, id - entries->first);
}

void jit_log_deinit(struct jit_log *log);
void jit_entries_deinit(struct jit_entries *entries);
