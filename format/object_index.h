/*
 * objects/index: what the recorder found when it looked at a mapped file for which the kernel
 * gave only a device and an inode.
 */
#pragma once

#include "common/buf.h"
#include "common/intern.h"
#include "format/record.h"

/* What tells one version of a file from another. */
struct file_identity {
    struct build_id build_id;
    uint32_t has_status; /* the two fields below hold */
    uint64_t size_bytes, mtime_ns;
};

struct file_version {
    uint64_t since_ns; /* it holds for mappings made from this time on, until the next version */
    struct file_identity identity;
};

#define KEPT_CODE "elf"
#define KEPT_DEBUG "debug"
#define KEPT_LINES "lines"

/* "objects/KEY/PART", for the caller to free; NULL if the identity is empty. */
char *kept_object_name(const struct file_identity *identity, const char *part);

/* Appends one line of objects/missed. */
void missed_object_format(const char *path, const struct build_id *id, const char *reason,
                          struct buf *out);

/* Appends one line of objects/index. */
void object_index_format(const struct map_record *map, uint64_t mount_namespace,
                         const struct file_version *version, struct buf *out);

/* A zeroed one is empty. */
struct object_index {
    struct intern files;
    VEC(struct file_versions { VEC(struct file_version) list; }) versions; /* by file */
};

/* Numbers the distinct files, as the index tells them apart. */
uint32_t mapped_file_number(struct intern *files, const struct map_record *map);

/* A file's versions must be added oldest first. */
void object_index_add(struct object_index *index, const struct map_record *map,
                      struct file_version version);
/* Lines that are torn or make no sense are skipped. `text` is cut up. */
void object_index_parse(struct object_index *index, char *text);
/* The identity of the file that `map` mapped at `time_ns`; zeroed if it is not known. */
struct file_identity object_index_find(const struct object_index *index,
                                       const struct map_record *map, uint64_t time_ns);
void object_index_deinit(struct object_index *index);
