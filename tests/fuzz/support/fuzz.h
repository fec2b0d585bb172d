/* What the fuzz targets share. They run in the project's root. */
#pragma once

#include "analyzer/library/dotperf.h"
#include "common/buf.h"
#include "common/cursor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy with a NUL after it. */
struct buf fuzz_text(const uint8_t *data, size_t size);
/* Runs one of the commands that read, chosen by `choice`, on a file with these bytes. */
void fuzz_command(uint8_t choice, const void *bytes, size_t size);
/* The same on an input that is already there. */
void fuzz_path(uint8_t choice, const char *path, bool needs_kallsyms);

/* Reads all that the C interface gives. Each of its functions that takes options gets `later`. */
void fuzz_library(const dotperf_context *context, const char *path, const char *const *options,
                  const char *const *later);

/* The path of a recording under tests/data: format1's, aarch64's, and then each in kinds/. */
const char *fuzz_kept(uint8_t choice);

struct replacement {
    const char *name;
    const void *bytes;
    size_t size;
};

/* Runs a command on such a recording, with some of its files replaced or added. */
void fuzz_recording(uint8_t choice, const char *base, const struct replacement *files,
                    size_t count);
