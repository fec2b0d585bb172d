/* The descriptions of tracepoint payloads, and the "tracing data" block that holds them in
 * perf.data. */
#pragma once

#include "common/buf.h"
#include "common/vec.h"

/* A zeroed one is empty. The texts are tracefs's. */
struct tracing {
    bool is_big_endian;
    uint8_t long_bytes;
    struct buf header_page, header_event, printk_formats;
    VEC(struct tracepoint_format {
        char *system;
        struct buf text;
    })
    formats;
};

/* Keeps what comes before any damage, and returns whether that was all. */
bool tracing_parse(struct tracing *tracing, const void *bytes, size_t size);
void tracing_format(const struct tracing *tracing, struct buf *out);
/* "system:name" of the tracepoint with this id, for the caller to free, or NULL. */
char *tracing_name_of(const struct tracing *tracing, uint64_t id);
void tracing_deinit(struct tracing *tracing);
