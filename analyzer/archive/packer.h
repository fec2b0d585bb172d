/*
 * Makes a tar of named blobs. A tar header comes before its data and states its size, so members
 * are compressed first, on all cores, into a spool.
 */
#pragma once

#include "analyzer/export/destination.h"
#include "analyzer/input/spool.h"
#include "analyzer/input/stream.h"
#include "common/environment.h"
#include "common/intern.h"
#include "format/manifest.h"

/* Members come in this order, so that any start of an archive is of use. */
enum member_rank { RANK_METADATA, RANK_TABLE, RANK_SIDEBAND, RANK_OBJECT, RANK_SAMPLES };

struct member {
    char *name;
    enum member_rank rank; /* all but metadata is compressed */
    struct blob blob;      /* the contents, and after compression what is stored */
    uint64_t mtime_ns;
    const struct stream *stream; /* if it is one: its frames hold whole records */
    bool owns_fd;                /* the blob's; that file must keep `mtime_ns` until it is read */
};

/* Set the first three fields of a zeroed one. */
struct packer {
    const struct environment *environment;
    size_t frame_bytes;
    int level;
    struct spool spool;
    struct intern names;
    VEC(struct member) members;
    size_t compressed_count; /* the members before this one are done */
    uint64_t waiting_bytes;  /* in memory, of the others */
    uint64_t content_bytes;
};

/* Takes over the member's name and blob. A second member of one name is dropped. */
MUST_CHECK struct error *packer_add(struct packer *packer, struct member member);
/* Adds the members to `manifest`, and writes it and them under `folder`. */
MUST_CHECK struct error *packer_write(struct packer *packer, struct manifest *manifest,
                                      const char *folder, struct destination *destination);
void packer_deinit(struct packer *packer);
