/* GNU build-ids and a little more of ELF, read without libelf so that the recorder can too. */
#pragma once

#include "common/cursor.h"

/* The kernel keeps no more than this. A longer id is known by its start. */
enum { MAX_BUILD_ID_BYTES = 20 };

/* Unused bytes are zero. A size of 0 means "none". */
struct build_id {
    uint8_t bytes[MAX_BUILD_ID_BYTES];
    uint32_t size;
};

struct build_id_text {
    char text[2 * MAX_BUILD_ID_BYTES + 1];
};

struct build_id build_id_from_bytes(const uint8_t *bytes, size_t size);
struct build_id build_id_from_hex(const char *hex);
struct build_id build_id_from_notes(struct cursor notes, size_t alignment);
/* From the note segments of an ELF file in this machine's byte order. */
struct build_id build_id_from_elf(int fd);
/* Whether such a file has code `distance` above where it is loaded, and where in the file. */
bool elf_code_offset_at(int fd, uint64_t distance, uint64_t *file_offset);
struct build_id build_id_of_running_kernel(void);
/* The running kernel's vdso, as an ELF file; NULL if there is none. */
const void *own_vdso(size_t *size_bytes);
struct build_id_text build_id_hex(const struct build_id *id);

/* Trailing zeros do not count: older writers padded short ids and kept no size. */
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size && b->size && !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}
