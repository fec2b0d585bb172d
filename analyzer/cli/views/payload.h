/* Tracepoint payloads as text, by libtraceevent, from the formats in the recording. */
#pragma once

#include "analyzer/profile/keying.h"

/* libtraceevent's handles fill caches as they print, so each thread needs its own. */
struct payload_printer;

/* `kernel` must be loaded already; it names the functions that payloads point at. */
struct payload_printer *payload_printer_create(const struct tracing *tracing,
                                               const struct kernel_symbols *kernel);
/* Appends inert text, or nothing if the recording lacks the format. */
void payload_print(struct payload_printer *printer, struct cursor payload, struct buf *out);
void payload_printer_destroy(struct payload_printer *printer);

/* The same, for the key `trace`. */
extern const struct payload_speller payload_speller;
