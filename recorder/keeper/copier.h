/*
 * The keeper's copies. A file is opened as soon as it is offered, which is what saves it, and
 * copied later in steps, so that a large one does not make us late for the next. Descriptors and
 * memory are bounded; what does not fit is listed in objects/missed.
 */
#pragma once

#include "format/object_index.h"
#include "recorder/allowance.h"
#include "recorder/options.h"

#include <sys/stat.h>

enum { MAX_WAITING_COPIES = 128 };

struct copy {
    int from_fd, to_fd;
    struct stat status;
    uint64_t done_bytes, replaced_bytes; /* the second: of an earlier copy */
    char *path, *name;                   /* where it was, and where it goes in the recording */
    struct build_id build_id;
    bool may_grow; /* a JIT's log, of which any start is of use */
};

struct copier {
    const struct record_options *options;
    int dir_fd, missed_fd;
    int shared_fd; /* where objects are copied to, for segments to link; or -1. It is ours. */
    uint64_t wall_offset_ns; /* from the recording's clock */
    uint64_t used_bytes;
    struct allowance *allowance;
    uint64_t deadline_ns; /* 0: none yet */
    struct intern settled,
        listed; /* identities that need no second look; that are listed as missed */
    VEC(struct copy) waiting;
};

void copier_init(struct copier *copier, const struct record_options *options, int dir_fd,
                 uint64_t wall_offset_ns);
/* Returns whether the file is known to be ELF. */
bool copier_offer(struct copier *copier, const struct map_record *map, uint64_t time_ns);
/* Its copy replaces an earlier one. The caller keeps `fd`. */
void copier_add_log(struct copier *copier, int fd, const char *name);
bool copier_has_waiting_logs(const struct copier *copier);
/* Copies a little, and tells whether there is more to do. */
bool copier_work(struct copier *copier);
bool copier_is_out_of_time(const struct copier *copier);
void copier_list_missed(struct copier *copier, const char *path, const struct build_id *id,
                        const char *reason);
/* Finishes one segment, and goes on in another. An object that takes too long is left to that. */
void copier_move_on(struct copier *copier, int dir_fd, uint64_t until_ns);
/* There must be no more to do. */
void copier_deinit(struct copier *copier);
