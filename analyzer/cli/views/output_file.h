/* The destination that a command's -o names. */
#pragma once

#include "analyzer/export/destination.h"

/*
 * "-" is standard output, which must not be a terminal if the data `is_binary`. A signal that ends
 * the command removes the unfinished file.
 */
MUST_CHECK struct error *output_file_open(struct destination *destination, const char *name,
                                          bool is_binary);
/* Writes all of it and commits, and names the file if a person is watching. */
MUST_CHECK struct error *output_file_put(struct destination *destination,
                                         const struct buf *contents);
void output_file_close(struct destination *destination);
