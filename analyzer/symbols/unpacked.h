/*
 * ELF files that are compressed or lie inside another file. Each is unpacked once, into memory
 * that one descriptor holds, and every user gets a private mapping of it. Thread-safe.
 */
#pragma once

#include "analyzer/input/blob.h"
#include "analyzer/symbols/elf_copy.h"
#include "common/intern.h"

#include <pthread.h>

/* A zeroed one is empty. */
struct unpacked_files {
    pthread_mutex_t lock;
    int fd;
    uint64_t end;
    struct intern names;
    VEC(struct unpacked_file *) files;
    struct elf_copies dwarf; /* of the files that need no unpacking */
};

bool unpacked_open(struct unpacked_files *unpacked, const char *name, const struct blob *blob,
                   struct elf_file *file);
void unpacked_deinit(struct unpacked_files *unpacked);
