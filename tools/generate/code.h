/* The made-up programs, libraries and kernel: rows of equal functions, with only their names. */
#pragma once

#include "common/buf.h"
#include "common/units.h"
#include "format/build_id.h"

/* Images are numbered: the programs, the libraries, and last the kernel. */
enum {
    PROGRAMS = 32,
    LIBRARIES = 12,
    IMAGE_LOADER = PROGRAMS,
    IMAGE_LIBC,
    IMAGE_KERNEL = PROGRAMS + LIBRARIES,
    IMAGES
};

enum { FUNCTIONS = 128, FUNCTION_BYTES = 256, TEXT_BYTES = FUNCTIONS * FUNCTION_BYTES };
enum { TEXT_OFFSET = 4096 }; /* in each ELF file */

#define KERNEL_TEXT UINT64_C(0xffffffff81000000)

struct image {
    struct short_text name, path;
    struct build_id build_id;
};

struct image image_of(uint32_t number);
struct short_text function_name(const struct image *image, uint32_t function);
/* Each of these fills an empty buffer. */
void image_format_elf(const struct image *image, struct buf *out);
void kernel_format_symbols(struct buf *out);
