/* The folder of a rotating recorder, whose segments are recordings. SPEC.md specifies it. */
#pragma once

#include "format/metadata.h"

#define REQUIRES_SEGMENTS "segments"
#define FILE_COUNTS "counts"
#define DIR_UNSHIPPED "unshipped"
#define DIR_SHARED "shared"
#define DIR_NEXT "next"
#define DROPPED_SUFFIX ".dropped"

/* Whoever selects by time takes a segment to reach this much further at both ends. */
#define SEGMENT_SLACK_NS (100 * NS_PER_MS)

enum { SEGMENT_NAME_BYTES = 80 };

enum folder_kind { NOT_A_FOLDER, FOLDER_REPLACEABLE, FOLDER_NAMED };

/* The text of the folder's own `features`. */
void folder_marker_format(enum folder_kind kind, struct buf *out);
/* Here and below, `path` is the folder's, from `dir_fd`, which may be AT_FDCWD. */
enum folder_kind folder_kind_at(int dir_fd, const char *path);

struct segment {
    char name[SEGMENT_NAME_BYTES];
    uint64_t number;
    uint64_t run; /* the number of the first segment that the same recorder wrote */
    uint64_t start_wall_ns, end_wall_ns;
};

typedef VEC(struct segment) segment_vec;

static inline void segment_vec_deinit(segment_vec *segments)
{
    vec_deinit(segments);
}

/* Whether the capture went on from one to the other, so that they are as one recording. */
static inline bool segment_continues(const struct segment *earlier, const struct segment *later)
{
    return later->run == earlier->run && later->number == earlier->number + 1;
}

/* Fills in `name` from the numbers and the start. */
void segment_set_name(struct segment *segment);
/* False for any other name. The end is set to the start. */
bool segment_parse_name(const char *name, struct segment *segment);
/* Oldest first, by their names alone, so that each seems to end where it starts. */
MUST_CHECK struct error *segments_list_names(int dir_fd, const char *path, segment_vec *segments);
/* The same with their ends. Only a segment that no other continues is looked into for that. */
MUST_CHECK struct error *segments_list(int dir_fd, const char *path, segment_vec *segments);

struct folder_counts {
    uint64_t last_number;
    uint64_t dropped, dropped_unshipped; /* the second are among the first */
    uint64_t unshipped;                  /* still there; it is counted, and not stored */
};

/* What cannot be read is 0. */
struct folder_counts folder_counts_read(int dir_fd, const char *path);
void folder_counts_format(const struct folder_counts *counts, struct buf *out);
