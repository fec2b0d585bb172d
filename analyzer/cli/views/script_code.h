/* The fields of `script` that give the sampled instruction, which is read from its object. */
#pragma once

#include "analyzer/profile/profile.h"

enum { LONGEST_INSTRUCTION_BYTES = 15 };

struct sampled_code {
    uint8_t size_bytes; /* 0 if it is not known, as in the kernel and in generated code */
    uint8_t bytes[LONGEST_INSTRUCTION_BYTES];
};

/* By frame. The caller frees the result. */
struct sampled_code *script_read_code(struct locator *locator, const struct profile *profile);
/* Appends those of `fields` that are about it. `code` may be NULL. */
void script_add_code(uint32_t fields, const struct sampled_code *code, struct buf *out);
