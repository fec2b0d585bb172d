/* Reading back the sideband that a recorder writes, while it grows or afterwards. */
#pragma once

#include "format/record.h"
#include "recorder/sink.h"

struct sideband_reader {
    bool trusts_build_ids, wants_only_maps;
    /* Gets each record, with where it is in its file. False stops the reading before it. */
    bool (*visit)(void *context, const struct side_record *side, uint64_t offset, size_t size);
    void *context;
    bool has_seen_loss; /* out */
};

/* Visits the whole records of bytes that lie at `*offset`, and moves that past them. */
void sideband_read_bytes(struct sideband_reader *reader, const void *bytes, size_t size,
                         uint64_t *offset);
/* The same for a file, from `*offset` up to `end` at most. A descriptor of -1 is an empty file. */
void sideband_read_fd(struct sideband_reader *reader, int fd, uint64_t *offset, uint64_t end);
/* The same from the file's `followed_bytes`. */
void sideband_read_sink(struct sideband_reader *reader, struct sink_file *file);
