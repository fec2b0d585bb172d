/*
 * Where a recording goes: named files that only grow. Different threads may write different
 * files at once.
 */
#pragma once

#include "common/buf.h"
#include "common/environment.h"
#include "recorder/allowance.h"

#include <sys/uio.h>

struct sink;

/* A zeroed one is closed. */
struct sink_file {
    struct sink *sink;
    char *name;
    _Atomic uint64_t size_bytes; /* other threads may look */
    uint64_t content_bytes;      /* before compression */
    uint64_t unwritten; /* records that --max-size had no room for; after one, none is written */
    bool is_samples, is_compressed;
    bool is_followed;        /* set it before the first append, to be able to read() it */
    uint64_t followed_bytes; /* for the thread that does */

    /* In a directory. */
    int fd;
    uint64_t reserved_bytes;
    /* In a stream. */
    struct buf unread;
    uint64_t unread_offset;
};

struct sink_operations {
    struct error *(*open)(struct sink *sink, struct sink_file *file);
    struct error *(*append)(struct sink_file *file, struct iovec *parts, size_t count, size_t size);
    /* As pread(), for one other thread, which may never go back before an earlier offset. */
    size_t (*read)(struct sink_file *file, void *bytes, size_t most_bytes, uint64_t offset);
    void (*close)(struct sink_file *file);
    /* The capture has begun: the recording may now replace an earlier one. */
    struct error *(*commit)(struct sink *sink);
    /* Slow clean-up that commit left to be done off the main thread. */
    void (*tidy)(struct sink *sink);
    /* Without a commit, it leaves no trace. */
    void (*destroy)(struct sink *sink);
};

struct sink {
    const struct sink_operations *operations;
    const char *_Atomic name; /* for messages */
    int dir_fd;               /* -1 for a stream */
    struct allowance
        *allowance; /* an append past it fails with OVER_ALLOWANCE, and writes nothing */
};

/* Refuses a path that holds anything but a recording, or one that is being recorded. */
MUST_CHECK struct error *
directory_sink_create(const char *path, const struct environment *environment, struct sink **sink);

/* The same for a folder of segments. A named one replaces nothing, and goes on in an earlier one.
 */
MUST_CHECK struct error *folder_sink_create(const char *path, bool is_named,
                                            const struct environment *environment,
                                            struct sink **sink);
/* Leaves anything but a recording that nobody is writing. */
void directory_remove_recording(const char *path, const struct environment *environment);
/* The next segment of a folder. Publishing it, under its name, takes the place of a commit. */
MUST_CHECK struct error *segment_sink_create(struct sink *folder, struct sink **sink);
MUST_CHECK struct error *segment_sink_publish(struct sink *sink, const char *name);

/* Refuses a terminal. */
MUST_CHECK struct error *stream_sink_create(struct sink **sink);

MUST_CHECK struct error *sink_open(struct sink *sink, struct sink_file *file,
                                   const char *name_format, ...) PRINTF_LIKE(3);
/* A CPU's raw.trace, or with a level its raw.trace.zst. */
MUST_CHECK struct error *sink_open_samples(struct sink *sink, struct sink_file *file, int32_t cpu,
                                           int compression_level);
MUST_CHECK struct error *sink_append_parts(struct sink_file *file, struct iovec *parts,
                                           size_t count);
MUST_CHECK struct error *sink_append(struct sink_file *file, const void *bytes, size_t size);
void sink_close(struct sink_file *file);
/* Writes a whole file. */
MUST_CHECK struct error *sink_put(struct sink *sink, const char *name, const struct buf *contents);
/* The same in a directory, where readers see the old file or the new one. */
MUST_CHECK struct error *sink_replace(struct sink *sink, const char *name,
                                      const struct buf *contents);
